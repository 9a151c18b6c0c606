package browser

import (
	"cmp"
	"strconv"
	"sync/atomic"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	blankURL = "about:blank"

	maxURLBytes       = 8192
	maxTitleBytes     = 1024
	maxUnreportedTabs = 20
)

// tab is what is known of one tab. It outlives a lost connection. Browser.mu guards every field that changes.
type tab struct {
	browser *Browser
	id      cdptarget.ID
	context protocol.BrowserContextID
	number  atomic.Int64
	turn    chan struct{} // held by the one action that is running

	url, title        string
	label             string
	owner             callerID // the caller that opened it; nobody if we did not
	opener            *tab
	openedAt, lastUse time.Time

	listed       bool // the present connection has reported it
	driven       bool // an agent has used it, or its opener; only such tabs are attached
	closing      bool // one of our actions is closing it
	closed       bool
	crashed      bool
	unresponsive bool // its renderer let a deadline pass

	lostEmulation bool // an earlier controller had set some, and no caller has been told that it is gone

	crashReason string // as the browser gave it for the latest crash

	sharesOpenersProcess bool
	blankAtFirst         bool // it was opened with no URL to load
	onlyDownloaded       bool // it was opened for a file, and the browser closes it

	attachment  *attachment
	runs        map[*run]struct{}
	emulation   emulationState
	dialogs     dialogs
	logs        logs
	originCheck originCheck
	allowances  tabAllowances
	limitsKey   string // of the limits that it is under, if any
	acts        acts

	// What has followed from actions and is not yet in any reply.
	navigated bool
	replaced  bool // by a new document
	prompts   prompts
	alerts    alerts
	newTabs   []*tab
}

func newTab(b *Browser, info *cdptarget.Info) *tab {
	return &tab{
		browser: b, id: info.TargetID, context: info.BrowserContextID,
		turn:     make(chan struct{}, 1),
		openedAt: time.Now(),
		runs:     map[*run]struct{}{},
	}
}

func (t *tab) name() string { return "t" + strconv.FormatInt(t.number.Load(), 10) }

// describeLocked uses the browser's URL for the tab only until the page gives its own, which is in step with the
// page's other events.
func (t *tab) describeLocked(info *cdptarget.Info) {
	t.title = clip(info.Title, maxTitleBytes)
	if t.attachment == nil || !t.attachment.announced {
		t.url = clip(cmp.Or(info.URL, blankURL), maxURLBytes)
	}
}

func (t *tab) inheritLocked(opener *tab, sharesProcess bool) {
	t.opener, t.sharesOpenersProcess = opener, sharesProcess
	t.driven, t.lastUse, t.owner = true, time.Now(), opener.owner
	t.emulation = opener.emulation.forPopup()
	t.limitsKey, t.allowances = opener.limitsKey, opener.allowances
	t.blankAtFirst = opener.attachment != nil && opener.attachment.openingBlank
	opener.popupOpenedLocked()
	opener.newTabs = keepLast(opener.newTabs, t, maxUnreportedTabs)
	// A person's own tab has no owner, but what an agent's action opens from it is the agent's.
	for r := range opener.runs {
		if r.mode.settles && (t.owner == nobody || t.owner.Session == r.caller.Session) {
			t.owner = r.caller
		}
	}
	t.saveLocked()
}

func (t *tab) interruptLocked(cause error) {
	for r := range t.runs {
		r.interrupt(cause)
	}
}

func (t *tab) crashLocked() {
	t.crashed, t.unresponsive = true, false
	t.closeDialogLocked()
	if t.attachment != nil {
		t.attachment.main.enter(idle)
	}
	t.interruptLocked(cdp.ErrCrashed)
}

func (t *tab) detachLocked(cause error) {
	t.attachment = nil
	t.closeDialogLocked()
	t.interruptLocked(cause)
}

func (t *tab) removeLocked() {
	t.closed = true
	t.detachLocked(cdp.ErrDetached)
	t.browser.janitor.wakeLocked()
	t.logs, t.alerts, t.opener = logs{}, alerts{}, nil
	delete(t.browser.tabs.byID, t.id)
	t.browser.tabs.dropRecordOfLocked(t.id)
}

// summaryLocked hides where a tab is, and its title, if it may not be read.
func (t *tab) summaryLocked() action.Tab {
	summary := action.Tab{
		TargetID: string(t.id), Type: "page", TabID: t.name(), Label: t.label,
		SuggestedTargetID: cmp.Or(t.label, t.name()),
		Title:             t.title, URL: t.url,
	}
	if t.isBlockedLocked() {
		summary.Title, summary.URL, summary.URLUnavailableReason = "", "", string(action.NavigationBlocked)
	}
	return summary
}

// pageReply says which tab this is, and where.
func (t *tab) pageReply() *action.PageReply {
	return read(t.browser, func() *action.PageReply {
		return &action.PageReply{TargetID: string(t.id), TabID: t.name(), URL: t.summaryLocked().URL, Effects: action.Effects{TabClosed: t.closed}}
	})
}
