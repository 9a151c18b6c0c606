// Getting text into a field by the first way that the page takes: insertion, keys or a paste.

/** Text that is longer goes in key by key only when that is asked for. */
const MAX_KEYED = 200;
/** Chromium lays a field out again for each line that is inserted, so more than this many go in at once. */
const MAX_INSERTED_LINES = 20;
/** How long a mask may take to set itself up after the focus. */
const FOCUS_TIMERS_MS = 60;

/** Elements that CDP found to listen for keypress, or for keys and not for input. They miss text that is only inserted. @type {WeakSet<Element>} */
const keyDriven = new WeakSet();

/**
 * @typedef {'insert' | 'bulk' | 'keys' | 'paste'} Way
 * @typedef {{way: Way, text?: string, selectAll?: boolean}} Attempt What the controller is to send. No text means all of it.
 */

/** The letters and digits of a text, which a mask keeps. @param {string} text */
const essenceOf = (text) => text.replace(/[^\p{L}\p{N}]/gu, '');
/** @param {string} text */
const hasManyLines = (text) => text.split('\n', MAX_INSERTED_LINES + 1).length > MAX_INSERTED_LINES;
/** Whether el only takes the keyboard for an editor that draws the text elsewhere. @param {any} el */
const isEditorInput = (el) => !!(el.editContext || (!el.isContentEditable && editorAround(el)));
/** @param {any} el */
const focusHolderOf = (el) => (el.isContentEditable && closest(el, isEditingHost)) || el;

/** @param {any} el */
const isBox = (el) => el instanceof HTMLInputElement && takesText(el) && (el.maxLength > 0 ? el.maxLength <= 4 : el.offsetWidth <= 72);

/** el and the small boxes that follow it with no word between, as for a one-time code. @param {any} el @returns {any[]} */
function boxesFrom(el) {
  if (!isBox(el)) return [el];
  let around = el;
  for (let level = 0; level < 4 && parentOf(around); level++) around = parentOf(around);
  /** @type {any[]} */ const fields = [];
  eachElement(around, (each) => is(each, 'input, select, textarea') && isVisible(each) && fields.push(each));
  const boxes = [el];
  for (const next of fields.slice(fields.indexOf(el) + 1)) {
    const between = document.createRange();
    between.setStartAfter(boxes.at(-1));
    between.setEndBefore(next);
    const words = [...between.getClientRects()].some((rect) => rect.width > 2) && /\p{L}{2}/u.test(between.toString());
    if (!isBox(next) || (words && !(next.maxLength === 1 && el.maxLength === 1))) break;
    boxes.push(next);
  }
  return boxes;
}

/** Takes the focus from el and gives it back. The page hears all of that but the events that are named. @param {any} el @param {string} unheard */
function refocus(el, unheard) {
  const listeners = new AbortController();
  const hide = (/** @type {any} */ event) => event.target !== window && contains(event.target, el) && event.stopImmediatePropagation();
  for (const type of unheard.split(' ')) addEventListener(type, hide, { capture: true, signal: listeners.signal });
  el.blur();
  if (!focused() || focused() === document.body) el.focus({ preventScroll: true });
  listeners.abort();
}

/** The field that has the keyboard, though the page has been told that it was left. @type {WeakRef<Element> | null} */
let leftField = null;

/** Lets the page see a field being left. It keeps the keyboard, for an Enter that may follow. @param {Target} target */
function leave(target) {
  const el = focusHolderOf(elementOf(target));
  if (focused() !== el || suggests(el) || isEditorInput(el) || !callbacksRun) return;
  refocus(el, 'focus focusin');
  leftField = new WeakRef(el);
}

/** Leaves a combobox, and says whether it drops its text at that: it then only searches, and takes an option. @param {Target} target */
async function onlySearches(target) {
  const el = elementOf(target);
  const text = el.value;
  el.blur();
  for (let frames = 0; frames < 4 && el.value === text; frames++) await nextFrame();
  return el.value === '';
}

