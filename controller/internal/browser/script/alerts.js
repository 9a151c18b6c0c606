// Runs once in our isolated world of every frame, after watch.js. It announces an alert when it comes, and any other
// passing message when it has gone, because a model's turn takes longer than a toast stays.
() => {
  if (globalThis.scanAlerts) return;
  const URGENT = "[role=alert], [aria-live=assertive]";
  const LIVE = URGENT + ", [role=status], [aria-live=polite]";
  const NO_MESSAGE = "input, select, textarea, nav, dialog, [role=dialog], [role=menu], [role=listbox], [role=tooltip]";
  const SCAN_PAUSE = 100;
  const MAX_REGIONS = 50;
  const MAX_TEXT = 2000;
  const MAX_FLOATING_TEXT = 300;
  /** A message that stays for less was not meant to be read, and one that stays for more is no toast. */
  const [SHORTEST_STAY, LONGEST_STAY] = [800, 20000];
  /** What goes this soon after input was dismissed. */
  const DISMISSED_WITHIN = 400;

  /** The lines that each region shows, with when each came. @type {Map<Element, Map<string, number>>} */
  const regions = new Map();
  /** @type {Set<any>} */ const touched = new Set();
  let changed = true;
  let scheduled = false;
  let scanned = false;
  let inputAt = -Infinity;

  /** @param {any} el @returns {string[]} */
  function linesOf(el) {
    const length = el.isConnected ? el.textContent.length : 0;
    if (!length || length > 10 * MAX_TEXT || !el.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return [];
    const box = el.getBoundingClientRect();
    const forScreenReaders = box.right < 0 || (box.width > 0 && box.width <= 2 && box.height <= 2);
    const text = forScreenReaders ? "" : (el.innerText ?? "");
    return text.length > MAX_TEXT ? [] : text.split("\n").map((line) => line.trim()).filter((line) => /[\p{L}\p{N}]/u.test(line));
  }

  /** The small box, fixed over the page, that holds node: a toast that has no role. @param {any} node */
  function floatingAround(node) {
    let el = node.nodeType === Node.ELEMENT_NODE ? node : node.parentElement;
    for (let level = 0; el?.isConnected && el !== document.body && level < 4; level++, el = el.parentElement) {
      if (getComputedStyle(el).position !== "fixed") continue;
      const isMessage = el.textContent.length <= MAX_FLOATING_TEXT && !el.closest(`${NO_MESSAGE}, ${LIVE}`) && !el.querySelector(`${NO_MESSAGE}, ${LIVE}`);
      return isMessage ? el : null;
    }
    return null;
  }

  const withoutNumbers = (/** @type {string} */ line) => line.replace(/\d+/g, "#");

  /** @param {Element} el @param {number} now */
  function compare(el, now) {
    const before = regions.get(el) ?? new Map();
    const lines = linesOf(el);
    // A countdown or a percentage is the same message throughout.
    const since = new Map(Array.from(before, ([line, at]) => [withoutNumbers(line), at]));
    const after = new Map(lines.map((line) => [line, since.get(withoutNumbers(line)) ?? now]));
    if (lines.length) regions.set(el, after);
    else regions.delete(el);

    const came = lines.filter((line) => !since.has(withoutNumbers(line)));
    if (came.length && scanned && el.matches(URGENT)) globalThis.announce({ alert: true, text: came.join(" ") });
    const staying = new Set(lines.map(withoutNumbers));
    const went = [...before].filter(([line, at]) => !staying.has(withoutNumbers(line)) && now - at >= SHORTEST_STAY && now - at <= LONGEST_STAY);
    if (went.length && now - inputAt > DISMISSED_WITHIN) {
      globalThis.announce({ alert: true, text: went.map(([line]) => line).join(" "), stayedMs: Math.ceil(now - went[0][1]) });
    }
  }

  /** With no region on the page this needs no layout, so an action can afford it. @param {Element[]} [found] */
  globalThis.scanAlerts = (found = []) => {
    if (!changed && !found.length) return;
    changed = false;
    const outermost = Array.from(document.querySelectorAll(LIVE)).filter((el) => el.matches(URGENT) || !el.querySelector(URGENT));
    const now = performance.now();
    for (const el of [...new Set([...regions.keys(), ...found, ...outermost])].slice(0, MAX_REGIONS)) compare(el, now);
    scanned = true;
  };

  function scanTouched() {
    const found = [...touched].flatMap((node) => [floatingAround(node), ...(node.shadowRoot?.querySelectorAll(LIVE) ?? [])]).filter(Boolean);
    touched.clear();
    scheduled = false;
    globalThis.scanAlerts(found);
  }

  function schedule() {
    changed = true;
    if (!scheduled) setTimeout(scanTouched, SCAN_PAUSE);
    scheduled = true;
  }

  function observe() {
    new MutationObserver((records) => {
      for (let i = records.length - 1; i >= 0 && touched.size < MAX_REGIONS; i--) touched.add(records[i].addedNodes[0] ?? records[i].target);
      schedule();
    }).observe(document, { subtree: true, childList: true, characterData: true, attributeFilter: ["class", "style", "hidden", "open"] });
    for (const type of ["transitionend", "animationend"]) addEventListener(type, (event) => (touched.size < MAX_REGIONS && touched.add(event.target), schedule()), true);
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => void (inputAt = performance.now()), { capture: true, passive: true });
    globalThis.scanAlerts();
  }
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", observe, { once: true });
  else observe();
}
