// Accessible names, as Chromium computes them, and hints for controls that have none.

const MAX_NAME = 300;
const NEVER_CONTENT = words('script style noscript template head title desc metadata datalist');
/** Containers whose content is no part of the name of what holds them. */
const CLOSED_TO_NAMES = words('alert alertdialog application article banner combobox complementary dialog document feed ' +
  'figure form grid group iframe img listbox log main menu menubar navigation radiogroup search status tablist tabpanel ' +
  'timer toolbar tree treegrid');
const BUTTON_DEFAULTS = new Map([['submit', 'Submit'], ['reset', 'Reset'], ['image', 'Submit'], ['file', 'Choose File']]);
const CAPTION_TAGS = new Map([['fieldset', 'legend'], ['table', 'caption']]);

/**
 * @typedef {object} Naming The state of one computation.
 * @property {Set<Element>} seen
 * @property {boolean} [referenced] Inside the target of aria-labelledby.
 * @property {boolean} [hidden] That target is hidden, so hidden content counts.
 */

/** Whether the last name that nameOf gave was the element's own content. */
let namedByContent = false;

/** Labels by control, for one call. `el.labels` searches the whole document for each. @type {Map<Node, Map<Element, Element[]>>} */
const labelIndex = new Map();

/** @param {Element} el @returns {any[]} */
function labelsOf(el) {
  if (!('labels' in el)) return [];
  const root = /** @type {Document} */ (el.getRootNode());
  let index = labelIndex.get(root);
  if (!index) {
    labelIndex.set(root, (index = new Map()));
    for (const label of root.querySelectorAll('label')) {
      const control = label.control;
      if (control) index.set(control, [...(index.get(control) || []), label]);
    }
  }
  return index.get(el) || [];
}

/** @param {any} el @param {string} role @param {boolean} [byContent] */
function nameOf(el, role, byContent = NAMED_BY_CONTENT.has(role)) {
  const naming = { seen: new Set([el]) };
  let name = collapseSpaces(givenName(el, tagOf(el), naming));
  namedByContent = false;
  if (!name && byContent) {
    name = collapseSpaces(contentName(el, naming, 0));
    namedByContent = !!name && name.length <= MAX_NAME;
  }
  name ||= collapseSpaces(attr(el, 'title') || '');
  if (!name && FIELD_ROLES.has(role)) name = collapseSpaces(attr(el, 'placeholder') || attr(el, 'aria-placeholder') || '');
  return shorten(name, MAX_NAME);
}

/** The name from ARIA, a label or the element's own attributes. @param {any} el @param {string} tag @param {Naming} naming */
function givenName(el, tag, naming) {
  if (!naming.referenced && attr(el, 'aria-labelledby')) {
    const name = referenced(el, 'aria-labelledby').map((label) => {
      const seen = new Set(label === el ? [] : [el]);
      return partName(label, { seen, referenced: true, hidden: !isVisible(label) || attr(label, 'aria-hidden') === 'true' }, 0);
    }).join(' ');
    if (name.trim()) return name;
  }
  const label = attr(el, 'aria-label');
  if (label?.trim()) return label;
  const labelled = labelsOf(el).map((each) => partName(each, naming, 0)).join(' ');
  if (labelled.trim()) return labelled;
  switch (tag) {
    case 'input':
      if (el.type === 'file') return el.multiple ? 'Choose Files' : 'Choose File';
      if (el.type === 'image') return attr(el, 'alt') || attr(el, 'value') || attr(el, 'title') || 'Submit';
      return INPUT_ROLES.get(el.type) === 'button' ? attr(el, 'value') ?? BUTTON_DEFAULTS.get(el.type) ?? '' : '';
    case 'img':
    case 'area':
      return attr(el, 'alt') || '';
    case 'option':
    case 'optgroup':
      return el.label;
  }
  const caption = el instanceof SVGElement ? 'title' : CAPTION_TAGS.get(tag);
  const child = caption && el.querySelector(':scope > ' + caption);
  if (!child) return tag === 'table' ? attr(el, 'summary') || '' : '';
  return caption === 'title' ? child.textContent : partName(child, naming, 0);
}

