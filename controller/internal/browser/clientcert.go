package browser

import (
	"context"
	"strings"
	"time"

	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// Where the machine has a certificate that a site would take, the browser holds the navigation and asks which to send.
// That prompt is found by its signs, as in challenges.go: the request has not left, and the tab takes no keys.

const (
	keyTestInterval  = time.Second
	keysLostToBeSure = 2
)

// prepareForCertificatePrompt lets a new tab's blank page report keys, which it cannot be told once it is navigating.
func (r Navigation) prepareForCertificatePrompt(ctx context.Context, address string) {
	if strings.HasPrefix(address, "https:") && read(r.browser, func() bool { return r.tab.url == blankURL && !r.tab.unresponsive }) {
		r.runner().watchExistingDocument(ctx)
	}
}

// watchCertificatePromptLocked follows the request for a tab's next document until it has left or ended.
func (a *attachment) watchCertificatePromptLocked(q *request) {
	if !a.watched || !strings.HasPrefix(q.URL, "https:") {
		return
	}
	unsent, sent := context.WithCancel(context.Background())
	// This event comes with the request's headers, so after the handshake.
	unlisten := q.session.Listen(network.RequestWillBeSentExtraInfo.Method, func(params []byte) {
		var e networkEvent
		if cdp.Decode(params, &e) == nil && e.RequestID == q.id {
			sent()
		}
	})
	go func() {
		defer contain.Panic()
		defer unlisten()
		defer sent()
		if a.isBehindPrompt(unsent, q) {
			a.tab.browser.locked(func() {
				a.certificateAskedAt = time.Now()
				a.tab.notePromptLocked("certificate", originOf(q.URL))
			})
			// The prompt outlasts its request, and closes only when the tab has gone to another site.
			cdp.Post(a.session, cdppage.Navigate, cdppage.NavigateParams{URL: blankURL})
		}
	}()
}

// isBehindPrompt judges only while an action waits, since a person at the window may want to answer.
func (a *attachment) isBehindPrompt(unsent context.Context, q *request) bool {
	b := a.tab.browser
	ticks := time.NewTicker(keyTestInterval)
	defer ticks.Stop()
	var testedAt time.Time
	for lost := 0; ; {
		select {
		case <-unsent.Done():
			return false
		case <-ticks.C:
		}
		if a.session.Err() != nil || read(b, func() bool { return a.inFlight[q.id] != q || !q.answeredAt.IsZero() }) {
			return false
		}
		if read(b, func() bool { return len(a.tab.runs) == 0 || a.isPersonsLocked() || a.tab.dialogs.open != nil }) {
			lost, testedAt = 0, time.Time{}
			continue
		}
		if testedAt.IsZero() || read(b, func() bool { return a.testKeyAt.After(testedAt) }) {
			lost = 0
		} else if lost++; lost == keysLostToBeSure {
			return unsent.Err() == nil
		}
		// A busy page holds this up until it has taken the key, and so is not mistaken for a prompt.
		if testedAt = time.Now(); a.sendTestKey(unsent, "keyUp") != nil {
			return false
		}
		ticks.Reset(keyTestInterval)
	}
}
