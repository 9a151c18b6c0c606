// Has a code editor answer an event with its whole text, which only the page's own world can get at.
// This is called on the editor's root element, in that world. It changes neither the editor nor any global.

/**
 * @this {any}
 * @param {string} event
 * @param {any[]} [objects] Every object of the page, among which is a Monaco editor that no global leads to.
 * @returns {boolean} Whether the editor was found.
 */
function linkEditor(event, objects) {
  const ownsRoot = (/** @type {any} */ object) => {
    try {
      return typeof object.getDomNode === 'function' && typeof object.getValue === 'function' && object.getDomNode() === this;
    } catch {
      return false; // A class's prototype, or another origin's window.
    }
  };
  const content = this.querySelector('.cm-content');
  const view = content?.cmTile?.root?.view ?? content?.cmView?.view;
  const editor = this.CodeMirror ?? this.env?.editor ?? (objects ?? globalThis.monaco?.editor?.getEditors?.())?.find(ownsRoot);
  const read = this.matches('.cm-editor') ? view && (() => view.state.doc.toString()) : editor && (() => editor.getValue());
  if (!read) return false;
  this.addEventListener(event, () => this.dispatchEvent(new CustomEvent(event + '-text', { detail: read() })));
  return true;
}