/** What el adds to the name of another element. @param {any} el @param {Naming} naming @param {number} depth @returns {string} */
function partName(el, naming, depth) {
  const tag = tagOf(el);
  if (naming.seen.has(el) || NEVER_CONTENT.has(tag) || depth > MAX_NESTING) return '';
  if (tag === 'br') return ' ';
  naming.seen.add(el);
  const style = getComputedStyle(el);
  const display = style.display;
  if (!naming.hidden && (display === 'none' || attr(el, 'aria-hidden') === 'true')) return '';
  const gap = display === 'inline' || display === 'contents' ? '' : ' ';
  if (!naming.hidden && style.visibility !== 'visible') return gap;
  const role = roleOf(el, tag);
  if (FIELD_ROLES.has(role) && !isEditingHost(el)) {
    const value = isSecret(el) ? '' : valueOf(el, role);
    if (value) return ` ${value} `;
  }
  const given = role === 'none' ? '' : givenName(el, tag, naming);
  if (given.trim()) return ` ${given} `;
  const closed = tag === 'textarea' || tag === 'select' || (!naming.referenced && CLOSED_TO_NAMES.has(role) && tag !== 'svg');
  const content = closed ? '' : contentName(el, naming, depth + 1, style);
  if (content.trim()) return gap + content + gap;
  const title = (role !== 'generic' || naming.referenced) && attr(el, 'title');
  return title ? ` ${title} ` : content + gap;
}

/** @param {any} el @param {Naming} naming @param {number} depth @param {CSSStyleDeclaration} [style] */
function contentName(el, naming, depth, style = getComputedStyle(el)) {
  const generates = mayGenerateText(el);
  let name = generates ? generatedText(el, '::before') : '';
  for (const child of childrenOf(el)) {
    const type = typeOf(child);
    if (type === TEXT) name += transformed(child.data, style.textTransform);
    else if (type === ELEMENT) name += partName(child, naming, depth);
    if (name.length > MAX_NAME * 4 && collapseSpaces(name).length > MAX_NAME) return name;
  }
  return generates ? name + generatedText(el, '::after') : name;
}

