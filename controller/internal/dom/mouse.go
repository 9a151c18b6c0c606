package dom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	dispatchMouseEvent = "Input.dispatchMouseEvent"
	// alignments is the length of ALIGNMENTS in script/aim.js.
	alignments = 4
	// tapWait is how long the click may follow a tap: a page that can be zoomed waits for a second one.
	tapWait = time.Second
)

var buttonBits = map[string]int{"left": 1, "right": 2, "middle": 4}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

type mouseEvent struct {
	Type string `json:"type"`
	point
	Button     string   `json:"button,omitzero"`
	Buttons    int      `json:"buttons,omitzero"`
	ClickCount int      `json:"clickCount,omitzero"`
	Modifiers  int      `json:"modifiers,omitzero"`
	Force      float64  `json:"force,omitzero"`
	DeltaX     *float64 `json:"deltaX,omitzero"`
	DeltaY     *float64 `json:"deltaY,omitzero"`
}

// clickOptions is how a mouse button is pressed.
type clickOptions struct {
	button    string
	double    bool
	modifiers []string
	delayMs   int
	// opens marks a click on a list or a file button, which may open at the press. A missing click event gets no note.
	opens bool
	// last marks a click whose click event ends the action.
	last bool
	// touch is set on a device with a touch screen.
	touch bool
}

func (how clickOptions) isPlain() bool {
	return cmp.Or(how.button, "left") == "left" && !how.double && len(how.modifiers) == 0
}

// taps is true of what a finger can do. The rest is sent as from a mouse that is plugged in.
func (how clickOptions) taps() bool { return how.touch && how.isPlain() }

// aimOptions is the second argument of aim in script/aim.js.
type aimOptions struct {
	Alignment int  `json:"alignment"`
	Enabled   bool `json:"enabled"`
	Guard     bool `json:"guard"`
}

// hitPoint is where the mouse reaches an element, in the tab's viewport.
type hitPoint struct {
	Point   point `json:"point"`
	Size    point `json:"size"`
	Guarded bool  `json:"guarded"`
	Touch   bool  `json:"touch"`
	// InvalidForm is set for the submit button of a form that fails validation.
	InvalidForm bool `json:"invalidForm"`
}

// aim scrolls to an element if need be, and hit-tests it through every frame around it.
func (el element) aim(ctx context.Context, how aimOptions) (hitPoint, error) {
	for {
		var found hitPoint
		if err := el.call(ctx, &found, "aim", how); err != nil {
			return hitPoint{}, err
		}
		var err error
		for doc := el.doc; doc.parent != nil && err == nil; doc = doc.parent {
			err = doc.parent.call(ctx, &found.Point, "aimThrough", doc.owner, found.Point)
		}
		if err == nil {
			return found, nil
		}
		el.doc.start(context.WithoutCancel(ctx), "release")
		// The frame is out of view or covered there. Scrolling the element elsewhere moves the frame too.
		if how.Alignment++; how.Alignment == alignments || !isRefusal(err, retry) {
			return hitPoint{}, err
		}
	}
}

// pressResult is what a Guard of script/aim.js saw.
type pressResult struct {
	Pressed bool            `json:"pressed"`
	Clicked bool            `json:"clicked"`
	Cover   string          `json:"cover"`
	Barrier json.RawMessage `json:"barrier"`
}

// Click clicks an element.
func (in Mouse) Click(ctx context.Context, params action.Click) error {
	in.watchChooser()
	how := clickOptions{button: params.Button, double: params.DoubleClick, modifiers: params.Modifiers, delayMs: params.DelayMs}
	how.last = how.isPlain()
	return in.click(ctx, locator{ref: params.Ref, selector: params.Selector}, how)
}

func (in Mouse) click(ctx context.Context, at locator, how clickOptions) error {
	return in.page.withElement(ctx, at, func(el element) error { return in.clickOnce(ctx, el, how) })
}

// clickOnce refuses an element that cannot be clicked now.
func (in Mouse) clickOnce(ctx context.Context, el element, how clickOptions) error {
	found, err := el.aim(ctx, aimOptions{Enabled: true, Guard: true})
	if err != nil {
		return err
	}
	if how.touch = found.Touch; !found.Guarded {
		return markSent(in.pressAt(ctx, found.Point, how))
	}
	seen, err := in.guardedPress(ctx, el.doc, found.Point, how)
	switch {
	case err != nil:
		return markSent(err)
	case seen.Cover != "":
		return &refusal{Kind: retry, Message: "is covered by another element when the mouse is over it", PageText: seen.Cover}
	case !seen.Pressed:
		return &refusal{Kind: failed, Message: "did not get the press, and something else may have: take a snapshot before you try again"}
	case how.opens:
	case !seen.Clicked && how.taps():
		in.call.Note("The element was touched, but got no click event. Check the result.")
	case !seen.Clicked:
		in.call.Note("The element got the press, but the page changed before the release, so it got no click event. Check the result.")
	case found.InvalidForm:
		in.noteInvalidField(ctx, el.doc)
	}
	return nil
}

