// Turns an outline into the flat lines that the controller formats.

/**
 * @typedef {object} Line The fields of `line` in outline.go.
 * @property {number} d Depth.
 * @property {string} r Role.
 * @property {string} [n] Name.
 * @property {string} [t] Text.
 * @property {string} [s] States.
 * @property {string} [v] Value.
 * @property {string} [u] A link's URL.
 * @property {string} [e] Description.
 * @property {number} [i] The element's id, if it has a ref.
 * @property {boolean} [c] A person can operate it.
 * @property {boolean} [m] It stands for the main content that did not fit, and its node is where that goes on.
 */

const KEPT_WHEN_INTERACTIVE = words('iframe dialog alertdialog');
const KEPT_WHEN_COMPACT = words('row cell gridcell alert status');
const MAX_URL = 2000;
/** Room for the controller's last lines, and for the digits of refs that charsOf does not count. */
const TAIL_CHARS = 600;

/** The node behind each line of the last snapshot, so that the controller can ask where it cut. @type {any[]} */
let heldSources = [];

/** @param {WalkOptions} options */
const snapshot = (options) => whileStill(() => listLines(options));

/** @param {WalkOptions} options */
function listLines(options) {
  const walk = new Walk(options);
  const outline = walk.outline();
  /** @type {Line[]} */ const lines = [];
  /** @type {any[]} */ const sources = [];
  const now = performance.now();
  let skip = options.skip;
  let cost = 0;
  let more = walk.stopped;

  const list = (/** @type {Item[]} */ items, /** @type {number} */ depth) => {
    for (const item of items) {
      if (lines.length > 1 && (cost > options.budget || lines.length > options.maxLines)) return void (more = true);
      if (!isListed(item, options)) {
        list(item.children, depth);
        continue;
      }
      const inlined = !options.exact && !options.interactive && item.children.length === 1 && item.children[0].role === 'text' && item.children[0];
      const children = inlined ? [] : item.children;
      const states = inlined && !item.states.includes(inlined.states) ? item.states + inlined.states : item.states;
      /** @type {Line} */
      const line = {
        d: options.query ? 0 : depth, r: item.role, n: item.name || undefined, t: inlined ? inlined.text : item.text, s: states || undefined,
        v: item.value || undefined, i: undefined, c: undefined,
      };
      const tooDeep = depth >= options.depth && children.some((child) => isListed(child, options) || child.children.length);
      if (tooDeep) line.s = (line.s || '') + ' [deeper]';
      const source = item.owner || item.source;
      if (matches(line, options.query) && !(source === walk.from && skip-- > 0)) {
        if (item.opens) line.i = register(item.opens).id;
        else if (item.ref || options.exact || tooDeep) line.i = registerItem(item, now);
        if (item.control && item.ref) line.c = true;
        if (options.urls && item.role === 'link') line.u = shorten(String(item.source.href?.baseVal ?? item.source.href ?? ''), MAX_URL);
        if (options.exact && item.role !== 'text') line.e = descriptionOf(item.source, item.name) || undefined;
        cost += charsOf(line, !options.exact);
        lines.push(line);
        sources.push(source);
      }
      if (!tooDeep) list(children, depth + 1);
    }
  };
  const shape = (/** @type {Item[]} */ items) => (options.terse ? tersely(options.fold ? relinksAsWords(items) : items, !!options.fold, !options.unjoined) : items);
  if (walk.main) {
    // Main content that does not fit leaves room for the rest of the page, which has its search and its menus.
    const rest = shape(outline.slice(walk.main.end));
    more = walk.main.cut;
    list(shape(outline.slice(0, walk.main.end)), 0);
    const room = options.budget - Math.min(charsOfItems(rest, 0) + TAIL_CHARS, options.budget * (1 - MAIN_SHARE));
    // Only the controller knows how long a ref is, and they grow with use.
    const fits = () => lines.reduce((chars, line) => chars + (line.i ? MAX_REF_EXCESS : 1), cost) <= room;
    if ((more || !fits()) && lines.length > 1) {
      let resume;
      do {
        cost -= charsOf(lines.pop(), true);
        resume = sources.pop();
      } while (!fits() && lines.length > 1);
      lines.push({ d: 0, r: 'main', s: ' [folded]', t: 'the rest of it is at the cursor below', m: true });
      sources.push(resume);
    }
    more = walk.stopped;
    list(rest, 0);
  } else list(shape(outline), 0);
  heldSources = sources;
  firstLineSkip = sources[0] === walk.from ? options.skip : 0;
  return { lines, more, title: shorten(document.title, MAX_NAME), dead: takeDeadIds(), candidates: queueCandidates(walk.candidates) };
}

/** How much longer than charsOf says a line with a ref may be. */
const MAX_REF_EXCESS = 7;

/** A lower bound on a line's length. @param {Line} line @param {boolean} indented */
const charsOf = (line, indented) => 3 + (indented ? 2 * line.d + (line.s?.length ?? 0) : 0) + line.r.length +
  (line.n ? line.n.length + 3 : 0) + (line.t ? line.t.length + 2 : 0) + (line.v?.length ?? 0) + (line.i ? 9 : 0);

/** About the length of some items' lines. @param {Item[]} items @param {number} depth @returns {number} */
const charsOfItems = (items, depth) => items.reduce((sum, item) =>
  sum + 3 + charsOf({ d: depth, r: item.role, n: item.name, t: item.text, s: item.states, v: item.value, i: +item.ref }, true) + charsOfItems(item.children, depth + 1), 0);

/** How many lines of its first node the last snapshot left out. */
let firstLineSkip = 0;

/** Where to go on so that a line of the last snapshot comes first. @param {number} index */
function cursorOf(index) {
  const source = heldSources[index];
  let first = index;
  while (first > 0 && heldSources[first - 1] === source) first--;
  const skip = index - first + (first ? 0 : firstLineSkip);
  return { id: register(source).id, skip };
}

/** @param {Item} item @param {WalkOptions} options */
function isListed(item, options) {
  if (options.interactive) return item.control || KEPT_WHEN_INTERACTIVE.has(item.role);
  if (item.role === 'generic' && !item.ref && !item.name) return false;
  if (!options.compact || item.ref || item.name || item.role === 'text') return true;
  return KEPT_WHEN_COMPACT.has(item.role);
}

/** A frame's line always matches, because its content may. @param {Line} line @param {string[]} [query] */
function matches(line, query) {
  if (!query || line.r === 'iframe') return true;
  const text = `${line.r} ${line.n ?? ''} ${line.s ?? ''} ${line.v ?? ''} ${line.t ?? ''}`.toLowerCase();
  return query.every((word) => text.includes(word));
}

/** Registers an item's node and returns its id. @param {Item} item @param {number} now */
function registerItem(item, now) {
  const node = item.source;
  if (typeOf(node) !== ELEMENT || item.role === 'text') return register(node).id;
  const known = item.ownName !== null && item.role !== 'generic';
  const entry = register(node, known ? meaningOf(node, item.role, item.ownName ?? item.name) : meaningOf(node));
  if (item.control) recordPosition(entry, node, now);
  return entry.id;
}

/** Elements that the controller is about to ask CDP about. @type {Element[]} */
let pendingCandidates = [];

/** @param {ClosedRootCandidates} candidates */
function queueCandidates(candidates) {
  pendingCandidates = candidates.list;
  return pendingCandidates.length;
}
