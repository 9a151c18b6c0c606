package browser

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/record"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// cleanUpTimeout bounds the emptying of a tab's fields, after which the tab is closed instead.
const cleanUpTimeout = 5 * time.Second

// signInList has the sign-ins under way. They are in the browser's record, so that another controller of the same
// browser also keeps script out of their origins, and reads the ledger again after each change.
type signInList struct {
	byTab  *table[signInRecord]
	guards map[*tab]*signInGuard
	// changing keeps the ledger's answers in order. It is taken before Browser.mu.
	changing sync.Mutex
}

type signInRecord struct {
	Origins []string `json:"origins"`
	// Until frees the origins if the controller is killed.
	Until   time.Time `json:"until"`
	Changes int       `json:"changes"`
}

func newSignInList(b *Browser) *signInList {
	b.record.fillers = append(b.record.fillers, func(record.Entries) { b.secrets.conn, b.secrets.noted = nil, nil })
	return &signInList{byTab: newTable[signInRecord](b.record, "signIn"), guards: map[*tab]*signInGuard{}}
}

func errSigningIn() error {
	return action.Errorf(action.Conflict, "a login is being entered there, so this did not run; try again when that has returned").Passing()
}

// refuseScriptLocked must be asked after the script has been noted: a sign-in then sees the note, or the script sees this.
func (l *signInList) refuseScriptLocked(origin string) error {
	for _, under := range l.byTab.items {
		if slices.Contains(under.Origins, origin) && time.Now().Before(under.Until) {
			return errSigningIn()
		}
	}
	return nil
}

// excludesLocked is true of a run on a tab that another is signing in.
func (l *signInList) excludesLocked(r *run) bool {
	guard := l.guards[r.tab]
	return guard != nil && guard.run != r
}

// signInGuard keeps a login's secrets from the agent, by the steps that package secret lists.
type signInGuard struct {
	Page
	login *vault.Login
	// own finds this login's secrets, even one that is too short for the ledger's mask.
	own     *secret.Mask
	secrets []string
	// sealed are the origins that were given a secret, first at a time by the browser's clock and by ours.
	sealed    []string
	firstAt   secret.Time
	firstAtUs time.Time
	inFrame   bool
	// hideIfRepeated is set for a password that could be guessed from its mask, and so is masked only if it must be.
	hideIfRepeated bool

	// Browser.mu guards these, and own.
	reloading bool
	dialogs   []string
	leak      string
}

func newSignInGuard(page Page, login *vault.Login) *signInGuard {
	return &signInGuard{Page: page, login: login}
}

func (g *signInGuard) trusts(origin string) bool { return slices.Contains(g.login.Origins, origin) }

// begin takes the tab and the login's origins from the agent, and loads afresh those that may hold its script.
func (g *signInGuard) begin(ctx context.Context) error {
	b := g.browser
	b.locked(func() {
		g.tab.endMocksLocked("the login")
		b.signIns.guards[g.tab], b.secrets.noted = g, nil
		b.signIns.byTab.putLocked(string(g.tab.id), signInRecord{Origins: g.login.Origins, Until: time.Now().Add(g.Timeout + cleanUpTimeout)})
		for other := range g.tab.runs {
			if other != g.run && !other.mode.takesTurn {
				other.interrupt(errSigningIn())
			}
		}
	})
	b.record.awaitSaved(ctx, g.Call)
	scripted, err := b.options.Secrets.Scripted(ctx, g.login.Origins)
	if err == nil && len(scripted) > 0 {
		err = g.reload(ctx, scripted)
	}
	if err != nil {
		return err
	}
	return g.followRules(ctx)
}

func (g *signInGuard) reload(ctx context.Context, origins []string) error {
	// The lasting connection drops each session that is not a driven tab's own.
	second, err := g.browser.options.Dial(ctx)
	if err != nil {
		return err
	}
	defer second.Close()
	target.MarkStarted(g.Call)
	g.browser.locked(func() { g.reloading = true })
	defer g.browser.locked(func() { g.reloading = false })
	if err := secret.Reload(ctx, cdp.ByID{Conn: second}, origins); err != nil {
		return action.Errorf(action.Failed, "nothing was entered, because script has run on that site, and its pages could not be loaded afresh: %w", err)
	}
	g.Call.Note("Script had run on that site, so its tabs were loaded afresh first.")
	return g.change(ctx, secret.Change{Reloaded: origins})
}

