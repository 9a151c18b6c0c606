package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func TestFirstCallsOnTwoReplicasMakeOneSandboxAndStopRemovesIt(t *testing.T) {
	simulate(t, func(w *world) {
		var calls sync.WaitGroup
		replicas := []replica{w.newReplica(), w.newReplica()}
		for i := range 20 {
			calls.Go(func() {
				if _, err := replicas[i%2].try("a", action.Start{}); err != nil {
					w.Error(err)
				}
			})
		}
		calls.Wait()
		w.expectOnly(replicas[0].start("a"))
		replicas[0].do("a", action.Stop{})
		w.expectOnly()
		replicas[0].expectNote("a", "")
	})
}

func TestANewControllerAdoptsItsOwnersSandboxes(t *testing.T) {
	simulate(t, func(w *world) {
		first := w.newReplica()
		name, made := first.start("a"), w.containers()[0].ID
		w.must(first.Close())
		if w.newReplica().start("a") != name || w.containers()[0].ID != made {
			w.Fatal("the sandbox was replaced")
		}
		w.settings.Service.Owner = "another"
		if w.newReplica().start("a") == name {
			w.Fatal("another owner took it")
		}
	})
}

func TestThePoolServesRefillsAndIsRemovedOnClose(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.WarmPool = 2
		r := w.newReplica()
		w.pass(10 * time.Second)
		warm := w.names()
		w.pass(15 * time.Minute) // Three times their lease.
		w.expectOnly(warm...)
		taken := r.start("a")
		if w.pass(time.Minute); len(warm) != 2 || !slices.Contains(warm, taken) || len(w.names()) != 3 {
			w.Fatalf("the pool was %q, the session got %s, and now there are %q", warm, taken, w.names())
		}
		w.must(r.Close())
		w.expectOnly(taken)
	})
}

func TestASpareIsStartedOnlyWhileSessionsKeepComing(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.WarmPool = config.Default().Agents.Defaults.Sandbox.Browser.WarmPool
		r := w.newReplica()
		first := r.start("a")
		w.pass(2 * time.Minute)
		w.expectOnly(first)

		second := r.start("b")
		w.newReplica() // It has seen no session, and must leave the spare alone.
		w.pass(2 * time.Minute)
		before := w.names()
		third := r.start("c")
		if w.pass(time.Minute); len(before) != 3 || !slices.Contains(before, third) || len(w.names()) != 4 {
			w.Fatalf("there were %q, the third session got %s, and now there are %q", before, third, w.names())
		}
		w.pass(6 * time.Minute)
		w.expectOnly(first, second, third)

		r.start("d")
		r.start("e")
		_, err := r.Do(w.Context(), action.Caller{Operator: true}, action.Request{Params: action.RemoveSandbox{All: true}})
		w.must(err)
		w.pass(time.Minute)
		w.expectOnly()
	})
}

func TestIdleAndOldSandboxesArePruned(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Prune.IdleHours, w.sandbox.Prune.MaxAgeDays = 0.25, 1.0/24
		r := w.newReplica()
		r.start("idle")
		busy := r.start("busy")
		for range 5 {
			w.pass(10 * time.Minute)
			r.expectNote("busy", "")
		}
		w.expectOnly(busy)
		w.pass(12 * time.Minute)
		w.expectOnly()
		r.expectNote("idle", "was pruned as idle")
		r.expectNote("busy", "older than prune.maxAgeDays")
	})
}

func TestANewImageReplacesASandboxOnlyWhenItIsIdle(t *testing.T) {
	simulate(t, func(w *world) {
		r := w.newReplica()
		name := r.start("a")
		w.engine.BuildImage(w.sandbox.Browser.Image)
		w.pass(2 * time.Minute)
		w.expectOnly(name)
		r.expectNote("a", "image or settings have changed")
		w.pass(7 * time.Minute)
		w.expectOnly()
		r.expectNote("a", "was replaced")
	})
}

func TestALostSandboxIsReplacedAndTheResultSaysWhy(t *testing.T) {
	for why, lose := range map[string]func(*world, engine.Container){
		"was killed": func(w *world, c engine.Container) { w.must(w.engine.Kill(c.Name, engine.Exit{Code: 137})) },
		"ran out of memory": func(w *world, c engine.Container) {
			w.must(w.engine.Kill(c.Name, engine.Exit{Code: 137, OutOfMemory: true}))
		},
		"was removed":       func(w *world, c engine.Container) { w.must(w.engine.Remove(w.Context(), c)) },
		"stopped answering": func(w *world, c engine.Container) { w.pause(c.Name) },
	} {
		simulate(t, func(w *world) {
			r := w.newReplica()
			r.start("a")
			w.pass(10 * time.Second)
			lost := w.containers()[0]
			lose(w, lost)
			r.expectNote("a", why)
			r.expectNote("a", "")
			if now := w.containers(); len(now) != 1 || now[0].ID == lost.ID {
				w.Fatalf("%s: the sandboxes are %+v", why, now)
			}
		})
	}
}

func TestTheLimitEvictsThePoolButNoSession(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.MaxSandboxes, w.sandbox.Browser.WarmPool = 2, 2
		r := w.newReplica()
		w.pass(time.Second)
		w.engine.BuildImage(w.sandbox.Browser.Image) // So that the pool can serve nobody.
		a, b := r.start("a"), r.start("b")
		r.expectFailure("c", action.Exhausted, true)
		w.expectOnly(a, b)
		r.do("a", action.Stop{})
		w.expectOnly(b, r.start("c"))
	})
}

