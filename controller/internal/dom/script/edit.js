// Telling how a field is set, setting those that take no typing, and reading values back.

const NOT_TYPED_INTO = words('button checkbox file image radio reset submit');

/** @param {any} el */
const takesText = (el) => el instanceof HTMLTextAreaElement || el.isContentEditable || !!el.editContext ||
  (el instanceof HTMLInputElement && !NOT_TYPED_INTO.has(el.type));

/** Whether a list of suggestions belongs to el. @param {any} el */
const suggests = (el) => attr(el, 'role') === 'combobox' || /list|both/.test(attr(el, 'aria-autocomplete')) || !!el.closest('[role=combobox]');

/** @param {any} el */
const isCheckable = (el) => CHECKABLE_ROLES.has(roleOf(el)) || !!(attr(el, 'aria-checked') || attr(el, 'aria-pressed'));

/** The field that el is, labels or wraps. @param {any} el @returns {any} */
function fieldOf(el) {
  if (el instanceof HTMLLabelElement && el.control) return el.control;
  const isField = (/** @type {any} */ each) => is(each, 'input, textarea, select') || isEditingHost(each) || !!each.editContext;
  if (isField(el) || takesText(el) || isCheckable(el)) return el;
  /** @type {any[]} */ const inside = [];
  eachElement(el, (each) => isField(each) && isRendered(each) && inside.push(each));
  if (inside.length === 1) return inside[0];
  const editorInputs = inside.filter((each) => each.editContext || (isEditorInput(each) && !each.readOnly));
  if (editorInputs.length === 1) return editorInputs[0];
  // The lines that a code editor draws stand for its hidden textarea.
  for (let up = el, level = 0; up && level < 10 && !inside.length; up = parentOf(up), level++) {
    const input = [...up.querySelectorAll('textarea, [role=textbox]')].find((each) => each.editContext || (is(each, 'textarea') && !each.readOnly));
    if (input) return editorAround(input) && contains(editorAround(input), el) ? input : el;
  }
  return el;
}

/**
 * Says how a field is set and, if it takes text, gives it the keyboard with its content selected.
 * @param {Target} target
 * @param {{text: string, slowly?: boolean, commit?: boolean, clicked?: boolean}} entry
 * @returns {Promise<{id: number, kind: 'text' | 'click' | 'widget' | 'check' | 'choice' | 'slider', attempt?: Attempt, suggests?: boolean, idle?: boolean}>}
 */
async function beginEdit(target, entry) {
  const el = fieldOf(elementOf(target));
  const role = roleOf(el);
  const id = register(el).id;
  if (isCheckable(el)) return { id, kind: 'check' };
  if (el instanceof HTMLSelectElement || (!takesText(el) && (role === 'combobox' || role === 'listbox'))) return { id, kind: 'choice' };
  if (el.type === 'file') throw new Refusal('failed', 'is a file input: use upload');
  const slider = !takesText(el) && (role === 'slider' || role === 'spinbutton');
  if (!takesText(el) && !slider) {
    throw new Refusal('failed', 'takes no text: choose a textbox, or click it and then use press', describe(el));
  }
  requireUsable(el, true);
  scrolledFrom.clear();
  editorText(el); // Meeting a code editor links it, so that it can be read back whole.
  const isWidget = el instanceof HTMLInputElement && WIDGET_FORMATS.has(el.type);
  const readOnly = () => el.readOnly || attr(el, 'aria-readonly') === 'true';
  // A person's click is what opens suggestions, and unlocks some fields.
  const heedsMouse = suggests(el) || listening.has(el) || is(el, '[onclick], [onmousedown]');
  const mayClick = !entry.clicked && !slider && !isWidget && !isEditorInput(el) && !el.isContentEditable;
  if (mayClick && heedsMouse && !readOnly() && attr(el, 'aria-expanded') !== 'true') return { id, kind: 'click' };
  markUsed(el);
  isSecret(el);
  const host = focusHolderOf(el);
  await giveFocus(host);
  if (readOnly()) {
    if (suggests(el)) return { id, kind: 'choice' };
    if (mayClick) return { id, kind: 'click' };
    throw new Refusal('retry', 'is read-only: if the page fills it from a picker, take a snapshot and use that');
  }
  if (!contains(host, focused())) {
    const holder = focused();
    throw new Refusal('retry', 'does not take the focus: a dialog or another field keeps it', holder ? describe(holder) : undefined);
  }
  if (slider) return { id, kind: 'slider' };
  if (isWidget) return { id, kind: 'widget' };
  const begun = new Typing(el, entry);
  return {
    id, kind: 'text', attempt: begun.prepare(), suggests: suggests(el) && !!entry.text && !el.isContentEditable,
    idle: !entry.text && begun.before === '' && !el.validity.badInput,
  };
}