// followRules returns once the browser holds the requests that the tab's rules now ask for.
func (g *signInGuard) followRules(ctx context.Context) (err error) {
	var changes []*cdp.Pending
	g.browser.locked(func() {
		for _, s := range g.attachment.sessionsLocked() {
			changes = append(changes, g.attachment.interceptLocked(s))
		}
	})
	for _, change := range changes[1:] {
		_ = change.Wait(ctx, nil) // Its frame may have gone.
	}
	return changes[0].Wait(ctx, nil)
}

func (g *signInGuard) change(ctx context.Context, change secret.Change) error {
	b := g.browser
	b.signIns.changing.Lock()
	defer b.signIns.changing.Unlock()
	changed, err := b.options.Secrets.Apply(ctx, change)
	if err != nil {
		return err
	}
	mask := secret.NewMask(changed.Values)
	b.locked(func() {
		b.secrets = connectionSecrets{conn: g.conn, record: changed, mask: mask}
		under := b.signIns.byTab.items[string(g.tab.id)]
		under.Changes++
		b.signIns.byTab.putLocked(string(g.tab.id), under)
	})
	b.record.awaitSaved(ctx, g.Call)
	return nil
}

// admit seals a form's origin and masks a secret, before that goes in: a kill at any later moment leaves both in force.
func (g *signInGuard) admit(ctx context.Context, page signInPage, field dom.Field, value string) error {
	// A code is of no use once it has been entered, so it does no harm if its mask gives it away.
	hide := field == dom.Code || len(value) > 4 && strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsFunc(value, func(c rune) bool { return !unicode.IsLetter(c) })
	if !hide && secret.Guessable(value) && value != g.login.Username && !slices.Contains(g.secrets, value) {
		// What is there already is no echo. It may be a list of guesses.
		present, err := page.Repeats(ctx, value)
		if err != nil {
			return err
		}
		g.hideIfRepeated = !present
	}
	if g.sealed == nil {
		g.firstAt, g.firstAtUs = page.Now, time.Now()
	}
	g.secrets, g.sealed = append(g.secrets, value), append(g.sealed, page.Frame.Origin, page.SendsTo)
	g.inFrame = g.inFrame || page.Frame.FrameID != string(g.attachment.mainFrameID())
	own := secret.NewMask(g.secrets)
	g.browser.locked(func() { g.own = own })
	return g.change(ctx, secret.Change{Entries: g.entries(value, hide), Suspects: g.login.Origins})
}

func (g *signInGuard) entries(value string, hide bool) (entries []secret.Entry) {
	for _, origin := range g.sealed {
		entries = append(entries, secret.Entry{Origin: origin, Value: value, At: g.now(), Hide: hide})
	}
	return entries
}

// now is by the browser's clock, and never early.
func (g *signInGuard) now() secret.Time {
	return g.firstAt + secret.Time(time.Since(g.firstAtUs).Milliseconds()+1)
}

// quote makes a page's texts fit for the caller.
func (g *signInGuard) quote(texts ...string) string {
	text := g.browser.mask().Text(g.own.Text(strings.Join(texts, " ")))
	return dom.FirstChars(strings.Join(strings.Fields(text), " "), maxMessageChars)
}

// end gives the tab back with no secret in it, or closes it. It goes on after the call has been cancelled.
func (g *signInGuard) end(outer context.Context) (err error) {
	b := g.browser
	if g.sealed != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(outer), cleanUpTimeout)
		err = g.cleanUp(ctx)
		cancel()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(outer), cleanUpTimeout)
	defer cancel()
	if err != nil && g.attachment.session.Err() == nil {
		_ = b.tabs.close(ctx, g.conn, g.tab) // If it stays, the seal and the mask still hold.
		err = action.Errorf(action.Failed, "the tab was closed, because the secret could not be taken out of its page (%w); open the site again to see whether it is signed in", err)
	}
	b.locked(func() {
		delete(b.signIns.guards, g.tab)
		b.signIns.byTab.dropLocked(string(g.tab.id))
		if g.sealed != nil {
			g.forgetLogsLocked()
		}
	})
	_ = g.followRules(ctx) // The tab may have closed.
	return err
}

