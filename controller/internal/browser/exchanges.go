package browser

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/censor"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// Why a body is not given. Each follows the words "The response's body".
const (
	bodyGone       = "is no longer kept: it was large, or newer ones have taken its place"
	bodyUnfinished = "may not be whole: it is still coming, or the page has not read it"
	bodyUnread     = "could not be read, because the page does not answer"
	bodyRefused    = "is withheld, because the network policy now blocks its address"
	bodyNearSecret = "is withheld, because its page was open when a password or a code went in; reload the page and do it again"
)

// isOperator is true of the operator, unless it asks for a model.
func (r *run) isOperator() bool { return r.Call.Caller.Operator && !r.Call.Request.ForModel }

// Exchange reads one request of the log in full. The bodies are whole, and as masked as this caller must have them.
func (r Logs) Exchange(ctx context.Context, id string, withBodies bool) (*action.Exchange, error) {
	var q request
	var nearSecret bool
	var setByCallers []string
	found := read(r.browser, func() bool {
		at := slices.IndexFunc(r.tab.logs.requests, func(q *request) bool { return q.ID == id })
		if at >= 0 {
			q = *r.tab.logs.requests[at]
			nearSecret = r.browser.couldHoldSecretLocked(q.page, secret.OriginOf(q.URL))
		}
		for _, headers := range r.tab.emulation.headers {
			for name := range maps.Keys(headers.value) {
				setByCallers = append(setByCallers, strings.ToLower(name))
			}
		}
		return at >= 0
	})
	if !found {
		return nil, action.Errorf(action.NotFound, "the log of tab %s has no request %q; requests lists the newest %d, with their ids", r.tab.name(), id, maxLoggedRequests)
	}

	if q.session.Err() != nil { // Its frame has gone, and any session can read what the browser has kept.
		q.session = r.attachment.session
	}
	mask := r.browser.mask()
	e := &action.Exchange{NetworkRequest: q.NetworkRequest, Protocol: q.protocol, WaitMs: q.waitMs}
	e.URL, e.Status = mask.Text(e.URL), cmp.Or(e.Status, q.wireStatus)
	e.Request.Headers, e.Response.Headers = packedHeaders(mask.Text(string(q.sentHeaders))).all(), packedHeaders(mask.Text(string(q.headers))).all()
	switch {
	case !withBodies:
	case q.Status != 0 && originOf(q.URL) != "" && r.policy().CheckURL(originOf(q.URL)) != nil:
		e.Response.Missing = bodyRefused
	default:
		if q.hasBody && nearSecret {
			e.Request.Missing = bodyNearSecret
		} else if q.hasBody {
			q.readSentBody(ctx, &e.Request)
		}
		q.readBody(ctx, &e.Response)
	}
	for _, message := range []*action.HTTPMessage{&e.Request, &e.Response} {
		message.Body, message.Binary = mask.Text(message.Body), mask.Bytes(message.Binary)
	}
	if !r.isOperator() {
		censor.Exchange(e, setByCallers)
	}
	return e, nil
}

func (q *request) readSentBody(ctx context.Context, into *action.HTTPMessage) {
	sent := q.sentBody
	if sent == nil {
		kept, err := cdp.Call(ctx, q.session, network.GetRequestPostData, network.GetRequestPostDataParams{RequestID: q.id})
		if sent = kept.PostData; err != nil || len(sent) > MaxBodyBytes {
			into.Missing = whyMissing(ctx)
			return
		}
	}
	into.Body, into.Binary = ReadBody(network.GetResponseBodyResult{Body: sent, Base64encoded: true}, into.Headers)
}

func (q *request) readBody(ctx context.Context, into *action.HTTPMessage) {
	// The hops of a redirect share an id, under which the browser keeps the last one's body.
	if q.Status == 0 || q.redirected || q.isEmpty || q.Status == http.StatusNoContent || q.Method == http.MethodHead || q.ResourceType == "preflight" {
		return
	}
	kept, err := cdp.Call(ctx, q.session, network.GetResponseBody, network.GetResponseBodyParams{RequestID: q.id})
	switch {
	case err != nil || len(kept.Body) > keptBodyBytes || len(kept.Body) == 0 && q.Size > 0:
		into.Missing = whyMissing(ctx)
		return
	case !q.complete && (q.streams || int64(len(kept.Body)) < q.Size):
		into.Missing = bodyUnfinished
	}
	into.Body, into.Binary = ReadBody(kept, into.Headers)
}

func whyMissing(ctx context.Context) string {
	if ctx.Err() != nil {
		return bodyUnread
	}
	return bodyGone
}
