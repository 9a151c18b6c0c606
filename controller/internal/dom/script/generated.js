// The text that CSS puts before and after elements.

/** Asking an element costs a style computation. After this many in one call, reading the style sheets costs less. */
const ASKS_BEFORE_SURVEY = 400;
const MAX_SURVEYED_RULES = 3000;
const GENERATING = /::?(?:before|after)\b/g;

let generatedAsks = 0;
/** A selector for the elements of the document's own tree that may have such text, for one call. */
let generators = '*';

function forgetGenerators() {
  generatedAsks = 0;
  generators = '*';
}

/** Gives '*' for anything that it cannot be sure of, such as a sheet from another origin. */
function findGeneratorSelector() {
  const selectors = ['q'];
  let left = MAX_SURVEYED_RULES;
  const survey = (/** @type {CSSRuleList} */ rules, /** @type {boolean} */ nested) => {
    if ((left -= rules.length) < 0) return false;
    for (const rule of /** @type {Iterable<any>} */ (rules)) {
      const written = rule.selectorText ?? '';
      const selector = written.replace(GENERATING, ':is(*)');
      if (selector !== written) {
        // A nested selector means nothing by itself, and in a quoted or escaped one the match may be no pseudo-element.
        if (nested || /(\\|"[^\]]*)::?(before|after)|:scope/.test(written)) return false;
        selectors.push(selector);
      }
      const inner = rule.styleSheet?.cssRules ?? rule.cssRules;
      if (inner?.length && !survey(inner, nested || !!written || rule instanceof CSSScopeRule)) return false;
    }
    return true;
  };
  try {
    if (![...document.styleSheets, ...document.adoptedStyleSheets].every((sheet) => survey(sheet.cssRules, false))) return '*';
    is(document.documentElement, selectors.join());
    return selectors.join();
  } catch {
    return '*';
  }
}

/** Whether el is worth asking. Shadow trees have sheets of their own, which also reach their hosts and slots. @param {any} el */
function mayGenerateText(el) {
  if (++generatedAsks === ASKS_BEFORE_SURVEY) generators = findGeneratorSelector();
  return generators === '*' || is(el, generators) || !!shadowOf(el) || rootOf(el) !== document || parentOf(el) !== domParentOf(el);
}

/** @param {Element} el @param {string} pseudo */
function generatedText(el, pseudo) {
  const style = getComputedStyle(el, pseudo);
  const content = style.content;
  if (!content.includes('"') || style.display === 'none') return '';
  let text = '';
  for (const [token, string] of content.matchAll(/url\("(?:[^"\\]|\\.)*"\)|"((?:[^"\\]|\\.)*)"|\//g)) {
    // What follows a slash is the alternative text.
    if (token === '/') text = '';
    else if (string) text += string.replace(/\\([0-9a-f]+) ?|\\(.)/g, (_, hex, c) => c ?? String.fromCodePoint(parseInt(hex, 16)));
  }
  return style.display === 'inline' || !text ? text : ` ${text} `;
}
