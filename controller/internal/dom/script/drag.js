// What a drag needs from the page, and what became of it.

/** Where an element is in its document, whatever has been scrolled, and beside what. @param {any} el */
function placeOf(el) {
  let { x, y } = el.getBoundingClientRect();
  for (let up = parentOf(el); up; up = parentOf(up)) [x, y] = [x + up.scrollLeft, y + up.scrollTop];
  return [el.isConnected, Math.round(x / 4), Math.round(y / 4), el.parentElement?.childElementCount].join();
}

/** A drag in a drawing may add a wire to it, and move nothing. @param {any} el */
const contentOf = (el) => [el.isConnected, (el.ownerSVGElement ?? el).querySelectorAll('*').length, el.textContent, el.value, attr(el, 'aria-valuenow')].join();

/** What the end of a drag held before it. @type {{el: any, content: string} | null} */
let dragEnd = null;

/** @param {Target} target */
function watchDragEnd(target) {
  const el = elementOf(target);
  dragEnd = { el, content: contentOf(el) };
}

const dragEndChanged = () => contentOf(dragEnd.el) !== dragEnd.content;

class DragWatch extends Receipt {
  dropped = false;
  /** A page that lifts an element only after a hold starts a timer at the press. */
  timersSet = () => false;

  /** @param {any} el */
  constructor(el) {
    super(['pointerdown', 'drop', 'dragend']);
    this.el = el;
    this.before = placeOf(el) + contentOf(el);
  }

  /** @param {any} event */
  hear(event) {
    if (event.type === 'pointerdown') this.timersSet = watchTimers();
    this.dropped ||= event.type === 'drop' || (event.type === 'dragend' && event.dataTransfer.dropEffect !== 'none');
  }

  /** Waits for an element that glides back or into its place. */
  async result() {
    const now = () => placeOf(this.el) + contentOf(this.el);
    for (let frames = 0, still = 0, last = now(); still < 3 && frames < 60; frames++) {
      await nextFrame();
      still = now() === last ? still + 1 : 0;
      last = now();
    }
    this.close();
    return { dropped: this.dropped, moved: now() !== this.before };
  }
}

/** Says whether to drag with a finger. The browser starts its own drags only for the mouse. @param {Target} target */
function watchDrag(target) {
  const el = elementOf(target);
  new DragWatch(el);
  return isTouchDevice() && !closest(el, (each) => each.draggable);
}

/** Whether el takes dropped files where the page round it does not, and shows no sign of opening a file chooser. @param {any} el */
function isOnlyDropZone(el) {
  if (isControl(el) && !takesText(el)) return false;
  if (el.querySelector('input[type=file]') && getComputedStyle(el).cursor === 'pointer') return false;
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([], 'file'));
  const takes = (/** @type {Element} */ each) => {
    const [, over] = ['dragenter', 'dragover', 'dragleave'].map((type) => each.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true, composed: true })));
    return !over;
  };
  return takesText(el) || (takes(el) && (el === document.body || !takes(document.body || document.documentElement)));
}
