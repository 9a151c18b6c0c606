package browser

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// The browser's own prompts take all input from their tab, and CDP can neither see nor answer them. So script/page.js
// and script/watch.js keep them from opening, and give the page what it would get from a person who said no.

const (
	maxUnreportedPrompts = 8
	maxPromptBytes       = 512
	// borrowGrace is how long after an action a prompt in a person's tab is still that action's.
	borrowGrace = time.Second
	// popupGrace is how long a popup's tab may take to be listed.
	popupGrace = 250 * time.Millisecond
)

// prompts is what the browser would have asked of a person in one tab.
type prompts struct {
	unreported []action.DialogInfo
	// popups are those that the page asked for with no gesture, and that have not opened.
	popups []askedPopup
	// challenged is set once a request has raised a prompt for a password.
	challenged bool
}

type askedPopup struct {
	url string
	at  time.Time
}

// isLentLocked reports whether the tab is a person's own.
func (t *tab) isLentLocked() bool { return t.owner == nobody && !t.browser.options.Launched }

// isPersonsLocked reports whether a prompt that the tab raises now is for a person to answer.
func (a *attachment) isPersonsLocked() bool {
	return a.tab.browser.paused || a.lent && time.Now().After(a.borrowedUntil)
}

// borrowLocked makes the prompts of a person's tab the agent's, for a time.
func (a *attachment) borrowLocked(d time.Duration) {
	if !a.lent {
		return
	}
	a.borrowedUntil = time.Now().Add(d)
	script := fmt.Sprintf("globalThis.borrowTab?.(%d)", d.Milliseconds())
	for _, f := range a.frames {
		if f.world != "" && f.own != nil {
			cdp.Post(f.own.session, runtime.Evaluate, runtime.EvaluateParams{Expression: script, UniqueContextID: f.world})
		}
	}
}

func (a *attachment) answerPromptLocked(s *cdp.Session, world runtime.ExecutionContextID, asked announcement) {
	ours := !a.tab.browser.paused
	cdp.Post(s, runtime.Evaluate, runtime.EvaluateParams{Expression: fmt.Sprintf("globalThis.answerPrompt?.(%d, %t)", asked.ID, ours), ContextID: world})
	a.answeredAt = time.Now()
	switch asked.Prompt {
	case "openPicker": // It becomes a file chooser, which is reported as any other.
	case "savePicker":
		a.expectDownloadLocked()
		fallthrough
	default:
		a.tab.notePromptLocked(asked.Prompt, asked.Text)
	}
}

func (t *tab) notePromptLocked(kind, detail string) {
	b := t.browser
	detail = clip(b.secrets.mask.Text(detail), maxPromptBytes)
	repeats := slices.ContainsFunc(t.prompts.unreported, func(d action.DialogInfo) bool { return d.Type == kind && d.Message == detail })
	if b.paused || repeats || !action.IsPrompt(kind) || t.isBlockedLocked() {
		return
	}
	b.lastDialog++
	info := action.DialogInfo{ID: "d" + strconv.Itoa(b.lastDialog), Type: kind, Message: detail, OpenedAt: time.Now(), ClosedAt: time.Now(), ClosedBy: "auto"}
	t.dialogs.recent = keepLast(t.dialogs.recent, info, maxRecentDialogs)
	t.prompts.unreported = keepLast(t.prompts.unreported, info, maxUnreportedPrompts)
}

var browsersOwnScheme = regexp.MustCompile(`^(https?|wss?|about|blob|data|javascript|file|filesystem|chrome[\w-]*|devtools|view-source):`)

// noteApplicationLocked reports an address for another application that no script could cancel: a redirect, or the
// first address of a frame or a popup.
func (t *tab) noteApplicationLocked(address string) {
	if !hasScheme.MatchString(address) || browsersOwnScheme.MatchString(address) {
		return
	}
	if t.browser.options.OpensNoApplications {
		t.notePromptLocked("application", address)
	} else {
		t.notePromptLocked("applicationPrompt", address)
	}
}

func (t *tab) askForPopupLocked(address string, gesture bool) {
	if !gesture && !t.browser.paused {
		t.prompts.popups = keepLast(t.prompts.popups, askedPopup{address, time.Now()}, maxUnreportedPrompts)
	}
}

// popupOpenedLocked is for a popup that the browser allowed all the same.
func (t *tab) popupOpenedLocked() {
	if n := len(t.prompts.popups); n > 0 {
		t.prompts.popups = t.prompts.popups[:n-1]
	}
}

// noteBlockedPopupsLocked takes the popups that were asked for before a time, and have not opened, to be blocked.
func (t *tab) noteBlockedPopupsLocked(before time.Time) {
	for len(t.prompts.popups) > 0 && t.prompts.popups[0].at.Before(before) {
		t.notePromptLocked("popup", t.prompts.popups[0].url)
		t.prompts.popups = t.prompts.popups[1:]
	}
}

func (r *run) takePromptsLocked() []action.DialogInfo {
	t := r.tab
	t.noteBlockedPopupsLocked(later(r.barrierAt, time.Now().Add(-popupGrace)))
	taken := t.prompts.unreported
	t.prompts.unreported = nil
	return taken
}
