package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const answerSchema = `{"type": "object", "required": ["answer"], "properties": {"answer": {
	"type": "string", "title": "Send it?", "enum": ["deny", "once", "site"],
	"enumNames": ["Deny", "Allow once", "Allow this site for the session"]}}}`

// The server answers for the person as the operator. One that has only a token's rights is refused, and so asks nothing.
var personAtClient = action.Caller{Operator: true}

// elicitation returns the result that puts a call's held writes to the person at the client, or nil if it cannot be. The
// client then repeats the call with the answers, or for an older protocol the SDK does.
func (s *Server) elicitation(ctx context.Context, from callSource, call *sdk.CallToolRequest, result action.Result) *sdk.CallToolResult {
	about, ok := result.Reply.(interface{ Page() *action.PageReply })
	if !ok || !from.Elicit || result.Failure() != action.AwaitingApproval || call.Params.RequestState != "" {
		return nil
	}
	if can := call.ClientCapabilities(); can == nil || can.Elicitation == nil || can.Elicitation.Form == nil && can.Elicitation.URL != nil {
		return nil
	}
	listed, err := s.controller.Do(ctx, personAtClient, action.Request{Params: action.Approvals{}})
	if err != nil {
		return nil
	}
	questions, state := sdk.InputRequestMap{}, elicited{Route: result.Route, Tab: about.Page().TargetID}
	for _, approval := range listed.Reply.(*action.ApprovalsReply).Approvals {
		if slices.ContainsFunc(about.Page().Writes, func(w action.Write) bool { return w.Approval == approval.ID }) {
			text := approval.Text()
			if approval.PicturePath != "" {
				text += "\n  Picture: " + approval.PicturePath
			}
			questions[approval.ID] = &sdk.ElicitParams{Message: text, RequestedSchema: json.RawMessage(answerSchema)}
			state.IDs = append(state.IDs, approval.ID)
		}
	}
	if len(questions) == 0 {
		return nil
	}
	return &sdk.CallToolResult{InputRequests: questions, RequestState: s.elicited.put(state)}
}

// takeAnswers gives the person's answers, and returns the request that waits for what follows. The call's own action has
// run, and must not run again.
func (s *Server) takeAnswers(ctx context.Context, call *sdk.CallToolRequest) (action.Request, error) {
	state, known := s.elicited.take(call.Params.RequestState)
	if !known {
		return action.Request{}, action.Errorf(action.NotFound, "that question has expired. Its action has run; wait with approval=true says what became of its write")
	}
	wait := action.Request{Target: state.Route.Target, Node: state.Route.Node, Profile: state.Route.Profile, TargetID: state.Tab, ForModel: true, Params: action.Wait{Approval: true}}
	for _, id := range state.IDs {
		response, _ := call.Params.InputResponses[id].(*sdk.ElicitResult)
		answer := action.Deny
		if response == nil || response.Action == "cancel" { // The other ways to answer stay open.
			wait.TimeoutMs = 1
			continue
		}
		if given, _ := response.Content["answer"].(string); response.Action == "accept" && (given == string(action.AllowOnce) || given == string(action.AllowSite)) {
			answer = action.Answer(given)
		}
		// Another way may have been quicker, which the wait then tells.
		_, _ = s.controller.Do(ctx, personAtClient, action.Request{Params: action.AnswerApproval{ID: id, Answer: answer, By: "mcp"}})
	}
	return wait, nil
}

// elicited is what a repeated call needs to know of its first try.
type elicited struct {
	Route action.Route
	Tab   string
	IDs   []string
}

// elicitations keeps each for a while, under a name that cannot be guessed, so that a client answers only what it was asked.
type elicitations struct{ byName sync.Map }

func (e *elicitations) put(state elicited) string {
	name := rand.Text()
	e.byName.Store(name, state)
	time.AfterFunc(2*approvals.Patience, func() {
		defer contain.Panic()
		e.byName.Delete(name)
	})
	return name
}

func (e *elicitations) take(name string) (elicited, bool) {
	stored, _ := e.byName.LoadAndDelete(name)
	state, known := stored.(elicited)
	return state, known
}
