// The text of a page as a person reads it.

/** A frame's id stands between two of these until the controller puts its text in. It is a noncharacter, and is dropped from page text. */
const FRAME_MARK = '\ufdd0';
const POPUP_ROLES = words('listbox menu tree grid dialog');

/**
 * @typedef {object} Reading
 * @property {'text' | 'markdown' | 'words' | 'cells' | 'value' | 'code'} as
 *   Words are for a search, and have no marks. Cells are for a CSV file. A value is a field's, and code an editor's drawn lines.
 * @property {ClosedRootCandidates} [candidates] Frames are read only with this.
 * @property {(el: Element) => boolean} [skips]
 */

/** @param {any} root @param {number} max Reading stops past this many characters. @param {Reading} reading */
function readText(root, max, reading) {
  const reader = new TextReader(max, reading);
  reader.read(root);
  return { text: reader.finish() };
}

class TextReader {
  /** The characters that are held outside this.prose. */
  held = 0;
  /** @type {Table | null} */ table = null;
  /** @type {Row | null} */ row = null;
  /** The outermost tables that have been read. @type {Table[]} */ tables = [];
  /** How many things have been met that belong in a page's layout and not in a cell of data. */
  layoutSeen = 0;
  /** The kind of code editor that is being read. @type {{kind: EditorKind, text: string} | null} */ editor = null;

  /** @param {number} max @param {Reading} reading */
  constructor(max, reading) {
    this.max = max;
    this.reading = reading;
    this.as = reading.as;
    this.ofField = this.as === 'value' || this.as === 'code';
    this.prose = this.newProse();
  }

  newProse() {
    const marks = this.as === 'text' || this.as === 'markdown' ? 3 : this.as === 'cells' ? 1 : 0;
    return new Prose({ marks, unmasked: this.ofField, escape: this.as === 'markdown' ? escapeMarkdown : undefined });
  }

  finish() {
    return this.prose.take().slice(0, this.max + 1).toWellFormed();
  }

  /** Keeps a stack of its own, so that no page is too deep. @param {any} root */
  read(root) {
    this.root = root;
    const around = lookAround(root);
    /** @type {{look: Look, children: any[], next: number, leave?: () => void}[]} */
    const stack = around ? [{ look: around, children: [root], next: 0 }] : [];
    while (stack.length) {
      const top = stack[stack.length - 1];
      const node = this.held + this.prose.text.length > this.max ? null : top.children[top.next++];
      if (!node) {
        stack.pop().leave?.();
      } else if (typeOf(node) === TEXT) {
        if (this.shows(top.look)) this.prose.add(node.data, top.look, node);
      } else if (typeOf(node) === ELEMENT) {
        const entered = this.enter(node, top.look);
        if (entered) stack.push(entered);
      }
    }
  }

  /** A field's value is read even when the field is out of sight. @param {Look} look */
  shows(look) {
    if (this.ofField && !this.rootSight) return showsText(look);
    return this.ofField ? look.visible && !look.closed : showsText(look) && (this.as !== 'words' || look.sight === DRAWN);
  }

  /** @param {any} el @param {Look} outer */
  enter(el, outer) {
    const tag = tagOf(el);
    if (tag === 'br') return void this.breakLine(el, outer);
    const look = lookOf(el, tag, outer);
    if (!look) return;
    if (el === this.root) this.rootSight = look.sight;
    else if (this.skips(el)) return;
    this.reading.candidates?.consider(el, tag);
    const { prose, editor } = this;
    const edge = edgeOf(look, tag);
    const part = edge ? tablePartOf(look, tag) : look.bare ? '' : tablePartOf(look, tag);
    const gap = part === 'cell' ? TAB : edge !== 'line' ? NO_GAP : tag === 'p' && !this.ofField ? PARAGRAPH : LINE;
    const atEdge = () => {
      // A hidden block that is out of the flow parts nothing.
      if (look.sight === UNSEEN || edge === 'box') prose.boxed = true;
      if (look.sight !== UNSEEN) prose.part(gap);
    };
    atEdge();
    if (tag === 'table' || /^h[1-6]$/.test(tag) || tag === 'pre') this.layoutSeen++;
    if (edge === 'line' && !this.ofField && is(el, EDITOR_ROOTS)) this.editor = { kind: editorKindOf(el), text: linkedText(el) };
    const shown = this.shows(look);
    const leavePart = part && !this.ofField ? this.enterTablePart(part, look) : undefined;
    const marker = shown && !this.ofField ? markerOf(el, look) : '';
    const leaveMarkup = this.as === 'markdown' && look.visible && look.sight !== UNSEEN ? markUp(this, look, tag, marker) : undefined;
    if (marker && !leaveMarkup) this.prose.opening += marker + ' ';
    const whole = this.addWhole(look, tag);
    const around = !whole && !this.ofField && (this.as !== 'words' || look.sight === DRAWN) && mayDrawAround(look, tag);
    if (around) this.prose.add(drawnGeneratedText(el, '::before'), look, null);
    const leave = () => {
      if (around) this.prose.add(drawnGeneratedText(el, '::after'), look, null);
      if (marker && !leaveMarkup && this.prose.opening) this.prose.write('');
      leaveMarkup?.();
      leavePart?.();
      this.editor = editor;
      atEdge();
    };
    return { look, children: whole ? [] : childrenOf(el), next: 0, leave };
  }

