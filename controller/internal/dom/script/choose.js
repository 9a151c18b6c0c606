// Choosing options: of a select element, and of a list that the page draws itself.

/** @typedef {{el: any, label: string, value: string | null, headline?: string}} Choosable */

/**
 * The option that a label or a value means, if any. `label=`, `value=` and `index=` say which of them is meant.
 * @param {Choosable[]} options @param {string} wanted
 */
function matchOption(options, wanted) {
  const byLabel = (/** @type {string} */ text) => {
    const label = collapseSpaces(text);
    const same = (/** @type {string} */ other) => other?.toLowerCase() === label.toLowerCase();
    const tiers = [options.filter((each) => each.label === label), options.filter((each) => same(each.label)), options.filter((each) => same(each.headline))];
    return { exact: tiers[0], loose: tiers.find((tier) => tier.length) || [] };
  };
  const byValue = (/** @type {string} */ value) => options.filter((each) => each.value === value);
  const labelled = byLabel(wanted);
  const valued = byValue(wanted);
  let found = labelled.exact.length ? [...new Set([...labelled.exact, ...valued])] : valued.length ? valued : labelled.loose;
  const [, by, rest] = (!found.length && /^(label|value|index)=(.*)$/s.exec(wanted)) || [];
  if (by) found = by === 'label' ? byLabel(rest).loose : by === 'value' ? byValue(rest) : options.filter((_, i) => String(i) === rest);
  const quoted = JSON.stringify(shorten(wanted, MAX_HINT));
  // Copies of one option, as at the top of a list of countries, leave nothing to guess. Nor does a disabled namesake.
  const usable = found.filter((each) => !isDisabled(each.el));
  if (found.length && !usable.length) throw new Refusal('retry', `has the option ${quoted} disabled`);
  const [first] = usable;
  if (found.every((each) => each === first || (each.label === first.label && (isDisabled(each.el) || (each.value !== null && each.value === first.value))))) return first;
  const lines = found.slice(0, 10).map((each) => {
    const alone = (/** @type {'label' | 'value'} */ key) => each[key] !== null && options.every((other) => other === each || other[key] !== each[key]);
    const how = alone('label') && each.label === collapseSpaces(wanted) ? `label=${each.label}` : alone('value') ? `value=${each.value}` : `index=${options.indexOf(each)}`;
    const group = each.el.closest('optgroup, [role=group]');
    return `${JSON.stringify(shorten(how, MAX_NAME))} chooses ${JSON.stringify(shorten(each.label, MAX_HINT))}${group ? ` in ${describe(group)}` : ''}`;
  });
  throw new Refusal('invalid', `has ${found.length} options that ${quoted} could mean, so none was chosen: give it with label=, value= or index=, as listed`, lines.join('\n'));
}

/** @param {string} wanted @param {string[]} labels @param {string} [more] */
const noSuchOption = (wanted, labels, more = '') =>
  new Refusal('retry', `has no option ${JSON.stringify(shorten(wanted, MAX_HINT))} among its ${labels.length}${more}`,
    labels.slice(0, MAX_OPTIONS).map((label) => JSON.stringify(shorten(label, MAX_HINT))).join(', '));

/**
 * Chooses options of a select element. For a list that the page draws itself it only begins.
 * @param {Target} target @param {string[]} values
 */
