/**
 * Runs in the page's own world while a person has control. Each of these functions opens a window of the browser that no
 * picture shows and that takes all input from its tab, so the page gets what it would from a person who said no.
 * What the page's own buttons copy is kept for the person's clipboard.
 * @param {string} channel Begins the names of the events by which fields.js learns of that, and ends it.
 */
function (channel) {
  let refusing = true;
  const news = { refused: "", copied: "" };
  const send = performance.dispatchEvent.bind(performance);
  if (!send(new Event(channel + "installed", { cancelable: true }))) return;
  performance.addEventListener(channel + "installed", (event) => refusing && event.preventDefault());
  performance.addEventListener(channel + "end", () => (refusing = false));
  performance.addEventListener(channel + "ask", (/** @type {any} */ { detail: what }) => {
    if (news[what]) send(new CustomEvent(channel + what, { detail: news[what] }));
    news[what] = "";
  });

  /** @param {any} owner @param {string} name @param {(native: () => any, args: any[]) => any} around */
  function wrap(owner, name, around) {
    if (typeof owner?.[name] !== "function") return;
    owner[name] = new Proxy(owner[name], {
      apply: (native, self, args) => (refusing ? around(() => Reflect.apply(native, self, args), args) : Reflect.apply(native, self, args)),
    });
  }
  const rejection = () => Promise.reject(new DOMException("The request was dismissed.", "NotAllowedError"));
  /** @param {any} owner @param {string} name @param {(options: any) => string | false} kindOf @param {(args: any[]) => any} instead */
  const refuse = (owner, name, kindOf, instead = rejection) => wrap(owner, name, (native, args) => {
    const kind = kindOf(args[0]);
    if (!kind) return native();
    news.refused = kind;
    return instead(args);
  });

  const other = () => "other";
  for (const name of ["get", "create"]) {
    refuse(globalThis.CredentialsContainer?.prototype, name, (options) =>
      !["conditional", "silent"].includes(options?.mediation) && (options?.publicKey ? "passkey" : !!(options?.identity || options?.digital) && "identity"));
  }
  for (const [type, name] of [["USB", "requestDevice"], ["Bluetooth", "requestDevice"], ["HID", "requestDevice"], ["Serial", "requestPort"],
    ["MediaDevices", "getDisplayMedia"], ["MediaDevices", "getUserMedia"], ["Navigator", "share"],
    ["Clipboard", "read"], ["Clipboard", "readText"], ["PaymentRequest", "show"]]) {
    refuse(globalThis[type]?.prototype, name, other);
  }
  refuse(globalThis, "print", other, () => {});
  refuse(globalThis.Notification, "requestPermission", () => Notification.permission === "default" && "other", async ([done]) => (done?.("default"), "default"));
  wrap(globalThis.Geolocation?.prototype, "getCurrentPosition", (native, [, failed]) => void navigator.permissions.query({ name: "geolocation" }).then(({ state }) => {
    if (state !== "prompt") return native();
    news.refused = other();
    failed?.({ code: 1, message: "User denied Geolocation", PERMISSION_DENIED: 1 });
  }));

  // As in any browser, only a click or a key lets a page replace the clipboard.
  wrap(globalThis.Clipboard?.prototype, "writeText", async (_, [text]) => (navigator.userActivation.isActive ? void (news.copied = String(text)) : rejection()));
  addEventListener("copy", (/** @type {any} */ event) => {
    if (refusing && event.isTrusted) news.copied = event.defaultPrevented ? event.clipboardData.getData("text/plain") : String(getSelection());
  });
}
