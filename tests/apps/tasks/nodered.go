package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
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
	}}
	reset := func(ctx context.Context) error { return n.Reset(ctx, startingNodes...) }
	if err := reset(ctx); err != nil {
		n.Stop()
		return Suite{}, err
	}
	return Suite{tasks, reset, n.Stop}, nil
}
