package dom

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

//go:embed script/*.js
var scripts embed.FS

// library is an expression whose value is the api object of script/api.js.
var library = sync.OnceValue(func() string {
	var source strings.Builder
	source.WriteString("(() => {'use strict';\n")
	// The others build their constants from those of the first three, and api.js names what all of them define.
	first, last := []string{"script/tree.js", "script/roles.js", "script/names.js"}, "script/api.js"
	others, _ := fs.Glob(scripts, "script/*.js") // The pattern is valid.
	others = slices.DeleteFunc(others, func(name string) bool { return name == last || slices.Contains(first, name) })
	for _, name := range slices.Concat(first, others, []string{last}) {
		file, err := scripts.ReadFile(name)
		if err != nil {
			panic(err)
		}
		source.Write(file)
	}
	source.WriteString("return api;})()")
	return source.String()
})

const (
	// WorldName names the isolated world of each frame in which our scripts run.
	WorldName = "sandbox-browser-dom"
	// maxFrameDepth and maxFrames bound the frames that one reply reads.
	maxFrameDepth = 100
	maxFrames     = 1000
)

// document is one document of one frame, with our script running in it.
type document struct {
	page    *Page
	session *cdp.Session
	frameID string
	context int64
	api     string // the object id of the script's api
	root    string // the object id of the document in the page's own world, once needed

	isPDF bool
	pdf   *pdfWords // once they have been read

	parent *document
	owner  int // the frame element's id in parent
	frames map[int]*document
	prefix string

	numbers map[int]int64
	// listening holds the listeners that the script has been told of.
	listening map[listener]bool
	// editorsLinked counts the code editors that linkEditors has been given.
	editorsLinked int
	tracked       *trackedLines
	clock         pageClock
	// listed holds the refs of recent snapshots, by their options, so that the next can mark what is new.
	listed map[action.Snapshot]map[int64]bool
}

// readTop calls read with the top document, and again with its successor if that has been replaced. read changes nothing.
func (p *Page) readTop(ctx context.Context, read func(*document) error) error {
	for {
		var err error
		if p.top == nil {
			p.top, err = p.open(ctx, p.tab.Session(), p.tab.MainFrameID())
		}
		fresh := err != nil
		if err == nil {
			err = read(p.top)
		}
		if !errors.Is(err, errDocumentGone) || p.top != nil {
			return err
		}
		if fresh {
			if err := pause(ctx, firstPause); err != nil {
				return err
			}
		}
	}
}

// inFrame is readTop for the document of a frame element.
func (d *document) inFrame(ctx context.Context, owner int, read func(*document) error) error {
	if child := d.frames[owner]; child != nil {
		if err := read(child); !errors.Is(err, errDocumentGone) {
			return err
		}
	}
	node, err := element{doc: d, ID: owner}.describe(ctx)
	if err != nil {
		return err
	}
	if node.FrameID == "" {
		return &refusal{Kind: failed, Message: "is not a frame"}
	}
	session, err := d.page.tab.FrameSession(ctx, node.FrameID)
	if err != nil {
		return err
	}
	if session == nil {
		session = d.session
	}
	child, err := d.page.open(ctx, session, node.FrameID)
	if err != nil {
		return err
	}
	d.page.frameCount++
	child.parent, child.owner, child.prefix = d, owner, fmt.Sprintf("f%d", d.page.frameCount)
	d.frames[owner] = child
	return read(child)
}

func (p *Page) open(ctx context.Context, session *cdp.Session, frameID string) (*document, error) {
	d := &document{
		page: p, session: session, frameID: frameID, frames: map[int]*document{}, numbers: map[int]int64{},
		listed: map[action.Snapshot]map[int64]bool{},
	}
	var err error
	if d.context, err = isolatedWorld(ctx, session, frameID); err != nil {
		return nil, d.dropIfLost(err)
	}
	evaluate := func(expression string) *cdp.Pending {
		return session.Start(ctx, "Runtime.evaluate", struct {
			Expression string `json:"expression"`
			ContextID  int64  `json:"contextId"`
		}{expression, d.context})
	}
	askedType, loading := evaluate("document.contentType"), evaluate(library())
	contentType, typeErr := awaitObject(ctx, askedType)
	result, err := awaitObject(ctx, loading)
	if err = cmp.Or(err, typeErr); err != nil {
		return nil, d.dropIfLost(err)
	}
	d.api, d.isPDF = result.ObjectID, string(contentType.Value) == `"application/pdf"`
	return d, nil
}

