// Resolves after the timers that the page has set with no delay, from which handlers often navigate. Its value says
// whether the page has called window.close(), which no event announces, and which timers it has set in the last age
// milliseconds.
//
// After input, Chromium holds timers back until it has drawn, so waiting for one costs a frame. All worlds of a
// document number their timers in one series, which tells when the page has set none and there is nothing to wait for.
// A document in which scripts are forbidden gives the number 0, and would never call back.
(/** @type {number} */ age) => new Promise((resolve) => {
  const before = typeof globalThis.pageTimers === "number" ? globalThis.pageTimers : 0;
  const newest = setTimeout(resolve);
  globalThis.pageTimers = newest - globalThis.ownTimers;
  if (newest === 0 || globalThis.pageTimers === before) resolve();
}).then(() => {
  globalThis.scanAlerts?.();
  return { closing: closed, timers: globalThis.pendingTimers?.(age) };
})
