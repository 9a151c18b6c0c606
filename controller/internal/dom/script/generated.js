// The text that CSS draws: before and after elements, and the numbers of lists.

const CONTENT_TOKEN = /url\("(?:[^"\\]|\\.)*"\)|(counters?)\(([^,)]+)((?:"(?:[^"\\]|\\.)*"|[^)"])*)\)|"((?:[^"\\]|\\.)*)"|(?<!no-)(open|close)-quote|\//g;
const unescapeCSS = (/** @type {string} */ text) =>
  text.replace(/\\([0-9a-f]+) ?|\\(.)/g, (_, hex, c) => c ?? String.fromCodePoint(parseInt(hex, 16)));

/** What a pseudo-element adds to an accessible name. @param {Element} el @param {string} pseudo */
function generatedText(el, pseudo) {
  const style = getComputedStyle(el, pseudo);
  const content = style.content;
  if (!content.includes('"') || style.display === 'none' || style.visibility !== 'visible') return '';
  let text = '';
  for (const [token, , , , string] of content.matchAll(CONTENT_TOKEN)) {
    // What follows a slash is the alternative text.
    if (token === '/') text = '';
    else if (string) text += unescapeCSS(string);
  }
  return style.display === 'inline' || !text ? text : ` ${text} `;
}

/** Counts the pseudo-elements with content that have been met. A name takes from them other text than they draw. */
let generatedSeen = 0;

/** What a pseudo-element draws, with a space on the side where it stands apart. @param {Element} el @param {string} pseudo */
function drawnGeneratedText(el, pseudo) {
  const style = getComputedStyle(el, pseudo);
  const content = style.content;
  if (content === 'none' || content === 'normal' || content === '""') return '';
  generatedSeen++;
  const display = style.display;
  if (display === 'none') return '';
  let text = '';
  for (const [token, counter, name, rest, string, quote] of content.matchAll(CONTENT_TOKEN)) {
    if (token === '/') break;
    if (string) text += unescapeCSS(string);
    else if (quote) text += quote === 'open' ? '“' : '”';
    else if (counter) {
      const values = counterValues(el, pseudo, name).map((value) => numeral(value, /([-\w]+)$/.exec(rest)?.[1]));
      text += counter === 'counter' ? values.at(-1) : values.join(unescapeCSS(/"(.*)"/s.exec(rest)?.[1] ?? ''));
    }
  }
  // An icon font's glyph is no word.
  text = text.replace(/\p{Co}/gu, '');
  if (!text.trim()) return text && ' ';
  const shut = display !== 'inline' && style.overflow !== 'visible' && Math.min(parseFloat(style.width), parseFloat(style.height)) <= 1;
  if (shut || style.visibility !== 'visible' || style.opacity === '0' || isCutAway(style) || isInkless(el, style) ||
    /^matrix\(0, 0,|, 0, 0, [^,]+, [^,]+\)$/.test(style.transform.replace(/^matrix\(1, 0, 0, 1,.*/, ''))) return '';
  text = transformed(text, style.textTransform);
  if (!display.startsWith('inline')) return ` ${text} `;
  const apart = (/** @type {string} */ side) => (parseFloat(style['margin' + side]) + parseFloat(style['padding' + side]) >= 3 ? ' ' : '');
  return apart('Left') + text + apart('Right');
}

const ROMAN = Object.entries({ m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 });

/** Writes a number in a list style. Styles of other scripts give decimal digits. @param {number} n @param {string} [style] */
function numeral(n, style = 'decimal') {
  if (style === 'decimal-leading-zero') return String(n).padStart(2, '0');
  let text = '';
  if (/-(alpha|latin)$/.test(style)) {
    for (let left = n; left > 0; left = Math.floor((left - 1) / 26)) text = String.fromCharCode(97 + ((left - 1) % 26)) + text;
  } else if (style.endsWith('-roman') && n < 4000) {
    let left = n;
    for (const [letters, value] of ROMAN) for (; left >= value; left -= value) text += letters;
  }
  return (style.startsWith('upper-') ? text.toUpperCase() : text) || String(n);
}

/** The numbers of list items, for one call. @type {Map<Element, number>} */
const ordinals = new Map();

/** @param {any} item */
function ordinalOf(item) {
  if (!ordinals.has(item)) {
    const listOf = (/** @type {Element} */ el) => closest(parentOf(el), (up) => is(up, 'ol, ul, menu')) || parentOf(el);
    const list = listOf(item);
    /** @type {any[]} */ const items = [];
    const collect = (/** @type {Element} */ parent, /** @type {number} */ depth) => {
      for (const child of childrenOf(parent)) {
        if (typeOf(child) !== ELEMENT || is(child, 'ol, ul, menu')) continue;
        const display = getComputedStyle(child).display;
        if (display.includes('list-item')) items.push(child);
        else if (display !== 'none' && depth < 4) collect(child, depth + 1);
      }
    };
    collect(list, 0);
    const step = list.reversed === true ? -1 : 1;
    let next = attr(list, 'start') !== null && tagOf(list) === 'ol' ? list.start : step > 0 ? 1 : items.length;
    for (const each of items) {
      const given = parseInt(attr(each, 'value'), 10);
      ordinals.set(each, Number.isNaN(given) ? next : given);
      next = ordinals.get(each) + step;
    }
  }
  return ordinals.get(item) ?? 1;
}

/** The number that is drawn before a list item, such as "3.", or '' for a bullet. @param {Element} el @param {Look} look */
function markerOf(el, look) {
  if (look.display !== 'list-item') return '';
  const type = (look.style ?? getComputedStyle(el)).listStyleType;
  if (/^(none|disc|circle|square|disclosure-)/.test(type)) return '';
  return drawnGeneratedText(el, '::marker').trim() || (type.startsWith('"') ? unescapeCSS(type.slice(1, -1)).trim() : numeral(ordinalOf(el), type) + '.');
}

/** How far the document's counters have been counted, for one call. @type {{left: Generator<void>, seen: Map<Element, Record<string, Map<string, number[]>>>} | null} */
let counting = null;

/** The values of a counter at a pseudo-element, outermost first. No style tells them. @param {Element} el @param {string} pseudo @param {string} name */
function counterValues(el, pseudo, name) {
  if (!counting) {
    const seen = new Map();
    counting = { seen, left: countFrom(document.documentElement, null, [], seen, 0) };
  }
  while (!counting.seen.get(el)?.[pseudo] && !counting.left.next().done);
  const item = name === 'list-item' && closest(el, (up) => tagOf(up) === 'li');
  return item ? [ordinalOf(item)] : counting.seen.get(el)?.[pseudo]?.get(name) ?? [0];
}

/**
 * Counts in document order, and pauses at each pseudo-element that shows a counter.
 * @param {Element} el @param {Element | null} parent
 * @param {{name: string, value: number, scope: Element | null}[]} live A counter lives until its scope ends.
 * @param {Map<Element, Record<string, Map<string, number[]>>>} seen @param {number} depth
 * @returns {Generator<void>}
 */
function* countFrom(el, parent, live, seen, depth) {
  const apply = (/** @type {CSSStyleDeclaration} */ style, /** @type {Element | null} */ scope) => {
    for (const property of ['counterReset', 'counterIncrement', 'counterSet']) {
      for (const [, name, amount] of style[property].matchAll(/(\S+) (-?\d+)/g)) {
        let counter = live.findLast((each) => each.name === name);
        if (!counter || (property === 'counterReset' && counter.scope !== scope)) live.push((counter = { name, value: 0, scope }));
        counter.value = Number(amount) + (property === 'counterIncrement' ? counter.value : 0);
      }
    }
  };
  const shows = (/** @type {string} */ pseudo) => {
    const style = getComputedStyle(el, pseudo);
    if (style.content === 'none' || style.display === 'none') return false;
    apply(style, el);
    if (!style.content.includes('counter')) return false;
    const values = new Map();
    for (const { name, value } of live) values.set(name, [...(values.get(name) ?? []), value]);
    seen.set(el, { ...seen.get(el), [pseudo]: values });
    return true;
  };
  const style = getComputedStyle(el);
  if (style.display === 'none' || depth > MAX_NESTING) return;
  apply(style, parent);
  const outer = live.length;
  const generates = mayGenerateText(el);
  if (tagOf(el) === 'li' && shows('::marker')) yield;
  if (generates && shows('::before')) yield;
  for (const child of childrenOf(el)) if (typeOf(child) === ELEMENT) yield* countFrom(child, el, live, seen, depth + 1);
  if (generates && shows('::after')) yield;
  live.length = outer;
}
