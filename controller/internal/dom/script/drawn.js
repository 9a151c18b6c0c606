// The one rule of what is drawn, which snapshots, text and waits share. ARIA has no say in it.

/** A person sees it, at the most after scrolling. */
const DRAWN = 0;
/** It is laid out where its container or the page does not show it yet, as the next slide is. It is listed with a mark. */
const AWAY = 1;
/** It is transparent, folded to nothing or parked off the page. It is not listed. */
const UNSEEN = 2;

/**
 * @typedef {object} Clip The area outside which content is not shown.
 * @property {number} left @property {number} top @property {number} right @property {number} bottom
 * @property {number} outside The sight of what lies outside it.
 * @property {number} [always] The sight of all its content, when the clipping element is itself out of sight.
 *
 * @typedef {{inkless: boolean, struck: boolean, keepsSpaces: boolean, transform: string, masked: boolean}} Ink How an element's own text is drawn.
 */

/** Tags whose default style has nothing but a display, and so is known when no rule of the page's matches. */
const PLAIN_DISPLAYS = new Map([
  ...[...words('a abbr b cite code em i kbd samp small span strong sub sup time var')].map((tag) => [tag, 'inline']),
  ...[...words('article blockquote dd div dl dt h1 h2 h3 h4 h5 h6 ol p section ul')].map((tag) => [tag, 'block']),
  ['li', 'list-item'], ['tr', 'table-row'], ['td', 'table-cell'], ['th', 'table-cell'],
]);
const REPLACED_TAGS = words('audio canvas iframe img input meter object progress select textarea video');
const NEVER_DRAWN = new Set([...NEVER_CONTENT, ...words('defs symbol map mask clipPath pattern marker')]);
/** @type {(el: Element) => string[]} */ const attributeNamesOf = method(Element.prototype.getAttributeNames);
/** @type {(el: Element) => DOMRect} */ const rectOf = method(Element.prototype.getBoundingClientRect);

/** How one element is drawn. A walk hands each element's look to its children. */
class Look {
  /** Null when the survey shows that the page gives it no style that matters. @type {CSSStyleDeclaration | null} */
  style = null;
  display = 'block';
  /** It has no attribute but a class. */
  bare = true;
  /** Its content is not rendered, as in closed details. */
  closed = false;
  /** The document's style sheets alone decide how its children are drawn. */
  surveyed = false;
  /** It may have text before or after it. */
  generates = true;
  /** In a block of code, the classes of spans that are known to be drawn just as it is. @type {Map<string, boolean> | null} */
  tokens = null;
  /** @type {Ink | null} */ ink = null;
  /** Its own style draws a line through it; undefined until asked. @type {boolean | undefined} */ struck;

  /** @param {any} el @param {Look | null} outer */
  constructor(el, outer) {
    this.el = el;
    this.outer = outer;
    this.visible = outer ? outer.visible : true;
    this.pointer = outer ? outer.pointer : false;
    this.inShadow = outer ? outer.inShadow : false;
    this.sight = outer ? outer.sight : DRAWN;
    /** The least sight of all that it holds, which no descendant can escape. */
    this.veil = outer ? outer.veil : DRAWN;
    /** It or an ancestor has no opacity. */
    this.transparent = outer ? outer.transparent : false;
    /** @type {Clip} */ this.clip = outer ? outer.clip : pageClip();
  }
}

/** The page can be scrolled to anything but what lies before its start. @returns {Clip} */
function pageClip() {
  const root = document.body || document.documentElement;
  const style = getComputedStyle(root);
  const backwards = style.direction === 'rtl' || style.writingMode === 'vertical-rl';
  const { left, top } = rectOf(root);
  return {
    left: Math.min(-scrollX, left - root.scrollLeft) - (backwards ? document.documentElement.scrollWidth : 0),
    top: Math.min(-scrollY, top - root.scrollTop), right: Infinity, bottom: Infinity, outside: UNSEEN,
  };
}