async function choose(target, values) {
  const given = elementOf(target);
  const el = fieldOf(given);
  if (!(el instanceof HTMLSelectElement)) {
    const opens = (/** @type {any} */ each) => /^(combobox|listbox)$/.test(roleOf(each)) || attr(each, 'aria-haspopup') || attr(each, 'aria-autocomplete');
    const control = [given, el, ...given.querySelectorAll('[role=combobox]'), given.closest('[role=combobox]')].find((each) => each && opens(each));
    if (!control) throw new Refusal('failed', 'is not a list of options: click it, take a snapshot and click the option', describe(given));
    if (isDisabled(control)) throw new Refusal('retry', 'is disabled');
    new DrawnList(control, values);
    return { drawn: register(control).id };
  }
  requireUsable(el, true);
  if (el.closest('[inert]') || (topModal() && !contains(topModal(), el))) throw new Refusal('retry', 'is inert: close the dialog in front of it first');
  if (values.length > 1 && !el.multiple) throw new Refusal('invalid', `takes one value, not ${values.length}`);
  const options = [...el.options].map((option) => ({ el: option, label: collapseSpaces(option.label), value: option.value }));
  const clears = !values.join('');
  const blank = options.find((option) => option.value === '' && !isDisabled(option.el)) || options.find((option) => !option.label);
  if (clears && !el.multiple && !blank) throw new Refusal('invalid', 'always has one option chosen, and has no blank one: choose another');
  const chosen = new Set(clears ? (el.multiple ? [] : [blank.el]) : values.map((value) => {
    const option = matchOption(options, value);
    if (!option) throw noSuchOption(value, options.map((each) => each.label));
    return option.el;
  }));
  markUsed(el);
  el.focus();
  if (el.multiple) for (const option of el.options) option.selected = chosen.has(option);
  else el.selectedIndex = [...chosen][0].index;
  const state = () => [...el.selectedOptions].map((option) => option.value + option.label).join();
  const wanted = state();
  dispatchChangeEvents(el);
  // A framework restores a controlled value in a microtask.
  await Promise.resolve();
  return state() === wanted ? { same: true } : comparison(el, valueOf(el, 'combobox'));
}

const LISTS = '[role=listbox], [role=menu], [role=tree], [role=grid]';
const OPTIONS = '[role=option], [role^=menuitem], [role=treeitem]';
const CHIP_REMOVER = '[aria-label^=remove i], [class*=remove i], [class*=delete i], [class*=close i]';
/** How long one call scrolls through a list, and how long all do before a search box is used. */
const SCAN_MS = 400;
const SCAN_BEFORE_FILTER_MS = 1500;

/** Whether el has a size. Some lists keep a copy of their options with none, for screen readers. @param {any} el */
function hasRoom(el) {
  for (let up = el, level = 0; up && level < 3; up = parentOf(up), level++) {
    if ((up.clientWidth <= 1 || up.clientHeight <= 1) && /hidden|clip/.test(getComputedStyle(up).overflow) && !/inline$|contents/.test(getComputedStyle(up).display)) return false;
  }
  return isVisible(el) && boxesOf(el).length > 0;
}

/** The box in which a combobox is drawn with its value and buttons. Its input is often a sliver. @param {any} el */
function widgetOf(el) {
  let widget = el;
  for (let up = parentOf(el), level = 0; up && level < 4 && !is(up, 'form, body, label'); up = parentOf(up), level++) {
    if (up.offsetHeight > widget.offsetHeight + 80 || up.querySelector('label')) break;
    if ([...up.querySelectorAll('input, select, textarea, [role=combobox]')].some((each) => !contains(el, each) && !contains(each, el) && hasRoom(each) && attr(each, 'aria-hidden') !== 'true')) break;
    widget = up;
  }
  return widget;
}

/** The border round a combobox. A button inside it is the combobox's own, and one outside may do anything. @param {any} el */
function frameOf(el) {
  const widget = widgetOf(el);
  const bordered = (/** @type {CSSStyleDeclaration} */ style) => parseFloat(style.borderTopWidth) > 0 && parseFloat(style.borderLeftWidth) > 0;
  const frame = roleOf(el) !== 'listbox' && closest(el, (up) => bordered(getComputedStyle(up)));
  return frame && contains(widget, frame) && !is(frame, 'dialog, [role$=dialog], li, tr, fieldset') ? frame : el;
}

/** The text nodes that are drawn under root. @param {any} root @param {(el: any) => boolean} [skip] @returns {any[]} */
function drawnTextsIn(root, skip) {
  return childrenOf(root).flatMap((child) => {
    if (typeOf(child) === TEXT) return child.data.trim() && hasRoom(root) ? [child] : [];
    return typeOf(child) === ELEMENT && isRendered(child) && !skip?.(child) ? drawnTextsIn(child, skip) : [];
  });
}

