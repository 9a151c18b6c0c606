// Reading through a list that draws only the options in view.

/** How often a place is looked at before the scan leaves it unread, as it must where a list has no options to draw. */
const MAX_LOOKS = 30;
/** How long a list has to grow at its end before it is read again. */
const RESCAN_AFTER_MS = 1000;

/** Passes through a list. The page may draw late, scroll the list itself, or change its options behind the scan. */
class ListScan {
  /** Whether a pass has reached the end. */ passed = false;
  /** The scroll offset to read next. @type {number | undefined} */ top;
  /** Where the list came to rest when it was sent there. @type {number | undefined} */ landed;
  looks = 0;
  /** When the scan last moved on. */ leftAt = 0;

  /** Takes note that the options on show are not the one wanted. Says whether a place is left to read. @param {any} scroller @param {Element[]} options */
  hasMore(scroller, options) {
    const boxes = options.map((option) => rectOf(option));
    if (this.top === undefined || (this.top >= scroller.scrollHeight && performance.now() - this.leftAt > RESCAN_AFTER_MS)) {
      // A list that is drawn whole can only load more at its end.
      const isWhole = boxes.at(-1).bottom - boxes[0].top >= scroller.scrollHeight - scroller.clientHeight / 2;
      this.goOnTo(isWhole ? scroller.scrollHeight - 1 : 0);
    } else if (this.landed !== undefined && ((this.isInPlace(scroller) && fillView(boxes, rectOf(scroller))) || ++this.looks >= MAX_LOOKS)) {
      this.goOnTo(this.top + scroller.clientHeight * 0.9);
    }
    this.passed ||= this.top >= scroller.scrollHeight;
    return this.top < scroller.scrollHeight;
  }

  /** @param {number} top */
  goOnTo(top) {
    [this.top, this.landed, this.looks, this.leftAt] = [top, undefined, 0, performance.now()];
  }

  /** Lets the list draw the place to read. Another scroll to the same place could put that off. @param {any} scroller */
  async showNext(scroller) {
    if (this.isInPlace(scroller)) return nextFrame().then(clearCallCaches);
    this.landed = await scrollList(scroller, this.top);
  }

  /** @param {any} scroller */
  isInPlace(scroller) {
    return this.landed !== undefined && Math.abs(scroller.scrollTop - this.landed) < scroller.clientHeight * 0.1;
  }
}

/** Whether rows reach both ends of a view, but for the room of a heading. @param {DOMRect[]} rows @param {DOMRect} view */
const fillView = (rows, view) => rows.some((row) => row.top - 1.5 * row.height <= view.top) && rows.some((row) => row.bottom + 1.5 * row.height >= view.bottom);

/**
 * Scrolls, and gives a virtual list a moment to draw. Returns the offset that was reached, before the page could change it.
 * @param {any} scroller @param {number} top
 */
async function scrollList(scroller, top) {
  const before = scroller.textContent;
  scroller.scrollTo({ top, behavior: 'instant' });
  const landed = scroller.scrollTop;
  // The browser's own event waits for a frame.
  scroller.dispatchEvent(new Event('scroll'));
  await afterHandlers();
  for (let frames = 0; frames < 3 && scroller.textContent === before; frames++) await nextFrame();
  clearCallCaches();
  return landed;
}
