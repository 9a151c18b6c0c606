// Adds a field, a button and two marks to a page, and reports to the benchmark what happens to them.
addEventListener("load", () => {
  const elements = document.querySelectorAll("*").length;
  const bar = document.createElement("div");
  bar.style = "position:fixed;top:0;left:0;z-index:9999;padding:20px;background:white";
  bar.innerHTML = '<input id="probe-field" aria-label="Probe field"> <button id="probe-button">Probe button</button> <a href="#">Top</a> <span></span>';
  const end = Object.assign(document.createElement("a"), { href: "#", textContent: "End" });
  document.body.prepend(bar);
  document.body.append(end);
  const [field, button, top, clicked] = bar.children;

  // The first click after a mark changes the page.
  let unclicked = "";

  const socket = new WebSocket(`ws://${location.host}/probe${location.search}`);
  /** @type {(kind: string, value: string | number | boolean) => void} */
  const report = (kind, value) => socket.send(JSON.stringify({ Kind: kind, Value: String(value) }));
  socket.onopen = () => report("load", elements);
  socket.onmessage = (message) => {
    /** @type {{Token: string, RGB: number[]}} */
    const { Token, RGB } = JSON.parse(message.data);
    top.textContent = `Top${Token}`;
    end.textContent = `End${Token}`;
    bar.style.background = `rgb(${RGB})`;
    unclicked = Token;
    report("mark", Token);
  };
  button.addEventListener("click", (event) => {
    if (unclicked) clicked.textContent = `Clicked${unclicked}`;
    unclicked = "";
    report("click", event.isTrusted);
  });
  field.addEventListener("input", () => report("input", field.value));
});
