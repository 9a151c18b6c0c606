package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/actions"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/keeper"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/gate"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// How long a browser gets to exit after Browser.close, and after each signal. The first is generous: it is writing its cookies.
const (
	closeGrace  = 20 * time.Second
	signalGrace = 5 * time.Second
)

// managed is a browser that we launch, on a data directory of its own and behind the egress proxy.
type managed struct {
	env     target.Env
	machine installed.Machine
	name    string
	egress  *egress
	// admin reaches the keeper of the active browser.
	admin *admin.Client

	lifetime context.Context
	end      context.CancelFunc

	// turn is held, with the record's file lock, to launch, adopt or stop. It guards the fields below it.
	turn    chan struct{}
	child   *child
	attempt string // the launch settings to which backoff applies
	backoff launchBackoff
	renewal *time.Timer

	// renewing is set while the browser is restarted for a newer CRLSet.
	renewing atomic.Bool

	mu             sync.Mutex
	profile        profile
	active         record // the browser that the proxy serves, or zero
	unprotect      func()
	pages          *browser.Browser
	pagesDir       string
	conn           *cdp.Conn
	changeReported bool
	lastCall       time.Time
}

func newManaged(env target.Env, machine installed.Machine, p profile) *managed {
	m := &managed{
		env: env, machine: machine, name: p.name, profile: p,
		egress: newEgress(env, p.name), turn: make(chan struct{}, 1), unprotect: func() {},
	}
	m.admin = admin.NewClientFor(m.dialKeeper, func() string { return keeper.AdminToken(m.activeRecord().SocketPath) })
	m.egress.proxy.GuardSockets(gate.AdmitSocketThrough(m.admin))
	m.lifetime, m.end = context.WithCancel(context.Background())
	return m
}

func (m *managed) configure(p profile, policy netpolicy.Policy) bool {
	if p.kind() != kindManaged || p.recordPath() != m.current().recordPath() {
		return false
	}
	upstream, err := netpolicy.ParseUpstream(p.UpstreamProxy.Reveal())
	if err != nil {
		m.env.Log.Error("the browser reaches nothing until its upstream proxy is mended", "profile", p.name, "error", err)
		policy = netpolicy.Policy{}
	}
	m.egress.proxy.SetUpstream(upstream)
	m.egress.proxy.SetPolicy(policy)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.profile, m.changeReported = p, false
	return true
}

func (m *managed) current() profile {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.profile
}

// connected returns the page driver if it has a live connection.
func (m *managed) connected() *browser.Browser {
	m.mu.Lock()
	pages := m.pages
	m.mu.Unlock()
	if pages == nil || !pages.Connected() {
		return nil
	}
	return pages
}

func (m *managed) running() (bool, int) {
	if pages := m.connected(); pages != nil {
		return true, pages.TabCount()
	}
	return loadRecord(m.current().recordPath()).alive(), 0
}

// lock serialises launches and stops, also with other processes.
func (m *managed) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("gave up waiting for another start or stop to end: %w", ctx.Err())
	case <-m.lifetime.Done():
		return nil, action.Errorf(action.Unavailable, "profile %q was changed or closed meanwhile; try again", m.name).Passing()
	}
	unlockFile, err := lockFile(ctx, m.current().recordPath())
	if err != nil {
		<-m.turn
		return nil, err
	}
	return func() {
		unlockFile()
		<-m.turn
	}, nil
}

func (m *managed) connect(ctx context.Context, call *target.Call) (*browser.Browser, error) {
	start, isStart := call.Request.Params.(action.Start)
	usable := m.noteCall()
	pages := m.connected()
	if pages == nil || !usable {
		var err error
		if pages, err = m.adoptOrLaunch(ctx, call, start.Headless); err != nil {
			return nil, err
		}
	}

	m.mu.Lock()
	p, headless, told := m.profile, m.active.Headless, m.changeReported
	m.changeReported = true
	m.mu.Unlock()
	if start.Headless != nil && *start.Headless != headless {
		call.Note("The browser was already running with headless: %t. To change that, run %s first.", headless, p.command("stop"))
	}
	if !told && !isStart { // a start's status has it as a warning
		if changedSettings := m.changedSettings(); changedSettings != "" {
			call.Note("%s", changedSettings)
		}
	}
	return pages, nil
}

