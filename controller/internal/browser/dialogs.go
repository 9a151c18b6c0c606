package browser

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const maxRecentDialogs = 20

// errDialog interrupts the actions of a page that a dialog holds.
var errDialog = errors.New("a dialog holds the page")

// dialogs belong to a tab, whose frames can show only one at a time.
type dialogs struct {
	open   *action.DialogInfo
	recent []action.DialogInfo
	// frame is the frame that opened the dialog. It matters for beforeunload.
	frame protocol.FrameID

	armed      *action.Dialog
	armedUntil time.Time
}

func (t *tab) dialogStateLocked() *action.BrowserState {
	d := &t.dialogs
	lists := action.DialogLists{Pending: []action.DialogInfo{}, Recent: append([]action.DialogInfo{}, d.recent...)}
	if d.open != nil {
		lists.Pending = append(lists.Pending, *d.open)
	}
	if t.isBlockedLocked() { // It can be answered, but not read.
		for i := range lists.Pending {
			lists.Pending[i].Message, lists.Pending[i].DefaultValue = "", ""
		}
		lists.Recent = []action.DialogInfo{}
	}
	return &action.BrowserState{Dialogs: lists}
}

func (a *attachment) watchDialogsLocked() {
	t, b := a.tab, a.tab.browser
	on(b, a.session, cdppage.JavascriptDialogOpening, func(e *cdppage.EventJavascriptDialogOpening) {
		t.closeDialogLocked()
		b.lastDialog++
		t.dialogs.frame = cmp.Or(e.FrameID, a.mainFrameID())
		t.dialogs.open = &action.DialogInfo{
			ID: "d" + strconv.Itoa(b.lastDialog), Type: string(e.Type), OpenedAt: time.Now(),
			Message: clip(e.Message, maxMessageBytes), DefaultValue: clip(e.DefaultPrompt, maxMessageBytes),
		}
		if t.answerForSignInLocked() {
			return
		}
		armed := t.dialogs.armed
		if t.dialogs.armed = nil; armed != nil && time.Now().Before(t.dialogs.armedUntil) {
			t.answerLocked(*armed, "armed")
			for r := range t.runs {
				r.Call.Note("A dialog opened, and was given the answer that was armed for it.")
			}
			return
		}
		for _, other := range b.tabs.byID {
			for r := range other.runs {
				if r.mode.needsRenderer && other.dialogHolderLocked() == t {
					r.interrupt(errDialog)
				}
			}
		}
	})
	on(b, a.session, cdppage.JavascriptDialogClosed, func(e *cdppage.EventJavascriptDialogClosed) {
		open, f := t.dialogs.open, a.frames[t.dialogs.frame]
		if open != nil && open.Type == "beforeunload" && f != nil && !e.Result {
			f.enter(idle)
		} else if open != nil && open.Type == "beforeunload" && f != nil && f.phase != started {
			f.enter(requested)
		}
		t.closeDialogLocked()
	})
}

func (t *tab) closeDialogLocked() {
	if open := t.dialogs.open; open != nil && !t.browser.paused {
		open.ClosedAt, open.ClosedBy = time.Now(), cmp.Or(open.ClosedBy, "remote")
		t.dialogs.recent = keepLast(t.dialogs.recent, *open, maxRecentDialogs)
	}
	t.dialogs.open = nil
}

// dialogHolderLocked finds the tab whose dialog holds this one: itself, or a popup or opener that shares its thread.
func (t *tab) dialogHolderLocked() *tab {
	waits := func(x *tab) bool { return x.dialogs.open != nil && x.dialogs.open.ClosedBy == "" }
	if waits(t) {
		return t
	}
	for _, other := range t.browser.tabs.byID {
		if waits(other) && (other.sharesThreadLocked(t) || t.sharesThreadLocked(other)) {
			return other
		}
	}
	return nil
}

func (t *tab) sharesThreadLocked(opener *tab) bool {
	return t.opener == opener && t.sharesOpenersProcess && (t.url == blankURL || originOf(t.url) == originOf(opener.url))
}

func (t *tab) answerLocked(answer action.Dialog, by string) *cdp.Pending {
	open := t.dialogs.open
	open.ClosedBy = by
	return t.attachment.session.Start(t.browser.life, cdppage.HandleJavaScriptDialog.Method, cdppage.HandleJavaScriptDialogParams{
		Accept: answer.Accept, PromptText: cmp.Or(answer.PromptText, open.DefaultValue),
	})
}

// Dialogs is the view of a tab's dialogs.
type Dialogs struct{ *run }

// State lists the open dialog and the recent ones.
func (r Dialogs) State() *action.BrowserState {
	return read(r.browser, func() *action.BrowserState {
		r.tab.noteBlockedPopupsLocked(time.Now().Add(-popupGrace))
		return r.tab.dialogStateLocked()
	})
}

// Answer answers the open dialog, or the next. It must not wait for the tab's turn, which may be waiting for the dialog.
func (r Dialogs) Answer(ctx context.Context, p action.Dialog) error {
	var answering *cdp.Pending
	var err error
	r.browser.locked(func() {
		switch holder := r.tab.dialogHolderLocked(); {
		case holder != nil && (p.DialogID == "" || p.DialogID == holder.dialogs.open.ID):
			r.tab.logs.lastActionAt = r.began
			target.MarkStarted(r.Call)
			answering = holder.answerLocked(p, "agent")
		case p.DialogID != "":
			err = action.Errorf(action.NotFound, "dialog %q is not open in tab %s; leave out dialogId to answer the one that is, or the next", p.DialogID, r.tab.name())
		default:
			r.tab.dialogs.armed, r.tab.dialogs.armedUntil = &p, time.Now().Add(r.Timeout)
			r.Call.Note("No dialog is open. The next one in tab %s gets this answer, if it opens within %s.", r.tab.name(), r.Timeout)
		}
	})
	if answering == nil {
		return err
	}
	err = answering.Wait(ctx, nil)
	if cdp.IsRefusal(err) {
		return action.Errorf(action.NotFound, "the dialog was closed before it could be answered").WithOutcome(action.NotRun)
	} else if err != nil {
		return err
	}

	// The page's script now goes on, as after any action. It may open the next dialog at once.
	r.served = true
	if err := read(r.browser, func() error { r.mode = answeringDialog; return r.blockerLocked() }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, committedTimeout)
	defer cancel()
	return r.settler().awaitEffects(ctx)
}

// answeringDialog is the mode that Answer takes on once the page can move again.
var answeringDialog = Mode{onTab: true, needsRenderer: true, settles: true}