  /** @param {Element} br @param {Look} outer */
  breakLine(br, outer) {
    if (outer.sight !== UNSEEN && hasBox(br)) this.prose.part(this.prose.gap >= LINE ? PARAGRAPH : LINE);
  }

  /** @param {any} el */
  skips(el) {
    if (this.as === 'code') return /gutter|line-?number/i.test(attr(el, 'class') ?? '');
    // The list that a combobox opens is no part of its value.
    if (this.as === 'value') {
      return attr(el, 'aria-hidden') === 'true' || (!this.root.isContentEditable &&
        (POPUP_ROLES.has(attr(el, 'role')) || referenced(this.root, 'aria-controls').includes(el)));
    }
    return (!!this.editor && is(el, this.editor.kind.trim)) || !!this.reading.skips?.(el);
  }

  /** Adds an element whose text is not that of its children, and says whether it is one. @param {Look} look @param {string} tag */
  addWhole(look, tag) {
    const { el } = look;
    const { prose, editor } = this;
    const shown = look.visible && (look.sight === DRAWN || (look.sight === AWAY && this.as !== 'words'));
    if (editor?.text && is(el, editor.kind.lines)) {
      if (shown) prose.write(this.as === 'markdown' ? fenced(editor.text) : editor.text);
      return true;
    }
    if (isFrame(el, tag)) {
      if (shown && this.reading.candidates && this.as !== 'cells') {
        prose.part(LINE);
        prose.write(FRAME_MARK + register(el).id + FRAME_MARK, look.sight === AWAY ? 2 : 0);
        prose.part(LINE);
      }
      return true;
    }
    if (shown && (tag === 'select' || (tag === 'input' && /^(button|submit|reset)$/.test(el.type)))) {
      const label = tag !== 'select' ? givenLabel(el) : roleOf(el) === 'listbox' && !this.ofField ? [...el.options].map((option) => option.label).join(', ') : valueOf(el, 'combobox');
      prose.part(SPACE);
      prose.add(label, look, null);
      prose.part(SPACE);
    }
    return REPLACED_TAGS.has(tag) && look.closed;
  }

  /** Gives a cell, and the text between rows, a Prose of its own. @param {string} part @param {Look} look */
  enterTablePart(part, look) {
    const { el } = look;
    const { prose, table, row } = this;
    if (part === 'cell' ? !row : part === 'row' && (!table || row)) return undefined;
    // A grid may be drawn as a table for its head and another for its body.
    if (part === 'table' && table && !row && !table.rows.some((each) => each.aside)) return undefined;
    if (part === 'row') {
      table.addAside(prose.take());
      this.row = table.startRow(el);
      return () => {
        table.addAside(this.prose.take());
        this.row = row;
      };
    }
    this.held += prose.text.length;
    this.prose = this.newProse();
    this.row = null;
    const inner = (this.table = part === 'table' ? new Table(el) : null);
    const layoutBefore = this.layoutSeen;
    const heldBefore = this.held;
    return () => {
      const text = this.prose.take();
      Object.assign(this, { prose, table, row });
      if (inner) {
        inner.addAside(text);
        if (this.as === 'cells') this.tables.push(inner);
        this.held = heldBefore - prose.text.length;
        return this.writeTable(inner);
      }
      const own = text.trim() || (this.as === 'cells' || this.as === 'markdown' ? this.standIn(el) : '');
      table.addCell(row, el, own, this.layoutSeen > layoutBefore || (own.length > 500 && own.includes('\n')));
      this.held += own.length - prose.text.length;
    };
  }

