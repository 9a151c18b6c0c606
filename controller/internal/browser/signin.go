package browser

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// No event says that a sign-in is over. It is judged by its page, once that has been at rest for as long as it could
// plausibly go on by itself.
const (
	surveyInterval = 100 * time.Millisecond
	briefRest      = 600 * time.Millisecond
	longRest       = 3 * time.Second
	// answerTimeout bounds the wait for the request that a form made, and busyTimeout that for any others.
	answerTimeout = 20 * time.Second
	busyTimeout   = 5 * time.Second
	// codeMargin is the least time that a code must have left.
	codeMargin = 3 * time.Second
	// maxFills bounds how often one form is filled in: a page that is still starting may wipe it.
	maxFills        = 3
	maxSignInFrames = 32
	maxMessageChars = 600
	// maxPromptChars tells a page that only prompts or refuses from a page of the site that happens to have those words.
	maxPromptChars = 800
)

var (
	stepOrder     = []dom.Field{"", dom.Username, dom.Password, dom.Code}
	approvalWords = regexp.MustCompile(`(?i)(approve|confirm|accept|tap|check|open).{0,60}\b(phone|device|app|notification|sign.?in request)\b|push (notification|request)|sent a push|waiting for approval|security key|passkey`)
	sentCodeWords = regexp.MustCompile(`(?i)\b(sent|texted|e-?mailed)\b.{0,60}\bcode\b|\bcode\b.{0,60}\b(sent|texted|e-?mailed)\b`)
	refusalWords  = regexp.MustCompile(`(?i)\b(incorrect|invalid|wrong|failed|locked|denied|too many)\b|not (correct|valid|match|recogni)`)
	loginWords    = regexp.MustCompile(`(?i)passw|credential|user|log.?in|sign.?in|\bcode\b|account|attempts`)
	signedInWords = regexp.MustCompile(`(?i)(sign|log).?(out|off)|welcome|last (\w+ )?(log|sign).?in`)
	waitingWords  = regexp.MustCompile(`(?i)please wait|one moment|\b(loading|(sign|logg)ing (you )?in|redirecting|verifying|checking)\b`)
	captchaWords  = regexp.MustCompile(`(?i)(solve|complete|enter).{0,30}captcha|not a robot|you are (a )?human`)
)

// signIn is one use of a stored login. It leads the tab through the site's forms, and leaves the secrets to its guard.
type signIn struct {
	*signInGuard
	receipt *vault.Receipt
	places  map[dom.Field]dom.Place

	// entered lists what has been submitted, and forms has the origin and key of each form that was.
	entered []string
	forms   []string
	// last is the form that was submitted last, as it was then, and stepAt when that was.
	last           signInPage
	stepAt, busyAt time.Time
	fills          int
}

// signInPage is a document, and what it showed.
type signInPage struct {
	dom.SignIn
	dom.Survey
}

func (p signInPage) formID() string { return p.Frame.Origin + " " + p.Key }

