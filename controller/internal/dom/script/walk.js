// One walk of the flat tree, which gives the outline that a snapshot is made from.

/**
 * @typedef {object} WalkOptions
 * @property {number} [root] The id of the element to walk, else the whole document.
 * @property {number} [from] The id of the node at which to go on after a cut.
 * @property {number} skip How many lines of that node were already given.
 * @property {number} budget The walk stops once it is sure to fill this many characters.
 * @property {number} [maxLines]
 * @property {number} [depth] The deepest level to list, from 0.
 * @property {boolean} [exact] List every role and name, as the aria format does.
 * @property {boolean} [interactive]
 * @property {boolean} [compact]
 * @property {boolean} [terse] Say the same in fewer lines, as terse.js does.
 * @property {boolean} [unjoined] With terse, keep each block of text on its own line, so that it can be compared.
 * @property {boolean} [fold] List the main content first, and fold what fold.js does.
 * @property {boolean} [inFrame] Its lines go among those of another document.
 * @property {boolean} [urls]
 * @property {string[]} [query] Lower-case words that a line must hold.
 *
 * @typedef {object} Scope What an element's ancestors mean for it.
 * @property {boolean} delegated An ancestor listens for the mouse on behalf of its content.
 * @property {boolean} inControl
 * @property {boolean} muted Its text is already the name or the value of something.
 * @property {boolean} ariaHidden
 * @property {boolean} inert
 * @property {EditorKind | null} editor
 * @property {number} indent The least indentation of its line.
 */

/** A longer list of options is cut, unless it is what the snapshot asks for. */
const MAX_OPTIONS = 50;
const OPAQUE_TAGS = words('input textarea select img iframe frame video audio progress meter');
/** Roles that only style their text, or that group without telling an agent anything. */
const UNLISTED_ROLES = words('generic none code emphasis strong time rowgroup sectionheader sectionfooter subscript superscript');
const KEPT_WHEN_EMPTY = new Set([...CELL_ROLES, 'separator', 'progressbar', 'meter']);
/** Containers that listen only for their content. */
const NEVER_CLICKED = words('dialog form grid list menu menubar navigation rowgroup table tablist toolbar tree');
/** With no attribute but a class, these only style their text. */
const STYLING_TAGS = words('b code em i span strong');

class Walk {
  candidates = new ClosedRootCandidates();
  /** A lower bound on the characters that the items so far will take. */
  cost = 0;
  stopped = false;
  /** The ancestors of the node at which to go on; empty once it is reached. @type {Set<Node>} */
  path = new Set();
  /** The list that takes the next item. @type {Item[]} */
  items = [];
  prose = new Prose({ marks: 1 });
  /** @type {any} */ runSource = null;
  runSight = DRAWN;
  active = focused();
  nesting = 0;
  /** Counts what has been met that may make a name differ from the text that is drawn, and the text that was left out. */
  irregular = 0;
  unseenTexts = 0;
  /** Parts of the page that are listed ahead of their place. @type {Element[]} */ ahead = [];
  /** The items of the main content, where the rest of the page is to have room after it. @type {{end: number, cut: boolean} | null} */
  main = null;
  /** @type {any} */ root;

  /** @param {WalkOptions} options */
  constructor(options) {
    this.options = options;
    // Lines that a query or a depth will drop take no room, so their cost says nothing.
    const filtered = options.query || (options.depth !== undefined && !options.interactive);
    this.budget = filtered ? Infinity : options.budget + options.skip * (MAX_TEXT_LINE + 20);
    this.indents = !options.interactive && !options.compact && !options.exact && !options.terse;
    this.from = options.from && nodeOf(options.from);
    this.root = options.root ? nodeOf(options.root) : document.body || document.documentElement;
    if (typeOf(this.root ?? document) === TEXT) this.root = parentOf(this.root);
  }

