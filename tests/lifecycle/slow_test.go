package lifecycle_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// slowBrowsers are reported ready at once, and take no connection until they have reached an age.
type slowBrowsers struct {
	engine.Engine
	age time.Duration
}

func (e slowBrowsers) Dial(ctx context.Context, c engine.Container, port int) (net.Conn, error) {
	if port != admin.DefaultPort {
		select {
		case <-time.After(e.age - time.Since(c.Created)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return e.Engine.Dial(ctx, c, port)
}

func TestTheStartTimeoutCoversTheFirstConnection(t *testing.T) {
	simulate(t, func(w *world) {
		start := func() error {
			r := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{slowBrowsers{w.engine, 70 * time.Second}} })
			_, err := r.Do(w.Context(), action.Caller{Session: "a"}, action.Request{Params: action.Start{}, TimeoutMs: 120_000})
			return err
		}
		if err := start(); err == nil || !strings.Contains(err.Error(), "autoStartTimeoutMs") {
			w.Fatalf("with the default timeout, the start gave %v", err)
		}
		w.expectOnly()
		w.sandbox.Browser.AutoStartTimeoutMs = 100_000
		w.must(start())
	})
}
