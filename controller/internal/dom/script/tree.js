// The flat tree: the DOM as it is rendered, through shadow roots and slots.
//
// The files of this folder are joined, in the order that document.go gives, into one function that runs in an isolated
// world. That world has prototypes of its own, so the page's overrides do not reach it.

// A form's fields shadow its properties in every world (<input name="parentNode">), so walks use the prototype's own.
const getter = (/** @type {object} */ proto, /** @type {string} */ name) =>
  Function.prototype.call.bind(Object.getOwnPropertyDescriptor(proto, name).get);
/** @type {(node: Node) => any} */ const firstOf = getter(Node.prototype, 'firstChild');
/** @type {(node: Node) => any} */ const nextOf = getter(Node.prototype, 'nextSibling');
/** @type {(node: Node) => any} */ const domParentOf = getter(Node.prototype, 'parentNode');
/** @type {(el: Element) => string} */ const tagOf = getter(Element.prototype, 'localName');
/** @type {(node: Node) => number} */ const typeOf = getter(Node.prototype, 'nodeType');
/** @type {(el: Element) => ShadowRoot} */ const openRootOf = getter(Element.prototype, 'shadowRoot');
const method = (/** @type {Function} */ fn) => Function.prototype.call.bind(fn);
/** @type {(el: Element, name: string) => string | null} */ const attr = method(Element.prototype.getAttribute);
/** @type {(el: Element, selector: string) => boolean} */ const is = method(Element.prototype.matches);
/** @type {(el: Element) => boolean} */ const hasBox = method(Element.prototype.checkVisibility);
/** @type {(node: Node) => Node} */ const rootOf = method(Node.prototype.getRootNode);

// A world has one object for each node, with the prototypes of the frame that first asked for it, which need not be the
// node's own. So in this world `instanceof` goes by the name of an interface, whichever frame the prototype is from.
/** @type {WeakMap<object, Set<string>>} */ const interfacesByPrototype = new WeakMap();
/** @this {Function} @param {any} value */
function implementsInterface(value) {
  const prototype = value && typeof value === 'object' && Object.getPrototypeOf(value);
  if (!prototype) return false;
  let names = interfacesByPrototype.get(prototype);
  if (!names) {
    interfacesByPrototype.set(prototype, (names = new Set()));
    for (let up = prototype; up; up = Object.getPrototypeOf(up)) names.add(up[Symbol.toStringTag]);
  }
  return names.has(this.name);
}
for (const base of [EventTarget, Event, CSSRule, DOMException]) {
  Object.defineProperty(base, Symbol.hasInstance, { value: implementsInterface, configurable: true });
}

const ELEMENT = 1;
const TEXT = 3;
/** A snapshot marks deeper nesting and lists it as plain text, which keeps every walk within the stack. */
const MAX_NESTING = 800;

const words = (/** @type {string} */ list) => new Set(list.split(' '));
// Single spaces are left alone, so that most text needs no copy.
const collapseSpaces = (/** @type {string} */ text) => text.replace(/[ \t\n\r\f\u00a0\u200b]{2,}|[\t\n\r\f\u00a0\u200b]/g, ' ').trim();
const shorten = (/** @type {string} */ text, /** @type {number} */ max) =>
  text.length > max ? text.slice(0, max - 1).toWellFormed() + '…' : text;

/** A failure that the agent can act on. Waiting may cure the kinds `missing` and `retry`. */
class Refusal extends Error {
  /**
   * @param {'stale' | 'invalid' | 'missing' | 'retry' | 'failed'} kind
   * @param {string} message Our own words.
   * @param {string} [pageText] Detail that the page supplied, which a model is told not to trust.
   */
  constructor(kind, message, pageText) {
    super(message);
    this.kind = kind;
    this.pageText = pageText;
  }
}

/** Closed shadow roots, which only CDP can hand over. @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();

/** @param {Element} el @returns {ShadowRoot | undefined} */
const shadowOf = (el) => openRootOf(el) || closedRoots.get(el);

/** @param {Element} el @returns {any[]} */
function childrenOf(el) {
  if (el instanceof HTMLSlotElement) {
    const assigned = el.assignedNodes();
    if (assigned.length) return assigned;
  }
  const children = [];
  for (let child = firstOf(shadowOf(el) || el); child; child = nextOf(child)) children.push(child);
  return children;
}

/** @param {any} node @returns {any} */
function parentOf(node) {
  const parent = domParentOf(node);
  if (!parent) return null;
  if (parent instanceof ShadowRoot) return parent.host;
  if (typeOf(parent) !== ELEMENT) return null;
  if (openRootOf(parent)) return node.assignedSlot || parent;
  const closed = closedRoots.get(parent);
  return (closed && [...closed.querySelectorAll('slot')].find((slot) => slot.assignedNodes().includes(node))) || parent;
}

