/**
 * The keyboard and the clipboard. Text is never worked out from keys: it is whatever the person's own browser puts into
 * a hidden field, so every layout, dead key and input method gives what it gives at home.
 */
import { element, hasTouchScreen, notify } from "./ui.js";

/** The field always holds this, because a phone reports Backspace only if there is something to delete. */
const FILLER = "\u200b";
const [ALT, CONTROL, SHIFT] = [1, 2, 8];
const DOUBLE_ESCAPE_MS = 600;
const MAX_PASTE_BYTES = 256 << 10;
const KEY_CODES = { Backspace: 8, Tab: 9, Enter: 13, End: 35, Home: 36 };
const NAMED_KEYS = /^(Enter|Tab|Backspace|Delete|Escape|Home|End|Page(Up|Down)|Arrow\w+)$/;
const WATCHING = "You are watching. To type, take over first.";
const isApple = /Mac|iPhone|iPad/.test(navigator.platform);

/** The letter of a shortcut, which is the key's place if the layout is not Latin. @param {KeyboardEvent} event */
const letterOf = ({ key, code }) => (/^[\x20-\x7e]$/.test(key) ? key : /^Key(.)$/.exec(code)?.[1] ?? "").toLowerCase();

export class Keyboard {
  /** @type {HTMLInputElement} */
  #field = element("keys");
  #link;
  /** @type {{code: string, keyCode: number, modifiers: number} | undefined} The key that the next text comes from. */
  #key;
  #composing = false;
  #escapedAt = -Infinity;
  /** Copies that have yet to be answered, and whether the last one failed to reach the person's clipboard. */
  #copying = 0;
  #copyStayed = false;

