// Shows a subject a screenful at a time, by scrolling, and then puts everything back. The browser's own way to capture
// more than the viewport resizes the page. Styles are changed by animations, which leave the DOM as it is.

/**
 * An element's box, or with content all that it scrolls. The id 0 is the document's content.
 * @typedef {{id: number, content?: boolean}} Subject
 */

const pictureCalls = (() => {
  /** @type {Map<Element, Point>} */ const offsets = new Map();
  /** @type {Map<Element, Animation>} */ const restyled = new Map();
  /** @type {Map<Element, Animation>} */ const hidden = new Map();
  /** The pinned elements that a screenful has shown. @type {Set<Element>} */ const seen = new Set();
  /** @type {(() => void)[]} */ const undo = [];
  let begun = false;
  let removals = 0;

  const root = () => document.scrollingElement || document.documentElement;
  const nodeFor = (/** @type {Subject} */ subject) => (subject.id ? elementOf({ id: subject.id, loose: true }) : root());
  const isRoot = (/** @type {Element} */ el) => el === root() || el === document.documentElement;
  const hold = (/** @type {Element} */ el, /** @type {Keyframe} */ style) => el.animate([style, style], { fill: 'forwards' });
  const areaOf = (/** @type {Box | null} */ box) => (box ? box.width * box.height : 0);
  const moved = (/** @type {Box} */ { x, y, width, height }, dx = 0, dy = 0) => ({ x: x + dx, y: y + dy, width, height });

  function begin() {
    if (begun) return;
    begun = true;
    const active = focused();
    undo.push(() => active?.isConnected && focused() !== active && active.focus({ preventScroll: true }));
  }

  /** @param {Element} el */
  function clips(el) {
    const style = getComputedStyle(el);
    // The viewport takes the body's overflow, unless the root has its own.
    if (isRoot(el) || (el === document.body && getComputedStyle(document.documentElement).overflow === 'visible')) return false;
    return style.overflow !== 'visible' && style.display !== 'inline' && style.display !== 'contents';
  }

  /** What clips an element, from the inside out to the viewport. @param {Element} el @param {boolean} content */
  function clippersOf(el, content) {
    const found = content && !isRoot(el) ? [el] : [];
    let { position } = getComputedStyle(el);
    for (let up = parentOf(el); up; up = parentOf(up)) {
      const style = getComputedStyle(up);
      const holdsAll = style.transform !== 'none' || /paint|layout|strict|content/.test(style.contain);
      if (!holdsAll && (position === 'fixed' || (position === 'absolute' && style.position === 'static'))) continue;
      position = style.position;
      if (clips(up)) found.push(up);
    }
    return [...found, root()];
  }

  /** Where a clipping element shows its content. @param {any} el @returns {Box} */
  function windowOf(el) {
    if (isRoot(el)) return viewportBox();
    const { x, y, width, height } = el.getBoundingClientRect();
    if (!el.offsetWidth || !el.offsetHeight) return { x, y, width, height };
    const [across, down] = [width / el.offsetWidth, height / el.offsetHeight];
    const own = { x: x + el.clientLeft * across, y: y + el.clientTop * down, width: el.clientWidth * across, height: el.clientHeight * down };
    // With `overflow-x: clip` the other axis stays visible.
    const { overflowX, overflowY } = getComputedStyle(el);
    return { ...own, ...(overflowX === 'visible' && { x: -1e7, width: 2e7 }), ...(overflowY === 'visible' && { y: -1e7, height: 2e7 }) };
  }

  /** @param {Subject} subject @returns {Box} */
  function boxOf(subject) {
    const el = nodeFor(subject);
    if (!subject.content) {
      const boxes = boxesOf(editorAround(el) || el).slice(0, 1000);
      if (!boxes.length) throw new Refusal('retry', 'is not visible: it has no size');
      return enclose(boxes.flatMap(cornersOf));
    }
    // Offsets count from the far end in a right-to-left page, and in a chat that grows upwards.
    if (isRoot(el)) {
      const fromRight = getComputedStyle(document.body || el).direction === 'rtl';
      const { width, height } = viewportBox();
      return { x: -scrollX - (fromRight ? el.scrollWidth - el.clientWidth : 0), y: -scrollY, width: Math.max(el.scrollWidth, width), height: Math.max(el.scrollHeight, height) };
    }
    const fromEnd = el.scrollTop < 0 || getComputedStyle(el).flexDirection === 'column-reverse';
    return { ...moved(windowOf(el), 0, -el.scrollTop - (fromEnd ? el.scrollHeight - el.clientHeight : 0)), height: el.scrollHeight };
  }

  /** @param {Element} el @param {boolean} content @param {Box | null} box */
  const shownOf = (el, content, box) => clippersOf(el, content).reduce((left, up) => left && overlap(left, windowOf(up)), box);

  /** @param {Element} el */
  function remember(el) {
    if (offsets.has(el)) return;
    offsets.set(el, { x: el.scrollLeft, y: el.scrollTop });
    const styled = isRoot(el) ? document.documentElement : el;
    if (getComputedStyle(styled).scrollSnapType === 'none') return;
    const free = hold(styled, { scrollSnapType: 'none' });
    undo.push(() => free.cancel());
  }

  /** Scrolls until a box, or as much of it as fits from its first corner, shows. @param {Element} el @param {boolean} content @param {Box} box */
  function scrollToShow(el, content, box) {
    const shift = (/** @type {number} */ from, /** @type {number} */ size, /** @type {number} */ room) => (from > -0.5 && from + size < room + 0.5 ? 0 : Math.floor(from));
    for (const up of clippersOf(el, content)) {
      const room = windowOf(up);
      const [left, top] = [shift(box.x - room.x, box.width, room.width), shift(box.y - room.y, box.height, room.height)];
      if (left || top) {
        remember(up);
        const before = { x: up.scrollLeft, y: up.scrollTop };
        up.scrollBy({ left, top, behavior: 'instant' });
        box = moved(box, before.x - up.scrollLeft, before.y - up.scrollTop);
      }
      box = overlap(box, room) || box;
    }
    return box;
  }

  /**
   * Frees what sticks, and returns what would cover the subject in every screenful.
   * @param {Element} subject @param {boolean} content
   */
  function findPinned(subject, content) {
    /** @type {Element[]} */ const pinned = [];
    const screen = viewportBox();
    eachElement(document, (el) => {
      const { position } = getComputedStyle(el);
      if (position === 'static' || position === 'relative' || (position === 'absolute' && (!content || isRoot(subject))) || contains(el, subject)) return;
      if (position === 'sticky') {
        if (!restyled.has(el)) restyled.set(el, hold(el, { position: 'relative', top: 'auto', right: 'auto', bottom: 'auto', left: 'auto' }));
        return;
      }
      if (position === 'absolute' && contains(subject, el)) return;
      // A background, or the wrapper of a page that moves its content by script.
      const letters = areaOf(overlap(el.getBoundingClientRect(), screen)) > 0.9 * areaOf(screen) ? (el.innerText ?? '').trim().length : -1;
      if (letters !== 0 && (letters < 0 || !content || letters < document.body.innerText.length / 2)) pinned.push(el);
    });
    return pinned;
  }

  /**
   * Shows each pinned element once: in the last screenful if it sits low, and otherwise in the first that has it. What is
   * no part of an element's picture is never shown.
   * @param {Element[]} pinned @param {Element} subject @param {boolean} content @param {Box | null} shown @param {boolean} last
   * @returns {number} How much of the screenful's end the low ones take.
   */
  function arrange(pinned, subject, content, shown, last) {
    let footer = 0;
    for (const el of pinned) {
      const box = shown && overlap(el.getBoundingClientRect(), shown);
      const low = !!box && box.y > shown.y + shown.height / 2;
      if (box && low && last) footer = Math.max(footer, shown.y + shown.height - box.y);
      if ((content || contains(subject, el)) && (low ? last : !seen.has(el))) {
        hidden.get(el)?.cancel();
        hidden.delete(el);
        if (box && isVisible(el)) seen.add(el);
      } else if (!hidden.has(el)) {
        hidden.set(el, hold(el, { opacity: 0, pointerEvents: 'none' }));
      }
    }
    return footer;
  }

  /** Print styles that let a pane, and all around it, grow to its content. @param {Element} pane @param {string} size */
  function growInPrint(pane, size) {
    /** @type {Map<any, string>} */ const rules = new Map();
    closest(pane, (el) => {
      let path = '';
      for (let up = el; up; up = up.parentElement) {
        const siblings = [...domParentOf(up).children];
        path = `${up === document.documentElement ? ':root' : `:nth-child(${siblings.indexOf(up) + 1})`}${path && '>'}${path}`;
      }
      const { position, display, flexDirection } = getComputedStyle(el);
      const style = [
        el === pane ? size : 'height:auto', 'max-height:none', 'overflow:visible', 'contain:none',
        ...(position === 'fixed' || position === 'absolute' ? ['position:relative', 'top:auto', 'bottom:auto'] : []),
        ...(display.endsWith('grid') ? ['grid-template-rows:none', 'grid-auto-rows:auto'] : []),
        ...(parentOf(el) && getComputedStyle(parentOf(el)).flexDirection.startsWith('column') ? ['flex:none'] : []),
        ...(flexDirection.startsWith('column') ? ['flex-wrap:nowrap'] : []),
      ];
      const scope = rootOf(el);
      rules.set(scope, `${rules.get(scope) ?? ''}${scope === document ? '' : ':host>'}${path}{${style.join('!important;')}!important}`);
    });
    for (const [scope, text] of rules) {
      const sheet = new CSSStyleSheet({ media: 'print' });
      // Important rules of a layer beat the page's important ones, whatever their selectors.
      sheet.replaceSync(`@layer{${text}}`);
      scope.adoptedStyleSheets.push(sheet);
      undo.push(() => (scope.adoptedStyleSheets = scope.adoptedStyleSheets.filter((/** @type {CSSStyleSheet} */ each) => each !== sheet)));
    }
  }

  return {
    /** The pane or frame that scrolls in place of the document, and how many others of some size hide content. */
    mainPane() {
      const screen = viewportBox();
      /** @type {{el: Element, share: number, frame: boolean, tall: boolean}[]} */ const panes = [];
      eachElement(document, (el) => {
        const frame = tagOf(el) === 'iframe' || tagOf(el) === 'frame';
        const [tall, wide] = [el.scrollHeight > el.clientHeight + 1, el.scrollWidth > el.clientWidth + 1];
        if (!frame && !((tall || wide) && clips(el))) return;
        const { overflowX, overflowY } = getComputedStyle(el);
        const scrolls = { tall: tall && /auto|scroll/.test(overflowY), wide: wide && /auto|scroll/.test(overflowX) };
        const share = areaOf(overlap(el.getBoundingClientRect(), { x: -1e7, y: -1e7, width: 2e7, height: 2e7 })) / areaOf(screen);
        if ((frame || scrolls.tall || scrolls.wide) && share >= 0.1 && isVisible(el) && el.getBoundingClientRect().right + scrollX > 0) {
          panes.push({ el, share, frame, tall: scrolls.tall });
        }
      });
      const range = root().scrollHeight - screen.height;
      const [main] = range > screen.height / 2 ? [] : panes.filter((pane) => pane.share >= 0.25 && (pane.tall || pane.frame)).sort((a, b) => b.share - a.share);
      return { id: main ? register(main.el).id : 0, frame: !!main?.frame, scrolls: range > 1, others: panes.filter((pane) => pane !== main && !pane.frame).length };
    },
    paneWindow: (/** @type {Subject} */ pane) => windowOf(nodeFor(pane)),
    /** Refuses an element that cannot be pictured yet. @param {Target} target */
    checkSubject(target) {
      requireUsable(elementOf(target), false);
      boxOf(target);
    },
    /** Scrolls to the rest of a subject from a point of it, and returns where that now shows. @param {Subject} subject @param {Point} from */
    bringSubject(subject, from) {
      begin();
      const box = boxOf(subject);
      const rest = { x: box.x + from.x, y: box.y + from.y, width: Math.max(box.width - from.x, 1), height: Math.max(box.height - from.y, 1) };
      return scrollToShow(nodeFor(subject), !!subject.content, rest);
    },
    /** The same for a box in a frame's viewport. @param {number} frameId @param {Box} box */
    bringFrame(frameId, box) {
      begin();
      const frame = nodeOf(frameId);
      return scrollToShow(frame, false, enclose(cornersOf(box).map(frameMap(frame))));
    },
    /** Waits for the page to hear of a scroll, and for what that fades or slides in. */
    async awaitDrawn() {
      await nextFrame();
      await nextFrame();
      const entering = !offsets.size ? [] : document.getAnimations().filter(({ playState, effect, timeline }) =>
        playState === 'running' && timeline === document.timeline && effect.getComputedTiming().endTime <= 2000 &&
        effect.target && overlap(effect.target.getBoundingClientRect(), viewportBox()));
      if (entering.length) await Promise.race([Promise.allSettled(entering.map((each) => each.finished)), new Promise((done) => setTimeout(done, 1000))]);
    },
    /** Says where a subject is and what of it shows. With clear, it first takes away what covers it. @param {Subject} subject @param {boolean} clear */
    placeSubject(subject, clear) {
      const [el, content] = [nodeFor(subject), !!subject.content];
      const pinned = clear ? findPinned(el, content) : [];
      const box = boxOf(subject);
      const shown = shownOf(el, content, box);
      const last = !shown || shown.y + shown.height > box.y + box.height - 1;
      return { box, shown, footer: arrange(pinned, el, content, shown, last) };
    },
    /** Maps a placement out of a frame. @param {number} frameId @param {{box: Box, shown: Box | null}} place @param {boolean} clear */
    placeFrame(frameId, place, clear) {
      const frame = nodeOf(frameId);
      if (clear) arrange(findPinned(frame, false), frame, false, null, false);
      const out = (/** @type {Box} */ box) => enclose(cornersOf(box).map(frameMap(frame)));
      return { ...place, box: out(place.box), shown: place.shown && shownOf(frame, false, out(place.shown)) };
    },
    /** Begins to count what a subject throws away as it scrolls. @param {Subject} subject */
    watchRemovals(subject) {
      removals = 0;
      const watcher = new MutationObserver((records) => {
        for (const { removedNodes, addedNodes } of records) removals += addedNodes.length ? 0 : [...removedNodes].filter((node) => node.textContent.trim()).length;
      });
      watcher.observe(nodeFor(subject), { childList: true, subtree: true });
      undo.push(() => watcher.disconnect());
    },
    countRemovals: () => removals,
    /**
     * Has a pane print whole, and returns the document's height with that.
     * @param {number} id @param {number} frameHeight For a frame, the height of its document.
     */
    printWhole(id, frameHeight) {
      begin();
      if (!id) return root().scrollHeight;
      const pane = nodeOf(id);
      clippersOf(pane, true).forEach(remember);
      growInPrint(pane, frameHeight ? `height:${frameHeight}px` : 'height:auto');
      return root().scrollHeight + (frameHeight || pane.scrollHeight) - pane.clientHeight;
    },
    /** Shows what is pinned again, for a second subject in the same picture. */
    resetPinned() {
      hidden.forEach((effect) => effect.cancel());
      hidden.clear();
      seen.clear();
    },
    async endPicture() {
      for (const effect of [...hidden.values(), ...restyled.values()]) effect.cancel();
      offsets.forEach(({ x, y }, el) => el.scrollTo({ left: x, top: y, behavior: 'instant' }));
      undo.splice(0).reverse().forEach((step) => step());
      const scrolled = offsets.size > 0;
      [offsets, restyled, hidden, seen].forEach((each) => each.clear());
      begun = false;
      if (scrolled) await nextFrame();
    },
  };
})();
