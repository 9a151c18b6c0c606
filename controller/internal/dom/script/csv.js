// The cells of one table or grid, for a CSV file.

const MAX_CSV_CHARS = 20_000_000;
const TABLES = 'table, [role=table], [role=grid], [role=treegrid]';

/** The tables that are drawn in el, as one if the first is only the head of the second. @param {Element} el @returns {Table[]} */
function tablesIn(el) {
  clearCallCaches();
  const reader = new TextReader(MAX_CSV_CHARS, { as: 'cells' });
  whileStill(() => reader.read(el));
  if (reader.finish().length > MAX_CSV_CHARS) throw new Refusal('failed', `has more than ${MAX_CSV_CHARS} characters`);
  const isData = (/** @type {Table} */ table) => table.rows.some((row) => row.cells.size) && declaredRole(table.el) !== 'none';
  const all = reader.tables.filter(isData);
  // A table that only holds others lays the page out.
  const tables = all.some((table) => table.el === el) ? all.filter((table) => table.el === el)
    : all.filter((table) => !all.some((inner) => inner !== table && contains(table.el, inner.el)));
  const isDrawnRow = (/** @type {Row} */ row) => row.cells.size > 0 && [...row.cells.values()].some((cell) => cell.text || (row.cells.size > 1 && rectOf(row.el).height > 1));
  for (const table of tables) table.rows = table.rows.filter(isDrawnRow);
  const isHead = (/** @type {Table} */ table) => table.rows.every((row) => [...row.cells.values()].every((cell) => cell.heading));
  if (tables.length === 2 && isHead(tables[0])) {
    const [head, body] = tables.splice(0, 1).concat(tables);
    // The head has a blank cell over the body's scroll bar.
    const width = body.rows.reduce((most, row) => Math.max(most, row.next), 0);
    for (const { cells } of head.rows) for (const [column, cell] of cells) if (width && column >= width && !cell.text) cells.delete(column);
    body.rows.unshift(...head.rows);
  }
  return tables;
}

/** The elements in or round a grid that scroll its rows, down and across. @param {Element} row */
function scrollersOf(row) {
  const scrolls = (/** @type {any} */ el, /** @type {boolean} */ down) => (down ? el.scrollHeight - el.clientHeight : el.scrollWidth - el.clientWidth) > 4 &&
    /auto|scroll/.test(getComputedStyle(el)[down ? 'overflowY' : 'overflowX']);
  return [closest(row, (up) => scrolls(up, true)) || document.scrollingElement, closest(row, (up) => scrolls(up, false))];
}

/**
 * Reads a table. A grid that draws only the rows in view is scrolled through, and put back.
 * @param {number} rootId 0 for the page's only table. @param {number} timeMs How long it may scroll.
 * @returns {Promise<{rows?: string[][], total?: number, unfinished?: boolean, choices?: {id: number, about: string}[]}>}
 */
async function tableCells(rootId, timeMs) {
  const given = rootId ? elementOf({ id: rootId, loose: true }) : document.body || document.documentElement;
  const root = (!given.querySelector(TABLES) && closest(given, (up) => is(up, TABLES))) || given;
  const tables = tablesIn(root);
  if (tables.length !== 1) {
    return { choices: tables.slice(0, 20).map((table) => ({ id: register(table.el).id, about: `${table.rows.length} rows: ${firstWordsIn(table.el)}` })) };
  }
  const [table] = tables;
  const total = parseInt(attr(closest(table.el, (up) => attr(up, 'aria-rowcount')) ?? table.el, 'aria-rowcount'), 10);
  const [down, across] = table.rows.length ? scrollersOf(table.rows.at(-1).el) : [];
  const indexed = table.rows.some((row) => attr(row.el, 'aria-rowindex'));
  const drawnHeight = table.rows.reduce((sum, row) => sum + rectOf(row.el).height, 0);
  // A grid keeps room for the rows that it does not draw: in itself, or in a scroller that holds nothing else.
  const ownsScroller = down && down !== document.scrollingElement && (contains(root, down) || down.textContent.length < root.textContent.length * 1.2 + 50);
  const lacksRows = down && (total > table.rows.length || drawnHeight + 60 < (ownsScroller ? down.scrollHeight : rectOf(table.el).height) * 0.8);
  const lacksColumns = across && indexed && !!table.el.querySelector('[aria-colindex]');
  let unfinished = false;
  if (lacksRows || lacksColumns) unfinished = await gatherByScrolling(table, root, lacksRows ? down : null, lacksColumns ? across : null, performance.now() + timeMs);
  const rows = table.layOut((cell) => cell.text).map(({ texts }) => texts);
  return { rows, total: total > rows.length ? total : undefined, unfinished };
}

/**
 * Replaces a table's rows with all that scrolling brings, and says whether time ran out.
 * @param {Table} table @param {Element} root @param {Element | null} down @param {Element | null} across @param {number} until
 */
async function gatherByScrolling(table, root, down, across, until) {
  const [top, left] = [down?.scrollTop, across?.scrollLeft];
  /** @type {Map<number, Row>} */ const rows = new Map();
  /** Rows that stay where they are while the others scroll. @type {Map<Element, number>} */ const pinned = new Map();
  const gather = () => {
    let added = 0;
    for (const row of tablesIn(root)[0]?.rows ?? []) {
      // A row with no index is known by where it lies in what scrolls.
      const y = Math.round(rectOf(row.el).top + (down?.scrollTop ?? 0));
      const isHead = [...row.cells.values()].every((cell) => cell.heading);
      if (isHead && !pinned.has(row.el)) pinned.set(row.el, pinned.size - 1e9);
      const index = attr(row.el, 'aria-rowindex') ? row.index : pinned.get(row.el) ?? [y - 1, y + 1].find((near) => rows.has(near)) ?? y;
      const known = rows.get(index) ?? { ...row, index, cells: new Map() };
      rows.set(index, known);
      for (const [column, cell] of row.cells) {
        if (known.cells.get(column)?.text !== cell.text && (cell.text || !known.cells.has(column))) {
          known.cells.set(column, cell);
          added++;
        }
      }
    }
    return added;
  };
  /** The grid has drawn a place once its rows reach the foot of the view, and a frame brings nothing new. */
  const isFilled = () => !down || down === document.scrollingElement || [...root.querySelectorAll('tr, [role=row]')]
    .some((row) => rectOf(row).bottom >= rectOf(down).top + down.clientHeight - 2 * rectOf(row).height && rectOf(row).top < rectOf(down).bottom && row.textContent.trim());
  const stops = (/** @type {Element | null} */ el, /** @type {string} */ whole, /** @type {string} */ view) => function* () {
    for (let at = 0; ; at += Math.max(el[view] * 0.8, 20)) {
      yield at;
      if (!el || at >= el[whole] - el[view]) return;
    }
  }();
  try {
    for (const y of stops(down, 'scrollHeight', 'clientHeight')) {
      for (const x of stops(across, 'scrollWidth', 'clientWidth')) {
        if (performance.now() > until) return true;
        down?.scrollTo({ top: y, behavior: 'instant' });
        across?.scrollTo({ left: getComputedStyle(across).direction === 'rtl' ? -x : x, behavior: 'instant' });
        await nextFrame();
        for (let frames = 0; frames < 30 && (gather() || frames < 1 || !isFilled()); frames++) await nextFrame();
      }
    }
    return false;
  } finally {
    down?.scrollTo({ top, behavior: 'instant' });
    across?.scrollTo({ left, behavior: 'instant' });
    table.rows = [...rows.values()];
  }
}
