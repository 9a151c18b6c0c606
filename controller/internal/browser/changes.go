package browser

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

// A model's turn takes seconds, so its result waits a little longer than another's, and then tells what has changed.
const (
	// A timer with a longer delay is seldom a part of the action. After typing, pages wait longer on purpose.
	awaitedTimer, awaitedTimerAfterTyping = 400 * time.Millisecond, 800 * time.Millisecond
	// timersTimeout and requestsTimeout bound the whole of each wait.
	timersTimeout, requestsTimeout = 1500 * time.Millisecond, 3 * time.Second
	submissionsTimeout             = 6 * time.Second
	// timeoutWithChanges replaces a shorter default, but only for the wait and the reading that follow the action.
	timeoutWithChanges = 20 * time.Second
	emptyTimeout       = 4 * time.Second
	readingTimeout     = 10 * time.Second
	maxRestRounds      = 100
)

// tellingChanges is the mode that a run takes on for that.
var tellingChanges = Mode{onTab: true, takesTurn: true, needsRenderer: true, readsPage: true, settles: true}

// Reader is the record of what the caller has been told of the tab.
func (r Page) Reader() *dom.Reader {
	return r.attachment.readers.Of(r.caller.key(), r.Content(), read(r.browser, func() time.Time { return r.tab.logs.lastActionAt }))
}

// tellsChanges reports whether the run's reply is to have them. A batch tells those of all its steps.
func (r *run) tellsChanges() bool {
	_, waits := r.Call.Request.Params.(action.Wait)
	return r.Call.Request.ForModel && r.Call.Batch == nil && (r.mode.settles || r.mode == Batching || waits)
}

// noteBeforeAction lets the changes begin with the action, if no earlier result has shown the page.
func (r runner) noteBeforeAction(ctx context.Context) {
	if r.Call.Request.ForModel && r.hasTurn && r.mode.settles && !r.mode.leaves && !r.followsStep {
		r.pageView().Reader().BeforeAction(ctx)
	}
}

// tellChanges fails only for a navigation that is refused: an action is not undone by a page that cannot be read.
func (r runner) tellChanges(outer context.Context, reply action.Reply) error {
	about, ok := reply.(interface{ Page() *action.PageReply })
	loaded, isLoad := reply.(*action.NavigateReply)
	if !ok || isLoad && (loaded.Download != nil || loaded.Snapshot != "") {
		return nil
	}
	if !r.hasTurn {
		if r.takeTurn(outer) != nil {
			return nil
		}
		defer r.endTurn()
	}
	original := r.mode
	defer r.browser.locked(func() { r.mode = original })
	if read(r.browser, func() bool {
		r.mode = tellingChanges
		isHung := r.tab.unresponsive && r.barrierAt.IsZero() && original != Waiting
		return r.blockerLocked() != nil || isHung || r.attachment.main.phase == started || r.tab.url == blankURL && isLoad
	}) {
		return nil
	}
	ctx, cancel := WithMargin(outer)
	defer cancel()
	cause := causeOf(r.Call.Request)
	cause.Began, cause.Loads = r.began, isLoad
	changes, atRest, err := r.readChanges(ctx, cause)
	if errors.Is(err, action.NavigationBlocked) && action.AsError(err).Outcome == action.Ran {
		return err
	}
	if err != nil {
		if read(r.browser, r.blockerLocked) == nil { // The reply tells of a dialog, or of the tab's end.
			r.Call.Note("The page could not be read yet; take a snapshot.")
		}
		return nil
	}

	page := about.Page()
	page.StillChanging = !atRest || changes.Text == "" && !changes.Entered && r.hasTimers()
	_, opens := r.Call.Request.Params.(action.Open)
	switch _, isScript := reply.(*action.EvaluateReply); {
	case isLoad && changes.Whole && !opens:
		loaded.Snapshot = changes.Text
	case isScript && changes.Text == "": // It most likely only read.
		page.StillChanging = false
	default:
		page.Changes = changes
	}
	return nil
}