/** What a combobox shows as its value. @param {any} el @param {any[]} [lists] */
function shownChoice(el, lists = []) {
  const texts = drawnTextsIn(widgetOf(el), (each) => lists.includes(each) || is(each, LISTS)).map((text) => text.data);
  return collapseSpaces([...texts, el instanceof HTMLInputElement ? el.value : ''].join(' '));
}

/** @param {any} option */
const isMarkedChosen = (option) => !!closest(option, (each) => contains(each, option) && each.textContent === option.textContent &&
  (is(each, '[aria-selected=true], [aria-checked=true]') || /(^|[\s_-])(selected|checked)(\s|$)/.test(attr(each, 'class') || ''))) ||
  !!option.querySelector('input:checked');

/** @type {DrawnList} */ let drawnList;

/** One choice from a list that the page draws. The controller does the clicking and the typing that it asks for. */
class DrawnList {
  /** What the page has added or restyled since the choice began. @type {Set<any>} */ touched = new Set();
  /** @type {WeakSet<Element>} */ unticked = new WeakSet();
  /** The labels of the options that were asked for. @type {string[]} */ labels = [];

  /** @param {any} el @param {string[]} values */
  constructor(el, values) {
    drawnList?.close();
    drawnList = this;
    this.el = el;
    this.values = values.filter(Boolean);
    this.shownBefore = new Set(this.listsInPage());
    this.wasOpen = this.isOpen();
    /** Only what was chosen before is ever taken away. */
    this.chosenBefore = new Set(this.chips().map((chip) => chip.label));
    this.observer = new MutationObserver((records) => {
      for (const record of this.touched.size < 1000 ? records : []) {
        for (const node of record.type === 'childList' ? record.addedNodes : [record.target]) if (typeOf(node) === ELEMENT) this.touched.add(node);
      }
    });
    this.observer.observe(document, { subtree: true, childList: true, attributeFilter: ['style', 'class', 'hidden', 'open'] });
  }

  close() {
    this.observer.disconnect();
  }

  /** Begins the search for one value, and says whether the list is open. */
  begin() {
    this.began = performance.now();
    /** @type {Set<string>} */ this.seen = new Set();
    this.filtered = false;
    this.scan = new ListScan();
    return this.isOpen();
  }

  /** Whether a click has opened the list, or else has left no key to try. */
  async opened() {
    const isShown = () => this.isOpen() || this.lists().length > 0;
    for (let frames = 0; frames < 10 && !isShown(); frames++) await nextFrame();
    return isShown() || focused() !== this.el || !(this.el instanceof HTMLInputElement);
  }

  listsInPage() {
    /** @type {any[]} */ const lists = [];
    eachElement(document, (each) => is(each, LISTS) && isRendered(each) && !contains(each, this.el) && lists.push(each));
    return lists;
  }

  /** The elements that hold the options which are on show. @returns {any[]} */
  lists() {
    const { el } = this;
    const drawn = (/** @type {any[]} */ lists) => lists.filter(isRendered)
      .map((list) => (hasRoom(list) || list === el ? list : parentOf(list))).filter((list) => hasRoom(list) && (list === el || !contains(list, el)));
    if (roleOf(el) === 'listbox') return drawn([el]);
    const owners = [el, parentOf(el)?.closest('[role=combobox]')].filter(Boolean);
    const owned = owners.flatMap((each) => [...referenced(each, 'aria-controls'), ...referenced(each, 'aria-owns')]);
    if (owned.length) return drawn(owned);
    const all = this.listsInPage();
    const fresh = drawn(all.filter((list) => !this.shownBefore.has(list) || contains(widgetOf(el), list)));
    if (fresh.length) return fresh;
    const floats = (/** @type {any} */ each) => /absolute|fixed/.test(getComputedStyle(each).position) || (!!each.firstElementChild && /absolute|fixed/.test(getComputedStyle(each.firstElementChild).position));
    const appeared = drawn([...this.touched].filter((each) => each.isConnected && each !== el && floats(each) && drawnTextsIn(each).length));
    return appeared.length || attr(el, 'aria-expanded') !== 'true' ? appeared : drawn(all);
  }

