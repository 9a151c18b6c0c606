package browser

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	maxNamedRequests = 3
	maxNamedURLBytes = 160
	// A read names a request of the last action's that has been open for between these times. Past that it is a long poll.
	minOpenAge, maxOpenAge = 300 * time.Millisecond, 30 * time.Second

	emptySnapshot = "(empty)"
)

// report says where the tab is, and what has followed since its last reply. shown is what the reply shows of the page.
func (r runner) report(ctx context.Context, reply *action.PageReply, shown string) {
	if r.hasTurn && r.attachment != nil {
		r.pageView().offerLogins(ctx)
	}
	if r.mode.takesTurn || r.mode.settles {
		reply.Downloads = r.downloadView().collect(ctx, time.Time{}, maxDownloadsOfOneResult)
	}
	if read(r.browser, func() bool { return len(r.tab.newTabs) > 0 }) {
		_ = r.browser.tabs.refreshTitles(ctx, r.conn) // A stale title does no harm.
	}
	refused := map[string]netpolicy.Refusal{}
	defer func() {
		for name, refusal := range refused {
			r.Call.Note("The page of tab %s was refused: %s", name, r.browser.options.Explain(refusal))
		}
	}()
	r.browser.locked(func() {
		t := r.tab
		reply.TargetID, reply.TabID, reply.URL, reply.TabClosed = string(t.id), t.name(), t.summaryLocked().URL, t.closed
		if t.closed {
			r.current().acknowledgeClosedLocked(t)
		}
		if holder := t.dialogHolderLocked(); holder != nil {
			reply.BlockedByDialog, reply.BrowserState = true, holder.dialogStateLocked()
		}
		// A log or a wait can run beside an action, and must not take away what that action is about to report.
		if !r.hasTurn && (len(t.turn) > 0 || !r.mode.needsRenderer) {
			return
		}
		for _, opened := range t.newTabs {
			if opened.closed || opened.onlyDownloaded || !r.reachesLocked(opened) {
				continue
			}
			reply.NewTabs = append(reply.NewTabs, opened.summaryLocked())
			if refusal := opened.refusalLocked(); refusal != nil {
				refused[opened.name()] = *refusal
			}
		}
		reply.Navigated, reply.SameDocument = t.navigated, t.navigated && !t.replaced
		t.navigated, t.replaced, t.newTabs = false, false, nil
		if !t.isBlockedLocked() {
			reply.Prompts, reply.Alerts = r.takePromptsLocked(), t.alerts.take(shown)
			reply.OpenRequests = r.openRequestsLocked()
			reply.UncaughtErrors, reply.FailedRequests, t.logs.unreported = t.logs.unreported.errors, t.logs.unreported.requests, faults{}
		}
		if a := r.attachment; shown == emptySnapshot && t.url != blankURL && a != nil && time.Since(a.document.committedAt) < maxOpenAge {
			r.Call.Note("The page shows nothing yet, and may still be loading. Wait for some text that it should show.")
		}
	})
}

// shownBy is what a reply shows of its page.
func shownBy(reply action.Reply) string {
	if about, ok := reply.(interface{ Page() *action.PageReply }); ok && about.Page().Changes != nil {
		return about.Page().Changes.Text
	}
	switch reply := reply.(type) {
	case *action.SnapshotReply:
		return reply.Snapshot
	case *action.TextReply:
		return reply.Text
	case *action.NavigateReply:
		return reply.Snapshot
	}
	return ""
}

// openRequestsLocked names what the page has asked its servers since the last action began, and may yet act on.
func (r runner) openRequestsLocked() (names []string) {
	if r.attachment == nil || r.tab.closed || r.tab.logs.lastActionAt.IsZero() {
		return nil
	}
	since := r.tab.logs.lastActionAt
	acted := !r.began.IsZero() && !since.Before(r.began)
	if acted {
		since = r.began // A batch began before its last step.
	}
	var open []*request
	for _, q := range r.attachment.inFlight {
		age := time.Since(q.Timestamp)
		if q.awaited && q.isOpen() && q.Timestamp.After(since) && !q.continuesPoll(since) && (acted || age > minOpenAge && age < maxOpenAge) {
			open = append(open, q)
		}
	}
	slices.SortFunc(open, func(x, y *request) int { return x.Timestamp.Compare(y.Timestamp) })
	for _, q := range open {
		address, _, _ := strings.Cut(q.URL, "?")
		if origin := originOf(address); origin == originOf(r.tab.url) {
			address = strings.TrimPrefix(address, origin)
		}
		if name := q.Method + " " + clip(address, maxNamedURLBytes); len(names) < maxNamedRequests && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
