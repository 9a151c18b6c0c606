// Runs in our isolated world of every frame. A link with the download attribute starts no navigation that CDP reports,
// so without this an action would return before the browser had begun its download.
if (globalThis.watching !== true) {
  globalThis.watching = true;
  globalThis.navigation?.addEventListener("navigate", (/** @type {NavigateEvent} */ event) => {
    if (event.downloadRequest !== null) globalThis.announceDownload("");
  });
}
