// Says where in their folder the files of an input are, when they were sent as bytes. No script can set that on a File,
// and each world has its own view of one, so this is called in the page's own.

/** @this {HTMLInputElement} @param {string[]} paths */
function setRelativePaths(paths) {
  paths.forEach((value, i) => Object.defineProperty(this.files[i], 'webkitRelativePath', { value }));
}
