package controller

import (
	"context"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// Call is a request on its way through the stages. By the time that one of [Options.Stages] has it, its Request has
// been checked, its Caller completed and permitted, and its Route has a Target. Batch is set if it is a step of one.
// Its Note method adds a remark to the result.
type Call = target.Call

// Handler takes a call the rest of its way. A failure that is not an [*action.Error] becomes one.
type Handler = target.Handler

// Stage is one concern of every call. It may refuse the call, pass it to next, and look at what comes back.
type Stage func(next Handler) Handler

// pipeline is the one way from any face to any browser. Each step of a batch passes it again.
func (c *Controller) pipeline() Handler {
	stages := slices.Concat(
		// These stand outside the checks, so that they see a refusal too.
		[]Stage{traceCalls, c.logCalls, c.metrics.count, c.auditCalls, c.classify},
		[]Stage{c.check, inTime, limit, c.route, permit},
		c.options.Stages,
		[]Stage{c.classify},
	)
	handler := func(ctx context.Context, call *Call) (action.Reply, error) {
		return target.Serve(ctx, call, c.dispatch)
	}
	for _, stage := range slices.Backward(stages) {
		handler = stage(handler)
	}
	return handler
}

// Do runs one action for a caller. It starts the caller's browser if the action needs it, and never repeats an action
// that may have run. Cancelling ctx stops the action. Every error is an [*action.Error].
func (c *Controller) Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	return c.run(ctx, &Call{Caller: caller, Request: request})
}

func (c *Controller) run(ctx context.Context, call *Call) (action.Result, error) {
	leave, err := c.admission.enter()
	if err != nil {
		return action.Result{}, err
	}
	defer leave()
	target.SendStepsThrough(c.handle, call)
	reply, err := contained(ctx, call, c.handle)
	if err != nil {
		failure := action.AsError(err)
		failure.Route, failure.Notes = call.Route, append(call.Notes(), failure.Notes...)
		return action.Result{}, failure
	}
	return action.Result{Route: call.Route, Notes: call.Notes(), Reply: reply}, nil
}

// Result is an [action.Result] whose Reply has its own type.
type Result[R action.Reply] struct {
	action.Result
	Reply R
}

// Run is [Controller.Do] for a program that knows its action. It uses the caller's default browser and current tab.
func Run[R action.Reply](ctx context.Context, c *Controller, caller action.Caller, params action.Returning[R]) (Result[R], error) {
	return RunIn(ctx, c, caller, action.Request{}, params)
}

// RunIn is [Run] with the other fields of a request, such as its TargetID or Profile.
func RunIn[R action.Reply](ctx context.Context, c *Controller, caller action.Caller, request action.Request, params action.Returning[R]) (Result[R], error) {
	request.Params = params
	result, err := c.Do(ctx, caller, request)
	reply, _ := result.Reply.(R) // An error comes with none.
	return Result[R]{result, reply}, err
}

// failureOf is the one answer to whether a call failed. It is empty for a success.
func failureOf(reply action.Reply, err error) action.Code {
	if err != nil {
		return action.AsError(err).Code
	}
	return action.Result{Reply: reply}.Failure()
}

// nameOf is empty for a request that names no action.
func nameOf(call *Call) string {
	if spec := call.Request.Spec(); spec != nil {
		return spec.Name
	}
	return ""
}
