// Resolves after the timers that the page has set with no delay, from which handlers often navigate. Its value says
// whether the page has called window.close(), which no event announces, and which timers have yet to fire.
//
// After input, Chromium holds timers back until it has drawn, so waiting for one costs a frame. All worlds of a
// document number their timers in one series, which tells when the page has set none and there is nothing to wait for.
// A document in which scripts are forbidden gives the number 0, and would never call back.
//
// The last input of an action calls this too, with early set, and then gets no answer that would need a wait.
async (/** @type {boolean} */ early) => {
  let fired = () => {};
  const newest = setTimeout(() => fired());
  const pageTimers = newest - globalThis.ownTimers;
  const waits = newest !== 0 && pageTimers !== (globalThis.pageTimers ?? 0);
  if (waits && early) return undefined;
  globalThis.pageTimers = pageTimers;
  if (waits) await new Promise((resolve) => (fired = () => resolve(null)));
  else clearTimeout(newest);
  globalThis.scanAlerts?.();
  return { closing: closed, timers: globalThis.pendingTimers?.() };
}