/** The nearest of el and its ancestors that passes. @param {any} el @param {(el: any) => unknown} test */
function closest(el, test) {
  for (; el; el = parentOf(el)) if (test(el)) return el;
  return null;
}

/** @param {Node} outer @param {Node} inner */
const contains = (outer, inner) => !!closest(inner, (el) => el === outer);

/** Whether el takes part in layout. It may still be transparent or `visibility: hidden`. @param {Element} el */
function isRendered(el) {
  // What is in an SVG group that is not displayed keeps a box.
  if (hasBox(el)) return !(el instanceof SVGElement && closest(el, (up) => getComputedStyle(up).display === 'none'));
  const parent = parentOf(el);
  if (el instanceof HTMLOptionElement || el instanceof HTMLAreaElement) return !!parent && isRendered(parent);
  return getComputedStyle(el).display === 'contents' && !!parent && isRendered(parent);
}

/** @param {Element} el */
const isVisible = (el) => isRendered(el) && getComputedStyle(el).visibility === 'visible';

/** The element that has the keyboard, inside shadow roots too. */
function focused() {
  /** @type {any} */ let el = document.activeElement;
  for (let inner; el && (inner = shadowOf(el)?.activeElement); ) el = inner;
  return el;
}

/** The elements that an attribute such as aria-labelledby names. @param {Element} el @param {string} name */
function referenced(el, name) {
  const ids = attr(el, name);
  if (!ids) return [];
  const root = /** @type {Document} */ (el.getRootNode());
  return ids.trim().split(/\s+/).map((id) => root.getElementById(id)).filter(Boolean);
}

/** Calls visit for root and each element under it, in shadow roots too. @param {any} root @param {(el: any) => void} visit */
function eachElement(root, visit) {
  const enter = (/** @type {Element} */ el) => {
    visit(el);
    const shadow = shadowOf(el);
    if (shadow) eachElement(shadow, visit);
  };
  if (typeOf(root) === ELEMENT) enter(root);
  for (const el of root.querySelectorAll('*')) enter(el);
}

/**
 * querySelectorAll for a list of simple selectors. The browser finds a tag, or one attribute, much faster than it does a list.
 * @param {string} list Such as `main, dialog[open], [role=main]`.
 * @returns {any[]}
 */
function findEach(list) {
  const found = new Set(list.split(', ').flatMap((selector) => {
    const tag = /^[a-z]+/.exec(selector)?.[0];
    return tag ? [...document.getElementsByTagName(tag)].filter((el) => is(el, selector)) : [...document.querySelectorAll(selector)];
  }));
  return [...found].sort((a, b) => (Node.prototype.compareDocumentPosition.call(a, b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
}

const BUILT_IN_HOSTS = words('article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span');
/** Asking CDP about an element costs time, so only this many that show no sign of a closed root are asked about. */
const MAX_UNHINTED_PROBES = 300;
/** What each element looked like when CDP was last asked about it. @type {WeakMap<Element, number>} */
const probed = new WeakMap();

/** Collects the elements that may have a closed shadow root which we do not know yet. */
class ClosedRootCandidates {
  /** @type {Element[]} */ list = [];
  unhinted = 0;

  /** @param {Element} el @param {string} tag */
  consider(el, tag) {
    const custom = tag.includes('-');
    if ((!custom && !BUILT_IN_HOSTS.has(tag)) || shadowOf(el)) return;
    // A root can be attached at any time. A host that gains one is upgraded or changes size, so it is asked about again.
    let look = -1;
    if (custom) look = is(el, ':defined') ? 1 + el.getBoundingClientRect().height : 0;
    else if (showsNoChild(el)) look = el.getBoundingClientRect().height || -1;
    if (look === -1 && ++this.unhinted > MAX_UNHINTED_PROBES) return;
    if (probed.get(el) === look) return;
    probed.set(el, look);
    this.list.push(el);
  }
}

/** Whether el's light children are blank or left out of the flat tree, as a shadow root leaves them. @param {Element} el */
function showsNoChild(el) {
  for (let child = firstOf(el); child; child = nextOf(child)) {
    if (typeOf(child) === ELEMENT) return !hasBox(child) && getComputedStyle(child).display === '';
    if (typeOf(child) === TEXT && child.data.trim()) return false;
  }
  // Highlighted code is full of spans that hold one space.
  return !firstOf(el) || tagOf(el) !== 'span';
}
