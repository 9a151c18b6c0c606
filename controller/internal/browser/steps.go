package browser

import (
	"context"
	"reflect"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// Steps is the view that runs other actions in a tab whose turn it holds.
type Steps struct{ *run }

// CheckTab refuses a step that names another tab.
func (r Steps) CheckTab(name string) error {
	if name != "" && read(r.browser, func() bool { named, _ := r.tabView().namedLocked(name); return named != r.tab }) {
		return action.Errorf(action.TargetIDMismatch, "a step names tab %q, but the batch runs in tab %s; give targetId on the batch alone", name, r.tab.name())
	}
	return nil
}

// Run sends one step through the controller's stages, and runs it.
func (r Steps) Run(ctx context.Context, request action.Request) (action.Reply, error) {
	request.TargetID = string(r.tab.id)
	return target.RunStep(ctx, r.Call, request, r.serveStep)
}

func (r Steps) serveStep(ctx context.Context, call *target.Call) (reply action.Reply, err error) {
	h := r.browser.options.Handlers[reflect.TypeOf(call.Request.Params)]
	step := r.browser.newRun(call, r.conn, h.mode).runner()
	step.tab, step.hasTurn, step.followsStep = r.tab, true, r.followsStep
	defer func() {
		if r.followsStep = true; !step.barrierAt.IsZero() {
			r.barrierAt, r.timers = step.barrierAt, step.timers
		}
	}()
	if !h.mode.onTab { // Closing the tab interrupts the batch, and must not interrupt itself.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, step.Timeout)
	defer cancel()
	if h.mode.onTab {
		reply, err = step.runAccounted(ctx, h)
	} else {
		reply, err = h.serve(ctx, step.run)
	}
	switch {
	case err != nil:
		return r.browser.masked(nil, step.explain(err))
	case step.attachment != nil && step.didNotRun():
		return nil, action.Errorf(action.BlockedByDialog, "%w", errDialog)
	}
	return r.browser.masked(reply, nil)
}

// Stopped says why no step can follow one that began at a time, if none can, and where the tab is.
func (r Steps) Stopped(ctx context.Context, began time.Time) (reason, url string) {
	r.browser.locked(func() {
		switch url = r.tab.summaryLocked().URL; {
		case r.tab.closed:
			reason = "closed"
		case r.tab.dialogHolderLocked() != nil:
			reason = "dialog"
		case r.attachment.document.committedAt.After(began) || r.attachment.main.phase == started:
			reason = "navigation" // The refs of later steps were the old document's. A change of URL alone leaves them good.
		case ctx.Err() != nil:
			reason = "interrupted"
		}
	})
	return reason, url
}
