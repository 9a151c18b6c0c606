// Says what an outline says in fewer lines, for a model, which pays for each character.

/** These only wrap their content, whatever their name. */
const FRAMING_ROLES = words('banner code complementary contentinfo feed main menubar rowgroup search tablist tabpanel toolbar');
/** These do so unless they have a name, and several lines for it to group. */
const WRAPPER_ROLES = words('article blockquote caption definition figure form generic group heading img list navigation paragraph region separator term');
/** These keep their ref, as does whatever can be operated. */
const TERSE_REF_ROLES = words('iframe canvas video audio dialog alertdialog table grid treegrid');
/** An icon with such a hint does something other than what it stands in. */
const OWN_ACTION = /close|remove|delete|clear|toggle|expand|collapse|arrow|caret|chevron|check|menu|more|edit|trash|plus|add|star|like|send|play|next|prev/i;
/** Those with these hints only frame the content. */
const TRIM_HINT = /hint="[^"]*(separator|scrollbar|splitter|resiz|fade|shade)/i;
const MAX_JOINED_TEXT = 300;
const MAX_INLINE_OPTIONS = 12;
/** More wordless shapes in a row than this are a picture. */
const MAX_LIKE_SHAPES = 12;
/** More than this, if they have one size and lie in a row, are a legend. */
const MAX_SWATCHES = 5;
/** A longer heading does not repeat the controls at its end. */
const SHORT_HEADING = 40;
const MAX_ICON_WIDTH = 32;

/** @param {Item[]} items @param {boolean} folds @param {boolean} joins @returns {Item[]} */
function tersely(items, folds, joins) {
  const apart = withoutRepeats(items.flatMap((item) => terseItem(item, folds, joins)));
  const lines = joins ? joinTexts(apart) : apart;
  return folds && lines.length > MAX_SWATCHES ? foldShapes(lines) : lines;
}

