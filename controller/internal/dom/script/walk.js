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
 * @property {boolean} [urls]
 * @property {string[]} [query] Lower-case words that a line must hold.
 *
 * @typedef {object} Item A node of the outline. Its role is 'text' for a run of text.
 * @property {any} source
 * @property {any} [owner] The element that lists it, when the walk does not enter that element.
 * @property {string} role
 * @property {string} name
 * @property {Item[]} children
 * @property {string} [text]
 * @property {string} [states]
 * @property {string} [value]
 * @property {string} [ownName] The accessible name, where name differs from it; null if not computed.
 * @property {boolean} [ref]
 * @property {boolean} [control] A person can operate it.
 * @property {boolean} [figure] It tells something by its look alone.
 *
 * @typedef {object} Scope What an element's ancestors mean for it.
 * @property {boolean} pointer The cursor is already a pointer.
 * @property {boolean} delegated An ancestor listens for the mouse on behalf of its content.
 * @property {boolean} inControl
 * @property {boolean} muted Its text is already the name of something.
 * @property {number} nesting
 * @property {number} indent The least indentation of its line.
 */

/** Elements that CDP found to listen for the mouse. @type {WeakSet<Element>} */
const listening = new WeakSet();

const MAX_TEXT_LINE = 1000;
/** A longer list of options is cut, unless it is what the snapshot asks for. */
const MAX_OPTIONS = 50;
const NOT_WALKED = new Set([...NEVER_CONTENT, 'defs', 'symbol', 'map']);
const OPAQUE_TAGS = words('input textarea select img iframe frame object video audio progress meter');
/** Roles that only style their text, or that group without telling an agent anything. */
const UNLISTED_ROLES = words('generic none code emphasis strong time rowgroup sectionheader sectionfooter');
const KEPT_WHEN_EMPTY = new Set([...CELL_ROLES, 'separator', 'progressbar', 'meter']);
/** Containers that listen only for their content. */
const NEVER_CLICKED = words('dialog form grid list menu menubar navigation rowgroup table tablist toolbar tree');
const ADDRESSABLE_ROLES = words('heading iframe canvas video audio dialog alertdialog');

class Walk {
  candidates = new ClosedRootCandidates();
  /** A lower bound on the characters that the items so far will take. */
  cost = 0;
  stopped = false;
  /** The ancestors of the node at which to go on; empty once it is reached. @type {Set<Node>} */
  path = new Set();
  /** The list that takes the next item. @type {Item[]} */
  items = [];
  run = '';
  /** @type {any} */ runSource = null;
  runKeepsLines = false;
  active = focused();
  /** @type {any} */ root;

  /** @param {WalkOptions} options */
  constructor(options) {
    this.options = options;
    // Lines that a query or a depth will drop take no room, so their cost says nothing.
    const filtered = options.query || (options.depth !== undefined && !options.interactive);
    this.budget = filtered ? Infinity : options.budget + options.skip * (MAX_TEXT_LINE + 20);
    this.indents = !options.interactive && !options.compact && !options.exact;
    this.from = options.from && nodeOf(options.from);
    if (this.from) closest(parentOf(this.from), (el) => void this.path.add(el));
    this.root = options.root ? nodeOf(options.root) : topModal() || document.body || document.documentElement;
  }

  outline() {
    if (!this.root) return [];
    if (this.from && !contains(this.root, this.from)) throw new Refusal('stale', 'its element is outside the part of the page that this snapshot lists');
    this.visit(this.root, { pointer: false, delegated: false, inControl: false, muted: false, nesting: 0, indent: 0 });
    this.endRun();
    return this.items;
  }

  /** @param {any} source @param {string} text @param {boolean} keepsLines */
  addText(source, text, keepsLines) {
    if (!this.runSource) {
      if (!keepsLines && !text.trim()) return;
      this.runSource = source;
    }
    this.runKeepsLines ||= keepsLines;
    this.run += text;
    if (keepsLines && !this.options.interactive) this.cost += text.length >> 1;
  }

