// Finds a sign-in form's fields, and what on the page stands in the way of one.

/**
 * @typedef {{key: string, nth: number}} FieldPlace Names an element in a way that outlasts a reload.
 * @typedef {object} SignInForm
 * @property {'username' | 'password' | 'code'} step The last thing that it asks for.
 * @property {Element} group
 * @property {HTMLInputElement[]} username Each of these three has one field or none. A code may have several boxes.
 * @property {HTMLInputElement[]} password
 * @property {HTMLInputElement[]} code
 * @property {HTMLElement} [button]
 * @property {boolean} [guessed] Only its being the page's one field says that it is for a user name.
 */

const SIGN_IN = {
  user: /user|log.?(in|on)|e-?mail|account|identifier|\bu?id\b|member|phone|benutzer|usuario|identifiant|用户|账号|ユーザー|メール/,
  code: /\b(t?otp|2fa|mfa|passcode)\b|one.?time|two.?(factor|step)|authenticator|(verif|auth|security|sms|\d.digit)\w*.?(code|token)|验证码|認証コード/,
  maybeCode: /\b(code|token|pin)\b/,
  asksForCode: /authenticat|verif|two.?(factor|step)|\b(2fa|mfa|t?otp)\b|one.?time|\d.digit/,
  other: /search|filter|coupon|promo|postal|\bzip\b|newsletter|subscri|recovery|backup|scratch|\bcv[vc]\b/,
  captcha: /captcha|turnstile|arkose|challenges\.cloudflare|not a robot|you are (a )?human/,
  signIn: /(sign|log).?(in|on)\b|anmeld|connexion|connecter|iniciar|entrar|acced|登录|登入|ログイン|로그인|войти/,
  goOn: /\b(next|continue|submit|verify|confirm|authenticate|ok|go|enter|weiter|suivant|siguiente)\b|下一步|次へ/,
  signUp: /sign.?up|regist|create|\bjoin\b|\bsave\b|\bupdate\b/,
  harms: /delet|\bremov|deactivat|disabl|revok|transfer|\bchange\b|\bpay\b|withdraw|close.{0,6}account/,
  notSubmit: /\b(show|hide|reveal|toggle|copy|forgot\w*|reset|cancel|back|resend|help|clear|passkey|sso|another|instead)\b|visib|\bwith (?!.*(password|e-?mail))/,
  alert: /\b(errors?|danger|negative|invalid|alert|flash|warning|fail\w*)\b/,
};
const MAX_SIGN_IN_TEXTS = 400;

/** What an element's markup and label say of it, as lower-case words. @param {any} el */
function signInWords(el) {
  const marks = ['name', 'id', 'placeholder', 'autocomplete', 'aria-label', 'title'].map((name) => attr(el, name) ?? '');
  return [nameOf(el, roleOf(el)), ...marks].join(' | ').replace(/([a-z])([A-Z])|_/g, '$1 $2').toLowerCase();
}

/** Whether a person would see el. Sites hide decoys for password managers and bots in all these ways. @param {any} el */
function isInPlainSight(el) {
  const box = Element.prototype.getBoundingClientRect.call(el);
  return isVisible(el) && box.width > 2 && box.height > 2 && box.right + scrollX > 0 && box.bottom + scrollY > 0 &&
    !closest(el, (up) => attr(up, 'inert') !== null) && !(attr(el, 'tabindex') === '-1' && closest(el, (up) => attr(up, 'aria-hidden') === 'true'));
}

const isTypedField = (/** @type {any} */ el) =>
  el instanceof HTMLTextAreaElement || (el instanceof HTMLInputElement && /^(text|email|tel|number|password|url)$/.test(el.type));
const isPressable = (/** @type {any} */ el) => is(el, 'button, input[type=submit], input[type=button], input[type=image], [role=button]');
const fieldKey = (/** @type {any} */ el) => `${tagOf(el)} ${attr(el, 'type') ?? ''} ${attr(el, 'name') ?? ''}`;
const nativeFormOf = (/** @type {any} */ el) => (el.form instanceof HTMLFormElement ? el.form : closest(el, (up) => tagOf(up) === 'form'));

/** The document's elements, in order. @param {ClosedRootCandidates} [candidates] */
function allElements(candidates) {
  /** @type {any[]} */ const all = [];
  eachElement(document, (el) => {
    all.push(el);
    candidates?.consider(el, tagOf(el));
  });
  return all;
}

