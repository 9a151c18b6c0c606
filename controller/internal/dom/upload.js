// Gives files to one file input or drop zone, and lets the page see them only if each has the size that was sent.
// This is called on the element itself, in an isolated world, and returns the object that the controller then calls.

/** @this {HTMLInputElement} @param {number[]} sizes @param {{drops: boolean, folders: number, loose: number}} upload */
function fileTransfer(sizes, { drops, folders, loose }) {
  const el = this;
  /** @type {Blob[][]} */ const chunks = sizes.map(() => []);
  const transfer = new DataTransfer();
  /** @type {'' | 'whole' | 'damaged'} */ let outcome = '';
  let arrived = () => {};
  const listeners = new AbortController();
  /** @type {(target: EventTarget, type: string, listener: (event: any) => void, options: AddEventListenerOptions) => void} */
  const listen = (target, type, listener, options) => target.addEventListener(type, listener, { ...options, signal: listeners.signal });
  const sorted = (/** @type {number[]} */ list) => String(list.toSorted());

  // The page's own handler often empties the input, so the sizes are read before it runs.
  const check = (/** @type {any} */ event) => {
    if (!drops && !event.composedPath().includes(el)) return;
    const files = [...(drops ? event.dataTransfer : el).files];
    // The browser lists a dropped folder as one item.
    const whole = drops && folders && event.isTrusted ? files.length === folders + loose : sorted(files.map((file) => file.size)) === sorted(sizes);
    outcome ||= whole ? 'whole' : 'damaged';
    arrived();
    if (outcome === 'whole') return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };

  // The browser would open a file that the page does not take, so this has the last word on each event.
  const keepFromBrowser = (/** @type {DragEvent} */ event) => {
    for (const node of event.composedPath()) {
      listen(node, event.type, (heard) => {
        if (heard !== event || event.defaultPrevented || !(event.cancelBubble || node === window)) return;
        event.preventDefault();
        if (event.type !== 'drop' && !(/** @type {any} */ (event.target).isContentEditable)) event.dataTransfer.dropEffect = 'none';
      }, { once: true });
    }
  };

  return {
    /** Starts watching. Returns why the element cannot take these files, or ''. */
    begin() {
      if (drops) {
        for (const type of ['dragenter', 'dragover', 'drop']) listen(window, type, (event) => event.isTrusted && keepFromBrowser(event), { capture: true });
        listen(window, 'drop', check, { capture: true });
        return '';
      }
      if (el.disabled) return 'is disabled';
      if (el.webkitdirectory && (folders !== 1 || loose)) return 'takes one folder: give its path, and no other';
      if (!el.webkitdirectory && folders) return 'takes files, and not a folder: name each file';
      if (loose > 1 && !el.multiple) return `takes one file, not ${loose}`;
      // A folder that the browser cannot read is a choice that it cancels.
      for (const target of [window, el]) for (const type of ['input', 'change', 'cancel']) listen(target, type, check, { capture: true });
      return '';
    },
    /** @param {number} index @param {string} base64 */
    append(index, base64) {
      // Uint8Array.from is slower, and a remote browser may be too old for fromBase64.
      const text = atob(base64);
      const bytes = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      chunks[index].push(new Blob([bytes]));
    },
    /** Makes files of what was appended. @param {{name: string, type: string, lastModified: number}[]} files */
    attach(files) {
      files.forEach(({ name, type, lastModified }, i) => transfer.items.add(new File(chunks[i], name, { type, lastModified })));
      if (!drops) el.files = transfer.files;
    },
    /** Tells the page of the files that were attached. */
    announce() {
      if (!drops) {
        el.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
        el.dispatchEvent(new Event('change', { bubbles: true }));
        return;
      }
      const { x, y, width, height } = el.getBoundingClientRect();
      const [clientX, clientY] = [x + width / 2, y + height / 2];
      const isTaken = (/** @type {string} */ type) => !(/** @type {Document} */ (el.getRootNode()).elementFromPoint(clientX, clientY) || el)
        .dispatchEvent(new DragEvent(type, { dataTransfer: transfer, clientX, clientY, bubbles: true, cancelable: true, composed: true }));
      isTaken('dragenter');
      isTaken(isTaken('dragover') || el.isContentEditable ? 'drop' : 'dragleave');
    },
    /** Stops watching, and says what the page got. @param {number} waitMs How long the browser may take to read a folder or to drop. */
    async end(waitMs = 0) {
      if (!outcome && waitMs) await new Promise((resolve) => setTimeout((arrived = () => resolve()), waitMs));
      listeners.abort();
      if (drops) return outcome;
      outcome ||= sorted([...el.files].map((file) => file.size)) === sorted(sizes) ? 'whole' : 'damaged';
      if (outcome !== 'whole') el.value = '';
      return outcome;
    },
  };
}
