/** Puts the parts of the page together, and shows what is so. */
import { Keyboard } from "./keyboard.js";
import { Link } from "./link.js";
import { forwardPointer } from "./pointer.js";
import { Questions } from "./questions.js";
import { element, hasTouchScreen, make, notify, parseAddress, setText, siteOf } from "./ui.js";

/** Take over appears where Hand back was, so the second half of a double click must find it off. */
const HAND_BACK_GUARD_MS = 1500;
/** How long after a tap a phone still lets the keyboard be brought up. */
const TAP_MS = 3000;
const ACTIVE_MS = 1000;
const WARN_SECONDS = 60;
const CRAMPED_PIXELS = 520;

const TITLES = {
  agent: "Watching the agent",
  you: "You have control",
  other: "Someone else has control",
  nobody: "The person in control has left",
  returning: "Handing back…",
};
const RETRYING = "This page keeps trying.";
/** The title and the way on, for each status of the link and each trouble of the browser. */
const TROUBLES = {
  dropped: ["The connection dropped", "Reconnecting…"],
  stalled: ["The connection has stalled", `The picture is out of date. ${RETRYING}`],
  offline: ["You are offline", `Check your network. ${RETRYING}`],
  unreachable: ["The service cannot be reached", `It has stopped, or the network to it is down. The browser keeps its pages meanwhile. ${RETRYING}`],
  silent: ["The browser is not answering", `The service runs, but cannot reach it. ${RETRYING}`],
  full: ["Too many views are open", `Close another view of this browser. ${RETRYING}`],
  blocked: ["The screen cannot connect", "The service answers, but something on the way does not pass WebSockets. Try another network, or tell whoever runs the service."],
  browser: ["The browser is not answering", `The picture is out of date. ${RETRYING}`],
  page: ["The page is not answering", "It is busy, or waits behind a dialog. You can wait, or reload it."],
  crashed: ["The page has crashed", "Reload it to go on."],
};
const ENDINGS = {
  spent: ["This link has been used or has expired", "A link works in one browser only."],
  ended: ["This view has ended", "It was closed for too long, or the browser or its access has ended."],
  gone: ["This browser has stopped", "It was closed or removed."],
};

const canvas = element("screen").querySelector("canvas");
const link = new Link({ screen: measureScreen, change: render, picture: draw, message: hear });
const keyboard = new Keyboard(link, () => element(link.inControl ? "hand-back" : "take-over").focus());
const questions = new Questions(link, keyboard);

/** What the last render showed. */
let before = { control: "", editable: false, tabs: "", screen: "" };
let handedBackAt = -Infinity;
let tappedAt = -Infinity;

function measureScreen() {
  const { clientWidth: width, clientHeight: height } = element("screen");
  return { width, height, scale: devicePixelRatio, touch: hasTouchScreen() };
}

function fit() {
  const screen = measureScreen();
  if (link.status !== "live" || JSON.stringify(screen) === before.screen) return;
  before.screen = JSON.stringify(screen);
  link.post({ type: "fit", screen });
}

/** An empty picture stands for a tab that has yet to be drawn. @param {Blob} jpeg */
async function draw(jpeg) {
  const picture = await createImageBitmap(jpeg).catch(() => undefined);
  if (!picture) return canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
  if (canvas.width !== picture.width || canvas.height !== picture.height) Object.assign(canvas, { width: picture.width, height: picture.height });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
}

/** @param {any} output */
function hear({ notice, copied, beat }) {
  if (notice) notify(notice);
  if (copied !== undefined) keyboard.receiveCopy(copied);
  if (beat) fit(); // No one event tells of a new pixel ratio or a new kind of pointer.
  if (beat?.secondsLeft === WARN_SECONDS || beat?.secondsLeft === WARN_SECONDS / 4) {
    notify(`With no input, control goes back to the agent in ${beat.secondsLeft} seconds.`);
  }
}

const shownTab = () => link.state.tabs.find((/** @type {any} */ tab) => tab.shown);

function render() {
  const { status, state } = link;
  if (status in ENDINGS) {
    document.body.dataset.state = "ended";
    setText("ended-title", ENDINGS[status][0]);
    setText("ended-text", ENDINGS[status][1]);
    element("ended").hidden = false;
    return;
  }
  if (status !== "live") before.screen = "";
  renderControl();
  renderTabs();
  renderAddress();
  renderTrouble();
  questions.render();
  renderFocus();
  before.control = state.control;
  fit();
}

