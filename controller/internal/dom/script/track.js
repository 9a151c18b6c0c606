// Keeps the controller's copy of the document's lines current, and walks again only what can have changed.

/** @type {WalkOptions} */
const TRACKED = { skip: 0, budget: 200000, terse: true, unjoined: true };
/** Past this many places, one walk of the whole is cheaper. */
const MAX_PATCHES = 8;
const LONGEST_ANIMATION = 500;
const PAINT_ONLY = /^(color|background.*|.*-color|.*-shadow|outline.*|fill|stroke)$/;
/** What these hold is named or laid out as a whole, so no part of one is walked alone. */
const WHOLE_ROLES = words('heading listitem row');
const VISIBILITY = { opacityProperty: true, visibilityProperty: true };

/**
 * @typedef {object} Tracked The last walk of the whole.
 * @property {Element[]} holders The element behind each line.
 * @property {number[]} depths
 * @property {Element[]} elements
 * @property {boolean[]} visible For each element. Style sheets show and hide with no mutation, as on :hover.
 * @property {Map<any, string>} fields Each one's state, which also changes with none.
 */
/** @type {Tracked | null} */ let tracked = null;
/** The elements whose own text has changed. @type {Set<any>} */ const retexted = new Set();
/** @type {MutationObserver} */ let trackObserver;

const fieldState = (/** @type {any} */ el) => tagOf(el) === 'select' ? Array.from(el.selectedOptions, (option) => option.index).join() : `${el.checked} ${el.indeterminate} ${el.value}`;
const withoutPaint = (/** @type {string | null} */ style) => (style ?? '').split(';').map((part) => part.replace(/\s/g, ''))
  .filter((part) => part && !PAINT_ONLY.test(part.split(':', 1)[0])).join();

/** @param {MutationRecord[]} records */
function noteMutations(records) {
  notePulses(records);
  for (const record of records) {
    if (!tracked) return;
    const target = /** @type {any} */ (record.target);
    if (holderOf(target) instanceof HTMLTitleElement) continue;
    if (record.type === 'attributes') {
      const now = attr(target, record.attributeName);
      if (record.attributeName === 'style' ? withoutPaint(now) !== withoutPaint(record.oldValue) : now !== record.oldValue) tracked = null;
    } else if (retexted.size > MAX_PATCHES || [...record.addedNodes, ...record.removedNodes].some((node) => typeOf(node) === ELEMENT)) tracked = null;
    else retexted.add(typeOf(target) === ELEMENT ? target : parentOf(target) ?? target);
  }
}

function observeDocument() {
  trackObserver = new MutationObserver(noteMutations);
  // For watch.js: what fades or slides away is listed until it has gone.
  globalThis.animationsLeft = () => document.getAnimations().slice(0, 100)
    .filter((/** @type {any} */ each) => each.playState === 'running' && !PAINT_ONLY.test(each.transitionProperty))
    .map((each) => Number(each.effect.getComputedTiming().endTime) - Number(each.currentTime)).filter((left) => left > 0 && left <= LONGEST_ANIMATION);
  for (const type of ['scroll', 'resize', 'toggle', 'transitionrun', 'transitionend', 'animationstart', 'animationend']) {
    addEventListener(type, (/** @type {any} */ event) => PAINT_ONLY.test(event.propertyName) || (tracked = null), { capture: true, passive: true });
  }
}

const holderOf = (/** @type {any} */ source) => (typeOf(source) === ELEMENT ? source : parentOf(source));

