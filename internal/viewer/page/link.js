/** The session and its socket: one ordered way in, which outlasts a lost connection. protocol.go has the messages. */

/** A beat comes each second. */
const STALL_MS = 3000;
const GIVE_UP_MS = 10000;
const RETRY_MS = 1000;
const CHECK_MS = 2000;
/** Typing that has waited longer is dropped, since the person cannot know what the page holds by then. */
const MAX_WAIT_MS = 20000;
const MAX_PENDING = 2000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
const FINAL = ["spent", "ended", "gone"];

const storageKey = `viewer ${location.pathname}`;

/** A browser may be set to deny storage. The view then lasts as long as its tab. @param {(storage: Storage) => any} use */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export class Link {
  /** connecting, live, dropped, stalled, offline, unreachable, silent, full, blocked, or one of FINAL. */
  status = "connecting";
  /** @type {any} The latest State. */
  state = { control: "", tabs: [], focus: {} };

  #session = stored((storage) => storage.getItem(storageKey)) ?? "";
  #ticket = location.hash.slice(1);
  #page = crypto.getRandomValues(new Uint32Array(2)).join("-");
  /** @type {WebSocket | undefined} */
  #socket;
  #greeted = false;
  #heardAt = 0;
  #refusals = 0;
  #seq = 0;
  /** @type {{input: any, at: number}[]} What the browser has yet to acknowledge. */
  #pending = [];
  #dropping = false;
  #on;

  /** @param {{screen: () => object, change: () => void, picture: (jpeg: Blob) => Promise<void>, message: (output: any) => void}} on */
  constructor(on) {
    this.#on = on;
  }

  start() {
    this.#connect();
    setInterval(() => this.#watch(), 250);
  }

  get inControl() {
    return this.status === "live" && this.state.control === "you";
  }

  /** Sends the person's input once and in order, now or when the connection is back. @param {any} input */
  send(input) {
    this.#dropStale();
    if (this.#dropping) return;
    input.seq = ++this.#seq;
    this.#pending.push({ input, at: performance.now() });
    this.post(input);
  }

  /** Sends what is of no use later. @param {any} input */
  post(input) {
    if (this.#greeted && this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(input));
  }

  /** @param {string} path @param {RequestInit} [options] */
  fetch(path, options) {
    return fetch(path, { ...options, headers: { "X-Viewer-Session": this.#session } });
  }

  #dropStale() {
    const waited = this.#pending.length > 0 && performance.now() - this.#pending[0].at > MAX_WAIT_MS;
    if (this.#greeted || (!waited && this.#pending.length < MAX_PENDING)) return;
    this.#pending = [];
    this.#dropping = true;
  }

  /** @param {string} status */
  #setStatus(status) {
    if (FINAL.includes(this.status)) return;
    this.status = status;
    if (FINAL.includes(status)) {
      this.#pending = [];
      this.#socket?.close();
      stored((storage) => storage.getItem(storageKey) === this.#session && storage.removeItem(storageKey));
    }
    this.#on.change();
  }

  /** Asks the service, and returns the response if all is well, or else what is wrong. @param {RequestInit} options */
  async #ask(options) {
    const response = await this.fetch("session", options).catch((/** @type {Error} */ error) => error);
    if (!(response instanceof Response)) {
      if (!navigator.onLine && !LOOPBACK.test(location.hostname)) return "offline";
      return response.name === "TypeError" ? "unreachable" : "stalled";
    }
    if (response.ok) return response;
    if (response.status === 410) return this.#ticket || !this.#session ? "spent" : "ended";
    if (response.status === 429) return "full";
    const trouble = response.headers.get("X-Viewer-Trouble");
    return trouble === "gone" || trouble === "silent" ? trouble : "unreachable";
  }

  #check() {
    return this.#ask({ signal: AbortSignal.timeout(CHECK_MS) });
  }

  /** Trades the link's ticket for a session, which only this browser keeps. A spent link works again where it was spent. */
  async #redeem() {
    const answer = await this.#ask({ method: "POST", body: JSON.stringify({ ticket: this.#ticket }) });
    if (typeof answer === "string" && (answer !== "spent" || !this.#session)) return answer;
    if (typeof answer !== "string") {
      const opened = await answer.json().catch(() => undefined);
      if (!opened) return "unreachable";
      this.#session = opened.session;
      stored((storage) => storage.setItem(storageKey, this.#session));
    }
    this.#ticket = "";
    history.replaceState(null, "", location.pathname);
    return undefined;
  }

  async #connect() {
    if (FINAL.includes(this.status)) return;
    const failure = this.#ticket ? await this.#redeem() : undefined;
    if (failure) {
      this.#setStatus(failure);
      setTimeout(() => this.#connect(), RETRY_MS);
      return;
    }
    const socket = new WebSocket(new URL("screen", location.href).href.replace(/^http/, "ws"), ["viewer", `session.${this.#session}`]);
    this.#socket = socket;
    this.#heardAt = performance.now();
    socket.onopen = () => socket.send(JSON.stringify({ type: "hello", page: this.#page, justOpened: !this.state.control, screen: this.#on.screen() }));
    socket.onmessage = ({ data }) => this.#hear(data);
    socket.onclose = () => this.#reconnect();
  }

  async #reconnect() {
    const socket = /** @type {WebSocket} */ (this.#socket);
    socket.onclose = socket.onmessage = null;
    socket.close();
    this.#refusals = this.#greeted ? 0 : this.#refusals + 1;
    this.#socket = undefined;
    this.#greeted = false;
    if (this.status === "live") this.#setStatus("dropped");
    const answer = await this.#check();
    if (typeof answer === "string") {
      this.#refusals = 0;
      this.#setStatus(answer);
    } else if (this.#refusals >= 2) {
      this.#setStatus("blocked");
    }
    setTimeout(() => this.#connect(), this.#refusals || typeof answer === "string" ? RETRY_MS : 0);
  }

  async #watch() {
    const silence = performance.now() - this.#heardAt;
    if (!this.#socket || silence < STALL_MS || FINAL.includes(this.status)) return;
    if (silence > GIVE_UP_MS) return this.#reconnect();
    if (this.status !== "live") return;
    this.#setStatus("stalled");
    const answer = await this.#check();
    if (this.status === "stalled" && typeof answer === "string") this.#setStatus(answer);
  }

  /** @param {string | Blob} data */
  #hear(data) {
    this.#heardAt = performance.now();
    if (typeof data !== "string") {
      this.#on.picture(data).finally(() => this.post({ type: "seen" }));
      return;
    }
    const output = JSON.parse(data);
    if (output.state) {
      this.state = output.state;
      if (this.state.control !== "you") this.#pending = [];
      if (!this.#greeted) this.#resume();
    }
    if (output.beat) {
      this.#pending = this.#pending.filter(({ input }) => input.seq > output.beat.ack);
      this.post({ type: "pong" });
    }
    if (output.state || this.status !== "live") this.#setStatus("live");
    this.#on.message(output);
  }

  #resume() {
    this.#dropStale();
    this.#greeted = true;
    if (this.#dropping) this.#on.message({ notice: "What you typed while the connection was down was not sent. Check the field." });
    this.#dropping = false;
    for (const { input } of this.#pending) this.post(input);
  }
}
