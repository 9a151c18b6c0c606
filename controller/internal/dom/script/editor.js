// Code editors. They draw only the lines in view, and take the keyboard through an element that holds none of them.

/**
 * @typedef {object} EditorKind Selectors for the parts of an editor whose whole text ../editor_link.js can ask for.
 * @property {string} root
 * @property {string} input What takes the keyboard.
 * @property {string} lines What draws the text.
 * @property {string} trim What is no part of the content, such as line numbers.
 */

/** @type {EditorKind[]} */
const EDITOR_KINDS = [
  { root: '.monaco-editor[data-uri]', input: '.inputarea, .native-edit-context', lines: '.view-lines', trim: '.margin, .view-overlays, .minimap, .decorationsOverviewRuler, .scrollbar, .ime-text-area, .sticky-widget' },
  { root: '.cm-editor', input: '.cm-content', lines: '.cm-content', trim: '.cm-gutters, .cm-layer' },
  { root: '.CodeMirror', input: '.CodeMirror > div > textarea, .CodeMirror-code', lines: '.CodeMirror-code', trim: '.CodeMirror-gutters, .CodeMirror-vscrollbar, .CodeMirror-hscrollbar' },
  { root: '.ace_editor', input: '.ace_text-input', lines: '.ace_text-layer', trim: '.ace_gutter, .ace_scrollbar' },
];
const EDITOR_ROOTS = EDITOR_KINDS.map((kind) => kind.root).join();
const EDITOR_INPUTS = EDITOR_KINDS.map((kind) => kind.input).join();
const MAX_EDITOR_TEXT = 20_000_000;

/** The event on which a linked editor answers with its text. The page cannot listen for it, since it cannot guess it. */
const EDITOR_EVENT = 'e' + crypto.getRandomValues(new Uint32Array(3)).join('');
/** Editors that the controller has been asked to link. @type {WeakSet<Element>} */ const editorsAsked = new WeakSet();
/** The ids of those that it has yet to hear of. @type {number[]} */ const editorsToLink = [];

/** @param {Element} root */
const editorKindOf = (root) => EDITOR_KINDS.find((kind) => is(root, kind.root));

/** The known editor whose keyboard el takes. Meeting one has it linked by the next call. @param {any} el */
function knownEditorOf(el) {
  const root = is(el, EDITOR_INPUTS) ? el.closest(EDITOR_ROOTS) : null;
  if (root) askForLink(root);
  return root;
}

/** @param {Element} root */
function askForLink(root) {
  if (editorsAsked.has(root)) return;
  editorsAsked.add(root);
  editorsToLink.push(register(root).id);
}

/** The whole text of a known editor, or null if it does not tell. @param {Element} root @returns {string | null} */
function linkedText(root) {
  askForLink(root);
  let text = null;
  const hear = (/** @type {any} */ event) => (text = event.detail);
  root.addEventListener(EDITOR_EVENT + '-text', hear);
  root.dispatchEvent(new Event(EDITOR_EVENT));
  root.removeEventListener(EDITOR_EVENT + '-text', hear);
  return typeof text === 'string' ? text.slice(0, MAX_EDITOR_TEXT).replace(/\r\n?/g, '\n').toWellFormed() : null;
}

/**
 * The editor that draws the text for which el, a hidden textarea or the holder of an EditContext, takes the keyboard.
 * @param {any} el @returns {any}
 */
function editorAround(el) {
  const textarea = el instanceof HTMLTextAreaElement;
  const parent = (textarea || el.editContext) && hasBox(el) && parentOf(el);
  if (!parent) return null;
  const known = knownEditorOf(el);
  if (known) return known === el || el.isContentEditable ? null : known;
  const style = getComputedStyle(el);
  const clipped = parent.clientHeight <= 1 && getComputedStyle(parent).overflow === 'hidden';
  const hidden = textarea ? clipped || style.opacity === '0' || el.offsetWidth <= 2 : !firstOf(el) && tagOf(el) !== 'canvas';
  if (style.position !== 'absolute' || !hidden) return null;
  const editor = closest(parent, (each) => each.clientHeight > 8 && each.clientWidth > 8);
  return editor === document.body || editor === document.documentElement ? null : editor;
}

/**
 * What the code editor whose keyboard el takes holds, or null if el is another kind of field.
 * @param {any} el
 * @returns {{text: string, exact: boolean} | null} Text that is not exact is the lines in view, as they are drawn.
 */
function editorText(el) {
  const known = knownEditorOf(el);
  const text = known && linkedText(known);
  if (text !== null) return { text, exact: true };
  const drawn = known ? known.querySelector(editorKindOf(known).lines) : editorAround(el);
  if (drawn) return { text: readText(drawn, MAX_EDITOR_TEXT, { as: 'code' }).text, exact: false };
  return el.editContext && tagOf(el) === 'canvas' ? { text: el.editContext.text, exact: false } : null;
}
