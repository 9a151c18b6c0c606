package dom

import (
	"context"
	_ "embed"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

//go:embed editor_link.js
var editorLink string

// editorsMet is the part of any answer of the script that names the code editors which it met for the first time.
type editorsMet struct {
	Event string `json:"event"`
	IDs   []int  `json:"ids"`
}

// linkEditors lets the script read editors whole. One that cannot be linked is read as it is drawn, and marked.
func (d *document) linkEditors(ctx context.Context, met editorsMet) error {
	defer d.releaseScratch()
	var everything string
	for _, id := range met.IDs {
		d.editorsLinked++
		err := d.linkEditor(ctx, id, met.Event, &everything)
		if _, thrown := errors.AsType[*action.Error](err); err != nil && !thrown && !isRefusal(err, stale) && !cdp.IsRefusal(err) {
			return err
		}
	}
	return nil
}

// linkEditor links one editor. everything is the page's list of all its objects, once an editor has needed it.
func (d *document) linkEditor(ctx context.Context, id int, event string, everything *string) error {
	node, err := element{doc: d, ID: id}.describe(ctx)
	if err != nil {
		return err
	}
	var root resolvedNode
	if err := d.session.Call(ctx, "DOM.resolveNode", nodeToResolve{BackendNodeID: node.BackendNodeID, ObjectGroup: scratchGroup}, &root); err != nil {
		return err
	}
	onRoot := func(function string, args ...argument) (remoteObject, error) {
		return awaitObject(ctx, d.session.Start(ctx, callFunctionOn, functionCall{Function: function, ObjectID: root.Object.ObjectID, Arguments: args}))
	}
	if found, err := onRoot(editorLink, argument{Value: event}); err != nil || string(found.Value) == "true" {
		return err
	}
	// A bundled Monaco leaves no way from its element to its text. The search of the heap is made once for an editor.
	if *everything == "" {
		base, err := onRoot("function(){return this.matches('.monaco-editor') ? Object.prototype : null}")
		if err != nil || base.ObjectID == "" {
			return err
		}
		query := struct {
			Prototype string `json:"prototypeObjectId"`
			Group     string `json:"objectGroup"`
		}{base.ObjectID, scratchGroup}
		var heap struct {
			Objects objectParams `json:"objects"`
		}
		if err := d.session.Call(ctx, "Runtime.queryObjects", query, &heap); err != nil {
			return err
		}
		*everything = heap.Objects.ObjectID
	}
	_, err = onRoot(editorLink, argument{Value: event}, argument{ObjectID: *everything})
	return err
}
