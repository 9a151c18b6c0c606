// Finding a point at which the mouse reaches an element, and checking that the press then did.

/** Ways to scroll to an element, tried in turn: a sticky bar covers one place and not another. @type {ScrollLogicalPosition[]} */
const ALIGNMENTS = [null, 'center', 'end', 'start'];
/** Places to try within a box, nearest its centre first. */
const SPOTS = [0.5, 0.25, 0.75, 0.05, 0.95].flatMap((y, _, all) => all.map((x) => ({ x, y })))
  .sort((a, b) => Math.hypot(a.x - 0.5, a.y - 0.5) - Math.hypot(b.x - 0.5, b.y - 0.5));
/** An element that has kept its place for this long, which is one frame, is still. */
const STILL_MS = 16;
const MOVING_PROPERTY = /^(transform|translate|left|top|right|bottom|inset|margin|width|height|maxHeight|maxWidth|offset)/;

/** A frame sandboxed without scripts runs our calls, but none of our listeners or timers. */
const callbacksRun = (() => {
  let ran = false;
  const probe = document.createElement('i');
  probe.addEventListener('probe', () => (ran = true));
  probe.dispatchEvent(new Event('probe'));
  return ran;
})();

/** Resolves at the next frame. A frame that is off screen draws none, so a timer backs it. */
const nextFrame = () => new Promise((resolve) => {
  if (!callbacksRun) return resolve();
  requestAnimationFrame(resolve);
  setTimeout(resolve, 100);
});

/** Records where el is, and returns for how long it is known to have been there. @param {Entry} entry @param {Element} el */
function recordPosition(entry, el, now = performance.now()) {
  const { x, y, width, height } = el.getBoundingClientRect();
  const box = `${Math.round(x + width / 2)},${Math.round(y + height / 2)}`;
  if (entry.position?.box !== box) entry.position = { box, at: now };
  return now - entry.position.at;
}

/** Returns once el is still. One that is where a snapshot saw it needs no watching. @param {any} el */
async function awaitStill(el) {
  const moving = new Refusal('retry', 'is still moving');
  if (isAnimated(el)) throw moving;
  const entry = register(el);
  let stillFor = recordPosition(entry, el);
  const first = entry.position;
  while (stillFor < STILL_MS && callbacksRun) {
    await nextFrame();
    stillFor = recordPosition(entry, el);
    if (entry.position !== first) throw moving;
  }
}

/** Whether an animation that will soon end is moving el. @param {Element} el */
function isAnimated(el) {
  return document.getAnimations().some((animation) => {
    const effect = /** @type {KeyframeEffect} */ (animation.effect);
    if (animation.playState !== 'running' || animation.timeline !== document.timeline || !effect?.target || effect.pseudoElement) return false;
    return Number(effect.getComputedTiming().endTime) - Number(animation.currentTime) < 3000 && contains(effect.target, el) &&
      effect.getKeyframes().some((keyframe) => Object.keys(keyframe).some((name) => name !== 'offset' && MOVING_PROPERTY.test(name)));
  });
}

/** The innermost element at a point. @param {Point} point @returns {any} */
function hitAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  for (let root; hit && (root = shadowOf(hit)); ) {
    // Slotted text counts as its host, which hides the shadow element that it is drawn in.
    const top = root.elementFromPoint(x, y);
    const inner = top === hit ? root.elementsFromPoint(x, y).find((el) => el.getRootNode() === root) : top;
    if (!inner || inner === hit || !contains(hit, inner)) break;
    hit = inner;
  }
  return hit;
}

/** How a press on hit reaches el: 'yes', 'nested' when a control inside el takes it, or ''. @param {any} el @param {any} hit */
function howPressReaches(el, hit) {
  const surfaces = [editorAround(el) || el, ...standInsOf(el)];
  let nested = false;
  for (let up = hit; up; up = parentOf(up)) {
    if (up === surfaces[0]) return nested ? 'nested' : 'yes';
    if (surfaces.includes(up)) return nested ? '' : 'yes';
    nested ||= up !== el.control && (isControl(up) || listening.has(up));
  }
  return hit && !isControl(el) && passesPressTo(el, hit) ? 'yes' : '';
}

