// Tables and ARIA grids: which column each cell is in.

const TABLE_ROLES = words('table grid treegrid');
const MAX_COLUMNS = 16_384;
/** What stands in the places that a cell covers to its right, and below it. */
const [SPANNED_ACROSS, SPANNED_DOWN] = ['←', '↑'];

/** Which part of a table an element is, by its tag, its role or its display. @param {Look} look @param {string} tag */
function tablePartOf(look, tag) {
  const role = look.bare ? '' : declaredRole(look.el);
  if (tag === 'td' || tag === 'th' || look.display === 'table-cell' || CELL_ROLES.has(role)) return 'cell';
  if (tag === 'tr' || look.display === 'table-row' || role === 'row') return 'row';
  return tag === 'table' || look.display === 'table' || TABLE_ROLES.has(role) ? 'table' : '';
}

const boundedSpan = (/** @type {any} */ span) => Math.min(Math.max(parseInt(span, 10) || 1, 1), MAX_COLUMNS);
/** @param {any} cell */
const colSpanOf = (cell) => boundedSpan(attr(cell, 'aria-colspan') ?? cell.colSpan);
/** @param {any} cell */
const rowSpanOf = (cell) => (cell.rowSpan === 0
  ? domParentOf(domParentOf(cell)).rows?.length - domParentOf(cell).sectionRowIndex || 1 : boundedSpan(attr(cell, 'aria-rowspan') ?? cell.rowSpan));

/** For each table of one call, the cells that stand after one which spans down from above. @type {Map<Element, Map<Element, number>>} */
const displacedCells = new Map();

/** A cell's column from 0, or -1 if it simply follows the cell before it. @param {any} cell */
function columnOf(cell) {
  const index = parseInt(attr(cell, 'aria-colindex'), 10);
  if (index > 0) return Math.min(index, MAX_COLUMNS) - 1;
  const table = cell.closest('table, [role=table], [role=grid], [role=treegrid]');
  if (!table) return -1;
  if (!displacedCells.has(table)) displacedCells.set(table, displacedIn(table));
  return displacedCells.get(table).get(cell) ?? -1;
}

/** @param {any} table */
function displacedIn(table) {
  const columns = new Map();
  if (!table.querySelector('[rowspan], [aria-rowspan]')) return columns;
  /** For each column, the row from which it is free again. @type {number[]} */ let freeAt = [];
  const rows = [...(table.rows ?? table.querySelectorAll('[role=row]'))];
  rows.forEach((row, r) => {
    if (r && table.rows && domParentOf(row) !== domParentOf(rows[r - 1])) freeAt = [];
    let column = 0;
    for (const cell of row.cells ?? row.children) {
      if (!hasBox(cell)) continue;
      const next = column;
      while (freeAt[column] > r) column++;
      if (column !== next) columns.set(cell, column);
      for (const end = Math.min(column + colSpanOf(cell), MAX_COLUMNS); column < end; column++) freeAt[column] = r + rowSpanOf(cell);
    }
  });
  return columns;
}

/**
 * @typedef {{text: string, across: number, down: number, heading: boolean, holdsLayout: boolean}} Cell
 * @typedef {{index: number, cells: Map<number, Cell>, next: number, el?: Element, aside?: string}} Row An aside is text between rows.
 */

/** The rows of one table, as a reader meets them. */
class Table {
  /** @type {Row[]} */ rows = [];
  /** A grid may draw its rows in any order, and one row in several pieces. @type {Map<number, Row>} */ byIndex = new Map();

  /** @param {Element} el */
  constructor(el) {
    this.el = el;
  }

  /** @param {Element} el */
  startRow(el) {
    const index = parseInt(attr(el, 'aria-rowindex'), 10);
    // Without columns, a second row with the same index is another row.
    let row = el.querySelector('[aria-colindex]') && this.byIndex.get(index);
    if (!row) this.rows.push((row = { index: index > 0 ? index : this.rows.at(-1)?.index ?? 0, cells: new Map(), next: 0, el }));
    if (index > 0) this.byIndex.set(index, row);
    return row;
  }

  /** @param {Row} row @param {any} el @param {string} text @param {boolean} holdsLayout */
  addCell(row, el, text, holdsLayout) {
    let column = columnOf(el);
    if (column < 0 || (text && row.cells.get(column)?.text && row.cells.get(column).text !== text)) column = row.next;
    const cell = { text, across: colSpanOf(el), down: rowSpanOf(el), heading: tagOf(el) === 'th' || attr(el, 'role') === 'columnheader', holdsLayout };
    if (text || !row.cells.has(column)) row.cells.set(column, cell);
    row.next = Math.max(row.next, column + cell.across);
  }

  /** @param {string} aside */
  addAside(aside) {
    if (aside.trim()) this.rows.push({ index: this.rows.at(-1)?.index ?? 0, cells: new Map(), next: 0, aside });
  }

  /**
   * Puts the rows in order, and gives each a text for every column in which some cell starts.
   * @param {(cell: Cell, mark: string) => string} spanned The text of a place that a cell covers.
   */
  layOut(spanned) {
    const rows = this.rows.toSorted((a, b) => a.index - b.index);
    const columns = [...new Set(rows.flatMap((row) => [...row.cells.keys()]))].sort((a, b) => a - b);
    /** @type {{cell: Cell, until: number}[]} */ const above = [];
    let r = 0;
    return rows.map((row) => {
      if (row.aside) return { row, texts: [] };
      /** @type {Cell} */ let left;
      let leftUntil = 0;
      r++;
      const texts = columns.map((column, i) => {
        const own = row.cells.get(column);
        if (own) [left, leftUntil] = [own, column + own.across];
        if (column < leftUntil) above[i] = { cell: left, until: r + left.down };
        return own ? own.text : column < leftUntil ? spanned(left, SPANNED_ACROSS) : above[i]?.until > r ? spanned(above[i].cell, SPANNED_DOWN) : '';
      });
      return { row, texts };
    });
  }
}
