package browser

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// targetFilter stands in for cdproto's, which has no name for its element.
type targetFilter []struct {
	Type string `json:"type"`
}

var onlyPages = targetFilter{{Type: "page"}}

type autoAttachParams struct {
	AutoAttach bool         `json:"autoAttach"`
	Wait       bool         `json:"waitForDebuggerOnStart"`
	Flatten    bool         `json:"flatten"`
	Filter     targetFilter `json:"filter"`
}

// tabList is a browser's tabs, and what the record says of them. Browser.mu guards it.
type tabList struct {
	browser  *Browser
	byID     map[cdptarget.ID]*tab
	creating int // calls that are waiting for a tab that they asked for
	front    *tab
	// mainContext is the browser context of its main profile, if it says which that is.
	mainContext protocol.BrowserContextID

	numbers    *table[int64]     // by tab id
	records    *table[tabRecord] // by tab id
	selections *table[selection] // by caller

	loggedSinceCheck int
}

// watch learns of every tab, now and later, from the browser alone.
func (l *tabList) watch(ctx context.Context, s *cdp.Session) error {
	on(l.browser, s, cdptarget.TargetCreated, func(e *cdptarget.EventTargetCreated) { l.noteTargetLocked(e.TargetInfo) })
	on(l.browser, s, cdptarget.TargetInfoChanged, func(e *cdptarget.EventTargetInfoChanged) { l.noteTargetLocked(e.TargetInfo) })
	on(l.browser, s, cdptarget.TargetDestroyed, func(e *cdptarget.EventTargetDestroyed) {
		if t := l.byID[e.TargetID]; t != nil {
			t.removeLocked()
			l.browser.authCache.evictOrphansLocked(s.Conn())
		}
	})
	on(l.browser, s, cdptarget.TargetCrashed, func(e *cdptarget.EventTargetCrashed) {
		if t := l.byID[e.TargetID]; t != nil {
			t.crashLocked()
			t.crashReason = fmt.Sprintf("%s, code %d", clip(e.Status, 64), e.ErrorCode)
			if e.Status == "killed" {
				t.crashReason += ", usually for want of memory"
			}
		}
	})
	on(l.browser, s, cdptarget.AttachedToTarget, func(e *cdptarget.EventAttachedToTarget) {
		session := s.Conn().Session(e.SessionID)
		if t := l.noteTargetLocked(e.TargetInfo); t != nil && t.driven && t.attachment == nil {
			t.attachLocked(session)
		} else if e.TargetInfo == nil || e.TargetInfo.Type == "page" { // Any other was asked for, by whoever will end it.
			cdp.Post(session, runtime.RunIfWaitingForDebugger, cdp.Empty{})
			detach(s, session)
		}
	})
	on(l.browser, s, cdptarget.DetachedFromTarget, func(e *cdptarget.EventDetachedFromTarget) {
		for _, t := range l.byID {
			if t.attachment != nil && t.attachment.session.ID() == e.SessionID {
				t.detachLocked(cdp.ErrDetached)
			}
		}
	})

	discover := s.Start(ctx, cdptarget.SetDiscoverTargets.Method, struct {
		Discover bool         `json:"discover"`
		Filter   targetFilter `json:"filter"`
	}{true, onlyPages})
	// Only this holds a popup until it has its opener's policy, and until its dialogs can be seen.
	autoAttach := s.Start(ctx, cdptarget.SetAutoAttach.Method, autoAttachParams{true, true, true, onlyPages})
	downloads := l.browser.downloads.watch(ctx, s)
	contexts := cdp.Start(ctx, s, cdptarget.GetBrowserContexts, cdp.Empty{})
	if err := cmp.Or(discover.Wait(ctx, nil), autoAttach.Wait(ctx, nil)); err != nil {
		return err
	}
	if err := downloads.Wait(ctx, nil); err != nil {
		l.browser.options.Log.Warn("this browser will not report downloads", "error", err)
	}

	known, _ := contexts.Wait(ctx) // Not every provider answers this.
	l.browser.locked(func() {
		l.mainContext = known.DefaultBrowserContextID
		l.dropUnlistedLocked()
		l.browser.authCache.evictOrphansLocked(s.Conn())
	})
	return nil
}

func detach(parent, s *cdp.Session) {
	cdp.Post(parent, cdptarget.DetachFromTarget, cdptarget.DetachFromTargetParams{SessionID: s.ID()})
}