// drop forgets the document, its frames and their refs.
func (d *document) drop() {
	for _, child := range d.frames {
		child.drop()
	}
	for _, n := range d.numbers {
		delete(d.page.refs, n)
	}
	if d.page.top == d {
		d.page.top = nil
	} else if d.parent != nil && d.parent.frames[d.owner] == d {
		delete(d.parent.frames, d.owner)
	}
}

// forget drops the refs of ids that the script no longer knows.
func (d *document) forget(ids []int) {
	for _, id := range ids {
		delete(d.page.refs, d.numbers[id])
		delete(d.numbers, id)
		if child := d.frames[id]; child != nil {
			child.drop()
		}
	}
}

// dropIfLost turns the errors that mean that the document is gone into errDocumentGone.
func (d *document) dropIfLost(err error) error {
	if !IsDocumentLost(err) && (d.session == d.page.tab.Session() || !errors.Is(err, cdp.ErrDetached)) {
		return err
	}
	d.drop()
	return errDocumentGone
}

// call runs one of the script's calls and decodes its answer into result, which may be nil.
func (d *document) call(ctx context.Context, result any, name string, args ...any) error {
	return d.finish(ctx, d.start(ctx, name, args...), result)
}

func (d *document) start(ctx context.Context, name string, args ...any) *cdp.Pending {
	encoded, _ := json.Marshal(append([]any{}, args...)) // Arguments are plain values of this package.
	return d.session.Start(ctx, callFunctionOn, method(d.api, "call", argument{Value: name}, argument{Value: string(encoded)}))
}

func (d *document) finish(ctx context.Context, pending *cdp.Pending, result any) error {
	var reply struct {
		evaluation
		Result struct {
			Value string `json:"value"`
		} `json:"result"`
	}
	if err := pending.Wait(ctx, &reply); err != nil {
		return d.dropIfLost(err)
	}
	if err := reply.thrown(); err != nil {
		return err
	}
	answer := struct {
		Value   any         `json:"value"`
		Refusal *refusal    `json:"refusal"`
		Control string      `json:"control"`
		Editors *editorsMet `json:"editors"`
	}{Value: result}
	if err := cdp.Decode([]byte(reply.Result.Value), &answer); err != nil {
		return fmt.Errorf("reading the page script's answer: %w", err)
	}
	if answer.Refusal != nil {
		return answer.Refusal
	}
	if answer.Control != "" && d.page.OnControl != nil {
		d.page.OnControl(answer.Control)
	}
	if answer.Editors != nil {
		return d.linkEditors(ctx, *answer.Editors)
	}
	return nil
}

// object calls one of the script's methods that return a node, and returns its object id.
func (d *document) object(ctx context.Context, name string, args ...argument) (string, error) {
	result, err := awaitObject(ctx, d.session.Start(ctx, callFunctionOn, method(d.api, name, args...)))
	if err != nil {
		return "", d.dropIfLost(err)
	}
	if result.ObjectID == "" {
		return "", &refusal{Kind: stale, Message: "its element is gone"}
	}
	return result.ObjectID, nil
}

type describedNode struct {
	BackendNodeID int64  `json:"backendNodeId"`
	FrameID       string `json:"frameId"`
}

func (el element) describe(ctx context.Context) (describedNode, error) {
	return el.doc.describe(ctx, "element", argument{Value: el.ID})
}

// describe is object for a caller that wants the node's ids in CDP.
func (d *document) describe(ctx context.Context, name string, args ...argument) (describedNode, error) {
	object, err := d.object(ctx, name, args...)
	if err != nil {
		return describedNode{}, err
	}
	defer release(d.session, object)
	var reply struct {
		Node describedNode `json:"node"`
	}
	err = d.session.Call(ctx, "DOM.describeNode", objectParams{object}, &reply)
	return reply.Node, d.dropIfLost(err)
}
