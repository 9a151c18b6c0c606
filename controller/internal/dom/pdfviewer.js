/**
 * Asks Chromium's PDF viewer, in its own frame, for the document that it holds. Fetching the address again would fail for
 * a form's answer or a link that works once.
 * @param {{words?: boolean, offset?: number, size?: number}} wanted Its words, or a block of its file.
 */
async function ({ words, offset, size }) {
  const viewer = document.querySelector('pdf-viewer');
  if (viewer?.showPasswordDialog_ || viewer?.loadState_ === 'failed') return { state: 'unreadable' };
  if (viewer?.matches(':defined') && !('loadState_' in viewer)) return { state: 'unknown' };
  if (viewer?.loadState_ !== 'success') return { state: 'loading' };
  const plugin = viewer.pluginController_;
  if (words) {
    plugin.selectAll();
    const { selectedText } = await plugin.getSelectedText();
    plugin.setPresentationMode(!!document.fullscreenElement); // Nothing else clears the selection.
    return { state: 'ready', text: selectedText, pages: viewer.docLength_, title: viewer.title_ };
  }
  const original = chrome.pdfViewerPrivate.SaveRequestType.ORIGINAL;
  const block = await plugin.getSaveDataBlock(original, offset, size);
  const done = offset + block.dataToSave.byteLength >= block.totalFileSize;
  if (done) plugin.releaseSaveInBlockBuffers();
  return { state: 'ready', data: new Uint8Array(block.dataToSave).toBase64(), total: block.totalFileSize, name: viewer.fileName_ };
}
