package openclaw

import (
	"fmt"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// refuseLinkForNobody comes before the action, so that no browser is paused for a person who cannot be told.
func refuseLinkForNobody(t turn, request action.Request) error {
	switch request.Params.(type) {
	case action.View, action.Handoff:
		if !t.ownerIsAtConsole() && t.toOwner("") == nil {
			return action.Errorf(action.Forbidden, "a link to the browser goes only to the owner, and no chat of theirs is known. They can name it in commands.ownerAllowFrom, as in \"telegram:ID\"")
		}
	}
	return nil
}

// divertLink takes a viewer's link out of a result, since the model could repeat it to anyone, and returns it as a
// message for the owner.
func divertLink(t turn, request action.Request, result *action.Result) *message {
	if t.ownerIsAtConsole() {
		return nil
	}
	var forOwner, forModel string
	switch reply := result.Reply.(type) {
	case *action.ViewReply:
		forOwner = fmt.Sprintf("Watch the browser of agent %q. The link works once, %s:\n%s", t.Agent, lifeOf(reply.ExpiresAt), reply.Link)
		forModel = "The owner has been sent a link to watch the browser, in their own chat."
	case *action.HandoffReply:
		params, _ := request.Params.(action.Handoff)
		if reply.Link == "" {
			return nil
		}
		if params.Wait && !reply.Began {
			forModel = "The person still has control. Use handoff with wait=true to go on waiting, or with no wait to send them a new link."
			break
		}
		forOwner = fmt.Sprintf("Agent %q asks you to take over its browser", t.Agent)
		if !t.SenderIsOwner {
			forOwner += ", in a turn that you did not start"
		}
		if forOwner += ".\n"; params.Reason != "" {
			forOwner += quoted(params.Reason) + "\n"
		}
		forOwner += fmt.Sprintf("The link works in one browser, %s:\n%s", lifeOf(reply.ExpiresAt), reply.Link)
		forModel = "The person has control. The owner has been sent the link, in their own chat, so you have none to pass on. Now use handoff with wait=true."
	default:
		return nil
	}
	result.Reply, result.Notes = nil, append(result.Notes, forModel)
	if forOwner == "" {
		return nil
	}
	return t.toOwner(forOwner)
}

// lifeOf gives a span, because the reader's time zone is not known.
func lifeOf(end time.Time) string {
	return fmt.Sprintf("for %d min", max(1, int(time.Until(end).Round(time.Minute).Minutes())))
}
