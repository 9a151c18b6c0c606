package controller

import (
	"bytes"
	"cmp"
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// serveApprovals answers the calls by which the operator sees and answers held writes. It returns nil for any other.
func (c *Controller) serveApprovals(ctx context.Context, call *Call) (action.Reply, error) {
	list, lists := call.Request.Params.(action.Approvals)
	answer, answers := call.Request.Params.(action.AnswerApproval)
	switch {
	case !lists && !answers:
		return nil, nil
	case call.Request.ForModel:
		return nil, action.Errorf(action.Forbidden, "approvals are for a person, and never for a model")
	case answers:
		return &action.AnswerReply{ID: answer.ID, Answer: answer.Answer}, c.questions.Answer(answer.ID, answer.Answer, cmp.Or(answer.By, "operator"))
	}
	ctx, cancel := context.WithTimeout(ctx, call.Request.Timeout())
	defer cancel()
	held := c.questions.Await(ctx, func(held []action.Approval) bool { return !list.Wait || len(held) > 0 })
	for i, approval := range held {
		if len(approval.Picture) == 0 {
			continue
		}
		if saved, err := call.Files.SaveMedia("jpg", bytes.NewReader(approval.Picture)); err == nil {
			held[i].PicturePath = saved.Path
		} else {
			call.Note("A picture could not be saved: %v", err)
		}
	}
	return &action.ApprovalsReply{Approvals: held}, nil
}
