package controller

import (
	"cmp"
	"context"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
)

// auditCalls writes a line for each call, and for each step of a batch before the batch's own.
func (c *Controller) auditCalls(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		start := time.Now()
		batchFacts := audit.FactsOf(ctx)
		facts := batchFacts
		if facts == nil || call.Batch != nil { // A node's link brings its own, to take back.
			facts = &audit.Facts{}
			ctx = audit.WithFacts(ctx, facts)
		}
		reply, err := next(ctx, call)
		if batch, ok := reply.(*action.BatchReply); ok && call.Route.Target == action.Node {
			c.auditStepsOnNode(call, batch, facts.Steps)
		}
		c.audit.Action(audit.Action{
			Caller: call.Caller, Route: call.Route, Params: call.Request.Params, Reply: reply, Facts: *facts,
			Step: call.Batch != nil, Failure: failureOf(reply, err), NotRun: err != nil && cmp.Or(action.AsError(err).Outcome, call.Outcome()) == action.NotRun, Took: time.Since(start),
		})
		if call.Batch != nil && batchFacts != nil {
			batchFacts.Steps = append(batchFacts.Steps, *facts)
		}
		return reply, err
	}
}

// auditStepsOnNode goes by the reply, because a batch crosses the link whole and its steps pass the node's stages.
func (c *Controller) auditStepsOnNode(call *Call, reply *action.BatchReply, facts []audit.Facts) {
	steps := call.Request.Params.(action.Batch).Actions
	for i, result := range reply.Results[:min(len(reply.Results), len(steps))] {
		line := audit.Action{Caller: call.Caller, Route: call.Route, Params: steps[i].Params, Step: true}
		if i < len(facts) {
			line.Facts = facts[i]
		}
		if !result.OK {
			line.Failure, line.NotRun = cmp.Or(result.Reason, action.Failed), result.Outcome == action.NotRun
		}
		c.audit.Action(line)
	}
}
