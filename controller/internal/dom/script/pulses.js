// Which parts of the page change by themselves, as clocks, tickers and feeds do.

/** Mutations closer together than this are one pulse. */
const PULSE_LENGTH = 25;
const LONGEST_PULSE_GAP = 3000;
const MAX_PULSING = 2000;
/** How sure it is that an element changes by itself: `restlessness` in track.go. */
const [STIRRED, PULSING, FED] = [1, 2, 3];

/**
 * @typedef {object} Pulse
 * @property {number[]} fresh When it has changed since the last judgement.
 * @property {number[]} idle The last few times that it changed while no action ran.
 * @property {number} last
 * @property {string} [adds] What kind of element it has had added.
 * @property {Element[]} added The latest of those.
 */
/** @type {Map<any, Pulse>} */ const pulses = new Map();

/** @param {MutationRecord[]} records */
function notePulses(records) {
  const now = performance.now();
  for (const record of records.slice(0, MAX_PULSING)) {
    if (record.type === 'attributes' && !/^(aria-value|aria-label$|value$)/.test(record.attributeName)) continue;
    const el = typeOf(record.target) === TEXT ? parentOf(record.target) : record.target;
    if (!el || (!pulses.has(el) && pulses.size >= MAX_PULSING)) continue;
    if (!pulses.has(el)) pulses.set(el, { fresh: [], idle: [], last: -Infinity, added: [] });
    const pulse = pulses.get(el);
    if (!pulse.fresh.length || now - pulse.fresh.at(-1) > PULSE_LENGTH) pulse.fresh.push(now);
    if (pulse.fresh.length > 200) pulse.fresh.splice(0, 100);
    pulse.last = now;
    const added = /** @type {any} */ (record.addedNodes[0]);
    if (added && typeOf(added) === ELEMENT) {
      // One that is unlike those before it, such as a dialog at the end of the body, is no part of a feed.
      const kind = `${tagOf(added)} ${attr(added, 'role')} ${attr(added, 'class')?.split(' ', 1)[0]}`;
      if (kind === pulse.adds) pulse.added.push(added);
      if (pulse.added.length > 200) pulse.added.splice(0, 100);
      pulse.adds = kind;
    }
  }
}

/** The elements whose line may show el's text. @param {any} el */
function* lineHolders(el) {
  for (let up = el, level = 0; up && up !== document.body && level < 3; up = parentOf(up), level++) yield up;
}

/**
 * @param {number | null} began When the action did, so that what it did is not counted. Null if that is not known.
 * @returns {((el: Element) => number) | null} How restless the line of an element is. Null if none is.
 */
function judgePulses(began) {
  if (began === null) return null;
  const now = performance.now();
  const [around, within, pulsing, answering] = [new Map(), new Set(), new Set(), new Set()];
  for (const [el, pulse] of pulses) {
    pulse.idle = [...pulse.idle, ...pulse.fresh.filter((at) => at < began)].slice(-3);
    if (pulse.fresh.some((at) => at >= began)) answering.add(el);
    pulse.fresh = [];
    if (!el.isConnected || now - pulse.last > 20 * LONGEST_PULSE_GAP) pulses.delete(el);
    if (!pulse.idle.length) continue;
    const gap = (pulse.idle.at(-1) - pulse.idle[0]) / 2;
    const goesOn = pulse.idle.length === 3 && gap < LONGEST_PULSE_GAP && Math.max(now - pulse.last, began - pulse.idle.at(-1)) < 2 * gap + 200;
    for (const up of lineHolders(el)) around.set(up, Math.max(around.get(up) ?? 0, goesOn ? PULSING : STIRRED));
    if (!goesOn) continue;
    pulsing.add(el);
    for (const added of pulse.added) within.add(added);
  }
  // What the action changed beside a ticker must not be left out with it.
  for (const el of [...answering].filter((each) => !pulsing.has(each))) {
    for (const up of lineHolders(el)) if (around.has(up) && !pulsing.has(up)) around.set(up, STIRRED);
  }
  if (!around.size && !within.size) return null;
  return (el) => (within.size && closest(el, (up) => within.has(up)) ? FED : around.get(el) ?? 0);
}