func (m *managed) adoptOrLaunch(ctx context.Context, call *target.Call, headless *bool) (*browser.Browser, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.lifetime, cancel)()
	unlock, err := m.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if pages := m.connected(); pages != nil {
		return pages, nil
	}

	p := m.current()
	earlier := loadRecord(p.recordPath())
	switch {
	case earlier.alive() && earlier.SocketPath == "":
		// Its launch was cut short, so nothing shows that it is behind the proxy.
		if _, err := m.stopLocked(ctx); err != nil {
			return nil, err
		}
	case earlier.alive() && earlier.hasOpenPort():
		if err := m.closeWithOpenPort(ctx, earlier); err != nil {
			return nil, err
		}
	case earlier.alive():
		if err := m.serve(ctx, earlier); err != nil {
			return nil, err
		}
		pages, err := m.attach(ctx)
		if err == nil || errors.Is(err, action.HandedOff) || !earlier.awaitEnd(ctx, signalGrace) { // it may have been exiting
			return pages, err
		}
	default:
		earlier.awaitEnd(ctx, signalGrace) // a browser that is ending has lost its arguments, but holds its port
	}

	if !needsLaunch(call.Request) {
		return nil, notRunning(p)
	}
	earlier.endKeeper(ctx)
	launched, err := m.launch(ctx, p, headless)
	if err != nil {
		return nil, err
	}
	switch {
	case earlier.SocketPath == "":
	case earlier.hasOpenPort():
		call.Note("The browser had been started by an earlier release, with a debugging port that other accounts could use, so it was started again. Its logins are kept, and its earlier tabs are gone.")
	default:
		call.Note("The browser had been closed or had crashed, so it was started again. Its earlier tabs are gone.")
	}
	if err := m.serve(ctx, launched); err != nil {
		return nil, err
	}
	return m.attach(ctx)
}

// needsLaunch is false for a request about tabs that a new browser would not have.
func needsLaunch(r action.Request) bool {
	switch r.Params.(type) {
	case action.Start, action.Open:
		return true
	case action.Tabs, action.Close:
		return false
	}
	return r.TargetID == ""
}

var errNoBrowser = errors.New("is not running, so it has no tabs")

func notRunning(p profile) error {
	return action.Errorf(action.NotRunning, "the browser of profile %q %w; open a URL to start it", p.name, errNoBrowser)
}

// resume restarts the proxy for a browser that an earlier service launched. No call has reached m yet.
func (m *managed) resume() {
	if err := m.adopt(); err != nil {
		m.env.Log.Warn("cannot adopt a running browser", "profile", m.name, "error", err)
	}
}

func (m *managed) adopt() error {
	ctx, cancel := context.WithTimeout(m.lifetime, probeTimeout)
	defer cancel()
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	switch r := loadRecord(m.current().recordPath()); {
	case !r.alive():
	case r.hasOpenPort():
		return m.closeWithOpenPort(m.lifetime, r)
	case r.SocketPath != "":
		if err := m.serve(ctx, r); err != nil {
			return err
		}
		m.driver() // its sweep of idle tabs waits for no call
	}
	return nil
}

// closeWithOpenPort ends a browser whose port cannot be closed in any other way. Its record stays, for the next launch's note.
func (m *managed) closeWithOpenPort(ctx context.Context, r record) error {
	m.env.Log.WarnContext(ctx, "closing a browser whose debugging port serves every account; its logins are kept", "profile", m.name, "pid", r.PID)
	return endBrowser(ctx, r)
}

// serve makes r the active browser, and starts our proxy at the address that it was launched with. It needs
// the profile's lock.
func (m *managed) serve(ctx context.Context, r record) error {
	if err := m.egress.listenOnReserved(ctx, r.ProxyPort); errors.Is(err, syscall.EADDRINUSE) {
		return proxyTaken(m.current(), r).err()
	} else if err != nil {
		return fmt.Errorf("cannot start the egress proxy: %w", err)
	}
	m.setActive(r)
	m.keepCRLSetCurrent()
	return nil
}

func proxyTaken(p profile, r record) *fault {
	return &fault{
		action.Conflict,
		fmt.Sprintf("the browser of profile %q is running, but not behind our egress proxy: its proxy port %d is held by %s", p.name, r.ProxyPort, holderOf(r.ProxyPort)),
		"if that is another controller, use it or stop it; or run " + p.command("stop") + " and start again",
	}
}

func (m *managed) setActive(r record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous := m.unprotect
	m.active, m.changeReported, m.unprotect = r, false, func() {}
	if r.Port != 0 {
		m.unprotect = m.env.Ports.Add(r.Port)
	}
	previous()
	m.admin.Close()
}

// driver returns the page driver. One lasts across launches, so that no tab's name or ref is used twice.
func (m *managed) driver() *browser.Browser {
	m.mu.Lock()
	pages, dir := m.pages, transferDir(m.active.UserDataDir)
	if pages == nil || dir != m.pagesDir {
		if pages != nil {
			defer pages.Close()
		}
		pages = browser.New(browser.Options{
			Handlers:     actions.Handlers,
			Capabilities: browser.Capabilities{Launched: true, Proxied: true, SharesFiles: true, TakesSecrets: true, HoldsWrites: true, OpensNoApplications: chromium.CanDropApplicationLinks},
			Secrets:      browser.AdminSecrets{Admin: m.admin},
			Gate:         m.admin,
			Approvals:    m.env.Approvals,
			Dial:         m.dial,
			Files:        browser.LocalFiles{Dir: dir, ProxyStarted: time.Now()},
			Refusals:     func(context.Context) ([]netpolicy.Refusal, error) { return m.egress.proxy.Refusals(0), nil },
			Store:        m.profile.tabStore(),
			Settings:     m.env.Settings,
			Place:        func() target.Place { return target.HostPlace(m.name) },
			Log:          m.env.Log.With("profile", m.name),
		})
		m.pages, m.pagesDir = pages, dir
	}
	m.mu.Unlock()
	return pages
}

