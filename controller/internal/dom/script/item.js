// The nodes of an outline, and what each says of its element.

const MAX_TEXT_LINE = 1000;
const ADDRESSABLE_ROLES = words('heading iframe canvas video audio dialog alertdialog');
/** With no ARIA, these are named by their content alone. */
const SELF_NAMED_TAGS = words('a dt h1 h2 h3 h4 h5 h6 td th');

/** With no ARIA, these have neither a name nor a state. */
const NAMELESS_TAGS = words('dd li ol p tr ul');

/** A node of the outline. Its role is 'text' for a run of text. */
class Item {
  name = '';
  /** @type {Item[]} */ children = [];
  /** @type {string | undefined} */ text;
  states = '';
  value = '';
  /** The accessible name, where name differs from it; null if not computed. @type {string | null | undefined} */ ownName;
  ref = false;
  /** A person can operate it. */
  control = false;
  /** Only an ancestor's handler suggests so. */
  implied = false;
  /** The cursor is a pointer over it. */
  pointer = false;
  /** It is text that goes on from the line before it; that the next line goes on from. */
  joinsLast = false;
  joinsNext = false;
  /** It tells something by its look alone. */
  figure = false;
  /** The element that lists it, when the walk does not enter that element. @type {any} */ owner;
  /** The element whose snapshot lists what this line has folded. @type {any} */ opens;

  /** @param {any} source @param {string} role */
  constructor(source, role) {
    this.source = source;
    this.role = role;
  }
}

/** @param {any} source @param {string} text */
function textItem(source, text) {
  const item = new Item(source, 'text');
  item.text = text;
  return item;
}

/** Adds a text, in several lines if it is long. @param {Item[]} items @param {any} source @param {string} text @param {string} states */
function pushText(items, source, text, states) {
  while (text) {
    const end = lineEnd(text);
    const item = textItem(source, text.slice(0, end));
    item.states = states;
    items.push(item);
    text = text.slice(end).replace(/^[ \n]/, '');
  }
}

/** Where the first line of a long text ends: at a line break or a space, and never inside a character. @param {string} text */
function lineEnd(text) {
  if (text.length <= MAX_TEXT_LINE) return text.length;
  const head = text.slice(0, MAX_TEXT_LINE);
  const end = [head.lastIndexOf('\n'), head.lastIndexOf(' ')].find((at) => at > MAX_TEXT_LINE / 2);
  return end ?? (/[\ud800-\udbff]$/.test(head) ? MAX_TEXT_LINE - 1 : MAX_TEXT_LINE);
}

/**
 * @typedef {object} Content What the walk found inside an element.
 * @property {{text: string, exact: boolean} | null} code What it holds, if it is a code editor's input.
 * @property {boolean} bare The element has no attribute but a class.
 * @property {boolean} regular It is text alone, drawn as it is written.
 * @property {boolean} hidesText Some of its text is not drawn, and is not there for screen readers.
 */

/**
 * Gives an item its name, value, states and ref, and drops children that repeat them.
 * @param {Item} item @param {string} tag @param {string} role @param {Content} content @param {Walk} walk
 */
