package actions

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() { handle(browser.Batching, batch) }

// batch gives a reply that reports what followed from all of its steps.
func batch(ctx context.Context, steps browser.Steps, p action.Batch) (*action.BatchReply, error) {
	if err := checkTabs(steps, p); err != nil {
		return nil, err
	}
	reply := &action.BatchReply{Results: []action.StepResult{}}
	for i, step := range p.Actions {
		began := time.Now()
		result := stepResult(steps.Run(ctx, action.Request(step)))
		stop, url := steps.Stopped(ctx, began)
		if stop == "navigation" {
			result.Navigated, result.URL = true, url
			if i+1 < len(p.Actions) && p.Actions[i+1].NamesItsElements() {
				stop = ""
			}
		}
		reply.Results = append(reply.Results, result)
		if stop == "" && result.OK && isOutOfTime(ctx, steps, p.Actions[i+1:]) {
			stop = "time"
			steps.Call.Note("A call lasts under a minute. Send the steps that did not run in another batch.")
		}
		if skipped := len(p.Actions) - i - 1; stop != "" && skipped > 0 {
			reply.Aborted = &action.BatchAbort{Reason: stop, AfterAction: i + 1, URL: url, Skipped: skipped}
		}
		if stop != "" || !result.OK && (p.StopOnError == nil || *p.StopOnError) {
			break
		}
	}
	return reply, nil
}

// leastStepTime is what a step is given at least, unless it asks for less.
const leastStepTime = 5 * time.Second

// isOutOfTime keeps a model's batch from beginning a step that the limit on a call would cut off half done.
func isOutOfTime(ctx context.Context, steps browser.Steps, rest []action.Step) bool {
	deadline, _ := ctx.Deadline()
	if len(rest) == 0 || !steps.Call.Request.ForModel || steps.Timeout < action.ModelWaitLimit {
		return false
	}
	pause, _ := rest[0].Params.(action.Wait)
	return time.Until(deadline) < min(action.Request(rest[0]).Timeout(), leastStepTime)+time.Duration(pause.TimeMs)*time.Millisecond
}

func checkTabs(steps browser.Steps, p action.Batch) error {
	for _, step := range p.Actions {
		nested, _ := step.Params.(action.Batch)
		if err := cmp.Or(steps.CheckTab(step.TargetID), checkTabs(steps, nested)); err != nil {
			return err
		}
	}
	return nil
}

func stepResult(reply action.Reply, err error) action.StepResult {
	if err != nil {
		failure := action.AsError(err)
		return action.StepResult{Error: failure.Error(), Reason: failure.Code, Outcome: failure.Outcome}
	}
	switch reply := reply.(type) {
	case *action.EvaluateReply:
		return action.StepResult{OK: true, Result: reply.Result}
	case *action.InputReply:
		return action.StepResult{OK: true, Changed: reply.Changed}
	case *action.BatchReply:
		if reply.Aborted != nil && reply.Aborted.Reason == "time" {
			return action.StepResult{Error: fmt.Sprintf("time ran out after its step %d", reply.Aborted.AfterAction), Reason: action.Timeout, Outcome: action.MayHaveRun}
		}
		for i, nested := range reply.Results {
			if !nested.OK {
				return action.StepResult{Error: fmt.Sprintf("its step %d failed: %s", i+1, nested.Error), Reason: nested.Reason, Outcome: action.MayHaveRun}
			}
		}
	}
	return action.StepResult{OK: true}
}