/** The look of an element whose parent's is known, or null if it is not rendered. @param {any} el @param {string} tag @param {Look} outer */
function lookOf(el, tag, outer) {
  if (NEVER_DRAWN.has(tag)) return null;
  const look = new Look(el, outer);
  const host = !!shadowOf(el);
  let plain = outer.surveyed && !host && PLAIN_DISPLAYS.get(tag);
  let [classes, id] = ['', null];
  for (const name of attributeNamesOf(el)) {
    if (name === 'class') classes = attr(el, name);
    else look.bare = false;
    if (name === 'id') id = attr(el, name);
    else if (name === 'style' || name === 'hidden' || name === 'popover') plain = '';
  }
  if (survey && !look.inShadow && !host) look.generates = survey.generating.matches(el, tag, classes, id);
  // Highlighted code has thousands of tokens. With no survey, one answers for all of its class.
  const token = !survey && outer.tokens && tag === 'span' && look.bare && !host ? outer.tokens.get(classes) : undefined;
  if (token) return Object.assign(look, { display: 'inline', generates: false, tokens: outer.tokens });
  if (plain && !survey.styled.matches(el, tag, classes, id)) {
    look.display = plain;
    look.surveyed = true;
    look.pointer ||= tag === 'a' && attr(el, 'href') !== null;
    if (plain !== 'inline' && look.clip.outside === AWAY) look.sight = Math.max(look.veil, sightWithin(el, rectOf(el), look.clip));
    return look;
  }

  const boxed = hasBox(el);
  const style = (look.style = getComputedStyle(el));
  const display = (look.display = style.display);
  // An SVG group that is not displayed keeps a box.
  if (display === 'none' || (!boxed && (outer.closed || (display !== 'contents' && tag !== 'option' && tag !== 'optgroup')))) return null;
  look.visible = style.visibility === 'visible';
  look.pointer = POINTER_CURSORS.has(style.cursor);
  look.inShadow ||= host;
  if (boxed && !look.transparent && (Number(style.opacity) <= 0.01 || (display !== 'inline' && style.filter === 'opacity(0)')) && !isAppearing(el)) {
    // Pages fade their lower parts in as these are scrolled to.
    const awaited = display !== 'inline' && /static|relative/.test(style.position) && rectOf(el).top > innerHeight * 0.9 && !isControl(el);
    look.transparent = !awaited;
    look.veil = Math.max(look.veil, awaited ? AWAY : UNSEEN);
  }
  if (boxed && display !== 'inline' && tag !== 'html' && tag !== 'body') {
    look.closed = (tag === 'details' && !el.open) || style.contentVisibility === 'hidden';
    if (!el.ownerSVGElement) place(look, tag);
  }
  if (tag === 'iframe' && Math.min(el.offsetWidth, el.offsetHeight) <= 1) look.veil = UNSEEN;
  look.sight = Math.max(look.sight, look.veil);
  look.closed ||= REPLACED_TAGS.has(tag) && (tag !== 'object' || !firstOf(el));
  look.surveyed = !!survey && !look.inShadow && !look.closed && el instanceof HTMLElement && tag !== 'object' &&
    !/flex|grid|box|contents/.test(display);
  if (!survey && tag === 'pre' && !/flex|grid/.test(display)) look.tokens = tokensOf(look);
  else if (outer.tokens && display === 'inline' && look.bare && !host && isLike(look, outer)) {
    look.tokens = outer.tokens;
    if (token === undefined && tag === 'span') outer.tokens.set(classes, !drawsAround(el));
  }
  return look;
}

/** For one reading, by the classes of a block of code and of what holds it. @type {Map<string, Map<string, boolean>>} */
const plainTokens = new Map();

/** @param {Look} pre */
function tokensOf({ el, outer }) {
  const key = `${attr(el, 'class')} < ${outer.el && attr(outer.el, 'class')}`;
  if (knownLooks && !plainTokens.has(key)) plainTokens.set(key, new Map());
  return plainTokens.get(key) ?? null;
}

/** @param {Look} look @param {Look} outer */
const isLike = (look, outer) => look.visible && outer.visible && look.sight === DRAWN && outer.sight === DRAWN && look.pointer === outer.pointer &&
  JSON.stringify(inkOf(look)) === JSON.stringify(inkOf(outer));
/** @param {Element} el */
const drawsAround = (el) => ['::before', '::after'].some((pseudo) => getComputedStyle(el, pseudo).content !== 'none');

const POINTER_CURSORS = words('pointer grab move');

