// The calls of the input actions. api.js adds them to the rest.

const inputCalls = {
  aim, aimThrough, reveal, restoreScroll, scrollOffsets, highlight, expectPointer, expectKey, keyResult, watchDrag, watchDragEnd, dragEndChanged,
  beginEdit, setWidget, checkState, sliderValue, choose, remember, recheck, leave, onlySearches, caret, insertLines, invalidField,

  /** @param {Target} target */
  invalidForm: (target) => submitsInvalidForm(elementOf(target)),
  /** The id of the file input that an element is or labels, or else whether it is only a drop zone. @param {Target} target */
  fileInput(target) {
    const el = elementOf(target);
    const input = el.control || (el.type === 'file' ? el : null);
    return input?.type === 'file' ? { input: register(input).id } : { zone: isOnlyDropZone(el) };
  },

  afterSelectAll: () => typing().afterSelectAll(),
  /** @param {boolean} more */
  afterKey: (more) => typing().afterKey(more),
  /** @param {boolean} sent */
  typed: (sent) => typing().conclude(sent),
  pasteTyping: () => typing().paste(),
  tryNextWay: () => typing().tryNextWay(),
  endTyping: () => typing().finish(),
  /** @param {string} name @param {unknown[]} args */
  drawnList: (name, ...args) => drawnList[name](...args),
  dragWaits: () => /** @type {DragWatch} */ (receipt).timersSet(),
  dragResult: () => /** @type {DragWatch} */ (receipt).result(),

  arrived: () => receipt.next(),
  hovered: () => !guard || guard.seen.hovered,
  pressResult,
  /** Stops the wait for an input that the browser has handled. */
  release() {
    guard?.end();
    receipt?.wake();
  },
  abandon() {
    guard?.end();
    receipt?.close();
  },
};
