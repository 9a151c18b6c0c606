// Enters a stored login. A secret is checked and inserted in one task of its own document. Keys sent through the
// browser would go to whichever frame had taken the focus by then.

/** The form of the latest survey. @type {SignInForm | undefined} */
let signInForm;
/** The fields that have been given a secret. @type {Set<HTMLInputElement>} */
const givenSecrets = new Set();

const signInCalls = {
  /** @param {Record<string, FieldPlace>} places @param {boolean} whole Whether to read more than the form. */
  surveySignIn(places, whole) {
    const candidates = new ClosedRootCandidates();
    const all = innerWidth ? allElements(candidates) : [];
    const form = (signInForm = findSignInForm(all, places));
    const asks = form ? ['username', 'password', 'code'].filter((kind) => form[kind].length) : [];
    const read = whole && all.length > 0;
    return {
      now: Date.now(), candidates: queueCandidates(candidates), step: form?.step ?? '', asks, guessed: !!form?.guessed,
      key: asks.map((kind) => fieldKey(form[kind][0])).join(), sendsTo: form ? destinationOf(form) : '',
      filled: asks.filter((kind) => form[kind].every((/** @type {HTMLInputElement} */ el) => el.value)),
      title: document.title.length < 2000 ? document.title : '', captcha: read && showsCaptcha(all),
      texts: read ? textsOf(document.documentElement) : [], alerts: read ? alertTexts(all) : [],
    };
  },

  /** @param {Target} target @param {string} kind */
  signInPlace(target, kind) {
    const el = elementOf(target);
    if (kind === 'submit' && /\b(show|reveal|copy)\b/.test(signInWords(el))) throw new Refusal('invalid', 'does not submit a form');
    if (kind === 'password' && el.type !== 'password') throw new Refusal('invalid', 'is not a password field, and a password goes in no other kind');
    if (kind !== 'submit' && !(el instanceof HTMLInputElement && isTypedField(el))) throw new Refusal('invalid', 'is not a field for one line of text');
    const key = fieldKey(el);
    return { origin, key, nth: allElements().filter((each) => fieldKey(each) === key).indexOf(el) };
  },

  /** Returns false if the form is no longer as it was surveyed. @param {string[]} origins @param {string} kind @param {string} value */
  async enterSignIn(origins, kind, value) {
    const form = signInForm;
    const fields = form?.[kind] ?? [];
    for (const [i, el] of fields.entries()) {
      const text = fields.length > 1 ? value[i] ?? '' : value;
      if (kind !== 'username') givenSecrets.add(el);
      el.focus();
      el.select();
      const key = { key: text.length === 1 ? text : 'Unidentified', bubbles: true, composed: true, cancelable: true };
      // Some boxes cancel each key, and set their value themselves.
      if (fields.length === 1 || el.dispatchEvent(new KeyboardEvent('keydown', key))) {
        // The page's handlers have run, and may have changed anything.
        if (!mayEnter(form, origins) || focused() !== el || (kind === 'password' && el.type !== 'password')) return false;
        document.execCommand('insertText', false, text);
      }
      el.dispatchEvent(new KeyboardEvent('keyup', key));
      el.dispatchEvent(new Event('change', { bubbles: true }));
      if (i < fields.length - 1) await new Promise((resolve) => setTimeout(resolve)); // The page may enable each box in turn.
    }
    return fields.length > 0;
  },

  /** Returns false if the form cannot be submitted yet. @param {string[]} origins */
  submitSignIn(origins) {
    const form = signInForm;
    if (!form || !mayEnter(form, origins) || (form.button && isDisabled(form.button))) return false;
    const last = [...form.username, ...form.password, ...form.code].at(-1);
    const native = nativeFormOf(last);
    const invalid = native && attr(native, 'novalidate') === null && !form.button?.formNoValidate && Element.prototype.querySelector.call(native, ':is(input, select):invalid');
    if (invalid) throw new Refusal('failed', 'the form has a field that it does not accept; fill in what it needs besides the login, and try again', nameOf(invalid, roleOf(invalid)));
    const enter = { key: 'Enter', code: 'Enter', keyCode: 13, which: 13, bubbles: true, composed: true, cancelable: true };
    // From a timer, so that this returns before the page leaves.
    setTimeout(() => {
      if (!mayEnter(form, origins)) return;
      if (form.button) HTMLElement.prototype.click.call(form.button);
      else if (['keydown', 'keypress', 'keyup'].every((type) => last.dispatchEvent(new KeyboardEvent(type, enter))) && native) HTMLFormElement.prototype.requestSubmit.call(native);
    });
    return true;
  },

  /** Empties each field that was given a secret, or that the page has copied one to. @param {string[]} secrets */
  endSignIn(secrets) {
    for (const el of allElements()) {
      if (el instanceof HTMLInputElement && el.value && secrets.includes(el.value) && el.value !== signInForm?.username[0]?.value) givenSecrets.add(el);
    }
    for (const el of givenSecrets) {
      el.removeAttribute('value');
      if (el.value) emptyField(el);
    }
    givenSecrets.clear();
  },

  /**
   * Whether the document, its address or its storage has a secret.
   * @param {string} pattern @param {boolean} short One that code may hold by chance counts only as a word of the page's own.
   */
  repeatsSecret(pattern, short) {
    const found = new RegExp(short ? `(?<![A-Za-z0-9])(?:${pattern})(?![A-Za-z0-9])` : pattern);
    /** @type {string[]} */ const texts = [location.pathname + location.search + location.hash];
    try {
      texts.push(document.cookie, ...Object.values(localStorage), ...Object.values(sessionStorage));
    } catch {
      // The document is denied storage.
    }
    for (const el of allElements()) {
      if (short && is(el, 'script, style')) continue;
      if (is(el, 'input, textarea') && !givenSecrets.has(el)) texts.push(el.value);
      for (const { name, value } of attributesOf(el)) {
        if (!givenSecrets.has(el) && (!short || /^(title|alt|aria-label|placeholder|href)$/.test(name))) texts.push(value);
      }
      for (const node of childrenOf(el)) if (typeOf(node) === TEXT) texts.push(node.data);
    }
    return texts.some((text) => found.test(text));
  },
};

/** @param {SignInForm} form @param {string[]} origins */
const mayEnter = (form, origins) => origins.includes(origin) && origins.includes(destinationOf(form)) && form[form.step][0].isConnected;
