package controller

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
)

// permit refuses what the caller may not do, on any browser. A batch is judged whole first, so that none of it runs.
func permit(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		switch spec := call.Request.Spec(); {
		case spec.OperatorOnly && !call.Caller.Operator:
			return nil, action.Errorf(action.Forbidden, "only the operator may run %s", spec.Name)
		case spec.OperatorOnly && call.Route.Node != "":
			return nil, action.Errorf(action.Forbidden, "%s never crosses a node link; run it on node %s itself, or give target host for this machine", spec.Name, call.Route.Node)
		case call.Request.Traits().RunsScript && !call.Settings.Browser.EvaluateEnabled:
			return nil, action.Errorf(action.EvaluateDisabled, "running script is turned off by browser.evaluateEnabled: false; use snapshot, text, and a wait with no fn")
		}
		if err := refuseBeyondLimits(limits.Of(call.Caller), call.Request); err != nil {
			return nil, err
		}
		return next(ctx, call)
	}
}