/** Whether el, which is no control, is only the face of something that hit belongs to. @param {any} el @param {any} hit */
function passesPressTo(el, hit) {
  const takesClicks = (/** @type {any} */ each) => isControl(each) || listening.has(each) || attr(each, 'onclick') !== null;
  const holder = closest(el, (up) => getComputedStyle(up).pointerEvents !== 'none');
  if (holder === el) {
    // A card's link is often stretched over all of the card.
    const link = closest(hit, isControl);
    return !!link && !takesClicks(el) && link.offsetParent !== document.body && contains(link.offsetParent, el) && !contains(link, el) &&
      ['::before', '::after'].some((part) => getComputedStyle(link, part).position === 'absolute');
  }
  // What would take clicks, were it not for pointer-events, has been switched off.
  if (!holder || closest(el, (up) => up === holder || takesClicks(up)) !== holder) return false;
  // The words of a shape are drawn on its sibling.
  if (el instanceof SVGElement) return contains(holder, hit) && (hit === holder || !!(hit.compareDocumentPosition(el) & Node.DOCUMENT_POSITION_FOLLOWING));
  const owner = closest(holder, (up) => up !== document.body && (takesClicks(up) || getComputedStyle(up).cursor === 'pointer'));
  return !!owner && (contains(hit, el) || closest(hit, (up) => up === owner || takesClicks(up)) === owner);
}

/** What a person presses in place of el: its labels, and the box that a combobox is drawn in. @param {any} el @returns {any[]} */
function standInsOf(el) {
  const box = el instanceof HTMLInputElement && attr(el, 'role') === 'combobox' && closest(parentOf(el), (up) => up.offsetWidth >= 16);
  return box && contains(widgetOf(el), box) ? [box, ...labelsOf(el)] : labelsOf(el);
}

/** @param {any} el @returns {{point?: Point, cover?: Element, drawn?: boolean}} */
function findPoint(el) {
  /** @type {{point?: Point, cover?: Element, drawn?: boolean}} */ const found = {};
  for (const surface of surfacesOf(el)) {
    for (const whole of boxesOf(surface).slice(0, 8)) {
      found.drawn = true;
      const box = unclipped(surface, whole);
      for (const spot of box ? SPOTS : []) {
        const point = { x: box.x + box.width * spot.x, y: box.y + box.height * spot.y };
        // Events carry whole pixels.
        if (box.width > 2 && box.height > 2) Object.assign(point, { x: Math.round(point.x), y: Math.round(point.y) });
        const hit = hitAt(point);
        const how = howPressReaches(el, hit);
        if (how === 'yes') return { point };
        if (how) found.point ??= point;
        else found.cover ??= hit;
      }
    }
  }
  return found;
}

/** The elements on which a person would press to operate el. @param {any} el @returns {any[]} */
const surfacesOf = (el) => [editorAround(el) || el, ...standInsOf(el)].filter(isVisible);

/** @param {any} el @param {boolean} enabled */
function requireUsable(el, enabled) {
  if (!surfacesOf(el).length) {
    // Many pages show an element only once it has been scrolled to.
    if (hasBox(el) && !boxesOf(el).some((box) => unclipped(el, box))) scrollToElement(el, 'center');
    throw new Refusal('retry', 'is not visible');
  }
  if (enabled && (isDisabled(el.control || el) || el.closest('button:disabled'))) throw new Refusal('retry', 'is disabled');
}

/** Where things were scrolled to before this action looked for its element. @type {Map<Element, Point>} */
const scrolledFrom = new Map();

/** Undoes the scrolling of a search that has failed. */
function restoreScroll() {
  for (const [el, { x, y }] of scrolledFrom) el.scrollTo({ left: x, top: y, behavior: 'instant' });
  scrolledFrom.clear();
}

/** @param {any} el @param {ScrollLogicalPosition} block */
function scrollToElement(el, block) {
  for (let up = el; up; up = parentOf(up) || up.ownerDocument.defaultView.frameElement) {
    if (!scrolledFrom.has(up)) scrolledFrom.set(up, { x: up.scrollLeft, y: up.scrollTop });
  }
  // A field that is parked off the page is operated by its label.
  const surface = surfacesOf(el).find((each) => each.getBoundingClientRect().right + scrollX > 0) || el;
  const boxed = surface.getClientRects().length ? surface : surface.firstElementChild || parentOf(surface);
  boxed.scrollIntoView({ block, inline: block === 'center' ? 'nearest' : block, behavior: 'instant' });
}

