package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

type content struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Data     []byte `json:"data,omitempty"`
	MIMEType string `json:"mimeType,omitempty"`
}

type callReply struct {
	Content []content `json:"content"`
	OK      bool      `json:"ok"`
	// Reached is false if the service did not take the call.
	Reached bool     `json:"reached"`
	Message *message `json:"message,omitempty"`
	// Held are the writes that wait for the owner, who is asked with OpenClaw's Buttons or else with a link.
	Held    []string `json:"held,omitempty"`
	Buttons bool     `json:"buttons"`
}

// call runs one call of the tool.
func (b Bridge) call(ctx context.Context, t turn, args json.RawMessage) callReply {
	reply, err := b.tryCall(ctx, t, args)
	if err != nil {
		failure := action.AsError(err)
		reached := failure.Route.Target != "" || errors.Is(err, action.Forbidden)
		return callReply{Content: []content{{Type: "text", Text: fitted(failure)}}, Reached: reached}
	}
	return reply
}

func (b Bridge) tryCall(ctx context.Context, t turn, args json.RawMessage) (callReply, error) {
	request, err := action.DecodeToolCall(args)
	if err != nil {
		return callReply{}, err
	}
	if err := refuseLinkForNobody(t, request); err != nil {
		return callReply{}, err
	}
	if request, err = b.takeAttachments(ctx, t, request); err != nil {
		return callReply{}, err
	}
	result, err := b.doWithinLimit(ctx, t.caller(), request)
	if request.Spec().Scope == action.ScopePage {
		route := result.Route
		if err != nil {
			route = action.AsError(err).Route
		}
		if b.rememberBrowser(t, route) != nil {
			result.Notes = append(result.Notes, "This session's tabs may stay open after it ends; close those that you are done with.")
		}
	}
	if err != nil {
		return callReply{}, err
	}

	reply := callReply{OK: result.OK(), Reached: true, Held: heldWrites(result), Buttons: t.ownerIsAlone()}
	if len(reply.Held) > 0 && !reply.Buttons && t.toOwner("") == nil {
		result.Notes = append(result.Notes, "No chat of the owner's is known, so they may not have seen the question.")
	}
	reply.Message = divertLink(t, request, &result)
	picture, err := b.shareFiles(ctx, t, result)
	if err != nil {
		result.Notes = append(result.Notes, "A file of this result could not be made ready for you or the chat: "+string(action.AsError(err).Code)+".")
		reply.OK = reply.OK && (result.Image() == "" || picture != nil)
	}
	reply.Content = []content{{Type: "text", Text: fitted(result)}}
	if picture != nil {
		reply.Content = append(reply.Content, content{Type: "image", Data: picture, MIMEType: http.DetectContentType(picture)})
	}
	return reply, nil
}
