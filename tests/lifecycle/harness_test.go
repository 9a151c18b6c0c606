// Package lifecycle_test drives sandboxes through the controller's public API, on the in-memory engine and a simulated
// clock. That clock moves only when every goroutine is waiting, so work that took no time waited for no timeout.
package lifecycle_test

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/memory"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// world is one engine, and the settings from which its controllers are made.
type world struct {
	*testing.T
	engine   *memory.Engine
	settings *config.Settings
	sandbox  *config.Sandbox
}

func simulate(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, engine: memory.New(), settings: config.Default()}
		t.Cleanup(w.engine.Reset)
		w.sandbox = &w.settings.Agents.Defaults.Sandbox
		w.settings.Service.Owner = "test"
		w.sandbox.Mode, w.sandbox.Scope = config.ModeAll, config.ScopeSession
		w.sandbox.Browser.Enabled, w.sandbox.Browser.Engine = new(true), memory.Name
		w.sandbox.Browser.WarmPool = 0
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// pass lets time go by, and what falls due in it finish.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// instantly fails the test if work waits for any timeout.
func (w *world) instantly(what string, work func()) {
	w.Helper()
	began := time.Now()
	if work(); time.Since(began) != 0 {
		w.Fatalf("%s waited %s", what, time.Since(began))
	}
}

func (w *world) containers() []engine.Container {
	w.Helper()
	all, err := w.engine.List(w.Context(), nil)
	w.must(err)
	return all
}

func (w *world) names() (names []string) {
	for _, c := range w.containers() {
		names = append(names, c.Name)
	}
	return names
}

func (w *world) expectOnly(names ...string) {
	w.Helper()
	if got := w.names(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(names))) {
		w.Fatalf("the sandboxes are %q, want %q", got, names)
	}
}

func (w *world) pause(name string) (resume func()) {
	w.Helper()
	resume, err := w.engine.Pause(name)
	w.must(err)
	return resume
}

// policyOf asks the sandbox itself which policy it has.
func (w *world) policyOf(name string) string {
	w.Helper()
	c := engine.Container{Name: name}
	secrets, err := w.engine.Secrets(w.Context(), c)
	w.must(err)
	client := admin.NewClient(func(ctx context.Context) (net.Conn, error) { return w.engine.Dial(ctx, c, admin.DefaultPort) }, secrets[admin.EnvToken])
	defer client.Close()
	status, err := client.Status(w.Context())
	w.must(err)
	return status.PolicyID
}

type replica struct {
	*controller.Controller
	w *world
}

// newReplica has a state directory of its own, unless the settings came from a file.
func (w *world) newReplica(change ...func(*controller.Options)) replica {
	w.Helper()
	if len(w.settings.Files()) == 0 {
		w.settings.StateDir = w.TempDir()
	}
	options := controller.Options{Settings: w.settings, Engines: []engine.Engine{w.engine}, Log: slog.New(slog.NewTextHandler(w.Output(), nil))}
	for _, apply := range change {
		apply(&options)
	}
	c, err := controller.New(options)
	w.must(err)
	w.Cleanup(func() { w.must(c.Close()) })
	return replica{c, w}
}

func (r replica) try(session string, params action.Params) (action.Result, error) {
	return r.Do(r.w.Context(), action.Caller{Session: session}, action.Request{Params: params})
}

func (r replica) do(session string, params action.Params) action.Result {
	r.w.Helper()
	result, err := r.try(session, params)
	r.w.must(err)
	return result
}

// start returns the name of the session's sandbox.
func (r replica) start(session string) string {
	r.w.Helper()
	return r.do(session, action.Start{}).Reply.(*action.StatusReply).Sandbox.Name
}

// expectNote takes "" for a result that must have none.
func (r replica) expectNote(session, want string) {
	r.w.Helper()
	if notes := strings.Join(r.do(session, action.Tabs{}).Notes, "\n"); !strings.Contains(notes, want) || want == "" && notes != "" {
		r.w.Fatalf("the result says %q, want %q", notes, want)
	}
}

func (r replica) expectFailure(session string, code action.Code, retryable bool) {
	r.w.Helper()
	_, err := r.try(session, action.Start{})
	if err == nil {
		r.w.Fatalf("the start succeeded, want %s", code)
	}
	if failure := action.AsError(err); failure.Code != code || failure.Retryable != retryable || failure.Outcome != action.NotRun {
		r.w.Fatalf("got %#v, want %s with retryable %t", failure, code, retryable)
	}
}
