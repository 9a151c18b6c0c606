package browser

import (
	"context"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// listen applies each such event to the browser's state, and wakes whoever waits on it.
func listen[E any](b *Browser, s *cdp.Session, method string, applyLocked func(*E)) {
	cdp.OnAs(s, method, func(event *E) {
		b.locked(func() { applyLocked(event) })
	})
}

// on is listen for an event that is read in cdproto's own type.
func on[E any](b *Browser, s *cdp.Session, event protocol.Event[E], applyLocked func(*E)) {
	listen(b, s, event.Method, applyLocked)
}

// locked changes the state under the lock, and wakes whoever waits on it.
func (b *Browser) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.notifyLocked()
}

// read reads the state under the lock, and wakes nobody.
func read[T any](b *Browser, look func() T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return look()
}

func (b *Browser) notifyLocked() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// forever is later than any deadline.
var forever = time.Now().AddDate(100, 0, 0)

// await waits until holdsLocked is true, or returns the cause of ctx's end.
func (b *Browser) await(ctx context.Context, holdsLocked func() bool) error {
	_, err := b.awaitUntil(ctx, func() time.Time {
		if holdsLocked() {
			return time.Time{}
		}
		return forever
	})
	return err
}

// awaitUntil waits for as long as untilLocked, asked again after each change, names a time in the future.
func (b *Browser) awaitUntil(ctx context.Context, untilLocked func() time.Time) (waited bool, err error) {
	for ; ; waited = true {
		left, changed := b.timeLeft(untilLocked)
		if left <= 0 {
			return waited, nil
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-ctx.Done():
			return true, context.Cause(ctx)
		}
	}
}

func (b *Browser) timeLeft(untilLocked func() time.Time) (left time.Duration, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left = time.Until(untilLocked()); left > 0 && b.changed == nil {
		b.changed = make(chan struct{})
	}
	return left, b.changed
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// keepLast appends to a bounded list, and drops the oldest.
func keepLast[T any](list []T, item T, limit int) []T {
	if len(list) >= limit {
		list = slices.Delete(list, 0, len(list)-limit+1)
	}
	return append(list, item)
}

// clip bounds text from a page, and does not keep the rest of it alive.
func clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