/** Works out whether a box is in sight, and what it clips. @param {Look} look @param {string} tag */
function place(look, tag) {
  const { el, style } = look;
  const position = style.position;
  const rect = rectOf(el);
  const lifted = position === 'absolute' || position === 'fixed';
  let sight;
  if (lifted) {
    // It escapes the clips of what lies between it and its containing block.
    let holder = look.outer;
    for (const block = el.offsetParent; holder.outer && holder.el !== block; ) holder = holder.outer;
    look.clip = holder.clip;
    if (position === 'fixed' && !holder.outer) {
      // On a page that is zoomed in, fixed boxes lie in more than is on screen.
      const { width, height, scale } = visualViewport;
      const [right, bottom] = scale === 1 ? [width, height] : [Math.max(innerWidth, width * scale), Math.max(innerHeight, height * scale)];
      sight = sightWithin(el, rect, { left: 0, top: 0, right: Math.floor(right), bottom: Math.floor(bottom), outside: UNSEEN });
      look.clip = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity, outside: UNSEEN, always: sight };
    }
  }
  sight ??= sightWithin(el, rect, look.clip);
  // What is parked this far off is not the next slide.
  if (sight === AWAY && lifted && (parseFloat(style.left) <= -999 || parseFloat(style.top) <= -999)) sight = UNSEEN;
  const flattened = (!rect.width && el.offsetWidth > 0) || (!rect.height && el.offsetHeight > 0);
  if ((flattened || isCutAway(style, lifted)) && !isAppearing(el)) look.veil = UNSEEN;
  if (!REPLACED_TAGS.has(tag) && style.overflow !== 'visible' && !look.display.startsWith('table-row')) {
    const [across, down] = [style.overflowX, style.overflowY];
    const shut = (across !== 'visible' && Math.min(rect.width, el.clientWidth) <= 1) || (down !== 'visible' && Math.min(rect.height, el.clientHeight) <= 1);
    if (shut) sight = UNSEEN;
    look.clip = sight ? { ...look.clip, always: sight } : clipOf(el, rect, across, down, look.clip);
  }
  if (sight && !look.outer.sight && isAppearing(el)) {
    sight = DRAWN;
    look.clip = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity, outside: UNSEEN };
  }
  look.sight = sight;
}

/** @param {any} el @param {DOMRect} rect @param {string} across @param {string} down @param {Clip} outer @returns {Clip} */
function clipOf(el, rect, across, down, outer) {
  const clip = { ...outer };
  // A window-high box with hidden overflow is a page that scrolls by script.
  const scrolls = [across, rect.height > innerHeight * 0.8 && down === 'hidden' && el.scrollHeight > rect.height + 1 ? 'auto' : down];
  scrolls.forEach((overflow, axis) => {
    const [start, end] = axis ? ['top', 'bottom'] : ['left', 'right'];
    if (overflow === 'auto' || overflow === 'scroll') {
      clip[start] = rect[start] - (axis ? el.scrollHeight : el.scrollWidth);
      clip[end] = Infinity;
    } else if (overflow !== 'visible') {
      clip[start] = Math.max(clip[start], rect[start]);
      clip[end] = Math.min(clip[end], rect[end]);
      clip.outside = AWAY;
    }
  });
  return clip;
}

/** @param {any} el @param {DOMRect} rect @param {Clip} clip */
function sightWithin(el, rect, clip) {
  if (clip.always) return clip.always;
  // What overflows an element may be in sight when its own box is not.
  const before = (rect.right <= clip.left && rect.left < clip.left && rect.left + el.scrollWidth <= clip.left + 1) ||
    (rect.bottom <= clip.top && rect.top < clip.top && rect.top + el.scrollHeight <= clip.top + 1);
  const after = (rect.left >= clip.right && rect.width > 0) || (rect.top >= clip.bottom && rect.height > 0);
  return !before && !after ? DRAWN : clip.outside;
}

