package dom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync/atomic"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Refs numbers the refs of one browser, so that none is used twice: not after a navigation, and not in another tab.
// The zero value is ready.
type Refs struct{ last atomic.Int64 }

// element is a node that a document's script has registered.
type element struct {
	doc *document
	ID  int `json:"id"`
	// Loose skips the check that the element still has the role, name and row that a snapshot gave it.
	Loose bool `json:"loose,omitzero"`
}

// call runs a script function whose first argument is the element.
func (el element) call(ctx context.Context, result any, name string, args ...any) error {
	return el.doc.call(ctx, result, name, append([]any{el}, args...)...)
}

func (el element) loose() element { return element{el.doc, el.ID, true} }

// number returns the number in el's ref, and gives it one if it has none.
func (el element) number() int64 {
	p := el.doc.page
	n, ok := el.doc.numbers[el.ID]
	if !ok {
		n = p.numbers.last.Add(1)
		el.doc.numbers[el.ID] = n
		p.refs[n] = element{doc: el.doc, ID: el.ID}
	}
	return n
}

func (el element) ref() string {
	return el.doc.prefix + "e" + strconv.FormatInt(el.number(), 10)
}

// The number alone names the element. What stands before it tells a reader the frame or the format.
var refPattern = regexp.MustCompile(`^(?:(?:f\d+)?e|ax)(\d{1,18})$`)

// locator is how a request names an element.
type locator struct {
	ref, selector string
	// in is the document that a selector searches; nil for the top one.
	in *document
	// first takes the first of several matches.
	first bool
	// el is set when the element is already known. ref or selector then only names it in errors.
	el *element
}

// refOrSelector reads a field that takes either.
func refOrSelector(text string) locator {
	if refPattern.MatchString(text) {
		return locator{ref: text}
	}
	return locator{selector: text, first: true}
}

// named reads a role and a name, which no selector looks like.
func (at locator) named() (action.Named, bool) { return action.ParseNamed(cmp.Or(at.ref, at.selector)) }

func (at locator) pinned(el element) locator {
	el.Loose = true
	at.el = &el
	return at
}

func (at locator) String() string {
	if at == openChooserName {
		return "the file chooser"
	}
	if named, ok := at.named(); ok {
		return fmt.Sprintf("%s %.200q", named.Role, named.Name)
	}
	if at.ref != "" {
		return "ref " + at.ref
	}
	return fmt.Sprintf("selector %.200q", at.selector)
}

// locate finds an element once. Its failures are refusals.
func (p *Page) locate(ctx context.Context, at locator) (element, error) {
	switch named, isNamed := at.named(); {
	case at.el != nil:
		return *at.el, nil
	case isNamed:
		return p.locateNamed(ctx, named)
	case at.ref != "":
		match := refPattern.FindStringSubmatch(at.ref)
		if match == nil {
			return element{}, &refusal{Kind: invalid, Message: "is not a ref: give one from a snapshot, such as e5, or a role and a quoted name, such as button \"Save\""}
		}
		n, _ := strconv.ParseInt(match[1], 10, 64) // The pattern bounds it.
		el, ok := p.refs[n]
		if !ok {
			return element{}, &refusal{Kind: stale, Message: "this tab has no such element now"}
		}
		return el, nil
	case refPattern.MatchString(at.selector):
		return p.locate(ctx, locator{ref: at.selector})
	}
	el := element{Loose: true}
	find := func(doc *document) error {
		el.doc = doc
		err := doc.call(ctx, &el.ID, "find", at.selector, at.first)
		if !isRefusal(err, missing) {
			return err
		}
		if err := doc.read(ctx, &closedRootCount{}, "findClosedRoots"); err != nil {
			return err
		}
		return doc.call(ctx, &el.ID, "find", at.selector, at.first)
	}
	if at.in != nil {
		err := find(at.in)
		return el, err
	}
	err := p.readTop(ctx, find)
	return el, err
}

// Object is an element as the page's own scripts see it.
type Object struct {
	Session *cdp.Session
	ID      runtime.RemoteObjectID
	FrameID protocol.FrameID
}

// Resolve returns the element that a ref names. The caller releases the object.
func (p *Page) Resolve(ctx context.Context, ref string) (Object, error) {
	var object Object
	err := p.withElement(ctx, locator{ref: ref}, func(el element) error {
		if err := el.call(ctx, nil, "tag"); err != nil {
			return err
		}
		node, err := el.describe(ctx)
		if err != nil {
			return err
		}
		id, err := resolveNode(ctx, el.doc.session, node.BackendNodeID, 0)
		object = Object{el.doc.session, runtime.RemoteObjectID(id), protocol.FrameID(el.doc.frameID)}
		return err
	})
	return object, err
}

// Visible reports whether a selector matches a visible element of the top document.
func (p *Page) Visible(ctx context.Context, selector string) (bool, error) {
	var visible bool
	err := p.readTop(ctx, func(doc *document) error {
		if err := doc.call(ctx, &visible, "anyVisible", selector); err != nil || visible {
			return err
		}
		return doc.read(ctx, &closedRootCount{}, "findClosedRoots")
	})
	return visible, explain(err, locator{selector: selector})
}

// The kinds of refusal.
const (
	stale   = "stale"
	invalid = "invalid"
	missing = "missing"
	retry   = "retry"
	failed  = "failed"
)

// refusal is a script's Refusal: why an element cannot be used.
type refusal struct {
	Kind     string `json:"kind"`
	Message  string `json:"message"`
	PageText string `json:"pageText"`
}

// errDocumentGone is the refusal of a document that has been replaced or removed.
var errDocumentGone = &refusal{Kind: stale, Message: "its page has been replaced"}

func (r *refusal) Error() string { return r.Message }

func isRefusal(err error, kind string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Kind == kind
}

// isTransient reports whether waiting may help. A selector may match anew where a ref cannot.
func (r *refusal) isTransient(at locator) bool {
	_, isNamed := at.named()
	anew := at.el == nil && (isNamed || at.ref == "" && !refPattern.MatchString(at.selector))
	return r.Kind == retry || r.Kind == missing || r.Kind == stale && anew
}

func (r *refusal) toError(at locator) *action.Error {
	code, message := action.NotActionable, fmt.Sprintf("%s %s", at, r.Message)
	switch r.Kind {
	case stale:
		code, message = action.StaleRef, fmt.Sprintf("%s is stale: %s. Take a new snapshot and use its refs", at, r.Message)
	case missing:
		code, message = action.ElementNotFound, message+". Take a snapshot to see what the page holds"
	case invalid:
		code = action.InvalidRequest
	}
	return &action.Error{Code: code, Message: message, PageText: r.PageText}
}

// explain turns a refusal into the error that an agent reads, and leaves any other error as it is.
func explain(err error, at locator) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.toError(at)
	}
	return err
}