  /** What a cell with no text shows: a field's value, a tick or a picture. @param {Element} cell */
  standIn(cell) {
    const shown = [...cell.querySelectorAll('input, textarea, img[alt], [aria-label], [title]')].find((el) => isDrawn(el));
    if (!shown || isSecret(shown)) return '';
    const role = roleOf(shown);
    const text = CHECKABLE_ROLES.has(role) ? checkedOf(shown) : FIELD_ROLES.has(role) ? valueOf(shown, role) : nameOf(shown, role);
    return this.as === 'markdown' ? escapeMarkdown(text, false) : text;
  }

  /** @param {Table} table */
  writeTable(table) {
    const { prose } = this;
    const rows = table.layOut((cell, mark) => (cell.text && this.as !== 'words' ? mark : ''));
    const headed = table.rows.some((row) => row.cells.size > 1 && [...row.cells.values()].some((cell) => cell.heading));
    const isLayout = (/** @type {Row} */ row) => !headed && (row.cells.size === 1 || [...row.cells.values()].some((cell) => cell.holdsLayout));
    const asMarkdown = this.as === 'markdown' && !prose.flat && table.rows.some((row) => row.cells.size > 1) &&
      !table.rows.some((row) => row.cells.size > 1 && isLayout(row));
    let begun = false;
    for (const { row, texts } of rows) {
      const own = row.aside ? [row.aside] : [...row.cells.values()].map((cell) => cell.text).filter(Boolean);
      if (!own.length) continue;
      if (row.aside || (!asMarkdown && isLayout(row))) {
        for (const text of own) {
          prose.part(this.as === 'markdown' ? PARAGRAPH : LINE);
          prose.write(text);
        }
        begun = false;
        continue;
      }
      const cells = texts.map((text) => text.replace(/\s*[\n\t]\s*/g, ' '));
      prose.part(asMarkdown && !begun ? PARAGRAPH : LINE);
      prose.write(asMarkdown ? markdownRow(cells, !begun) : cells.join(prose.flat ? ' ' : '\t').trimEnd());
      begun = true;
    }
    if (asMarkdown) prose.part(PARAGRAPH);
  }
}

/** The words on a button that is an input. @param {HTMLInputElement} input */
const givenLabel = (input) => attr(input, 'value') ?? BUTTON_DEFAULTS.get(input.type) ?? '';

/** @param {{root?: number, max: number, as: Reading['as'], main?: boolean}} options */
const pageText = (options) => whileStill(() => readPage(options));

/** @param {Parameters<typeof pageText>[0]} options @returns {{text: string, candidates?: number}} */
function readPage({ root: rootId, max, as, main }) {
  const root = rootId ? elementOf({ id: rootId, loose: true }) : document.body || document.documentElement;
  if (!root) return { text: '' };
  const code = rootId ? editorText(root) : null;
  if (code || is(root, 'input, textarea')) return { text: isSecret(root) ? '' : (code?.text ?? root.value).slice(0, max + 1).toWellFormed() };
  surveyStyles(rootId ? 0 : max);
  const candidates = new ClosedRootCandidates();
  // An open dialog comes first, so that no cut can hide it.
  const first = rootId || as === 'words' ? [] : frontOfPage(false).layers;
  const body = (main && !rootId && mainOfPage()) || root;
  const skips = (/** @type {Element} */ el) => first.includes(el) || (!!main && body === root && isAroundMain(el));
  const reader = new TextReader(max, { as, candidates, skips: first.length || main ? skips : undefined });
  for (const part of first.some((layer) => contains(layer, body)) ? first : [...first, body]) {
    reader.prose.part(PARAGRAPH);
    reader.read(part);
  }
  return { text: reader.finish(), candidates: queueCandidates(candidates) };
}
