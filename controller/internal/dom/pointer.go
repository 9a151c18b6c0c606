package dom

import (
	"cmp"
	"context"
	"encoding/json"
	"math"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	dispatchTouchEvent = "Input.dispatchTouchEvent"
	// glideSteps is the fewest moves that a held pointer makes on its way. Sortable lists follow it one neighbour at a time.
	glideSteps = 12
)

// pointer is a tab's mouse, or a finger on its screen. It lasts from one action to the next.
type pointer struct {
	session *cdp.Session
	at      point
	// button is the one that is down, and touch is set if that is a finger.
	button string
	touch  bool
	// data is set once the page has started an HTML5 drag.
	data        json.RawMessage
	intercepted chan json.RawMessage
}

type switchParams struct {
	Enabled bool `json:"enabled"`
}

type dragEvent struct {
	Type string `json:"type"`
	point
	Data json.RawMessage `json:"data"`
}

type touchEvent struct {
	Type   string  `json:"type"`
	Points []point `json:"touchPoints"`
}

func (p *Page) pointer() *pointer {
	p.mouse.session = p.tab.Session()
	return &p.mouse
}

// letGo returns the pointer with no button down.
func (in Mouse) letGo() *pointer {
	p := in.page.pointer()
	if p.button != "" {
		in.call.Note("The mouse button that was still down has been released.")
		p.cancel()
	}
	return p
}

// interceptDrags has the browser hand over any HTML5 drag that the page starts, to be sent on as drag events.
func (p *pointer) interceptDrags() (stop func()) {
	intercepted := make(chan json.RawMessage, 1)
	p.intercepted = intercepted
	unlisten := cdp.OnAs(p.session, "Input.dragIntercepted", func(event *dragEvent) {
		select {
		case intercepted <- event.Data:
		default:
		}
	})
	p.session.Post("Input.setInterceptDrags", switchParams{true})
	return func() {
		unlisten()
		p.session.Post("Input.setInterceptDrags", switchParams{false})
	}
}

func (p *pointer) press(ctx context.Context, at point, button string, touch bool) error {
	if p.touch = touch; touch {
		p.at, p.button = at, button
		return p.session.Call(ctx, dispatchTouchEvent, touchEvent{"touchStart", []point{at}}, nil)
	}
	if err := p.move(ctx, at); err != nil {
		return err
	}
	p.button = button
	return p.session.Call(ctx, dispatchMouseEvent, mouseEvent{Type: "mousePressed", point: at, Button: button, Buttons: buttonBits[button], ClickCount: 1, Force: 0.5}, nil)
}

func (p *pointer) move(ctx context.Context, to point) error {
	p.at = to
	if p.button == "" {
		return p.session.Call(ctx, dispatchMouseEvent, mouseEvent{Type: "mouseMoved", point: to}, nil)
	}
	if p.touch {
		return p.session.Call(ctx, dispatchTouchEvent, touchEvent{"touchMove", []point{to}}, nil)
	}
	if p.data == nil {
		err := p.session.Call(ctx, dispatchMouseEvent, mouseEvent{Type: "mouseMoved", point: to, Button: p.button, Buttons: buttonBits[p.button], Force: 0.5}, nil)
		select {
		case p.data = <-p.intercepted:
			if err := p.sendDrag(ctx, "dragEnter"); err != nil {
				return err
			}
		default:
			return err
		}
	}
	return p.sendDrag(ctx, "dragOver")
}

// glide moves through points, with moves between them if they are few.
func (p *pointer) glide(ctx context.Context, path []point) error {
	steps := 1.0
	if p.button != "" && len(path) > 0 {
		steps = math.Ceil(glideSteps / float64(len(path)))
	}
	for _, to := range path {
		from := p.at
		for step := 1.0; step <= steps; step++ {
			if err := p.move(ctx, point{from.X + (to.X-from.X)*step/steps, from.Y + (to.Y-from.Y)*step/steps}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pointer) sendDrag(ctx context.Context, kind string) error {
	return p.session.Call(ctx, "Input.dispatchDragEvent", dragEvent{kind, p.at, p.data}, nil)
}

func (p *pointer) release(ctx context.Context) error {
	if p.data != nil {
		// The drop is allowed by the answer to the last dragover, and the first event over an element is its dragenter.
		if err := p.sendDrag(ctx, "dragOver"); err != nil {
			return err
		}
	}
	return p.lift(context.WithoutCancel(ctx), "drop", "touchEnd").Wait(ctx, nil)
}

// cancel lets go of whatever is held.
func (p *pointer) cancel() {
	if p.button != "" {
		p.lift(context.Background(), "dragCancel", "touchCancel")
	}
}

func (p *pointer) lift(ctx context.Context, ofDrag, ofTouch string) *cdp.Pending {
	button, data := p.button, p.data
	p.button, p.data = "", nil
	switch {
	case p.touch:
		return p.session.Start(ctx, dispatchTouchEvent, touchEvent{ofTouch, []point{}})
	case data != nil:
		return p.session.Start(ctx, "Input.dispatchDragEvent", dragEvent{ofDrag, p.at, data})
	}
	return p.session.Start(ctx, dispatchMouseEvent, mouseEvent{Type: "mouseReleased", point: p.at, Button: button, ClickCount: 1})
}

func (p *pointer) tap(ctx context.Context, delayMs int) error {
	defer p.cancel()
	if err := p.press(ctx, p.at, "left", true); err != nil {
		return err
	}
	if err := pause(ctx, milliseconds(delayMs)); err != nil {
		return err
	}
	return p.release(ctx)
}

// Pointer presses, moves and releases at points of the viewport.
func (in Mouse) Pointer(ctx context.Context, params action.Pointer) (err error) {
	p := in.page.pointer()
	presses, releases := params.Event == "down" || params.Event == "drag", params.Event == "up" || params.Event == "drag"
	if params.Event == "up" && p.button == "" {
		return action.Errorf(action.InvalidRequest, "no mouse button is down: use the event down first, or drag for both")
	}
	var path []point
	for i := 0; i < len(params.Points); i += 2 {
		path = append(path, point{params.Points[i], params.Points[i+1]})
	}
	expected := "pointermove"
	if presses {
		expected = "pointerdown"
	} else if releases {
		expected = "pointerup"
	}
	s, err := in.page.expectPointer(ctx, expected, path...)
	if err != nil {
		return err
	}
	// What follows the press of a drag or a scroll by the browser is no pointer event.
	s.Watched = s.Watched && (presses || p.data == nil && !p.touch)
	in.watchChooser()
	defer p.interceptDrags()()
	defer func() {
		if err != nil {
			p.cancel()
		}
	}()
	return in.confirmPointer(ctx, s, func() error {
		target.MarkStarted(in.call)
		if presses {
			button := cmp.Or(params.Button, "left")
			if err := in.letGo().press(ctx, path[0], button, s.Touch && button == "left"); err != nil {
				return err
			}
			path = path[1:]
		}
		if err := p.glide(ctx, path); err != nil || !releases {
			return err
		}
		return p.release(ctx)
	})
}