  outline() {
    const { options, root, from } = this;
    if (!root) return [];
    if (from && !contains(root, from)) throw new Refusal('stale', 'its element is outside the part of the page that this snapshot lists');
    if (!options.root) surveyStyles(options.interactive ? this.budget * 4 : this.budget);
    this.modal = topModal();
    this.front = options.root ? { layers: [], blocked: false } : frontOfPage(!!options.fold);
    this.handDrawn = new Set(findEach('textarea, [role=textbox]').map(editorAround).filter(Boolean));
    const layers = this.front.layers.filter((layer) => layer !== root && contains(root, layer));
    const main = options.fold && mainOfPage();
    const parts = outermostLast([...layers, ...(main && main !== root ? [main] : []), root]);
    const start = from ? parts.findIndex((part) => contains(part, from)) : 0;
    if (from) closest(parentOf(from), (el) => void this.path.add(el));
    this.ahead = parts.slice(0, start);
    for (const part of parts.slice(start)) {
      this.folds = !!options.fold && !(layers.includes(part) && this.front.blocked);
      if (options.fold && this.front.blocked && start < layers.length && !layers.includes(part)) {
        this.items.push(foldOf(root, root, 'generic', 'the page behind the dialog'));
        break;
      }
      if (from === part) this.path.clear();
      this.visitPart(part);
      this.ahead.push(part);
      if (part === main && !from && !options.inFrame) {
        this.main = { end: this.items.length, cut: this.stopped };
        this.stopped = false;
        this.cost = Math.min(this.cost, this.budget * MAIN_SHARE);
      }
      if (this.stopped) break;
    }
    return this.items;
  }

  /** Visits an element out of its turn. @param {any} el */
  visitPart(el) {
    const around = lookAround(el);
    const has = (/** @type {string} */ selector) => !!closest(parentOf(el), (up) => is(up, selector));
    const inert = this.modal ? !contains(this.modal, el) && !contains(el, this.modal) : has('[inert]');
    const behindModal = !!this.modal && el !== this.modal && contains(el, this.modal) && this.ahead.includes(this.modal);
    const scope = { delegated: false, inControl: false, muted: false, ariaHidden: has('[aria-hidden=true]'), inert: inert || behindModal, editor: null, indent: 0 };
    if (around && !(scope.inert && this.options.interactive)) this.visit(el, around, scope);
    this.endRun();
  }

  /** @param {any} source @param {string} data @param {Look} look @param {Text | null} node */
  addText(source, data, look, node) {
    if (this.runSource && look.sight !== this.runSight && data.trim()) this.endRun();
    if (!this.runSource) {
      if (!data.trim() && !(data && inkOf(look).keepsSpaces)) return;
      this.runSource = source;
      this.runSight = look.sight;
    }
    const before = this.prose.text.length;
    this.prose.add(data, look, node);
    if (!this.options.interactive) this.cost += (this.prose.text.length - before) >> (look.ink.keepsSpaces ? 1 : 0);
  }

  endRun() {
    const source = this.runSource;
    if (!source) return;
    this.runSource = null;
    const run = this.prose.take();
    const text = run.includes('\n') ? run.replace(/^\s*\n/, '').trimEnd() : collapseSpaces(run);
    if (isLegible(text)) pushText(this.items, source, text, this.runSight === DRAWN ? '' : ' [invisible]');
  }

  /** @param {Look} look @param {string} tag @param {Scope} scope */
  visitChildren(look, tag, scope) {
    const { el } = look;
    if (this.nesting > MAX_NESTING) return this.addTooDeep(el);
    this.nesting++;
    const around = !scope.muted && mayDrawAround(look, tag);
    if (around && !this.path.size) this.addText(el, drawnGeneratedText(el, '::before'), look, null);
    const children = childrenOf(el);
    const folded = this.folds && !this.from && children.length > BUSY_RUN && !scope.inControl ? foldRuns(el, children) : null;
    for (let i = 0; i < children.length && !this.stopped; i++) {
      const child = children[i];
      if (this.path.size) {
        if (child === this.from) this.path.clear();
        else if (!this.path.has(child)) continue;
      }
      const type = typeOf(child);
      if (folded?.has(child)) {
        if (!folded.get(child)) continue;
        this.endRun();
        this.items.push(folded.get(child).fold);
        for (const title of folded.get(child).titles) this.visitPart(title);
      } else if (type === ELEMENT) {
        if (this.cost > this.budget && !scope.inControl) this.stopped = true;
        else if (!this.ahead.includes(child)) this.visit(child, look, scope);
      } else if (type === TEXT && !scope.muted) {
        const data = child.data;
        if (!this.runSource && !look.ink?.keepsSpaces && !data.trim()) continue;
        if (showsText(look)) this.addText(child, data, look, child);
        else this.irregular++;
      }
    }
    if (around && !this.stopped) this.addText(el, drawnGeneratedText(el, '::after'), look, null);
    this.nesting--;
  }