function describeItem(item, tag, role, content, walk) {
  const el = item.source;
  const { exact, interactive } = walk.options;
  const native = CONTROL_ROLES.has(role);
  const plain = item.children.every((child) => child.role === 'text');
  // A cell or a term that holds more than text is told by its children.
  const byContent = NAMED_BY_CONTENT.has(role) && (exact || native || role === 'heading' || (plain && item.children.length <= 1));
  const sole = byContent && content.regular && !exact && item.children.length === 1 && item.children[0].text;
  if (sole && sole.length <= MAX_NAME && SELF_NAMED_TAGS.has(tag) && !sole.includes('\n') && attr(el, 'aria-label') === null && attr(el, 'aria-labelledby') === null) {
    item.name = sole;
    item.children = [];
  } else if (byContent || !content.bare || !NAMELESS_TAGS.has(tag)) {
    item.name = nameOf(el, role, byContent);
    if (byContent !== NAMED_BY_CONTENT.has(role)) item.ownName = null;
    if (!exact) reconcileName(item, namedByContent, content);
  }

  item.states = content.bare && NAMELESS_TAGS.has(tag) ? classStateOf(el) : statesOf(el, tag, role);
  if (CELL_ROLES.has(role) && startsLaterColumn(el)) item.states += ` [col=${columnOf(el) + 1}]`;
  if (content.code) describeCode(item, content.code, walk.options);
  else if (FIELD_ROLES.has(role) || RANGE_ROLES.has(role) || tag === 'input') describeValue(item, tag, role);
  if (el === walk.active && el !== document.body) item.states += ' [active]';

  if (!exact && item.control && item.children.length) (native ? absorbParts : yieldToOnlyControl)(item);
  if ((item.control || tag === 'text') && !native && !item.name && !exact) nameClickable(item, !!interactive);
  const textOnly = plain && item.children.length > 0;
  item.ref = item.control || item.figure || ADDRESSABLE_ROLES.has(role) || (item.name ? role !== 'term' : role === 'listitem' && textOnly);
  if ((item.control || item.figure) && (tag === 'text' || (!isLegible(item.name) && (native || !item.children.length) && role !== 'iframe'))) {
    const hint = hintOf(el, role);
    if (hint) item.states += ` [hint=${JSON.stringify(hint)}]`;
  }
  if (window === top && (tag === 'canvas' || (item.ref && el instanceof SVGElement && isDrawing(el.ownerSVGElement || el)))) {
    const box = rectOf(el);
    item.states += ` [box=${[box.x, box.y, box.width, box.height].map(Math.round)}]`;
  }
}

/** Whether a cell's column cannot be told by counting the cells before it. @param {any} cell */
function startsLaterColumn(cell) {
  const column = columnOf(cell);
  const before = cell.previousElementSibling;
  if (column < 0 || attr(cell, 'aria-colindex') === null) return column >= 0;
  return column !== (before && attr(before, 'aria-colindex') ? columnOf(before) + colSpanOf(before) : 0);
}

/** @param {Item[]} items @returns {string[]} */
const wordsOf = (items) => items.flatMap((item) => (item.text ? [item.text] : [item.name, ...wordsOf(item.children)])).filter(Boolean);
/** @param {Item[]} items @returns {Item[]} */
const controlsAmong = (items) => items.flatMap((item) => (item.control ? [item] : controlsAmong(item.children)));
/** @param {Item[]} items @returns {Item[]} */
const textsAmong = (items) => items.flatMap((item) => (item.control ? [] : item.text ? [item] : textsAmong(item.children)));
const withoutMarks = (/** @type {string} */ text) => text.replace(/[\s~^.,\p{Co}]/gu, '');

/** Writes a name as it is drawn, and leaves the item only the text that the name lacks. @param {Item} item @param {boolean} fromContent @param {Content} content */
function reconcileName(item, fromContent, content) {
  const rename = (/** @type {string} */ name) => {
    if (name !== item.name && item.ownName === undefined) item.ownName = item.name;
    item.name = name;
  };
  if (/\p{Co}/u.test(item.name)) rename(collapseSpaces(item.name.replace(/\p{Co}/gu, ' ')));
  if (!fromContent) return void (item.name && item.children[0]?.text === item.name && item.children.shift());
  const texts = textsAmong(item.children);
  const drawn = collapseSpaces(wordsOf(item.children).join(' ').replace(/\p{Co}/gu, ' '));
  const written = collapseSpaces(texts.map((text) => text.text).join(' '));
  const agrees = texts.every((text) => item.name.includes(text.text));
  if (written && item.name === `${written} ${written}`) rename(written);
  else if (drawn && drawn.length <= MAX_NAME && (content.hidesText ? !!written : !agrees && (!item.control || withoutMarks(drawn) === withoutMarks(item.name)))) {
    rename(drawn);
  }
  const named = agrees ? [] : item.name.split(' ');
  const lacking = agrees ? [] : texts.filter((text) => text.text.split(/[\s\p{Co}]+/u).some((word) => word && !named.includes(word)));
  item.children = [...lacking, ...controlsAmong(item.children)];
}

