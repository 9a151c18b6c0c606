package action

import (
	"reflect"
	"slices"
)

// Scope says which layer answers an action.
type Scope int

// The scopes.
const (
	// ScopePage actions drive tabs, alike on every target. They start the browser if they need to.
	ScopePage Scope = iota
	// ScopeBrowser actions are answered by the target.
	ScopeBrowser
	// ScopeStore actions concern what the controller keeps, such as logins and allowed ports, and no one browser.
	ScopeStore
)

// TimeoutBounds are the default and the largest timeoutMs of an action. Larger values are lowered, not refused.
type TimeoutBounds struct{ DefaultMs, MaxMs int }

const minTimeoutMs = 500

var (
	interaction = TimeoutBounds{DefaultMs: 8_000, MaxMs: 60_000}
	waiting     = TimeoutBounds{DefaultMs: 20_000, MaxMs: 120_000}
	transfer    = TimeoutBounds{DefaultMs: 120_000, MaxMs: 1_800_000}
)

// Spec declares an action. Treat it as read-only.
type Spec struct {
	// Name identifies the action in [Decode], logs and metrics.
	Name string
	Help string
	// Params and Reply are struct types of this package.
	Params, Reply reflect.Type

	// Tool is the tool's "action", or empty if the tool offers it only as a Kind, or not at all.
	Tool string
	// Kind is its "kind" in act and in a batch, if it has one.
	Kind string
	// HTTP is the route, as in "DELETE /tabs/{targetId}". It is empty if the action is only a Kind of POST /act.
	HTTP string
	// CLI is the command with its arguments, each named after a field: "select <ref> <values...>", "close [targetId]".
	// Other fields are flags.
	CLI string
	// Example is the arguments of a typical CLI call.
	Example string

	Scope   Scope
	Timeout TimeoutBounds
	// Target is the only target that has this action, if there is just one.
	Target Target
	// OperatorOnly actions are refused to other callers, and never cross a node link.
	OperatorOnly bool
	// Tampers marks an action that sets what pages hold or get, such as a cookie, and so needs the permission for script.
	Tampers bool
	// Downloads marks one that needs the permission to download.
	Downloads bool

	// readOnly actions change nothing. Where that depends on the parameters, they have a method traits.
	readOnly bool
}

// declare completes a Spec with its types. R is a pointer type.
func declare[P Returning[R], R Reply](spec Spec) *Spec {
	spec.Params, spec.Reply = reflect.TypeFor[P](), reflect.TypeFor[R]().Elem()
	if spec.Timeout == (TimeoutBounds{}) {
		spec.Timeout = interaction
	}
	return &spec
}

var table = slices.Concat(profileSpecs, tabSpecs, snapshotSpecs, inputSpecs, pageSpecs, mockSpecs, fileSpecs, stateSpecs, traceSpecs, loginSpecs, approvalSpecs, allowSpecs, sandboxSpecs, nodeSpecs)

var specsByType = func() map[reflect.Type]*Spec {
	byType := map[reflect.Type]*Spec{}
	for _, spec := range table {
		byType[spec.Params] = spec
	}
	return byType
}()

// Specs lists every action.
func Specs() []*Spec { return slices.Clone(table) }

// Lookup returns the action with this name, or nil.
func Lookup(name string) *Spec {
	return find(func(s *Spec) bool { return s.Name == name })
}

func find(match func(*Spec) bool) *Spec {
	if i := slices.IndexFunc(table, match); i >= 0 {
		return table[i]
	}
	return nil
}

// namesOf lists a column of the table, without blanks and repeats.
func namesOf(column func(*Spec) string) []string {
	var names []string
	for _, spec := range table {
		if name := column(spec); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
