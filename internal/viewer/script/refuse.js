/**
 * Runs in the page's own world while a person has control. Each of these functions opens a window of the browser that no
 * picture shows and that takes all input from its tab, so the page gets what it would from a person who said no.
 * @param {string} channel Begins the names of the events by which fields.js learns of that, and ends it.
 */
function (channel) {
  let refusing = true;
  let refused = "";
  const send = performance.dispatchEvent.bind(performance);
  if (!send(new Event(channel + "installed", { cancelable: true }))) return;
  performance.addEventListener(channel + "installed", (event) => refusing && event.preventDefault());
  performance.addEventListener(channel + "end", () => (refusing = false));
  performance.addEventListener(channel + "ask", () => {
    if (refused) send(new CustomEvent(channel + "refused", { detail: refused }));
    refused = "";
  });

  /** @param {any} owner @param {string} name @param {(options: any) => string | false} kindOf @param {string} [error] */
  function refuse(owner, name, kindOf, error = "NotAllowedError") {
    if (typeof owner?.[name] !== "function") return;
    owner[name] = new Proxy(owner[name], {
      apply(native, self, args) {
        const kind = refusing && kindOf(args[0]);
        if (!kind) return Reflect.apply(native, self, args);
        refused = kind;
        return error ? Promise.reject(new DOMException("The request was dismissed.", error)) : undefined;
      },
    });
  }
  const other = () => "other";
  for (const name of ["get", "create"]) {
    refuse(globalThis.CredentialsContainer?.prototype, name, (options) =>
      !["conditional", "silent"].includes(options?.mediation) && (options?.publicKey ? "passkey" : !!(options?.identity || options?.digital) && "identity"));
  }
  for (const [type, name] of [["USB", "requestDevice"], ["Bluetooth", "requestDevice"], ["HID", "requestDevice"], ["Serial", "requestPort"],
    ["MediaDevices", "getDisplayMedia"], ["MediaDevices", "getUserMedia"], ["Navigator", "share"], ["PaymentRequest", "show"]]) {
    refuse(globalThis[type]?.prototype, name, other);
  }
  refuse(globalThis, "print", other, "");
}
