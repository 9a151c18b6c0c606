package controller

import (
	"context"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// inTime ends a model's call before its client would give up, and says how to go on. The action's own timeout, which
// [action.Request.Timeout] has lowered, usually comes first, with its own account. A deadline is no cancellation, so a
// download or a browser's start goes on.
func inTime(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		if !call.Request.ForModel || call.Batch != nil {
			return next(ctx, call)
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(ctx, action.ModelCallLimit)
		defer cancel()
		reply, err := next(ctx, call)
		// An action keeps back a little of its time, to report in.
		if failureOf(reply, err) == action.Timeout && time.Since(began) > action.ModelWaitLimit-time.Second {
			call.Note("A call lasts under a minute, whatever its timeoutMs. %s", howToGoOn(call, err))
		}
		return reply, err
	}
}

func howToGoOn(call *Call, err error) string {
	notRun := err != nil && action.AsError(err).Outcome == action.NotRun
	switch call.Request.Params.(type) {
	case action.Wait, action.WaitForDownload, action.Handoff, action.ResponseBody:
		return "Make the same call again to go on waiting."
	case action.Start:
		return "The browser is still starting: make the same call again."
	case action.Download:
		if !notRun {
			return "Go on with waitfordownload."
		}
	case action.Evaluate:
		if !notRun {
			return "Have a long script keep its result on window, and wait for that with wait's fn."
		}
	case action.Batch:
		if !notRun {
			return "Look at the page, and then send the steps that are not done."
		}
	}
	if notRun {
		return "Make the same call again: a browser that is starting goes on meanwhile."
	}
	return "The page goes on meanwhile: use wait, or take a snapshot."
}
