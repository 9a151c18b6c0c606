package sandbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// workers runs the work that outlasts a call, until the target closes.
type workers struct {
	ctx     context.Context
	cancel  context.CancelFunc
	flights singleflight.Group

	// mu keeps work from beginning once stop is waiting.
	mu      sync.Mutex
	running sync.WaitGroup
}

func newWorkers() *workers {
	w := &workers{}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// spawn reports false if it is too late to begin.
func (w *workers) spawn(work func(context.Context)) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return false
	}
	w.running.Go(func() {
		defer contain.Panic()
		work(w.ctx)
	})
	return true
}

// loop is spawn for work that must go on until the target closes.
func (w *workers) loop(work func(context.Context)) {
	w.spawn(func(ctx context.Context) { contain.Loop(ctx, func() { work(ctx) }) })
}

// share runs work once for all who ask with this key at the same time. It goes on when they give up, with the values
// of the first one's context, so that what it logs names that caller.
func (w *workers) share(ctx context.Context, key string, work func(context.Context) (*instance, error)) (*instance, error) {
	done := w.flights.DoChan(key, func() (inst any, err error) {
		defer contain.Into(&err)
		shared, finish := context.WithCancel(context.WithoutCancel(ctx))
		defer finish()
		defer context.AfterFunc(w.ctx, finish)()
		ended := make(chan struct{})
		defer close(ended)
		if !w.spawn(func(context.Context) { <-ended }) {
			return nil, errClosed
		}
		return work(shared)
	})
	select {
	case result := <-done:
		inst, _ := result.Val.(*instance) // An error may come with none.
		return inst, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// stop cancels all work, and waits for it.
func (w *workers) stop() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.running.Wait()
}

// wakeup asks a loop to run again. Several requests before it does count as one.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) send() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Limits for forEach and mapEach.
const (
	// engineConcurrency spares the engine a burst of requests.
	engineConcurrency = 16
	// unlimited is for requests to the sandboxes themselves: under a limit, paused ones would keep the others waiting.
	unlimited = -1
)

// mapEach works on up to limit items at a time. It returns their results in order, and all their errors.
func mapEach[T, R any](items []T, limit int, work func(T) (R, error)) ([]R, error) {
	results, failures := make([]R, len(items)), make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			defer contain.Into(&failures[i])
			results[i], failures[i] = work(item)
			return nil
		})
	}
	_ = group.Wait() // It would give only the first error.
	return results, errors.Join(failures...)
}

func forEach[T any](items []T, limit int, work func(T) error) error {
	_, err := mapEach(items, limit, func(item T) (struct{}, error) { return struct{}{}, work(item) })
	return err
}
