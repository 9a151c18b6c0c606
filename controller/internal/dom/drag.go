package dom

import (
	"context"
	"math"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	// dragThreshold is past the distance at which the browser and the usual libraries take a press for a drag.
	dragThreshold = 12
	// maxDropOffset keeps the drop on screen when the end is taller than the viewport.
	maxDropOffset = 200
	// liftHold is past the delay after which the usual libraries lift an element, and short of the browser's long press.
	liftHold = 750 * time.Millisecond
)

// Drag presses on one element, moves to another or to a point, releases, and looks whether anything came of it.
func (in Mouse) Drag(ctx context.Context, params action.Drag) error {
	from := locator{ref: params.StartRef, selector: params.StartSelector}
	to := locator{ref: params.EndRef, selector: params.EndSelector}
	toPoint := to.ref == "" && to.selector == ""
	aimAt := func(at *locator) (found hitPoint, err error) {
		err = in.page.withElement(ctx, *at, func(el element) (err error) {
			if found, err = el.aim(ctx, aimOptions{}); err == nil {
				*at = at.pinned(el)
			}
			return err
		})
		return found, err
	}

	// The end is checked first, so that a bad one leaves the page untouched.
	var end hitPoint
	var err error
	if toPoint {
		end.Point = point{*params.X, *params.Y}
		_, err = in.page.expectPointer(ctx, "pointerup", end.Point)
	} else {
		_, err = aimAt(&to)
	}
	if err != nil {
		return err
	}
	start, err := aimAt(&from)
	if err != nil {
		return err
	}
	endShown := toPoint
	if !toPoint {
		to.el.doc.start(ctx, "watchDragEnd", to.el)
		boxes, err := to.el.doc.measure(ctx, []int{to.el.ID}, true)
		if err != nil {
			return explain(err, to)
		}
		if box := boxes[0]; box != nil {
			endShown, end = true, hitPoint{Point: point{box.X + box.Width/2, box.Y + box.Height/2}, Size: point{box.Width, box.Height}}
		}
	}

	p := in.letGo()
	defer p.interceptDrags()()
	defer p.cancel()
	if err := in.grab(ctx, *from.el, start.Point, params.DelayMs); err != nil {
		return explain(err, from)
	}
	if !endShown {
		if end, err = p.scrollTo(ctx, *to.el); err != nil {
			return explain(err, to)
		}
	}
	goal := point{pastMiddle(start.Point.X, end.Point.X, end.Size.X), pastMiddle(start.Point.Y, end.Point.Y, end.Size.Y)}
	if err := p.glide(ctx, []point{goal}); err != nil {
		return err
	}
	if err := p.move(ctx, goal); err != nil {
		return err
	}
	byBrowser := p.data != nil
	if err := p.release(ctx); err != nil {
		return err
	}
	return ignoreStale(in.judgeDrag(ctx, from, to, byBrowser))
}

// pastMiddle is where to drop. Lists decide between before and after by which half the mouse is in.
func pastMiddle(from, to, size float64) float64 {
	if math.Abs(to-from) < 1 {
		return to
	}
	return to + math.Copysign(min(size/4, 4), to-from)
}

// grab presses on an element, and holds it for delayMs or for as long as the page seems to need.
func (in Mouse) grab(ctx context.Context, el element, at point, delayMs int) error {
	var touch bool
	if err := el.call(ctx, &touch, "watchDrag"); err != nil {
		return err
	}
	target.MarkStarted(in.call)
	if err := in.page.pointer().press(ctx, at, "left", touch); err != nil {
		return err
	}
	var waits bool
	if err := el.doc.call(ctx, &waits, "dragWaits"); err != nil {
		return err
	}
	if waits && delayMs == 0 {
		return pause(ctx, liftHold)
	}
	return pause(ctx, milliseconds(delayMs))
}

func (in Mouse) judgeDrag(ctx context.Context, from, to locator, byBrowser bool) error {
	var seen struct {
		Dropped bool `json:"dropped"`
		Moved   bool `json:"moved"`
	}
	ctx, cancel := context.WithTimeout(ctx, timeLeft(ctx)/2) // A navigation holds these calls back.
	defer cancel()
	err := from.el.doc.call(ctx, &seen, "dragResult")
	if err == nil && !seen.Moved && to.el != nil {
		err = to.el.doc.call(ctx, &seen.Moved, "dragEndChanged")
	}
	switch {
	case ctx.Err() != nil || seen.Dropped || seen.Moved:
	case err != nil:
		return err
	case byBrowser:
		return action.Errorf(action.NotActionable, "%s was dragged, but the page refused the drop there, and nothing moved: choose another place", from).WithOutcome(action.Ran)
	default:
		in.call.Note("The drag was sent, but nothing moved: %s is where it was. The page may have refused it, or may need a longer hold (delayMs). Check the result.", from)
	}
	return nil
}

// scrollTo starts the drag where it is, and then scrolls to an end that was out of view.
func (p *pointer) scrollTo(ctx context.Context, end element) (hitPoint, error) {
	for range 2 {
		if err := p.move(ctx, point{p.at.X, p.at.Y + dragThreshold/2}); err != nil {
			return hitPoint{}, err
		}
	}
	if err := end.call(ctx, nil, "reveal", false); err != nil {
		return hitPoint{}, err
	}
	// What is being dragged may cover the end, so this takes its box and makes no hit test.
	boxes, err := end.doc.measure(ctx, []int{end.ID}, false)
	if err != nil {
		return hitPoint{}, err
	}
	box := boxes[0]
	if box == nil {
		return hitPoint{}, &refusal{Kind: failed, Message: "went away when the drag began"}
	}
	return hitPoint{Point: point{box.X + box.Width/2, box.Y + min(box.Height/2, maxDropOffset)}, Size: point{box.Width, box.Height}}, nil
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }
