//go:build linux

package main

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

// These say how the scripted agent uses each peer. Each takes the fewest calls that we found to work.

type agentBrowserPlayer struct {
	home    *home
	program string
	frugal  bool
}

func (agentBrowserPlayer) Act(moves []agent.Move) ([]agent.Call, int) {
	var commands [][]string
	for _, m := range moves {
		ref := "@" + m.Ref
		switch m.Verb {
		case agent.Open:
			commands = append(commands, []string{"open", m.Text})
		case agent.Click:
			commands = append(commands, []string{"click", ref})
		case agent.DoubleClick:
			// Its dblclick presses once, which a page that counts the presses itself would miss.
			commands = append(commands, []string{"click", ref}, []string{"dblclick", ref})
		case agent.Fill:
			commands = append(commands, []string{"fill", ref, m.Text})
		case agent.Code:
			commands = append(commands, []string{"focus", ref}, []string{"press", "Control+a"}, []string{"keyboard", "inserttext", m.Text})
		case agent.Press:
			commands = append(commands, []string{"press", m.Text})
		}
		if m.Submit {
			commands = append(commands, []string{"press", "Enter"})
		}
	}
	return []agent.Call{{Name: "batch", Args: commands}}, len(moves)
}

// Looks, when frugal, asks only for the controls or the text, as the last command of the batch before.
func (p agentBrowserPlayer) Looks(need agent.Need) []agent.Call {
	command := func(words ...string) agent.Call { return agent.Call{Name: "command", Args: [][]string{words}} }
	if !p.frugal {
		return []agent.Call{command("snapshot")}
	}
	lean := command("snapshot", "-i", "--delta")
	if need.Steps[0].Verb == agent.Read {
		lean = command("read")
	}
	lean.Rides = need.Last.Name == "batch" || need.Last.Rides
	return []agent.Call{lean, command("snapshot", "-c")}
}

func (p agentBrowserPlayer) Send(ctx context.Context, call agent.Call) (string, error) {
	commands := call.Args.([][]string)
	if len(commands) == 1 {
		return p.home.run(ctx, p.program, commands[0]...)
	}
	input, _ := json.Marshal(commands) // It holds only strings.
	return p.home.runWith(ctx, input, p.program, "batch", "--bail")
}

// leadingFills returns the moves at the start that one form call can make.
func leadingFills(moves []agent.Move) []agent.Move {
	end := slices.IndexFunc(moves, func(m agent.Move) bool { return m.Verb != agent.Fill && !ticks(m) })
	if end < 0 {
		return moves
	}
	return moves[:end]
}

func ticks(m agent.Move) bool { return m.Verb == agent.Click && m.On.Roles == "checkbox" }

func formValue(m agent.Move) string {
	if ticks(m) {
		return "true"
	}
	return m.Text
}

// focusFirst leaves out the call that gives the focus, if the element has it.
func focusFirst(m agent.Move, focus agent.Call, rest ...agent.Call) []agent.Call {
	if m.Focused {
		return rest
	}
	return append([]agent.Call{focus}, rest...)
}

type playwrightPlayer struct {
	agent.MCP
	frugal bool
}

func (playwrightPlayer) Act(moves []agent.Move) ([]agent.Call, int) {
	call := func(name string, arguments object) agent.Call {
		return agent.Call{Name: "browser_" + name, Args: arguments}
	}
	// A field that is submitted has a call of its own, which also presses the key.
	if fills := slices.DeleteFunc(slices.Clone(leadingFills(moves)), func(m agent.Move) bool { return m.Submit }); len(fills) > 1 {
		var fields []object
		for _, m := range fills {
			kind, _, _ := strings.Cut(m.On.Roles, " ")
			fields = append(fields, object{"target": m.Ref, "name": m.On.Name, "type": kind, "value": formValue(m)})
		}
		return []agent.Call{call("fill_form", object{"fields": fields})}, len(fills)
	}
	switch m := moves[0]; m.Verb {
	case agent.Open:
		return []agent.Call{call("navigate", object{"url": m.Text})}, 1
	case agent.Fill:
		return []agent.Call{call("type", object{"target": m.Ref, "text": m.Text, "submit": m.Submit})}, 1
	case agent.Code:
		// A code editor's field holds only a part of its text, so filling the field would not replace it.
		keys := func(text string) agent.Call {
			return call("type", object{"target": m.Ref, "text": text, "slowly": true})
		}
		return focusFirst(m, keys(""), call("press_key", object{"key": "Control+a"}), keys(m.Text)), 1
	case agent.Press:
		return []agent.Call{call("press_key", object{"key": m.Text})}, 1
	default:
		return []agent.Call{call("click", object{"target": m.Ref, "doubleClick": m.Verb == agent.DoubleClick})}, 1
	}
}

// Looks, when frugal, searches for all that the steps on this page need.
func (p playwrightPlayer) Looks(need agent.Need) []agent.Call {
	snapshot := agent.Call{Name: "browser_snapshot", Args: object{}}
	if !p.frugal {
		return []agent.Call{snapshot}
	}
	var sought []string
	for _, step := range need.Steps {
		if words := step.Sought(); words != "" {
			sought = append(sought, regexp.QuoteMeta(words))
		}
	}
	return []agent.Call{{Name: "browser_find", Args: object{"regex": "/" + strings.Join(sought, "|") + "/i"}}, snapshot}
}

type devToolsPlayer struct {
	agent.MCP
	frugal bool
}

func devToolsCall(name string, arguments object) agent.Call {
	arguments["pageId"] = 1
	return agent.Call{Name: name, Args: arguments}
}

func (devToolsPlayer) Act(moves []agent.Move) ([]agent.Call, int) {
	key := func(name string) agent.Call { return devToolsCall("press_key", object{"key": name}) }
	if fills := leadingFills(moves); len(fills) > 0 {
		var elements []object
		for _, m := range fills {
			elements = append(elements, object{"uid": m.Ref, "value": formValue(m)})
		}
		calls := []agent.Call{devToolsCall("fill_form", object{"elements": elements})}
		if fills[len(fills)-1].Submit {
			calls = append(calls, key("Enter"))
		}
		return calls, len(fills)
	}
	switch m := moves[0]; m.Verb {
	case agent.Open:
		return []agent.Call{devToolsCall("navigate_page", object{"url": m.Text, "timeout": 60_000})}, 1
	case agent.Code:
		return focusFirst(m, devToolsCall("fill", object{"uid": m.Ref, "value": " "}), key("Control+a"), devToolsCall("type_text", object{"text": m.Text})), 1
	case agent.Press:
		return []agent.Call{key(m.Text)}, 1
	default:
		return []agent.Call{devToolsCall("click", object{"uid": m.Ref, "dblClick": m.Verb == agent.DoubleClick})}, 1
	}
}

// Looks, when frugal, is the includeSnapshot of the action before.
func (p devToolsPlayer) Looks(need agent.Need) []agent.Call {
	snapshot := devToolsCall("take_snapshot", object{})
	snapshot.Rides = p.frugal && slices.Contains([]string{"click", "fill", "fill_form", "press_key"}, need.Last.Name)
	return []agent.Call{snapshot}
}
