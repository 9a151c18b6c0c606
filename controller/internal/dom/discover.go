package dom

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A script can see neither closed shadow roots nor the page's event listeners. This file fetches both through CDP.

const (
	// maxClosedDepth is how deep closed roots may nest.
	maxClosedDepth = 16
	// maxListening bounds the nodes with listeners that one document may hand over.
	maxListening = 50_000
	// A node with more listeners than this is a framework's root, which listens for everything.
	maxListeners = 60
	nodesPerCall = 250
	scratchGroup = "sandbox-browser-scratch"
)

var mouseEvents = []string{
	"click", "dblclick", "contextmenu", "mousedown", "mouseup", "pointerdown", "pointerup", "mouseover", "mouseenter", "dragstart", "drop",
}

// closedRootCount is the part of a script's answer that counts the elements which may have a closed root.
type closedRootCount struct {
	Candidates int `json:"candidates"`
}

func (r *closedRootCount) candidates() int { return r.Candidates }

// read is call for a function that only reads. It calls again for as long as that uncovers closed shadow roots or code editors.
func (d *document) read(ctx context.Context, result interface{ candidates() int }, name string, args ...any) error {
	for depth := 0; ; depth++ {
		linked := d.editorsLinked
		// Decoding keeps what the last answer had and this one leaves out.
		reflect.ValueOf(result).Elem().SetZero()
		if err := d.call(ctx, result, name, args...); err != nil || depth == maxClosedDepth {
			return err
		}
		var roots []int64
		if result.candidates() > 0 {
			var err error
			if roots, err = d.closedRoots(ctx); err != nil {
				return err
			}
		}
		if len(roots) == 0 && linked == d.editorsLinked {
			return nil
		}
		if err := d.passNodes(ctx, "addClosedRoots", roots); err != nil {
			return err
		}
	}
}

// closedRoots asks about all candidates in one call: deep serialization tells each node's shadow root.
func (d *document) closedRoots(ctx context.Context) ([]int64, error) {
	call := method(d.api, "candidates")
	call.ObjectGroup = scratchGroup
	call.Serialization = &serialization{"deep", json.RawMessage(`{"maxNodeDepth":0,"includeShadowTree":"none"}`)}
	result, err := awaitObject(ctx, d.session.Start(ctx, callFunctionOn, call))
	if err != nil {
		return nil, d.dropIfLost(err)
	}
	d.releaseScratch()
	var hosts struct {
		Value []struct {
			Value struct {
				ShadowRoot struct {
					Value describedNode `json:"value"`
				} `json:"shadowRoot"`
			} `json:"value"`
		} `json:"value"`
	}
	if err := cdp.Decode(result.Deep, &hosts); err != nil {
		return nil, err
	}
	var roots []int64
	for _, host := range hosts.Value {
		if id := host.Value.ShadowRoot.Value.BackendNodeID; id != 0 {
			roots = append(roots, id)
		}
	}
	return roots, nil
}

// listener is a node that listens for the mouse or, if not, for keys alone.
type listener struct {
	node  int64
	mouse bool
}

// findListeners tells the script which elements have come to listen for the mouse, or for keys alone.
func (d *document) findListeners(ctx context.Context) error {
	if d.root == "" {
		// It must be the page's own object. Asked through an isolated world's, the renderer crashes at a later navigation.
		node, err := d.describe(ctx, "document")
		if err != nil {
			return err
		}
		if d.root, err = resolveNode(ctx, d.session, node.BackendNodeID, 0); err != nil {
			return d.dropIfLost(err)
		}
	}
	// Without pierce, Chromium lists only the listeners of our own world.
	params := struct {
		ObjectID string `json:"objectId"`
		Depth    int    `json:"depth"`
		Pierce   bool   `json:"pierce"`
	}{d.root, -1, true}
	var reply struct {
		Listeners []struct {
			Type string `json:"type"`
			Node int64  `json:"backendNodeId"`
		} `json:"listeners"`
	}
	if err := d.session.Call(ctx, "DOMDebugger.getEventListeners", params, &reply); err != nil {
		return d.dropIfLost(err)
	}
	var nodes []int64
	events := map[int64][]string{}
	for _, each := range reply.Listeners {
		if events[each.Node] == nil {
			nodes = append(nodes, each.Node)
		}
		events[each.Node] = append(events[each.Node], each.Type)
	}
	listening := map[listener]bool{}
	var mouse, keys []int64
	for _, node := range nodes[:min(len(nodes), maxListening)] {
		hears := func(kinds ...string) bool {
			return slices.ContainsFunc(events[node], func(event string) bool { return slices.Contains(kinds, event) })
		}
		// Inserted text comes between a keydown and a keyup, but with no keypress.
		if hears("keypress") && len(events[node]) <= maxListeners || hears("keydown", "keyup") && !hears("input", "beforeinput") {
			if listening[listener{node, false}] = true; !d.listening[listener{node, false}] {
				keys = append(keys, node)
			}
		}
		if hears(mouseEvents...) && len(events[node]) <= maxListeners {
			if listening[listener{node, true}] = true; !d.listening[listener{node, true}] {
				mouse = append(mouse, node)
			}
		}
	}
	if err := cmp.Or(d.passNodes(ctx, "addMouseListeners", mouse), d.passNodes(ctx, "addKeyListeners", keys)); err != nil {
		return err
	}
	d.listening = listening
	return nil
}

// passNodes passes nodes to a method of the script.
func (d *document) passNodes(ctx context.Context, name string, nodes []int64) error {
	for batch := range slices.Chunk(nodes, nodesPerCall) {
		pending := make([]*cdp.Pending, len(batch))
		for i, node := range batch {
			pending[i] = d.session.Start(ctx, "DOM.resolveNode", nodeToResolve{node, d.context, scratchGroup})
		}
		var objects []argument
		for _, each := range pending {
			var resolved resolvedNode
			err := each.Wait(ctx, &resolved)
			// The browser refuses a node that has gone since, or that belongs to a frame of another origin.
			if err != nil && !cdp.IsRefusal(err) {
				return d.dropIfLost(err)
			}
			if resolved.Object.ObjectID != "" {
				objects = append(objects, argument{ObjectID: resolved.Object.ObjectID})
			}
		}
		_, err := awaitObject(ctx, d.session.Start(ctx, callFunctionOn, method(d.api, name, objects...)))
		d.releaseScratch()
		if err != nil {
			return d.dropIfLost(err)
		}
	}
	return nil
}

func (d *document) releaseScratch() {
	d.session.Post("Runtime.releaseObjectGroup", struct {
		Group string `json:"objectGroup"`
	}{scratchGroup})
}
