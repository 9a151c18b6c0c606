package limits

import (
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func routeOf(entry string) action.Route {
	kind, name, _ := strings.Cut(entry, ":")
	route := action.Route{Target: action.Target(kind), Profile: name}
	if route.Target == action.Node {
		route.Node, route.Profile, _ = strings.Cut(name, "/")
	}
	return route
}

// merge returns the browsers that two routes have in common. An empty part of a route stands for any.
func merge(a, b action.Route) (_ action.Route, overlap bool) {
	overlap = true
	part := func(x, y string) string {
		overlap = overlap && (x == "" || y == "" || x == y)
		return max(x, y)
	}
	return action.Route{Target: action.Target(part(string(a.Target), string(b.Target))), Node: part(a.Node, b.Node), Profile: part(a.Profile, b.Profile)}, overlap
}

// Browsers lists, in order of preference, the allowed browsers that fit a route whose empty parts are still open.
func (s Set) Browsers(asked action.Route) []action.Route {
	fitting := []action.Route{asked}
	for _, p := range s {
		if p.Browsers == nil {
			continue
		}
		var narrowed []action.Route
		for _, route := range fitting {
			for _, entry := range p.Browsers {
				if both, overlap := merge(route, routeOf(entry)); overlap && !slices.Contains(narrowed, both) {
					narrowed = append(narrowed, both)
				}
			}
		}
		fitting = narrowed
	}
	return fitting
}

// LimitsBrowsers reports whether any browser is left out.
func (s Set) LimitsBrowsers() bool {
	return slices.ContainsFunc(s, func(p action.Permissions) bool { return p.Browsers != nil })
}

// ForNode returns the permissions that a node must enforce for a gateway, which has chosen the browser already.
func (s Set) ForNode() *action.Permissions {
	var caller action.Caller
	for _, p := range slices.Backward(s) {
		p.Browsers = nil
		caller = caller.Narrow(p)
	}
	return caller.Permissions
}