/** @param {any} el @param {Element} [cover] */
function unreachable(el, cover) {
  if (!cover) return new Refusal('retry', 'cannot be scrolled into view: if it is in a folded part, hover or click what opens that');
  if (contains(cover, el)) return new Refusal('retry', 'does not take the mouse: it is inert, clipped or has pointer-events: none', describe(cover));
  // The layer says more than the piece of it that happened to be hit.
  const layer = closest(cover, (up) => !contains(up, el) && /fixed|absolute|sticky/.test(getComputedStyle(up).position));
  return new Refusal('retry', 'is covered by another element: close or answer that first', describe(layer || cover));
}

/**
 * Scrolls to an element if need be, waits until it is still, and returns a point at which the mouse reaches it.
 * @param {Target} target
 * @param {{alignment: number, enabled: boolean, guard: boolean}} how The first of ALIGNMENTS to try.
 */
async function aim(target, how) {
  const el = elementOf(target);
  if (el instanceof HTMLOptionElement && roleOf(el.closest('select') || el) === 'combobox') {
    throw new Refusal('failed', 'is an option of a drop-down list: use select on the list');
  }
  requireUsable(el, how.enabled);
  /** @type {ReturnType<typeof findPoint>} */ let found = {};
  for (const alignment of [...ALIGNMENTS.slice(how.alignment), 'center']) {
    if (alignment) scrollToElement(el, /** @type {ScrollLogicalPosition} */ (alignment));
    if ((found = findPoint(el)).point) break;
  }
  if (!found.drawn && !found.point) throw new Refusal('retry', 'is not visible: it has no size');
  if (!found.point) throw unreachable(el, found.cover);
  const asked = performance.now();
  await awaitStill(editorAround(el) || el);
  if (performance.now() - asked > 1) {
    // The page has run meanwhile.
    clearCallCaches();
    requireUsable(elementOf(target), how.enabled);
    if (!(found = findPoint(el)).point) throw unreachable(el, found.cover);
  }
  scrolledFrom.clear();
  if (how.guard) {
    markUsed(el);
    guard?.end();
    guard = lastGuard = callbacksRun ? new Guard(el) : null;
  }
  const { width, height } = el.getBoundingClientRect();
  return {
    point: toMouseCoordinates(found.point), size: { x: width, y: height }, guarded: !!guard, touch: isTouchDevice(),
    invalidForm: /^(submit|image)$/.test(el.type) && submitsInvalidForm(el),
  };
}

/** The mouse's coordinates start at the corner of what is on screen. @param {Point} point */
const toMouseCoordinates = ({ x, y }) => (window === top ? { x: x - visualViewport.offsetLeft, y: y - visualViewport.offsetTop } : { x, y });

/** Maps a point out of a frame, and checks that the mouse reaches the frame there. @param {number} frameId @param {Point} inner */
async function aimThrough(frameId, inner) {
  const frame = nodeOf(frameId);
  await awaitStill(frame);
  const point = frameMap(frame)(inner);
  const hit = hitAt(point);
  if (hit !== frame) throw unreachable(frame, hit);
  return toMouseCoordinates(point);
}

const PRESS_EVENTS = ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click', 'auxclick', 'dblclick', 'contextmenu'];

/** @type {Guard | null} */ let guard = null;
const forwardToGuard = (/** @type {any} */ event) => guard?.watch(event);

/** Watches one press. If the page has changed so that it would land on something else, the page never sees it. */
class Guard {
  /** @type {{hovered: boolean, pressed: boolean, clicked: boolean, cover?: string}} */
  seen = { hovered: false, pressed: false, clicked: false };

