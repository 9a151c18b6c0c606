/** The sheet over the page. It stands in for the browser's own dialogs and pickers, which no picture shows. */
import { element, make, notify, setText, siteOf } from "./ui.js";

/**
 * @typedef {object} Sheet
 * @property {string} title
 * @property {string} [text]
 * @property {HTMLElement[]} [fields]
 * @property {[string, () => void][]} buttons The last is the main one, unless it is also `cancel`.
 * @property {() => void} [cancel] For Escape.
 * @property {boolean} [careful] The person may still be typing, so no key may press a button.
 */

/** Never of type password, so that no browser offers to save it under this address. @param {object} [properties] */
const textField = (properties) => {
  const field = make("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });
  field.setAttribute("autocorrect", "off");
  return field;
};

export class Questions {
  #link;
  #keyboard;
  /** What the sheet is showing: a question's id with who has control, or "paste". */
  #shown = "";
  /** @type {Sheet | undefined} */
  #sheet;

  /** @param {import("./link.js").Link} link @param {import("./keyboard.js").Keyboard} keyboard */
  constructor(link, keyboard) {
    this.#link = link;
    this.#keyboard = keyboard;
    element("sheet").addEventListener("keydown", (/** @type {any} */ event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") this.#sheet?.cancel?.();
      else if (event.key === "Enter" && event.target.matches("input:not([type=file])")) this.#sheet?.buttons.at(-1)?.[1]();
      else return;
      event.preventDefault();
    });
  }

  render() {
    const { question, control } = this.#link.state;
    const wanted = question ? question.id + control : this.#shown === "paste" && control === "you" ? "paste" : "";
    if (wanted === this.#shown) return;
    if (!question) this.#close();
    else if (control === "you") this.#open(wanted, this.#sheetFor(question));
    else this.#open(wanted, { title: `${siteOf(question.origin)} is asking`, text: question.message, buttons: [] });
  }

  /** For a browser that does not let a page read the clipboard. */
  askForPaste() {
    const field = textField({ className: "masked", ariaLabel: "Text to paste" });
    const send = (/** @type {string} */ text) => {
      this.#close();
      this.#keyboard.paste(text);
    };
    field.addEventListener("paste", (/** @type {ClipboardEvent} */ event) => {
      event.preventDefault();
      send(event.clipboardData?.getData("text/plain") ?? "");
    });
    const cancel = () => this.#close();
    this.#open("paste", {
      title: `Paste into ${siteOf(this.#link.state.focus.origin)}`, text: "Paste in this box, and it goes to the selected field.",
      fields: [field], buttons: [["Cancel", cancel], ["Send", () => send(field.value)]], cancel,
    });
  }

  /** @param {string} name @param {Sheet} sheet */
  #open(name, sheet) {
    this.#shown = name;
    this.#sheet = sheet;
    setText("question-title", sheet.title);
    setText("question-text", sheet.text ?? "");
    element("question-fields").replaceChildren(...(sheet.fields ?? []));
    element("question-buttons").replaceChildren(...sheet.buttons.map(([label, onclick], i) =>
      make("button", { type: "button", onclick, className: i === sheet.buttons.length - 1 && label !== "Cancel" ? "primary" : "" }, label)));
    element("question").hidden = false;
    if (!sheet.buttons.length) return;
    const card = Object.assign(element("sheet"), { tabIndex: -1 });
    const first = sheet.careful ? card : card.querySelector("[aria-selected=true]:enabled") ?? card.querySelector("input, [role=option]:enabled, .primary") ?? card;
    first.focus();
    first.select?.();
    try {
      if (first.matches("input:not([type=text])[type]")) first.showPicker();
    } catch {
      // The click that asked for it is too long ago. The field opens it as well.
    }
  }

  #close() {
    const hadFocus = element("sheet").contains(document.activeElement) || document.activeElement === document.body;
    this.#shown = "";
    this.#sheet = undefined;
    for (const field of element("sheet").querySelectorAll("input")) field.value = "";
    element("question-fields").replaceChildren();
    element("question").hidden = true;
    if (hadFocus) this.#keyboard.focusQuietly();
  }

  /** @param {any} question @returns {Sheet} */
  #sheetFor(question) {
    const site = siteOf(question.origin);
    /** @param {boolean} accept @param {object} [values] */
    const answer = (accept, values) => {
      this.#link.send({ type: "answer", id: question.id, accept, ...values });
      this.#keyboard.focusQuietly(); // What is typed next follows the answer.
    };
    const cancel = () => answer(false);
    /** @param {string} label @param {() => object} [values] @returns {Pick<Sheet, "buttons" | "cancel">} */
    const choice = (label, values) => ({ buttons: [["Cancel", cancel], [label, () => answer(true, values?.())]], cancel });
    const says = { title: `${site} says`, text: question.message };
    /** @type {Pick<Sheet, "buttons" | "cancel">} */
    const cancelOnly = { buttons: [["Cancel", cancel]], cancel };

    switch (question.kind) {
      case "confirm":
        return { ...says, ...choice("OK") };
      case "beforeunload":
        return { title: `Leave ${site}?`, text: "Changes that you made may not be saved.", ...choice("Leave") };
      case "prompt": {
        const field = textField({ value: question.value ?? "", ariaLabel: "Your answer" });
        return { ...says, fields: [field], ...choice("OK", () => ({ text: field.value })) };
      }
      case "login": {
        const [user, password] = [textField(), textField({ className: "masked" })];
        return {
          title: `Sign in to ${site}`, text: question.origin.startsWith("https:") ? "" : "The connection to this site is not private.",
          fields: [make("label", {}, "Username", user), make("label", {}, "Password", password)],
          ...choice("Sign in", () => ({ text: user.value, password: password.value })),
        };
      }
      case "list":
        return { title: question.message || "Choose one", fields: [listOf(question, (text) => answer(true, { text }))], ...cancelOnly };
      case "picker": {
        const title = question.message || "Choose a value";
        const { type, min = "", max = "", step = "" } = question.field;
        const field = make("input", { type, min, max, step, value: question.value ?? "", ariaLabel: title });
        return { title, fields: [field], ...choice("OK", () => ({ text: field.value })) };
      }
      case "file": {
        const { accept = "", multiple = false } = question.field;
        const field = make("input", { type: "file", accept, multiple, ariaLabel: "Choose from this device" });
        field.addEventListener("change", async () => (await this.#upload(question, field)) && answer(true));
        return { title: `${site} asks for ${multiple ? "files" : "a file"}`, text: "What you choose goes to the page, which the agent can read.", fields: [field], ...cancelOnly };
      }
      case "hold":
        return {
          title: question.secret ? "Reload before you enter a password or code" : "Will you enter a password or code here?",
          text: `The agent has run script on ${site} that could record it, so what you typed was not passed on. ` +
            "Reloading removes the script from that site's tabs, and empties their forms.",
          buttons: [
            question.secret ? ["Cancel", cancel] : ["Not a password or code", () => answer(true, { text: "keep" })],
            ["Reload the page", () => answer(true, { text: "reload" })],
          ],
          cancel, careful: true,
        };
      case "lost":
        return {
          title: "Some of your typing did not arrive", text: "The page did not answer in time. Check the field, and type it again.",
          buttons: [["OK", cancel]], cancel, careful: true,
        };
      default:
        return { ...says, buttons: [["OK", () => answer(true)]], cancel };
    }
  }

  /** @param {any} question @param {HTMLInputElement} field @returns {Promise<boolean>} Whether all its files arrived. */
  async #upload(question, field) {
    const files = [...(field.files ?? [])];
    field.disabled = true;
    for (const [i, file] of files.entries()) {
      setText("question-text", `Sending ${file.name}…`);
      const query = new URLSearchParams({ question: question.id, name: file.name, ...(i === 0 && { first: "1" }) });
      const response = await this.#link.fetch(`file?${query}`, { method: "POST", body: file }).catch(() => undefined);
      if (response?.ok) continue;
      notify(response && response.status !== 502 ? (await response.text()).slice(0, 400) : "The connection was lost.");
      setText("question-text", `${file.name} was not sent. Choose again.`);
      Object.assign(field, { disabled: false, value: "" });
      return false;
    }
    return true;
  }
}

/** The options of a select element, with the keys of the real one. @param {any} question @param {(value: string) => void} choose */
function listOf(question, choose) {
  const list = make("div", { role: "listbox", ariaLabel: question.message || "Options" });
  let group;
  for (const { label, value, disabled = false, group: own } of question.options ?? []) {
    if (own && own !== group) list.append(make("h3", { role: "presentation" }, own));
    group = own;
    const selected = value === question.value;
    list.append(make("button", { type: "button", role: "option", disabled, tabIndex: selected ? 0 : -1, ariaSelected: String(selected), onclick: () => choose(value) }, label));
  }
  let typed = { text: "", at: 0 };
  list.addEventListener("keydown", (/** @type {any} */ event) => {
    const options = [...list.querySelectorAll(":enabled")];
    const now = options.indexOf(event.target);
    let next = options[{ ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: options.length - 1 }[/** @type {string} */ (event.key)]];
    if (event.key.length === 1 && event.key !== " ") {
      typed = { text: (event.timeStamp - typed.at < 1000 ? typed.text : "") + event.key.toLowerCase(), at: event.timeStamp };
      next = options.find((option) => option.textContent.toLowerCase().startsWith(typed.text));
    }
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  return list;
}
