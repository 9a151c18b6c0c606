package pagetest

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/actions"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// Direct drives a browser.Browser with no controller around it, on a Chromium of its own.
type Direct struct {
	*Browser
	Page     *browser.Browser
	Chromium *testbed.Chromium
	Settings *config.Settings
	Caller   action.Caller

	options browser.Options
}

// NewDirect starts a browser behind an egress proxy, as a managed one is. Each of adjust may change the page's options.
func NewDirect(t testing.TB, adjust ...func(*browser.Options)) *Direct {
	t.Helper()
	return NewDirectWith(t, nil, adjust...)
}

// NewDirectWith is NewDirect with more arguments for [testbed.StartChromium].
func NewDirectWith(t testing.TB, flags []string, adjust ...func(*browser.Options)) *Direct {
	t.Helper()
	d, policy := newDirect(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	proxy := netpolicy.NewProxy(netpolicy.Options{})
	proxy.SetPolicy(policy)
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() { proxy.Close() })
	d.start(t, browser.Options{
		Capabilities: browser.Capabilities{Launched: true, Proxied: true},
		Files:        browser.LocalFiles{Dir: t.TempDir()},
		Refusals:     func(context.Context) ([]netpolicy.Refusal, error) { return proxy.Refusals(0), nil },
	}, adjust, append(flags, "--proxy-server=socks5://"+listener.Addr().String(), "--proxy-bypass-list=<-loopback>")...)
	return d
}

// NewDirectAttached starts a plain browser and attaches to it, as to a person's own.
func NewDirectAttached(t testing.TB, adjust ...func(*browser.Options)) *Direct {
	t.Helper()
	return newAttached(t, adjust)
}

// NewDirectIncognito is NewDirectAttached for a browser whose first window is an Incognito one.
func NewDirectIncognito(t testing.TB) *Direct {
	t.Helper()
	return newAttached(t, nil, "--incognito")
}

func newAttached(t testing.TB, adjust []func(*browser.Options), flags ...string) *Direct {
	d, policy := newDirect(t)
	guard := netpolicy.NewGuard(netpolicy.Options{})
	guard.SetPolicy(policy)
	d.start(t, browser.Options{Files: browser.LocalFiles{Dir: t.TempDir(), OwnDownloads: true}, Guard: guard}, adjust, flags...)
	return d
}

func newDirect(t testing.TB) (*Direct, netpolicy.Policy) {
	testbed.RequireIsolation(t)
	d := &Direct{Settings: config.Default(), Caller: action.Caller{Session: action.MainSession, Agent: action.MainSession, Operator: true}}
	d.Settings.Service.Files.Dir = t.TempDir()
	d.Browser = &Browser{Driver: d, Site: NewSite(t, Hosts{}), UploadsDir: filepath.Join(d.Settings.Service.Files.Dir, "uploads")}
	d.Settings.Browser.SSRFPolicy.AllowedHostnames = d.Site.AllowedHostnames
	policy, err := netpolicy.NewPolicy(d.Settings.Browser.SSRFPolicy.Rules())
	if err = errors.Join(err, os.Mkdir(d.UploadsDir, 0o700)); err != nil {
		t.Fatal(err)
	}
	return d, policy
}

func (d *Direct) start(t testing.TB, options browser.Options, adjust []func(*browser.Options), flags ...string) {
	d.Chromium = testbed.StartChromium(t, flags...)
	options.Dial = func(ctx context.Context) (*cdp.Conn, error) { return cdp.Dial(ctx, cdp.Endpoint{URL: d.Chromium.URL}) }
	options.Store, options.Settings = &browser.FileStore{Path: filepath.Join(t.TempDir(), "tabs.json")}, &target.Settings{}
	options.Handlers, options.SharesFiles = actions.Handlers, true
	d.options = options
	d.Publish(t)
	for _, change := range adjust {
		change(&options)
	}
	d.options = options
	d.Remote, d.Attached = !options.SharesFiles, !options.Proxied
	d.Page = browser.New(options)
	t.Cleanup(func() { d.Page.Close() })
}

// Publish puts a copy of Settings in force.
func (d *Direct) Publish(t testing.TB) {
	if err := d.options.Settings.Publish(new(*d.Settings)); err != nil {
		t.Fatal(err)
	}
}

// Restart replaces the browser.Browser, as a restart of the service does.
func (d *Direct) Restart() {
	d.Page.Close()
	d.Page = browser.New(d.options)
}

// As returns the same browser for another caller.
func (d *Direct) As(caller action.Caller) *Browser {
	b := *d.Browser
	b.Driver = DriverFunc(func(ctx context.Context, request action.Request) (action.Result, error) {
		return d.doAs(ctx, caller, request)
	})
	return &b
}

// Do implements Driver.
func (d *Direct) Do(ctx context.Context, request action.Request) (action.Result, error) {
	return d.doAs(ctx, d.Caller, request)
}

func (d *Direct) doAs(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	request, err := request.Check()
	if err != nil {
		return action.Result{}, err
	}
	call := &target.Call{Caller: caller, Request: request, Settings: d.Settings, Files: files.For(d.Settings.Service.Files, caller)}
	reply, err := d.Page.Do(ctx, call)
	return action.Result{Reply: reply, Notes: call.Notes()}, err
}
