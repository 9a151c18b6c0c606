// What the controller calls. Arguments and answers cross as JSON text, which CDP carries faster than objects.

/** Drops what is cached only for as long as the page cannot run. */
function clearCallCaches() {
  labelIndex.clear();
  rowTexts.clear();
  ordinals.clear();
  displacedCells.clear();
  survey = counting = null;
}

const calls = {
  ...pictureCalls, ...signInCalls,
  ...inputCalls, ...trackCalls,
  snapshot, cursorOf, pageText, tableCells, measure, measureThrough, view, conceal,

  /** @param {string} selector @param {boolean} first */
  find: (selector, first) => register(findOne(selector, first)).id,
  /** @param {string} selector */
  anyVisible: (selector) => findAll(selector).some((el) => isDrawn(el) && boxesOf(el).length > 0),
  /** @param {Target} target */
  tag: (target) => tagOf(elementOf(target)),
  /** Looks for closed shadow roots in the whole document. */
  findClosedRoots() {
    const candidates = new ClosedRootCandidates();
    eachElement(document, (el) => candidates.consider(el, tagOf(el)));
    return { candidates: queueCandidates(candidates) };
  },
};

/** @param {unknown} error */
function refusalOf(error) {
  if (!(error instanceof Refusal)) throw error;
  return JSON.stringify({ refusal: { kind: error.kind, message: error.message, pageText: error.pageText } });
}

const api = {
  /** @param {string} name @param {string} args */
  call(name, args) {
    clearCallCaches();
    let control;
    const answer = (/** @type {unknown} */ value) => JSON.stringify({
      value, control, editors: editorsToLink.length ? { event: EDITOR_EVENT, ids: editorsToLink.splice(0) } : undefined,
    });
    try {
      const parsed = JSON.parse(args);
      control = controlOf(name, parsed);
      const value = calls[name](...parsed);
      return value instanceof Promise ? value.then(answer, refusalOf) : answer(value);
    } catch (error) {
      return refusalOf(error);
    }
  },
  /** @param {number} id */
  element: (id) => (entries.get(id)?.node.deref()?.isConnected ? elementOf({ id, loose: true }) : null),
  document: () => document,
  candidates: () => pendingCandidates.splice(0),
  /** @param {ShadowRoot[]} roots */
  addClosedRoots: (...roots) => roots.forEach((root) => closedRoots.set(root.host, root)),
  /** @param {Element[]} elements */
  addMouseListeners: (...elements) => elements.forEach((el) => listening.add(el)),
  /** @param {Element[]} elements */
  addKeyListeners: (...elements) => elements.forEach((el) => keyDriven.add(el)),
};
