package browser

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// run is the state of one action under way. Its logic is split by job among types that embed it: the views that
// handlers get, and runner, settler, currentTab and scriptRunner.
type run struct {
	// Call has the request, and takes notes for the caller.
	Call *target.Call
	// Timeout is how long the action may take.
	Timeout time.Duration

	browser *Browser
	conn    *cdp.Conn
	caller  callerID
	limits  callerLimits
	tabName string // as the request gave it, and empty for the current tab
	mode    Mode

	tab          *tab
	attachment   *attachment
	hasTurn      bool
	followsStep  bool      // an earlier step of its batch has run
	keepsCurrent bool      // its tab does not become current
	began        time.Time // zero until the handler starts
	served       bool      // the handler has returned
	interrupt    context.CancelCauseFunc
	// deadline ends the action itself. Telling its changes may take longer.
	deadline time.Time
	// barrierAt is when the page last answered a barrier, and timers what it then still had to do.
	barrierAt time.Time
	timers    []pageTimer
	// requested is the download that the action was to give.
	requested *download
	// finish, if the handler sets it, completes the reply once the page has settled.
	finish func(context.Context)
}

// runner does what a Mode asks for around a handler.
type runner struct{ *run }

func (r *run) runner() runner          { return runner{r} }
func (r *run) settler() settler        { return settler{r} }
func (r *run) current() currentTab     { return currentTab{r} }
func (r *run) scripts() scriptRunner   { return scriptRunner{r} }
func (r *run) tabView() Tabs           { return Tabs{r} }
func (r *run) downloadView() Downloads { return Downloads{r} }
func (r *run) navigation() Navigation  { return Navigation{r} }
func (r *run) emulation() Emulation    { return Emulation{r} }
func (r *run) pageView() Page          { return Page{r} }

func (b *Browser) newRun(call *target.Call, conn *cdp.Conn, mode Mode) *run {
	// The timeout does not count the time that a wait was asked to let pass.
	wait, _ := call.Request.Params.(action.Wait)
	return &run{
		Call: call, Timeout: call.Request.Timeout() + time.Duration(wait.TimeMs)*time.Millisecond,
		browser: b, conn: conn, caller: callerIDOf(call.Caller), limits: limitsOf(call.Caller),
		tabName: strings.TrimSpace(call.Request.TargetID), mode: mode,
	}
}

// Do runs an action of action.ScopePage. Its errors are *action.Error.
func (b *Browser) Do(ctx context.Context, call *target.Call) (reply action.Reply, err error) {
	defer func() { reply, err = b.masked(reply, err) }()
	h, known := b.options.Handlers[reflect.TypeOf(call.Request.Params)]
	if !known {
		return nil, action.Errorf(action.Unsupported, "%s is not an action on a page", call.Request.Spec().Name)
	}
	if read(b, func() bool { return b.paused }) {
		return nil, errHandedOff()
	}
	for mayRetry, wasLost := true, false; ; mayRetry = false {
		conn, err := b.Connect(ctx)
		if err != nil {
			return nil, err
		}
		if wasLost {
			call.Note("The connection to the browser was lost and made again. Earlier refs no longer work.")
		}
		if err := b.record.reloadIfStale(ctx); err != nil {
			return nil, action.AsError(err)
		}
		r := b.newRun(call, conn, h.mode)
		reply, err := r.runner().do(ctx, h)
		if err != nil && errors.Is(ctx.Err(), context.Canceled) {
			err = ctx.Err() // in place of its cause, which can be any error
		}
		r.downloadView().conclude(ctx, reply)
		switch {
		case err == nil:
			b.record.awaitSaved(ctx, call)
			return reply, nil
		case mayRetry && errors.Is(err, cdp.ErrClosed) && call.Outcome() == action.NotRun:
			wasLost = true
		case mayRetry && dom.IsDocumentLost(err) && call.Outcome() == action.NotRun: // The page left while it was being read.
		default:
			return nil, r.runner().explain(err)
		}
	}
}

func (r runner) do(ctx context.Context, h handler) (action.Reply, error) {
	timeout := r.Timeout
	if r.deadline = time.Now().Add(timeout); r.tellsChanges() && r.Call.Request.TimeoutMs == 0 {
		timeout = max(timeout, timeoutWithChanges)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := r.browser.loadSecrets(ctx, r.conn); err != nil {
		return nil, err
	}
	if err := r.admitCaller(ctx); err != nil {
		return nil, err
	}
	if !h.mode.onTab {
		r.began = time.Now()
		reply, err := h.serve(ctx, r.run)
		if err != nil {
			return nil, err
		}
		return reply, nil
	}
	var err error
	if r.tab, err = r.tabView().choose(ctx); err != nil {
		return nil, err
	}
	return r.runOnTab(ctx, h)
}

// runOnTab runs a handler on the run's tab, and completes its reply.
func (r runner) runOnTab(ctx context.Context, h handler) (action.Reply, error) {
	if h.mode.takesTurn {
		waiting, cancel := context.WithDeadline(ctx, r.deadline)
		defer cancel()
		if err := r.takeTurn(waiting); err != nil {
			return nil, err
		}
		defer r.endTurn()
	}
	reply, err := r.runAccounted(ctx, h)
	if about, ok := reply.(interface{ Page() *action.PageReply }); ok {
		r.report(ctx, about.Page(), shownBy(reply))
	}
	if target.Canceled(ctx) {
		r.stopEffects()
		return nil, ctx.Err()
	}
	return reply, err
}

func (r *run) takeTurn(ctx context.Context) error {
	select {
	case r.tab.turn <- struct{}{}:
		r.hasTurn = true
		return nil
	case <-ctx.Done():
		if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			return action.Errorf(action.Timeout, "tab %s was busy with an earlier action for %s, so this one did not run; try again, or close the tab", r.tab.name(), r.Timeout)
		}
		return context.Cause(ctx)
	}
}