  endRun() {
    const source = this.runSource;
    if (!source) return;
    let text = this.runKeepsLines ? this.run.replace(/^\s*\n/, '').trimEnd() : collapseSpaces(this.run);
    if (!this.options.interactive) this.cost += (this.runKeepsLines ? 0 : text.length) + 2;
    this.run = '';
    this.runSource = null;
    this.runKeepsLines = false;
    if (!isLegible(text)) return;
    while (text) {
      const end = lineEnd(text);
      this.items.push({ source, role: 'text', name: '', text: text.slice(0, end), children: [] });
      text = text.slice(end).replace(/^[ \n]/, '');
    }
  }

  /** @param {any} el @param {string} tag @param {CSSStyleDeclaration} style @param {boolean} shown @param {Scope} scope */
  visitChildren(el, tag, style, shown, scope) {
    const readsText = shown && !scope.muted && !hidesOwnText(el, tag);
    if (scope.nesting > MAX_NESTING) return this.addText(el, el.textContent, false);
    let transform = '';
    let keepsLines = false;
    for (const child of childrenOf(el)) {
      if (this.path.size) {
        if (child === this.from) this.path.clear();
        else if (!this.path.has(child)) continue;
      }
      const type = typeOf(child);
      if (type === ELEMENT) {
        if (this.cost > this.budget && !scope.inControl) this.stopped = true;
        if (this.stopped) return;
        this.visit(child, scope);
      } else if (type === TEXT && readsText && !this.stopped) {
        const data = child.data;
        if (!this.runSource && !data.trim()) continue;
        transform ||= style.textTransform;
        keepsLines ||= data.includes('\n') && style.getPropertyValue('white-space-collapse') !== 'collapse';
        this.addText(child, transformed(data, transform), keepsLines);
      }
    }
  }

  /** @param {any} el @param {Scope} outer */
  visit(el, outer) {
    const tag = tagOf(el);
    if (tag === 'br') return this.runKeepsLines ? this.addText(el, '\n', true) : this.endRun();
    if (NOT_WALKED.has(tag) || !isRendered(el) || attr(el, 'inert') !== null) return;
    if (el === this.from) this.path.clear();
    const style = getComputedStyle(el);
    const shown = style.visibility === 'visible';
    const pointer = POINTER_CURSORS.has(style.cursor);
    const scope = { pointer, delegated: outer.delegated, inControl: outer.inControl, muted: outer.muted, nesting: outer.nesting + 1, indent: outer.indent };
    this.candidates.consider(el, tag);
    if (this.path.size || !shown) return this.visitChildren(el, tag, style, shown, scope);

    const role = roleOf(el, tag);
    const native = CONTROL_ROLES.has(role);
    const exact = this.options.exact;
    const listens = !native && this.isClickable(el, tag, pointer && !outer.pointer, outer);
    const clickable = listens && (pointer || !NEVER_CLICKED.has(role));
    if (listens) scope.delegated = role !== 'row' && role !== 'dialog';
    if (attr(el, 'aria-hidden') === 'true' && el !== this.root && !contains(el, this.active)) {
      // An icon that is hidden from screen readers can still be the only thing to click.
      const icon = (clickable || (role === 'button' && !exact)) && !outer.inControl && el.childElementCount <= 2;
      if (!icon || !(clickable || !el.textContent.trim())) return;
    }
    if (tag === 'label' && el.control && !exact) {
      if (/^(checkbox|radio|file)$/.test(el.control.type) && !isVisible(el.control)) return this.addLabelAsControl(el, el.control);
      scope.muted ||= namesItsControl(el);
    }

    const display = style.display;
    const inline = display === 'inline' || display === 'contents';
    const block = (!inline && !display.startsWith('inline')) || tag === 'text';
    const scroll = inline || el === document.body ? '' : scrollState(el, style);
    const implied = !native && outer.delegated && !outer.inControl && isDelegate(el, tag, style, block);
    const control = native || clickable || implied || !!scroll;
    const unlisted = exact ? role === 'generic' || role === 'none' : UNLISTED_ROLES.has(role);
    const figure = unlisted && !control && !exact && !outer.inControl && isFigure(el, tag);
    if (!control && unlisted && !figure && !(attr(el, 'aria-label') && role !== 'none')) return this.visitUnlisted(el, tag, style, scope, inline, block);

    this.endRun();
    const siblings = this.items;
    const before = this.cost;
    /** @type {Item} */
    const item = { source: el, role: role === 'none' ? 'generic' : role, name: '', children: (this.items = []), control, figure };
    scope.inControl ||= (native && role !== 'listbox') || role === 'heading';
    if (this.indents && !unlisted && tag !== 'svg') scope.indent += 2;
    if (tag === 'select') this.addOptions(el);
    else if (tag === 'img' && el.useMap) this.addAreas(el);
    else if (!OPAQUE_TAGS.has(tag)) this.visitChildren(el, tag, style, true, scope);
    this.endRun();
    this.items = siblings;

    item.figure ||= tag === 'img' && !outer.inControl && el.width >= 24 && el.height >= 24;
    this.describe(item, tag, role, native);
    // In a list of controls, that it is one goes without saying.
    if (scroll) item.states += scroll;
    else if (item.control && !native && !this.options.interactive) item.states += pointer ? ' [cursor=pointer]' : ' [clickable]';
    if (!item.children.length) this.cost = before;
    if (!item.ref && !item.name && !item.children.length && !KEPT_WHEN_EMPTY.has(role)) return;
    // An unnamed drawing is only its content.
    if (tag === 'svg' && !item.ref && !item.name) return void siblings.push(...item.children);
    if (item.control || !this.options.interactive) this.cost += outer.indent + item.role.length + item.name.length + (item.ref ? 12 : 3);
    // One run of text shares its parent's line. Several have a line each.
    if (this.indents && item.children.length > 1) {
      for (const child of item.children) if (child.role === 'text') this.cost += scope.indent + '- text: '.length;
    }
    siblings.push(item);
  }

