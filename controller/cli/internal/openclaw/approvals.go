package openclaw

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// OpenClaw refuses a longer title or description. It counts UTF-16 units, after escaping what cannot be seen.
const (
	maxTitleUnits       = 80
	maxDescriptionUnits = 512
)

// question is what OpenClaw shows with its buttons.
type question struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	TimeoutMs   int64  `json:"timeoutMs"`
}

type approvalReply struct {
	Question *question `json:"question,omitempty"`
	Message  *message  `json:"message,omitempty"`
}

func heldWrites(result action.Result) (ids []string) {
	for _, write := range result.Writes() {
		if write.State == action.Held {
			ids = append(ids, write.Approval)
		}
	}
	return ids
}

// waiting returns nil for a write that waits no more.
func (b Bridge) waiting(ctx context.Context, id string) (*action.Approval, error) {
	listed, err := b.Service.Do(ctx, operator, action.Request{Params: action.Approvals{}})
	if err != nil {
		return nil, err
	}
	for _, approval := range listed.Reply.(*action.ApprovalsReply).Approvals {
		if approval.ID == id {
			return &approval, nil
		}
	}
	return nil, nil
}

func (b Bridge) question(ctx context.Context, t turn, id string) (approvalReply, error) {
	approval, err := b.waiting(ctx, id)
	if approval == nil {
		return approvalReply{}, err
	}
	return withButtons(t, *approval), nil
}

// withButtons leaves the link out, because OpenClaw may forward the question, and may show it to the model.
func withButtons(t turn, approval action.Approval) (reply approvalReply) {
	const always, cut = "Allow Always is for this site and session.\n", "\n[Cut here. All of it: sandbox-browser approvals]"
	title := "Browser: write to " + approval.Site + "?"
	if _, whole := within(title, maxTitleUnits); !whole {
		title = "Browser: send this?" // Part of a host's name could pass for another.
	}
	_, details, _ := strings.Cut(approval.Text(), "\n")
	shown, whole := within(strings.TrimSpace(strings.ReplaceAll(details, "\n  ", "\n")), maxDescriptionUnits-len(always+quoted(cut)))
	if !whole {
		shown += cut
		if !t.ownerIsAtConsole() {
			reply.Message = t.toOwner(quoted(approval.Text()))
		}
	}
	reply.Question = &question{Title: title, Description: always + quoted(shown), TimeoutMs: max(time.Until(approval.ExpiresAt).Milliseconds(), 1)}
	return reply
}

// within returns as much of text as OpenClaw would count as limit units.
func within(text string, limit int) (start string, whole bool) {
	for i, r := range text {
		switch {
		case r != '\n' && !unicode.IsPrint(r):
			limit -= len(`\u{10FFFF}`)
		case r > 0xFFFF:
			limit -= 2
		default:
			limit--
		}
		if limit < 0 {
			return text[:i], false
		}
	}
	return text, true
}

// answer takes one of OpenClaw's decisions. If that is that its buttons are unavailable, the owner gets our link instead.
func (b Bridge) answer(ctx context.Context, t turn, id, decision string) (approvalReply, error) {
	if decision == "unavailable" {
		approval, err := b.waiting(ctx, id)
		if approval == nil {
			return approvalReply{}, err
		}
		text := fmt.Sprintf("The browser holds a write until you answer.\n%s\nYou can answer %s:\n%s", quoted(approval.Text()), lifeOf(approval.ExpiresAt), approval.Link)
		return approvalReply{Message: t.toOwner(text)}, nil
	}
	answer, known := map[string]action.Answer{"allow-once": action.AllowOnce, "allow-always": action.AllowSite, "deny": action.Deny}[decision]
	if !known { // It has timed out, as ours does at the same moment.
		return approvalReply{}, nil
	}
	_, err := b.Service.Do(ctx, operator, action.Request{Params: action.AnswerApproval{ID: id, Answer: answer, By: "openclaw"}})
	if errors.Is(err, action.NotFound) { // Another way was quicker, which the next result tells.
		err = nil
	}
	return approvalReply{}, err
}
