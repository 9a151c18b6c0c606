// What a lean snapshot folds: long runs of like items, navigation, side panes, toolbars and footers.

/** A page of results often has up to this many, and is listed whole. */
const LONG_RUN = 25;
/** Past this many, items that each have several links are folded too, but for their titles. */
const BUSY_RUN = 12;
/** A longer run keeps this many, and those that are on screen. */
const RUN_KEPT = 10;
/** A run of busy items keeps its first few, and the first few that are on screen. */
const BUSY_RUN_KEPT = 5;
/** The part of a lean snapshot that main content which does not fit may take. The rest of the page has what is left. */
const MAIN_SHARE = 0.8;
/** With more controls than this, a landmark is folded. */
const FOLDED_PAST = new Map([['navigation', 12], ['toolbar', 12], ['contentinfo', 2]]);
/** How many characters the names of what is folded may take. */
const ROOM_FOR_NAMES = { navigation: 200, toolbar: 80, contentinfo: 60, pane: 400 };
const LISTED_CONTROLS = 'a[href], button, summary, [role=button], [role=link], [role=menuitem], [role=tab], [role=treeitem]';
/** A fold leaves these out of it. */
const NEVER_FOLDED = 'textarea, select, input:not([type=checkbox], [type=radio], [type=hidden], [type=button], [type=submit]), :focus, :checked, ' +
  '[aria-current]:not([aria-current=false]), [aria-selected=true], [role=alert], [rel=next]';
const PROSE_TAGS = words('blockquote br dd dl dt h1 h2 h3 h4 h5 h6 hr p pre script section style td th');

/** @param {any} source Where it stands. @param {any} opens @param {string} role @param {string} text What it has folded. */
function foldOf(source, opens, role, text) {
  const fold = Object.assign(new Item(source, role), { opens, ref: true, states: ' [folded]' });
  fold.children.push(textItem(source, text));
  return fold;
}

/** @param {Element} el */
const firstWordsIn = (el) => JSON.stringify(shorten(collapseSpaces(readText(el, 40, { as: 'words' }).text), 40));

/** The longest link of an item that has several, as a result or a post does. A table's row is data, and has none. @param {Element} item */
function titleOf(item) {
  const links = is(item, 'tr, [role=row]') ? [] : [...item.querySelectorAll('a[href]')].filter((link) => hasBox(link));
  if (links.length < 3 || links.length > 10 || item.textContent.replace(/\s+/g, ' ').length > 400) return null;
  const length = (/** @type {Element} */ link) => link.textContent.trim().length;
  return links.reduce((longest, link) => (length(link) > length(longest) ? link : longest));
}

/**
 * @param {any} parent @param {any[]} children
 * @returns {Map<Node, {fold: Item, titles: Element[]} | null> | null} The children to leave out. The first of each stretch has what stands for it.
 */
function foldRuns(parent, children) {
  const kindOf = (/** @type {Element} */ el) => (is(el, 'li, tr, a') ? tagOf(el) : `${tagOf(el)} ${attr(el, 'role') ?? attr(el, 'class')?.split(' ', 1)[0]}`);
  /** @type {Map<string, Element[]>} */ const runs = new Map();
  for (const child of children) {
    if (typeOf(child) === TEXT && child.data.trim().length > 3) return null; // It is prose.
    if (typeOf(child) !== ELEMENT || PROSE_TAGS.has(tagOf(child))) continue;
    const kind = kindOf(child);
    if (!runs.has(kind)) runs.set(kind, []);
    runs.get(kind).push(child);
  }
  const long = [...runs.values()].filter((run) => run.length > LONG_RUN || (run.length > BUSY_RUN && run.every(titleOf)));
  if (!long.length || parent.isContentEditable || parent.closest('pre, svg')) return null;
  const kept = new Set([...parent.querySelectorAll(NEVER_FOLDED), ...parent.querySelectorAll(MAIN)].map((el) => closest(el, (up) => parentOf(up) === parent)));
  /** What to fold, and the title that is listed all the same. @type {Map<Element, Element | null>} */ const far = new Map();
  for (const run of long) {
    const drawn = run.filter((el) => hasBox(el));
    const busy = run.length <= LONG_RUN;
    if (drawn.length <= (busy ? BUSY_RUN : LONG_RUN)) continue;
    const near = new Set(drawn.filter(onScreen).slice(0, busy ? BUSY_RUN_KEPT : undefined));
    for (const el of drawn.slice(busy ? BUSY_RUN_KEPT : RUN_KEPT)) if (!kept.has(el) && !near.has(el)) far.set(el, busy ? titleOf(el) : null);
  }

  const folded = new Map();
  /** @type {any[]} */ let stretch = [];
  const endStretch = () => {
    const members = stretch.filter((node) => far.has(node));
    if (members.length >= 3) {
      const noun = { tr: 'rows', a: 'links' }[tagOf(members[0])] ?? 'items';
      const role = noun === 'rows' ? 'rowgroup' : tagOf(members[0]) === 'li' ? 'list' : 'generic';
      for (const node of stretch) folded.set(node, null);
      const titles = members.map((member) => far.get(member)).filter(Boolean);
      const about = titles.length ? 'of which only the titles follow' : `${firstWordsIn(members[0])} to ${firstWordsIn(members.at(-1))}`;
      folded.set(members[0], { fold: foldOf(members[0], parent, role, `${members.length} more ${noun}, ${about}`), titles });
    }
    stretch = [];
  };
  for (const child of children) {
    const between = stretch.length && (typeOf(child) !== ELEMENT || is(child, 'br, hr'));
    if (far.has(child) || between) stretch.push(child);
    else if (stretch.length && hasBox(child)) endStretch();
  }
  endStretch();
  return folded;
}

