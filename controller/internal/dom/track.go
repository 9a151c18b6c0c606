package dom

import (
	"context"
	"slices"
	"time"
)

// restlessness is how sure it is that a line changes by itself.
type restlessness int

const (
	stirred restlessness = iota + 1 // it has changed while no action ran
	pulsing                         // it does so again and again
	fed                             // it is one of the like items that keep arriving in a list
)

// pageView is the lean lines of a page and its frames at one time, with nothing folded. Its lines never change.
type pageView struct {
	top   *document
	lines []*line
	// partial is set if the page is too long to be listed whole.
	partial bool
	// inFront is how many of the first lines are those of a dialog that blocks the rest.
	inFront  int
	focus    element
	restless map[*line]restlessness
}

// trackedLines is the controller's half of script/track.js.
type trackedLines struct {
	lines   []*line
	more    bool
	inFront int
}

// trackedState is in each answer of that script.
type trackedState struct {
	Restless [][2]int `json:"restless"`
	Focus    int      `json:"focus"`
	NowMs    float64  `json:"now"`
}

// pageClock is a document's time in its last answer, and when that answer came.
type pageClock struct {
	ms      float64
	heardAt time.Time
}

// at gives the document's time at a moment, or nil if that is not known. It errs early, by as long as the answer took
// to come. An age sent with a question would err late, by as long as a busy page keeps the question waiting.
func (c pageClock) at(moment time.Time) *float64 {
	if c.heardAt.IsZero() || moment.IsZero() {
		return nil
	}
	return new(c.ms + moment.Sub(c.heardAt).Seconds()*1000)
}

// look lists the page. began is when the action did whose effects are of interest, or zero if that is not known.
func (p *Page) look(ctx context.Context, began time.Time) (view *pageView, err error) {
	if !began.IsZero() {
		p.judgedAt = time.Now()
	}
	err = p.readTop(ctx, func(top *document) error {
		view = &pageView{top: top, restless: map[*line]restlessness{}}
		frames := 0
		var add func(ctx context.Context, doc *document, depth, nesting int) error
		add = func(ctx context.Context, doc *document, depth, nesting int) error {
			state, err := doc.track(ctx, began)
			if err != nil {
				return err
			}
			doc.clock = pageClock{state.NowMs, time.Now()}
			view.partial = view.partial || doc.tracked.more
			if state.Focus != 0 {
				view.focus = element{doc: doc, ID: state.Focus}
			}
			restless := map[int]restlessness{}
			for _, each := range state.Restless {
				restless[each[0]] = restlessness(each[1])
			}
			for i, l := range doc.tracked.lines {
				if depth > 0 {
					l = new(*l)
					l.Depth += depth
				}
				if restless[i] > 0 {
					view.restless[l] = restless[i]
				}
				view.lines = append(view.lines, l)
				if l.Role == "iframe" && l.ID != 0 {
					frames++
					if nesting >= maxFrameDepth || frames > maxTrackedFrames ||
						doc.readFrame(ctx, l.ID, func(ctx context.Context, child *document) error { return add(ctx, child, l.Depth+1, nesting+1) }) != nil {
						view.partial = true
					}
				}
				if doc == top && i < doc.tracked.inFront {
					view.inFront = len(view.lines)
				}
			}
			return context.Cause(ctx)
		}
		return add(ctx, top, 0, 0)
	})
	return view, err
}

// MainIsEmpty reports whether the page has a main landmark that shows nothing. It is false if the page cannot be asked.
func (p *Page) MainIsEmpty(ctx context.Context) (empty bool) {
	err := p.readTop(ctx, func(top *document) error { return top.call(ctx, &empty, "mainIsEmpty") })
	return err == nil && empty
}

// maxTrackedFrames bounds the round trips of one look.
const maxTrackedFrames = 20

// track brings d.tracked up to date.
func (d *document) track(ctx context.Context, began time.Time) (trackedState, error) {
	// If an answer is lost, the script's half has moved on alone.
	last := d.tracked
	d.tracked = nil
	if last != nil {
		var parts struct {
			trackedState
			Patches []struct {
				Start int     `json:"start"`
				End   int     `json:"end"`
				Lines []*line `json:"lines"`
			} `json:"patches"`
			DeadIDs []int `json:"dead"`
		}
		if err := d.call(ctx, &parts, "trackParts", d.clock.at(began)); err != nil {
			return trackedState{}, err
		}
		if parts.Patches != nil {
			d.forget(parts.DeadIDs)
			for _, patch := range parts.Patches {
				last.lines = slices.Replace(last.lines, patch.Start, patch.End, d.adopt(patch.Lines)...)
				if patch.Start < last.inFront {
					last.inFront += len(patch.Lines) - (patch.End - patch.Start)
				}
			}
			d.tracked = last
			return parts.trackedState, nil
		}
	}
	if err := d.findListeners(ctx); err != nil {
		return trackedState{}, err
	}
	var all struct {
		walkAnswer
		trackedState
		InFront int `json:"inFront"`
	}
	if err := d.read(ctx, &all, "trackAll", d.clock.at(began)); err != nil {
		return trackedState{}, err
	}
	d.forget(all.DeadIDs)
	d.tracked = &trackedLines{d.adopt(all.Lines), all.More, all.InFront}
	return all.trackedState, nil
}

func (d *document) adopt(lines []*line) []*line {
	for _, l := range lines {
		l.doc = d
	}
	return lines
}