// readChanges waits for the page to rest. A new one that shows nothing, or only the frame round its main content, is
// most likely an application that is still starting.
func (r runner) readChanges(ctx context.Context, cause dom.Cause) (changes *action.Changes, atRest bool, err error) {
	var giveUp time.Time
	for {
		if atRest, err = r.settler().awaitRest(ctx, cause.Entered != nil || cause.MovesFocus); err != nil {
			return nil, false, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(min(emptyTimeout, r.Timeout/3))
		}
		mayWait := time.Now().Before(giveUp) && read(r.browser, func() bool {
			return !r.attachment.document.committedAt.Before(r.began) && r.tab.url != blankURL
		})
		if !mayWait || !r.mainIsEmpty(ctx) {
			if changes, err = r.compare(ctx, cause); err != nil || !mayWait || changes.Text != emptySnapshot {
				return changes, atRest, err
			}
		}
		again := time.Now().Add(longestPollInterval)
		if _, err := r.browser.awaitUntil(ctx, func() time.Time { return again }); err != nil {
			return nil, false, err
		}
	}
}

func (r runner) mainIsEmpty(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	return r.pageView().Content().MainIsEmpty(ctx)
}

func (r runner) compare(ctx context.Context, cause dom.Cause) (changes *action.Changes, err error) {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	if err := r.checkReadable(ctx); err != nil {
		return nil, err
	}
	if err := r.pageView().conceal(ctx); err != nil {
		return nil, err
	}
	if changes, err = r.pageView().Reader().Changes(ctx, cause); err != nil {
		return nil, err
	}
	return changes, r.checkReadable(ctx) // The page may have left for somewhere else meanwhile.
}

func (r *run) hasTimers() bool {
	return slices.ContainsFunc(r.ownTimers(), func(t pageTimer) bool { return t.DelayMs > 0 })
}

// awaitRest waits for the timers, frames and animations that the action began, and for its servers' slower answers.
func (r settler) awaitRest(outer context.Context, typed bool) (atRest bool, err error) {
	longest := awaitedTimer
	if typed {
		longest = awaitedTimerAfterTyping
	}
	// A half of the time is kept for reading the page.
	deadline, _ := outer.Deadline()
	ctx, cancel := context.WithTimeout(outer, time.Until(deadline)/2)
	defer cancel()
	began, spentOnTimers := time.Now(), time.Duration(0)
	for range maxRestRounds {
		var left time.Duration
		for _, t := range r.ownTimers() {
			if time.Duration(t.DelayMs)*time.Millisecond <= longest {
				left = max(left, time.Duration(t.LeftMs+1)*time.Millisecond)
			}
		}
		if spentOnTimers += left; spentOnTimers > timersTimeout || ctx.Err() != nil {
			return false, nil
		}
		due := r.barrierAt.Add(left)
		var unanswered bool
		waited, _ := r.browser.awaitUntil(ctx, func() time.Time {
			until := later(due, earlier(r.attachment.socketsUntilLocked(r.began), began.Add(requestsTimeout)))
			unanswered = false
			for _, q := range r.attachment.inFlight {
				if q.awaited && q.answeredAt.IsZero() && q.Timestamp.After(r.began) && r.barrierAt.After(r.began) && !q.continuesPoll(r.began) {
					if unanswered, until = true, later(until, began.Add(requestsTimeout)); q.Method != http.MethodGet {
						until = later(until, began.Add(submissionsTimeout))
					}
				}
			}
			return until
		})
		if !waited && left == 0 {
			return !unanswered, nil
		}
		if err := r.awaitEffects(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}

// causeOf says what to expect of an action.
func causeOf(request action.Request) (cause dom.Cause) {
	switch p := request.Params.(type) {
	case action.Type:
		cause.Entered = []string{p.Text}
	case action.Select:
		cause.Entered = p.Values
	case action.Fill:
		for _, field := range p.Fields {
			cause.Entered = append(cause.Entered, field.Value)
		}
	case action.Press:
		cause.MovesFocus = true
	case action.Drag, action.Pointer:
		cause.MovesThings = true
	case action.Hover:
		cause.Unseen = true
	case action.Batch:
		for _, step := range p.Actions {
			of := causeOf(action.Request(step))
			cause = dom.Cause{
				Entered: append(cause.Entered, of.Entered...), MovesFocus: of.MovesFocus,
				MovesThings: cause.MovesThings || of.MovesThings, Unseen: cause.Unseen || of.Unseen,
			}
		}
	}
	return cause
}
