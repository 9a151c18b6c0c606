package browser

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	barrierTimeout      = 3 * time.Second
	frameBarrierTimeout = 500 * time.Millisecond
)

//go:embed script/barrier.js
var barrierScript string

var barrierCall = "(globalThis.barrier = " + barrierScript + ")()"

type contextCreated struct {
	Context struct {
		Name     string `json:"name"`
		UniqueID string `json:"uniqueId"`
		Origin   string `json:"origin"`
		AuxData  struct {
			IsDefault bool             `json:"isDefault"`
			FrameID   protocol.FrameID `json:"frameId"`
		} `json:"auxData"`
	} `json:"context"`
}

// watchWorldsLocked notes our world and the page's own in each frame by their unique ids: the plain ids start again in each new process.
func (a *attachment) watchWorldsLocked(s *cdp.Session) {
	listen(a.tab.browser, s, runtime.ExecutionContextCreated.Method, func(e *contextCreated) {
		if e.Context.Name == worldName {
			a.frameLocked(e.Context.AuxData.FrameID).world = e.Context.UniqueID
		} else if e.Context.AuxData.IsDefault {
			a.frameLocked(e.Context.AuxData.FrameID).own = newMainWorld(s, e.Context.UniqueID, e.Context.Origin)
		}
	})
}

// evaluateIsolated evaluates script in a frame's isolated world, and makes that world if the frame's document has none.
func (a *attachment) evaluateIsolated(ctx context.Context, s *cdp.Session, id protocol.FrameID, script string) (result runtime.EvaluateResult, err error) {
	evaluate := func() error {
		world := read(a.tab.browser, func() string { return a.frameLocked(id).world })
		if world == "" {
			return &cdp.Error{Method: runtime.Evaluate.Method, Message: "Cannot find context"}
		}
		result, err = cdp.Call(ctx, s, runtime.Evaluate, runtime.EvaluateParams{
			Expression: script, UniqueContextID: world, AwaitPromise: new(true), ReturnByValue: new(true),
		})
		return err
	}
	if err := evaluate(); !dom.NeverRan(err) {
		return result, err
	}
	if err := cdp.Run(ctx, s, cdppage.CreateIsolatedWorld, cdppage.CreateIsolatedWorldParams{FrameID: id, WorldName: worldName}); err != nil {
		return result, err
	}
	err = evaluate()
	return result, err
}

// barrier returns once the page has run what the action queued, and so has announced what it started: the answer to an
// input event travels apart from those announcements. It reports whether the main frame answered.
func (r settler) barrier(ctx context.Context) bool { return r.barrierGiven(ctx, nil) }

// barrierGiven is barrier, where the main frame may have given its answer already.
func (r settler) barrierGiven(ctx context.Context, given []byte) bool {
	ctx, cancel := context.WithTimeout(ctx, barrierTimeout)
	defer cancel()
	var frames sync.WaitGroup
	defer frames.Wait()
	for id, f := range read(r.browser, func() map[protocol.FrameID]*remoteFrame { return maps.Clone(r.attachment.remote) }) {
		frames.Go(func() {
			defer contain.Panic()
			r.frameBarrier(ctx, id, f)
		})
	}
	var err error
	if given == nil {
		var answer runtime.EvaluateResult
		if answer, err = r.attachment.evaluateIsolated(ctx, r.attachment.session, r.attachment.mainFrameID(), barrierCall); err == nil && answer.Result != nil {
			given = answer.Result.Value
		}
	}
	var page struct {
		Closing bool        `json:"closing"`
		Timers  []pageTimer `json:"timers"`
	}
	if given != nil && cdp.Decode(given, &page) == nil {
		r.barrierAt = time.Now()
	}
	if r.timers = page.Timers; page.Closing {
		_ = r.browser.await(ctx, func() bool { return r.tab.closed })
	}
	return !errors.Is(err, context.DeadlineExceeded)
}

// pageTimer is a timer that has yet to fire.
type pageTimer struct {
	AgeMs   float64 `json:"age"`
	DelayMs float64 `json:"delay"`
	LeftMs  float64 `json:"left"`
}

// ownTimers are those that the page has set since the run began. Ages count back from when the answer came, because the
// question may have waited long for a busy page.
func (r *run) ownTimers() []pageTimer {
	runAgeMs := float64(r.barrierAt.Sub(r.began).Milliseconds() + 1)
	return slices.DeleteFunc(slices.Clone(r.timers), func(t pageTimer) bool { return r.began.IsZero() || t.AgeMs > runAgeMs })
}

// frameBarrier gives a frame of another site, which is often an advertisement, little time.
func (r settler) frameBarrier(outer context.Context, id protocol.FrameID, f *remoteFrame) {
	if missedBarrier := read(r.browser, func() *cdp.Pending { return f.missedBarrier }); missedBarrier != nil && !isAnswered(missedBarrier) {
		return
	}
	ctx, cancel := context.WithTimeout(outer, frameBarrierTimeout)
	defer cancel()
	if _, err := r.attachment.evaluateIsolated(ctx, f.session, id, barrierCall); errors.Is(err, context.DeadlineExceeded) {
		r.browser.locked(func() { f.missedBarrier = f.session.Start(r.browser.life, runtime.Evaluate.Method, noopScript) })
	}
}

// noopScript is answered when a renderer has time.
var noopScript = runtime.EvaluateParams{Expression: "0"}

func isAnswered(p *cdp.Pending) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}
