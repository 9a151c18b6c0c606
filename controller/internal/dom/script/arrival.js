// Evidence that the page got an input, and waits for what its handlers go on to do.

/** A listener that the controller abandons must not hold back a person's input for long. */
const ABANDONED_MS = 15000;

/** @type {Receipt | null} */ let receipt = null;
const forwardToReceipt = (/** @type {any} */ event) => event.isTrusted && receipt?.hear(event);

/** Listens for trusted events of one input action. There is one at a time. */
class Receipt {
  arrived = false;
  wake = () => {};
  /** Resolves when the last event has been handled, for a receipt that can tell before a task could. @type {Promise<unknown> | null} */
  handled = null;

  /** @param {string[]} types @param {string} [last] The type of event with which an input has arrived whole. */
  constructor(types, last) {
    receipt?.close();
    receipt = this;
    this.last = last;
    // The listeners stay, since each change costs the page a frame. They are added again because document.open drops them.
    for (const type of types) addEventListener(type, forwardToReceipt, true);
  }

  /** @param {any} event */
  hear(event) {
    if (event.type !== this.last) return;
    this.arrived = true;
    this.wake();
  }

  /** Resolves once the page has handled the next input, or the controller has stopped waiting. Says whether it came. */
  async next() {
    if (!this.arrived) await new Promise((resolve) => (this.wake = () => resolve()));
    const arrived = this.arrived;
    this.arrived = false;
    await (arrived && this.handled ? Promise.race([this.handled, afterHandlers()]) : afterHandlers());
    return arrived;
  }

  close() {
    if (receipt === this) receipt = null;
    this.wake();
  }
}

/** Resolves after the current event has been handled. Unlike a timer, this is not held back until the page has drawn. */
const afterHandlers = () => (callbacksRun ? globalThis.scheduler.postTask(() => {}, { priority: 'user-blocking' }) : undefined);

/** Resolves after those of the page's timers that are due within ms. */
const afterTimers = (ms = 0) => (callbacksRun ? new Promise((resolve) => setTimeout(resolve, ms)) : undefined);

/** Returns a test of whether the page has set a timer since. All worlds of a document number their timers in one series. */
function watchTimers() {
  const pageTimers = () => {
    const id = setTimeout(() => {});
    clearTimeout(id);
    return id && id - globalThis.ownTimers;
  };
  const before = pageTimers();
  return () => pageTimers() !== before;
}

/**
 * The answer of the barrier that follows an action (script/barrier.js of package browser), if it has nothing to wait for.
 * Given with the receipt of the last input, it saves the action a round trip.
 */
const earlyBarrier = () => (window === top ? globalThis.barrier?.(true) : undefined);

/** Keeps an event from the page. @param {Event} event */
function withhold(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

class KeyReceipt extends Receipt {
  /** @type {KeyboardEvent} */ down;

  constructor() {
    super(['keydown', 'keyup'], 'keyup');
  }

  /** @param {any} event */
  hear(event) {
    if (event.type === 'keydown') this.down = event;
    super.hear(event);
  }
}

/** Listens for a key, or says in which frame to do that. */
function expectKey() {
  const el = focused();
  if (el && roleOf(el) === 'iframe') return { frame: register(el).id };
  // The list or picker of a form control is a window of its own, which takes the keys.
  const inPopup = !!el && CSS.supports('selector(:open)') && is(el, 'select:open, input:open');
  if (callbacksRun && !inPopup) new KeyReceipt();
  return { watched: callbacksRun && !inPopup, inText: !!el && takesText(el) };
}

async function keyResult() {
  const own = /** @type {KeyReceipt} */ (receipt);
  const released = await own.next();
  own.close();
  return { arrived: released || !!own.down, prevented: !!own.down?.defaultPrevented };
}

/** A phone or a tablet, and not a laptop whose screen also takes touch. */
const isTouchDevice = () => navigator.maxTouchPoints > 0 && matchMedia('(pointer: coarse)').matches;

/** Listens for the pointer, and describes the screen. @param {Point[]} points Where it will go. @param {string} type */
function expectPointer(points, type) {
  // What goes to a frame or a scroll bar is not seen from here.
  const hits = points.map(({ x, y }) => hitAt({ x: x + visualViewport.offsetLeft, y: y + visualViewport.offsetTop }));
  const watched = callbacksRun && hits.every((hit) => hit && !is(hit, 'iframe, frame, object, embed'));
  new Receipt([type], type);
  const zoomed = visualViewport.scale !== 1;
  return { watched, touch: isTouchDevice(), size: zoomed ? { x: visualViewport.width, y: visualViewport.height } : { x: innerWidth, y: innerHeight } };
}
