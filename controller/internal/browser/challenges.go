package browser

import (
	"context"
	_ "embed"
	"net/http"
	"regexp"
	"strings"
	"time"

	cdpinput "github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A frame, a fetch or an image whose server asks for a password raises a prompt that takes all input from the tab. CDP
// tells of the challenge only if the request was held, which would slow every page. So the first one is found by its
// signs: a request with no answer, and a key that does not arrive. From then on the tab's requests are held.

const (
	// suspectAfter is how long a request has had no answer before the tab is tested.
	suspectAfter = 200 * time.Millisecond
	// testKey is swallowed by script/watch.js. Its release is no gesture, and means nothing to a page.
	testKey = "F24"
)

// challengeRule changes no request, but having them held lets watchChallengesLocked decline their challenges.
type challengeRule struct{}

func (challengeRule) patterns() []string                       { return []string{"*"} }
func (challengeRule) apply(context.Context, *heldRequest) bool { return true }

// dismissHiddenPrompt frees the tab from such a prompt, by stopping the request behind it.
func (r settler) dismissHiddenPrompt(ctx context.Context) {
	a := r.attachment
	suspect := read(r.browser, a.suspectLocked)
	if suspect == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, barrierTimeout)
	defer cancel()
	sentAt := time.Now()
	if a.sendTestKey(ctx, "keyUp") != nil || !r.barrier(ctx) || read(r.browser, func() bool { return a.testKeyAt.After(sentAt) }) {
		return
	}
	if !a.surelyIgnoresKeys(ctx) || read(r.browser, a.suspectLocked) == nil {
		return
	}
	r.browser.locked(func() {
		r.tab.notePromptLocked("authentication", originOf(suspect.URL))
		r.tab.prompts.challenged = true
		for _, s := range a.sessionsLocked() {
			a.interceptLocked(s)
		}
	})
	if cdp.Run(ctx, a.session, cdppage.StopLoading, cdp.Empty{}) == nil {
		_ = r.browser.await(ctx, func() bool { return a.inFlight[suspect.id] == nil })
	}
}

func (a *attachment) sendTestKey(ctx context.Context, event cdpinput.DispatchKeyEventType) error {
	return cdp.Run(ctx, a.session, cdpinput.DispatchKeyEvent, cdpinput.DispatchKeyEventParams{Type: event, Key: testKey, Code: testKey})
}

//go:embed script/keycount.js
var keyCountScript string

// surelyIgnoresKeys is a second test that a page cannot spoil, as it can by removing our listener. A mistake would
// stop a request that the page needs.
func (a *attachment) surelyIgnoresKeys(ctx context.Context) bool {
	count := func() (keys int) {
		answer, err := a.evaluateIsolated(ctx, a.session, a.mainFrameID(), keyCountScript)
		if err != nil || answer.Result == nil || cdp.Decode(answer.Result.Value, &keys) != nil {
			return -1
		}
		return keys
	}
	before := count()
	return before >= 0 && a.sendTestKey(ctx, "rawKeyDown") == nil && a.sendTestKey(ctx, "keyUp") == nil && count() == before
}

// suspectLocked is the latest request that may be waiting for a person's answer.
func (a *attachment) suspectLocked() (suspect *request) {
	if !a.watched || a.main.phase == started || a.tab.dialogs.open != nil {
		return nil
	}
	for _, q := range a.inFlight {
		if q.answeredAt.IsZero() && time.Since(q.Timestamp) > suspectAfter && strings.HasPrefix(q.URL, "http") && (suspect == nil || q.Timestamp.After(suspect.Timestamp)) {
			suspect = q
		}
	}
	return suspect
}

var promptingChallenge = regexp.MustCompile(`(?i)(^|\x00)www-authenticate:\s*(basic|digest|ntlm|negotiate)`)

// noteChallengeLocked reports a request that was answered, or failed, for want of credentials.
func (a *attachment) noteChallengeLocked(q *request, failure string) {
	declined := failure == "" && q.Status == http.StatusUnauthorized && promptingChallenge.MatchString(string(q.headers))
	if (declined || failure == "net::ERR_INVALID_AUTH_CREDENTIALS") && !a.isPersonsLocked() {
		a.tab.notePromptLocked("authentication", originOf(q.URL))
	}
}
