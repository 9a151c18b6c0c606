// A feed or a list of results names the same people and places in each entry. A lean snapshot gives each such link one ref.

/** Outside a sentence a link keeps its ref this often, as for a "Cancel" at both ends of a form. */
const MAX_RELINKS = 2;

/**
 * Whether words stand on one side of a node, in its own block.
 * @param {any} node @param {'previousSibling' | 'nextSibling'} side
 */
function hasWordsOn(node, side) {
  const isInline = (/** @type {any} */ el) => typeOf(el) === ELEMENT && getComputedStyle(el).display.startsWith('inline');
  const wordsIn = (/** @type {any} */ each) => (typeOf(each) === TEXT || typeOf(each) === ELEMENT ? each.textContent.trim() : '');
  for (let at = node; ; at = parentOf(at)) {
    let beside = at[side];
    while (beside && !wordsIn(beside)) beside = beside[side];
    if (beside) return typeOf(beside) === TEXT || (isInline(at) && isInline(beside));
    if (!parentOf(at) || !isInline(parentOf(at))) return false;
  }
}

/** Makes an element's text a part of the sentence round it. @param {Item} text @param {Element} el */
const inSentenceOf = (text, el) => Object.assign(text, { joinsLast: hasWordsOn(el, 'previousSibling'), joinsNext: hasWordsOn(el, 'nextSibling') });

/** Where a link leads, or '' if a script may decide that, as for the "Delete" of each row. @param {Item} item */
function placeLinkedBy({ role, source, name, states, children }) {
  if (role !== 'link' || tagOf(source) !== 'a' || !name || states || children.length || listening.has(source) || !/^https?:$/.test(source.protocol)) return '';
  const staysHere = source.host === location.host && (source.pathname === '/' || source.pathname === location.pathname) && !source.search;
  return staysHere || is(source, '[href^="#"], [onclick], [download]') ? '' : source.href + JSON.stringify(source.dataset);
}

/** The items that say something, in order. A row, a heading or a named control counts as one. @param {Item[]} items @returns {Item[]} */
const wordedAmong = (items) => items.flatMap((item) =>
  (item.text || item.role === 'row' || (item.name && (item.control || item.role === 'heading')) ? [item] : wordedAmong(item.children)));

/** Turns a link into its words where an earlier one has the same name and destination. @param {Item[]} items */
function relinksAsWords(items) {
  /** How many links have had each destination, and each destination and name. @type {Map<string, number>} */ const counts = new Map();
  const countBefore = (/** @type {string} */ key) => counts.set(key, (counts.get(key) ?? 0) + 1).get(key) - 1;
  const worded = wordedAmong(items);
  for (const [i, item] of worded.entries()) {
    const { name, source } = item;
    const place = placeLinkedBy(item);
    if (!place) continue;
    const [samePlace, same] = [countBefore(place), countBefore(`${place} ${name}`)];
    if (!samePlace) continue;
    if (!source.textContent.trim()) {
      // A portrait before the name that it repeats.
      if (same && worded[i + 1]?.name.startsWith(name)) Object.assign(item, new Item(source, 'generic'));
      continue;
    }
    const inSentence = [source.previousSibling, source.nextSibling].some((node) => node && typeOf(node) === TEXT && /\p{L}/u.test(node.data));
    // A number, as of a ticket, only repeats the title that led there.
    if (inSentence ? same || !/\p{L}/u.test(name) : same >= MAX_RELINKS) Object.assign(item, inSentenceOf(textItem(source, name), source));
  }
  return items;
}
