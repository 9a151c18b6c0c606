// The least that a snapshot must do: read every element's style and box, and all the visible text.
(() => {
  /** @type {string[]} */
  const lines = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT, (node) =>
    node instanceof Element && getComputedStyle(node).display === "none" ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_ACCEPT,
  );
  for (let node; (node = walker.nextNode()); ) {
    if (node instanceof Element) node.getBoundingClientRect();
    else if (node.data.trim()) lines.push(node.data);
  }
  return lines.join("\n");
})();
