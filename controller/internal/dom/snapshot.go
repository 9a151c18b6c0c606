package dom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	defaultChars   = 40_000
	efficientChars = 8_000
	leanChars      = 8_000
	efficientDepth = 6
	defaultNodes   = 500
	maxNodes       = 2_000
	// maxRememberedSnapshots is how many sets of options remember their last snapshot.
	maxRememberedSnapshots = 8
)

// Snapshot reads the page. It leaves the reply's PageReply and ImagePath to the caller.
func (p *Page) Snapshot(ctx context.Context, params action.Snapshot) (*action.SnapshotReply, error) {
	reply, _, err := p.snapshot(ctx, params, knowledge{})
	return reply, err
}

// knowledge is what a reader need not be told again: the lines of its last page, and the advice that it has had.
type knowledge struct {
	lines   []*line
	advised []string
}

// snapshot folds the lines that are known.
func (p *Page) snapshot(ctx context.Context, params action.Snapshot, known knowledge) (reply *action.SnapshotReply, o *outline, err error) {
	options := optionsOf(params)
	from, err := p.parseCursor(ctx, params.Cursor)
	if err != nil {
		return nil, nil, err
	}
	err = p.readTop(ctx, func(top *document) error {
		doc, root, err := p.scope(ctx, top, params.Frame, params.Selector)
		if err != nil {
			return err
		}
		if from != nil && (!from.doc.within(doc) || !from.doc.within(p.top)) {
			return &refusal{Kind: stale, Message: "it belongs to another page or frame"}
		}
		o = &outline{options: options, from: from, advised: known.advised}
		if err := o.gather(ctx, doc, root, 0, 0); err != nil {
			return err
		}
		if options.Exact {
			reply, err = o.ariaReply(ctx, root == 0 && from == nil && options.Query == nil)
		} else if known.lines != nil {
			all := o.lines
			o.lines = foldRepeats(all, known.lines)
			reply, err = o.textReply(ctx, top, params)
			o.lines = all
		} else {
			reply, err = o.textReply(ctx, top, params)
		}
		return err
	})
	if refused, ok := errors.AsType[*refusal](err); ok {
		if from != nil {
			return nil, nil, action.Errorf(action.StaleRef, "the cursor is stale: %s. Take a new snapshot without it", refused.Message)
		}
		return nil, nil, action.Errorf(action.Failed, "the page changed while it was being read: take the snapshot again")
	}
	return reply, o, err
}

func optionsOf(params action.Snapshot) walkOptions {
	options := walkOptions{
		Budget: defaultChars, MaxLines: params.Limit, Exact: params.Format == "aria",
		Interactive: params.Interactive, Compact: params.Compact, URLs: params.URLs,
	}
	if words := strings.Fields(strings.ToLower(params.Query)); len(words) > 0 {
		options.Query = words
	}
	if params.Mode == "efficient" {
		options.Budget, options.Interactive, options.Compact, options.Depth = efficientChars, true, true, new(efficientDepth)
	}
	if params.Mode == "lean" && !options.Exact {
		// A selector is how a fold is opened, and a query searches what is folded too.
		options.Budget, options.Terse, options.Fold = leanChars, true, params.Selector == "" && options.Query == nil
	}
	if options.Exact {
		options.MaxLines = min(cmp.Or(params.Limit, defaultNodes), maxNodes)
		// A caller that asks for more nodes gets room for them.
		options.Budget = max(defaultChars, options.MaxLines*ariaCharsPerNode)
	}
	if params.Depth > 0 {
		options.Depth = &params.Depth
	}
	options.Budget = cmp.Or(params.MaxChars, options.Budget)
	return options
}

// scope returns the document and the element, or 0 for all of it, that frame and selector name. Each may be a ref.
func (p *Page) scope(ctx context.Context, doc *document, frame, selector string) (*document, int, error) {
	find := func(text string) (element, error) {
		at := refOrSelector(text)
		at.in = doc
		el, err := p.locate(ctx, at)
		if err == nil {
			err = el.call(ctx, nil, "tag")
		}
		if errors.Is(err, errDocumentGone) && at.ref == "" {
			return el, err
		}
		return el, explain(err, at)
	}
	if frame != "" {
		owner, err := find(frame)
		if err != nil {
			return nil, 0, err
		}
		err = owner.doc.inFrame(ctx, owner.ID, func(child *document) error {
			doc = child
			return child.call(ctx, nil, "view")
		})
		if err != nil {
			return nil, 0, explain(err, refOrSelector(frame))
		}
	}
	if selector == "" {
		return doc, 0, nil
	}
	root, err := find(selector)
	return root.doc, root.ID, err
}

// parseCursor reads REF or REF.LINES. Any ref is a cursor that starts at its element.
func (p *Page) parseCursor(ctx context.Context, cursor string) (*position, error) {
	if cursor == "" {
		return nil, nil
	}
	ref, lines, hasLines := strings.Cut(cursor, ".")
	skip, err := strconv.ParseUint(lines, 10, 24)
	if !refPattern.MatchString(ref) || hasLines && err != nil {
		return nil, action.Errorf(action.InvalidRequest, "cursor must be the one that a cut snapshot gave, or a ref to start from")
	}
	el, err := p.locate(ctx, locator{ref: ref})
	if err != nil {
		return nil, action.Errorf(action.StaleRef, "the cursor is stale: %v. Take a new snapshot without it", err)
	}
	return &position{el, int(skip)}, nil
}

// cursor returns the cursor with which l comes first.
func (l *line) cursor(ctx context.Context) (string, error) {
	var anchor struct {
		ID   int `json:"id"`
		Skip int `json:"skip"`
	}
	if l.doc.pdf != nil {
		anchor.ID, anchor.Skip = l.doc.pdf.anchor, l.index
	} else if err := l.doc.call(ctx, &anchor, "cursorOf", l.index); err != nil {
		return "", err
	}
	cursor := element{doc: l.doc, ID: anchor.ID}.ref()
	if anchor.Skip > 0 {
		cursor += fmt.Sprintf(".%d", anchor.Skip)
	}
	return cursor, nil
}

// swapListedRefs returns the refs of the last snapshot with these options, if there was one, and an empty set for this one's.
func (d *document) swapListedRefs(params action.Snapshot) (before, now map[int64]bool) {
	params.Labels, params.URLs, params.Refs, params.Format = false, false, "", ""
	before, now = d.listed[params], map[int64]bool{}
	if before == nil && len(d.listed) == maxRememberedSnapshots {
		clear(d.listed)
	}
	d.listed[params] = now
	return before, now
}
