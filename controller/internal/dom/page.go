// Package dom reads the content of a tab, and sends it input: snapshots, refs, text, screenshots, mouse, keys and uploads.
//
// The work is split with the scripts in script/, which run in an isolated world of each frame. They read the DOM and
// decide where to act. This side joins frames, numbers refs, bounds replies and sends real input events.
package dom

import (
	"context"
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Tab is the attached tab that a [Page] drives.
type Tab interface {
	Session() *cdp.Session
	MainFrameID() string
	// FrameSession returns the session of a frame that has a process of its own, and nil for any other.
	FrameSession(ctx context.Context, frameID string) (*cdp.Session, error)
}

// Page drives the content of one tab. Its methods must be called one at a time.
type Page struct {
	// OnControl, if set, is told the role and name of each element that input is about to go to.
	OnControl func(string)

	tab     Tab
	numbers *Refs

	top        *document
	refs       map[int64]element
	frameCount int
	// armed is an upload that waits for a file chooser, and openChooser a chooser that waits for an upload.
	armed       *armedUpload
	openChooser *openedChooser
	// commandKey is the modifier of shortcuts on the browser's platform, once known.
	commandKey string
	mouse      pointer
	barrier    earlyBarrier
	// judgedAt is when a look last told ticks from the effects of actions.
	judgedAt time.Time
}

// New returns the Page of a tab. All pages of one browser share refs.
func New(tab Tab, refs *Refs) *Page {
	return &Page{tab: tab, numbers: refs, refs: map[int64]element{}}
}

const (
	// reportMargin is kept back from a deadline, so that the caller gets the cause and not a bare timeout.
	reportMargin = 150 * time.Millisecond
	firstPause   = 10 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// withElement resolves a locator and calls try with its element, again and again for as long as waiting may help.
// No event says that an element is no longer covered, so this polls. try must have changed nothing when it refuses.
func (p *Page) withElement(ctx context.Context, at locator, try func(element) error) error {
	var last *refusal
	for wait := firstPause; ; wait = min(2*wait, longestPause) {
		began := time.Now()
		el, err := p.locate(ctx, at)
		if err == nil {
			err = try(el)
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			if _, sent := errors.AsType[afterInput](err); !sent && last != nil && errors.Is(err, context.DeadlineExceeded) {
				return last.toError(at)
			}
			return err
		}
		last = refused
		if !refused.isTransient(at) || timeLeft(ctx) < wait+reportMargin+2*time.Since(began) {
			if el.doc != nil {
				el.doc.start(ctx, "restoreScroll")
			}
			return refused.toError(at)
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
}

// afterInput marks a failure that came when input had been sent, so that it is never reported as an earlier refusal.
type afterInput struct{ error }

func (e afterInput) Unwrap() error { return e.error }

func markSent(err error) error {
	if err == nil {
		return nil
	}
	return afterInput{err}
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return cdp.DefaultTimeout
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
