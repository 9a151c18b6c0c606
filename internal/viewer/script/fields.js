/**
 * What the viewer does in a document in place of the browser's own interface: its clipboard, lists and pickers, and
 * knowing where a keyboard is needed.
 * @param {{active: () => any, roots: Set<Document | ShadowRoot>, isSecret: (el: any) => boolean, notePaste: (el: any, text: string) => () => void, channel: string}} watch
 */
function ({ active, roots, isSecret, notePaste, channel }) {
  const TEXT_TYPES = { text: "text", password: "text", search: "search", email: "email", url: "url", tel: "tel", number: "decimal" };
  const PICKER_TYPES = ["date", "time", "datetime-local", "month", "week", "color"];
  const PICKER_BUTTON_PIXELS = 32;
  const MAX_OPTIONS = 5000;
  const MAX_BOXES = 100;
  const MAX_ELEMENTS = 20000;
  /** @type {any} */
  let choosing, clicked;

  /** A field that is read-only until it has the focus is still one to tap. @param {any} el */
  const isField = (el) => !!el && !el.disabled &&
    (el.localName === "textarea" || (el.localName === "input" && Object.hasOwn(TEXT_TYPES, el.type)) || el.isContentEditable || !!el.editContext);

  /** Nothing tells whether a field's picker is open, so the click that would open it is taken instead. @param {any} event */
  function onClick(event) {
    const el = event.composedPath()[0];
    if (el.localName !== "input" || !PICKER_TYPES.includes(el.type) || el.readOnly || event.defaultPrevented) return;
    // With a mouse, a click on the text is for typing.
    if (el.type !== "color" && event.pointerType !== "touch" && event.offsetX < el.clientWidth - PICKER_BUTTON_PIXELS) return;
    event.preventDefault();
    clicked = el;
  }

  /** Closes the list or picker that is open, which no picture shows, and describes it. */
  function takeChoice() {
    const lists = CSS.supports("selector(:open)") ? [...roots].flatMap((root) => [...root.querySelectorAll("select:open")]) : [];
    const el = clicked ?? lists.find((list) => getComputedStyle(list, "::picker(select)").appearance !== "base-select");
    if (!el) return undefined;
    [choosing, clicked] = [el, undefined];
    choosing.blur();
    choosing.focus({ preventScroll: true });
    const message = (choosing.ariaLabel ?? choosing.labels?.[0]?.firstChild?.textContent ?? "").trim().slice(0, 200);
    if (choosing.localName === "input") {
      const { type, min, max, step, value } = choosing;
      return { kind: "picker", message, value, field: { type, min: min.slice(0, 40), max: max.slice(0, 40), step: step.slice(0, 40) } };
    }
    const options = [...choosing.options].slice(0, MAX_OPTIONS).filter((option) => getComputedStyle(option).display !== "none").map((option) => ({
      label: option.label.slice(0, 200), group: option.closest("optgroup")?.label.slice(0, 200), value: String(option.index), disabled: option.matches(":disabled"),
    }));
    return { kind: "list", message, value: String(choosing.selectedIndex), options };
  }

  /** Asks refuse.js what the page has been refused, or has copied, since the last call. @param {"refused" | "copied"} what */
  function take(what) {
    let answer = "";
    const hear = (/** @type {any} */ event) => (answer = String(event.detail));
    performance.addEventListener(channel + what, hear);
    performance.dispatchEvent(new CustomEvent(channel + "ask", { detail: what }));
    performance.removeEventListener(channel + what, hear);
    return answer;
  }

  /** @param {any} el @param {string} type @param {DataTransfer} clipboardData @returns {boolean} Whether the page took it. */
  const offer = (el, type, clipboardData) => !el.dispatchEvent(new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }));

  return {
    onClick,
    describe() {
      const el = active();
      return {
        choice: takeChoice(), refused: take("refused"), copied: take("copied"),
        nothing: !el || (el === document.body && !isField(el)), editable: isField(el) && !el.readOnly, secret: isSecret(el),
        keyboard: el?.inputMode || (el?.localName === "input" && TEXT_TYPES[el.type]) || "text",
      };
    },
    /** @param {string} value */
    choose(value) {
      const property = choosing.localName === "select" ? "selectedIndex" : "value";
      if (String(choosing[property]) === value || choosing.options?.[value]?.matches(":disabled")) return;
      choosing[property] = value;
      for (const type of ["input", "change"]) choosing.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
    },
    /** @param {string} text */
    async paste(text) {
      const el = active() ?? document.documentElement;
      const data = new DataTransfer();
      data.setData("text/plain", text);
      const noteChanges = notePaste(el, text);
      const taken = offer(el, "paste", data);
      if (taken) await new Promise((resolve) => setTimeout(resolve));
      noteChanges();
      // As the browser does for a field of one line.
      return { taken, text: el.localName === "input" ? text.replace(/[\r\n]+$/, "").replace(/\r\n|[\r\n]/g, " ") : text };
    },
    /** @param {{cut: boolean, maxLength: number}} order */
    copy({ cut, maxLength }) {
      const el = active() ?? document.documentElement;
      if (el.type === "password") return "";
      const data = new DataTransfer();
      const selected = el.selectionStart == null ? String(getSelection()) : el.value.slice(el.selectionStart, el.selectionEnd);
      const taken = offer(el, cut ? "cut" : "copy", data);
      const text = taken ? data.getData("text/plain") : selected;
      if (text.length > maxLength) return "";
      if (cut && text && !taken) document.execCommand("delete");
      return text;
    },
    /** Scrolls to the field once the page has its new size. */
    reveal() {
      const scroll = () => active()?.scrollIntoViewIfNeeded();
      addEventListener("resize", scroll, { once: true, signal: AbortSignal.timeout(2000) });
      scroll();
    },
    /**
     * Lists the fields and their labels that are in sight, in the pixels of the person's screen.
     * @param {boolean} inField A frame of another site hides its fields, so all of it counts while one has the focus.
     */
    boxes(inField) {
      const { offsetLeft, offsetTop, width, height, scale } = /** @type {VisualViewport} */ (visualViewport);
      const found = [];
      let budget = MAX_ELEMENTS;
      const search = (/** @type {any} */ root, /** @type {number} */ x, /** @type {number} */ y) => {
        for (const el of root.querySelectorAll("*")) {
          if (--budget < 0 || found.length >= MAX_BOXES) return;
          if (el.shadowRoot) search(el.shadowRoot, x, y);
          const isFrame = el.localName === "iframe";
          if (!isFrame && !(el.matches("input, textarea, label, [contenteditable]") && isField(el.control ?? el))) continue;
          const box = el.getBoundingClientRect();
          const sides = [box.left + x, box.top + y, box.right + x, box.bottom + y];
          if (!box.width || sides[2] < 0 || sides[3] < 0 || sides[0] > width || sides[1] > height || !el.checkVisibility({ visibilityProperty: true })) continue;
          if (el.contentDocument) search(el.contentDocument, sides[0] + el.clientLeft, sides[1] + el.clientTop);
          else if (!isFrame || (inField && el === active())) found.push(sides.map((side) => Math.round(side * scale)));
        }
      };
      search(document, -offsetLeft, -offsetTop);
      return found;
    },
  };
}