  /** @param {Element} el */
  constructor(el) {
    this.el = el;
    this.result = new Promise((resolve) => (this.decide = () => resolve(this.seen)));
    this.timer = setTimeout(() => this.end(), ABANDONED_MS);
    // The listeners stay, since each change costs the page a frame. They are added again because document.open drops them.
    for (const type of ['mousemove', ...PRESS_EVENTS]) addEventListener(type, forwardToGuard, true);
    if (isTouchDevice()) for (const type of ['touchstart', 'touchend']) addEventListener(type, forwardToGuard, { capture: true, passive: false });
  }

  /** @param {any} event */
  watch(event) {
    if (!event.isTrusted) return;
    const seen = this.seen;
    if (event.type === 'mousemove') return void (seen.hovered = true);
    const last = event.type === 'click' || event.type === 'auxclick' || event.type === 'contextmenu';
    if (event.type === 'touchstart') this.touch = event;
    if (!seen.pressed && !seen.cover && !event.touches) {
      const hit = hitAt({ x: event.clientX, y: event.clientY });
      if (howPressReaches(this.el, hit)) seen.pressed = true;
      else seen.cover = hit ? describe(hit) : 'nothing';
    }
    if (seen.cover) {
      withhold(event);
      if (event.type === 'touchend') this.end();
    } else if (event.type === 'touchend') {
      // A page that handles the touch itself gets no click.
      afterHandlers().then(() => {
        if (guard !== this || !(event.defaultPrevented || this.touch?.defaultPrevented)) return;
        seen.clicked = true;
        this.end();
      });
    } else if (last) {
      // When press and release land on different elements, the click goes to an ancestor of both.
      const clicked = event.composedPath()[0];
      seen.clicked = !(clicked instanceof Element) || clicked === this.el || !contains(clicked, this.el) ||
        !!howPressReaches(this.el, hitAt({ x: event.clientX, y: event.clientY }));
      this.end();
    }
  }

  end() {
    clearTimeout(this.timer);
    this.decide();
    if (guard === this) guard = null;
  }
}

/** @type {Guard} */ let lastGuard;

/** What the last guard saw. @param {boolean} last The click event is the last of the action. */
async function pressResult(last) {
  const seen = await lastGuard.result;
  if (!last || !seen.clicked) return seen;
  await afterHandlers();
  return { ...seen, barrier: await earlyBarrier() };
}

/** Scrolls an element to the middle of the view, and waits until it is still. @param {Target} target @param {boolean} ifNeeded */
async function reveal(target, ifNeeded) {
  const el = elementOf(target);
  // Scrolling to an element may be what shows it.
  if (ifNeeded || !hasBox(el)) requireUsable(el, false);
  const bounds = el.getBoundingClientRect();
  const shown = unclipped(el, bounds);
  const whole = shown && window === top && shown.width > bounds.width - 1 && shown.height > bounds.height - 1;
  if (ifNeeded && whole) return;
  scrollToElement(el, bounds.height > innerHeight ? 'start' : 'center');
  // The page hears of a scroll at the next frame, and a parent in another process later still.
  await nextFrame();
  await nextFrame();
  if (el.isConnected && !boxesOf(el).some((box) => unclipped(el, box)) && boxesOf(el).length && !labelsOf(el).length) throw unreachable(el);
  scrolledFrom.clear();
}

/** The scroll offsets of everything around a place. @param {Point | Target} over @param {boolean} wait Until they stop changing. */
async function scrollOffsets(over, wait) {
  const read = () => {
    const offsets = [];
    closest('id' in over ? elementOf(over) : hitAt(over), (el) => {
      if (el !== document.scrollingElement && (el.scrollTop || el.scrollLeft)) offsets.push(el.scrollLeft, el.scrollTop);
    });
    return [scrollX, scrollY, ...offsets].join();
  };
  let offsets = read();
  for (let still = 0, frames = 0; wait && still < 4 && frames < 120; frames++) {
    await nextFrame();
    const now = read();
    still = now === offsets ? still + 1 : 0;
    offsets = now;
  }
  return offsets;
}

/** Outlines an element for two seconds. An animation leaves the page's DOM and styles as they are. @param {Target} target */
async function highlight(target) {
  await reveal(target, true);
  const outline = { outline: '3px solid #ff4500', outlineOffset: '1px' };
  surfacesOf(elementOf(target))[0]?.animate([outline, outline], 2000);
}