/** Sends the events that a person's choice in a widget would. @param {Element} el */
function dispatchChangeEvents(el) {
  el.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  el.dispatchEvent(new Event('change', { bubbles: true }));
}

/** Sets a date, a time, a colour or a range, and reads it back. @param {Target} target @param {string} text */
async function setWidget(target, text) {
  const el = elementOf(target);
  const trial = Object.assign(document.createElement('input'), { type: el.type });
  trial.value = text = text.trim();
  const valid = el.type === 'range' ? text !== '' && Number.isFinite(Number(text))
    : el.type === 'color' ? /^#[0-9a-f]{6}$/i.test(text) : !text || trial.value;
  if (!valid) throw new Refusal('invalid', `is a ${el.type} input, which takes a value such as ${WIDGET_FORMATS.get(el.type)}`);
  el.value = text;
  dispatchChangeEvents(el);
  for (let frames = 0; frames < 3; frames++) {
    await (frames ? nextFrame() : undefined);
    if (isSameValue(el, el.value, text)) return { same: true };
  }
  return comparison(el, el.value);
}

/** Whether a field's value is what was entered. @param {any} el @param {string} value @param {string} wanted */
function isSameValue(el, value, wanted) {
  if (el instanceof HTMLInputElement && el.type === 'range') return Number(value) === Number(wanted);
  if (el instanceof HTMLInputElement && WIDGET_FORMATS.has(el.type)) {
    return Object.assign(document.createElement('input'), { type: el.type, value: wanted.trim() }).value === value;
  }
  if ((el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement) && !editorAround(el)) return value === wanted.replace(/\r\n?/g, '\n');
  if (editorText(el)?.exact) return value === wanted;
  // An editor draws white space in its own way.
  return collapseSpaces(value) === collapseSpaces(wanted);
}

/** The text of a field. @param {any} el @returns {string} */
const textIn = (el) => (el instanceof HTMLInputElement ? el.value : valueOf(el, 'textbox'));

/** Reports a value that is not the one that was entered. A secret's stays in the page. @param {any} el @param {string} value */
const comparison = (el, value) => (isSecret(el) ? { secret: true } : { value: shorten(value, MAX_NAME) });

/** What a field of any kind holds. @param {any} el @returns {string} */
function heldBy(el) {
  if (isCheckable(el)) return checkedOf(el);
  if (el instanceof HTMLSelectElement) return valueOf(el, 'combobox');
  if (suggests(el) && !(el instanceof HTMLInputElement && el.value)) return shownChoice(el);
  return takesText(el) ? textIn(el) : valueOf(el, roleOf(el));
}

/** @type {WeakMap<Element, string>} */ const heldWhenSet = new WeakMap();

/** Notes what a field holds, now that it has been set. @param {Target} target */
function remember(target) {
  const el = elementOf(target);
  heldWhenSet.set(el, heldBy(el));
}

/** Compares a field with what it held when it had been set. @param {Target} target */
function recheck(target) {
  const el = elementOf(target);
  const value = heldBy(el);
  return value === heldWhenSet.get(el) ? { same: true } : comparison(el, value);
}

/** @param {Target} target @param {boolean} [later] Look after the next frame. */
async function checkState(target, later) {
  if (later) await nextFrame();
  const el = elementOf(target);
  return { checked: checkedOf(el), radio: roleOf(el).endsWith('radio') };
}

/** @param {Target} target @param {number | null} before If the value is still this, the page gets a frame to change it. */
async function sliderValue(target, before) {
  const read = () => parseFloat(attr(elementOf(target), 'aria-valuenow'));
  if (read() === before) await nextFrame();
  const value = read();
  if (Number.isNaN(value)) throw new Refusal('failed', 'does not tell its value: use press with the arrow keys, or drag');
  return value;
}

/** Whether submitting by el, a button or a field, would fail the browser's validation as the form is now. @param {any} el */
function submitsInvalidForm(el) {
  const submits = el instanceof HTMLButtonElement ? el.type === 'submit' : el instanceof HTMLInputElement && el.type !== 'button';
  return submits && !!el.form && !el.formNoValidate && attr(el.form, 'novalidate') === null && is(el.form, ':invalid');
}

const VALIDITY_WORDS = Object.entries({
  valueMissing: 'is required and empty', typeMismatch: 'is not a valid address', patternMismatch: 'does not have the required format',
  tooShort: 'is too short', tooLong: 'is too long', rangeUnderflow: 'is below its minimum', rangeOverflow: 'is above its maximum',
  stepMismatch: 'is between two allowed values', badInput: 'is incomplete', customError: 'is refused by the page',
});

/** The field at which the browser has stopped a form: it gives that field the focus. */
function invalidField() {
  const el = focused();
  if (!el?.validity || !is(el, ':user-invalid')) return null;
  return { id: register(el).id, reason: VALIDITY_WORDS.find(([flag]) => el.validity[flag])?.[1] };
}
