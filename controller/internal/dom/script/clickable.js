// Which elements a person can operate, or learns from by their look, though no role says so.

/** Elements that CDP found to listen for the mouse. @type {WeakSet<Element>} */
const listening = new WeakSet();

/** @param {Look} look @param {string} tag @param {boolean} inControl */
function isClickable(look, tag, inControl) {
  const { el } = look;
  const pointer = look.pointer && !look.outer.pointer;
  const handled = listening.has(el) || (!look.bare && (attr(el, 'onclick') !== null || attr(el, 'draggable') === 'true'));
  if (!handled && (inControl || !(pointer || (!look.bare && attr(el, 'tabindex') !== null && el.tabIndex >= 0)))) return false;
  if (tag === 'body' || tag === 'html' || (tag === 'label' && el.control) || (!pointer && isWholePage(el))) return false;
  const box = rectOf(el);
  return (box.width > 0 && box.height > 0) || (!inControl && !!el.firstElementChild) || tag === 'line';
}

/**
 * Whether el looks like one of the things that an ancestor's mouse handler serves: an entry, a shape or an icon.
 * @param {any} el @param {string} tag @param {boolean} block
 */
function isDelegate(el, tag, block) {
  if (el instanceof SVGElement) {
    return (tag === 'text' || (SVG_SHAPES.has(tag) && getComputedStyle(el).pointerEvents !== 'none')) && isDrawing(el.ownerSVGElement);
  }
  if (el.firstElementChild) return (tag === 'li' || tag === 'td') && !el.querySelector('a, button, input, select, li, td');
  if (tag !== 'li' && tag !== 'td' && tag !== 'div' && tag !== 'span' && tag !== 'i' && tag !== 'img' && tag !== 'a') return false;
  if (el.textContent.trim()) return tag === 'li' || tag === 'td' || (isRepeated(el) && (block || !el.closest('pre, code')));
  if (el.offsetWidth < 6 || el.offsetHeight < 6) return false;
  const style = getComputedStyle(el);
  return tag === 'img' || tag === 'td' || style.backgroundImage !== 'none' || style.content !== 'normal' ||
    style.backgroundColor !== 'rgba(0, 0, 0, 0)' || style.borderTopWidth !== '0px' || !!generatedText(el, '::before');
}

/** @param {Element} el */
function isRepeated(el) {
  return [el.previousElementSibling, el.nextElementSibling]
    .some((other) => other && tagOf(other) === tagOf(el) && (other.classList[0] === el.classList[0] || other.classList.contains(el.classList[0])));
}

/** A handler on a wrapper of the whole page closes menus or counts clicks. It makes nothing a control. @param {Element} el */
function isWholePage(el) {
  return !!el.querySelector('main, [role=main]') || (!!el.querySelector('h1, nav') && el.getElementsByTagName('*').length > 100);
}

/** Whether an svg element is larger than an icon. @param {Element} svg */
const isDrawing = (svg) => svg?.clientWidth >= 50;
/** A drawing with more parts than this is an illustration, and its parts mean nothing one by one. */
const MAX_FIGURES = 60;

/** Whether el says something that no text does: a swatch, an icon's title, an exact time or a shape. @param {any} el @param {string} tag */
function isFigure(el, tag) {
  if (SVG_SHAPES.has(tag) || tag === 'text') {
    const svg = el.ownerSVGElement;
    return tag !== 'path' && isDrawing(svg) && !nameOf(svg, 'img') && svg.getElementsByTagName('*').length <= MAX_FIGURES;
  }
  if (attr(el, 'title')) return tag === 'time' || !el.textContent.trim();
  return !firstOf(el) && !!attr(el, 'style') && !!el.style?.backgroundColor && Math.min(el.offsetWidth, el.offsetHeight) >= 6;
}