// guardedPress presses under the guard that aim has set in doc.
func (in Mouse) guardedPress(ctx context.Context, doc *document, at point, how clickOptions) (seen pressResult, err error) {
	if doc.session != in.page.tab.Session() {
		if err := in.enterFrame(ctx, doc, at); err != nil {
			doc.start(context.WithoutCancel(ctx), "release")
			return seen, err
		}
	}
	patience := arrivalWait
	if how.taps() {
		patience = tapWait
	}
	err = doc.witness(ctx, &seen, func() error { return in.pressAt(ctx, at, how) }, patience, "pressResult", how.last)
	in.page.barrier = earlyBarrier{in.call, seen.Barrier}
	if errors.Is(err, errDocumentGone) {
		return pressResult{Pressed: true, Clicked: true}, nil
	}
	return seen, err
}

// enterFrame moves the mouse into a frame of another process. The browser routes the mouse by what it last drew, which
// lags behind a scroll, so a press is safe only after a move has arrived.
func (in Mouse) enterFrame(ctx context.Context, doc *document, at point) error {
	if err := in.moveTo(ctx, at); err != nil {
		return err
	}
	var hovered bool
	if err := doc.call(ctx, &hovered, "hovered"); err != nil || hovered {
		return err
	}
	return &refusal{Kind: retry, Message: "is in a frame that the mouse does not reach"}
}

func (in Mouse) moveTo(ctx context.Context, at point) error {
	target.MarkStarted(in.call)
	return in.page.pointer().move(ctx, at)
}

// pressAt moves, presses and releases. The events go out together: a move alone would wait for the next frame.
func (in Mouse) pressAt(ctx context.Context, at point, how clickOptions) error {
	session := in.page.tab.Session()
	keys, err := in.keyboard().newKeySender(ctx, session, how.modifiers)
	if err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	target.MarkStarted(in.call)
	pointer := in.letGo()
	if pointer.at = at; how.taps() {
		return pointer.tap(ctx, how.delayMs)
	}
	// What goes down must come up, even if a dialog or the deadline ends ctx in between.
	sending := context.WithoutCancel(ctx)
	sent := keys.holdModifiers(sending)
	send := func(event mouseEvent) {
		event.point, event.Modifiers = at, keys.bits
		sent = append(sent, session.Start(sending, dispatchMouseEvent, event))
	}
	send(mouseEvent{Type: "mouseMoved"})
	button := cmp.Or(how.button, "left")
	for count := 1; count == 1 || count == 2 && how.double && err == nil; count++ {
		send(mouseEvent{Type: "mousePressed", Button: button, Buttons: buttonBits[button], ClickCount: count, Force: 0.5})
		if err = holdDown(ctx, sent[len(sent)-1], how.delayMs); errors.Is(ctx.Err(), context.Canceled) && err != nil {
			at = point{-1, -1} // The button comes up away from its element, which so gets no click.
		}
		send(mouseEvent{Type: "mouseReleased", Button: button, ClickCount: count})
	}
	sent = append(sent, keys.releaseModifiers(sending)...)
	return cmp.Or(err, waitAll(ctx, sent))
}

// holdDown keeps a button or a key down for a time that starts when the page has got the press.
func holdDown(ctx context.Context, down *cdp.Pending, delayMs int) error {
	if delayMs == 0 {
		return nil
	}
	if err := down.Wait(ctx, nil); err != nil {
		return err
	}
	return pause(ctx, milliseconds(delayMs))
}

func waitAll(ctx context.Context, sent []*cdp.Pending) error {
	var first error
	for _, pending := range sent {
		first = cmp.Or(first, pending.Wait(ctx, nil))
	}
	return first
}

// ClickCoords clicks a point of the viewport.
func (in Mouse) ClickCoords(ctx context.Context, params action.ClickCoords) error {
	in.watchChooser()
	at, how := point{params.X, params.Y}, clickOptions{button: params.Button, double: params.DoubleClick, delayMs: params.DelayMs}
	screen, err := in.page.expectPointer(ctx, "pointerup", at)
	if err != nil {
		return err
	}
	how.touch = screen.Touch
	return in.confirmPointer(ctx, screen, func() error { return in.pressAt(ctx, at, how) })
}