func (r *run) endTurn() {
	r.hasTurn = false
	<-r.tab.turn
}

// runHandler runs a handler until it ends, or the tab's dialog, crash or end interrupts it.
func (r runner) runHandler(outer context.Context, h handler) (action.Reply, error) {
	whole, interrupt := context.WithCancelCause(outer)
	defer interrupt(nil)
	ctx, cancel := context.WithDeadline(whole, cmp.Or(r.deadline, forever))
	defer cancel()
	r.browser.locked(func() {
		r.mode, r.interrupt = h.mode, interrupt
		r.tab.runs[r.run] = struct{}{}
	})
	defer r.browser.locked(func() {
		delete(r.tab.runs, r.run)
		if r.mode.settles && r.attachment != nil {
			r.attachment.borrowLocked(borrowGrace)
		}
	})

	var reply action.Reply
	err := r.prepare(ctx)
	if err == nil && r.mode.needsRenderer && r.mode.readsPage {
		err = r.pageView().conceal(ctx)
	}
	if err == nil {
		r.noteBeforeAction(ctx)
		r.begin()
		reply, err = h.serve(ctx, r.run)
		r.served = err == nil
	}
	if err == nil && r.mode.settles && !r.mode.leaves {
		err = r.settler().awaitEffects(ctx)
	}
	if finish := r.finish; finish != nil {
		r.finish = nil
		finish(ctx)
	}
	if about, ok := reply.(interface{ Page() *action.PageReply }); ok && err == nil {
		about.Page().StillChanging = r.hasTimers() && !r.mode.leaves && !r.Call.Request.Traits().RunsScript
	}
	if err == nil && r.tellsChanges() {
		err = r.tellChanges(whole, reply)
	}
	if err == nil && r.mode.readsPage && !r.mode.settles {
		err = r.checkReadable(ctx) // The page may have left for somewhere else meanwhile.
	}
	if cause := context.Cause(whole); outer.Err() == nil && cause != nil && (err != nil || errors.Is(cause, action.HandedOff)) {
		err = cause
	}
	if err == nil {
		return reply, nil
	}
	if !r.isEffect(outer, err) {
		return nil, err
	}
	if reply == nil {
		reply = blankReply(r.Call.Request)
	}
	if about, ok := reply.(interface{ Page() *action.PageReply }); ok {
		about.Page().NotRun = errors.Is(err, errDialog) && r.didNotRun()
	}
	return reply, nil
}

func (r runner) begin() {
	r.browser.locked(func() {
		r.began = time.Now()
		if r.mode.settles {
			r.tab.logs.lastActionAt, r.tab.logs.lastActor = r.began, r.caller
			r.attachment.borrowLocked(r.Timeout)
		}
		if r.mode.leaves && !r.followsStep { // They would pass for the new page's.
			r.tab.logs.unreported = faults{}
		}
		if r.mode.takesTurn {
			r.browser.showLocked(r.tab)
		}
		if r.browser.options.FollowAgent && r.mode.takesTurn && r.browser.tabs.front != r.tab {
			r.browser.tabs.front = r.tab
			cdp.Post(r.conn.Browser(), cdptarget.ActivateTarget, cdptarget.ActivateTargetParams{TargetID: r.tab.id})
		}
	})
}

// didNotRun is true of an action that was interrupted before it began, or while it waited to send its input.
func (r runner) didNotRun() bool {
	return r.began.IsZero() || r.mode.settles && !r.served && r.Call.Outcome() == action.NotRun
}

// isEffect reports whether an interruption is something that followed, to be reported, and not a failure.
func (r runner) isEffect(ctx context.Context, err error) bool {
	switch {
	case errors.Is(err, errDialog):
		if r.didNotRun() {
			r.Call.Note("The action did not run, because a dialog was already open.")
		} else if !r.served && r.mode.settles {
			r.Call.Note("The dialog opened while the action ran. Answer it, then check the page before you repeat anything.")
		}
		return true
	case errors.Is(err, cdp.ErrDetached) && r.mode.settles && !r.began.IsZero():
		if !r.awaitClosed(ctx) || read(r.browser, func() bool { return r.tab.closing }) {
			return false
		}
		if r.didNotRun() {
			r.browser.locked(func() { r.current().acknowledgeClosedLocked(r.tab) }) // The error says so.
			return false
		}
		if !r.served {
			r.Call.Note("The tab closed while the action ran, so the page may not have had all of it.")
		}
		return true
	}
	return false
}

// awaitClosed tells a tab that closed from a frame that went away. The browser ends the session first.
func (r runner) awaitClosed(ctx context.Context) bool {
	if r.attachment != nil && r.attachment.session.Err() == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestedTimeout)
	defer cancel()
	return r.browser.await(ctx, func() bool { return r.tab.closed }) == nil
}

// blankReply answers an action that a dialog has blocked. A script that reads a snapshot's fields still finds them.
func blankReply(request action.Request) action.Reply {
	if p, ok := request.Params.(action.Snapshot); ok {
		return &action.SnapshotReply{Format: cmp.Or(p.Format, "ai"), Refs: map[string]action.RefInfo{}}
	}
	return reflect.New(request.Spec().Reply).Interface().(action.Reply)
}
