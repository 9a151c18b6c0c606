package tasks

import (
	"context"
	"errors"
	"fmt"
	"image"
	"regexp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

// startingNodes are three with no wire between them, and a function on a second flow.
var startingNodes = []apps.Node{
	{ID: "source", Type: "inject", Flow: "flow", Name: "Every order", X: 150, Y: 100},
	{ID: "work", Type: "function", Flow: "flow", Name: "Round up", Func: "return msg;", Outputs: 1, X: 350, Y: 180},
	{ID: "sink", Type: "debug", Flow: "flow", Name: "Show total", X: 550, Y: 260},
	{ID: "billing", Type: "tab", Label: "Billing"},
	{ID: "tax", Type: "function", Flow: "billing", Name: "Add tax", Func: "return msg;", Outputs: 1, X: 350, Y: 180},
}

func nodeRED(ctx context.Context, o apps.Options) (Suite, error) {
	n, err := apps.StartNodeRED(ctx, o)
	if err != nil {
		return Suite{}, err
	}
	deployed := func(ctx context.Context, id string) (apps.Node, error) {
		nodes, err := n.Nodes(ctx)
		for _, node := range nodes {
			if node.ID == id {
				return node, nil
			}
		}
		return apps.Node{}, errors.Join(err, fmt.Errorf("no node has the ID %q", id))
	}
	const addTax = "msg.payload *= 1.19;\nreturn msg;"
	// An editor would indent these lines again, and close the brace twice, if they came as keys.
	const roundUp = "if (msg.payload > 10) {\n    msg.payload = Math.ceil(msg.payload);\n}\nreturn msg;"
	tasks := []Task{{
		Name: "Rename a flow and deploy",
		Steps: []step{
			open(n.URL),
			doubleClick(link("Flow 1")),
			fill(field("Name"), "Orders"),
			pausing(click(button("Done"))),
			click(link("Deploy")),
		},
		Judge: func(ctx context.Context, _ []string) error {
			flow, err := deployed(ctx, "flow")
			return errors.Join(err, same("the flow's name", flow.Label, "Orders"))
		},
	}, {
		Name: "Find a function, edit it and deploy",
		Steps: []step{
			open(n.URL),
			submit(field("Search flows"), "tax"),
			doubleClick(text("Add tax")),
			code(field("Editor content*"), addTax),
			pausing(click(button("Done"))),
			click(link("Deploy")),
		},
		Judge: func(ctx context.Context, _ []string) error {
			function, err := deployed(ctx, "tax")
			return errors.Join(err, same("the function", function.Func, addTax))
		},
	}, {
		Name:     "Wire three nodes, edit the function and deploy",
		OnlyOurs: true,
		Steps: []step{
			open(n.URL),
			{Verb: agent.Drag, On: port("Every order", right), To: port("Round up", left)},
			{Verb: agent.Drag, On: port("Round up", right), To: port("Show total", left)},
			doubleClick(text("Round up")),
			code(field("Editor content*"), roundUp),
			pausing(click(button("Done"))),
			click(link("Deploy")),
		},
		Judge: func(ctx context.Context, _ []string) error {
			source, err := deployed(ctx, "source")
			work, err2 := deployed(ctx, "work")
			return errors.Join(err, err2, same("the first wire", source.Wires, [][]string{{"work"}}),
				same("the second wire", work.Wires, [][]string{{"sink"}}), same("the function", work.Func, roundUp))
		},
	}}
	reset := func(ctx context.Context) error { return n.Reset(ctx, startingNodes...) }
	if err := reset(ctx); err != nil {
		n.Stop()
		return Suite{}, err
	}
	return Suite{tasks, reset, n.Stop}, nil
}

const left, right = -1, 1

// port is the small square that is nearest to a node's label, on one side of it and level with it.
func port(label string, side int) element {
	return element{Name: label, Pick: func(lines []agent.Line) (ref string) {
		for _, named := range lines {
			middle := centre(box(named))
			if named.Name != label && named.Text != label || box(named).Empty() {
				continue
			}
			nearest := 100
			for _, shape := range lines {
				b := box(shape)
				away := centre(b).Sub(middle)
				if distance := away.X * side; b.Dx() == b.Dy() && b.Dx() <= 12 && away.Y*away.Y <= 9 && distance > 0 && distance < nearest {
					ref, nearest = shape.Ref, distance
				}
			}
		}
		return ref
	}}
}

var boxMark = regexp.MustCompile(`\[box=[^\]]*`)

// box is empty for a line that gives none.
func box(l agent.Line) image.Rectangle {
	var x, y, width, height int
	_, _ = fmt.Sscanf(boxMark.FindString(l.Raw), "[box=%d,%d,%d,%d", &x, &y, &width, &height)
	return image.Rect(x, y, x+width, y+height)
}

func centre(r image.Rectangle) image.Point { return r.Min.Add(r.Max).Div(2) }
