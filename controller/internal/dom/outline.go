package dom

import (
	"context"
	"slices"
	"unicode/utf8"
)

// line is one line of a snapshot, as script/lines.js gives it.
type line struct {
	Depth       int    `json:"d"`
	Role        string `json:"r"`
	Name        string `json:"n"`
	Text        string `json:"t"`
	States      string `json:"s"`
	Value       string `json:"v"`
	URL         string `json:"u"`
	Description string `json:"e"`
	ID          int    `json:"i"`
	Control     bool   `json:"c"`
	// RestOfMain marks the line that stands for main content which did not fit.
	RestOfMain bool `json:"m"`

	doc   *document
	index int // in doc's own answer
	// repeats are the lines that this one stands for, which the last page had too.
	repeats []*line
}

func (l *line) element() element { return element{doc: l.doc, ID: l.ID} }

// leastChars is a lower bound on the line's length in any format.
func (l *line) leastChars() int {
	return 3 + len(l.Role) + utf8.RuneCountInString(l.Name) + utf8.RuneCountInString(l.Text) + utf8.RuneCountInString(l.Value)
}

// walkOptions is WalkOptions of script/walk.js.
type walkOptions struct {
	Root        int      `json:"root,omitzero"`
	From        int      `json:"from,omitzero"`
	Skip        int      `json:"skip"`
	Budget      int      `json:"budget"`
	MaxLines    int      `json:"maxLines,omitzero"`
	Depth       *int     `json:"depth,omitzero"`
	Exact       bool     `json:"exact,omitzero"`
	Interactive bool     `json:"interactive,omitzero"`
	Compact     bool     `json:"compact,omitzero"`
	Terse       bool     `json:"terse,omitzero"`
	Fold        bool     `json:"fold,omitzero"`
	InFrame     bool     `json:"inFrame,omitzero"`
	URLs        bool     `json:"urls,omitzero"`
	Query       []string `json:"query,omitzero"`
}

// position is where a snapshot goes on after a cut: at a node, past some of its lines.
type position struct {
	element
	skip int
}

// outline gathers the lines of a document and of its frames, in place, until they are sure to fill the budget.
type outline struct {
	options walkOptions
	from    *position

	title string
	lines []*line
	// told are the lines that the reply has, or has a line for.
	told []*line
	// advised is the advice that the reader has had, with this reply's.
	advised []string
	// more is set when the page goes on. The last line may then be incomplete.
	more   bool
	chars  int
	frames int
}

func (o *outline) full() bool {
	return len(o.lines) > 1 && (o.chars > o.options.Budget || o.options.MaxLines > 0 && len(o.lines) > o.options.MaxLines)
}

// gather adds the lines of doc, or of its element root, at a depth.
func (o *outline) gather(ctx context.Context, doc *document, root, depth, nesting int) error {
	options := o.options
	options.Root, options.Budget = root, max(o.options.Budget-o.chars, 0)
	options.InFrame = nesting > 0
	if options.Depth != nil {
		options.Depth = new(*options.Depth - depth)
	}
	// A position inside a frame is reached through that frame's element, whose line has already been given.
	var through int
	if o.from != nil && o.from.doc == doc {
		options.From, options.Skip = o.from.ID, o.from.skip
	} else if o.from != nil {
		for inner := o.from.doc; inner.parent != nil; inner = inner.parent {
			if inner.parent == doc {
				options.From, through = inner.owner, inner.owner
			}
		}
	}

	if pdf, err := doc.readPDF(ctx); err != nil {
		return err
	} else if pdf != nil {
		o.gatherPDF(doc, options, depth)
		return nil
	}
	if err := doc.findListeners(ctx); err != nil {
		return err
	}
	var walked walkAnswer
	if err := doc.read(ctx, &walked, "snapshot", options); err != nil {
		return err
	}
	doc.forget(walked.DeadIDs)
	if nesting == 0 {
		o.title = walked.Title
	}
	for i, l := range walked.Lines {
		if o.more = o.more || o.full(); o.more {
			return nil
		}
		l.doc, l.index, l.Depth = doc, i, l.Depth+depth
		isFrame := l.Role == "iframe" && l.ID != 0
		if !isFrame || l.ID != through {
			o.lines = append(o.lines, l)
			o.chars += l.leastChars()
		}
		if isFrame {
			if err := o.gatherFrame(ctx, l, nesting); err != nil {
				return err
			}
		}
	}
	o.more = o.more || walked.More
	return nil
}

type walkAnswer struct {
	closedRootCount
	Lines   []*line `json:"lines"`
	More    bool    `json:"more"`
	Title   string  `json:"title"`
	DeadIDs []int   `json:"dead"`
}

// gatherFrame adds a frame's content under its line. A frame that cannot be read is marked, and spoils nothing else.
func (o *outline) gatherFrame(ctx context.Context, frame *line, nesting int) error {
	o.frames++
	if nesting >= maxFrameDepth || o.frames > maxFrames || o.options.Depth != nil && frame.Depth >= *o.options.Depth {
		frame.States += " [deeper]"
		return nil
	}
	before := len(o.lines)
	err := frame.doc.readFrame(ctx, frame.ID, func(ctx context.Context, child *document) error {
		o.lines = o.lines[:before]
		return o.gather(ctx, child, 0, frame.Depth+1, nesting+1)
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && o.from != nil && o.from.doc.within(frame.doc.frames[frame.ID]):
		return err
	case err != nil:
		frame.States += " [unreadable]"
	case o.options.Query != nil && !o.more && before > 0 && len(o.lines) == before && o.lines[before-1] == frame && !slices.Contains(o.options.Query, "iframe"):
		o.lines = o.lines[:before-1]
	}
	return nil
}

// readFrame is inFrame with a part of the time that is left, because a frame in another process can hang by itself.
func (d *document) readFrame(ctx context.Context, owner int, read func(context.Context, *document) error) error {
	probe, cancel := context.WithTimeout(ctx, timeLeft(ctx)/5)
	defer cancel()
	return d.inFrame(probe, owner, func(child *document) error {
		if child.session != d.session {
			if err := child.call(probe, nil, "view"); err != nil {
				return err
			}
		}
		return read(ctx, child)
	})
}

func (d *document) within(outer *document) bool {
	for ; d != nil; d = d.parent {
		if d == outer {
			return true
		}
	}
	return false
}
