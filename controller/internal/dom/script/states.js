// The value and the states of an element.

const MAX_VALUE = 2000;
const CHECKABLE_ROLES = words('checkbox menuitemcheckbox menuitemradio radio switch');
const RANGE_ROLES = words('meter progressbar scrollbar slider spinbutton');
/** Inputs that a person fills through a widget, and the form of their value. */
const WIDGET_FORMATS = new Map(Object.entries({
  date: '2024-03-31', time: '14:30', 'datetime-local': '2024-03-31T14:30', month: '2024-03', week: '2024-W13',
  color: '#ff4500', range: '50',
}));
/** Class names by which pages without ARIA show a state. */
const STATE_CLASS = /(?:^|[\s_-])(active|selected|checked|current|disabled|expanded|collapsed|completed|error|done)(?=\s|$)/;

/** Fields that were once a password field: a "show password" button only changes the type. @type {WeakSet<Element>} */
const secretFields = new WeakSet();

/** @param {any} el */
function isSecret(el) {
  if (!(el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement)) return false;
  if (secretFields.has(el)) return true;
  const secret = el.type === 'password' ||
    // A combobox says new-password only to keep the browser's own suggestions away.
    (/-password\b/.test(attr(el, 'autocomplete') || '') && attr(el, 'role') !== 'combobox') ||
    (el.type === 'text' && /^(.*[^a-z])?passw(or)?d$/i.test(attr(el, 'name') || attr(el, 'id') || '')) ||
    !['none', ''].includes(getComputedStyle(el).getPropertyValue('-webkit-text-security'));
  if (secret) secretFields.add(el);
  return secret;
}

/** The value, of a password too: callers ask isSecret first. @param {any} el @param {string} role @returns {string} */
function valueOf(el, role) {
  if (RANGE_ROLES.has(role)) {
    const value = attr(el, 'aria-valuetext') ?? attr(el, 'aria-valuenow');
    if (value !== null) return value;
    if (el instanceof HTMLMeterElement || (el instanceof HTMLProgressElement && el.position >= 0)) return String(el.value);
  }
  if (el instanceof HTMLSelectElement) return [...el.selectedOptions].map((option) => option.label).join(', ');
  if (el instanceof HTMLInputElement && el.type === 'file') return [...el.files].map((file) => file.name).join(', ');
  if (!FIELD_ROLES.has(role) || role === 'listbox') return '';
  if (el instanceof HTMLInputElement) return el.value;
  return editorText(el)?.text ?? (el instanceof HTMLTextAreaElement ? el.value : readText(el, MAX_VALUE * 50, { as: 'value' }).text);
}

/** @param {any} el */
const isDisabled = (el) => is(el, ':disabled') || !!el.closest('[aria-disabled=true]');

/** @param {any} el @returns {string} 'true', 'false' or 'mixed'. */
function checkedOf(el) {
  if (el instanceof HTMLInputElement && (el.type === 'checkbox' || el.type === 'radio')) {
    return el.indeterminate && el.type === 'checkbox' ? 'mixed' : String(el.checked);
  }
  return attr(el, 'aria-checked') || attr(el, 'aria-pressed') || 'false';
}

/** The states as a snapshot shows them, such as ` [checked] [level=2]`. @param {any} el @param {string} tag @param {string} role */
function statesOf(el, tag, role) {
  let states = '';
  const add = (/** @type {string} */ name, /** @type {string | null} */ value) => {
    if (value === 'true') states += ` [${name}]`;
    else if (value && value !== 'false' && /^[\w.:+-]{1,30}$/.test(value)) states += ` [${name}=${value}]`;
  };
  if (role === 'heading') add('level', attr(el, 'aria-level') || (/^h[1-6]$/.test(tag) ? tag[1] : '2'));
  add('checked', CHECKABLE_ROLES.has(role) ? checkedOf(el) : attr(el, 'aria-checked'));
  if (tag === 'option') add('selected', String(el.selected));
  if (CONTROL_ROLES.has(role) || attr(el, 'aria-disabled')) add('disabled', String(isDisabled(el)));
  if (tag !== 'option') add('selected', attr(el, 'aria-selected'));
  if (!CHECKABLE_ROLES.has(role)) add('pressed', attr(el, 'aria-pressed'));
  const expanded = tag === 'summary' ? String(!!el.parentElement?.open) : attr(el, 'aria-expanded');
  if (expanded === 'false') states += ' [collapsed]';
  else if (expanded) add('expanded', expanded);
  else if (role === 'menuitem' || role === 'button') add('haspopup', attr(el, 'aria-haspopup'));
  if (role.endsWith('dialog')) add('modal', is(el, ':modal') ? 'true' : attr(el, 'aria-modal'));
  if (CELL_ROLES.has(role)) {
    if (colSpanOf(el) > 1) add('colspan', String(colSpanOf(el)));
    if (rowSpanOf(el) > 1) add('rowspan', String(rowSpanOf(el)));
  }
  add('current', attr(el, 'aria-current'));
  add('sort', attr(el, 'aria-sort'));
  if (FIELD_ROLES.has(role) || CHECKABLE_ROLES.has(role)) {
    add('required', el.required ? 'true' : attr(el, 'aria-required'));
    add('readonly', el.readOnly ? 'true' : attr(el, 'aria-readonly'));
    add('invalid', is(el, ':user-invalid') ? 'true' : attr(el, 'aria-invalid'));
  }
  if (tag === 'select') add('multiple', String(el.multiple));
  if (tag === 'input' && (el.type === 'password' || el.type === 'file' || (role === 'textbox' && WIDGET_FORMATS.has(el.type)))) {
    add('type', el.type);
  }
  if (role === 'slider' || role === 'spinbutton') {
    add('min', attr(el, 'aria-valuemin') ?? attr(el, 'min'));
    add('max', attr(el, 'aria-valuemax') ?? attr(el, 'max'));
  }
  return states || FIELD_ROLES.has(role) ? states : classStateOf(el);
}

/** @param {Element} el */
function classStateOf(el) {
  const state = STATE_CLASS.exec(attr(el, 'class') || '')?.[1];
  return state ? ` [class=${state}]` : '';
}

/** How far el is scrolled, if it can be. @param {any} el @param {CSSStyleDeclaration} style */
function scrollState(el, style) {
  if (!/auto|scroll/.test(style.overflow) || el === document.scrollingElement || editorAround(el)) return '';
  const range = el.scrollHeight - el.clientHeight;
  return range > 4 ? ` [scroll=${Math.round(el.scrollTop)}/${range}]` : '';
}
