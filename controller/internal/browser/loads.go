package browser

import (
	"context"
	"slices"
	"time"
)

// loadTimeout is how long a picture waits for one request.
const loadTimeout = 2 * time.Second

// drawnTypes are the kinds of request whose answer may change what is drawn.
var drawnTypes = []string{"document", "fetch", "xhr", "image", "font", "script", "stylesheet"}

// AwaitLoads is a [dom.AwaitLoads].
func (r Page) AwaitLoads(ctx context.Context, since time.Time) (waited, open bool) {
	waited, _ = r.browser.awaitUntil(ctx, func() (until time.Time) { // The caller's next command meets a context that has ended.
		open = false
		for _, q := range r.attachment.inFlight {
			if q.Timestamp.After(since) && slices.Contains(drawnTypes, q.ResourceType) {
				open, until = true, later(until, q.Timestamp.Add(loadTimeout))
			}
		}
		return until
	})
	return waited, open
}
