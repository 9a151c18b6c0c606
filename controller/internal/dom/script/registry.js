// The elements that have a ref, and what each meant when it was given one.

/**
 * @typedef {object} Entry
 * @property {number} id
 * @property {WeakRef<any>} node
 * @property {Meaning} [meaning] Absent for text, and for an element that only a selector has found.
 * @property {Position} [position]
 * @property {{rows: number, around: string}} [used] Set once the agent has acted on it or in its row: what was round that row then.
 *
 * @typedef {{id: number, loose?: boolean}} Target An element to act on. A loose one is not checked against its Meaning.
 * @typedef {{role: string, name: string, row: string, slot?: string}} Meaning
 * @typedef {{box: string, at: number}} Position Where the element was, and when.
 */

/** @type {Map<number, Entry>} */ const entries = new Map();
/** @type {WeakMap<Node, Entry>} */ const entryByNode = new WeakMap();
/** Ids that died since the controller last asked. @type {number[]} */ let deadIds = [];
let lastId = 0;
let pruneAt = 5000;

/** Returns the id of node: the same as before, unless it has come to mean something else. @param {any} node @param {Meaning} [meaning] */
function register(node, meaning) {
  let entry = entryByNode.get(node);
  if (entry?.meaning && meaning && changeOf(node, entry, meaning)) {
    entries.delete(entry.id);
    deadIds.push(entry.id);
    entry = undefined;
  }
  if (!entry) {
    entry = { id: ++lastId, node: new WeakRef(node) };
    entries.set(entry.id, entry);
    entryByNode.set(node, entry);
  }
  if (meaning) {
    entry.meaning = meaning;
    entry.used = undefined;
  }
  return entry;
}

/** Returns the ids that no longer name anything, and forgets them. */
function takeDeadIds() {
  if (entries.size > pruneAt) {
    for (const [id, entry] of entries) {
      if (!entry.node.deref() && entries.delete(id)) deadIds.push(id);
    }
    pruneAt = entries.size * 2 + 5000;
  }
  const dead = deadIds;
  deadIds = [];
  return dead;
}

/** The node of an id, whatever it means now. @param {number} id */
function nodeOf(id) {
  const node = entries.get(id)?.node.deref();
  if (!node?.isConnected || node.ownerDocument !== document) throw new Refusal('stale', 'its element is gone');
  return node;
}

/** The element of a target, if it still means what the agent saw. @param {Target} target */
function elementOf(target) {
  const node = nodeOf(target.id);
  if (typeOf(node) === TEXT) return parentOf(node);
  const entry = entries.get(target.id);
  const change = entry.meaning && !target.loose && changeOf(node, entry, meaningOf(node));
  if (change) throw new Refusal('stale', 'its element has come to mean something else', change);
  return node;
}

/** @param {any} el @param {string} [role] @param {string} [name] The accessible name, if known. @returns {Meaning} */
function meaningOf(el, role = roleOf(el), name = nameOf(el, role)) {
  // Without a name, a small element means its text. A container's content comes and goes.
  const own = !name && !FIELD_ROLES.has(role) && (role === 'generic' || role === 'listitem' || role === 'row') && ownText(el);
  const inRow = own !== false || ((CONTROL_ROLES.has(role) || role === 'img') && !editorAround(el));
  const row = inRow ? rowOf(el) : null;
  return { role, name, row: own || rowText(row), slot: row ? slotOf(row) : '' };
}

/** Where a virtual list has put a row. @param {any} row */
const slotOf = (row) => (attr(row, 'aria-rowindex') || attr(row, 'data-index') || '') + (attr(row, 'style') ? row.style.top + row.style.transform : '');

/** Numbers that move by themselves: clocks, prices, percentages and ages. One with two dots is a date, a version or an address. */
const MEASUREMENT = /(?<![\d.])\d+(?:\.\d+(?!\.?\d)|(?::\d+)+)|\d+ ?(?:%|(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?)\b)/g;
const withoutNumbers = (/** @type {string} */ text) => text.replace(/\d+(?:\.\d+)*/g, (number) => (/\..*\./.test(number) ? number : '#'));
const withoutMeasurements = (/** @type {string} */ text) => text.replace(MEASUREMENT, '#');
/** A row's text up to its first words, which say what it is about. */
const firstWordsOf = (/** @type {string} */ row) => withoutNumbers(/^[^\p{L}]*[^\n]*/u.exec(row)[0]);