/** @param {Item} item @param {string} tag @param {string} role */
function describeValue(item, tag, role) {
  const el = item.source;
  const value = valueOf(el, role);
  if (isSecret(el)) item.states += value ? ' [filled]' : '';
  else if (role !== 'listbox') item.value = shorten(value, MAX_VALUE);
  if (item.value && tag !== 'select' && value.length <= MAX_VALUE) {
    const flat = withoutMarks(value);
    item.children = [...textsAmong(item.children).filter((text) => !flat.includes(withoutMarks(text.text))), ...controlsAmong(item.children)];
  }
  const placeholder = !value && collapseSpaces(attr(el, 'placeholder') || '');
  if (placeholder && placeholder !== item.name) item.states += ` [placeholder=${JSON.stringify(shorten(placeholder, MAX_HINT))}]`;
}

/** Code that is too long for a value is listed under its editor. @param {Item} item @param {Content['code']} code @param {WalkOptions} options */
function describeCode(item, code, options) {
  const long = code.text.length > MAX_VALUE;
  if (!code.exact && knownEditorOf(item.source)) item.states += ' [partial]';
  if (long && !options.interactive && !options.fold) return pushText(item.children, item.source, code.text, '');
  item.value = shorten(code.text, MAX_VALUE);
  if (long) item.states += ' [folded]';
}

/** One control is one line: its parts get none, unless they do something else, as the cross on a tab does. @param {Item} item */
function absorbParts(item) {
  if (FIELD_ROLES.has(item.role) && item.role !== 'combobox') return;
  const box = rectOf(item.source);
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  const absorb = (/** @type {Item[]} */ items) => items.flatMap((part) => {
    if (!part.control || part.owner || part.text || part.states.includes('[scroll=')) return [part];
    const repeats = !!part.name && part.name === item.name;
    if (CONTROL_ROLES.has(part.role) && !(repeats && part.role === item.role && /^(button|link)$/.test(part.role))) return [part];
    const { left, right, top, bottom } = rectOf(part.source);
    if (!repeats && !(left <= x && x <= right && top <= y && y <= bottom && (part.name || item.name || !part.children.length))) return [part];
    const words = part.name && part.ownName === '' && !item.name.includes(part.name) && !item.value.includes(part.name) ? [textItem(part.source, part.name)] : [];
    return [...words, ...absorb(part.children).filter((child) => !child.text || !item.name.includes(child.text))];
  });
  item.children = absorb(item.children);
}

/** A wrapper that only repeats the one control in it gets no line. @param {Item} item */
function yieldToOnlyControl(item) {
  const only = item.children.length === 1 && item.children[0];
  if (!only || !CONTROL_ROLES.has(only.role) || (item.name && (item.name !== only.name || item.role !== 'generic'))) return;
  if (/auto|scroll/.test(getComputedStyle(item.source).overflow) || attr(item.source, 'draggable') === 'true') return;
  item.control = false;
  item.name = '';
  item.ownName = null;
}

/** Names an element that only a handler or a cursor makes a control. @param {Item} item @param {boolean} interactive */
function nameClickable(item, interactive) {
  let only = item.children.length === 1 && item.children[0];
  // A block that only wraps the text adds nothing.
  if (only && only.role === 'generic' && !only.children.length && !listening.has(only.source) && only.name) only = textItem(only.source, only.name);
  if (only && only.role === 'generic' && !only.control && only.children.length === 1 && !only.states) only = only.children[0];
  if (only && only.role === 'text' && only.text.length <= MAX_NAME && !only.text.includes('\n')) {
    item.name = only.text;
    item.children = [];
  } else if (interactive) {
    item.name = shorten(collapseSpaces(readText(item.source, 200, { as: 'words' }).text), 80);
  }
  if (item.ownName === undefined) item.ownName = '';
}
