// Runs once in our isolated world of every frame. channel is shared with page.js. A tab that is lent is a person's own,
// whose prompts are theirs except while an action runs.
(/** @type {string} */ channel, /** @type {boolean} */ lent) => {
  if (typeof globalThis.ownTimers === "number") return;
  // barrier.js must tell the page's timers from those of our own scripts. The page has its own setTimeout.
  globalThis.ownTimers = 0;
  const start = setTimeout;
  globalThis.setTimeout = (/** @type {() => void} */ callback, /** @type {number=} */ delay) => {
    globalThis.ownTimers++;
    return start(callback, delay);
  };

  /** Sends an announcement of announcements.go. */
  globalThis.announce = (/** @type {object} */ what) => globalThis.announceToController?.(JSON.stringify(what));
  const send = (name, detail) => performance.dispatchEvent(new CustomEvent(channel + name, { detail }));
  const listen = (name, listener) => performance.addEventListener(channel + name, listener);

  /** @type {{age: number, delay: number, left: number}[]} */ let timers = [];
  listen("timer", ({ detail }) => {
    const [age, delay, left] = String(detail).split(" ").map(Number);
    if (timers.length < 200) timers.push({ age, delay, left });
  });
  /** Lists the short timers of the page that have yet to fire. A frame or an animation has no delay. */
  globalThis.pendingTimers = () => {
    timers = [];
    send("timers");
    // Only a page whose changes are being told is worth the asking, which makes it work out its styles.
    if (globalThis.animationsLeft) timers.push(...globalThis.animationsLeft().map((left) => ({ age: 0, delay: 0, left })));
    return timers;
  };

  // This script outlives the connection, as in a handoff. So a prompt is the agent's only if the controller says so.
  const ANSWER_TIMEOUT = 2000;
  /** @type {Map<number, (ours: boolean) => void>} */ const waiting = new Map();
  let lastId = 0;
  let agentUntil = lent ? 0 : Infinity;
  globalThis.borrowTab = (/** @type {number} */ ms) => void (agentUntil = performance.now() + ms);
  globalThis.answerPrompt = (/** @type {number} */ id, /** @type {boolean} */ ours) => {
    waiting.get(id)?.(ours);
    waiting.delete(id);
  };
  const isAgents = () => performance.now() < agentUntil;
  const ask = (/** @type {string} */ prompt, text = "") => new Promise((resolve) => {
    const id = ++lastId;
    waiting.set(id, resolve);
    setTimeout(() => globalThis.answerPrompt(id, false), ANSWER_TIMEOUT);
    globalThis.announce({ id, prompt, text });
  });
  listen("prompt", (event) => {
    if (!isAgents()) return;
    event.preventDefault();
    const [id, kind, detail] = String(event.detail).split(" ");
    ask(kind, detail).then((ours) => send("answer", ours ? +id : -id));
  });

  // See challenges.go.
  addEventListener("keyup", (event) => {
    if (event.key !== "F24" || !event.isTrusted) return;
    event.stopImmediatePropagation();
    globalThis.announce({ testKey: true });
  }, true);

  let replaying = false;
  globalThis.navigation?.addEventListener("navigate", (/** @type {NavigateEvent} */ event) => {
    // A link with the download attribute starts no navigation that CDP reports, so without this an action would return
    // before the browser had begun its download.
    if (event.downloadRequest !== null) return globalThis.announce({ download: true });
    const url = event.destination.url;
    if (replaying || !isAgents() || /^(https?|about|blob|data|javascript|file|filesystem|chrome[\w-]*|devtools|view-source):/.test(url)) return;
    event.preventDefault();
    ask("application", url.slice(0, 8192)).then((ours) => {
      if (ours) return;
      replaying = true;
      location.assign(url);
      replaying = false;
    });
  });
}
