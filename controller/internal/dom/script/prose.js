// Joins pieces of drawn text as a person reads them, for snapshots and for text.

const GAPS = ['', ' ', '\t', '\n', '\n\n'];
const [NO_GAP, SPACE, TAB, LINE, PARAGRAPH] = GAPS.keys();
/** What goes round text that is struck out, out of view, or both. */
const MARKS = [['', ''], ['~~', '~~'], ['[invisible: ', ']'], ['[invisible: ~~', '~~]']];
/** These take no room. The last stands for a frame in text.js. */
const NOT_SEEN = /[\u200b\u00ad\u2060\ufeff\ufdd0]/g;
const NEEDS_TIDYING = /[\v\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\u200b\u00ad\u2060\ufeff\ufdd0\u00a0]/;

class Prose {
  text = '';
  gap = NO_GAP;
  /** No-break spaces that indent the next line. */
  indentation = 0;
  mark = 0;
  /** The text node that was written last, and its last character. @type {any} */
  last = null;
  ending = '';
  /** The edge of a box has been passed since then. */
  boxed = false;
  /** Something has been written that the text nodes do not hold. */
  altered = false;
  /** What to write just before the next text, and at the start of each line. */
  opening = '';
  margin = '';
  /** While this is positive, everything stays on one line. */
  flat = 0;

  /** @param {{marks: number, unmasked?: boolean, escape?: (text: string, startsLine: boolean) => string}} options marks is a mask of the MARKS to write. */
  constructor(options) {
    this.marks = options.marks;
    this.unmasked = options.unmasked;
    this.escape = options.escape;
  }

  /** @param {number} gap */
  part(gap) {
    if (gap > SPACE && this.flat) gap = SPACE;
    if (gap > SPACE) this.indentation = 0;
    if (gap > this.gap) this.gap = gap;
  }

  /** Adds what an element draws. @param {string} data @param {Look} look @param {Text | null} node Null for generated text. */
  add(data, look, node) {
    const ink = inkOf(look);
    let text = node && ink.transform !== 'none' ? this.transform(data, ink.transform) : data;
    if (ink.masked && !this.unmasked) {
      this.altered = true;
      text = text.replace(/\S/gu, '•');
    }
    if (NEEDS_TIDYING.test(text)) {
      this.altered = true;
      text = text.replace(NOT_SEEN, '');
      if (!ink.keepsSpaces && (this.gap >= LINE || !this.text)) this.indentation += /^\s*/.exec(text)[0].split('\u00a0').length - 1;
      text = text.replaceAll('\u00a0', ' ');
    }
    let spaceAfter = false;
    if (!ink.keepsSpaces || this.flat) {
      const trimmed = text.trim();
      if (!trimmed) return text ? this.part(SPACE) : undefined;
      if (text[0] !== trimmed[0]) this.part(SPACE);
      spaceAfter = text[text.length - 1] !== trimmed[trimmed.length - 1];
      text = trimmed.replace(/[ \t\n\r\f]{2,}|[\t\n\r\f]/g, ' ');
    }
    if (!text) return;
    let joint = '';
    if (this.gap === NO_GAP && this.text && (this.boxed || !ink.keepsSpaces)) {
      joint = node && this.last ? jointOf(this.last, this.ending, node, text, this.boxed) : this.boxed ? ' ' : '';
      if (joint === ' ') this.part(SPACE);
    }
    const mark = ((ink.struck ? 1 : 0) | (look.sight === AWAY ? 2 : 0)) & this.marks;
    if (joint || mark || !node) this.altered = true;
    if (this.escape) text = this.escape(text, !this.opening && (this.gap >= LINE || !this.text));
    if (joint === '^') this.close(mark === this.mark ? '' : undefined, '^');
    this.write(text, mark && !text.trim() ? this.mark : mark);
    this.last = node;
    if (spaceAfter) this.gap = SPACE;
  }

  /** A word may go on from the last piece, and then gets no second capital. @param {string} data @param {string} transform */
  transform(data, transform) {
    this.altered = true;
    const midWord = transform === 'capitalize' && this.gap === NO_GAP && !this.boxed && /\p{L}/u.test(this.ending);
    return midWord ? transformed('x' + data, transform).slice(1) : transformed(data, transform);
  }

  /** Writes text as it is. @param {string} text */
  write(text, mark = 0) {
    if (this.mark && (mark !== this.mark || this.gap > SPACE || this.opening)) this.close();
    let lead = this.text ? GAPS[this.gap] : '';
    if (this.ending === '\n' && this.gap >= LINE) lead = lead.slice(1);
    if (this.margin) {
      // The opening of a list's item takes the place of its own part of the margin.
      const margin = this.openingMargin ?? this.margin;
      if (this.gap >= LINE || !this.text) lead = lead.replace('\n\n', `\n${margin.trimEnd()}\n`) + margin;
      text = text.replaceAll('\n', '\n' + this.margin);
    }
    if (this.indentation > 1 && !this.escape) lead += ' '.repeat(this.indentation);
    this.text += lead + this.opening + (this.mark ? '' : MARKS[mark][0]) + text;
    this.ending = text[text.length - 1] ?? '';
    this.mark = mark;
    this.gap = NO_GAP;
    this.indentation = 0;
    this.opening = '';
    this.openingMargin = undefined;
    this.boxed = false;
    this.last = null;
  }

  /** Ends the open mark, and writes something straight after the last text. */
  close(closing = MARKS[this.mark][1], after = '') {
    this.text += closing + after;
    if (closing) this.mark = 0;
  }

  /** Returns what has been written, and starts afresh. */
  take() {
    this.close();
    const text = this.text;
    this.text = this.ending = '';
    this.gap = NO_GAP;
    this.indentation = 0;
    this.last = null;
    return text;
  }
}

const characterRange = document.createRange();

/** @param {Text} node @param {number} at */
function characterBox(node, at) {
  characterRange.setStart(node, at);
  characterRange.setEnd(node, at + 1);
  return characterRange.getBoundingClientRect();
}

/**
 * What stands between two text nodes that no white space parts: a space for a gap, ^ for raised digits, or nothing.
 * @param {Text} before @param {string} ending @param {Text} after @param {string} text @param {boolean} boxed
 */
function jointOf(before, ending, after, text, boxed) {
  if (/[\s([{“]/.test(ending) || /^\s/.test(text) || (!boxed && (/^[.,;:!?)\]}”’]/.test(text) || nextOf(before) === after))) return '';
  const a = characterBox(before, before.data.trimEnd().length - 1);
  const b = characterBox(after, after.data.length - after.data.trimStart().length);
  // A range that stays in the page is kept up to date at each of its changes.
  characterRange.setStart(document, 0);
  characterRange.collapse(true);
  if (b.top >= a.bottom - a.height / 4 || b.bottom <= a.top) return boxed ? ' ' : '';
  const gap = Math.max(b.left - a.right, a.left - b.right);
  const digits = /^[-−+]?\d/.test(text);
  if (digits && /[\p{L}\d)]/u.test(ending) && gap < a.height / 2 && b.bottom < a.bottom - a.height / 4 && b.height <= a.height + 1) return '^';
  const resized = digits && /\d/.test(ending) && Math.abs(a.height - b.height) > a.height / 8;
  return resized || gap >= Math.max(2.5, Math.min(a.height, b.height) * 0.15) ? ' ' : '';
}