/** Lists the whole document. @param {number | null} began See judgePulses. */
function trackAll(began) {
  if (!trackObserver) observeDocument();
  notePulses(trackObserver.takeRecords());
  const watch = (/** @type {Node} */ root) => trackObserver.observe(root, { subtree: true, childList: true, characterData: true, attributes: true, attributeOldValue: true });
  watch(document);
  const answer = snapshot(TRACKED);
  const holders = heldSources.map(holderOf);
  const [elements, fields] = [[], new Map()];
  eachElement(document, (el) => {
    elements.push(el);
    if (shadowOf(el)) watch(shadowOf(el));
    if (/^(input|textarea|select)$/.test(tagOf(el))) fields.set(el, fieldState(el));
  });
  tracked = { holders, depths: answer.lines.map((line) => line.d), elements, visible: elements.map((el) => hasBox(el, VISIBILITY)), fields };
  retexted.clear();
  const front = frontOfPage(false);
  const behind = front.blocked ? holders.findIndex((el) => !front.layers.some((layer) => contains(layer, el))) : -1;
  return { ...answer, ...trackedState(began), inFront: Math.max(behind, 0) };
}

/** @param {number | null} began */
function trackedState(began) {
  const restless = judgePulses(began);
  return {
    restless: restless ? tracked.holders.flatMap((el, i) => (restless(el) ? [[i, restless(el)]] : [])) : [],
    focus: entryByNode.get(focused())?.id ?? 0, elements: tracked.elements.length, now: performance.now(),
  };
}

/** @param {Element} el */
const isClickedWhole = (el) => listening.has(el) || is(el, '[onclick], [tabindex], [draggable=true]') ||
  (POINTER_CURSORS.has(getComputedStyle(el).cursor) && !closest(el, (up) => CONTROL_ROLES.has(roleOf(up))));

/** The least part of the page around el whose lines do not depend on their neighbours. Null if there is none. @param {any} el */
function regionOf(el) {
  if (typeOf(el) !== ELEMENT || !document.body || !contains(document.body, el)) return null;
  let region = null;
  for (let up = el; up && up !== document.body; up = parentOf(up)) {
    const role = roleOf(up);
    const native = CONTROL_ROLES.has(role);
    if (is(up, 'label, select, style, svg, [contenteditable], [aria-hidden=true]') || (!native && isClickedWhole(up))) return null;
    if (native || WHOLE_ROLES.has(role) || (!region && /^(block|flex|grid)$/.test(getComputedStyle(up).display))) region = up;
  }
  return region && !editorAround(el) && !region.querySelector(DIALOGS) && !(el.id && document.querySelector(`[aria-labelledby~="${CSS.escape(el.id)}"]`)) ? region : null;
}

/** Gives the lines that replace some of the controller's, in turn, or null if only trackAll can tell. @param {number | null} began */
function trackParts(began) {
  if (trackObserver) noteMutations(trackObserver.takeRecords());
  const last = tracked;
  if (!last || last.elements.some((el, i) => hasBox(el, VISIBILITY) !== last.visible[i])) return null;
  tracked = null;
  for (const [el, state] of last.fields) {
    if (fieldState(el) === state) continue;
    if (is(el, 'select, [type=checkbox], [type=radio]')) return null; // Style sheets move things by these.
    last.fields.set(el, fieldState(el));
    retexted.add(el);
  }
  const found = [...new Set(Array.from(retexted, regionOf))];
  if (found.length > MAX_PATCHES || found.includes(null)) return null;
  const patches = [];
  for (const region of found.filter((el) => !found.some((other) => other !== el && contains(other, el)))) {
    const inside = new Set();
    eachElement(region, (el) => inside.add(el));
    const start = last.holders.findIndex((el) => inside.has(el));
    const end = last.holders.findLastIndex((el) => inside.has(el)) + 1;
    if (start < 0 || !last.holders.slice(start, end).every((el) => inside.has(el))) return null;
    const { lines, dead } = snapshot({ ...TRACKED, root: register(region).id });
    deadIds.push(...dead);
    for (const line of lines) line.d += last.depths[start];
    last.holders.splice(start, end - start, ...heldSources.map(holderOf));
    last.depths.splice(start, end - start, ...lines.map((line) => line.d));
    patches.push({ start, end, lines });
  }
  tracked = last;
  retexted.clear();
  return { patches, dead: takeDeadIds(), ...trackedState(began) };
}

const trackCalls = { trackAll, trackParts, mainIsEmpty, countElements: () => document.getElementsByTagName('*').length };