/** Whether clip or clip-path leaves nothing. @param {CSSStyleDeclaration} style */
function isCutAway(style, lifted = style.position === 'absolute') {
  if (/^(inset\((?:[5-9]\d|100)%|inset\(.*\b100%|circle\(0(px|%)|polygon\((0(px|%) 0(px|%)(, |\)))+$)/.test(style.clipPath)) return true;
  const edges = lifted && style.clip.match(/-?[\d.]+(?=px)/g);
  return edges?.length === 4 && (edges[1] - edges[3] <= 1 || edges[2] - edges[0] <= 1);
}

/** Whether el is at the start of a short animation, as a dialog is just after the click that opens it. @param {Element} el */
const isAppearing = (el) => Element.prototype.getAnimations.call(el).some((animation) =>
  animation.playState === 'running' && Number(animation.effect.getComputedTiming().endTime) - Number(animation.currentTime) < 1500);

/** Whether text in this style leaves no mark. @param {any} el @param {CSSStyleDeclaration} style */
function isInkless(el, style) {
  if (style.fontSize === '0px' || parseFloat(style.textIndent) <= -999) return true;
  if (!/^rgba\(.*, 0\)$|\/ 0\)$/.test(style.webkitTextFillColor) || el instanceof SVGElement) return false;
  return style.textShadow === 'none' && style.webkitTextStrokeWidth === '0px' && !style.backgroundClip.includes('text') &&
    !closest(el, (up) => getComputedStyle(up).backgroundClip.includes('text'));
}

/** @param {Look} look @returns {Ink} */
function inkOf(look) {
  if (look.ink) return look.ink;
  let styled = look;
  while (!styled.style && !styled.ink) styled = styled.outer;
  // The survey does not look for the rules that give text its size or its colour back.
  if (styled !== look && !inkOf(styled).inkless) return (look.ink = styled.ink);
  const style = look.style ?? getComputedStyle(look.el);
  return (look.ink = {
    inkless: isInkless(look.el, style), struck: isStruck(look), keepsSpaces: style.whiteSpaceCollapse !== 'collapse', transform: style.textTransform,
    masked: style.webkitTextSecurity !== 'none',
  });
}

/** A line through an element goes through its descendants too, but for those that make a box of their own. @param {Look} look */
function isStruck(look) {
  for (let up = look; up.outer; up = up.outer) {
    if (up.ink) return up.ink.struck;
    if (up.style && (up.struck ??= up.style.textDecorationLine.includes('line-through') || tagOf(up.el) === 'del')) return true;
    if (up.display.startsWith('inline-')) break;
  }
  return false;
}

/** The look of what holds el. Null if that is not rendered. @param {any} el @returns {Look | null} */
function lookAround(el) {
  const ancestors = [];
  let up = parentOf(el);
  for (; up && !knownLooks?.has(up); up = parentOf(up)) ancestors.push(up);
  let look = up ? knownLooks.get(up) : new Look(null, null);
  for (const ancestor of ancestors.reverse()) {
    look &&= lookOf(ancestor, tagOf(ancestor), look);
    knownLooks?.set(ancestor, look);
  }
  return look;
}

/** The looks of ancestors, while whileStill runs. @type {Map<Element, Look | null> | null} */
let knownLooks = null;

/** Runs a reading of many elements, during which the page cannot change. @template T @param {() => T} read */
function whileStill(read) {
  knownLooks = new Map();
  try {
    return read();
  } finally {
    plainTokens.clear();
    ordinals.clear();
    displacedCells.clear();
    survey = counting = knownLooks = null;
  }
}

/** @param {any} el */
function lookAt(el) {
  const outer = lookAround(el);
  return outer && lookOf(el, tagOf(el), outer);
}

/** Whether a field that cannot be seen takes the input for something that the page draws in its place. @param {Look} look */
function standsIn(look) {
  const { el, outer } = look;
  if (!(is(el, 'input, select, textarea') || el.editContext) || attr(el, 'aria-hidden') === 'true') return false;
  if (outer.sight === DRAWN && look.transparent) return true;
  const wrapper = outer.sight === DRAWN || (outer.outer?.sight === DRAWN && rectOf(outer.el).width <= 1);
  if (wrapper && (/^(checkbox|radio|file|range)$/.test(el.type) || attr(el, 'role') || el === focused())) return true;
  return [editorAround(el), ...labelsOf(el)].some((surface) => surface && !contains(el, surface) && isDrawn(surface));
}

/** Whether a person sees el. @param {any} el */
function isDrawn(el) {
  const look = lookAt(el);
  return !!look?.visible && (look.sight === DRAWN || standsIn(look));
}

/** Whether the text directly inside an element is drawn, here or out of view. @param {Look} look */
const showsText = (look) => look.visible && !look.closed && look.sight !== UNSEEN && !inkOf(look).inkless;

/** Whether an element is worth asking for ::before and ::after. @param {Look} look @param {string} tag */
const mayDrawAround = (look, tag) => look.generates && look.sight !== UNSEEN && !REPLACED_TAGS.has(tag);

const PHRASE_TAGS = words('a abbr b code del em font i ins mark s small span strong sub sup time u');

/**
 * How an element parts its text from its neighbours': 'line' for a block, 'box' where only the layout can tell, or ''.
 * @param {Look} look @param {string} tag
 */
function edgeOf(look, tag) {
  const display = look.display;
  if (display === 'inline') return tag === 'text' ? 'line' : REPLACED_TAGS.has(tag) || tag === 'svg' || tag === 'tspan' ? 'box' : '';
  if (display === 'contents' || display === 'ruby') return '';
  if (display.startsWith('inline') || (display.includes('math') && (tag !== 'math' || display === 'math')) || display === 'ruby-text') return 'box';
  // The words of a flex row are blocks to CSS, and one line to a reader.
  const inRow = PHRASE_TAGS.has(tag) && look.outer.display.endsWith('flex') && look.outer.style.flexDirection.startsWith('row');
  return inRow ? 'box' : 'line';
}
