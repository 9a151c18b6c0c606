/**
 * Watches a document, from an isolated world, for what a person types into its fields for passwords and codes.
 * `globalThis.reportSecret` is the viewer's binding.
 * @param {{id: string, maxLength: number, channel: string}} order
 * @param {Function} fields The function of fields.js.
 * @returns {{id: string, origin: string}} The id is that of the first call in this document.
 */
function ({ id, maxLength, channel }, fields) {
  const self = { id, origin };
  // An element's id also names a global.
  if (Object.hasOwn(globalThis, "typing")) return { ...self, id: globalThis.typing.id };

  const SECRET_WORDS = /pass(w(or)?d|phrase|code)|\b(pass|pwd?|pin|t?otp|2fa|mfa|cv[vc]2?|secret)\b|one.?time|two.?factor|(verif|auth|security|sms|recovery|backup)\w*.?code/;
  /** A "show password" button changes a field's type, or puts another of the same name in its place. */
  const wasSecret = new WeakSet();
  const secretNames = new Set();
  /** @type {Map<HTMLInputElement, {value: string, erasing: boolean, number: number}>} */
  const typedIn = new Map();
  let entries = 0;

  /** @param {any} el */
  function isSecret(el) {
    if (!(el instanceof HTMLInputElement)) return false;
    const key = el.name || el.id;
    if (el.type === "password" || /password|one-time-code|cc-csc/.test(el.getAttribute("autocomplete") ?? "") ||
      getComputedStyle(el).getPropertyValue("-webkit-text-security") !== "none") {
      wasSecret.add(el);
      if (key) secretNames.add(key);
    }
    if (wasSecret.has(el) || secretNames.has(key)) return true;
    if (!["text", "tel", "number"].includes(el.type)) return false;
    const words = [el.name, el.id, el.placeholder, el.ariaLabel, el.labels?.[0]?.textContent].join(" | ")
      .replace(/([a-z])([A-Z])|_/g, "$1 $2").toLowerCase();
    return SECRET_WORDS.test(words) && !/captcha/.test(words);
  }

  /** Some pages cancel each key and set the value themselves, which raises no input event. */
  const EVENTS = ["keydown", "input", "keyup"];

  /** @param {any} event */
  function onInput(event) {
    const el = /** @type {HTMLInputElement} */ (event.composedPath()[0]);
    if (!event.isTrusted || !isSecret(el)) return;
    const before = typedIn.get(el);
    const value = el.value;
    const types = event.type === "input" || (event.type === "keydown" && event.key.length === 1 && !event.ctrlKey);
    if (!types && (!before || before.value === value)) return;
    const erasing = value === before?.value ? before.erasing : value === before?.value.slice(0, -1);
    // What the field held stays on record, unless the person was only part way through typing or erasing it.
    const continues = before && (before.erasing ? erasing : value.startsWith(before.value));
    const number = continues ? before.number : ++entries;
    typedIn.set(el, { value, erasing, number });
    report(number, value);
  }

  /** @param {number} number @param {string} value */
  function report(number, value) {
    globalThis.reportSecret(JSON.stringify({ document: id, number, value: value.slice(0, maxLength).toWellFormed(), at: Date.now() }));
  }

  /**
   * A page that takes a paste itself raises no input event, and may spread a code over several fields.
   * @param {any} el @param {string} text @returns {() => void} To call once the page has had the paste.
   */
  function notePaste(el, text) {
    if (!isSecret(el)) return () => {};
    report(++entries, text);
    const before = [...roots].flatMap((root) => [...root.querySelectorAll("input")]).map((field) => ({ field, value: field.value }));
    return () => {
      for (const { field, value } of before) if (field.value !== value) typedIn.set(field, { value: field.value, erasing: false, number: ++entries });
    };
  }

  /** A long press would open the browser's own menu, which no picture shows. @param {Event} event */
  const onMenu = (event) => event.preventDefault();

  /** @type {Set<Document | ShadowRoot>} */
  const roots = new Set();
  /** @type {Element | null} */
  let active = null;
  globalThis.typing = {
    id,
    ...fields({ active: () => active, roots, isSecret, notePaste, channel }),
    /** Watches a document or a closed shadow root, and returns its element that has the keyboard. @param {any} root */
    enter(root) {
      addEventListener("contextmenu", onMenu);
      addEventListener("click", this.onClick);
      for (let el; ; root = el.shadowRoot) {
        roots.add(root);
        for (const name of EVENTS) (root === document ? window : root).addEventListener(name, onInput, true);
        root.querySelectorAll("input[type=password]").forEach(isSecret);
        el = root.activeElement;
        if (!el?.shadowRoot?.activeElement) return (active = el);
      }
    },
    /**
     * Empties each field that holds what was typed, so that the page's own script forgets it too.
     * @param {string[]} typed What went into any document of this origin: a server that refuses a form often fills it in again.
     */
    leave(typed) {
      performance.dispatchEvent(new Event(channel + "end"));
      removeEventListener("contextmenu", onMenu);
      removeEventListener("click", this.onClick);
      const values = new Set(typed);
      const holders = new Set(typedIn.keys());
      for (const root of roots) {
        for (const name of EVENTS) (root === document ? window : root).removeEventListener(name, onInput, true);
        for (const el of root.querySelectorAll("input")) if (el.value && values.has(el.value) && (isSecret(el) || el.value.length > 3)) holders.add(el);
      }
      for (const el of holders) {
        el.removeAttribute("value");
        el.value = "";
        el.dispatchEvent(new InputEvent("input", { bubbles: true, composed: true, inputType: "deleteContent" }));
      }
    },
  };
  return self;
}
