package sandbox

import (
	"context"
	"errors"
	"sync"
	"time"
)

// signal wakes the reader of a channel of capacity one, without waiting.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// forEach works on a few items at a time, and returns when all are done.
func forEach[T any](items []T, work func(T)) {
	var all sync.WaitGroup
	turns := make(chan struct{}, 16)
	for _, item := range items {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			work(item)
		})
	}
	all.Wait()
}

// forEachErr is forEach for work that can fail.
func forEachErr[T any](items []T, work func(T) error) error {
	var (
		mu       sync.Mutex
		failures []error
	)
	forEach(items, func(item T) {
		err := work(item)
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, err)
	})
	return errors.Join(failures...)
}