func (m *managed) attach(ctx context.Context) (*browser.Browser, error) {
	pages := m.driver()
	if _, err := pages.Connect(ctx); err != nil {
		return nil, err
	}
	return pages, nil
}

func (m *managed) dial(ctx context.Context) (*cdp.Conn, error) {
	m.mu.Lock()
	r, p := m.active, m.profile
	m.mu.Unlock()
	if !r.alive() {
		return nil, notRunning(p)
	}
	conn, err := r.dial(ctx)
	// After the dial, so that no handoff can pass unseen: a later one ends the connection.
	if m.personHasControl(ctx) {
		if err == nil {
			conn.Close()
		}
		return nil, browser.ErrHandedOff()
	}
	if err != nil {
		return nil, unresponsive(p, r).err().Passing()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == nil || m.conn.Err() != nil { // Any other is a second one, which its user closes.
		m.conn = conn
	}
	return conn, nil
}

func unresponsive(p profile, r record) *fault {
	return &fault{
		action.Unavailable,
		fmt.Sprintf("the browser of profile %q (process %d) is running, but does not answer on port %d", p.name, r.PID, r.Port),
		"run " + p.command("stop") + " to end it, and start again",
	}
}

// changedSettings names the settings that have changed since the launch, in a sentence. It is empty if none has.
func (m *managed) changedSettings() string {
	p := m.current()
	launched, wanted := loadRecord(p.recordPath()).Settings, launchSettings(p)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(key string) bool { return launched[key] == wanted[key] })
	if launched == nil || len(changed) == 0 {
		return ""
	}
	return fmt.Sprintf("The browser runs with its earlier %s. To apply the change, run %s; logins are kept.", strings.Join(changed, ", "), p.command("stop"))
}

func (m *managed) stop(ctx context.Context) (bool, error) {
	unlock, err := m.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return m.stopLocked(ctx)
}

func (m *managed) stopLocked(ctx context.Context) (bool, error) {
	path := m.current().recordPath()
	r := loadRecord(path)
	running := r.alive()
	if pages := m.connected(); pages != nil && pages.JudgesWrites() {
		m.egress.pause()
		m.egress.proxy.Reset()
	}
	if running {
		if err := endBrowser(ctx, r); err != nil {
			return false, err
		}
		m.env.Log.InfoContext(ctx, "stopped a browser", "profile", m.name, "pid", r.PID)
	}
	r.endKeeper(ctx)
	if r.UserDataDir != "" {
		_, _ = chromium.ClearStaleLock(r.UserDataDir) // the next launch reports a lock that is still held
	}
	m.mu.Lock()
	conn, dir := m.conn, m.pagesDir
	m.mu.Unlock()
	if conn != nil {
		conn.Close()
	}
	m.egress.pause()
	m.setActive(record{})
	m.backoff = launchBackoff{}
	if running {
		dir = transferDir(r.UserDataDir)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Remove(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return running, err
	}
	return running, nil
}

// endBrowser asks through CDP first, because only then is every cookie sure to be written.
func endBrowser(ctx context.Context, r record) error {
	if r.SocketPath != "" {
		dialCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		conn, err := r.dial(dialCtx)
		cancel()
		if err == nil {
			defer conn.Close()
			conn.Browser().Post(cdpbrowser.CommandClose, nil)
			if r.awaitEnd(ctx, closeGrace) {
				return nil
			}
		}
	}
	for _, signal := range []func(int) error{terminate, kill} {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("gave up waiting for the browser (process %d) to end: %w", r.PID, err)
		}
		if r.exists() {
			_ = signal(r.PID) // whether it ends is what counts
		}
		if r.awaitEnd(ctx, signalGrace) {
			return nil
		}
	}
	return fmt.Errorf("the browser (process %d) does not end, even when killed; check that its disk still answers", r.PID)
}

func (m *managed) release() {
	m.end()
	m.turn <- struct{}{} // waits for a launch to be cancelled, and is never released
	if m.renewal != nil {
		m.renewal.Stop()
	}
	if m.pages != nil {
		m.pages.Close()
	}
	if m.child != nil {
		m.child.stderr.Close()
	}
	m.egress.close()
	m.setActive(record{})
}
