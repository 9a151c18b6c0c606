// Package wire holds what the HTTP API and its client must agree on.
package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Failure is the body of an error.
type Failure struct {
	Error string `json:"error"`
	// Code is set by POST /act only.
	Code      string         `json:"code,omitempty"`
	Reason    action.Code    `json:"reason"`
	Outcome   action.Outcome `json:"outcome" enum:"not_run,may_have_run,ran" help:"Whether the call took effect"`
	Retryable bool           `json:"retryable" help:"Whether the cause may pass by itself"`
	Details   *Details       `json:"details,omitempty"`
}

// Details is what else is known of a failure.
type Details struct {
	action.Route
	// PageText is the end of Error, where a page supplied that.
	PageText string   `json:"pageText,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// FailureOf describes err.
func FailureOf(err error) Failure {
	known := action.AsError(err)
	// An error that has no outcome never reached the controller.
	failure := Failure{Error: known.Error(), Reason: known.Code, Outcome: cmp.Or(known.Outcome, action.NotRun), Retryable: known.Retryable}
	if known.Route != (action.Route{}) || known.PageText != "" || len(known.Notes) > 0 {
		failure.Details = &Details{Route: known.Route, PageText: known.PageText, Notes: known.Notes}
	}
	return failure
}

// Err is the inverse of [FailureOf].
func (f Failure) Err() *action.Error {
	details := cmp.Or(f.Details, &Details{})
	return &action.Error{
		Code: f.Reason, Message: strings.TrimSuffix(f.Error, "\n"+details.PageText),
		Outcome: f.Outcome, Retryable: f.Retryable, PageText: details.PageText, Route: details.Route, Notes: details.Notes,
	}
}

// Reply answers with value as JSON, or with err if there is one.
func Reply(w http.ResponseWriter, value any, err error) {
	if err != nil {
		Fail(w, err)
		return
	}
	WriteJSON(w, http.StatusOK, value)
}

// Fail answers with err, and the status of its code.
func Fail(w http.ResponseWriter, err error) {
	failure := FailureOf(err)
	WriteJSON(w, failure.Reason.HTTPStatus(), failure)
}

// WriteJSON answers with value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	marshal := func() ([]byte, error) { return json.Marshal(value) }
	if result, ok := value.(action.Result); ok {
		marshal = result.MarshalJSON // Package json would scan a large snapshot once more.
	}
	body, err := marshal()
	if err != nil {
		Fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has left cannot be told.
}

// SavedFile answers an upload.
type SavedFile struct {
	OK   bool   `json:"ok"`
	Path string `json:"path" help:"What to give to the upload action"`
}

// CallerQuery returns the query parameters with which the operator acts as caller.
func CallerQuery(caller action.Caller) url.Values {
	query := url.Values{}
	for key, name := range map[string]string{"session": caller.Session, "agent": caller.Agent, "client": caller.Client} {
		if name != "" {
			query.Set(key, name)
		}
	}
	if caller.Sandboxed {
		query.Set("sandboxed", "true")
	}
	if caller.Permissions != nil {
		encoded, _ := json.Marshal(caller.Permissions) // It is plain data.
		query.Set("permissions", string(encoded))
	}
	if !caller.Operator {
		query.Set("operator", "false")
	}
	return query
}

// TakeCaller removes the keys of [CallerQuery] from query, and applies them to the caller that a credential proved.
// Only an operator may become someone else, and nobody gains a right.
func TakeCaller(query url.Values, authenticated action.Caller) (action.Caller, error) {
	caller := authenticated
	for key, name := range map[string]*string{"session": &caller.Session, "agent": &caller.Agent} {
		asked := query.Get(key)
		query.Del(key)
		switch {
		case asked == "":
		case authenticated.Operator:
			*name = asked
		case asked != cmp.Or(*name, action.MainSession):
			return action.Caller{}, action.Errorf(action.Forbidden, "this token is bound to one caller, so it cannot choose another %s; leave that out", key)
		}
	}
	if name := query.Get("client"); name != "" {
		if len(name) > 64 || !clientName.MatchString(name) {
			return action.Caller{}, action.Errorf(action.InvalidRequest, "client must be at most 64 letters, digits, dots, hyphens and underscores")
		}
		caller.Client += clientSeparator + name
	}
	query.Del("client")
	sandboxed, err := takeBool(query, "sandboxed", false)
	if err != nil {
		return action.Caller{}, err
	}
	operator, err := takeBool(query, "operator", true)
	if err != nil {
		return action.Caller{}, err
	}
	if sandboxed && !authenticated.Operator && !authenticated.Sandboxed {
		return action.Caller{}, action.Errorf(action.Forbidden, "this token is bound to one caller, so it cannot choose to be sandboxed; ask for one made with --sandboxed")
	}
	caller.Sandboxed = caller.Sandboxed || sandboxed
	caller.Operator = caller.Operator && operator && !sandboxed
	return takePermissions(query, caller)
}

// takePermissions is strict, because a misspelt field would allow more than was meant.
func takePermissions(query url.Values, caller action.Caller) (action.Caller, error) {
	for _, text := range query["permissions"] {
		var permissions action.Permissions
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := cmp.Or(decoder.Decode(&permissions), permissions.Check()); err != nil {
			return action.Caller{}, action.Errorf(action.InvalidRequest, "permissions must be a JSON object of permissions: %w", err)
		}
		caller = caller.Narrow(permissions)
	}
	query.Del("permissions")
	caller.Operator = caller.Operator && caller.Permissions == nil
	return caller, nil
}

var clientName = regexp.MustCompile(`^[\w.-]+$`)

// clientSeparator puts the name that a client chose under its credential's, so that it cannot pose as another's client.
const clientSeparator = "/"

// NameClient gives the caller's client a name, unless the query has already named it.
func NameClient(caller action.Caller, name string) action.Caller {
	if !strings.Contains(caller.Client, clientSeparator) {
		caller.Client += clientSeparator + name
	}
	return caller
}

func takeBool(query url.Values, key string, otherwise bool) (bool, error) {
	text := query.Get(key)
	query.Del(key)
	if text == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, action.Errorf(action.InvalidRequest, "%s must be true or false", key)
	}
	return value, nil
}

// Object encodes a request's fields. Markup in them is not escaped, which could take a request over its size limit.
func Object[V any](fields map[string]V) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // The values are text, or were JSON already.
	return out.Bytes()
}
