// What a person sees first: what lies in front of the page, and then its main content.

const DIALOGS = 'dialog[open], [role=dialog], [role=alertdialog], [aria-modal=true]';
const POPUPS = '[role=menu], [role=listbox], [role=alert], [popover]';
/** Bounds the dialogs that are looked at, and the hit tests that look for what lies over a backdrop. */
const MAX_LAYER_PROBES = 60;

/** While a modal dialog element is open the rest of the page is inert. */
function topModal() {
  const modals = findEach('dialog:modal');
  return closest(focused(), (el) => is(el, 'dialog:modal')) || modals.pop();
}

/** @param {Element} el */
const onScreen = (el) => overlap(rectOf(el), { x: 0, y: 0, width: innerWidth, height: innerHeight });

/** @param {Element} el */
function coversScreen(el) {
  const box = onScreen(el);
  return !!box && box.width * box.height >= innerWidth * innerHeight * 0.9;
}

const isFixed = (/** @type {Element} */ el) => getComputedStyle(el).position === 'fixed';
const floats = (/** @type {Element} */ el) => !!closest(el, (up) => /fixed|absolute/.test(getComputedStyle(up).position));

/**
 * @param {boolean} all Also give what does not block the page: other dialogs, open menus and alerts.
 * @returns {{layers: Element[], blocked: boolean}} The layers, topmost first, and whether they keep the mouse from the page.
 */
function frontOfPage(all) {
  const native = topModal();
  if (native) return { layers: [native], blocked: true };
  const stack = document.elementsFromPoint(innerWidth / 2, innerHeight / 2);
  const top = stack[0] && shadowOf(stack[0]) ? hitAt({ x: innerWidth / 2, y: innerHeight / 2 }) : stack[0];
  // The focus and the mouse find a dialog in a shadow root.
  const found = [top, focused()].map((el) => closest(el, (up) => is(up, DIALOGS)));
  const drawn = (/** @type {Element[]} */ list) => [...new Set(list)].filter((el) => el && hasBox(el)).slice(0, MAX_LAYER_PROBES)
    .filter((el) => boxesOf(el).some((box) => overlap(box, viewportBox())) && isDrawn(el));
  const dialogs = drawn([...found, ...findEach(DIALOGS).reverse()]).filter(floats);
  const backdrop = [top, ...stack].find((el) => el && isBackdrop(el, dialogs, top));
  if (backdrop) {
    const over = layersOver(backdrop);
    const first = dialogs.filter((dialog) => over.some((layer) => contains(layer, dialog) || contains(dialog, layer)));
    const others = over.filter((layer) => !first.some((dialog) => contains(dialog, layer)));
    // A bare veil, as over a page that is loading, has nothing to list in the page's place.
    if (first.length || others.some((layer) => layer.innerText?.trim() || layer.querySelector('button, a, input, iframe, img'))) {
      return { layers: outermostLast([...first, ...others]), blocked: true };
    }
  }
  if (!all) return { layers: outermostLast(dialogs.filter((dialog) => attr(dialog, 'aria-modal') === 'true')), blocked: false };
  const main = mainOfPage();
  const popups = drawn(findEach(POPUPS).filter((el) => main ? !main.contains(el) : !el.closest('nav, form')))
    .filter((el) => attr(el, 'role') === 'alert' || [el, parentOf(el), parentOf(parentOf(el))].some((up) => up && /fixed|absolute/.test(getComputedStyle(up).position)));
  return { layers: outermostLast([...dialogs, ...traysOver(stack), ...popups]), blocked: false };
}

/** The panel that is being worked in, where only a part of the page is dimmed for it. @param {Element[]} stack What lies at the centre of the screen. */
function traysOver(stack) {
  const shade = stack.find((el) => !firstOf(el) && rectOf(el).width * rectOf(el).height > innerWidth * innerHeight / 5 && dims(el));
  const tray = shade && closest(focused(), (up) => contains(parentOf(up), shade));
  return tray && !contains(tray, shade) && /fixed|absolute/.test(getComputedStyle(tray).position) ? [tray] : [];
}

/** Whether el lies over what is behind it, and lets that show through. @param {Element} el */
function dims(el) {
  const style = getComputedStyle(el);
  const clear = /^rgba\(.*, 0\)$/.test(style.backgroundColor);
  const tints = style.backdropFilter !== 'none' || (!clear && (/^rgba|\/ 0\./.test(style.backgroundColor) || Number(style.opacity) < 1));
  return tints && style.opacity !== '0' && /fixed|absolute/.test(style.position);
}

/** Drops each layer that lies within an earlier one. @param {Element[]} layers */
const outermostLast = (layers) => layers.filter((el, i) => !layers.slice(0, i).some((earlier) => contains(earlier, el)));

/** Whether el dims the whole page, or is a dialog that fills it. @param {Element} el @param {Element[]} dialogs @param {Element} top */
function isBackdrop(el, dialogs, top) {
  if (el === document.body || el === document.documentElement || !coversScreen(el)) return false;
  if (dialogs.includes(el)) return true;
  if (!dims(el)) return false;
  // A tint behind the content, or over a picture at the top of the page, blocks nothing.
  return (!!closest(el, isFixed) && !!closest(top, isFixed) && !closest(top, (up) => is(up, MAIN) && !contains(up, el))) ||
    dialogs.some((dialog) => contains(dialog, top));
}

/** The backdrop and what the mouse still reaches over it, such as a list that a dialog has opened. @param {Element} backdrop */
function layersOver(backdrop) {
  /** @type {Element[]} */ const layers = [];
  let probes = MAX_LAYER_PROBES;
  const search = (/** @type {Element} */ parent, /** @type {number} */ depth) => {
    // Pages add their layers last.
    for (const el of childrenOf(parent).filter((node) => typeOf(node) === ELEMENT).reverse()) {
      if (el === backdrop) layers.push(el);
      else if (contains(el, backdrop)) search(el, 0);
      else if (probes > 0 && isRendered(el)) {
        const box = onScreen(el);
        if (box) probes--;
        if (box && contains(el, hitAt({ x: box.x + box.width / 2, y: box.y + box.height / 2 }))) layers.push(el);
        else if (depth < 3 && (box || !rectOf(el).height)) search(el, depth + 1);
      }
    }
  };
  search(document.documentElement, 0);
  return layers.reverse();
}

const MAIN = 'main, [role=main]';

/** The element that the page calls its main content, if any. */
const mainOfPage = () => findEach(MAIN).find(isRendered);

/** Whether the page has drawn its frame, and as yet nothing in its main landmark or in front of it. */
function mainIsEmpty() {
  const main = mainOfPage();
  if (!main || readText(main, 1, { as: 'words' }).text.trim()) return false;
  let holdsThing = false;
  eachElement(main, (el) => void (holdsThing ||= is(el, 'a, button, input, select, textarea, img, canvas, video, iframe, embed, object') && hasBox(el)));
  return !holdsThing && !frontOfPage(false).blocked;
}

/** Whether el is a landmark that stands round the content of a page that names no main. @param {Element} el */
const isAroundMain = (el) => is(el, 'nav, header, footer, aside, [role]') && /^(navigation|banner|contentinfo|complementary|search)$/.test(roleOf(el));