  /** @param {any} el @param {Look} around @param {Scope} outer */
  visit(el, around, outer) {
    const tag = tagOf(el);
    if (tag === 'br') return this.breakLine(el);
    const look = lookOf(el, tag, around);
    if (!look || (outer.editor && isEditorTrim(el, outer.editor))) return void this.irregular++;
    const { exact, interactive } = this.options;
    this.candidates.consider(el, tag);
    if (look.bare && look.display === 'inline' && STYLING_TAGS.has(tag) && look.pointer === around.pointer && look.sight === around.sight &&
      !exact && !outer.delegated && !listening.has(el)) return this.visitChildren(look, tag, outer);

    this.irregular++;
    const scope = {
      delegated: outer.delegated, inControl: outer.inControl, muted: outer.muted, ariaHidden: outer.ariaHidden, inert: outer.inert, editor: outer.editor, indent: outer.indent,
    };
    if (!look.bare) {
      scope.inert = el !== this.modal && (outer.inert || attr(el, 'inert') !== null);
      scope.ariaHidden ||= attr(el, 'aria-hidden') === 'true';
      if (scope.inert && interactive) return;
      // It is the value of the hidden field that takes this editor's keys.
      scope.muted ||= scope.ariaHidden && this.handDrawn.size > 0 && !!closest(el, (up) => this.handDrawn.has(up) && !editorKindOf(up));
    }
    const edge = edgeOf(look, tag);
    if (tag === 'div' && look.style && is(el, EDITOR_ROOTS)) scope.editor = editorKindOf(el);
    // A cell that is not drawn still takes its column.
    const blank = look.display === 'table-cell' && (!look.visible || look.sight === UNSEEN) && around.visible && around.sight !== UNSEEN;
    if (blank && !exact && !this.path.size) this.items.push(new Item(el, 'cell'));
    if (this.path.size || !look.visible) return this.visitUnlisted(look, tag, scope, this.path.size ? '' : edge);
    const role = look.bare && !REPLACED_TAGS.has(tag) && tag !== 'frame' ? nativeRole(el, tag) : roleOf(el, tag);
    const native = CONTROL_ROLES.has(role);
    const unseen = look.sight !== DRAWN && !(native && standsIn(look));
    if (unseen && look.sight === UNSEEN && !exact && !(native && showsOnHover(look, scope))) return this.visitUnseen(look, tag, scope);

    const listens = !native && isClickable(look, tag, outer.inControl);
    const clickable = listens && (look.pointer || !NEVER_CLICKED.has(role));
    if (listens) scope.delegated = role !== 'row' && role !== 'dialog' && !scope.editor;
    if (tag === 'label' && el.control && !exact) {
      const shown = isDrawn(el.control);
      if (/^(checkbox|radio|file)$/.test(el.control.type) && !shown) return this.addLabelAsControl(look, el.control, scope);
      scope.muted ||= shown && namesItsControl(el);
    }
    const scroll = !look.style || !edge || el === document.body ? '' : scrollState(el, look.style);
    const implied = !native && outer.delegated && !outer.inControl && isDelegate(el, tag, edge === 'line');
    const control = native || clickable || implied || !!scroll;
    const decoration = scope.ariaHidden && (role === 'img' || role === 'separator');
    const unlisted = exact ? role === 'generic' || role === 'none' : UNLISTED_ROLES.has(role) || decoration || (role === 'deletion' && isStruck(look));
    const figure = unlisted && !control && !exact && !outer.inControl && !scope.ariaHidden && !look.bare && isFigure(el, tag);
    if (!control && unlisted && !figure && (look.bare || role === 'none' || decoration || !attr(el, 'aria-label'))) return this.visitUnlisted(look, tag, scope, edge);

    this.endRun();
    const item = new Item(el, role === 'none' ? 'generic' : role);
    item.control = control;
    item.implied = implied && !clickable;
    item.pointer = look.pointer;
    item.figure = figure || (tag === 'img' && !outer.inControl && !decoration && el.width >= 24 && el.height >= 24);
    if (this.folds && this.foldLandmark(item)) return;
    const before = this.cost;
    scope.inControl ||= (native && role !== 'listbox') || role === 'heading';
    if (this.indents && !unlisted && tag !== 'svg') scope.indent += 2;
    const content = this.fill(item, look, tag, scope);

    describeItem(item, tag, role, content, this);
    // In a list of controls, that it is one goes without saying.
    if (scroll) item.states += scroll;
    else if (item.control && !native && !interactive && !this.options.terse) item.states += look.pointer ? ' [cursor=pointer]' : ' [clickable]';
    if (unseen && (item.control || item.name || exact || role === 'iframe')) item.states += ' [invisible]';
    if (scope.inert && (exact || (item.control && !this.front.blocked))) item.states += ' [inert]';
    if (scope.ariaHidden && exact) item.states += ' [aria-hidden]';
    this.add(item, tag, before, outer, scope);
  }