/** @param {any[]} all @param {Record<string, FieldPlace>} places @returns {SignInForm | undefined} */
function findSignInForm(all, places) {
  /** @type {Record<string, any>} */ const given = {};
  for (const [kind, { key, nth }] of Object.entries(places)) {
    const el = all.filter((each) => fieldKey(each) === key)[nth];
    if (el && isInPlainSight(el)) given[kind] = el;
  }
  const fields = all.filter((el) => isTypedField(el) && !el.disabled && !(el.readOnly && el.value) && isInPlainSight(el));
  if (!fields.length) return undefined;
  const buttons = all.filter((el) => isPressable(el) && isInPlainSight(el) && !SIGN_IN.notSubmit.test(signInWords(el)));
  const groupOf = (/** @type {any} */ field) => nativeFormOf(field) ?? closest(field, (up) => buttons.some((button) => contains(up, button) && scoreOfButton(button) > 1)) ??
    closest(field, (up) => buttons.some((button) => contains(up, button))) ?? document.documentElement;
  const anchor = given.password ?? given.code ?? given.username;
  const forms = [...new Set((anchor ? [anchor] : fields.slice(0, 60)).map(groupOf))].map((group) => {
    const within = (/** @type {any} */ el) => el.form === group || contains(group, el);
    const after = (/** @type {any} */ el) => all.indexOf(el) > all.indexOf(fields.findLast(within));
    const button = given.submit ?? buttons.filter(within).map((el) => ({ el, score: scoreOfButton(el) + Number(after(el)) })).sort((a, b) => b.score - a.score)[0]?.el;
    return readSignInForm(group, fields.filter(within), button, given, fields.length);
  });
  return ['password', 'code', 'username'].map((step) => forms.find((form) => form?.step === step)).find(Boolean);
}

/** @param {any} el */
function scoreOfButton(el) {
  const said = signInWords(el);
  return (SIGN_IN.signIn.test(said) ? 4 : SIGN_IN.goOn.test(said) ? 3 : SIGN_IN.signUp.test(said) ? -3 : 0) + (attr(el, 'type') === 'submit' ? 2 : Number(el.type === 'submit'));
}

/**
 * A form with more in it than a sign-in needs is none, whatever refs were given: a site's form for a mirror or a webhook
 * also has a password field, and sends that wherever its other fields say.
 * @param {any} group @param {any[]} fields @param {any} button @param {Record<string, any>} given @param {number} fieldsInPage
 * @returns {SignInForm | undefined}
 */
function readSignInForm(group, fields, button, given, fieldsInPage) {
  const says = (/** @type {any} */ el, /** @type {RegExp} */ pattern) => pattern.test(signInWords(el));
  const usable = fields.filter((el) => el instanceof HTMLInputElement && !says(el, SIGN_IN.captcha) && !says(el, SIGN_IN.other));
  const boxes = usable.filter((el) => el.maxLength === 1 || el.getBoundingClientRect().width < 70);
  const isCode = (/** @type {any} */ el) => (says(el, SIGN_IN.code) && !/current-password/.test(el.autocomplete) && attr(el, 'name') !== 'password') ||
    (el.type !== 'password' && says(el, SIGN_IN.maybeCode) && SIGN_IN.asksForCode.test(textsOf(document.documentElement).join(' ').toLowerCase()));
  let code = boxes.length >= 4 && boxes.length <= 8 ? boxes : usable.filter(isCode).slice(0, 1);
  if (fields.includes(given.code) && !code.includes(given.code)) code = [given.code];
  code = code.filter((el) => el !== given.password && el !== given.username);
  const password = fields.filter((el) => el.type === 'password' && !code.includes(el));
  const texts = usable.filter((el) => el.type !== 'password' && !code.includes(el));
  const named = texts.find((el) => /username/.test(el.autocomplete)) ?? texts.find((el) => el.type === 'email' || says(el, SIGN_IN.user));
  const beforePassword = texts.findLast((el) => fields.indexOf(el) < fields.indexOf(password[0]));
  const user = fields.includes(given.username) ? given.username : named ?? beforePassword ?? (!code.length && fieldsInPage === 1 ? texts[0] : undefined);
  const extra = fields.filter((el) => el !== user && !password.includes(el) && !code.includes(el) && !says(el, SIGN_IN.captcha));
  const isAddress = (/** @type {any} */ el) => el.type === 'url' || says(el, /\b(ur[il]|host|server|endpoint|webhook)\b/) || /:\/\//.test(el.value);
  if (password.length > 1 || extra.length > 1 || extra.some((el) => el instanceof HTMLTextAreaElement || isAddress(el))) return undefined;

  const pressed = button ? signInWords(button) : '';
  if (SIGN_IN.signUp.test(pressed) && !SIGN_IN.signIn.test(pressed) && !given.password && !given.submit) return undefined;
  const form = { group, button, password, code, username: user ? [user] : [] };
  const sentTo = (attr(group, 'action') ?? '').split('?')[0].toLowerCase();
  // A site also asks for the password before it does what cannot be undone.
  if (SIGN_IN.harms.test(`${pressed} ${sentTo}`) && !SIGN_IN.signIn.test(pressed)) return undefined;
  const saysSignIn = SIGN_IN.signIn.test(`${pressed} ${sentTo} ${document.title} ${location.pathname}`.toLowerCase());
  if (password.length) return user || given.password || saysSignIn || fieldsInPage === fields.length ? { ...form, step: 'password' } : undefined;
  if (code.length) return { ...form, step: 'code', username: [] };
  // A password field that has been made to show its text is no place for a password, nor is its form one for a name alone.
  if (!user || fields.some((el) => says(el, /passw/)) || SIGN_IN.other.test(pressed)) return undefined;
  const sure = user === given.username || (user === named && (/username/.test(user.autocomplete) || saysSignIn));
  return sure || fieldsInPage === 1 ? { ...form, step: 'username', guessed: !sure } : undefined;
}

