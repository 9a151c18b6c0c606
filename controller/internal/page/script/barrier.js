// Resolves after the timers that the page has set with no delay, from which handlers often navigate.
//
// After input, Chromium holds timers back until it has drawn, so waiting for one costs a frame. All worlds of a
// document number their timers in one series, which tells when the page has set none and there is nothing to wait for.
// A document in which scripts are forbidden gives the number 0, and would never call back.
new Promise((resolve) => {
  const previous = typeof globalThis.lastTimer === "number" ? globalThis.lastTimer : 0;
  globalThis.lastTimer = setTimeout(resolve);
  if (globalThis.lastTimer <= previous + 1) resolve();
});