func TestALastingProfileOutlivesStopButNotReset(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.Persist = true
		r := w.newReplica()
		r.start("a")
		for want, params := range slices.Backward([]action.Params{action.ResetProfile{}, action.Stop{}}) {
			_, err := r.Do(w.Context(), action.Caller{Session: "a", Operator: true}, action.Request{Params: params})
			w.must(err)
			if volumes, _ := w.engine.Volumes(w.Context(), nil); len(volumes) != want {
				w.Fatalf("after %T the volumes are %+v", params, volumes)
			}
		}
	})
}

func TestShutdownRemovesWhatThisControllerUsedAndNothingElse(t *testing.T) {
	simulate(t, func(w *world) {
		leaving, staying := w.newReplica(), w.newReplica()
		leaving.start("started here")
		staying.start("used here")
		leaving.do("used here", action.Tabs{})
		untouched, lookedAt := staying.start("untouched"), staying.start("looked at")
		leaving.do("looked at", action.Status{})
		w.pass(2 * time.Minute) // Each has adopted them all.
		w.must(leaving.Shutdown(w.Context()))
		w.expectOnly(untouched, lookedAt)
		staying.expectNote("untouched", "")
	})
}

// ownEngine is an embedder's. It counts its lists, can be away, and can list nothing until it has created, as in a race.
type ownEngine struct {
	engine.Engine
	lists        atomic.Int64
	away, behind atomic.Bool
}

func (e *ownEngine) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	e.behind.Store(false)
	return e.Engine.Create(ctx, spec)
}

func (*ownEngine) Name() string { return "firecracker" }

func (e *ownEngine) List(ctx context.Context, labels map[string]string) ([]engine.Container, error) {
	if e.lists.Add(1); e.behind.Load() {
		return nil, nil
	}
	if e.away.Load() {
		return nil, fmt.Errorf("%w: it is restarting", engine.ErrUnavailable)
	}
	return e.Engine.List(ctx, labels)
}

func TestAnEngineIsChosenByItsOwnName(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.Engine = "firecracker"
		r := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{&ownEngine{Engine: w.engine}} })
		w.expectOnly(r.start("a"))

		w.sandbox.Browser.Engine = "firecraker"
		_, err := controller.New(controller.Options{Settings: w.settings})
		for _, err := range []error{err, r.Reconfigure(w.settings)} {
			if err == nil || !strings.Contains(err.Error(), `browser.engine: is "firecraker"; it must be one of`) {
				w.Errorf("a misspelt name gave %v", err)
			}
		}
	})
}

func TestTheLaterOfTwoSandboxesForOneScopeGivesWay(t *testing.T) {
	simulate(t, func(w *world) {
		w.sandbox.Browser.Engine, w.sandbox.Browser.WarmPool = "firecracker", 1
		early := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{&ownEngine{Engine: w.engine}} })
		w.pass(time.Second)
		fromPool := early.start("a")

		own := &ownEngine{Engine: w.engine}
		w.sandbox.Browser.WarmPool = 0
		late := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{own} })
		w.pass(time.Millisecond)
		own.behind.Store(true)
		w.expectOnly(late.start("a"))
		w.expectOnly(fromPool)

		before := own.lists.Load()
		late.expectNote("a", "")
		late.do("a", action.Status{})
		if asked := own.lists.Load() - before; asked != 0 {
			w.Errorf("actions on a running sandbox asked the engine %d times", asked)
		}
	})
}

func TestAnErrorSaysWhetherItMayPass(t *testing.T) {
	simulate(t, func(w *world) {
		own := &ownEngine{Engine: w.engine}
		w.sandbox.Browser.Engine, w.sandbox.Browser.Image = "firecracker", "unbuilt"
		r := w.newReplica(func(o *controller.Options) { o.Engines = []engine.Engine{own} })
		r.expectFailure("a", action.Unavailable, false)
		w.engine.BuildImage("unbuilt")
		own.away.Store(true)
		r.expectFailure("a", action.Unavailable, true)
		own.away.Store(false)
		r.start("a")
	})
}

func TestTheLogNamesTheCallerWhoCausedAStartOrARemoval(t *testing.T) {
	simulate(t, func(w *world) {
		var log strings.Builder
		r := w.newReplica(func(o *controller.Options) { o.Log = slog.New(slog.NewTextHandler(&log, nil)) })
		r.start("alice")
		r.do("alice", action.Stop{})
		w.must(r.Close())
		for _, message := range []string{"sandbox started", "sandbox removed"} {
			_, rest, _ := strings.Cut(log.String(), message)
			if line, _, _ := strings.Cut(rest, "\n"); !strings.Contains(line, "session=alice") {
				w.Errorf("%q names no caller in:\n%s", message, &log)
			}
		}
	})
}

func TestTheInMemoryEngineShowsNoPageAndDownloadsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		r := w.newReplica()
		if _, err := r.try("a", action.Open{URL: "about:blank"}); err == nil || !strings.Contains(err.Error(), "has no pages") {
			w.Errorf("open gave %v", err)
		}
		r.do("a", action.Doctor{})
		w.must(r.Close())
		if _, err := os.Stat(filepath.Join(w.settings.DataDir(), "crlset.json")); !errors.Is(err, os.ErrNotExist) {
			w.Errorf("the list of revoked certificates was asked for: %v", err)
		}
	})
}
