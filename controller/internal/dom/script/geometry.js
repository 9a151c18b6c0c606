// Where elements are, and how a frame's coordinates map to its parent's.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 */

/** The boxes in which el is drawn. One with no size of its own is drawn by its content. @param {any} el @returns {Box[]} */
function boxesOf(el) {
  if (el instanceof HTMLAreaElement) return areaBoxes(el);
  const sized = (/** @type {Iterable<DOMRect>} */ rects) => [...rects].filter((rect) => rect.width > 0 && rect.height > 0);
  const own = sized(el.getClientRects());
  if (own.length) return own;
  if (el instanceof SVGGeometryElement) {
    const { x, y, width, height } = el.getBoundingClientRect();
    return width || height ? [{ x: x - 0.5, y: y - 0.5, width: width + 1, height: height + 1 }] : [];
  }
  const range = document.createRange();
  range.selectNodeContents(shadowOf(el) || el);
  return sized(range.getClientRects());
}

/** @param {HTMLAreaElement} area @returns {Box[]} */
function areaBoxes(area) {
  const image = document.querySelector(`img[usemap="#${CSS.escape(area.closest('map')?.name ?? '')}"]`);
  if (!image) return [];
  const outer = image.getBoundingClientRect();
  let coords = area.coords.split(/[\s,]+/).map(Number);
  if (area.shape.startsWith('circ')) coords = [coords[0] - coords[2], coords[1] - coords[2], coords[0] + coords[2], coords[1] + coords[2]];
  if (coords.length < 4) return [outer];
  return [enclose(coords.flatMap((x, i) => (i % 2 ? [] : [{ x: outer.x + x, y: outer.y + coords[i + 1] }])))];
}

/** @param {Point[]} points @returns {Box} */
function enclose(points) {
  const xs = points.map((point) => point.x);
  const ys = points.map((point) => point.y);
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

/** @param {Box} box @returns {Point[]} */
const cornersOf = ({ x, y, width, height }) =>
  [{ x, y }, { x: x + width, y }, { x, y: y + height }, { x: x + width, y: y + height }];

/** @param {Box} a @param {Box} b @returns {Box | null} */
function overlap(a, b) {
  const [x, y] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  const width = Math.min(a.x + a.width, b.x + b.width) - x;
  const height = Math.min(a.y + a.height, b.y + b.height) - y;
  return width > 0 && height > 0 ? { x, y, width, height } : null;
}

/** @returns {Box} */
const viewportBox = () => ({ x: visualViewport.offsetLeft, y: visualViewport.offsetTop, width: visualViewport.width, height: visualViewport.height });

/** What of a box of el's is left by the viewport and by the ancestors that clip. @param {any} el @param {Box} box */
function unclipped(el, box) {
  let left = overlap(box, viewportBox());
  let position = getComputedStyle(el).position;
  for (let up = parentOf(el); left && up && up !== document.body && up !== document.documentElement && position !== 'fixed'; up = parentOf(up)) {
    const style = getComputedStyle(up);
    if (position === 'absolute' && style.position === 'static' && style.transform === 'none') continue;
    position = style.position;
    if (style.overflow !== 'visible' && style.display !== 'inline' && style.display !== 'contents') left = overlap(left, up.getBoundingClientRect());
  }
  return left;
}

/** Returns the map from a frame's viewport to this one's, through every transform and zoom. @param {any} frame */
function frameMap(frame) {
  let matrix = new DOMMatrix().scale(frame.currentCSSZoom);
  closest(frame, (el) => {
    const style = getComputedStyle(el);
    const scale = style.scale === 'none' ? '' : `scale(${style.scale.split(' ').slice(0, 2)})`;
    const rotate = /^\S+deg$/.test(style.rotate) ? `rotate(${style.rotate})` : '';
    const own = new DOMMatrix(`${rotate} ${scale} ${style.transform === 'none' ? '' : style.transform}`.trim());
    matrix = new DOMMatrix([own.a, own.b, own.c, own.d, 0, 0]).multiply(matrix);
  });
  // Such a transform keeps the centre of a box at the centre of its bounds, which gives the translation.
  const bounds = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const left = frame.clientLeft + parseFloat(style.paddingLeft) - frame.offsetWidth / 2;
  const top = frame.clientTop + parseFloat(style.paddingTop) - frame.offsetHeight / 2;
  return (/** @type {Point} */ point) => {
    const { x, y } = matrix.transformPoint({ x: point.x + left, y: point.y + top });
    return { x: x + bounds.x + bounds.width / 2, y: y + bounds.y + bounds.height / 2 };
  };
}

/** The bounds of each element, or null where it is not to be seen. @param {number[]} ids @param {boolean} onScreen */
function measure(ids, onScreen) {
  return ids.map((id) => {
    const node = entries.get(id)?.node.deref();
    if (!node?.isConnected) return null;
    const el = typeOf(node) === TEXT ? parentOf(node) : node;
    const boxes = boxesOf(editorAround(el) || el).slice(0, 1000);
    if (!boxes.length) return null;
    const box = enclose(boxes.flatMap(cornersOf));
    if (!onScreen) return box;
    return overlap(box, viewportBox()) && findPoint(el).point ? unclipped(el, box) : null;
  });
}

/** Maps boxes out of a frame, and cuts them to it. @param {number} frameId @param {(Box | null)[]} boxes */
function measureThrough(frameId, boxes) {
  const frame = nodeOf(frameId);
  const map = frameMap(frame);
  return boxes.map((box) => box && overlap(enclose(cornersOf(box).map(map)), frame.getBoundingClientRect()));
}

/** What a screenshot needs to know, in CSS pixels. */
function view() {
  const zoomed = visualViewport.scale !== 1;
  return {
    scroll: { x: scrollX, y: scrollY },
    visible: {
      x: visualViewport.pageLeft, y: visualViewport.pageTop,
      width: zoomed ? visualViewport.width : innerWidth, height: zoomed ? visualViewport.height : innerHeight,
    },
  };
}