/** @param {string} text @param {string} transform */
function transformed(text, transform) {
  if (transform === 'uppercase') return text.toUpperCase();
  if (transform === 'lowercase') return text.toLowerCase();
  return transform === 'capitalize' ? text.replace(/(?<![\p{L}\p{N}'’])\p{Ll}/gu, (c) => c.toUpperCase()) : text;
}

/** @param {any} el @param {string} name */
function descriptionOf(el, name) {
  const described = referenced(el, 'aria-describedby')
    .map((each) => partName(each, { seen: new Set(), referenced: true, hidden: !isVisible(each) }, 0)).join(' ');
  const description = collapseSpaces(described || attr(el, 'aria-description') || attr(el, 'title') || '');
  return description === name ? '' : shorten(description, MAX_NAME);
}

const MAX_HINT = 60;
const SVG_SHAPES = words('circle ellipse line path polygon polyline rect');
/** Whether a name tells a reader anything. An icon font's glyph does not. */
const isLegible = (/** @type {string} */ name) => /[^\s\p{Co}]/u.test(name);

/** What the markup and the surroundings say of a control that has no name. @param {any} el @param {string} role */
function hintOf(el, role) {
  const tag = tagOf(el);
  if (SVG_SHAPES.has(tag) || tag === 'text') {
    const style = getComputedStyle(el);
    const colour = colourName(style.fill === 'none' ? style.stroke : style.fill);
    // A shape's group often says what it is for, and its last class is the most particular.
    const group = parentOf(el);
    const clues = [el, ...(tagOf(group) === 'g' && group.childElementCount <= 2 ? [group] : [])]
      .flatMap((each) => (attr(each, 'class') ? markupClues(each).slice(-1) : []));
    const telling = tellingClues(clues);
    return shorten([tag, ...(telling.length && colour.includes('(') ? [] : [colour]), ...telling].join(' '), MAX_HINT);
  }
  const ticked = role === 'checkbox' || role === 'radio' || role === 'switch';
  if (ticked || FIELD_ROLES.has(role)) {
    const beside = textBeside(el, ticked) || (ticked ? textBeside(el, false) : '');
    const key = attr(el, 'name') || attr(el, 'id') || '';
    return shorten(beside.toLowerCase().includes(key.toLowerCase()) ? beside : beside ? `${beside} (${key})` : key, MAX_HINT);
  }
  const icon = el.querySelector('img, use, [class]');
  const clues = tellingClues([...markupClues(el), ...(icon ? markupClues(icon) : [])]);
  if (role === 'link' && !clues.length) clues.push(attr(el, 'href') || '');
  const colour = el.style?.backgroundColor ? colourName(getComputedStyle(el).backgroundColor) : '';
  const place = el.style?.left.endsWith('%') ? `at ${Math.round(parseFloat(el.style.left))}%` : '';
  return shorten(collapseSpaces([colour, ...clues, place].join(' ')), MAX_HINT);
}

const ICON_CLASS = /^(fa|octicon|bi|icons?|glyphicon|mdi|anticon|lucide|codicon|ti|ri|pi)-(?!solid|regular|light|fw|lg|sm|only|button)/;
const STYLE_CLASS = /^(ui|icon|svg|btn|button|fa[bsr]?|item|small|tiny|mini|large|compact|basic|top|right|left|bottom|flex|block)$/;

/** The two clues that say most, or an icon's name alone, with the element's id if it is short. @param {string[]} all */
function tellingClues(all) {
  const clues = [...new Set(all)].filter((clue) => !all.some((other) => other !== clue && other.includes(clue)));
  const icon = clues.find((clue) => ICON_CLASS.test(clue));
  const particular = clues.filter((clue) => !STYLE_CLASS.test(clue) && clue !== icon);
  if (icon) return [...particular.slice(0, 1).filter((clue) => clue.length <= 20), icon];
  const left = particular.length ? particular : clues;
  return left.length > 2 ? [left[0], left.at(-1)] : left;
}

/** @param {Element} el */
function markupClues(el) {
  const source = attr(el, 'src') || (tagOf(el) === 'use' && (attr(el, 'href') || attr(el, 'xlink:href'))) || '';
  const file = source.startsWith('data:') ? '' : source.split('?')[0].split(/[/#]/).pop();
  const classes = (attr(el, 'class') || '').split(/\s+/).filter((name) => !/\d|:|^ui-(corner|state|widget)/.test(name));
  return [attr(el, 'title'), attr(el, 'data-testid'), attr(el, 'id'), file, ...classes].filter(Boolean);
}

/** The text next to a field, where a page puts a label that it does not tie to the field. @param {any} el @param {boolean} after */
function textBeside(el, after) {
  for (let level = 0; el && level < 3; level++, el = parentOf(el)) {
    let node = el;
    for (let step = 0; step < 4 && (node = after ? node.nextSibling : node.previousSibling); step++) {
      if (typeOf(node) === ELEMENT && (isControl(node) || node.querySelector('input, select, textarea, button'))) return '';
      const text = collapseSpaces(typeOf(node) === TEXT ? node.data : (typeOf(node) === ELEMENT && isVisible(node) && node.innerText) || '');
      if (text) return text.length > MAX_HINT ? '' : text;
    }
  }
  return '';
}

const COLOUR_NAMES = new Map(Object.entries({
  '0, 0, 0': 'black', '255, 255, 255': 'white', '128, 128, 128': 'gray', '255, 0, 0': 'red', '0, 128, 0': 'green',
  '0, 0, 255': 'blue', '255, 255, 0': 'yellow', '255, 0, 255': 'magenta', '0, 255, 255': 'cyan', '0, 255, 0': 'lime',
  '255, 165, 0': 'orange', '128, 0, 128': 'purple', '255, 192, 203': 'pink', '165, 42, 42': 'brown', '128, 128, 0': 'olive',
}));

/** @param {string} colour A computed colour. */
const colourName = (colour) => COLOUR_NAMES.get(colour.slice(4, -1)) || colour.replaceAll(' ', '');

/** A few words by which an error names an element. @param {any} el */
function describe(el) {
  const role = roleOf(el);
  const id = attr(el, 'id');
  const classes = (attr(el, 'class') || '').split(/\s+/).filter(Boolean).slice(0, 2);
  const markup = shorten(tagOf(el) + (id ? '#' + id : classes.map((name) => '.' + name).join('')), MAX_HINT);
  const name = shorten(nameOf(el, role, !FIELD_ROLES.has(role)), MAX_HINT);
  return `<${markup}>` + (name ? ' ' + JSON.stringify(name) : '');
}