  /**
   * Lists the content of an element that has no line of its own. A block of plain text keeps one, for its ref.
   * @param {any} el @param {string} tag @param {CSSStyleDeclaration} style @param {Scope} scope @param {boolean} inline @param {boolean} block
   */
  visitUnlisted(el, tag, style, scope, inline, block) {
    if (block) this.endRun();
    else if (!inline || (!this.runKeepsLines && hasMarginBefore(el, style))) this.addText(el, ' ', false);
    const start = this.items.length;
    if (firstOf(el) || shadowOf(el) || tag === 'slot') this.visitChildren(el, tag, style, true, scope);
    else if (!scope.muted) this.addText(el, generatedText(el, '::before') + generatedText(el, '::after'), false);
    if (!block) return inline ? undefined : this.addText(el, ' ', false);
    this.endRun();
    const only = this.items.length === start + 1 && this.items[start];
    if (only && only.role === 'text' && (tag === 'div' || tag === 'li') && !scope.inControl && !this.options.exact) {
      this.items[start] = { source: el, role: 'generic', name: '', children: [only], ref: true, states: statesOf(el, tag, 'generic') };
    }
  }

  /** @param {any} el @param {string} tag @param {boolean} pointer @param {Scope} outer */
  isClickable(el, tag, pointer, outer) {
    if (tag === 'body' || tag === 'html') return false;
    if (tag === 'label' && el.control) return false;
    const handled = listening.has(el) || attr(el, 'onclick') !== null || attr(el, 'draggable') === 'true';
    if (!handled && (outer.inControl || !(pointer || (attr(el, 'tabindex') !== null && el.tabIndex >= 0)))) return false;
    if (!pointer && isWholePage(el)) return false;
    const box = el.getBoundingClientRect();
    return (box.width > 0 && box.height > 0) || !!el.firstElementChild || tag === 'line';
  }