  /** Gives an item its children. @param {Item} item @param {Look} look @param {string} tag @param {Scope} scope @returns {Content} */
  fill(item, look, tag, scope) {
    const { el } = look;
    const { items, unseenTexts } = this;
    const irregular = this.irregular + generatedSeen;
    const code = item.role === 'textbox' ? editorText(el) : null;
    this.items = item.children;
    this.prose.altered = false;
    if (tag === 'select') this.addOptions(el);
    else if (tag === 'img' && el.useMap) this.addAreas(el);
    else if (!OPAQUE_TAGS.has(tag) && !code) this.visitChildren(look, tag, scope);
    this.endRun();
    this.addMarker(look, 0);
    this.items = items;
    return { code, bare: look.bare, regular: irregular === this.irregular + generatedSeen && !this.prose.altered && !scope.muted && look.sight === DRAWN, hidesText: unseenTexts !== this.unseenTexts };
  }

  /** @param {Item} item @param {string} tag @param {number} before The cost before it. @param {Scope} outer @param {Scope} scope */
  add(item, tag, before, outer, scope) {
    if (!item.children.length) this.cost = before;
    if (!item.ref && !item.name && !item.children.length && !KEPT_WHEN_EMPTY.has(item.role)) return;
    // An unnamed drawing is only its content, and so is a wrapper round one control.
    if (!item.ref && !item.name && (tag === 'svg' || (UNLISTED_ROLES.has(item.role) && !this.options.exact))) {
      for (const child of item.children) this.items.push(child);
      return;
    }
    if (this.options.terse) this.cost += CONTROL_ROLES.has(item.role) && item.ref ? item.name.length + 12 : 0;
    else if (item.control || !this.options.interactive) this.cost += outer.indent + item.role.length + item.name.length + (item.ref ? 12 : 3);
    // One run of text shares its parent's line. Several have a line each.
    if (this.indents && item.children.length > 1) {
      for (const child of item.children) if (child.role === 'text') this.cost += scope.indent + '- text: '.length;
    }
    this.items.push(item);
  }

  /** @param {Element} br */
  breakLine(br) {
    this.irregular++;
    if (!hasBox(br)) return;
    if (this.prose.text.includes('\n')) this.prose.write('\n');
    else this.endRun();
  }

  /** Puts the number of a list's item before its first words. @param {Look} look @param {number} start Its first item. */
  addMarker(look, start) {
    const marker = look.display === 'list-item' && look.visible && look.sight !== UNSEEN && !this.options.exact && markerOf(look.el, look);
    if (!marker || (this.from && this.from !== look.el && contains(look.el, this.from))) return;
    let first = this.items[start];
    while (first && !first.name && !first.control && first.children.length) first = first.children[0];
    if (first?.role === 'text') first.text = `${marker} ${first.text}`;
    else this.items.splice(start, 0, textItem(look.el, marker));
    this.irregular++;
  }

  /**
   * Lists the content of an element that has no line of its own. A block of plain text keeps one, for its ref.
   * @param {Look} look @param {string} tag @param {Scope} scope @param {string} edge
   */
  visitUnlisted(look, tag, scope, edge) {
    if (edge === 'line') this.endRun();
    else if (edge) this.prose.boxed = true;
    const start = this.items.length;
    if (!OPAQUE_TAGS.has(tag)) this.visitChildren(look, tag, scope);
    if (edge !== 'line') return void (this.prose.boxed ||= !!edge);
    this.endRun();
    this.addMarker(look, start);
    const only = this.items.length === start + 1 && this.items[start];
    if (only && only.role === 'text' && (tag === 'div' || tag === 'li') && !scope.inControl && !this.options.exact && look.visible) {
      const block = (this.items[start] = new Item(look.el, 'generic'));
      block.children.push(only);
      block.ref = true;
      block.states = statesOf(look.el, tag, 'generic');
    }
  }

  /** Looks in what is not drawn for what still is, or can still be used. @param {Look} look @param {string} tag @param {Scope} scope */
  visitUnseen(look, tag, scope) {
    const forReaders = look.outer.sight === DRAWN && !look.transparent && look.style?.position === 'absolute';
    if (!forReaders && look.outer.sight !== UNSEEN && look.el.textContent.trim()) this.unseenTexts++;
    const caption = forReaders && !scope.inControl && !scope.muted && captionOfIcon(look.el);
    if (caption) {
      this.endRun();
      pushText(this.items, look.el, caption, ' [invisible]');
    }
    this.prose.boxed = true;
    if (!OPAQUE_TAGS.has(tag)) this.visitChildren(look, tag, scope);
  }

