//go:build integration

package limits_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var operator = action.Caller{Operator: true}

// rig is a controller with one browser, and the shop.
type rig struct {
	*controller.Controller
	*shop
	target   action.Target
	settings *config.Settings
	// restart closes the controller, calls meanwhile, and starts another.
	restart func(meanwhile func())
}

func newRig(t *testing.T, s *shop, target action.Target, adjust func(*config.Settings)) *rig {
	r := &rig{shop: s, target: target, settings: config.Default()}
	r.settings.StateDir, r.settings.Gateway.Port = t.TempDir(), testbed.FreePortRange(t)
	r.settings.Browser.Headless, r.settings.Browser.NoSandbox = new(true), os.Geteuid() == 0
	r.settings.Browser.SSRFPolicy.AllowedHostnames = []string{"127.0.0.1", "127.0.0.2", "203.0.113.71", "203.0.113.72"}
	if adjust != nil {
		adjust(r.settings)
	}
	public := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) { r.PublicHandler().ServeHTTP(w, q) }))
	t.Cleanup(public.Close)
	start := func() {
		options := controller.Options{Settings: r.settings, Log: slog.New(slog.DiscardHandler), PublicURL: public.URL}
		options.Approve = func(_ context.Context, asked action.Approval) action.Answer {
			return map[string]action.Answer{"trusted": action.AllowOnce}[asked.Session]
		}
		if target == action.Sandbox {
			options.Engines = []engine.Engine{docker.New(docker.Options{})}
		}
		var err error
		if r.Controller, err = controller.New(options); err != nil {
			t.Fatal(err)
		}
	}
	start()
	r.restart = func(meanwhile func()) { r.Close(); meanwhile(); start() }
	t.Cleanup(func() {
		if target == action.Sandbox {
			_, _ = r.Do(context.Background(), operator, action.Request{Params: action.RemoveSandbox{All: true}})
		}
		_ = r.Shutdown(context.Background())
	})
	return r
}

func TestOnAManagedBrowser(t *testing.T) {
	if testbed.InOwnNetwork(t) {
		newRig(t, newShop(t, "127.0.0.1", "127.0.0.2"), action.Host, nil).run(t, cases...)
	}
}

func TestInASandbox(t *testing.T) {
	t.Setenv("DOCKER_HOST", os.Getenv("SANDBOX_BROWSER_TEST_DOCKER"))
	s := newShop(t, testbed.HostAddress(t, 71), testbed.HostAddress(t, 72))
	newRig(t, s, action.Sandbox, func(settings *config.Settings) {
		sandbox := &settings.Agents.Defaults.Sandbox
		sandbox.Mode, sandbox.Browser.Enabled, sandbox.Browser.WarmPool = config.ModeAll, new(true), 0
		sandbox.Browser.Image, sandbox.Browser.AutoStartTimeoutMs = os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"), 90_000
	}).run(t, "ways", "approval", "restart", "handoff", "stop")
}

func TestOnANode(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	s := newShop(t, "127.0.0.1", "127.0.0.2")
	gateway, node := newRig(t, s, action.Node, nil), newRig(t, s, action.Host, nil)
	invited, err := controller.Run(t.Context(), gateway.Controller, operator, action.InviteNode{Name: "laptop"})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		_ = controller.RunNode(t.Context(), node.Controller, controller.NodeOptions{JoinCode: invited.Reply.Code})
	})
	t.Cleanup(running.Wait)
	testbed.Eventually(t, "the node is online", func() bool {
		listed, err := controller.Run(t.Context(), gateway.Controller, operator, action.ListNodes{})
		return err == nil && len(listed.Reply.Nodes) == 1 && listed.Reply.Nodes[0].State == "online"
	})
	gateway.run(t, "approval", "audit")
}

func TestAnAttachedBrowserRefusesLimitedWrites(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	r := newRig(t, newShop(t, "127.0.0.1", "127.0.0.2"), action.Host, func(settings *config.Settings) {
		settings.Browser.DefaultProfile = "mine"
		settings.Browser.Profiles = map[string]config.Profile{"mine": {Driver: config.DriverExistingSession, UserDataDir: testbed.StartChromium(t).UserDataDir}}
	})
	r.agent(t, action.Permissions{Writes: action.DenyWrites}).fails(action.Unsupported, action.Open{URL: r.URL})
	if got := r.got("/"); len(got) > 0 {
		t.Fatalf("the site got %q", got)
	}
	r.run(t, "sites")
}

// agent is a caller in a session of its own.
type agent struct {
	*rig
	t      *testing.T
	caller action.Caller
}

func (r *rig) agent(t *testing.T, permissions action.Permissions) agent {
	a := agent{r, t, action.Caller{Session: t.Name()}.Narrow(permissions)}
	t.Cleanup(func() {
		listed, _ := a.try(action.Tabs{})
		if tabs, ok := listed.Reply.(*action.TabsReply); ok {
			for _, tab := range tabs.Tabs {
				_, _ = r.Do(context.Background(), a.caller, action.Request{Target: r.target, TargetID: tab.TargetID, Params: action.Close{}})
			}
		}
	})
	return a
}

func (a agent) try(params action.Params) (action.Result, error) {
	return a.Do(context.Background(), a.caller, action.Request{Target: a.target, TimeoutMs: 30_000, Params: params})
}

func (a agent) do(params action.Params) action.Result {
	a.t.Helper()
	result, err := a.try(params)
	if err != nil {
		a.t.Fatalf("%T: %v", params, err)
	}
	return result
}

// fails returns what a model is told.
func (a agent) fails(code action.Code, params action.Params) string {
	a.t.Helper()
	result, err := a.try(params)
	if err == nil || action.AsError(err).Code != code {
		a.t.Fatalf("%T: want %s, got %v: %s", params, code, err, result.Text())
	}
	return action.AsError(err).Text()
}

func (a agent) click(id string) action.Result {
	a.t.Helper()
	return a.do(action.Click{Selector: "#" + id})
}

// held lists the questions that wait.
func (a agent) held(wait bool) []action.Approval {
	a.t.Helper()
	listed, err := controller.Run(a.t.Context(), a.Controller, operator, action.Approvals{Wait: wait})
	if err != nil {
		a.t.Fatal(err)
	}
	return listed.Reply.Approvals
}

func (a agent) question() action.Approval {
	a.t.Helper()
	held := a.held(true)
	if len(held) != 1 {
		a.t.Fatalf("want one question, got %+v", held)
	}
	return held[0]
}

func (a agent) answer(id string, answer action.Answer) error {
	_, err := controller.Run(a.t.Context(), a.Controller, operator, action.AnswerApproval{ID: id, Answer: answer})
	return err
}

// decide answers the one question, and returns what the agent is then told.
func (a agent) decide(answer action.Answer) action.Result {
	a.t.Helper()
	if err := a.answer(a.question().ID, answer); err != nil {
		a.t.Fatal(err)
	}
	return a.do(action.Wait{Approval: true})
}
