package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// patience only ends a test that would hang.
const patience = 2 * time.Minute

// Config says which engine to test, and how its sandboxes reach the test.
type Config struct {
	// NewEngine is called for each controller, which closes what it returns.
	NewEngine func() engine.Engine
	Image     string
	// Host is an IP address of the test's own network namespace that a sandbox can reach.
	Host string
	// Configure may change the settings, such as the network's name.
	Configure func(*config.Settings)
}

// Rig is an owner of sandboxes: a site that they may reach, and the settings for any number of controllers.
type Rig struct {
	Site *Site

	t        *testing.T
	config   Config
	owner    string
	stateDir string
}

// NewRig removes the owner's sandboxes and profiles after the test.
func NewRig(t *testing.T, c Config) *Rig {
	t.Helper()
	testbed.RequireIsolation(t)
	r := &Rig{Site: NewSite(t, c.Host), t: t, config: c, owner: "test-" + strings.ToLower(rand.Text()[:10]), stateDir: t.TempDir()}
	t.Cleanup(r.removeAll)
	return r
}

// Labels find the owner's containers and volumes.
func (r *Rig) Labels() map[string]string { return map[string]string{"sandbox-browser.owner": r.owner} }

func (r *Rig) removeAll() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	e := r.config.NewEngine()
	defer e.Close()
	containers, err := e.List(ctx, r.Labels())
	for _, c := range containers {
		err = errors.Join(err, e.Remove(ctx, c))
	}
	volumes, listErr := e.Volumes(ctx, r.Labels())
	for _, v := range volumes {
		err = errors.Join(err, e.RemoveVolume(ctx, v.Name))
	}
	if err = errors.Join(err, listErr); err != nil {
		r.t.Error(err)
	}
}

// Change edits the settings of one controller. sandbox points into settings.
type Change func(settings *config.Settings, sandbox *config.Sandbox)

// Controller is a controller with a public listener of its own.
type Controller struct {
	*controller.Controller
	PublicURL string

	t *testing.T
}

// Start starts a controller that gives each session a sandbox. It is closed after the test, if not before.
func (r *Rig) Start(changes ...Change) *Controller {
	r.t.Helper()
	e := r.config.NewEngine()
	settings := config.Default()
	settings.StateDir, settings.Service.Owner, settings.Service.Files.Dir = r.stateDir, r.owner, r.t.TempDir()
	settings.Browser.Enabled = false
	settings.Browser.SSRFPolicy.AllowedHostnames = []string{r.config.Host}
	sandbox := &settings.Agents.Defaults.Sandbox
	sandbox.Mode, sandbox.Scope = config.ModeAll, config.ScopeSession
	sandbox.Browser.Enabled, sandbox.Browser.Engine, sandbox.Browser.Image = new(true), config.Engine(e.Name()), r.config.Image
	sandbox.Browser.AutoStartTimeoutMs, sandbox.Browser.WarmPool = int(patience.Milliseconds()), 0
	if r.config.Configure != nil {
		r.config.Configure(settings)
	}
	for _, change := range changes {
		change(settings, sandbox)
	}
	return r.serve(settings, e)
}

func (r *Rig) serve(settings *config.Settings, e engine.Engine) *Controller {
	t := r.t
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(r.config.Host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	public := &httptest.Server{Listener: listener, Config: &http.Server{}}
	c := &Controller{PublicURL: "http://" + listener.Addr().String(), t: t}
	c.Controller, err = controller.New(controller.Options{
		Settings: settings, Engines: []engine.Engine{e}, PublicURL: c.PublicURL, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	public.Config.Handler = c.PublicHandler()
	public.Start()
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		public.Close()
	})
	return c
}

// Actor is one caller of a controller.
type Actor struct {
	Caller action.Caller
	c      *Controller
}

// Agent is a model's session.
func (c *Controller) Agent(session string) Actor { return Actor{action.Caller{Session: session}, c} }

// Operator is the operator, in the main session.
func (c *Controller) Operator() Actor { return Actor{action.Caller{Operator: true}, c} }

// Try runs an action, with a time limit that a loaded machine meets.
func (a Actor) Try(params action.Params) (action.Result, error) {
	return a.c.Do(a.c.t.Context(), a.Caller, action.Request{Params: params, TimeoutMs: int(patience.Milliseconds())})
}

// Do runs an action that must succeed.
func (a Actor) Do(params action.Params) action.Result {
	a.c.t.Helper()
	result, err := a.Try(params)
	if err != nil {
		a.c.t.Fatalf("%T%+[1]v: %s", params, action.AsError(err).Text())
	}
	return result
}

// Refused runs an action that must fail with this code and these words, and returns all that it said.
func (a Actor) Refused(params action.Params, code action.Code, words ...string) string {
	a.c.t.Helper()
	result, err := a.Try(params)
	if err == nil {
		a.c.t.Fatalf("%T succeeded: %s", params, result.Text())
	}
	text := action.AsError(err).Text()
	if !errors.Is(err, code) {
		a.c.t.Fatalf("%T: want %s, got %s", params, code, text)
	}
	Contains(a.c.t, text, words...)
	return text
}

// Reply runs an action that must succeed, and returns its reply.
func Reply[R any](a Actor, params action.Params) *R {
	a.c.t.Helper()
	return any(a.Do(params).Reply).(*R)
}

// Sandbox describes the actor's sandbox, and is nil if none runs.
func (a Actor) Sandbox() *action.SandboxInfo {
	a.c.t.Helper()
	return Reply[action.StatusReply](a, action.Status{}).Sandbox
}

// Sees fails the test unless a snapshot of the current tab has these words.
func (a Actor) Sees(words ...string) {
	a.c.t.Helper()
	Contains(a.c.t, Reply[action.SnapshotReply](a, action.Snapshot{}).Snapshot, words...)
}

// Ref returns the ref of the element with this name.
func (a Actor) Ref(name string) string {
	a.c.t.Helper()
	snapshot := Reply[action.SnapshotReply](a, action.Snapshot{})
	for ref, element := range snapshot.Refs {
		if element.Name == name {
			return ref
		}
	}
	a.c.t.Fatalf("nothing is named %q in\n%s", name, snapshot.Snapshot)
	return ""
}

// Contains fails the test unless text has all these words.
func Contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}