  /** @param {import("./link.js").Link} link @param {() => void} leave Moves the focus out of the page. */
  constructor(link, leave) {
    this.#link = link;
    const field = this.#field;
    this.#reset();
    field.addEventListener("keydown", (event) => this.#onKey(event, leave));
    field.addEventListener("keyup", () => (this.#key = undefined));
    field.addEventListener("input", (/** @type {any} */ event) => event.isComposing || this.#take(event.inputType));
    field.addEventListener("compositionstart", () => this.#setComposing(true));
    field.addEventListener("compositionend", () => {
      this.#setComposing(false);
      this.#take();
    });
    field.addEventListener("focus", () => this.#composing || this.#reset());
    // The person may have copied something else meanwhile.
    addEventListener("blur", () => (this.#copyStayed = false));

    const isOurField = (/** @type {any} */ target) => target !== field && target.closest?.("input, #sheet");
    document.addEventListener("paste", (event) => {
      if (isOurField(event.target)) return;
      event.preventDefault();
      if (!this.pasteCopied()) this.paste(event.clipboardData?.getData("text/plain") ?? "");
    });
    // Typing reaches the page wherever the focus has been left. A button keeps the keys that press it.
    document.addEventListener("keydown", (/** @type {any} */ event) => {
      const types = event.key === "Dead" || (event.key?.length === 1 && event.key !== " ");
      if (event.target === field || isOurField(event.target) || !element("question").hidden) return;
      if (!this.#mayType) {
        if (types && !event.ctrlKey && !event.metaKey) notify(WATCHING);
      } else if (types || (event.target === document.body && event.key !== "Tab")) {
        this.focus();
        this.#onKey(event, leave);
      }
    });
  }

  /** Before the first state, the link keeps the typing in case this page has control. */
  get #mayType() {
    return ["you", ""].includes(this.#link.state.control);
  }

  get hasFocus() {
    return document.activeElement === this.#field;
  }

  /** On a phone this brings up the keyboard, if it is called during a tap. */
  focus() {
    this.#field.focus({ preventScroll: true });
  }

  blur() {
    this.#field.blur();
  }

  /** Gives the page the keys where that opens no keyboard. */
  focusQuietly() {
    if (!hasTouchScreen()) this.focus();
  }

  /** @param {{keyboard?: string, secret?: boolean}} focus The field in the page. */
  match({ keyboard, secret }) {
    this.#field.inputMode = keyboard && keyboard !== "none" ? keyboard : "text";
    this.#field.classList.toggle("masked", !!secret);
  }

  /** Ends a composition, so that its text goes before whatever comes next. */
  flush() {
    if (!this.#composing) return;
    this.blur();
    this.#setComposing(false);
    this.#take();
    this.focus();
  }

  /** @param {keyof KEY_CODES} key @param {number} [modifiers] */
  press(key, modifiers) {
    this.flush();
    this.#send({ type: "key", key, code: key, keyCode: KEY_CODES[key], modifiers });
  }

  /** @param {string} text */
  paste(text) {
    this.flush();
    if (!text) notify("The clipboard has no text.");
    else if (new Blob([text]).size > MAX_PASTE_BYTES) notify("Nothing was pasted: the limit is 256 KiB of text at a time.");
    else this.#send({ type: "paste", text });
  }

  /** Pastes what was copied in the page, if the person's clipboard does not have that yet. */
  pasteCopied() {
    const isNewer = this.#copying > 0 || this.#copyStayed;
    if (isNewer) this.#send({ type: "pasteCopied" });
    return isNewer;
  }

  /** Puts what was copied in the page on the person's clipboard. @param {string} text */
  async receiveCopy(text) {
    if (text) this.#copyStayed = !(await writeClipboard(text));
    this.#copying = Math.max(0, this.#copying - 1);
  }

  /** @param {object} input */
  #send(input) {
    if (this.#mayType) this.#link.send(input);
    else notify(WATCHING);
  }

  /** @param {boolean} composing */
  #setComposing(composing) {
    this.#composing = composing;
    this.#key = undefined;
    this.#field.classList.toggle("composing", composing);
  }

  #reset() {
    this.#field.value = FILLER;
    this.#field.setSelectionRange(1, 1);
  }

  /** Sends what has been done to the field. @param {string} [inputType] */
  #take(inputType = "") {
    const { value } = this.#field;
    const text = value.replaceAll(FILLER, "");
    if (value !== FILLER) this.#reset();
    if (inputType.startsWith("history")) return;
    // A Mac's accent menu replaces the letter that was just typed.
    if (!value.includes(FILLER) && /^(delete|insertText)/.test(inputType)) this.press("Backspace");
    if (text) this.#send({ type: "text", text, ...this.#key });
    this.#key = undefined;
  }

  /** @param {KeyboardEvent} event @param {() => void} leave */
  #onKey(event, leave) {
    const { key, code, keyCode } = event;
    if (event.isComposing || keyCode === 229 || !key) return;
    const command = (event.ctrlKey || event.metaKey) && !event.altKey && !event.getModifierState("AltGraph");
    const shift = event.shiftKey ? SHIFT : 0;
    const letter = command ? letterOf(event) : "";
    const escapedTwice = key === "Escape" && event.timeStamp - this.#escapedAt < DOUBLE_ESCAPE_MS;
    this.#escapedAt = key === "Escape" ? event.timeStamp : -Infinity;

    if (key === "F6" || escapedTwice) {
      leave();
    } else if (letter === "c" || letter === "x" || (key === "Insert" && command) || (key === "Delete" && shift)) {
      if (this.#link.inControl) this.#copying++;
      this.#send({ type: letter === "x" || key === "Delete" ? "cut" : "copy" });
    } else if (letter === "v" || (key === "Insert" && shift)) {
      if (!this.pasteCopied()) return; // The person's browser then raises a paste event, if its clipboard has anything.
    } else if (letter && "azy".includes(letter)) {
      const upper = letter.toUpperCase();
      this.#send({ type: "key", key: shift ? upper : letter, code: `Key${upper}`, keyCode: upper.charCodeAt(0), modifiers: CONTROL | shift });
    } else if (key === "Tab" && (command || !this.#mayType)) {
      return;
    } else if (event.metaKey && (key === "ArrowLeft" || key === "ArrowRight")) {
      this.press(key === "ArrowLeft" ? "Home" : "End", shift);
    } else if (NAMED_KEYS.test(key)) {
      // A Mac moves by words with Option.
      this.#send({ type: "key", key, code, keyCode, modifiers: shift | (command ? CONTROL : 0) | (event.altKey ? (isApple ? CONTROL : ALT) : 0) });
    } else {
      // The rest is text, or a shortcut of the person's own browser.
      this.#key = { code, keyCode, modifiers: shift };
      return;
    }
    event.preventDefault();
  }
}

/** The older way also works on a page that is served without TLS. @param {string} text */
async function writeClipboard(text) {
  let written = false;
  const write = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    written = true;
  };
  document.addEventListener("copy", write);
  document.execCommand("copy");
  document.removeEventListener("copy", write);
  return written || !!(await navigator.clipboard?.writeText(text).then(() => true, () => false));
}