/** @param {Item} item */
const isFooter = (item) => item.role === 'group' && tagOf(item.source) === 'footer';

/**
 * @param {any} el @param {string} role @param {any} active The element that has the focus.
 * @returns {{fold?: Item, kept?: Element[]}} The line that stands for a landmark, and the controls to list all the same.
 */
function foldedLandmark(el, role, active) {
  const most = FOLDED_PAST.get(role);
  if (!most || (contains(el, active) && is(active, '[aria-expanded=true], [role^=menuitem]'))) return {};
  const shown = (/** @type {string} */ selector) => [...el.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility({ opacityProperty: true, visibilityProperty: true }));
  const controls = shown(LISTED_CONTROLS);
  // The footer of an application is a bar of states and buttons.
  if (controls.length <= most || (role === 'contentinfo' && !controls.some((control) => tagOf(control) === 'a'))) return {};
  const kept = outermostLast(shown(`${NEVER_FOLDED}, [type=submit]`).slice(0, 6));
  const inside = controls.filter((control) => !kept.some((each) => each.contains(control)));
  const names = listNames(inside, (control) => nameOf(control, roleOf(control)), ROOM_FOR_NAMES[role]);
  const noun = inside.every((control) => tagOf(control) === 'a') ? 'links' : 'controls';
  const fold = foldOf(el, el, role, `${inside.length} ${noun}: ${names}`);
  fold.name = nameOf(el, role);
  return { fold, kept };
}

/** @template T @param {T[]} things @param {(thing: T) => string} called @param {number} room */
function listNames(things, called, room) {
  const names = new Set();
  for (const thing of things) {
    if (room <= 0) return [...names, '…'].join(', ');
    const name = shorten(collapseSpaces(called(thing).replace(/\p{Co}/gu, '')), 30);
    if (name && !names.has(name)) room -= name.length + 2;
    if (name) names.add(name);
  }
  return [...names].join(', ');
}

/** Gives only the names of the entries that a long, narrow pane has scrolled out of view, however it groups them. @param {Item} pane */
function foldSidePane({ source, children }) {
  const box = rectOf(source);
  if (children.length <= LONG_RUN || box.width > innerWidth / 3 || closest(source, (up) => is(up, `${DIALOGS}, ${POPUPS}`))) return children;
  const isFar = (/** @type {Item | undefined} */ entry) => !!entry?.control && !!entry.name && !entry.children.length && /^( \[(expanded|collapsed)\])?$/.test(entry.states) &&
    !is(entry.source, NEVER_FOLDED) && !CHECKABLE_ROLES.has(entry.role) && !overlap(rectOf(entry.source), box);
  /** @type {Item[]} */ const kept = [];
  for (let i = 0, end; i < children.length; i = end) {
    for (end = i + 1; isFar(children[i]) && isFar(children[end]); ) end++;
    const far = children.slice(i, end);
    if (far.length <= BUSY_RUN_KEPT) kept.push(...far);
    else kept.push(foldOf(far[0].source, source, 'generic', `${far.length} more: ${listNames(far, (entry) => entry.name, ROOM_FOR_NAMES.pane)}`));
  }
  return kept;
}