  /** Gives an item its name, value, states and ref, and drops children that repeat them. @param {Item} item @param {string} tag @param {string} role @param {boolean} native */
  describe(item, tag, role, native) {
    const el = item.source;
    const plain = item.children.every((child) => child.role === 'text');
    const exact = this.options.exact;
    // A cell or a term that holds more than text is told by its children.
    const byContent = NAMED_BY_CONTENT.has(role) && (exact || native || role === 'heading' || (plain && item.children.length <= 1));
    item.name = nameOf(el, role, byContent);
    if (byContent !== NAMED_BY_CONTENT.has(role)) item.ownName = null;
    if (!exact && namedByContent) item.children = controlsAmong(item.children);
    else if (!exact && item.children[0]?.text === item.name) item.children.shift();

    item.states = statesOf(el, tag, role);
    if (FIELD_ROLES.has(role) || RANGE_ROLES.has(role) || tag === 'input') {
      const value = valueOf(el, role);
      if (isSecret(el)) item.states += value ? ' [filled]' : '';
      else if (role !== 'listbox') item.value = shorten(value, MAX_VALUE);
      if (item.value && tag !== 'select' && value.length <= MAX_VALUE) item.children = controlsAmong(item.children);
      const placeholder = !value && collapseSpaces(attr(el, 'placeholder') || '');
      if (placeholder && placeholder !== item.name) item.states += ` [placeholder=${JSON.stringify(shorten(placeholder, MAX_HINT))}]`;
    }
    if (el === this.active && el !== document.body) item.states += ' [active]';

    if ((item.control || tag === 'text') && !native && !item.name && !exact) this.nameClickable(item);
    const textOnly = plain && item.children.length > 0;
    item.ref = item.control || item.figure || ADDRESSABLE_ROLES.has(role) || (item.name ? role !== 'term' : role === 'listitem' && textOnly);
    const wordless = !isLegible(item.name) && (native || !item.children.length) && role !== 'iframe';
    if ((item.control || item.figure) && (wordless || tag === 'text')) {
      const hint = hintOf(el, role);
      if (hint) item.states += ` [hint=${JSON.stringify(hint)}]`;
    }
    if (tag === 'canvas' || (item.ref && el instanceof SVGElement && isDrawing(el.ownerSVGElement || el))) {
      const box = el.getBoundingClientRect();
      if (window === top) item.states += ` [box=${[box.x, box.y, box.width, box.height].map(Math.round)}]`;
    }
  }

  /** Names an element that only a handler or a cursor makes a control. @param {Item} item */
  nameClickable(item) {
    let only = item.children.length === 1 && item.children[0];
    // A wrapper around one control adds nothing, and neither does a block that only wraps the text.
    if (only && CONTROL_ROLES.has(only.role) && !/auto|scroll/.test(getComputedStyle(item.source).overflow) &&
      attr(item.source, 'draggable') !== 'true') return void (item.control = false);
    if (only && only.role === 'generic' && !only.children.length && !listening.has(only.source) && only.name) only = { ...only, role: 'text', text: only.name };
    if (only && only.role === 'text' && only.text.length <= MAX_NAME) {
      item.name = only.text;
      item.children = [];
    } else if (this.options.interactive) {
      item.name = shorten(collapseSpaces(readText(item.source, 200, { as: 'value' }).text), 80);
    }
    if (item.ownName !== null) item.ownName = '';
  }

  /** Lists a label in place of the control that it hides and draws. @param {any} label @param {any} control */
  addLabelAsControl(label, control) {
    this.endRun();
    const role = roleOf(control);
    const name = nameOf(label, 'generic', true) || nameOf(control, role);
    const value = control.type === 'file' ? valueOf(control, role) : '';
    this.items.push({ source: label, role, name, ownName: null, value, states: statesOf(control, tagOf(control), role), children: [], ref: true, control: true });
    const scope = { pointer: true, delegated: false, inControl: true, muted: true, nesting: 0, indent: 0 };
    this.visitChildren(label, 'label', getComputedStyle(label), true, scope);
  }

  /** @param {HTMLSelectElement} select */
  addOptions(select) {
    const options = [...select.options].filter((option) => !option.hidden);
    const all = select === this.root || this.options.query || this.options.exact;
    const ref = roleOf(select) === 'listbox';
    for (const option of all ? options : options.filter((each, i) => i < MAX_OPTIONS || each.selected)) {
      const name = shorten(collapseSpaces(option.label), MAX_NAME);
      this.items.push({ source: option, owner: select, role: 'option', name, states: statesOf(option, 'option', 'option'), children: [], ref, control: true });
    }
    const left = options.length - this.items.length;
    if (left) this.items.push({ source: select, role: 'text', name: '', text: `… ${left} more options; pass this ref as selector to list them`, children: [], control: true });
  }

  /** @param {HTMLImageElement} image */
  addAreas(image) {
    for (const area of document.querySelectorAll(`map[name="${CSS.escape(image.useMap.slice(1))}"] area[href]`)) {
      this.items.push({ source: area, owner: image, role: 'link', name: nameOf(area, 'link'), children: [], ref: true, control: true });
    }
  }
}

const POINTER_CURSORS = words('pointer grab move');

