package browser

import (
	"context"
	"sync"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// ErrHandedOff refuses an action while a person has control.
func ErrHandedOff() error { return errHandedOff() }

func errHandedOff() error {
	return action.Errorf(action.HandedOff, "a person has control of this browser, so it can be neither driven nor read. Wait for them with handoff and wait=true")
}

// ErrTakenOver is for an action that was interrupted because a person took control.
func ErrTakenOver(call *target.Call) error {
	return action.Errorf(action.HandedOff, "a person took control during the action. %s. Wait for them with handoff and wait=true", target.OutcomeText(call))
}

// viewing is what is known of the browser's viewer. Browser.mu guards all but showing.
type viewing struct {
	admin  *admin.Client
	status admin.Status
	// unreportedReturn is set from the end of a handoff until the agent has been told of it.
	unreportedReturn bool
	// driven is the tab that was last driven, and shown the one that the viewer was last told of.
	driven, shown cdptarget.ID
	// showing is held to tell it.
	showing sync.Mutex
}

// NoteViewer takes a status from the process that runs the browser's viewer. One that is out of date does nothing.
func (b *Browser) NoteViewer(client *admin.Client, status admin.Status) {
	b.locked(func() {
		v := &b.viewing
		before, known := v.status, v.status.BootID == status.BootID
		if known && status.Revision < before.Revision {
			return
		}
		v.admin, v.status = client, status
		if now, was := status.Handoff, before.Handoff; now != nil && (was == nil || !now.StartedAt.Equal(was.StartedAt) || now.Outcome != was.Outcome) {
			// Even a handoff that began and ended unseen pauses the page, which then drops what the browser logged meanwhile.
			b.setPausedLocked(true)
			v.unreportedReturn, v.shown = known && !now.Active(), ""
		}
		b.setPausedLocked(status.Handoff.Active())
		if t := b.tabs.byID[v.driven]; t != nil && status.Linked && !before.Linked {
			b.showLocked(t)
		}
	})
}

// NoteReturn tells the first caller after a handoff of it.
func (b *Browser) NoteReturn(call *target.Call) {
	if b.takeReturn() {
		call.Note("A person has had control since the last action, so the page may have changed.")
	}
}

func (b *Browser) takeReturn() (unreported bool) {
	b.locked(func() { unreported, b.viewing.unreportedReturn = b.viewing.unreportedReturn, false })
	return unreported
}

// showLocked has those who watch follow the agent to a tab. No action waits for that, and it costs nothing until a link
// has been given out.
func (b *Browser) showLocked(t *tab) {
	v := &b.viewing
	if v.driven = t.id; v.status.Linked && v.shown != t.id {
		v.shown = t.id
		b.spawnLocked(b.tellViewer)
	}
}

func (b *Browser) tellViewer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, viewerTimeout)
	defer cancel()
	b.viewing.showing.Lock()
	defer b.viewing.showing.Unlock()
	b.mu.Lock()
	client, id := b.viewing.admin, b.viewing.driven
	b.mu.Unlock()
	_ = client.Show(ctx, string(id)) // A person who takes over can choose the tab.
}

// SetPaused says whether a person has control. Meanwhile actions are interrupted and refused, no armed answer is given
// to a dialog, and nothing that pages log, request or ask is recorded.
func (b *Browser) SetPaused(paused bool) { b.locked(func() { b.setPausedLocked(paused) }) }

func (b *Browser) setPausedLocked(paused bool) {
	if paused == b.paused {
		return
	}
	b.paused = paused
	if !paused {
		b.resumedAt = time.Now()
	}
	for _, t := range b.tabs.byID {
		if paused {
			t.dialogs.armed = nil
			t.endMocksLocked("the handoff")
			t.interruptLocked(errHandedOff())
		} else if t.attachment != nil {
			// The renderer keeps the console too, and would replay it to the next session.
			for _, s := range t.attachment.sessionsLocked() {
				cdp.Post(s, runtime.DiscardConsoleEntries, cdp.Empty{})
				cdp.Post(s, cdplog.Clear, cdp.Empty{})
			}
		}
	}
}

// showCurrentTab has the viewer show the caller's tab, before a person is asked to look.
func (b *Browser) showCurrentTab(ctx context.Context, call *target.Call) {
	b.mu.Lock()
	t := currentTab{b.newRun(call, b.conn, Mode{})}.findLocked()
	if t != nil {
		b.viewing.driven, b.viewing.shown = t.id, t.id
	}
	b.mu.Unlock()
	if t != nil {
		b.tellViewer(ctx)
	}
}

// dismissDialogs goes before a handoff, because a dialog can be answered only by a connection that saw it open.
func (b *Browser) dismissDialogs(ctx context.Context, call *target.Call) {
	var answers []*cdp.Pending
	b.locked(func() {
		for _, t := range b.tabs.byID {
			if open := t.dialogs.open; open != nil && open.ClosedBy == "" && t.attachment != nil {
				answers = append(answers, t.answerLocked(action.Dialog{}, "agent"))
			}
		}
	})
	for _, answer := range answers {
		if answer.Wait(ctx, nil) == nil {
			call.Note("A dialog was open, which the person could not have seen, so it was dismissed.")
		}
	}
}

// hides reports whether a tab is another session's, and so out of the caller's reach.
func (b *Browser) hides(call *target.Call, id string) bool {
	return read(b, func() bool {
		t := b.tabs.byID[cdptarget.ID(id)]
		return t != nil && !b.newRun(call, nil, Mode{}).reachesLocked(t)
	})
}
