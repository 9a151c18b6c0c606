// Says what an outline says in fewer lines, for a model, which pays for each character.

/** Unnamed, these only wrap their content. */
const WRAPPER_ROLES = words('article banner blockquote caption complementary contentinfo definition figure form generic group list main ' +
  'navigation paragraph region rowgroup search separator tabpanel term toolbar');
/** These keep their ref, as does whatever can be operated. */
const TERSE_REF_ROLES = words('iframe canvas video audio dialog alertdialog table grid treegrid');
/** An icon with such a hint does something other than what it stands in. */
const OWN_ACTION = /close|remove|delete|clear|toggle|expand|collapse|arrow|caret|chevron|check|menu|more|edit/i;
const MAX_JOINED_TEXT = 300;
const MAX_INLINE_OPTIONS = 12;
/** More wordless shapes in a row than this are a picture. */
const MAX_LIKE_SHAPES = 12;

/** @param {Item[]} items @param {boolean} folds @param {boolean} joins @returns {Item[]} */
function tersely(items, folds, joins) {
  const apart = withoutRepeats(items.flatMap((item) => terseItem(item, folds, joins)));
  const lines = joins ? joinTexts(apart) : apart;
  return folds && lines.length > MAX_LIKE_SHAPES ? foldShapes(lines) : lines;
}

/** @param {Item} item @param {boolean} folds @returns {Item[]} */
function terseItem(item, folds, joins = true) {
  if (item.role === 'text' || item.opens) return [item];
  item.states = item.states.replace(/ \[level=\d+\]/, '');
  item.ref = item.ref && (item.control || TERSE_REF_ROLES.has(item.role) || (item.figure && item.role !== 'img'));
  item.ref ||= TERSE_REF_ROLES.has(item.role);
  if (item.role === 'row') return terseRow(item, folds);
  if (item.role === 'combobox' && tagOf(item.source) === 'select') return [inlineOptions(item, folds)];
  if (item.control && item.name) {
    const name = item.name.toLowerCase();
    item.children = item.children.filter((child) => child.control || (child.text ? /[\p{L}\p{N}]/u.test(child.text) && !name.includes(child.text.toLowerCase()) : child.role !== 'img'));
  }
  const children = (item.children = tersely(item.children, folds, joins || WHOLE_ROLES.has(item.role) || (item.control && !item.states.includes('[scroll='))));
  if (item.control) return [asOneControl(item)];
  if (item.role === 'img' && !item.name && !children.length) return [];
  // A heading that is one link says so once.
  if (item.role === 'heading' && children.length === 1 && children[0].name === item.name) return children;
  const wraps = item.role === 'main' || (!item.name && !item.states && (WRAPPER_ROLES.has(item.role) ||
    // Lines that belong together keep what groups them.
    (item.role === 'listitem' && (children.length < 2 || !children.some((child) => child.control)))));
  return wraps && !item.ref ? children : [item];
}

/** An entry that is clicked as a whole is one line, though its label and its icons may each take the click. @param {Item} item */
function asOneControl(item) {
  if (CONTROL_ROLES.has(item.role) || item.source instanceof SVGElement || item.states.includes('[scroll=')) return item;
  const parts = item.children;
  const worded = parts.filter((part) => part.name || part.text || part.children.length);
  const isPart = (/** @type {Item} */ part) => !part.children.length && (!part.control || (part.role === 'generic' && (part.name || !OWN_ACTION.test(part.states))));
  if (worded.length > 1 || !parts.length || !parts.every(isPart) || rectOf(item.source).height > 120) return item;
  const words = worded[0]?.name || worded[0]?.text || '';
  if (!worded.length) return parts.length === 1 && !item.name && parts[0].control ? parts[0] : item.name ? Object.assign(item, { children: [] }) : item;
  if (words.length > MAX_NAME || (item.name && !item.name.includes(words))) return item;
  // A label at one end of a wide entry is where a click is sure to count.
  if (worded[0].control && !worded[0].implied && !item.name && !item.states && parts.length === 1) return worded[0];
  item.ownName ??= null;
  item.name ||= words;
  item.children = [];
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

/** Drops a picture beside the words that it repeats, and a link beside another that says more and leads to the same place. @param {Item[]} items */
function withoutRepeats(items) {
  const repeats = (/** @type {Item} */ item, /** @type {Item | undefined} */ other, /** @type {boolean} */ earlier) => {
    if (!other || item.children.length || item.states.includes('[active]')) return false;
    if (item.role === 'img' && !item.control) return (other.name || other.text || '').includes(item.name) && other.role !== 'img';
    if (item.role !== 'link' || other.role !== 'link' || item.source.href !== other.source.href || /^(#|javascript:|$)/.test(attr(item.source, 'href') ?? '')) return false;
    return item.name === other.name ? earlier : !item.name;
  };
  return items.filter((item, i) => !repeats(item, items[i - 1], true) && !repeats(item, items[i + 1], false));
}

/** @param {Item[]} items */
function joinTexts(items) {
  const joins = (/** @type {Item | undefined} */ item) => item?.role === 'text' && !item.control && !item.text.includes('\n');
  /** @type {Item[]} */ const joined = [];
  for (const item of items) {
    const last = joined.at(-1);
    if (joins(last) && joins(item) && last.states === item.states && last.text.length + item.text.length <= MAX_JOINED_TEXT) last.text += ' · ' + item.text;
    else joined.push(item);
  }
  return joined;
}

/** Folds the wordless shapes of a chart or a heat map. @param {Item[]} items */
function foldShapes(items) {
  const isShape = (/** @type {Item | undefined} */ item) => !!item && !item.name && !item.children.length && item.source instanceof SVGElement;
  /** @type {Item[]} */ const kept = [];
  for (let i = 0, end; i < items.length; i = end) {
    for (end = i + 1; isShape(items[i]) && isShape(items[end]); ) end++;
    if (end - i <= MAX_LIKE_SHAPES) kept.push(...items.slice(i, end));
    else {
      // Only an ancestor's handler makes them controls, so the snapshot that unfolds them starts there.
      const around = closest(items[i].source, (up) => contains(up, items[end - 1].source));
      kept.push(foldOf(items[i].source, closest(around, (up) => listening.has(up) && up !== document.body) || around, 'img', `${end - i} shapes`));
    }
  }
  return kept;
}