  /** @param {any} el */
  addTooDeep(el) {
    this.endRun();
    const item = Object.assign(new Item(el, 'generic'), { ref: true, control: true, states: ' [deeper]' });
    pushText(item.children, el, readText(el, Math.min(this.budget, MAX_EDITOR_TEXT), { as: 'text' }).text, '');
    this.items.push(item);
  }

  /** Lists a long navigation, toolbar or footer as one line, with only its fields and its current item. @param {Item} item */
  foldLandmark(item) {
    const { fold, kept } = foldedLandmark(item.source, isFooter(item) ? 'contentinfo' : item.role, this.active);
    if (!fold) return false;
    const { items } = this;
    const inside = [];
    this.items = inside;
    for (const el of kept) this.visitPart(el);
    this.items = items;
    items.push(fold, ...inside);
    return true;
  }

  /** Lists a label in place of the control that it hides and draws. @param {Look} look @param {any} control @param {Scope} scope */
  addLabelAsControl(look, control, scope) {
    this.endRun();
    const role = roleOf(control);
    this.items.push(Object.assign(new Item(look.el, role), {
      name: nameOf(look.el, 'generic', true) || nameOf(control, role), ownName: null, value: control.type === 'file' ? valueOf(control, role) : '',
      states: statesOf(control, tagOf(control), role), ref: true, control: true,
    }));
    this.visitChildren(look, 'label', { ...scope, delegated: false, inControl: true, muted: true });
  }

  /** @param {HTMLSelectElement} select */
  addOptions(select) {
    const options = [...select.options].filter((option) => !option.hidden);
    const all = select === this.root || this.options.query || this.options.exact;
    const ref = roleOf(select) === 'listbox';
    for (const option of all ? options : options.filter((each, i) => i < MAX_OPTIONS || each.selected)) {
      const name = shorten(collapseSpaces(option.label), MAX_NAME);
      this.items.push(Object.assign(new Item(option, 'option'), { owner: select, name, states: statesOf(option, 'option', 'option'), ref, control: true }));
    }
    const left = options.length - this.items.length;
    if (left) this.items.push(Object.assign(textItem(select, `… ${left} more options; pass this ref as selector to list them`), { control: true }));
  }

  /** @param {HTMLImageElement} image */
  addAreas(image) {
    for (const area of document.querySelectorAll(`map[name="${CSS.escape(image.useMap.slice(1))}"] area[href]`)) {
      this.items.push(Object.assign(new Item(area, 'link'), { owner: image, name: nameOf(area, 'link'), ref: true, control: true }));
    }
  }
}

/** Whether a transparent control takes the mouse, as those of a row do that appear under it. @param {Look} look @param {Scope} scope */
function showsOnHover(look, scope) {
  const { el, clip } = look;
  if (!look.transparent || scope.ariaHidden || scope.inert || getComputedStyle(el).pointerEvents === 'none') return false;
  const box = rectOf(el);
  // A field that nothing can reach is a trap for password managers and for robots.
  if (is(el, 'input, textarea') && onScreen(el) && hitAt({ x: box.x + box.width / 2, y: box.y + box.height / 2 }) !== el) return false;
  return box.width > 1 && box.height > 1 && sightWithin(el, box, clip) === DRAWN;
}

/** The words for screen readers that are all the text beside an icon, or ''. @param {any} el */
function captionOfIcon(el) {
  const parent = parentOf(el);
  const text = collapseSpaces(el.textContent);
  const alone = text.length <= MAX_HINT && !el.firstElementChild && parent.childElementCount === 2 && collapseSpaces(parent.textContent) === text;
  return alone && rectOf(parent).height > 1 && !el.closest('[aria-live], [role=status], [role=alert], [role=log]') ? text : '';
}

/** Whether el draws an editor's text, which its input's line gives, or no content at all. @param {Element} el @param {EditorKind} kind */
const isEditorTrim = (el, kind) => is(el, kind.trim) || (is(el, kind.lines) && !el.isContentEditable);

/** Whether the name of a label's control says all that the label draws. @param {any} label */
function namesItsControl(label) {
  const { control } = label;
  if (attr(control, 'aria-label') || attr(control, 'aria-labelledby') || label.textContent.length > MAX_NAME) return false;
  const drawn = readText(label, MAX_NAME, { as: 'text', skips: (el) => el === control }).text;
  return !/~~|\^/.test(drawn) && withoutMarks(nameOf(control, roleOf(control))).includes(withoutMarks(drawn));
}
