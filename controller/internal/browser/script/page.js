// Runs in the page's own world of every frame, before its scripts. No event of CDP tells of the browser's own prompts or
// of a page's timers, so the functions behind them are wrapped. It leaves no name behind, and speaks only to watch.js,
// by events whose names begin with channel. They go to performance, which document.open() leaves its listeners.
(/** @type {string} */ channel) => {
  const { apply } = Reflect;
  const Message = CustomEvent;
  const [dispatch, listen, now] = [performance.dispatchEvent, performance.addEventListener, performance.now].map((fn) => fn.bind(performance));
  /** Reports whether a listener took the message. */
  const send = (name, detail) => !dispatch(new Message(channel + name, { detail, cancelable: true }));
  if (send("installed")) return;
  listen(channel + "installed", (event) => event.preventDefault());

  /** A proxy keeps the function's name and length, and still reads as native code. */
  function wrap(owner, name, around) {
    if (typeof owner?.[name] !== "function") return;
    owner[name] = new Proxy(owner[name], { apply: (native, self, args) => around(() => apply(native, self, args), args) });
  }

  const LONGEST_TIMER = 1000;
  const MAX_TIMERS = 200;
  const BEAT_LAG = 100;
  /** By id, and the latest by delay. @type {Map<number, {at: number, due: number, delay: number}>[]} */
  const [timers, beats] = [new Map(), new Map()];
  wrap(window, "setTimeout", (native, args) => {
    const id = native();
    const delay = args[1];
    if (typeof delay === "number" && delay > 0 && delay <= LONGEST_TIMER) {
      if (timers.size >= MAX_TIMERS) timers.delete(timers.keys().next().value);
      // One that is set as its like falls due is the next beat of something that began earlier, unless input sets it.
      const [time, beat] = [now(), window.event instanceof UIEvent ? undefined : beats.get(delay)];
      const timer = { at: beat && time >= beat.due && time < beat.due + BEAT_LAG ? beat.at : time, due: time + delay, delay };
      if (beats.size >= MAX_TIMERS) beats.clear();
      timers.set(id, timer);
      beats.set(delay, timer);
    }
    return id;
  });
  wrap(window, "clearTimeout", (native, [id]) => {
    const timer = timers.get(id);
    if (timers.delete(id) && now() < timer.due) timer.due = Infinity;
    return native();
  });
  const FRAME = 12;
  const frames = { since: -Infinity, last: -Infinity, pending: false };
  const requestFrame = requestAnimationFrame.bind(window);
  wrap(window, "requestAnimationFrame", (native) => {
    const time = now();
    if (!frames.pending && time - frames.last > BEAT_LAG) frames.since = time;
    if (!frames.pending) requestFrame(() => Object.assign(frames, { pending: false, last: now() }));
    Object.assign(frames, { pending: true, last: time });
    return native();
  });
  listen(channel + "timers", () => {
    const time = now();
    if (frames.pending) send("timer", `${time - frames.since} 0 ${FRAME}`);
    timers.forEach(({ at, due, delay }, id) => {
      if (due <= time) timers.delete(id);
      else send("timer", `${time - at} ${delay} ${due - time}`);
    });
  });

  /** @type {Map<number, (ours: boolean) => void>} */ const waiting = new Map();
  let lastId = 0;
  listen(channel + "answer", ({ detail: id }) => {
    waiting.get(Math.abs(id))?.(id > 0);
    waiting.delete(Math.abs(id));
  });
  /** Calls instead if an agent drives the tab, and otherwise native, so that a person gets the real prompt. */
  function ask(kind, native, instead) {
    const id = ++lastId;
    if (!send("prompt", `${id} ${kind}`)) return native();
    return new Promise((resolve) => waiting.set(id, resolve)).then((ours) => (ours ? instead() : native()));
  }
  // Each is what the page gets when a person dismisses the prompt.
  const rejects = (name) => () => Promise.reject(new DOMException("The request was dismissed.", name));
  const [notAllowed, notFound, aborted] = ["NotAllowedError", "NotFoundError", "AbortError"].map(rejects);
  const declines = (owner, name, kind, instead) => wrap(owner, name, (native) => ask(kind, native, instead));
  const of = (name) => window[name]?.prototype;

  wrap(window, "print", (native) => void ask("print", native, () => ["beforeprint", "afterprint"].forEach((type) => dispatchEvent(new Event(type)))));
  wrap(of("Navigator"), "registerProtocolHandler", (native) => void ask("protocolHandler", native, () => {}));
  declines(of("Navigator"), "share", "share", aborted);
  declines(of("MediaDevices"), "getDisplayMedia", "screen", notAllowed);
  declines(of("PresentationRequest"), "start", "screen", notAllowed);
  declines(of("EyeDropper"), "open", "screen", aborted);
  declines(of("USB"), "requestDevice", "device", notFound);
  declines(of("Bluetooth"), "requestDevice", "device", notFound);
  declines(of("Serial"), "requestPort", "device", notFound);
  declines(of("HID"), "requestDevice", "device", () => []);
  declines(of("PaymentRequest"), "show", "payment", aborted);
  declines(of("BeforeInstallPromptEvent"), "prompt", "install", () => ({ outcome: "dismissed", platform: "" }));
  declines(window, "showDirectoryPicker", "folderPicker", aborted);
  for (const name of ["get", "create"]) {
    wrap(of("CredentialsContainer"), name, (native, [options]) => {
      if (options?.mediation === "conditional" || options?.mediation === "silent") return native(); // These show nothing.
      if (options?.publicKey) return ask("passkey", native, notAllowed);
      return options?.identity || options?.digital ? ask("identity", native, rejects("NetworkError")) : native();
    });
  }

  // The pickers of the File System Access API take no answer over CDP. A file of the site's private storage stands in.
  async function privateFile(name) {
    const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle(".picked", { create: true });
    await folder.removeEntry(name).catch(() => {});
    return folder.getFileHandle(name, { create: true });
  }
  /** Whatever the page saves to the handle is downloaded. */
  function downloading(handle) {
    const save = async () => {
      const href = URL.createObjectURL(new Blob([await (await handle.getFile()).arrayBuffer()]));
      Object.assign(document.createElement("a"), { href, download: handle.name }).click();
      URL.revokeObjectURL(href);
    };
    const open = handle.createWritable.bind(handle);
    handle.createWritable = async (options) => {
      const file = await open(options);
      // Its own stream sees the end of a pipe too, which calls no method.
      const stream = new WritableStream({ write: (chunk) => file.write(chunk), close: () => file.close().then(save), abort: (why) => file.abort(why) });
      const write = (chunk) => {
        const writer = stream.getWriter();
        const written = writer.write(chunk);
        writer.releaseLock();
        return written;
      };
      return Object.assign(stream, { write, seek: (position) => write({ type: "seek", position }), truncate: (size) => write({ type: "truncate", size }) });
    };
    return handle;
  }
  wrap(window, "showSaveFilePicker", (native, [options]) =>
    ask("savePicker", native, () => privateFile(String(options?.suggestedName || "download").replace(/[/\\]/g, "_")).then(downloading)));
  wrap(window, "showOpenFilePicker", (native, [options]) => ask("openPicker", native, async () => {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple: !!options?.multiple });
    await new Promise((resolve, reject) => {
      input.onchange = resolve;
      input.oncancel = () => aborted().catch(reject);
      input.showPicker();
    });
    return Promise.all(Array.from(input.files, async (file) => {
      const handle = await privateFile(file.name);
      await file.stream().pipeTo(await handle.createWritable());
      return downloading(handle);
    }));
  }));

  /** Only a permission that is neither granted nor denied would prompt. */
  async function askFor(names, native, instead) {
    for (const name of names) {
      const status = await navigator.permissions.query({ name }).catch(() => null);
      if (status?.state === "prompt") return ask("permission " + name, native, instead);
    }
    return native();
  }
  const needs = (owner, name, permission, instead = notAllowed) => wrap(owner, name, (native) => askFor([permission], native, instead));
  needs(of("Clipboard"), "read", "clipboard-read");
  needs(of("Clipboard"), "readText", "clipboard-read");
  needs(of("Navigator"), "requestMIDIAccess", "midi");
  needs(of("PushManager"), "subscribe", "notifications");
  needs(of("Document"), "requestStorageAccess", "storage-access");
  needs(window.IdleDetector, "requestPermission", "idle-detection", () => "denied");
  needs(window, "queryLocalFonts", "local-fonts", () => []);
  needs(window, "getScreenDetails", "window-management");
  wrap(window.Notification, "requestPermission", (native, [done]) => askFor(["notifications"], native, () => (done?.("default"), "default")));
  wrap(of("MediaDevices"), "getUserMedia", (native, [wanted]) =>
    askFor([wanted?.video && "camera", wanted?.audio && "microphone"].filter(Boolean), native, notAllowed));
  const noPosition = { code: 1, message: "User denied Geolocation", PERMISSION_DENIED: 1, POSITION_UNAVAILABLE: 2, TIMEOUT: 3 };
  wrap(of("Geolocation"), "getCurrentPosition", (native, [, failed]) => void askFor(["geolocation"], native, () => failed?.(noPosition)));
  wrap(of("Geolocation"), "watchPosition", (native, [, failed]) => {
    askFor(["geolocation"], () => {}, () => (navigator.geolocation.clearWatch(id), failed?.(noPosition)));
    const id = native(); // The page needs it at once.
    return id;
  });

  // Any other CDP session on the tab, such as the one that saves cookies, can wipe an emulated platform at a navigation.
  // The user agent survives that.
  const phonePlatform = () => /\((iPhone|iPad)/.exec(navigator.userAgent)?.[1] ?? (/Android/.test(navigator.userAgent) ? "Linux armv81" : "");
  if (phonePlatform() && !/^(iP|Linux a)/.test(navigator.platform)) {
    const platform = Object.getOwnPropertyDescriptor(Navigator.prototype, "platform");
    wrap(platform, "get", (native) => phonePlatform() || native());
    Object.defineProperty(Navigator.prototype, "platform", platform);
  }
}
