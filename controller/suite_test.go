//go:build integration

package controller_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var operator = action.Caller{Operator: true}

// machine is a controller with its own state, whose policy admits one site.
type machine struct {
	*controller.Controller
	t          testing.TB
	uploadsDir string
}

func newMachine(t testing.TB, site *pagetest.Site, options controller.Options, adjust func(*config.Settings)) *machine {
	testbed.RequireIsolation(t)
	settings := config.Default()
	settings.StateDir, settings.Service.Files.Dir, settings.Gateway.Port = t.TempDir(), t.TempDir(), testbed.FreePortRange(t)
	settings.Browser.Headless, settings.Browser.NoSandbox = new(true), os.Geteuid() == 0
	settings.Browser.SSRFPolicy.AllowedHostnames = site.AllowedHostnames
	if adjust != nil {
		adjust(settings)
	}
	options.Settings, options.Log = settings, slog.New(slog.DiscardHandler)
	c, err := controller.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	m := &machine{Controller: c, t: t, uploadsDir: filepath.Join(settings.Service.Files.Dir, "uploads")}
	if err := os.Mkdir(m.uploadsDir, 0o700); err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *machine) must(request action.Request) action.Result {
	m.t.Helper()
	result, err := m.Do(context.Background(), operator, request)
	if err != nil {
		m.t.Fatalf("%T: %v", request.Params, err)
	}
	return result
}

// browser starts the browser at a route, and stops it when the test ends.
func (m *machine) browser(site *pagetest.Site, route action.Route) *pagetest.Browser {
	routed := func(request action.Request) action.Request {
		request.Target, request.Profile = route.Target, route.Profile
		return request
	}
	m.must(routed(action.Request{Params: action.Start{}}))
	m.t.Cleanup(func() { m.must(routed(action.Request{Params: action.Stop{}})) })
	return &pagetest.Browser{Site: site, UploadsDir: m.uploadsDir, Driver: pagetest.DriverFunc(func(ctx context.Context, request action.Request) (action.Result, error) {
		result, err := m.Do(ctx, operator, routed(request))
		if err == nil && result.Route != route && request.Spec().Scope != action.ScopeStore {
			err = fmt.Errorf("served by %+v, not %+v", result.Route, route)
		}
		return result, err
	})}
}

// linkedNode returns a gateway with no browser, and the node that has joined it.
func linkedNode(t testing.TB, site *pagetest.Site) (gateway, node *machine) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { gateway.PublicHandler().ServeHTTP(w, r) }))
	t.Cleanup(web.Close)
	gateway = newMachine(t, site, controller.Options{PublicURL: web.URL}, func(s *config.Settings) { s.Browser.Enabled = false })
	node = newMachine(t, site, controller.Options{}, nil)
	code := gateway.must(action.Request{Params: action.InviteNode{Name: "laptop"}}).Reply.(*action.InviteReply).Code
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := controller.RunNode(ctx, node.Controller, controller.NodeOptions{JoinCode: code}); err != nil && !strings.Contains(err.Error(), "revoked") {
			t.Error(err)
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
	testbed.Eventually(t, "the node is online", func() bool {
		listed, err := controller.Run(t.Context(), gateway.Controller, operator, action.ListNodes{})
		return err == nil && len(listed.Reply.Nodes) == 1 && listed.Reply.Nodes[0].State == "online"
	})
	return gateway, node
}

var (
	onHost = action.Route{Target: action.Host, Profile: config.DefaultProfile}
	onNode = action.Route{Target: action.Node, Profile: config.DefaultProfile, Node: "laptop"}
)

func TestActionsOnAManagedBrowser(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	t.Setenv("LC_ALL", "C") // as under a service manager, or an MCP client that passes on few variables
	site := pagetest.NewSite(t, pagetest.Hosts{})
	browser := newMachine(t, site, controller.Options{}, nil).browser(site, onHost)
	pagetest.Run(t, browser)
	pagetest.RunPages(t, browser)
}

func TestActionsOnAnExistingSession(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	t.Setenv("LC_ALL", "C") // This browser then cannot open a path that is not ASCII.
	site := pagetest.NewSite(t, pagetest.Hosts{})
	browser := newMachine(t, site, controller.Options{}, func(s *config.Settings) {
		s.Browser.Profiles = map[string]config.Profile{"mine": {Driver: config.DriverExistingSession, UserDataDir: testbed.StartChromium(t).UserDataDir}}
	}).browser(site, action.Route{Target: action.Host, Profile: "mine"})
	browser.Attached = true
	pagetest.Run(t, browser)
}

func TestActionsOnARemoteBrowser(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	site := pagetest.NewSite(t, pagetest.Hosts{})
	browser := newMachine(t, site, controller.Options{}, func(s *config.Settings) {
		var remote config.Profile
		if err := remote.CDPURL.UnmarshalText([]byte(testbed.StartChromium(t).URL)); err != nil {
			t.Fatal(err)
		}
		s.Browser.Profiles = map[string]config.Profile{"remote": remote}
	}).browser(site, action.Route{Target: action.Host, Profile: "remote"})
	browser.Attached, browser.Remote = true, true
	pagetest.Run(t, browser)
}

func TestActionsOnANode(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	site := pagetest.NewSite(t, pagetest.Hosts{})
	gateway, _ := linkedNode(t, site)
	pagetest.Run(t, gateway.browser(site, onNode))
}

func TestActionsInASandbox(t *testing.T) {
	daemon := os.Getenv("SANDBOX_BROWSER_TEST_DOCKER")
	if daemon == "" {
		t.Fatal("this test needs an engine: run it with `make test`")
	}
	t.Setenv("DOCKER_HOST", daemon)
	site := pagetest.NewSite(t, pagetest.Hosts{Main: testbed.HostAddress(t, 41), Cross: testbed.HostAddress(t, 42), Denied: testbed.HostAddress(t, 43)})
	m := newMachine(t, site, controller.Options{Engines: []engine.Engine{docker.New(docker.Options{})}}, func(s *config.Settings) {
		browser := &s.Agents.Defaults.Sandbox.Browser
		browser.Image, browser.AutoStartTimeoutMs = os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"), 90_000
		s.Agents.Defaults.Sandbox.Docker.Env = map[string]string{"LANG": "de_DE.UTF-8"} // which the image does not have
	})
	browser := m.browser(site, action.Route{Target: action.Sandbox, Profile: config.DefaultProfile})
	pagetest.Run(t, browser)
	pagetest.RunPages(t, browser)
}

// BenchmarkLink times one small action on the same browser, without the link and through it.
func BenchmarkLink(b *testing.B) {
	site := pagetest.NewSite(b, pagetest.Hosts{})
	gateway, node := linkedNode(b, site)
	linked := gateway.browser(site, onNode)
	local := &pagetest.Browser{Site: site, Driver: pagetest.DriverFunc(func(ctx context.Context, request action.Request) (action.Result, error) {
		return node.Do(ctx, operator, request)
	})}
	id := linked.OpenHTML(b, "<title>small</title>").ID
	for name, browser := range map[string]*pagetest.Browser{"local": local, "linked": linked} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				browser.Tab(id).Expect(b, "document.title", "small")
			}
		})
	}
}