/** Gives el the keyboard, and the page time for what it does a moment later. @param {any} el @param {boolean} [afresh] Even if el has it. */
async function giveFocus(el, afresh) {
  const timersSet = watchTimers();
  if (focused() === el && (afresh || leftField?.deref() === el)) refocus(el, 'blur focusout change');
  else el.focus();
  leftField = null;
  if (timersSet()) await afterTimers(FOCUS_TIMERS_MS);
}

/** Offers text as a paste would, with no clipboard involved. Says whether the page took it. @param {any} el @param {string} text */
function paste(el, text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData('text/plain', text);
  let bubbled = false;
  const note = () => (bubbled = true);
  addEventListener('paste', note);
  const prevented = !el.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true, composed: true }));
  removeEventListener('paste', note);
  // A terminal only stops the event.
  return prevented || (!bubbled && isEditorInput(el));
}

/** Puts all but the last character of text in place of the selection. Returns that one, whose input event tells the page. @param {any} el @param {string} text */
function preload(el, text) {
  if (el.maxLength > 0) text = text.slice(0, Math.max(1, el.maxLength - el.value.length + el.selectionEnd - el.selectionStart)).toWellFormed();
  const last = [...text.slice(-2)].pop();
  const head = text.slice(0, -last.length);
  if (el instanceof HTMLTextAreaElement) {
    el.setRangeText(head, el.selectionStart, el.selectionEnd, 'end');
    return last;
  }
  const lines = new DocumentFragment();
  const collapses = getComputedStyle(el).getPropertyValue('white-space-collapse') === 'collapse';
  for (const line of head.split('\n')) lines.append(collapses ? line.replace(/^ | (?= )| $/g, '\u00a0') : line, document.createElement('br'));
  // The caret needs a last line to stand on.
  const end = lines.lastChild;
  const range = getSelection().getRangeAt(0);
  range.deleteContents();
  range.insertNode(lines);
  range.setStartBefore(end);
  range.collapse(true);
  if (!head.endsWith('\n')) end.remove();
  return last;
}

/** Replaces the content of one field. Keys and text that would land in another are withheld from the page. */
class Typing extends Receipt {
  /** Set once the page has drawn something in answer. */
  reacted = false;
  strayed = false;
  keys = 0;

  /** @param {any} el @param {{text: string, slowly?: boolean, commit?: boolean, last?: boolean}} entry */
  constructor(el, { text, slowly, commit, last }) {
    super(['keydown', 'keypress', 'beforeinput', 'keyup'], 'keyup');
    this.el = el;
    this.text = text.replace(/\r\n?/g, '\n');
    this.commits = commit;
    this.isLast = last;
    this.isEditor = isEditorInput(el) || el.isContentEditable;
    const boxes = boxesFrom(el);
    const room = boxes.map((box) => Math.max(box.maxLength, 1));
    const length = essenceOf(text).length;
    // Narrow fields that set no length may as well be the cells of a table.
    const fits = el.maxLength > 0 ? length <= room.reduce((a, b) => a + b) : length >= 4 && length === boxes.length && length === text.length;
    this.boxes = length > room[0] && fits ? boxes : [el];
    this.before = this.isEditor ? null : this.value();
    this.ways = this.chooseWays(slowly);
    this.observer = new MutationObserver(() => (this.reacted = true));
    this.observer.observe(rootOf(el), { subtree: true, childList: true, characterData: true });
  }

  /** @param {boolean} slowly @returns {Way[]} */
  chooseWays(slowly) {
    const { el, text } = this;
    const oneLine = !text.includes('\n');
    const keyable = oneLine && text.length <= MAX_KEYED;
    if (!text) return ['insert'];
    if (slowly) return ['keys'];
    // An editor indents and closes brackets as text is typed, and leaves pasted text alone.
    if (isEditorInput(el)) return ['paste', 'insert'];
    if (hasManyLines(text) && !(el instanceof HTMLInputElement)) return this.isEditor ? ['paste', 'bulk', 'insert'] : ['bulk', 'insert'];
    if (this.isEditor) return oneLine ? ['insert', 'paste'] : ['paste', 'insert'];
    if (this.boxes.length > 1 && el.maxLength > 0) return ['keys', 'paste'];
    if (keyable && (keyDriven.has(el) || attr(el, 'onkeypress') !== null)) return ['keys', 'insert', 'paste'];
    return keyable ? ['insert', 'keys', 'paste'] : ['insert', 'paste'];
  }

