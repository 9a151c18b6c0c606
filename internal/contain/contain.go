// Package contain keeps a panic to the work in which it happened. Engines, browsers and nodes send what they like, and
// one reply that our code does not expect must not end every session of the process.
//
// Go recovers a panic only in its own goroutine, so each goroutine defers [Panic] or [Into], or runs [Loop].
// tests/layers holds that.
package contain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// ErrPanic is wrapped by the error of work that panicked.
var ErrPanic = errors.New("a fault in sandbox-browser stopped this work")

const restartPause = time.Second

// A page may be able to cause the same panic with each event.
var logging = rate.Sometimes{First: 20, Interval: time.Second}

var logger atomic.Pointer[slog.Logger]

// LogTo takes the place of [slog.Default].
func LogTo(log *slog.Logger) { logger.Store(log) }

// Panic, when deferred, logs a panic and ends it. Each of then is told, to release whoever waits for the work.
func Panic(then ...func(error)) {
	if value := recover(); value != nil {
		err := report(value)
		for _, tell := range then {
			tell(err)
		}
	}
}

// Into is [Panic] for a function whose error is a named result.
func Into(err *error) {
	if value := recover(); value != nil {
		*err = report(value)
	}
}

// Loop runs work that lasts as long as ctx, and begins it again after each panic.
func Loop(ctx context.Context, work func()) {
	for panics(work) {
		select {
		case <-time.After(restartPause):
		case <-ctx.Done():
			return
		}
	}
}

func panics(work func()) (panicked bool) {
	defer Panic(func(error) { panicked = true })
	work()
	return false
}

func report(value any) error {
	logging.Do(func() {
		cmp.Or(logger.Load(), slog.Default()).Error("contained a panic", "panic", fmt.Sprintf("%.300v", value), "stack", string(debug.Stack()))
	})
	return fmt.Errorf("%w (%.300v); the log has the details, for a bug report", ErrPanic, value)
}
