package openclaw

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// maxRequestTime is above the longest timeout of any action.
const maxRequestTime = 2 * time.Hour

// gatewayRequest holds the parameters of the gateway's method browser.request, which only its administrators may call.
type gatewayRequest struct {
	Method    string                     `json:"method"`
	Path      string                     `json:"path"`
	Query     map[string]json.RawMessage `json:"query"`
	Body      json.RawMessage            `json:"body"`
	Target    string                     `json:"target"`
	Node      string                     `json:"node"`
	TimeoutMs float64                    `json:"timeoutMs"`
	Dashboard json.RawMessage            `json:"dashboard"`
}

type gatewayReply struct {
	Body  json.RawMessage `json:"body,omitempty"`
	Error *gatewayError   `json:"error,omitempty"`
}

type gatewayError struct {
	Code    string       `json:"code"`
	Message string       `json:"message"`
	Details wire.Failure `json:"details"`
}

func failed(failure wire.Failure) gatewayReply {
	code := "INVALID_REQUEST"
	if failure.Reason.HTTPStatus() >= http.StatusInternalServerError {
		code = "UNAVAILABLE"
	}
	return gatewayReply{Error: &gatewayError{code, failure.Error, failure}}
}

func (b Bridge) forward(ctx context.Context, r gatewayRequest) gatewayReply {
	method := strings.ToUpper(r.Method)
	switch {
	case !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, method) || r.Path == "":
		return failed(wire.FailureOf(action.Errorf(action.InvalidRequest, "path is required, and method must be GET, POST or DELETE")))
	case r.Dashboard != nil: // It confines a call to a widget's tab, so it cannot be ignored.
		return failed(wire.FailureOf(action.Errorf(action.Unsupported, "dashboard widgets are not offered; view gives a link to watch the browser")))
	}
	limit := maxRequestTime
	if r.TimeoutMs > 0 && r.TimeoutMs < float64(limit.Milliseconds()) {
		limit = time.Duration(r.TimeoutMs) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if string(r.Body) == "null" {
		r.Body = nil
	}
	body, failure := b.Service.Forward(ctx, method, r.Path, r.query(), r.Body)
	switch {
	case failure != nil:
		return failed(*failure)
	case !json.Valid(body):
		return failed(wire.FailureOf(action.Errorf(action.Unsupported, "that route does not answer in JSON; use the HTTP API for it")))
	}
	return gatewayReply{Body: body}
}

func (r gatewayRequest) query() url.Values {
	query := url.Values{}
	for name, value := range r.Query {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value) // A number or a boolean.
		}
		query.Set(name, text)
	}
	for name, value := range map[string]string{"target": r.Target, "node": r.Node} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