  /** Selects the content, and says how to send the text next. @returns {Attempt} */
  prepare() {
    const { el } = this;
    this.way = this.ways.shift();
    this.keyed = this.boxes.length > 1 ? essenceOf(this.text) : this.text;
    this.keys = 0;
    this.arrived = false;
    this.timersSet = watchTimers();
    this.activeAt = performance.now();
    if (el.isContentEditable) getSelection().selectAllChildren(el);
    else if (!this.isEditor) el.select();
    if (this.way === 'bulk') return { way: 'insert', text: preload(el, this.text) };
    // An editor keeps a selection of its own, which follows the keyboard.
    return { way: this.way, text: this.way === 'keys' ? this.keyed : undefined, selectAll: this.isEditor && focusHolderOf(el) === el };
  }

  /** @param {any} event */
  hear(event) {
    if (performance.now() - this.activeAt > ABANDONED_MS) return this.close();
    if (event.type === 'keydown' || event.type === 'beforeinput') this.strayed ||= !this.holdsFocus();
    if (this.strayed) withhold(event);
    // The text has changed, so a task would wait until the page has drawn. The last listener of the event need not.
    if (event.type === 'keyup') this.handled = this.way === 'insert' ? new Promise((resolve) => addEventListener('keyup', resolve, { once: true })) : null;
    super.hear(event);
  }

  holdsFocus() {
    const holder = focused();
    // A page may draw the field anew at each key.
    if (!this.el.isConnected && this.boxes.length === 1 && holder && takesText(holder) &&
      ['id', 'name', 'aria-label', 'placeholder'].every((name) => attr(holder, name) === attr(this.el, name))) this.boxes = [(this.el = holder)];
    return this.boxes.some((box) => contains(focusHolderOf(box), holder));
  }

  /** What a person would read: across the boxes, unless the first has taken it all. */
  value() {
    const own = textIn(this.el);
    return this.boxes.length === 1 || own.length > Math.max(this.el.maxLength, 1) ? own : this.boxes.map((box) => box.value).join('');
  }

  isSame(value = this.value()) {
    return isSameValue(this.el, value, this.text) || (this.boxes.length > 1 && value === this.keyed);
  }

  lostFocus() {
    const typed = this.way === 'keys' ? `after ${this.keys} of ${[...this.keyed].length} characters, and the rest was` : 'and the text was';
    return new Refusal('failed', `lost the focus ${typed} not typed: take a snapshot to see where the page has moved it`, focused() ? describe(focused()) : undefined);
  }

  /** Waits for one key, and makes ready for the next. @param {boolean} more */
  async afterKey(more) {
    await this.next();
    if (this.strayed) throw this.lostFocus();
    this.keys++;
    // A mask moves the caret, and a row of boxes the focus, from a timer.
    if (!this.isEditor && this.timersSet() && !this.text.startsWith(this.el.value)) await afterTimers();
    this.timersSet = watchTimers();
    this.activeAt = performance.now();
    if (!more) return;
    if (this.boxes.length > 1) await this.moveOn();
    if (!this.holdsFocus()) throw this.lostFocus();
  }

  /** Lets the page move to the next box when one is full, or else does that. */
  async moveOn() {
    let filled = 0;
    const index = this.boxes.findIndex((box) => (filled += Math.max(box.maxLength, 1)) >= this.keys);
    const [box, next] = this.boxes.slice(index);
    if (filled !== this.keys || !next) return;
    for (let frames = 0; frames < 3 && focused() === box; frames++) await nextFrame();
    if (focused() === box && box.maxLength === 1 && this.boxes.length === this.keyed.length) next.focus();
    if (focused() === next) next.select();
  }

