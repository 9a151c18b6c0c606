// The text of a page as a person reads it.

/** Stands for a frame's text until the controller puts that in. It is a noncharacter, and is dropped from page text. */
const FRAME_MARK = '\ufdd0';
const NO_TEXT_INSIDE = new Set([...NEVER_CONTENT, 'canvas', 'video', 'audio', 'defs', 'symbol', 'textarea']);

/**
 * @param {any} root
 * @param {number} max Reading stops past this many characters.
 * @param {boolean} asValue Leaves out what is hidden from assistive tools, such as an editor's line numbers.
 * @param {ClosedRootCandidates} [candidates]
 * @returns {{text: string, frames: Element[]}}
 */
function readText(root, max, { as, candidates }) {
  const asValue = as !== 'text';
  /** @type {Element[]} */ const frames = [];
  /** @type {string[]} */ const parts = [];
  let length = 0;
  let gap = '';
  const part = (/** @type {string} */ wider) => {
    if (gap.length < wider.length || (gap.length === wider.length && gap !== '\n' && wider !== ' ')) gap = wider;
  };
  const write = (/** @type {string} */ text) => {
    parts.push(length ? gap + text : text);
    length += parts[parts.length - 1].length;
    gap = '';
  };
  const writeNode = (/** @type {string} */ data, /** @type {CSSStyleDeclaration} */ style) => {
    const text = transformed(data, style.textTransform).replace(/[\ufdd0\u200b]/g, '');
    if (style.getPropertyValue('white-space-collapse') !== 'collapse') return text && write(text);
    if (/^[ \t\n\r\f]/.test(text)) part(' ');
    const squeezed = collapseSpaces(text);
    if (squeezed) write(squeezed);
    if (/[ \t\n\r\f\u00a0]$/.test(text)) part(' ');
  };
  const read = (/** @type {any} */ el, /** @type {number} */ depth) => {
    const tag = tagOf(el);
    if (tag === 'br') return void (gap = gap.startsWith('\n') ? '\n\n' : '\n');
    if (NO_TEXT_INSIDE.has(tag) || !isRendered(el)) return;
    if (as === 'value' && depth && attr(el, 'aria-hidden') === 'true') return;
    candidates?.consider(el, tag);
    const style = getComputedStyle(el);
    const display = style.display;
    const shown = style.visibility === 'visible' && !hidesOwnText(el, tag);
    const edge = display === 'table-cell' ? '\t' : tag === 'p' && !asValue ? '\n\n' : /^(inline|contents|ruby)/.test(display) ? '' : '\n';
    part(edge);
    if (isFrame(el, tag)) {
      if (shown && candidates) {
        frames.push(el);
        part('\n');
        write(FRAME_MARK);
        part('\n');
      }
    } else if (tag === 'select') {
      if (shown) writeNode(` ${valueOf(el, 'combobox')} `, style);
    } else if (depth > MAX_NESTING) {
      writeNode(el.textContent, style);
    } else {
      for (const child of childrenOf(el)) {
        if (length > max) return;
        if (typeOf(child) === ELEMENT) read(child, depth + 1);
        else if (typeOf(child) === TEXT && shown) writeNode(child.data, style);
      }
    }
    part(edge);
  };
  read(root, 0);
  return { text: parts.join('').slice(0, max + 1).toWellFormed(), frames };
}
