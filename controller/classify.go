package controller

import (
	"cmp"
	"context"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// classify makes every failure an [*action.Error] that says whether the call ran, and that wraps the context's error.
func (c *Controller) classify(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		reply, err := contained(ctx, call, next)
		if err == nil {
			return reply, nil
		}
		failure := action.AsError(err)
		if failure.Outcome == "" {
			failure = c.explain(call, err)
		}
		failure.Outcome = cmp.Or(failure.Outcome, call.Outcome())
		if ended := ctx.Err(); ended != nil && !errors.Is(failure, ended) {
			failure.Cause = errors.Join(failure.Cause, ended)
		}
		return nil, failure
	}
}

// contained makes a panic the failure of one call.
func contained(ctx context.Context, call *Call, next Handler) (_ action.Reply, err error) {
	defer contain.Into(&err)
	return next(ctx, call)
}

// explain gives a cause to an error that has only a context's.
func (c *Controller) explain(call *Call, err error) *action.Error {
	_, explained := errors.AsType[*action.Error](err)
	switch {
	case c.life.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, action.Canceled)):
		return action.Errorf(action.Interrupted, "the controller shut down during %s. %s", nameOf(call), target.OutcomeText(call))
	case explained:
	case errors.Is(err, context.Canceled):
		return action.Errorf(action.Canceled, "%s was cancelled (%w). %s", nameOf(call), err, target.OutcomeText(call))
	case errors.Is(err, context.DeadlineExceeded):
		return action.Errorf(action.Timeout, "%s did not end by its deadline (%w). %s", nameOf(call), err, target.OutcomeText(call))
	}
	return action.AsError(err)
}