  /** Whether the page has kept the text, in its own format or as far as the field has room. @param {string} value */
  isTaken(value) {
    const wanted = this.boxes.length === 1 && this.el.maxLength > 0 ? this.text.slice(0, this.el.maxLength) : this.text;
    return !this.isEditor && value !== this.before && essenceOf(value).toLowerCase().includes(essenceOf(wanted).toLowerCase());
  }

  /** Reads the field back. Another way may be tried if the page has neither kept the text nor used it. @param {boolean} sent */
  async conclude(sent) {
    if (sent) await this.next();
    if (this.strayed) throw this.lostFocus();
    if (this.timersSet() && !this.isEditor) await afterTimers();
    // An editor may draw some frames later.
    for (let frames = 0; frames < (this.isEditor ? 10 : 3) && !this.isSame(); frames++) await nextFrame();
    const value = this.value();
    const used = !value.trim() && this.reacted;
    if (this.isSame(value) || this.isTaken(value) || used || !this.ways.length || !this.holdsFocus()) return this.finish();
    return { untaken: true, empty: !value.trim() };
  }

  /** Resolves once an editor has heard of its new selection. After input, that event waits for a frame and then for its turn. */
  async afterSelectAll() {
    await this.next();
    await nextFrame();
    await afterTimers();
    if (this.strayed) throw this.lostFocus();
  }

  async tryNextWay() {
    if (!this.isEditor) await giveFocus(this.el, true);
    return this.prepare();
  }

  async paste() {
    const taken = paste(focused() || this.el, this.text);
    if (!taken && this.ways.length) return { untaken: true };
    // Text that the page has taken, and does not show, must not be given to it again.
    this.ways = [];
    return this.conclude(false);
  }

  /** Ends the typing. The browser sends the change event only when the focus leaves, so that is done unheard. */
  async finish() {
    this.close();
    const holder = focused();
    if (this.commits && !this.isEditor && callbacksRun && this.boxes.includes(holder)) {
      refocus(holder, 'blur focusout focus focusin');
      await undefined; // A framework draws in a microtask.
    }
    const value = this.value();
    if (this.isSame(value)) return { same: true, barrier: this.isLast ? await earlyBarrier() : undefined };
    nodeOf(register(this.el).id);
    return comparison(this.el, value);
  }

  close() {
    this.observer?.disconnect();
    super.close();
  }
}

/** @returns {Typing} */
function typing() {
  if (!(receipt instanceof Typing)) throw new Refusal('failed', 'was not typed into whole, because the page stalled: take a snapshot');
  return receipt;
}

/** Text that is inserted into a plain field. The page may also put it there itself, with no input event. */
class Insertion extends Receipt {
  /** @param {any} el */
  constructor(el) {
    super(['input'], 'input');
    this.el = el;
    this.before = el.value;
  }

  async next() {
    return (await super.next()) || this.el.value !== this.before;
  }
}

/** Says whether text can be inserted where the focus is, or in which frame to ask. */
function caret() {
  const el = focused();
  if (el && roleOf(el) === 'iframe') return { frame: register(el).id };
  const candidates = new ClosedRootCandidates();
  if (el) candidates.consider(el, tagOf(el));
  const editable = !!el && takesText(el) && !el.readOnly;
  if (editable) new Insertion(el);
  return { editable, plain: editable && callbacksRun && !isEditorInput(el) && !el.isContentEditable, candidates: queueCandidates(candidates) };
}

/** Puts lines in at the caret as far as a script should. Returns what is left to insert. @param {string} text */
function insertLines(text) {
  const el = focused();
  if ((isEditorInput(el) || el.isContentEditable) && paste(el, text)) return '';
  return el instanceof HTMLTextAreaElement && !isEditorInput(el) && hasManyLines(text) ? preload(el, text.replace(/\r\n?/g, '\n')) : text;
}
