// Which elements the page's style sheets leave alone. On a large page, reading the sheets costs less than asking each element.

/** Declarations that can change whether or how text is drawn, as far as drawn.js cares. */
const TELLING = new RegExp('(?:^|; )(?:(?:all|display|visibility|content-visibility|cursor|opacity|filter|position|float|overflow(?:-[xy]|-block|-inline)?|' +
  'clip|clip-path|transform|scale|translate|text-transform|text-indent|white-space-collapse|-webkit-text-(?:fill-color|security)):|' +
  'white-space: (?!nowrap|normal)|text-decoration(?:-line)?: [^;]*(?:line-through|var\\()|margin[-a-z]*: [^;]*-\\d{3}|' +
  'font(?:-size)?: [^;]*(?:(?<![\\d.])0(?![\\d.])|\\()|color: (?:transparent|(?!rgb\\()[-a-z]+\\())');
const GENERATING = /(?:^|; )content: (?!""|none|normal)/;
const GENERATED_PART = /::(?:before|after)(?![-\w])/;

/** Past this many, selectors that name no class or id for their subject are matched against each element after all. */
const MAX_SEARCHED_SELECTORS = 40;

/** Selectors by the class, id or tag that their subject must have, so that an element is matched against few. */
class SelectorIndex {
  /** @type {Map<string, string[]>} */ byKey = new Map();
  /** By tag, and then by the class attribute. @type {Map<string, Map<string, string>>} */ byMarkup = new Map();
  /** What has been found by a search of the document. @type {Set<Element>} */ found = new Set();
  searches = 0;

  /** @param {string} selector @param {string} subject Its last compound, without what is in brackets. */
  add(selector, subject) {
    const named = selector.includes('\\') ? null : /[.#][^.#:]+/.exec(subject) || /^[a-z][-\w]*(?![-\w|])/i.exec(subject);
    const key = named ? named[0].toLowerCase() : '*';
    if ((key === '*' || key === 'span') && /[.#[]/.test(selector) && this.searches++ < MAX_SEARCHED_SELECTORS) {
      for (const el of document.querySelectorAll(selector)) this.found.add(el);
      return;
    }
    if (!this.byKey.has(key)) this.byKey.set(key, []);
    this.byKey.get(key).push(selector);
  }

  /** @param {Element} el @param {string} tag @param {string} classes @param {string | null} id */
  matches(el, tag, classes, id) {
    let byClasses = this.byMarkup.get(tag);
    if (!byClasses) this.byMarkup.set(tag, (byClasses = new Map()));
    let selector = byClasses.get(classes);
    if (selector === undefined) {
      const keys = ['*', tag.toLowerCase(), ...classes.toLowerCase().split(/\s+/).map((name) => '.' + name)];
      byClasses.set(classes, (selector = keys.flatMap((key) => this.byKey.get(key) ?? []).join()));
    }
    const byId = id && this.byKey.get('#' + id.toLowerCase());
    try {
      return this.found.has(el) || (selector !== '' && is(el, selector)) || (!!byId && is(el, byId.join()));
    } catch {
      return true; // A selector that only a style sheet can hold, such as one with a namespace.
    }
  }
}

/** Calls visit for each selector of a list. @param {string} list @param {(selector: string, subject: string) => void} visit */
function eachSelector(list, visit) {
  let [start, depth, subject] = [0, 0, ''];
  for (const { 0: token, index } of (list + ',').matchAll(/\\.|"(?:[^"\\]|\\.)*"|[^\\"()[\], >+~]+|./gs)) {
    if (token === '(' || token === '[') depth++;
    else if (token === ')' || token === ']') depth--;
    else if (depth) continue;
    else if (token === ',') {
      visit(list.slice(start, index), subject);
      [start, subject] = [index + 1, ''];
    } else subject = /^[ >+~]$/.test(token) ? '' : subject + token;
  }
}

/** What the sheets say, for one call. Null if they were not read. @type {{styled: SelectorIndex, generating: SelectorIndex} | null} */
let survey = null;

/** Reads the sheets, unless they have more rules than a walk will meet elements. @param {number} chars How much the walk may read. */
function surveyStyles(chars) {
  let left = Math.min(document.getElementsByTagName('*').length, chars / 8) * 1.5;
  const [styled, generating] = [new SelectorIndex(), new SelectorIndex()];
  const read = (/** @type {CSSRuleList} */ rules, /** @type {boolean} */ nested) => {
    if ((left -= rules.length) < 0) return false;
    for (let i = 0; i < rules.length; i++) {
      const rule = /** @type {any} */ (rules[i]);
      const ordinary = rule instanceof CSSStyleRule;
      const declared = ordinary || nested ? rule.style?.cssText ?? '' : '';
      const [tells, generates] = [TELLING.test(declared), GENERATING.test(declared)];
      // A nested selector means nothing by itself.
      if ((tells || generates) && (nested || rule.selectorText.includes(':scope'))) return false;
      if (tells || generates) {
        eachSelector(rule.selectorText, (selector, subject) => {
          if (tells && !subject.includes('::')) styled.add(selector, subject);
          if (generates && GENERATED_PART.test(subject)) generating.add(selector.replace(/::(before|after)[^"\]]*$/, ':is(*)'), subject);
        });
      }
      const inner = rule instanceof CSSKeyframesRule || (rule instanceof CSSMediaRule && !matchMedia(rule.conditionText).matches) ? null
        : rule.cssRules ?? rule.styleSheet?.cssRules;
      if (inner?.length && !read(inner, nested || ordinary || rule instanceof CSSScopeRule)) return false;
    }
    return true;
  };
  try {
    const sheets = [...document.styleSheets, ...document.adoptedStyleSheets].map((sheet) => sheet.cssRules);
    if (sheets.reduce((count, rules) => count + rules.length, 0) > left || !sheets.every((rules) => read(rules, false))) return;
  } catch {
    return; // A sheet from another origin, or a selector that cannot be searched for.
  }
  generating.add('q', 'q');
  for (const { effect } of document.getAnimations()) styled.found.add(/** @type {KeyframeEffect} */ (effect)?.target);
  survey = { styled, generating };
}

/** Whether el is worth asking for ::before and ::after. Shadow trees have sheets of their own, which also reach their hosts and slots. @param {any} el */
const mayGenerateText = (el) => !survey || survey.generating.matches(el, tagOf(el), attr(el, 'class') ?? '', attr(el, 'id')) ||
  !!shadowOf(el) || rootOf(el) !== document || parentOf(el) !== domParentOf(el);
