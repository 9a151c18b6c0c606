package browser

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"sync"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// The scripts that watch every document for what CDP has no event for, and what they announce.

var (
	//go:embed script/page.js
	pageScript string
	//go:embed script/watch.js
	watchScript string
	//go:embed script/alerts.js
	alertsScript string
)

const announceBinding = "announceToController"

// channel begins the names of the events between the two worlds. A fixed one would let a page look for us.
var channel = sync.OnceValue(rand.Text)

// pageWatcher is for the page's own world.
func pageWatcher() string { return fmt.Sprintf("(%s)(%q)", pageScript, channel()) }

// isolatedWatcher is for our world.
func (a *attachment) isolatedWatcher() string {
	return fmt.Sprintf("(%s)(%q, %t);(%s)()", watchScript, channel(), a.lent, alertsScript)
}

// announcement is one of: a download that is about to begin, the arrival of testKey, a prompt that waits for its answer, or an alert.
type announcement struct {
	Download bool   `json:"download"`
	TestKey  bool   `json:"testKey"`
	Prompt   string `json:"prompt"`
	ID       int    `json:"id"`
	Alert    bool   `json:"alert"`
	// StayedMs is set for an alert that has gone.
	StayedMs int    `json:"stayedMs"`
	Text     string `json:"text"`
}

func (a *attachment) watchAnnouncementsLocked(s *cdp.Session) {
	on(a.tab.browser, s, runtime.BindingCalled, func(e *runtime.EventBindingCalled) {
		var said announcement
		if e.Name != announceBinding || cdp.Decode([]byte(e.Payload), &said) != nil {
			return
		}
		switch {
		case said.Download:
			a.expectDownloadLocked()
		case said.TestKey:
			a.testKeyAt = time.Now()
		case said.Alert:
			a.tab.noteAlertLocked(said.Text, time.Duration(said.StayedMs)*time.Millisecond)
		default:
			a.answerPromptLocked(s, e.ExecutionContextID, said)
		}
	})
	cdp.Post(s, runtime.AddBinding, runtime.AddBindingParams{Name: announceBinding, ExecutionContextName: worldName})
	// Not with runImmediately, which crashes a renderer whose frame is about to commit.
	cdp.Post(s, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: a.isolatedWatcher(), WorldName: worldName})
	cdp.Post(s, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: pageWatcher()})
}
