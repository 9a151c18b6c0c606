/** The mouse and the fingers. While the person has control, the page is laid out for their screen, pixel for pixel. */
import { element } from "./ui.js";

const TAP_SLOP = 12;
const MAX_FINGERS = 5;
const LINE_PIXELS = 40;

/**
 * @param {import("./link.js").Link} link
 * @param {import("./keyboard.js").Keyboard} keyboard
 * @param {() => void} onTap
 */
export function forwardPointer(link, keyboard, onTap) {
  const canvas = element("screen").querySelector("canvas");
  /** @param {MouseEvent | Touch} at */
  const pointOf = (at) => {
    const { left, top } = element("screen").getBoundingClientRect();
    return { x: at.clientX - left, y: at.clientY - top, id: "identifier" in at ? Math.abs(at.identifier) % 1e6 : 0 };
  };
  /** @param {MouseEvent} event */
  const modifiersOf = (event) => (event.altKey ? 1 : 0) | (event.ctrlKey || event.metaKey ? 2 : 0) | (event.shiftKey ? 8 : 0);
  /** @param {EventTarget} target @param {string} type @param {(event: any) => void} handle */
  const whileInControl = (target, type, handle) => target.addEventListener(type, (event) => link.inControl && handle(event), { passive: false });

  let pressed = false;
  /** @param {string} phase @param {MouseEvent} event */
  const mouse = (phase, event) => ({ type: "mouse", phase, points: [pointOf(event)], clicks: event.detail, modifiers: modifiersOf(event) });
  whileInControl(canvas, "mousedown", (event) => {
    event.preventDefault();
    keyboard.flush();
    keyboard.focus();
    if (event.button !== 0) return;
    pressed = true;
    link.send(mouse("down", event));
  });
  addEventListener("mouseup", (event) => {
    if (!pressed || event.button !== 0) return;
    pressed = false;
    link.send(mouse("up", event));
  });
  whileInControl(window, "mousemove", (event) => (pressed || event.target === canvas) && link.post(mouse("move", event)));
  whileInControl(canvas, "contextmenu", (event) => event.preventDefault());
  whileInControl(canvas, "wheel", (event) => {
    if (event.ctrlKey) return; // It zooms the viewer, and the page is fitted again.
    event.preventDefault();
    const unit = [1, LINE_PIXELS, canvas.clientHeight][event.deltaMode];
    link.post({ type: "wheel", points: [pointOf(event)], scroll: { x: event.deltaX * unit, y: event.deltaY * unit } });
  });

  /** @type {{x: number, y: number} | undefined} Where a touch began that is still a tap. */
  let tap;
  /** @param {string} phase @param {Iterable<Touch>} fingers */
  const touch = (phase, fingers) => ({ type: "touch", phase, points: [...fingers].slice(0, MAX_FINGERS).map(pointOf) });
  whileInControl(canvas, "touchstart", (event) => {
    event.preventDefault();
    keyboard.flush();
    tap = event.targetTouches.length === 1 ? pointOf(event.targetTouches[0]) : undefined;
    link.send(touch("down", event.targetTouches));
  });
  whileInControl(canvas, "touchmove", (event) => {
    event.preventDefault();
    const { x, y } = pointOf(event.targetTouches[0]);
    if (tap && Math.hypot(x - tap.x, y - tap.y) > TAP_SLOP) tap = undefined;
    link.post(touch("move", event.targetTouches));
  });
  for (const type of ["touchend", "touchcancel"]) {
    whileInControl(canvas, type, (event) => {
      if (event.cancelable) event.preventDefault();
      link.send(touch("up", event.targetTouches.length ? event.changedTouches : []));
      if (!tap || type === "touchcancel") return;
      const { x, y } = tap;
      tap = undefined;
      onTap();
      if (link.state.focus.fields?.some((/** @type {number[]} */ [left, top, right, bottom]) => left <= x && x <= right && top <= y && y <= bottom)) keyboard.focus();
    });
  }
}
