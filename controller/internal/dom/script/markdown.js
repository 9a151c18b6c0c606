// Markdown for the text reader: headings, lists, quotes, code, links, pictures and tables.

/** Keeps a page's text from being taken for markup. @param {string} text @param {boolean} startsLine */
function escapeMarkdown(text, startsLine) {
  const escaped = text.replace(/[\\`*[\]]|<(?=[a-z/!?])|(?<![\p{L}\d])_|_(?![\p{L}\d])|~(?=~)|&(?=#?\w+;)/giu, '\\$&');
  return escaped.replace(startsLine ? /(^|\n)( *)(?:(\d+)(?=[.)](?: |$))|(?=#+(?: |$)|[-+](?: |$)|[-=]{2,}|>))/g : /(\n)( *)(?:(\d+)(?=[.)] )|(?=#+ |[-+] |>))/g, '$1$2$3\\');
}

/** A run of backticks that is longer than any in text. @param {string} text @param {number} least */
const backticksFor = (text, least) => '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

/** @param {string} code */
const fenced = (code) => `${backticksFor(code, 3)}\n${code}\n${backticksFor(code, 3)}`;

/** @param {string[]} cells @param {boolean} first The first row is the table's head. */
const markdownRow = (cells, first) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |` + (first ? `\n|${' --- |'.repeat(cells.length)}` : '');

/** An address as the target of a link, or '' for one that leads nowhere. @param {unknown} url */
function markdownTarget(url) {
  if (typeof url !== 'string' || url.length > MAX_URL || !/^(https?|mailto|tel|ftp):/.test(url)) return '';
  return url.replace(/[\s()<>|\\]/g, (c) => (c === '(' ? '%28' : c === ')' ? '%29' : encodeURIComponent(c)));
}

/**
 * Opens the markup of an element, and returns what closes it.
 * @param {TextReader} reader @param {Look} look @param {string} tag @param {string} marker The number of a list's item.
 * @returns {(() => void) | undefined}
 */
function markUp({ prose }, look, tag, marker) {
  const { el } = look;
  if (!prose.escape) return undefined; // Inside code.
  const role = look.bare ? '' : declaredRole(el);
  /** Writes round the content, unless there is none. @param {string} opening @param {string} closing @param {{flat?: boolean, raw?: boolean}} how */
  const wrap = (opening, closing, { flat = false, raw = false }) => {
    const { escape, opening: outer } = prose;
    const length = prose.text.length;
    prose.opening += opening;
    if (raw) prose.escape = undefined;
    if (flat) prose.flat++;
    return () => {
      if (flat) prose.flat--;
      prose.escape = escape;
      if (prose.text.length === length) return void (prose.opening = outer);
      if (closing[0] === '\n') prose.text = prose.text.trimEnd();
      prose.close(undefined, closing.replaceAll('\n', '\n' + prose.margin));
      prose.ending = closing.at(-1) ?? prose.ending;
    };
  };
  const apart = (/** @type {() => () => void} */ open) => {
    prose.part(PARAGRAPH);
    const close = open();
    return () => {
      close();
      prose.part(PARAGRAPH);
    };
  };
  /** Gives the content's lines a margin. The first has the opening in its place. @param {string} opening @param {string} margin */
  const indent = (opening, margin) => {
    const { margin: outerMargin, opening: outer, openingMargin } = prose;
    const length = prose.text.length;
    prose.openingMargin ??= outerMargin;
    prose.opening += opening;
    prose.margin += margin;
    return () => {
      prose.margin = outerMargin;
      if (prose.text.length === length) Object.assign(prose, { opening: outer, openingMargin });
    };
  };

  const target = tag === 'a' && markdownTarget(el.href);
  if (target) {
    const close = wrap('[', `](${target})`, { flat: true });
    const length = prose.text.length;
    return () => {
      const name = prose.text.length === length && nameOf(el, 'link');
      if (name) prose.write(escapeMarkdown(name, false));
      close();
    };
  }
  if (tag === 'img' && attr(el, 'alt')?.trim()) {
    const [alt, source] = [escapeMarkdown(collapseSpaces(el.alt), false), markdownTarget(el.currentSrc)];
    prose.write(prose.flat ? alt : `![${alt}](${source})`);
  } else if (tag === 'input' && el.type === 'checkbox') {
    prose.write(el.checked ? '[x]' : '[ ]');
    prose.part(SPACE);
  } else if (tag === 'code' || tag === 'kbd') {
    const ticks = backticksFor(el.textContent, 1);
    const pad = ticks.length > 1 ? ' ' : '';
    if (!el.querySelector('a[href], pre, div')) return wrap(ticks + pad, pad + ticks, { raw: true, flat: true });
  }
  if (prose.flat) return undefined;
  if (/^h[1-6]$/.test(tag) || role === 'heading') {
    const level = Math.min(Math.max(parseInt(attr(el, 'aria-level') ?? tag[1], 10) || 2, 1), 6);
    return apart(() => wrap('#'.repeat(level) + ' ', '', { flat: true }));
  }
  if (tag === 'pre') {
    const ticks = backticksFor(el.textContent, 3);
    return apart(() => wrap(`${ticks}\n${prose.margin}`, '\n' + ticks, { raw: true }));
  }
  if (tag === 'blockquote') return apart(() => indent('> ', '> '));
  if (tag === 'hr') {
    prose.part(PARAGRAPH);
    prose.write('---');
    prose.part(PARAGRAPH);
  } else if (tag === 'li' || role === 'listitem' || marker) {
    const bullet = /^\d+[.)]$/.test(marker) ? marker + ' ' : '- ';
    prose.part(LINE);
    return indent(bullet === '- ' && marker ? `- ${marker} ` : bullet, ' '.repeat(bullet.length));
  } else if ((tag === 'ul' || tag === 'ol') && !prose.margin) return apart(() => () => {});
  return undefined;
}
