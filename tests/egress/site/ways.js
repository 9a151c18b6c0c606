// Reaches for ?target= in the way that ?way= names.
const query = new URLSearchParams(location.search);
const target = /** @type {string} */ (query.get("target"));
const authority = new URL(target).host;
const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));

/** @param {string} tag @param {Record<string, string>} attributes */
function add(tag, attributes) {
  return document.body.appendChild(Object.assign(document.createElement(tag), attributes));
}

const get = (url = target) => fetch(url, { mode: "no-cors", cache: "no-store" });
const redirected = "/redirect?to=" + encodeURIComponent("/redirect?to=" + encodeURIComponent(target));
const worker = "worker.js?target=" + encodeURIComponent(target);

/** @param {RTCIceServer[]} iceServers */
async function call(iceServers) {
  const peer = (globalThis.peer = new RTCPeerConnection({ iceServers }));
  const gathered = new Promise((done) => (peer.onicecandidate = (event) => event.candidate || done(null)));
  peer.createDataChannel("data");
  await peer.setLocalDescription();
  await gathered;
}

/** @type {Record<string, () => unknown>} */
const ways = {
  link: () => (button.onclick = () => add("a", { href: target }).click()),
  form: () => add("form", { action: target, method: "post" }).submit(),
  redirect: () => location.assign(redirected),
  "redirected-fetch": () => get(redirected),
  refresh: () => add("meta", { httpEquiv: "refresh", content: "0; url=" + target }),
  hover: () => (button.onmouseover = () => get()),
  timer: () => setTimeout(() => location.assign(target), 200),
  image: () => add("img", { src: target }),
  script: () => add("script", { src: target }),
  style: () => (button.style.background = `url("${target}")`),
  media: () => add("video", { src: target }),
  fetch: get,
  beacon: () => navigator.sendBeacon(target, "data"),
  "event-source": () => new EventSource(target),
  websocket: () => new WebSocket("ws://" + authority),
  frame: () => add("iframe", { src: target }),
  popup: () => (button.onclick = () => open(target, "_blank", "noopener")),
  worker: () => new Worker(worker),
  "shared-worker": () => new SharedWorker(worker),
  "service-worker": () => navigator.serviceWorker.register(worker),
  prefetch: () => add("link", { rel: "prefetch", href: target }),
  preconnect: () => add("link", { rel: "preconnect", href: target }),
  download: () => (button.onclick = () => add("a", { href: target + "file", download: "file" }).click()),
  "webrtc-tcp": () => call([{ urls: `turn:${authority}?transport=tcp`, username: "name", credential: "password" }]),

  "webrtc-udp": () => call([{ urls: "stun:" + authority }, { urls: `turn:${authority}?transport=udp`, username: "name", credential: "password" }]),
  quic: () => new WebTransport("https://" + authority).ready,
  "dns-prefetch": () => add("link", { rel: "dns-prefetch", href: target }),

  // Waits until /cue is answered or cut off.
  cued: () => fetch("/cue?" + authority).finally(() => get().then(() => (document.title = "reached"), () => (document.title = "failed"))),
};

addEventListener("load", async () => {
  try {
    await ways[/** @type {string} */ (query.get("way"))]();
  } finally {
    document.body.dataset.tried = "yes";
  }
});