// SignIn does a whole sign-in with the login in the call's parcel.
func (r Page) SignIn(outer context.Context, p action.Login) (*action.LoginReply, error) {
	parcel := vault.ParcelOf(outer)
	switch {
	case parcel == nil || parcel.Login == nil:
		return nil, action.Errorf(action.Unsupported, "the call came without its login; upgrade the gateway")
	case !r.browser.options.TakesSecrets:
		return nil, action.Errorf(action.Unsupported, "a stored login is entered only in a browser that we launched: in an attached one, nothing accounts for the script and extensions that could read it. Use a sandbox or a managed profile, or loadState")
	}
	parcel.Back.Verdict = cmp.Or(parcel.Back.Verdict, vault.Untried)
	s := &signIn{signInGuard: newSignInGuard(r, parcel.Login), receipt: &parcel.Back, places: map[dom.Field]dom.Place{}}
	for field, ref := range map[dom.Field]string{dom.Username: p.UsernameRef, dom.Password: p.PasswordRef, dom.Code: p.CodeRef, dom.Submit: p.SubmitRef} {
		if ref == "" {
			continue
		}
		place, err := r.Content().PlaceOf(outer, ref, field)
		if err != nil {
			return nil, err
		}
		if s.places[field] = place; !s.trusts(place.Origin) {
			return nil, s.errElsewhere("ref "+ref+" is in a page", place.Origin)
		}
	}
	if len(r.secretFrames(s.trusts)) == 0 {
		return nil, s.errElsewhere("the tab has only pages", secret.OriginOf(r.tab.pageReply().URL))
	}

	ctx, cancel := WithMargin(outer)
	defer cancel()
	var reply *action.LoginReply
	err := s.begin(ctx)
	if err == nil {
		reply, err = s.lead(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = action.Errorf(action.Timeout, "the sign-in did not end within %s, having submitted: %s. Take a snapshot to see where it is", r.Timeout, cmp.Or(strings.Join(s.entered, ", "), "nothing"))
	}
	if ended := s.end(outer); ended != nil {
		return nil, ended
	}
	return reply, err
}

func (s *signIn) errElsewhere(what, origin string) error {
	return action.Errorf(action.Forbidden, "%s of an origin that login %s is not for, so no secret went there. It is for %s, and its sign-in page is %s. Only the operator can add an origin",
		what, s.login.Name, strings.Join(s.login.Origins, ", "), s.login.URL).WithPageText(origin)
}

// lead looks at the page again and again, and submits each form that asks for something new.
func (s *signIn) lead(ctx context.Context) (*action.LoginReply, error) {
	s.stepAt, s.busyAt = time.Now(), time.Now()
	for {
		rest := read(s.browser, s.restLocked)
		page, err := s.survey(ctx, s.trusts)
		if err != nil {
			return nil, err
		}
		var reply *action.LoginReply
		if rest = min(rest, read(s.browser, s.restLocked)); s.asksForMore(page) {
			err = s.answer(ctx, page, rest)
		} else {
			reply, err = s.judge(ctx, page, rest)
		}
		if reply != nil || err != nil {
			return reply, err
		}
		if err := s.pause(ctx, time.Now().Add(surveyInterval)); err != nil {
			return nil, err
		}
	}
}

func (s *signIn) pause(ctx context.Context, until time.Time) error {
	_, err := s.browser.awaitUntil(ctx, func() time.Time { return until })
	return cmp.Or(err, context.Cause(ctx))
}

// restLocked is how long the tab has been loading nothing that could decide the sign-in.
func (s *signIn) restLocked() time.Duration {
	a, now := s.attachment, time.Now()
	busy := func(until time.Time) { s.busyAt = later(s.busyAt, earlier(until, now)) }
	others := s.stepAt.Add(busyTimeout)
	busy(later(a.document.committedAt, earlier(a.fetchedAt, others)))
	for _, f := range a.frames {
		if f == a.main {
			busy(f.deadline())
		} else {
			busy(earlier(f.deadline(), others))
		}
	}
	for _, q := range a.inFlight {
		switch {
		case !q.isFetch() || !q.answeredAt.IsZero() || q.Timestamp.Before(s.stepAt):
		case q.Method != http.MethodGet && q.Timestamp.Before(s.stepAt.Add(time.Second)):
			busy(q.Timestamp.Add(answerTimeout))
		default:
			busy(others)
		}
	}
	return now.Sub(s.busyAt)
}

// survey returns the first document of these origins that has a form, or else the tab's own, whatever its origin.
func (s *signIn) survey(ctx context.Context, of func(origin string) bool) (found signInPage, err error) {
	top := string(s.attachment.mainFrameID())
	frames := s.secretFrames(func(string) bool { return true })
	frames = slices.DeleteFunc(frames, func(f *dom.SecretFrame) bool { return f.FrameID != top && !of(f.Origin) })
	found.Frame = &dom.SecretFrame{}
	for _, frame := range frames[:min(len(frames), maxSignInFrames)] {
		page := signInPage{SignIn: dom.SignIn{Page: s.Content(), Frame: frame}}
		survey, err := page.SignIn.Survey(ctx, s.places, true)
		if err != nil {
			return found, err
		}
		page.Survey = *survey
		if page.Guessed && (len(s.entered) > 0 || frame.FrameID != top) {
			page.Step = ""
		}
		switch better := found.Step == "" || !of(found.Frame.Origin) || found.Step == dom.Username && page.Step == dom.Password; {
		case frame.FrameID == top, page.Step != "" && better:
			found = page
		case found.Step == "": // A frame that held the form may now hold its answer.
			found.Texts, found.Alerts, found.Captcha = append(found.Texts, page.Texts...), append(found.Alerts, page.Alerts...), found.Captcha || page.Captcha
		}
	}
	return found, nil
}

func (s *signIn) asksForMore(page signInPage) bool {
	// An identity provider may ask for the user name again.
	again := page.Step == dom.Username && s.last.Step == dom.Username && page.Frame.Origin != s.last.Frame.Origin && len(s.entered) == 1
	asked := page.Step == dom.Code && slices.Contains(s.entered, string(dom.Code))
	return s.trusts(page.Frame.Origin) && !asked && (again || slices.Index(stepOrder, page.Step) > slices.Index(stepOrder, s.last.Step))
}

// answer fills a form in and submits it, unless it must be left for later.
func (s *signIn) answer(ctx context.Context, page signInPage, rest time.Duration) error {
	if page.Step == dom.Code && s.last.Step == dom.Password {
		s.receipt.Verdict = vault.Accepted
	}
	switch text := strings.Join(page.Texts, " "); {
	case !s.trusts(page.SendsTo):
		return s.errElsewhere("the form is sent to a page", page.SendsTo)
	case rest == 0 && time.Since(s.stepAt) < busyTimeout, page.Captcha && rest < longRest: // Some CAPTCHAs solve themselves.
		return nil
	case page.Captcha:
		return s.errNeedsPerson("shows a CAPTCHA", page)
	case page.Step == dom.Code && sentCodeWords.MatchString(text) && !strings.Contains(strings.ToLower(text), "authenticator"):
		return s.errNeedsPerson("asks for a code that it has sent to a person", page)
	case page.Step == dom.Code && len(s.login.Codes) == 0:
		return s.errNeedsPerson("asks for a one-time code, and the login has no TOTP secret", page)
	case page.Step == dom.Username && s.login.Username == "":
		return action.Errorf(action.LoginFailed, "the page asks for a user name, and login %s has none; type it and go on to the password, or ask the operator to add one", s.login.Name)
	}
	if s.fills++; s.fills > maxFills {
		return action.Errorf(action.NotActionable, "the form does not keep what is entered, or its button stays disabled, so it was not submitted. Fill in whatever else it needs and try again, give its refs, or use handoff")
	}
	filled, err := s.fill(ctx, page)
	if err != nil || filled == nil {
		return err
	}
	return s.submit(ctx, page, filled)
}

// fill returns nil if the form changed meanwhile.
func (s *signIn) fill(ctx context.Context, page signInPage) (filled []dom.Field, err error) {
	values := map[dom.Field]string{dom.Username: s.login.Username, dom.Password: s.login.Password}
	if slices.Contains(page.Asks, dom.Code) && len(s.login.Codes) > 0 {
		if values[dom.Code], err = s.nextCode(ctx); err != nil {
			return nil, err
		}
	}
	target.MarkStarted(s.Call)
	for _, field := range page.Asks {
		if values[field] == "" {
			continue
		}
		if field != dom.Username {
			if err := s.admit(ctx, page, field, values[field]); err != nil {
				return nil, err
			}
		}
		s.stepAt = time.Now()
		if field == dom.Code { // Its last digit may submit the form.
			s.receipt.Verdict = vault.Tried
		}
		entered, err := page.Enter(ctx, s.login.Origins, field, values[field])
		if err != nil || !entered && field != dom.Code {
			return nil, err
		}
		filled = append(filled, field)
	}
	return filled, nil
}

// nextCode waits for the next code if the present one has been used, or is about to expire.
func (s *signIn) nextCode(ctx context.Context) (string, error) {
	for _, code := range s.login.Codes {
		if time.Until(code.Until) > min(codeMargin, code.Until.Sub(code.From)/4) {
			s.receipt.CodeUsedUntil = code.Until
			return code.Value, s.pause(ctx, code.From)
		}
	}
	return "", action.Errorf(action.Failed, "the clock of the browser's machine is minutes ahead of the service's, so no code fits; set both right")
}

// submit gives the page time to take what was entered: to enable its button, or to send the form itself.
func (s *signIn) submit(ctx context.Context, page signInPage, filled []dom.Field) error {
	for limit := time.Now().Add(time.Second); time.Now().Before(limit); {
		if err := s.pause(ctx, time.Now().Add(surveyInterval)); err != nil {
			return err
		}
		now, err := page.SignIn.Survey(ctx, s.places, true)
		if err != nil {
			return err
		}
		kept := now.Key == page.Key && !slices.ContainsFunc(filled, func(f dom.Field) bool { return !slices.Contains(now.Filled, f) })
		submitted := slices.Contains(filled, dom.Code) && (!kept || read(s.browser, s.hasSentLocked))
		switch {
		case submitted:
		case !kept && page.Step == dom.Password && read(s.browser, s.hasSentLocked):
			submitted = true // As a form for a PIN does.
		case !kept:
			return nil
		default:
			page.Survey, s.stepAt = *now, time.Now()
			before := s.receipt.Verdict
			if page.Step != dom.Username {
				s.receipt.Verdict = vault.Tried
			}
			if submitted, err = page.Submit(ctx, s.login.Origins); !submitted && (err == nil || errors.Is(err, action.NotActionable)) {
				s.receipt.Verdict = before
			}
			if err != nil {
				return err
			}
		}
		if submitted {
			if page.Step != dom.Username {
				s.receipt.Verdict = vault.Tried
			}
			for _, field := range filled {
				s.entered = append(s.entered, string(field))
			}
			s.last, s.forms, s.fills, s.busyAt = page, append(s.forms, page.formID()), 0, time.Now()
			return nil
		}
	}
	return nil
}

// hasSentLocked reports whether the page has sent anything that could be its form, since the last field was filled.
func (s *signIn) hasSentLocked() bool {
	return slices.ContainsFunc(s.tab.logs.requests, func(q *request) bool {
		return q.Timestamp.After(s.stepAt) && (q.ResourceType == "document" || q.isFetch() && q.Method != http.MethodGet && s.trusts(secret.OriginOf(q.URL)))
	})
}

// judge returns nothing while the page may yet go on.
func (s *signIn) judge(ctx context.Context, page signInPage, rest time.Duration) (*action.LoginReply, error) {
	if origin := s.leakedTo(); origin != "" && rest >= briefRest && (page.Step != "" || s.failedToLoad()) {
		return nil, s.errElsewhere("the page was stopped from sending the secret on to a page", origin)
	}
	text, message := strings.Join(page.Texts, " "), s.messageOf(page)
	onlyPrompts := page.Step == "" && len(text) < maxPromptChars
	stillAsks := page.Step != "" && s.trusts(page.Frame.Origin) && (page.Step == dom.Password || page.Step == s.last.Step || slices.Contains(s.forms, page.formID()))
	refuses := refusalWords.MatchString(message) && loginWords.MatchString(message) && !signedInWords.MatchString(text)
	unchanged := stillAsks && page.Frame == s.last.Frame && s.alertOf(page) == "" && !refusalWords.MatchString(message)
	switch {
	case rest < briefRest, unchanged && rest < longRest, (stillAsks || onlyPrompts) && waitingWords.MatchString(message) && rest < 2*longRest:
		return nil, nil
	case page.Captcha && (stillAsks || onlyPrompts), onlyPrompts && captchaWords.MatchString(text):
		if rest < longRest {
			return nil, nil
		}
		return nil, s.errNeedsPerson("shows a CAPTCHA", page)
	case len(s.entered) > 0 && (onlyPrompts || unchanged) && approvalWords.MatchString(message) && !refusalWords.MatchString(message) && s.last.Step != dom.Code:
		if s.receipt.Verdict == vault.Tried {
			s.receipt.Verdict = vault.Accepted
		}
		return nil, s.errNeedsPerson("waits for an approval on another device, or for a key", page)
	case len(s.entered) > 0 && (stillAsks || s.failedToLoad() || onlyPrompts && refuses):
		return nil, action.Errorf(action.LoginFailed, "the site did not take the %s of login %s, which was tried once. Do not repeat it: tell the operator, or use handoff", s.last.Step, s.login.Name).
			WithPageText(message).WithOutcome(action.Ran)
	case page.Step != "" && !s.trusts(page.Frame.Origin) && (page.Step != dom.Username || s.receipt.Verdict == vault.Untried):
		return nil, s.errElsewhere("the form that asks for a "+string(page.Step)+" is in a page", page.Frame.Origin)
	case rest < longRest && (s.receipt.Verdict == vault.Untried || len(page.Texts) < 2 || s.last.Step == dom.Password && len(s.login.Codes) > 0 && onlyPrompts):
		return nil, nil
	case s.receipt.Verdict == vault.Untried:
		return nil, s.errNoForm(ctx, message)
	}
	s.receipt.Verdict = vault.Accepted
	if s.leakedTo() != "" {
		s.Call.Note("The page tried to send the secret to an origin that the login is not for, and was stopped.")
	}
	return &action.LoginReply{Entered: s.entered, Title: s.quote(page.Title), Message: s.alertOf(page)}, nil
}

func (s *signIn) failedToLoad() bool {
	return read(s.browser, func() bool {
		arrived := s.attachment.document
		return arrived.committedAt.After(s.stepAt) && (arrived.unreachable || arrived.status >= 400)
	})
}

func (s *signIn) errNoForm(ctx context.Context, message string) error {
	// Another site's frame may be hung.
	brief, cancel := context.WithTimeout(ctx, longRest)
	defer cancel()
	if page, err := s.survey(brief, func(origin string) bool { return !s.trusts(origin) }); err == nil && page.Step != "" && !s.trusts(page.Frame.Origin) {
		return s.errElsewhere("the sign-in form is in a frame", page.Frame.Origin)
	}
	if len(s.entered) > 0 {
		return action.Errorf(action.ElementNotFound, "the user name was submitted, but no password field followed. Take a snapshot, go on to the password, and use login again").WithPageText(message).WithOutcome(action.Ran)
	}
	return action.Errorf(action.ElementNotFound, "the page shows no sign-in form, so nothing was entered: it may be signed in already. Open the form (%s), or give its refs. A password goes only in the one password field of a form that asks for little else", s.login.URL)
}

func (s *signIn) errNeedsPerson(why string, page signInPage) error {
	return action.Errorf(action.NeedsPerson, "the site %s. Use handoff, so that a person does that; if the sign-in is then not over, use login again", why).WithPageText(s.messageOf(page))
}

// alertOf leaves out the alerts that the same document had before its form was sent.
func (s *signIn) alertOf(page signInPage) string {
	if page.Frame == s.last.Frame {
		return s.quote(without(page.Alerts, s.last.Alerts)...)
	}
	return s.quote(page.Alerts...)
}

// messageOf is the page's alert, or else what it says that the last form's page did not.
func (s *signIn) messageOf(page signInPage) string {
	said := read(s.browser, func() []string { return slices.Clone(s.dialogs) })
	var news string
	if len(s.entered) > 0 {
		news = s.quote(without(page.Texts, s.last.Texts)...)
	}
	repeated := slices.DeleteFunc(slices.Clone(page.Texts), func(text string) bool { return !refusalWords.MatchString(text) })
	return cmp.Or(s.quote(said...), s.alertOf(page), news, s.quote(repeated...))
}

func without(texts, old []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(old, text) })
}
