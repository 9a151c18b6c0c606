package host

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/actions"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	// approvalTimeout is how long one prompt stays open, across calls.
	approvalTimeout = 10 * time.Minute
	// approvalWait is how long one call waits for it, unless it names a time limit.
	approvalWait = 60 * time.Second
	// keepAliveInterval is within the 30 to 60 seconds after which load balancers commonly drop an idle connection.
	keepAliveInterval = 20 * time.Second
)

// attached is someone else's browser: a person's own, or one at a cdpUrl. It is never launched or closed, and is held
// by one lasting connection, because each new one can raise a prompt or open a paid session.
type attached struct {
	env      target.Env
	machine  installed.Machine
	guard    *netpolicy.Guard
	pages    *browser.Browser
	staging  string // holds copies of uploads, for a browser on this machine
	declined atomic.Bool

	mu         sync.Mutex
	profile    profile
	conn       *cdp.Conn
	cancelDial context.CancelFunc // set while a dial is under way
	unprotect  func()
}

func newAttached(env target.Env, machine installed.Machine, p profile) *attached {
	a := &attached{env: env, machine: machine, profile: p, unprotect: func() {}}
	a.guard = netpolicy.NewGuard(netpolicy.Options{Protected: env.Ports, OnRefusal: func(r netpolicy.Refusal) {
		env.Refused(action.Route{Target: action.Host, Profile: p.name}, "", r)
	}})
	options := browser.Options{Handlers: actions.Handlers, Dial: a.dial, Guard: a.guard, Store: p.tabStore(), Settings: env.Settings, Log: env.Log.With("profile", p.name)}
	options.Place = func() target.Place { return target.HostPlace(p.name) }
	options.RemoteDownloadDir = p.CDPDownloadDir
	if p.usesPortFile() {
		a.staging = filepath.Join(p.settings.DataDir(), "transfers", p.name)
		options.SharesFiles, options.Files = true, browser.LocalFiles{Dir: a.staging, OwnDownloads: true}
		options.DialTimeout = approvalTimeout
	}
	a.pages = browser.New(options)
	return a
}

func (p profile) usesPortFile() bool { return p.kind() == kindExistingSession && p.CDPURL.IsZero() }

func (a *attached) configure(p profile, policy netpolicy.Policy) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	was := a.profile
	if p.kind() != was.kind() || p.CDPURL != was.CDPURL || p.fixedPort() != was.fixedPort() || p.UserDataDir != was.UserDataDir ||
		!maps.Equal(p.CDPHeaders, was.CDPHeaders) || p.CDPDownloadDir != was.CDPDownloadDir {
		return false
	}
	a.profile = p
	a.guard.SetPolicy(policy)
	return true
}

func (a *attached) current() profile {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.profile
}

func (a *attached) running() (bool, int) {
	if !a.pages.Connected() {
		return false, 0
	}
	return true, a.pages.TabCount()
}

func (a *attached) connect(ctx context.Context, call *target.Call) (*browser.Browser, error) {
	if a.pages.Connected() {
		return a.pages, nil
	}
	p := a.current()
	if _, isStart := call.Request.Params.(action.Start); isStart {
		a.declined.Store(false)
	}
	waitCtx := ctx
	if p.usesPortFile() {
		wait := approvalWait
		if call.Request.TimeoutMs != 0 {
			wait = call.Request.Timeout()
		}
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	_, err := a.pages.Connect(waitCtx)
	if err != nil && p.usesPortFile() && errors.Is(waitCtx.Err(), context.DeadlineExceeded) {
		return nil, action.Errorf(action.Timeout, `the browser is asking "Allow remote debugging?", and nobody has answered. Ask the person to click Allow, then try again: the same prompt stays open`)
	}
	return a.pages, err
}

func (a *attached) dial(ctx context.Context) (conn *cdp.Conn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.mu.Lock()
	p := a.profile
	a.cancelDial = cancel
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.cancelDial, a.conn = nil, conn
	}()

	switch {
	case a.declined.Load():
		return nil, notApproved(p).err()
	case p.usesPortFile():
		return a.dialSession(ctx, p)
	}
	address, err := a.address(ctx, p)
	if err != nil {
		return nil, err
	}
	if conn, err = cdp.Dial(ctx, cdp.Endpoint{URL: address, Header: p.CDPHeader(), DialContext: a.dialAndProtect, KeepAlive: keepAliveInterval}); err != nil {
		failure := unreachable(p, err).err()
		refusal, answered := errors.AsType[*cdp.StatusError](err)
		failure.Retryable = !answered || refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
		return nil, failure
	}
	return conn, nil
}

// address is where a browser with no port file listens. It can hold a secret.
func (a *attached) address(ctx context.Context, p profile) (string, error) {
	if !p.CDPURL.IsZero() {
		return p.CDPURL.Reveal(), nil
	}
	port, err := p.port(ctx)
	if err != nil {
		return "", err
	}
	return "http://" + loopback(port), nil
}

func (a *attached) dialSession(ctx context.Context, p profile) (*cdp.Conn, error) {
	s, missing := findSession(ctx, a.machine, p)
	if missing != nil {
		return nil, missing.err()
	}
	conn, err := cdp.Dial(ctx, cdp.Endpoint{URL: s.url(), DialContext: a.dialAndProtect})
	status, answered := errors.AsType[*cdp.StatusError](err)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, action.Errorf(action.Canceled, "profile %q was stopped while it waited for approval", p.name)
	case ctx.Err() != nil || answered && status.Status == http.StatusForbidden:
		a.declined.Store(true)
		return nil, notApproved(p).err()
	}
	return nil, staleSession(s).err()
}

// dialAndProtect keeps pages from the address that was reached, which the settings may know only by name, or not at all.
func (a *attached) dialAndProtect(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	reached := conn.RemoteAddr().(*net.TCPAddr)
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.unprotect() // releases the earlier address, once the new one is protected
	a.unprotect = func() {}
	// A provider behind a CDN shares its public address and web port with other sites, which must stay in reach.
	if shared := reached.Port == 443 && reached.IP.IsGlobalUnicast() && !reached.IP.IsPrivate(); !shared {
		a.unprotect = a.env.Ports.AddEndpoint(reached.IP.String(), reached.Port)
	}
	return conn, nil
}

func notApproved(p profile) *fault {
	return &fault{action.Forbidden, "the person did not allow remote debugging, and is not asked again unprompted", "if they agree, the action start asks once more: " + p.command("start")}
}

func unreachable(p profile, err error) *fault {
	fix := "check that the browser is running, and that " + p.key("cdpUrl") + " names it"
	if p.CDPURL.IsZero() {
		fix = "start a browser with --remote-debugging-port at that port, or remove attachOnly to have one launched"
	}
	return &fault{action.Unavailable, err.Error(), fix}
}

// stop only disconnects.
func (a *attached) stop(ctx context.Context) (bool, error) {
	connected := a.pages.Connected()
	a.mu.Lock()
	conn, cancelDial := a.conn, a.cancelDial
	a.mu.Unlock()
	if cancelDial != nil {
		cancelDial()
	}
	if conn != nil {
		conn.Close()
	}
	return connected || cancelDial != nil, errors.Join(a.pages.EndGrants(ctx), os.RemoveAll(a.staging))
}

func (a *attached) release() {
	a.pages.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unprotect()
}
