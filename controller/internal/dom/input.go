package dom

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// Input is the state of one input action. It marks its call as started with the first event that it sends, so a
// failure before that, such as a stale ref or a covered element, leaves the call not run.
type Input struct {
	// Changed lists the fields that do not hold what was entered. It is complete after Finish.
	Changed []action.ChangedValue
	// Shortcut is set by a key that asks for a navigation, which is left to the caller.
	Shortcut Shortcut

	page    *Page
	call    *target.Call
	pending []func(context.Context)
}

// Each exported method of these is an input action.
type (
	// Mouse points, presses and scrolls.
	Mouse struct{ *Input }
	// Keyboard sends keys and text to whatever has the focus.
	Keyboard struct{ *Input }
	// Form gives values to fields, each in the way that its kind needs.
	Form struct{ *Input }
)

// Input begins an input action.
func (p *Page) Input(call *target.Call) *Input { return &Input{page: p, call: call} }

func (in *Input) mouse() Mouse       { return Mouse{in} }
func (in *Input) keyboard() Keyboard { return Keyboard{in} }

// Finish reads back what the action changed. It must be called, after a failure too, and best once the page has
// settled: what it waits for then shares that round trip.
func (in *Input) Finish(ctx context.Context) {
	for _, finish := range in.pending {
		finish(ctx)
	}
	in.pending = nil
}

// markUnlessRefused marks the call as started, given the result of a script that either refuses or changes the page.
func (in *Input) markUnlessRefused(err error) error {
	if _, refused := errors.AsType[*refusal](err); !refused {
		target.MarkStarted(in.call)
	}
	return err
}

// arrivalWait is how long a listener may stay silent after the browser has handled an input.
const arrivalWait = 30 * time.Millisecond

// witness sends input, and returns the answer of a script call that waits for that input to arrive. The question goes
// first, so that both share one round trip, and because the browser holds back later ones once a navigation has begun.
func (d *document) witness(ctx context.Context, result any, send func() error, patience time.Duration, name string, args ...any) error {
	pending := d.start(ctx, name, args...)
	if err := send(); err != nil {
		d.start(context.WithoutCancel(ctx), "abandon")
		return err
	}
	select {
	case <-pending.Done():
	case <-time.After(patience):
		d.start(ctx, "release")
	}
	return d.finish(ctx, pending, result)
}

// earlyBarrier is the page's answer to the barrier that follows a call, if it came along with the call's last input.
type earlyBarrier struct {
	call   *target.Call
	answer json.RawMessage
}

// TakeBarrier returns that answer once, or nil. p may be nil.
func (p *Page) TakeBarrier(call *target.Call) []byte {
	if p == nil {
		return nil
	}
	early := p.barrier
	if p.barrier = (earlyBarrier{}); early.call != call {
		return nil
	}
	return early.answer
}