/** The origin that a form is sent to. @param {SignInForm} form */
function destinationOf({ button, username, password, code }) {
  const native = nativeFormOf([...password, ...code, ...username][0]);
  const named = (button && attr(button, 'formaction')) || (native && attr(native, 'action'));
  const address = URL.parse(named ?? '', document.baseURI);
  return !named || address?.protocol === 'javascript:' ? origin : address?.origin ?? 'null';
}

/** The drawn text nodes under root, each whole and as it is written, so that a secret in one can be found. @param {any} root */
function textsOf(root) {
  /** @type {string[]} */ const texts = [];
  const read = (/** @type {any} */ el, /** @type {number} */ depth) => {
    if (depth > MAX_NESTING || !isRendered(el) || tagOf(el) === 'textarea') return;
    for (const child of childrenOf(el)) {
      if (texts.length === MAX_SIGN_IN_TEXTS) return;
      if (typeOf(child) === ELEMENT) read(child, depth + 1);
      else if (typeOf(child) === TEXT && child.data.trim() && child.data.length < 2000 && isVisible(el)) texts.push(child.data);
    }
  };
  read(root, 0);
  return texts;
}

/** The text of the page's alerts. @param {any[]} all */
function alertTexts(all) {
  const alerts = all.filter((el) => !is(el, 'html, body, form, label') &&
    (is(el, '[role=alert], [aria-live=assertive]') || SIGN_IN.alert.test(`${attr(el, 'class')} ${attr(el, 'id')}`.replace(/([a-z])([A-Z])|_/g, '$1 $2').toLowerCase())) &&
    !Element.prototype.querySelector.call(el, 'input:not([type=hidden])'));
  return [...new Set(alerts.slice(0, 20).flatMap(textsOf))];
}

/** Whether a CAPTCHA waits for a person. One that works unseen, or has been solved, does not. @param {any[]} all */
function showsCaptcha(all) {
  const marksOf = (/** @type {any} */ el) => ['class', 'id', 'name', 'src', 'title', 'alt'].map((name) => attr(el, name)).join(' ').toLowerCase();
  const marked = all.filter((el) => is(el, 'iframe, img, canvas, input, textarea, [data-sitekey], .g-recaptcha, .h-captcha, .cf-turnstile, .captcha, #captcha') &&
    SIGN_IN.captcha.test(marksOf(el) + (el instanceof HTMLInputElement ? signInWords(el) : '')));
  if (marked.some((el) => el.checked || (el.value && (isTypedField(el) || /response/.test(marksOf(el)))))) return false;
  return marked.some((el) => !isPressable(el) && isInPlainSight(el) && !/invisible/.test(marksOf(el) + attr(el, 'data-size')) &&
    !closest(el, (up) => is(up, '.grecaptcha-badge')));
}
