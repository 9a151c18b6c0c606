// Roles, as Chromium's accessibility tree gives them.

const CONTROL_ROLES = words('button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio ' +
  'searchbox slider spinbutton switch tab textbox treeitem doc-backlink doc-biblioref doc-glossref doc-noteref');
const FIELD_ROLES = words('combobox listbox searchbox slider spinbutton textbox');
const CELL_ROLES = words('cell columnheader gridcell rowheader');
const NAMED_BY_CONTENT = words('button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox ' +
  'menuitemradio option radio rowheader switch tab term tooltip treeitem doc-backlink doc-biblioref doc-glossref doc-noteref');
const ARIA_ROLES = new Set([...CONTROL_ROLES, ...NAMED_BY_CONTENT, ...words('alert alertdialog application article banner ' +
  'blockquote caption code comment complementary contentinfo definition deletion dialog document emphasis feed figure form ' +
  'generic graphics-document graphics-object graphics-symbol grid group img insertion list listitem log main mark marquee ' +
  'math menu menubar meter navigation none note paragraph progressbar radiogroup region row rowgroup scrollbar search ' +
  'sectionfooter sectionheader separator status strong subscript suggestion superscript table tablist tabpanel time timer ' +
  'toolbar tree treegrid')]);
const ROLE_SYNONYMS = new Map([['presentation', 'none'], ['image', 'img'], ['directory', 'list']]);

const TAG_ROLES = new Map(Object.entries({
  address: 'group', article: 'article', blockquote: 'blockquote', button: 'button', caption: 'caption', code: 'code',
  dd: 'definition', del: 'deletion', details: 'group', dfn: 'term', dialog: 'dialog', dt: 'term', em: 'emphasis',
  fieldset: 'group', figure: 'figure', form: 'form', h1: 'heading', h2: 'heading', h3: 'heading', h4: 'heading',
  h5: 'heading', h6: 'heading', hgroup: 'group', hr: 'separator', ins: 'insertion',
  main: 'main', mark: 'mark', math: 'math', menu: 'list', meter: 'meter', nav: 'navigation', ol: 'list',
  optgroup: 'group', option: 'option', output: 'status', p: 'paragraph', progress: 'progressbar', s: 'deletion',
  search: 'search', strong: 'strong', sub: 'subscript', sup: 'superscript', table: 'table', textarea: 'textbox',
  time: 'time', ul: 'list', canvas: 'canvas', video: 'video', audio: 'audio',
}));

// Chromium has private roles for dates and colours. They are listed as textboxes, which says how to fill them.
const INPUT_ROLES = new Map(Object.entries({
  button: 'button', checkbox: 'checkbox', file: 'button', image: 'button', number: 'spinbutton', radio: 'radio',
  range: 'slider', reset: 'button', search: 'searchbox', submit: 'button',
}));
const SECTIONING = 'article, aside, main, nav, section, [role=article], [role=complementary], [role=main], [role=navigation]';

/** @param {any} el @param {string} [tag] @returns {string} */
function roleOf(el, tag = tagOf(el)) {
  if (isFrame(el, tag)) return 'iframe';
  const role = declaredRole(el);
  // A control cannot give up its role.
  if (role && !(role === 'none' && (el.tabIndex >= 0 || hasAuthorName(el)))) return role;
  return nativeRole(el, tag);
}

/** @param {any} el @param {string} tag */
const isFrame = (el, tag) => tag === 'iframe' || tag === 'frame' || (tag === 'object' && !!el.contentWindow) || (tag === 'embed' && embedsPDF(el));

/** An embed does not say whether it has a frame. @param {HTMLEmbedElement} el */
const embedsPDF = (el) => (el.type ? /\/pdf$/i.test(el.type) : /\.pdf($|[?#])/i.test(el.src));

/** @param {Element} el */
function declaredRole(el) {
  const declared = attr(el, 'role');
  if (!declared) return '';
  for (const token of declared.toLowerCase().split(/\s+/)) {
    const role = ROLE_SYNONYMS.get(token) || token;
    if (role === 'region' && !hasAuthorName(el)) continue;
    if (ARIA_ROLES.has(role) || /^doc-[a-z]+$/.test(role)) return role;
  }
  return '';
}

/** @param {Element} el */
const hasAuthorName = (el) => !!(attr(el, 'aria-label')?.trim() || attr(el, 'aria-labelledby') || attr(el, 'title'));

/** @param {any} el @param {string} tag @returns {string} */
function nativeRole(el, tag) {
  switch (tag) {
    case 'a':
    case 'area':
      return attr(el, 'href') !== null || attr(el, 'xlink:href') !== null ? 'link' : 'generic';
    case 'input':
      if (el.list && el.type !== 'range' && el.type !== 'color') return 'combobox';
      return INPUT_ROLES.get(el.type) || 'textbox';
    case 'select':
      return el.size > 1 || (el.multiple && el.size !== 1) ? 'listbox' : 'combobox';
    case 'img':
      return attr(el, 'alt') === '' && !hasAuthorName(el) ? 'none' : 'img';
    case 'svg':
      return 'img';
    case 'summary':
      return el.parentElement instanceof HTMLDetailsElement ? 'button' : 'generic';
    case 'li':
      return el.parentElement && !['', 'list'].includes(declaredRole(el.parentElement)) ? 'generic' : 'listitem';
    case 'section':
      return hasAuthorName(el) ? 'region' : 'generic';
    case 'aside':
      return hasAuthorName(el) || !el.parentElement?.closest('article, aside, nav, section') ? 'complementary' : 'generic';
    case 'header':
      return el.parentElement?.closest(SECTIONING) ? 'sectionheader' : 'banner';
    case 'footer':
      return el.parentElement?.closest(SECTIONING) ? 'sectionfooter' : 'contentinfo';
    case 'tr':
    case 'td':
    case 'th':
      return tablePartRole(el, tag);
  }
  return TAG_ROLES.get(tag) || ((tag === 'body' || attr(el, 'contenteditable') !== null) && isEditingHost(el) ? 'textbox' : 'generic');
}

/** @param {any} el */
function isEditingHost(el) {
  if (attr(el, 'contenteditable') === null && el !== document.body) return false;
  return el.isContentEditable && (el === document.body || !el.parentElement?.isContentEditable);
}

/** @param {any} el @param {string} tag */
function tablePartRole(el, tag) {
  const table = el.closest('table');
  const kind = (table && declaredRole(table)) || 'table';
  if (kind !== 'table' && kind !== 'grid' && kind !== 'treegrid') return 'generic';
  if (tag === 'tr') return 'row';
  if (tag === 'td') return kind === 'table' ? 'cell' : 'gridcell';
  const scope = attr(el, 'scope')?.toLowerCase();
  if (scope?.startsWith('row')) return 'rowheader';
  if (scope?.startsWith('col')) return 'columnheader';
  const row = el.parentElement;
  const near = [el.previousElementSibling, el.nextElementSibling, row.firstElementChild, row.lastElementChild];
  return near.some((cell) => cell && tagOf(cell) === 'td' && firstOf(cell)) ? 'rowheader' : 'columnheader';
}

/** Whether el is a control by its markup alone. @param {any} el */
const isControl = (el) => CONTROL_ROLES.has(roleOf(el));
