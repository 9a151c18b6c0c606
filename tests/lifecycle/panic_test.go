package lifecycle_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// brittle is an engine that cannot read the replies to one of its methods.
type brittle struct {
	engine.Engine
	method string
	mended atomic.Bool
	panics atomic.Int32
}

func (b *brittle) read(method string) {
	if method == b.method && !b.mended.Load() {
		b.panics.Add(1)
		panic("an odd reply to " + method)
	}
}

func (b *brittle) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	b.read("Create")
	return b.Engine.Create(ctx, spec)
}

func (b *brittle) List(ctx context.Context, labels map[string]string) ([]engine.Container, error) {
	b.read("List")
	return b.Engine.List(ctx, labels)
}

func (b *brittle) Wait(ctx context.Context, c engine.Container, state engine.State) (engine.Container, error) {
	b.read("Wait")
	return b.Engine.Wait(ctx, c, state)
}

func (b *brittle) Dial(ctx context.Context, c engine.Container, port int) (net.Conn, error) {
	b.read("Dial")
	return b.Engine.Dial(ctx, c, port)
}

func (b *brittle) Remove(ctx context.Context, c engine.Container) error {
	b.read("Remove")
	return b.Engine.Remove(ctx, c)
}

func (b *brittle) Image(ctx context.Context, ref string) (engine.Image, error) {
	b.read("Image")
	return b.Engine.Image(ctx, ref)
}

func (b *brittle) Secrets(ctx context.Context, c engine.Container) (map[string]string, error) {
	b.read("Secrets")
	return b.Engine.Secrets(ctx, c)
}

func TestAPanicOverAnEnginesReplyEndsOnlyThatWork(t *testing.T) {
	for _, method := range []string{"Create", "List", "Wait", "Dial", "Remove", "Image", "Secrets"} {
		t.Run(method, func(t *testing.T) {
			simulate(t, func(w *world) {
				earlier := w.newReplica()
				earlier.start("adopted")
				w.must(earlier.Close())
				w.sandbox.Browser.WarmPool = 1
				e := &brittle{Engine: w.engine, method: method}
				r := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{e} })
				for _, session := range []string{"adopted", "new"} {
					for _, params := range []action.Params{action.Start{}, action.Stop{}} {
						_, _ = r.try(session, params) // It may fail, but it must return.
					}
				}
				w.pass(3 * time.Minute)
				if e.panics.Load() == 0 {
					t.Fatal("the method was never called")
				}

				e.mended.Store(true)
				w.pass(3 * time.Minute)
				r.start("adopted")
				r.start("new")
				w.pass(3 * time.Minute)
				if names := w.names(); len(names) != 3 {
					t.Errorf("want two sessions and a pool of one, got %q", names)
				}
			})
		})
	}
}

func TestAPanicInACallIsItsFailure(t *testing.T) {
	simulate(t, func(w *world) {
		r := w.newReplica(func(o *controller.Options) {
			o.Stages = []controller.Stage{func(next controller.Handler) controller.Handler {
				return func(ctx context.Context, call *controller.Call) (action.Reply, error) {
					if call.Caller.Session == "odd" {
						panic("an odd reply")
					}
					return next(ctx, call)
				}
			}}
		})
		r.expectFailure("odd", action.Failed, false)
		r.start("other")
	})
}
