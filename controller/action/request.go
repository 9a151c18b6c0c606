// Package action declares everything that the browser can be asked to do.
//
// Each action is declared once: a parameter type, a reply type and a [Spec]. The tool's schema, the HTTP routes, the
// CLI and the reference page are derived from these declarations.
package action

import (
	"cmp"
	"encoding/json"
	"reflect"
	"time"
)

// Target is where a browser runs.
type Target string

// The targets. The empty Target lets the controller choose.
const (
	Sandbox Target = "sandbox"
	Host    Target = "host"
	Node    Target = "node"
)

// MainSession is the session and the agent of a caller that names none.
const MainSession = "main"

// Caller says who is asking. The embedder sets it; it is never a parameter of the tool.
type Caller struct {
	// Session selects the sandbox, and owns tabs and files. Empty means [MainSession].
	Session string `json:"session,omitempty"`
	// Agent selects per-agent settings. Empty means [MainSession].
	Agent string `json:"agent,omitempty"`
	// Client tells apart the programs that share one session, such as two MCP clients. Each has its own current tab.
	Client string `json:"client,omitempty"`
	// Sandboxed marks the session as sandboxed even where sandbox.mode would not.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// OwnSandbox keeps the session's sandbox from the agent's other sessions, unless the settings name a scope.
	OwnSandbox bool `json:"ownSandbox,omitempty"`
	// Operator may manage profiles, sandboxes and nodes, and uses the roots of the file folders. Never set it for a model.
	Operator bool `json:"operator,omitempty"`
	// Permissions narrow those that the settings give its agent. A caller that has any is not the operator.
	Permissions *Permissions `json:"permissions,omitempty"`
}

// Params is one of this package's parameter types, such as [Click]. Its type selects the action.
type Params interface {
	isParams()
}

// Returning is the Params of an action whose reply has the type R.
type Returning[R Reply] interface {
	Params
	reply() R
}

// Returns is embedded in each parameter type, to name its reply's type.
type Returns[R Reply] struct{}

func (Returns[R]) isParams()    {}
func (Returns[R]) reply() (_ R) { return }

// Traits is what an action does, given its parameters. Every rule about a kind of action reads it from here.
type Traits struct {
	// Changes is false if the action only reads, and so may be repeated whether or not it ran.
	Changes bool
	// RunsScript means that it runs script that the caller wrote.
	RunsScript bool
	// KeepsFiles means that it may read its uploads after it has returned.
	KeepsFiles bool
}

// Request is one action, and where to run it.
type Request struct {
	Target    Target `json:"target,omitempty" enum:"sandbox,host,node" help:"Where the browser runs"`
	Node      string `json:"node,omitempty" max:"256" help:"Name of a node"`
	Profile   string `json:"profile,omitempty" max:"256" help:"Browser profile"`
	TargetID  string `json:"targetId,omitempty" max:"256" help:"Tab: its label, tN or id. Default: the last used"`
	TimeoutMs int    `json:"timeoutMs,omitempty" min:"0" help:"Time limit"`
	// ForModel chooses the defaults and limits that suit a model. [DecodeToolCall] sets it, and a batch's steps inherit it.
	ForModel bool `json:"forModel,omitempty" tool:"-" help:"Use the defaults and limits that the tool has for a model"`

	Params Params `json:"-"`
	// Ignored lists the fields that [Decode] was given and the action does not have. The result mentions them.
	Ignored []string `json:"-"`
}

// Spec returns the declaration of the request's action, or nil if it has no Params.
func (r Request) Spec() *Spec {
	params := reflect.TypeOf(r.Params)
	if params != nil && params.Kind() == reflect.Pointer {
		params = params.Elem()
	}
	return specsByType[params]
}

// Traits needs the request to have Params.
func (r Request) Traits() Traits {
	if params, depends := r.Params.(interface{ traits() Traits }); depends {
		return params.traits()
	}
	return Traits{Changes: !r.Spec().readOnly}
}

// Files returns the parameters that name files: those that the action reads, and the one to save its download under.
func (r Request) Files() (uploads []string, saveAs string) {
	params := reflect.Indirect(reflect.ValueOf(r.Params))
	for _, field := range FieldsOf(params.Type()) {
		if value := params.FieldByIndex(field.index); field.uploads {
			uploads = value.Interface().([]string)
		} else if field.saveAs {
			saveAs = value.String()
		}
	}
	return uploads, saveAs
}

// WithFiles returns the request with other values for those of [Request.Files] that its action has.
func (r Request) WithFiles(uploads []string, saveAs string) Request {
	params := reflect.New(r.Spec().Params).Elem()
	params.Set(reflect.Indirect(reflect.ValueOf(r.Params)))
	for _, field := range FieldsOf(params.Type()) {
		if value := params.FieldByIndex(field.index); field.uploads {
			value.Set(reflect.ValueOf(uploads))
		} else if field.saveAs {
			value.SetString(saveAs)
		}
	}
	r.Params = params.Interface().(Params)
	return r
}

// Timeout is how long the action may take once its browser is running: TimeoutMs within the action's bounds, and for
// a model within [ModelWaitLimit].
func (r Request) Timeout() time.Duration {
	bounds := r.Spec().Timeout
	timeout := time.Duration(min(max(cmp.Or(r.TimeoutMs, bounds.DefaultMs), minTimeoutMs), bounds.MaxMs)) * time.Millisecond
	if r.ForModel {
		return min(timeout, modelTimeout(r.Params))
	}
	return timeout
}

// Encode returns the request's fields as the flat JSON object that [Decode] reads.
func (r Request) Encode() ([]byte, error) {
	return joinObjects(r, r.Params)
}

// joinObjects marshals values that are JSON objects with no key in common into one object.
func joinObjects(values ...any) ([]byte, error) {
	joined := []byte{'{'}
	for _, value := range values {
		object, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		if object[0] != '{' || len(object) == len("{}") {
			continue
		}
		if len(joined) > 1 {
			joined = append(joined, ',')
		}
		joined = append(joined, object[1:len(object)-1]...)
	}
	return append(joined, '}'), nil
}