/** While a modal dialog is open the rest of the page is inert. */
function topModal() {
  const modals = [...document.querySelectorAll('dialog:modal')];
  return modals.findLast((modal) => contains(modal, focused())) || modals.pop();
}

/** @param {any} label */
const namesItsControl = (label) => !attr(label.control, 'aria-label') && !attr(label.control, 'aria-labelledby') &&
  attr(label.control, 'aria-hidden') !== 'true' && label.textContent.length <= MAX_NAME;

/** @param {Item[]} items @returns {Item[]} */
const controlsAmong = (items) => items.flatMap((item) => (item.control ? [item] : controlsAmong(item.children)));

/**
 * Whether el looks like one of the things that an ancestor's mouse handler serves: an entry, a shape or an icon.
 * @param {any} el @param {string} tag @param {CSSStyleDeclaration} style @param {boolean} block
 */
function isDelegate(el, tag, style, block) {
  if (el instanceof SVGElement) return (SVG_SHAPES.has(tag) || tag === 'text') && isDrawing(el.ownerSVGElement);
  if (el.firstElementChild) return (tag === 'li' || tag === 'td') && !el.querySelector('a, button, input, select, li, td');
  if (tag !== 'li' && tag !== 'td' && tag !== 'div' && tag !== 'span' && tag !== 'i' && tag !== 'img' && tag !== 'a') return false;
  if (el.textContent.trim()) return tag === 'li' || tag === 'td' || (isRepeated(el) && (block || !el.closest('pre, code')));
  if (el.offsetWidth < 6 || el.offsetHeight < 6) return false;
  return tag === 'img' || tag === 'td' || style.backgroundImage !== 'none' || style.content !== 'normal' ||
    style.backgroundColor !== 'rgba(0, 0, 0, 0)' || style.borderTopWidth !== '0px' || !!generatedText(el, '::before');
}

/** Whether a margin, and no space, parts el from the element before it. @param {any} el @param {CSSStyleDeclaration} style */
function hasMarginBefore(el, style) {
  const before = el.previousSibling;
  if (!before || typeOf(before) !== ELEMENT) return false;
  return parseFloat(style.marginLeft) >= 3 || parseFloat(getComputedStyle(before).marginRight) >= 3;
}

/** @param {Element} el */
function isRepeated(el) {
  return [el.previousElementSibling, el.nextElementSibling]
    .some((other) => other && tagOf(other) === tagOf(el) && (other.classList[0] === el.classList[0] || other.classList.contains(el.classList[0])));
}

/** A handler on a wrapper of the whole page closes menus or counts clicks. It makes nothing a control. @param {Element} el */
function isWholePage(el) {
  return !!el.querySelector('main, [role=main]') || (!!el.querySelector('h1, nav') && el.getElementsByTagName('*').length > 100);
}

/** Whether an svg element is larger than an icon. @param {Element} svg */
const isDrawing = (svg) => svg?.clientWidth >= 50;
/** A drawing with more parts than this is an illustration, and its parts mean nothing one by one. */
const MAX_FIGURES = 60;

/** Whether el says something that no text does: a swatch, an icon's title, an exact time or a shape. @param {any} el @param {string} tag */
function isFigure(el, tag) {
  if (SVG_SHAPES.has(tag) || tag === 'text') {
    const svg = el.ownerSVGElement;
    return tag !== 'path' && isDrawing(svg) && !nameOf(svg, 'img') && svg.getElementsByTagName('*').length <= MAX_FIGURES;
  }
  if (attr(el, 'title')) return tag === 'time' || !el.textContent.trim();
  return !firstOf(el) && !!attr(el, 'style') && !!el.style?.backgroundColor && Math.min(el.offsetWidth, el.offsetHeight) >= 6;
}

/** Where the first line of a long text ends: at a line break or a space, and never inside a character. @param {string} text */
function lineEnd(text) {
  if (text.length <= MAX_TEXT_LINE) return text.length;
  const head = text.slice(0, MAX_TEXT_LINE);
  const end = [head.lastIndexOf('\n'), head.lastIndexOf(' ')].find((at) => at > MAX_TEXT_LINE / 2);
  return end ?? (/[\ud800-\udbff]$/.test(head) ? MAX_TEXT_LINE - 1 : MAX_TEXT_LINE);
}