// screen is the answer of expectPointer in script/arrival.js.
type screen struct {
	doc     *document
	Size    point `json:"size"`
	Touch   bool  `json:"touch"`
	Watched bool  `json:"watched"`
}

// expectPointer checks that points are in the viewport, and has the page listen for a kind of pointer event.
func (p *Page) expectPointer(ctx context.Context, event string, points ...point) (s screen, err error) {
	err = p.readTop(ctx, func(top *document) error {
		s.doc = top
		return top.call(ctx, &s, "expectPointer", append([]point{}, points...), event)
	})
	for _, at := range points {
		if err == nil && (at.X >= s.Size.X || at.Y >= s.Size.Y) {
			err = action.Errorf(action.InvalidRequest, "the point %g,%g is outside the viewport, which is %g by %g CSS pixels: scroll first",
				at.X, at.Y, s.Size.X, s.Size.Y)
		}
	}
	return s, err
}

// confirmPointer sends input, and says so if the event that was expected does not come.
func (in Mouse) confirmPointer(ctx context.Context, s screen, send func() error) error {
	if !s.Watched {
		return send()
	}
	var arrived bool
	err := s.doc.witness(ctx, &arrived, send, arrivalWait, "arrived")
	if err == nil && !arrived {
		in.call.Note("The input was sent, but the page was not seen to get it. Check the result.")
	}
	return ignoreStale(err)
}

// Hover moves the mouse to an element.
func (in Mouse) Hover(ctx context.Context, params action.Hover) error {
	return in.page.withElement(ctx, locator{ref: params.Ref, selector: params.Selector}, func(el element) error {
		remote := el.doc.session != in.page.tab.Session()
		found, err := el.aim(ctx, aimOptions{Guard: remote})
		if err != nil {
			return err
		}
		if !remote {
			return in.moveTo(ctx, found.Point)
		}
		defer el.doc.start(context.WithoutCancel(ctx), "release")
		return in.enterFrame(ctx, el.doc, found.Point)
	})
}

// Scroll turns the wheel over an element, or over the middle of the viewport.
func (in Mouse) Scroll(ctx context.Context, params action.Scroll) error {
	turn := func(doc *document, at point, over any) error {
		var before, after string
		if err := doc.call(ctx, &before, "scrollOffsets", over, false); err != nil {
			return err
		}
		wheel := mouseEvent{Type: "mouseWheel", point: at, DeltaX: &params.DeltaX, DeltaY: &params.DeltaY}
		if err := cmp.Or(in.moveTo(ctx, at), in.page.tab.Session().Call(ctx, dispatchMouseEvent, wheel, nil)); err != nil {
			return err
		}
		if err := doc.call(ctx, &after, "scrollOffsets", over, true); err != nil {
			return ignoreStale(err)
		}
		if after == before {
			in.call.Note("The wheel turned, but nothing there scrolled: it may be at its end.")
		}
		return nil
	}
	if params.Ref == "" && params.Selector == "" {
		v, err := in.page.view(ctx)
		if err != nil {
			return err
		}
		middle := point{v.Visible.Width / 2, v.Visible.Height / 2}
		return turn(in.page.top, middle, middle)
	}
	return in.page.withElement(ctx, locator{ref: params.Ref, selector: params.Selector}, func(el element) error {
		found, err := el.aim(ctx, aimOptions{})
		if err != nil {
			return err
		}
		return markSent(turn(el.doc, found.Point, el.loose()))
	})
}

// ScrollIntoView scrolls an element to the middle of the viewport.
func (in Mouse) ScrollIntoView(ctx context.Context, params action.ScrollIntoView) error {
	return in.page.withElement(ctx, locator{ref: params.Ref, selector: params.Selector}, func(el element) error {
		return in.markUnlessRefused(el.call(ctx, nil, "reveal", false))
	})
}

// Highlight outlines an element for a moment.
func (in Mouse) Highlight(ctx context.Context, params action.Highlight) error {
	return in.page.withElement(ctx, locator{ref: params.Ref}, func(el element) error { return el.call(ctx, nil, "highlight") })
}

// ignoreStale is for a check that follows an action: the action may itself have removed the element or the page.
func ignoreStale(err error) error {
	if isRefusal(err, stale) {
		return nil
	}
	return err
}