  isOpen() {
    const expanded = roleOf(this.el) === 'listbox' ? 'true' : attr(this.el, 'aria-expanded');
    return expanded ? expanded === 'true' : this.lists().length > 0;
  }

  /** The options as they are drawn: by their role or, where there is none, each link or block of text. @returns {Choosable[]} */
  options() {
    /** @type {Map<any, any[]>} */ const texts = new Map();
    for (const list of this.lists()) {
      /** @type {any[]} */ const declared = [];
      eachElement(list, (each) => each !== list && is(each, OPTIONS) && hasRoom(each) && declared.push(each));
      for (const each of declared) texts.set(each, drawnTextsIn(each, (inner) => is(inner, OPTIONS)));
      for (const text of declared.length ? [] : drawnTextsIn(list)) {
        const item = closest(parentOf(text), (each) => each === list || is(each, 'a, button, label, li, [role=row], [data-value]'));
        const option = item !== list ? item : closest(parentOf(text), (each) => each === list || getComputedStyle(each).display !== 'inline');
        texts.set(option, [...(texts.get(option) || []), text]);
      }
    }
    return [...texts].map(([el, own]) => ({
      el, value: attr(el, 'data-value'), headline: own.length ? collapseSpaces(own[0].data) : undefined,
      label: is(el, OPTIONS) ? nameOf(el, 'option') : collapseSpaces(el.innerText ?? el.textContent),
    }));
  }

  /** The chosen values that are drawn in the box, each with a button that removes it. */
  chips() {
    const lists = this.lists();
    const widget = frameOf(this.el);
    if (lists.includes(widget)) return [];
    const skip = (/** @type {any} */ each) => lists.includes(each) || is(each, `${LISTS}, ${CHIP_REMOVER}`);
    return drawnTextsIn(widget, skip).flatMap((text) => {
      const chip = closest(parentOf(text), (each) => contains(each, this.el) || each.querySelector(CHIP_REMOVER));
      return !chip || contains(chip, this.el) || chip.offsetWidth > widget.clientWidth * 0.9 ? [] : [{ label: collapseSpaces(text.data), remover: chip.querySelector(CHIP_REMOVER) }];
    });
  }

  takesSeveral() {
    const declared = (/** @type {any} */ list) => list.closest('[aria-multiselectable=true]') || list.querySelector('[aria-multiselectable=true], input[type=checkbox]');
    return this.values.length > 1 || this.lists().some(declared) || this.chips().length > 0 || this.options().filter((each) => isMarkedChosen(each.el)).length > 1;
  }

  /** The element that scrolls the options, if they do not all fit. @param {Choosable[]} options */
  scroller(options) {
    return options.length ? closest(parentOf(options.at(-1).el), (each) => each !== document.body && each !== document.documentElement &&
      (each === this.el || !contains(each, this.el)) && each.scrollHeight > each.clientHeight + 4 && getComputedStyle(each).overflowY !== 'visible') : null;
  }

  /** The text field that narrows the list, if there is one. */
  filterField() {
    const inside = this.lists().flatMap((list) => [...list.querySelectorAll('input')]);
    return [this.el, ...inside, focused()].find((each) => each instanceof HTMLInputElement && takesText(each) && !each.readOnly && isVisible(each) &&
      attr(each, 'aria-readonly') !== 'true' && (each !== focused() || inside.includes(each) || each === this.el || suggests(each)));
  }