function renderControl() {
  const { status, state } = link;
  const live = status === "live";
  document.body.dataset.state = live ? state.control : status === "connecting" ? status : "lost";
  const title = state.timedOut ? "Watching: control went back to the agent after a time with no input" : TITLES[state.control];
  setText("title", live ? title : status === "connecting" ? "Connecting…" : "Not connected");
  setText("reason-text", state.reason ?? "");
  element("reason").hidden = !state.reason;
  element("hand-back").hidden = !link.inControl;
  element("take-over").hidden = !live || state.control === "you" || state.control === "returning";
  if (["you", "returning"].includes(before.control) && state.control === "agent") {
    handedBackAt = performance.now();
    setTimeout(render, HAND_BACK_GUARD_MS + 50);
  }
  element("take-over").disabled = performance.now() - handedBackAt < HAND_BACK_GUARD_MS;
  if (before.control === "you" && state.control === "other") notify("Someone else has taken control.");
  for (const button of document.querySelectorAll("[data-send], #site, footer button")) button.disabled = !link.inControl;
  document.querySelector("footer").hidden = state.control !== "you";
}

/** A tab keeps its buttons while it lasts, or a click or the keyboard's focus would be lost to a new title. */
function renderTabs() {
  const { tabs } = link.state;
  const drawn = JSON.stringify([link.inControl, tabs.map((/** @type {any} */ { id, title, shown }) => [id, title, shown])]);
  if (drawn === before.tabs) return;
  before.tabs = drawn;
  element("tabs").classList.toggle("single", tabs.length < 2);
  const unclaimed = new Map([...element("tab-list").children].map((item) => [item.dataset.id, item]));
  for (const { id, title, url, shown } of tabs) {
    const [show, close] = (unclaimed.get(id) ?? addTab(id)).children;
    unclaimed.delete(id);
    const name = !title || title === "about:blank" ? "New tab" : title;
    Object.assign(show, { disabled: !link.inControl, title: siteOf(url), ariaCurrent: shown ? "page" : null });
    Object.assign(close, { disabled: !link.inControl, ariaLabel: `Close ${name}` });
    show.firstChild.data = name;
  }
  for (const item of unclaimed.values()) item.remove();
  element("tab-list").querySelector("[aria-current]")?.parentElement.scrollIntoView({ inline: "nearest", block: "nearest" });
}

/** @param {string} id @returns {HTMLElement} */
function addTab(id) {
  const icon = element("new-tab").firstChild.cloneNode(true);
  icon.firstChild.setAttribute("href", "#i-close");
  const item = make("li", {},
    make("button", { type: "button", onclick: () => command({ type: "showTab", id }) }, "New tab"),
    make("button", { type: "button", className: "icon", onclick: () => command({ type: "closeTab", id }) }, icon));
  item.dataset.id = id;
  return element("tab-list").appendChild(item);
}

function renderAddress() {
  const tab = shownTab();
  const address = parseAddress(tab?.url);
  const isWeb = !!address && /^https?:$/.test(address.protocol);
  setText("host", isWeb ? address.host : !tab || tab.url === "about:blank" ? "" : address?.protocol ?? "");
  setText("path", isWeb ? (address.pathname + address.search).replace(/^\/$/, "") : "");
  element("secure").toggleAttribute("hidden", address?.protocol !== "https:");
  element("insecure").hidden = address?.protocol !== "http:";
  element("site").ariaLabel = isWeb ? null : "Address";
  element("bar").classList.toggle("loading", !!tab?.loading);
  if (!link.inControl) editAddress(false);
}

function renderTrouble() {
  const { status, state } = link;
  // A page answers nothing while the next is on its way, which the bar shows.
  const waits = state.trouble === "page" && shownTab()?.loading;
  const name = status !== "live" ? status : waits || state.question ? "" : state.trouble;
  element("trouble").hidden = !TROUBLES[name];
  setText("trouble-title", TROUBLES[name]?.[0] ?? "");
  const forWatcher = name === "page" || name === "crashed" ? "The agent can reload it, or you can take over." : TROUBLES[name]?.[1];
  setText("trouble-text", (link.inControl ? TROUBLES[name]?.[1] : forWatcher) ?? "");
  element("trouble-reload").hidden = !link.inControl || name === "browser";
}

