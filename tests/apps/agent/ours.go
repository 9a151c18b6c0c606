package agent

import (
	"cmp"
	"strings"
)

// Ours is `sandbox-browser mcp`, with its defaults.
type Ours struct{ MCP }

func browser(arguments Object) Call { return Call{Name: "browser", Args: arguments} }

// Act makes all the moves in one batch.
func (Ours) Act(moves []Move) ([]Call, int) {
	if moves[0].Verb == Open {
		return []Call{browser(Object{"action": "navigate", "targetUrl": moves[0].Text})}, 1
	}
	var acts []Object
	for _, m := range moves {
		switch m.Verb {
		case Click:
			acts = append(acts, Object{"kind": "click", "ref": m.Ref})
		case DoubleClick:
			acts = append(acts, Object{"kind": "click", "ref": m.Ref, "doubleClick": true})
		case Fill, Code:
			acts = append(acts, Object{"kind": "type", "ref": m.Ref, "text": m.Text, "submit": m.Submit})
		case Press:
			acts = append(acts, Object{"kind": "press", "key": m.Text})
		case Drag:
			acts = append(acts, Object{"kind": "drag", "startRef": m.Ref, "endRef": m.ToRef})
		}
	}
	act := acts[0]
	if len(acts) > 1 {
		act = Object{"kind": "batch", "actions": acts}
	}
	act["action"] = "act"
	return []Call{browser(act)}, len(acts)
}

// Looks asks for the default snapshot, and then searches for what that left out.
func (Ours) Looks(need Need) []Call {
	looks := []Call{browser(Object{"action": "snapshot"})}
	if sought := need.Steps[0].Sought(); sought != "" {
		looks = append(looks, browser(Object{"action": "snapshot", "query": sought}))
	}
	return append(looks, browser(Object{"action": "snapshot", "mode": "full", "maxChars": 200_000}))
}

// Sought returns words by which to search a page for what the step needs.
func (s Step) Sought() string {
	role, _, _ := strings.Cut(s.On.Roles, " ")
	return cmp.Or(s.Words, strings.TrimSuffix(s.On.Name, "*"), role)
}