  /** Finds the option to click, or the field to search in. Gives neither for a value that is chosen already. @param {string} value */
  async find(value) {
    const chip = this.chips().find((each) => each.label.toLowerCase() === collapseSpaces(value).toLowerCase());
    if (chip) return void this.labels.push(chip.label);
    for (const until = performance.now() + SCAN_MS; ; ) {
      const options = this.options();
      if (!this.filtered) for (const each of options) this.seen.add(each.label);
      if (!this.clicked) for (const each of options) if (isMarkedChosen(each.el)) this.chosenBefore.add(each.label);
      const option = matchOption(options, value);
      const scroller = this.scroller(options);
      if (option) {
        const [box, view] = [option.el, scroller || option.el].map((each) => each.getBoundingClientRect());
        const outside = box.top < view.top - 1 || (box.bottom > view.bottom + 1 && box.height < view.height);
        if (outside && performance.now() < until) {
          // Scrolling may give the element to another option, so it is looked for again.
          await scrollList(scroller, scroller.scrollTop + box.top - view.top - (view.height - box.height) / 2);
          continue;
        }
        this.labels.push(option.label, option.headline);
        this.clicked = { ...option, among: options.length };
        return this.takesSeveral() && isMarkedChosen(option.el) ? undefined : { option: register(option.el).id };
      }
      const more = !!scroller && this.scan.hasMore(scroller, options.map((each) => each.el));
      const spent = performance.now() - this.began;
      const field = !this.filtered && (more ? spent > SCAN_BEFORE_FILTER_MS : options.length || spent > SCAN_MS) && this.filterField();
      if (field) {
        this.filtered = true;
        this.scan = new ListScan();
        return { filter: register(field).id };
      }
      if (!more || performance.now() > until) {
        throw noSuchOption(value, [...this.seen], this.isOpen() ? `${more && !this.scan.passed ? ' first' : ''}. Its list is open` : '. Its list did not open');
      }
      await this.scan.showNext(scroller);
    }
  }

  /** Whether the page shows the option that was clicked as chosen. */
  async confirm() {
    const { el, label, headline, among } = this.clicked;
    // An option may only open the next level of the list.
    const leadsOn = () => this.values.length > 1 && this.options().length > among;
    const shows = () => !this.el.isConnected || (el.isConnected && isMarkedChosen(el)) || leadsOn() ||
      [label, headline].some((text) => text && shownChoice(this.el, this.lists()).includes(text));
    for (let frames = 0; frames < 6 && !shows(); frames++) await nextFrame();
    return shows();
  }

  /** The next thing to click so that nothing else stays chosen, or 0. */
  async surplus() {
    await afterHandlers();
    const unwanted = (/** @type {{label: string}} */ each) => !this.labels.includes(each.label) && (!this.clicked || this.chosenBefore.has(each.label));
    const chips = this.chips();
    const several = !this.values.length || this.takesSeveral();
    const clear = this.values.length ? [] : frameOf(this.el).querySelectorAll('[aria-label^=clear i], [class*=clear i]:not([class*=clearfix], :has(input))');
    const marked = several && !chips.length && this.isOpen() ? this.options().filter((each) => unwanted(each) && isMarkedChosen(each.el)) : [];
    const next = [...chips.filter(unwanted).map((chip) => chip.remover), ...clear, ...marked.map((each) => each.el)].find((each) => !this.unticked.has(each) && isVisible(each));
    if (!next) return 0;
    this.unticked.add(next);
    return register(next).id;
  }

  /** Closes a list that the choice has opened, which may be what saves it. Says whether that takes an Escape. */
  async shut() {
    const staysOpen = async (/** @type {number} */ frames) => {
      const isOpen = () => !this.wasOpen && this.el.isConnected && this.isOpen();
      while (frames-- > 0 && isOpen()) await nextFrame();
      return isOpen();
    };
    if (!(await staysOpen(3))) return false;
    focused()?.blur();
    // Escape could also close a dialog round the list.
    if (!(await staysOpen(12)) || closest(this.el, (each) => is(each, 'dialog, [role$=dialog]'))) return false;
    (this.filterField() || this.el).focus();
    return true;
  }

  /** What is shown as chosen, for a comparison before and after. */
  async state() {
    await nextFrame();
    const marked = this.options().filter((each) => isMarkedChosen(each.el)).map((each) => each.label);
    return { marked: marked.length + this.chips().length, shown: roleOf(this.el) === 'listbox' ? marked.join(', ') : shorten(shownChoice(this.el, this.lists()), MAX_NAME) };
  }
}
