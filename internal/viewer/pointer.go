package viewer

import (
	"context"
	"time"
)

const (
	maxFingers = 5
	// pressTimeout is short, because a press goes through whatever the page says.
	pressTimeout = 500 * time.Millisecond
)

var (
	mouseEvents = map[string]string{"down": "mousePressed", "move": "mouseMoved", "up": "mouseReleased"}
	touchEvents = map[string]string{"down": "touchStart", "move": "touchMove", "up": "touchEnd"}
)

// point passes on the mouse or the fingers. Only the left button counts: the right one opens a menu that no picture
// shows, and the middle one pastes from the browser's machine.
func (s *stage) point(t *tab, in Input) {
	s.v.mu.Lock()
	asking, silent, scale := len(s.questions) > 0, s.trouble != "", t.fitted.Scale
	s.v.mu.Unlock()
	if len(in.Points) > maxFingers || len(in.Points) == 0 && in.Type != "touch" || asking && in.Phase != "up" {
		return
	}
	if in.Phase == "down" && !silent {
		s.beforePress(t)
	}
	points := make([]params, len(in.Points))
	for i, p := range in.Points {
		points[i] = params{"x": p.X * scale / t.pageScale, "y": p.Y * scale / t.pageScale, "id": p.ID}
	}
	method, event := "Input.dispatchMouseEvent", params{"modifiers": in.Modifiers}
	switch in.Type {
	case "wheel":
		event["type"], event["deltaX"], event["deltaY"], event["x"], event["y"] = "mouseWheel", in.Scroll.X, in.Scroll.Y, points[0]["x"], points[0]["y"]
		t.session.Post(method, event)
		return
	case "touch":
		if in.Phase == "down" && s.touching && len(points) == 1 { // The last touch never ended.
			t.session.Post("Input.dispatchTouchEvent", params{"type": "touchCancel", "touchPoints": []params{}})
		}
		s.touching = in.Phase != "up" || len(points) > 0
		method, event["type"], event["touchPoints"] = "Input.dispatchTouchEvent", touchEvents[in.Phase], points
	default:
		event["type"], event["x"], event["y"] = mouseEvents[in.Phase], points[0]["x"], points[0]["y"]
		if in.Phase != "move" {
			s.pressed, event["clickCount"] = in.Phase == "down", max(in.Clicks, 1)
		}
		if s.pressed || in.Phase == "up" {
			event["button"] = "left"
		}
		if s.pressed {
			event["buttons"] = 1
		}
	}
	// Holding a finger down until the page answers would make a long press of a tap.
	if silent || asking || in.Type == "touch" && in.Phase != "up" {
		t.session.Post(method, event)
		return
	}
	ctx, cancel := s.pageContext(troubleAfter)
	defer cancel()
	_ = t.session.Call(ctx, method, event, nil) // The picture shows what came of it.
}

// beforePress learns the page's scale, and which fields are for passwords, in case the press is on "Show password".
func (s *stage) beforePress(t *tab) {
	ctx, cancel := s.pageContext(troubleAfter)
	defer cancel()
	t.measure(ctx)
	ctx, cancel = context.WithTimeout(ctx, pressTimeout)
	defer cancel()
	_, _ = s.locate(ctx, t)
}

// measure asks the page, because a picture's own account of the scale can be out of date.
func (t *tab) measure(ctx context.Context) {
	var metrics struct {
		Viewport struct {
			Scale float64 `json:"scale"`
			Zoom  float64 `json:"zoom"`
		} `json:"cssVisualViewport"`
	}
	if t.session.Call(ctx, "Page.getLayoutMetrics", nil, &metrics) == nil && metrics.Viewport.Scale*metrics.Viewport.Zoom > 0 {
		t.pageScale = metrics.Viewport.Scale * metrics.Viewport.Zoom
	}
}