// noteTargetLocked returns the tab that info describes, or nil if it is something else.
func (l *tabList) noteTargetLocked(info *cdptarget.Info) *tab {
	if info == nil || info.Type != "page" || info.Subtype != "" || strings.HasPrefix(info.URL, "devtools://") {
		return nil
	}
	t := l.byID[info.TargetID]
	if t == nil {
		t = l.addLocked(info)
	}
	t.listed = true
	t.describeLocked(info)
	return t
}

func (l *tabList) addLocked(info *cdptarget.Info) *tab {
	t := newTab(l.browser, info)
	l.byID[t.id] = t
	if !t.numberLocked() {
		t.restoreLocked()
		t.driven, t.lostEmulation = !t.lastUse.IsZero(), l.records.items[string(t.id)].Emulated
	} else if opener := l.openerLocked(info); opener != nil {
		t.inheritLocked(opener, info.CanAccessOpener)
	} else if owner := l.records.items[string(info.OpenerID)].Owner; owner != nobody {
		// Another controller drives its opener, or did.
		t.owner, t.lastUse, t.limitsKey = owner, time.Now(), l.records.items[string(info.OpenerID)].Limits
		t.saveLocked()
	}
	return t
}

// openerLocked finds the driven tab that opened a new one. The browser names none for a link that was clicked with
// Control or the middle button, but the page announces such a click, with its address.
func (l *tabList) openerLocked(info *cdptarget.Info) *tab {
	if opener := l.byID[info.OpenerID]; opener != nil && opener.driven {
		return opener
	}
	for _, t := range l.byID {
		if a := t.attachment; info.OpenerID == "" && a != nil && time.Now().Before(a.newTabDeadline) && slices.Contains(a.expectedTabURLs, clip(info.URL, maxURLBytes)) {
			i := slices.Index(a.expectedTabURLs, clip(info.URL, maxURLBytes))
			if a.expectedTabURLs = slices.Delete(a.expectedTabURLs, i, i+1); len(a.expectedTabURLs) == 0 {
				a.newTabDeadline = time.Time{}
			}
			return t
		}
	}
	return nil
}

// refreshTitles asks the browser, which sends no event when only a title changes.
func (l *tabList) refreshTitles(ctx context.Context, conn *cdp.Conn) error {
	targets, err := cdp.Call(ctx, conn.Browser(), cdptarget.GetTargets, cdptarget.GetTargetsParams{})
	l.browser.locked(func() {
		for _, info := range targets.TargetInfos {
			if info != nil && l.byID[info.TargetID] != nil {
				l.byID[info.TargetID].describeLocked(info)
			}
		}
	})
	return err
}

func (l *tabList) close(ctx context.Context, conn *cdp.Conn, t *tab) error {
	last := true
	l.browser.locked(func() {
		t.closing = true
		// Chromium itself crashes if a tab closes while a session holds a dialog of one of its frames.
		if t.dialogs.open != nil {
			t.answerLocked(action.Dialog{}, "agent")
			detach(conn.Browser(), t.attachment.session)
		}
		for _, other := range l.byID {
			last = last && other.closing
		}
	})
	defer l.browser.locked(func() { t.closing = t.closed })
	if last { // A browser with a window ends with its last tab.
		if err := cdp.Run(ctx, conn.Browser(), cdptarget.CreateTarget, cdptarget.CreateTargetParams{URL: blankURL}); err != nil {
			return err
		}
	}
	err := cdp.Run(ctx, conn.Browser(), cdptarget.CloseTarget, cdptarget.CloseTargetParams{TargetID: t.id})
	if err == nil {
		err = l.browser.await(ctx, func() bool { return t.closed || conn.Err() != nil })
	}
	if read(l.browser, func() bool { return t.closed }) {
		return nil
	}
	return cmp.Or(err, conn.Err())
}

func (l *tabList) sortedLocked() []*tab {
	return slices.SortedFunc(maps.Values(l.byID), func(x, y *tab) int { return cmp.Compare(x.number.Load(), y.number.Load()) })
}

func (l *tabList) openLocked(id cdptarget.ID) *tab {
	if t := l.byID[id]; t != nil && !t.closing {
		return t
	}
	return nil
}

func (l *tabList) ofFrameLocked(id protocol.FrameID) *tab {
	if t := l.byID[cdptarget.ID(id)]; t != nil {
		return t
	}
	for _, t := range l.byID {
		if t.attachment != nil && t.attachment.frames[id] != nil {
			return t
		}
	}
	return nil
}

// isOutsideMainLocked reports whether a context is known not to be the main profile's, as an Incognito one is not.
func (l *tabList) isOutsideMainLocked(context protocol.BrowserContextID) bool {
	return l.mainContext != "" && context != l.mainContext
}