func (g *signInGuard) cleanUp(ctx context.Context) error {
	// The renderer takes no command while a navigation waits for its server.
	if read(g.browser, func() bool { return g.attachment.main.phase == started }) {
		cdp.Post(g.attachment.session, cdppage.StopLoading, cdp.Empty{})
	}
	arrivedAt := secret.OriginOf(read(g.browser, func() string { return g.tab.url }))
	repeated := false
	for _, frame := range g.secretFrames(func(origin string) bool { return g.trusts(origin) || origin == arrivedAt }) {
		form := dom.SignIn{Page: g.Content(), Frame: frame}
		repeats, err := form.Repeats(ctx, g.login.Password)
		if err = cmp.Or(err, form.Empty(ctx, g.secrets)); err != nil {
			return err
		}
		repeated = repeated || repeats && (g.hideIfRepeated || !secret.Guessable(g.login.Password))
	}
	change := secret.Change{Suspects: []string{arrivedAt}, ReleasedAt: g.now()}
	// The pages that have loaded since are sealed too if they have seen the secret. History does not tell that of a frame.
	if repeated {
		g.sealed = append(g.sealed, cmp.Or(arrivedAt, g.sealed[0]))
		change.Entries = g.entries(g.login.Password, true)
	} else if g.inFrame {
		change.Entries = g.entries("", false)
	}
	if err := g.change(ctx, change); err != nil {
		return err
	}
	if err := g.conceal(ctx); err != nil {
		return err
	}
	if repeated { // The page's copy on disk has it too, and nothing drops one entry of the cache.
		cdp.Post(g.attachment.session, network.ClearBrowserCache, cdp.Empty{})
	}
	return cdp.Run(ctx, g.attachment.session, cdppage.ResetNavigationHistory, cdp.Empty{})
}

// forgetLogsLocked drops what the tab said and asked for while it had a secret, and with that the responses' bodies.
func (g *signInGuard) forgetLogsLocked() {
	log, since := &g.tab.logs, time.UnixMilli(int64(g.firstAt))
	log.console = slices.DeleteFunc(log.console, func(m *message) bool { return m.Timestamp.After(since) })
	log.errors = slices.DeleteFunc(log.errors, func(e *exception) bool { return e.Timestamp.After(since) })
	log.requests = slices.DeleteFunc(log.requests, func(q *request) bool { return q.Timestamp.After(g.firstAtUs) })
	g.tab.alerts.unreported, log.unreported, g.attachment.earlyHeads = nil, faults{}, nil
	g.tab.dialogs.recent = slices.DeleteFunc(g.tab.dialogs.recent, func(d action.DialogInfo) bool { return d.OpenedAt.After(g.firstAtUs) })
	for _, s := range g.attachment.sessionsLocked() {
		cdp.Post(s, runtime.DiscardConsoleEntries, cdp.Empty{})
		cdp.Post(s, cdplog.Clear, cdp.Empty{})
	}
}

// answerForSignInLocked answers the dialog that has just opened, if it would hold up a sign-in.
func (t *tab) answerForSignInLocked() (answered bool) {
	open := t.dialogs.open
	leaving := open.Type == "beforeunload"
	guard := t.browser.signIns.guards[t]
	reloading := slices.ContainsFunc(slices.Collect(maps.Values(t.browser.signIns.guards)), func(g *signInGuard) bool { return g.reloading })
	if guard == nil && (!leaving || !reloading) {
		return false
	}
	if !leaving {
		guard.dialogs = keepLast(guard.dialogs, open.Message, 3)
	}
	t.answerLocked(action.Dialog{Accept: leaving}, "login")
	return true
}

// patterns and apply make the guard a rule. It stops a secret on its way to another origin, by a redirect or a script.
func (g *signInGuard) patterns() []string { return []string{"*"} }

func (g *signInGuard) apply(_ context.Context, q *heldRequest) bool {
	own, origin := read(g.browser, func() *secret.Mask { return g.own }), secret.OriginOf(q.Request.URL)
	if own == nil || g.trusts(origin) {
		return true
	}
	// A stranger's frame must not learn a short password by sending every guess, and seeing which one is stopped.
	if from := q.Request.Headers["Origin"]; secret.Guessable(g.login.Password) && q.ResourceType != "Document" && !g.trusts(from) {
		return true
	}
	_, sent, _ := strings.Cut(q.Request.URL, origin)
	for name, value := range q.Request.Headers {
		if !strings.EqualFold(name, "User-Agent") && !strings.EqualFold(name, "Origin") && !strings.EqualFold(name, "Referer") {
			sent += "\n" + value
		}
	}
	for _, part := range q.Request.Body {
		data, _ := base64.StdEncoding.DecodeString(part.Bytes) // Of one that was cut, the start is decoded.
		sent += "\n" + string(data)
	}
	if !own.Finds(sent) {
		return true
	}
	g.browser.locked(func() { g.leak = cmp.Or(origin, secret.Opaque) })
	return false
}

func (g *signInGuard) leakedTo() string { return read(g.browser, func() string { return g.leak }) }