/** @param {Item} item @param {boolean} folds @returns {Item[]} */
function terseItem(item, folds, joins = true) {
  if (item.role === 'text' || item.opens) return [item];
  if (item.states.includes('[invisible]') && item.role === 'link' && /^#\w/.test(attr(item.source, 'href')) && !/^(?!skip|jump)\p{L}/iu.test(item.name)) {
    return []; // A heading's anchor, or a skip link.
  }
  item.states = item.states.replace(/ \[level=\d+\]| \[hint="text [^"]*"\]/, '');
  if (item.states.includes('[hint=') && !FIELD_ROLES.has(item.role) && !CHECKABLE_ROLES.has(item.role)) shortenHint(item);
  // These go without saying. A change needs them, to tell that a list has closed.
  if (folds && item.role === 'combobox') item.states = item.states.replace(' [collapsed]', '');
  if (folds && item.role === 'menuitem' && item.source.closest('[role=menu], [role=menubar]')?.role === 'menubar') item.states = item.states.replace(' [haspopup]', '');
  item.ref = TERSE_REF_ROLES.has(item.role) || (item.ref && (item.control || (item.figure && item.role !== 'img')));
  if (item.role === 'row') return terseRow(item, folds);
  if (item.role === 'combobox' && tagOf(item.source) === 'select') return [inlineOptions(item, folds)];
  const guessed = !CONTROL_ROLES.has(item.role) && !TERSE_REF_ROLES.has(item.role) && !item.states.includes('[scroll=');
  const plain = item.children.length === 1 && item.children[0].role === 'text';
  if (guessed && !item.pointer && !item.states && plain && item.name && /^(generic|time)$/.test(item.role) &&
    (tagOf(item.source).includes('time') || getComputedStyle(item.source).display === 'inline')) {
    // Words with a tooltip are words.
    return [inSentenceOf(item.children[0], item.source)];
  }
  if (guessed && item.control && !item.name && !item.children.length && !(item.source instanceof SVGElement) && TRIM_HINT.test(item.states)) return [];
  if (isBackground(item)) return [];
  if (guessed && item.control && item.name.length > MAX_HINT && item.name === collapseSpaces(attr(item.source, 'title') ?? '') && item.children.length) {
    item.ownName ??= item.name;
    item.name = ''; // A long tooltip says less than what is drawn.
  }
  if (item.control && item.name) item.children = item.children.filter((child) => addsTo(item.name, child));
  item.children = tersely(item.children, folds, joins || WHOLE_ROLES.has(item.role) || (item.control && !item.states.includes('[scroll=')));
  if (folds && item.states.includes('[scroll=')) item.children = foldSidePane(item);
  if (item.role === 'heading' && item.name) trimHeading(item);
  const { children } = item;
  if (guessed && item.control && isAllOneControl(item)) {
    if (!children[0].states.includes(item.states)) children[0].states += item.states;
    return children;
  }
  if (item.control && !(guessed && onlyHolds(item))) return [guessed ? asOneControl(item) : item];
  if (item.control) Object.assign(item, { ref: false, control: false, states: item.states.replace(/ \[(box|scroll)=.*?\]/, '') });

  // A bar or an arrow after an entry only parts it from the next.
  if (item.role === 'listitem' && children.length === 2 && children[0].control && /^[|·•»›>/]$/.test(children[1].text)) children.pop();
  const [only] = children.length === 1 ? children : [];
  // A heading that is one link says so once.
  if (item.role === 'heading' && only?.name === item.name) return children;
  if (item.role === 'listitem' && only?.control && !item.name && !item.ref) {
    only.states += only.states.includes(item.states) ? '' : item.states;
    return children;
  }
  const groups = !!item.name && (children.length > 1 || !/^(form|group|navigation|region|list)$/.test(item.role));
  // Lines that belong together keep what groups them.
  const wraps = FRAMING_ROLES.has(item.role) || (!item.states.replace(' [active]', '') && (WRAPPER_ROLES.has(item.role) ? !groups
    : item.role === 'listitem' && !item.name && !children.some((child) => child.control)));
  return wraps && !item.ref ? children : [item];
}

/** Leaves out of a hint the class that only styles an icon's button, and the prefix that the page gives all its classes. @param {Item} item */
function shortenHint(item) {
  const around = [];
  for (let up = parentOf(item.source); around.length < 12 && up && typeOf(up) === ELEMENT; up = parentOf(up)) around.push(` ${attr(up, 'class') ?? ''}`);
  const bare = (/** @type {string} */ clue) => {
    const parts = clue.split('-');
    for (let count = parts.length - 2; count > 0 && !ICON_CLASS.test(clue); count--) {
      const prefix = parts.slice(0, count).join('-');
      if (!OWN_ACTION.test(prefix) && around.some((classes) => classes.includes(` ${prefix}-`))) return parts.slice(count).join('-');
    }
    return clue;
  };
  item.states = item.states.replace(/ \[hint="([\w -]+)"\]/, (_, /** @type {string} */ hint) => {
    const clues = hint.split(' ').map((clue) => [clue, bare(clue)]);
    const styles = (/** @type {string[]} */ [clue, short]) => item.source.classList.contains(clue) && short.split('-').every((word) => STYLE_CLASS.test(word));
    const telling = clues.some(([clue]) => ICON_CLASS.test(clue)) ? clues.filter((each) => !styles(each)) : clues;
    return ` [hint="${telling.map(([, short]) => short).join(' ')}"]`;
  });
}

/** Whether a wordless shape fills its drawing, whose ref then does as well. @param {Item} item */
function isBackground({ source, name, children }) {
  if (name || children.length || tagOf(source) !== 'rect' || !source.ownerSVGElement) return false;
  const [own, whole] = [rectOf(source), rectOf(source.ownerSVGElement)];
  return isClickedWhole(source.ownerSVGElement) && own.width >= whole.width && own.height >= whole.height;
}

/** Whether one control fills an entry of a list. @param {Item} item */
function isAllOneControl({ role, name, source, states, children }) {
  const [only] = children;
  if (role !== 'listitem' || name || children.length !== 1 || !CONTROL_ROLES.has(only.role) || states.includes('[scroll=')) return false;
  const [outer, inner] = [rectOf(source), rectOf(only.source)];
  return inner.width * inner.height >= outer.width * outer.height * 0.6;
}

/** A heading loses its anchor, and its name does not repeat the controls at its end, which have lines. @param {Item} heading */
function trimHeading(heading) {
  heading.children = heading.children.filter((part) => part.role !== 'link' || part.name || part.children.length || !/^#./.test(attr(part.source, 'href') ?? ''));
  if (heading.name.length <= SHORT_HEADING || heading.control) return;
  for (const part of heading.children.toReversed()) {
    if (part.name && heading.name.endsWith(' ' + part.name)) heading.name = heading.name.slice(0, -part.name.length - 1);
  }
}

/** Whether a part of a named control says something that the name does not. @param {string} name @param {Item} part */
function addsTo(name, part) {
  if (part.text) return part.control || (/[\p{L}\p{N}]/u.test(part.text) && !name.toLowerCase().includes(part.text.toLowerCase()));
  return part.role !== 'img' || (part.control && !part.implied);
}

/** Whether something that listens for the mouse does so only for the controls in it. @param {Item} item */
function onlyHolds({ source, name, role, states, children, pointer }) {
  if (!children.some((child) => child.control || child.opens || child.children.length) || attr(source, 'draggable') === 'true' || tagOf(source) === 'svg') return false;
  if (source instanceof SVGElement) return !name && !children.some((child) => tagOf(child.source) === 'text' && children.length < 12);
  if (!pointer && (FRAMING_ROLES.has(role) || (WRAPPER_ROLES.has(role) && rectOf(source).height > 160 && !states.includes('[class=')))) return true;
  return !name && !states && role === 'generic' && children.every((child) => CONTROL_ROLES.has(child.role) || (!pointer && !child.implied && !child.text));
}

/** An entry that is clicked as a whole is one line, though its label and its icons may each take the click. @param {Item} item */
function asOneControl(item) {
  const isIcon = (/** @type {Item} */ part) => !part.name && !part.text && !part.children.length;
  const worded = item.children.filter((part) => !isIcon(part));
  const label = worded.length === 1 && !worded[0].children.length && (worded[0].text || worded[0].role === 'generic') ? worded[0] : null;
  const words = (label?.name || label?.text || '').replaceAll(' · ', ' ');
  const drawing = item.source instanceof SVGElement;
  if ((!label && (worded.length || !item.name)) || words.length > MAX_NAME || (item.name && !item.name.includes(words)) || rectOf(item.source).height > 120) {
    return item.children.length === 1 && !worded.length && !item.name && item.children[0].control && !drawing ? item.children[0] : item;
  }
  // A label at one end of a wide entry is where a click is sure to count.
  if (label?.control && !label.implied && !item.name && !item.states && item.children.length === 1) return label;
  item.ownName ??= null;
  item.name ||= words;
  // The ports of a diagram's node are small shapes with handlers of their own.
  const standsApart = (/** @type {Item} */ part) => (drawing ? !part.implied && rectOf(part.source).width < rectOf(item.source).width / 2
    : CONTROL_ROLES.has(part.role) || OWN_ACTION.test(part.states));
  item.children = item.children.filter((part) => part !== label && part.control && standsApart(part));
  return item;
}

/** Cells of plain text share a line, with a bar between them. @param {Item} row @param {boolean} folds */
function terseRow(row, folds) {
  /** @type {Item[]} */ const parts = [];
  let column = 0;
  const plain = (/** @type {Item} */ cell, /** @type {string} */ text) => {
    if (parts.at(-1)?.owner === row.source) parts.at(-1).text += ' | ' + text;
    else parts.push(Object.assign(textItem(cell.source, text), { owner: row.source }));
    column++;
  };
  for (const cell of row.children) {
    const isCell = CELL_ROLES.has(cell.role);
    const displaced = isCell && attr(cell.source, 'aria-colindex') === null && cell.states.includes('[col=');
    while (displaced && column < columnOf(cell.source)) plain(cell, SPANNED_DOWN);
    const states = cell.states.replace(displaced ? / \[(col|colspan|rowspan)=\d+\]/g : / \[(colspan|rowspan)=\d+\]/g, '');
    const [line, ...others] = terseItem(cell, folds);
    const inside = line === cell ? cell.children : [];
    if (isCell && !cell.control && !states && inside.every((child) => child.role === 'text' && !child.states) && inside.length <= 1) {
      plain(cell, [cell.name, inside[0]?.text].filter(Boolean).join(' '));
      for (let more = row.children.length > 1 ? Math.min(colSpanOf(cell.source), 20) : 1; more > 1; more--) plain(cell, SPANNED_ACROSS);
    } else if (line) {
      parts.push(...(isCell && !cell.control && !cell.name && !states && inside.length === 1 ? inside : [line, ...others]));
      column += isCell ? colSpanOf(cell.source) : 0;
    }
  }
  for (const part of parts) if (part.owner === row.source) Object.assign(part, { owner: undefined, text: part.text.trim() || '|' });
  row.children = parts;
  return parts.length || row.ref || row.name ? [row] : [];
}

/** A drop-down list is one line, with its options after it. @param {Item} select @param {boolean} folds */
function inlineOptions(select, folds) {
  const all = [...select.source.options].filter((option) => !option.hidden);
  const shown = folds && all.length > MAX_INLINE_OPTIONS ? all.slice(0, MAX_INLINE_OPTIONS - 4) : all.slice(0, select.children.length);
  const labels = shown.map((option) => shorten(collapseSpaces(option.label), MAX_NAME) + (option.disabled ? ' (disabled)' : ''));
  if (shown.length < all.length) {
    select.states += ' [folded]';
    labels.push(`${all.length - shown.length} more`);
  }
  select.children = [];
  pushText(select.children, select.source, labels.join(' | '), '');
  return select;
}

/** Drops an icon before its label, a picture beside the words that it repeats, and a link beside another that says more and leads to the same place. @param {Item[]} items */
function withoutRepeats(items) {
  const repeats = (/** @type {Item} */ item, /** @type {Item | undefined} */ other, /** @type {boolean} */ earlier) => {
    if (!other || item.children.length || item.states.includes('[active]')) return false;
    if (item.role === 'img' && !item.control) return (other.name || other.text || '').includes(item.name) && other.role !== 'img';
    if (item.role !== 'link' || other.role !== 'link' || item.source.href !== other.source.href || /^(#|javascript:|$)/.test(attr(item.source, 'href') ?? '')) return false;
    return item.name === other.name ? earlier : !item.name;
  };
  return items.filter((item, i) => !repeats(item, items[i - 1], true) && !repeats(item, items[i + 1], false) && !decorates(item, items[i + 1]));
}

/** Whether item is an icon that leads the next line's words, with no sign that it does anything itself. @param {Item} item @param {Item | undefined} next */
function decorates({ implied, role, name, children, source, states }, next) {
  if (!implied || role !== 'generic' || name || children.length || !(next?.name || next?.text) || source instanceof SVGElement) return false;
  if (OWN_ACTION.test(states) || /angle|\[class=/.test(states)) return false;
  if (source.closest('label')?.control === next.source) return true;
  const [icon, label] = [rectOf(source), rectOf(holderOf(next.source))];
  return icon.width <= MAX_ICON_WIDTH && icon.top < label.bottom && label.top < icon.bottom && label.left - icon.right < MAX_ICON_WIDTH && icon.left < label.right &&
    contains(parentOf(parentOf(source)), next.source);
}

/** @param {Item[]} items */
function joinTexts(items) {
  const joins = (/** @type {Item | undefined} */ item) => item?.role === 'text' && !item.control && !item.text.includes('\n');
  /** @type {Item[]} */ const joined = [];
  for (const item of items) {
    const last = joined.at(-1);
    if (joins(last) && joins(item) && last.states === item.states && last.text.length + item.text.length <= MAX_JOINED_TEXT) {
      last.text += (last.joinsNext && /^[.,;:!?)]/.test(item.text) ? '' : last.joinsNext || item.joinsLast ? ' ' : ' · ') + item.text;
      last.joinsNext = item.joinsNext;
    } else joined.push(item);
  }
  return joined;
}

/** @param {Item[]} shapes */
function areSwatches(shapes) {
  const size = (/** @type {Item} */ { source }) => `${Math.round(rectOf(source).width)} ${Math.round(rectOf(source).top)} ${Math.round(rectOf(source).bottom)}`;
  return shapes.every((shape) => !shape.pointer && size(shape) === size(shapes[0]));
}

/** Folds the wordless shapes of a chart or a heat map. @param {Item[]} items */
function foldShapes(items) {
  const isShape = (/** @type {Item | undefined} */ item) => !!item && !item.name && !item.children.length && item.source instanceof SVGElement;
  /** @type {Item[]} */ const kept = [];
  for (let i = 0, end; i < items.length; i = end) {
    for (end = i + 1; isShape(items[i]) && isShape(items[end]); ) end++;
    const shapes = items.slice(i, end);
    if (shapes.length <= MAX_SWATCHES || (shapes.length <= MAX_LIKE_SHAPES && !areSwatches(shapes))) kept.push(...shapes);
    else {
      // Only an ancestor's handler makes them controls, so the snapshot that unfolds them starts there.
      const around = closest(items[i].source, (up) => contains(up, items[end - 1].source));
      kept.push(foldOf(items[i].source, closest(around, (up) => listening.has(up) && up !== document.body) || around, 'img', `${end - i} shapes`));
    }
  }
  return kept;
}
