package browser

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// An action waits for what it set off by events alone. These bound the wait for something that never ends.
const (
	fetchTimeout = time.Second
	// A body that the page does not read never finishes.
	bodyTimeout  = 100 * time.Millisecond
	popupTimeout = 3 * time.Second

	maxSettleRounds = 10
	maxFetchRounds  = 2
)

// settler waits for the effects of an action.
type settler struct{ *run }

// awaitEffects waits for what an action on the page set off. It fails only if that was a navigation that the policy
// refused, or if the run was interrupted.
func (r settler) awaitEffects(ctx context.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	failure := r.navigation().failure(ctx)
	switch {
	case failure == nil:
	case failure.Code == action.NavigationBlocked:
		failure.Message = "the action ran, but the navigation that it started was refused: " + failure.Message
		return failure.WithOutcome(action.Ran)
	default:
		r.Call.Note("The action ran, but %s", failure.Message)
	}
	return nil
}

// settle returns when the tab is at rest, or shortly before the deadline, with a note of what is still going on.
func (r settler) settle(outer context.Context) error {
	ctx, cancel := WithMargin(outer)
	defer cancel()
	responsive := true
	for round, fetchRounds := 0, 0; round < maxSettleRounds && ctx.Err() == nil; round++ {
		// What ends while the barrier is out needs no wait, but its handlers may run behind that barrier, and need another.
		askedAt := time.Now()
		var given []byte
		if r.mode.takesTurn {
			if given = r.attachment.content.TakeBarrier(r.Call); given != nil {
				askedAt = r.began
			}
		}
		responsive = r.barrierGiven(ctx, given)
		waited, _ := r.browser.awaitUntil(ctx, r.busyUntilLocked)
		waited = waited || read(r.browser, func() bool { return r.loadedSinceLocked(askedAt) || r.attachment.answeredAt.After(askedAt) })
		if !waited && fetchRounds < maxFetchRounds {
			// A page often asks its server first, and navigates or draws when it has the answer.
			sentBy := time.Now()
			waited, _ = r.browser.awaitUntil(ctx, func() time.Time { return r.fetchingUntilLocked(sentBy) })
			waited = waited || read(r.browser, func() bool { return r.attachment.fetchedAt.After(askedAt) })
			fetchRounds++
		}
		if !waited {
			break
		}
	}
	if responsive && ctx.Err() == nil {
		r.dismissHiddenPrompt(ctx)
	}
	if outer.Err() != nil && !errors.Is(context.Cause(outer), context.DeadlineExceeded) {
		return context.Cause(outer)
	}
	if err := r.attachment.session.Err(); err != nil {
		return err
	}
	r.noteStillLoading(responsive)
	return nil
}

// WithMargin ends a little before ctx does, which leaves time to reply.
func WithMargin(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, 300*time.Millisecond)))
}

func (r settler) noteStillLoading(responsive bool) {
	r.browser.locked(func() {
		switch main := r.attachment.main; {
		case main.phase == started:
			r.Call.Note("A navigation is still waiting for its server. The next action waits for it.")
		case main.phase >= committed && main.since.After(r.began):
			r.Call.Note("The page is still loading. If something is missing, wait for it.")
		case !responsive:
			r.tab.unresponsive = true
			r.Call.Note("The page is busy and has not answered since, so what followed is not known yet.")
		}
	})
}

// busyUntilLocked is how long the navigations, tabs and downloads that began with this run are still worth waiting for.
func (r settler) busyUntilLocked() time.Time {
	a := r.attachment
	until := later(a.newTabDeadline, a.downloadDeadline)
	if a.main.since.After(r.began) {
		until = later(until, a.main.deadline())
	}
	// The frames of a new page are part of its load.
	if a.document.committedAt.Before(r.began) {
		for _, f := range a.frames {
			if f.askedAt.After(r.began) {
				until = later(until, earlier(f.deadline(), f.askedAt.Add(subframeTimeout)))
			}
		}
	}
	for _, t := range r.tab.newTabs {
		if popup := t.attachment; popup != nil && popup.main.phase != parsed && t.dialogs.open == nil {
			until = later(until, earlier(popup.main.deadline(), t.openedAt.Add(popupTimeout)))
			until = later(until, popup.downloadDeadline)
		}
	}
	return until
}

// loadedSinceLocked reports whether a navigation that this run waits for has got further since then.
func (r settler) loadedSinceLocked(then time.Time) bool {
	for _, f := range r.attachment.frames {
		if f.askedAt.After(r.began) && f.since.After(then) {
			return true
		}
	}
	return r.attachment.main.since.After(then)
}

func (r settler) fetchingUntilLocked(sentBy time.Time) (until time.Time) {
	for _, q := range r.attachment.inFlight {
		if !q.awaited || q.Timestamp.Before(r.began) || q.Timestamp.After(sentBy) {
			continue
		}
		switch timeout := q.Timestamp.Add(fetchTimeout); {
		case q.answeredAt.IsZero():
			until = later(until, timeout)
		case q.Status != http.StatusNoContent && !q.isEmpty:
			until = later(until, earlier(timeout, q.answeredAt.Add(bodyTimeout)))
		}
	}
	return until
}