/** Says how el's meaning has changed, or returns ''. @param {any} el @param {Entry} entry @param {Meaning} now */
function changeOf(el, entry, now) {
  const was = entry.meaning;
  if (was.role === now.role && was.name === now.name && was.row === now.row) return '';
  // What the agent's own action does to a counter or a status is expected, as long as no row has come or gone.
  const expected = entry.used?.rows === rowCount(el);
  const mask = expected ? withoutNumbers : (/** @type {string} */ text) => text;
  const sameField = FIELD_ROLES.has(was.role) && FIELD_ROLES.has(now.role) && now.name.includes(was.name);
  const sameName = mask(was.name) === mask(now.name) || sameField ||
    (/\d:\d\d|\d ?s(ec(ond)?s?)?\b/.test(was.name) && withoutMeasurements(was.name) === withoutMeasurements(now.name));
  // Whatever may change by itself, it must not be all that tells this row from the next.
  const reused = () => was.slot !== now.slot || (!(expected && entry.used.around === textAround(el)) && hasTwin(el, was, now));
  if ((was.role !== now.role && !sameField) || !sameName || (was.name !== now.name && !sameField && reused())) {
    return `it was ${was.role} ${JSON.stringify(shorten(was.name, MAX_HINT))} and is now ${now.role} ${JSON.stringify(shorten(now.name, MAX_HINT))}`;
  }
  // A message may come or go at the end of a row.
  const extended = (/** @type {string} */ a, /** @type {string} */ b) => b.startsWith(a) || (!!b && a.startsWith(b));
  if (extended(was.row, now.row)) return '';
  const mayChange = extended(withoutMeasurements(was.row), withoutMeasurements(now.row)) || (expected && firstWordsOf(was.row) === firstWordsOf(now.row));
  if (mayChange && !reused()) return '';
  const quote = (/** @type {string} */ row) => JSON.stringify(shorten(collapseSpaces(row), MAX_HINT));
  return `the text that it belongs to was ${quote(was.row)} and is now ${quote(now.row)}`;
}

/** The rows next to that of el. @param {any} el @param {number} reach @returns {any[]} */
function neighboursOf(el, reach) {
  const rows = [];
  for (const side of ['previousElementSibling', 'nextElementSibling']) {
    for (let row = (rowOf(el) || el)[side], n = 0; row && n < reach; row = row[side], n++) rows.push(row);
  }
  return rows;
}

/** @param {any} el */
const textAround = (el) => neighboursOf(el, 1).map((row) => row.textContent.slice(0, MAX_OWN_TEXT)).join('\n');

/** Whether el's like in a row near by reads the same in all that has not changed. @param {any} el @param {Meaning} was @param {Meaning} now */
function hasTwin(el, was, now) {
  const tokens = (/** @type {Meaning} */ { name, row }) => `${name}\n${row}`.match(/\d+(?:[.:,]\d+)*|\p{L}+/gu) || [];
  const [before, after] = [was, now].map(tokens);
  const row = rowOf(el) || el;
  const likes = (/** @type {Element} */ each) => [each, ...each.getElementsByTagName(tagOf(el))];
  const index = likes(row).indexOf(el);
  return neighboursOf(el, 6).some((other) => {
    const like = likes(other)[index];
    if (!like || roleOf(like) !== now.role) return false;
    const theirs = tokens(meaningOf(like));
    return theirs.length > 0 && after.every((token, i) => token !== before[i] || token === theirs[i]);
  });
}

/** Records that the agent is acting on el, so that what follows in its row is expected. @param {any} el */
function markUsed(el) {
  const around = textAround(el);
  const mark = (/** @type {Element} */ each) => {
    const entry = entryByNode.get(each);
    if (entry) entry.used = { rows: rowCount(each), around };
  };
  eachElement(rowOf(el) || el, mark);
}

/** @param {any} el */
const rowCount = (el) => (rowOf(el) ? domParentOf(rowOf(el)).childElementCount : 0);

const ROW_ROLES = words('row listitem article');

/** The table row, list item or repeated block that el belongs to. @param {any} el */
function rowOf(el) {
  for (let level = 0, up = el; up && level < 6; level++, up = parentOf(up)) {
    const tag = tagOf(up);
    if (tag === 'tr' || tag === 'li' || ROW_ROLES.has(attr(up, 'role'))) return up;
    if (level > 0 && level <= 3 && (tag === 'div' || tag === 'article') &&
      (isSimilarSibling(up, up.nextElementSibling) || isSimilarSibling(up, up.previousElementSibling))) return up;
  }
  return null;
}

/** @param {Element} el @param {Element | null} other */
const isSimilarSibling = (el, other) => !!other && tagOf(other) === tagOf(el) && attr(other, 'class') === attr(el, 'class') &&
  other.lastElementChild?.localName === el.lastElementChild?.localName &&
  other.firstElementChild?.localName === el.firstElementChild?.localName;

/** The text of rows, for one call. @type {Map<Element, string>} */
const rowTexts = new Map();

/** @param {any} row */
function rowText(row) {
  if (!row) return '';
  let text = rowTexts.get(row);
  if (text === undefined) rowTexts.set(row, (text = ownText(row)));
  return text;
}

const NOT_OWN_TEXT = words('button select textarea script style ul ol table');
const MAX_OWN_TEXT = 160;

/** The start of el's text, a line for each text node, without its controls and nested lists. @param {any} el */
function ownText(el) {
  let text = '';
  let budget = 100;
  const read = (/** @type {Element} */ parent) => {
    if (attr(parent, 'contenteditable') !== null) return;
    for (let node = firstOf(parent); node && text.length < MAX_OWN_TEXT && budget-- > 0; node = nextOf(node)) {
      if (typeOf(node) === TEXT) {
        const piece = node.data.slice(0, MAX_OWN_TEXT * 2).trim();
        if (piece) text += piece + '\n';
      } else if (typeOf(node) === ELEMENT && !NOT_OWN_TEXT.has(tagOf(node))) read(node);
    }
  };
  read(el);
  return text;
}