function renderFocus() {
  const { focus, control } = link.state;
  const site = siteOf(focus.origin ?? shownTab()?.url);
  const elsewhere = !!focus.editable && !!parseAddress(focus.origin) && site !== siteOf(shownTab()?.url) && !shownTab()?.loading;
  setText("target", !focus.editable ? "No field is selected" : elsewhere ? `Typing goes to ${site}, in a frame of this page` : `Typing goes to ${site}`);
  element("target").classList.toggle("elsewhere", elsewhere);
  element("keyboard").classList.toggle("wanted", !!focus.editable && !keyboard.hasFocus);
  keyboard.match(focus);
  if (element("question").hidden) {
    if (control === "you" && before.control !== "you") keyboard.focusQuietly();
    if (hasTouchScreen() && focus.editable && !before.editable && performance.now() - tappedAt < TAP_MS) keyboard.focus();
    if (hasTouchScreen() && !focus.editable && before.editable) keyboard.blur();
  }
  before.editable = !!focus.editable;
}

/** @param {object} input */
function command(input) {
  keyboard.flush();
  link.send(input);
  if (element("question").hidden) keyboard.focusQuietly();
}

/** @param {boolean} editing */
function editAddress(editing) {
  element("site").hidden = editing;
  element("address").hidden = !editing;
  if (!editing) return;
  element("address").value = shownTab()?.url.replace(/^about:blank$/, "") ?? "";
  element("address").focus();
  element("address").select();
}

/** iOS covers the page with its keyboard, where others make the page smaller. */
function followViewport() {
  const { height, scale } = /** @type {VisualViewport} */ (visualViewport);
  if (scale > 1.01) return;
  document.body.style.setProperty("--height", `${height}px`);
  document.body.classList.toggle("cramped", hasTouchScreen() && height < CRAMPED_PIXELS && !!document.activeElement?.matches("input"));
  scrollTo(0, 0);
}

async function pasteClipboard() {
  if (keyboard.pasteCopied()) return;
  const text = await navigator.clipboard?.readText?.().catch(() => undefined);
  if (text === undefined) questions.askForPaste();
  else keyboard.paste(text);
}

function listen() {
  /** @param {string} selector @param {(button: any, event: MouseEvent) => void} handle */
  const onClick = (selector, handle) => document.querySelectorAll(selector).forEach((button) => button.addEventListener("click", (event) => handle(button, event)));
  onClick("#take-over", (_, event) => event.detail < 2 && link.post({ type: "takeOver" }));
  onClick("#hand-back", (_, event) => {
    keyboard.flush();
    if (event.detail < 2) link.send({ type: "handBack" });
  });
  onClick("[data-send]", (button) => command({ type: button.dataset.send }));
  onClick("[data-key]", (button) => keyboard.press(button.dataset.key));
  onClick("#keyboard", () => (keyboard.hasFocus ? keyboard.blur() : keyboard.focus()));
  onClick("#paste", pasteClipboard);
  onClick("#site", () => editAddress(true));
  // The keyboard stays up, and with the page.
  element("tools").addEventListener("mousedown", (/** @type {Event} */ event) => event.preventDefault());
  element("address").addEventListener("blur", () => document.hasFocus() && editAddress(false));
  element("address").addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
    event.preventDefault();
    if (event.key === "Enter") link.send({ type: "navigate", text: element("address").value });
    editAddress(false);
    keyboard.focusQuietly();
  });
  let activeAt = -Infinity;
  // Typing in the viewer's own fields keeps control too.
  document.addEventListener("input", ({ timeStamp }) => {
    if (timeStamp - activeAt < ACTIVE_MS) return;
    activeAt = timeStamp;
    link.post({ type: "active" });
  });
  forwardPointer(link, keyboard, () => (tappedAt = performance.now()));
  new ResizeObserver(fit).observe(element("screen"));
  visualViewport?.addEventListener("resize", followViewport);
  for (const type of ["focusin", "focusout"]) {
    document.addEventListener(type, () => setTimeout(() => {
      followViewport();
      element("keyboard").classList.toggle("wanted", !!link.state.focus.editable && !keyboard.hasFocus);
    }));
  }
  // A new link for the same browser differs only in its fragment, and loads nothing.
  addEventListener("hashchange", () => location.reload());
}

listen();
keyboard.focusQuietly();
render();
link.start();
