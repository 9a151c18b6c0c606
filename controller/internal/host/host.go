// Package host is the target for browsers that this machine launches or attaches to, one for each profile.
package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// profileBrowser is the browser of one profile: a [managed] or an [attached] one.
type profileBrowser interface {
	// configure takes new settings. It is false if they name another browser, which then replaces this one.
	configure(p profile, policy netpolicy.Policy) bool
	// connect launches, adopts or attaches to the browser if it is not yet connected.
	connect(ctx context.Context, call *target.Call) (*browser.Browser, error)
	// running reports what is known without contacting the browser.
	running() (running bool, tabs int)
	// status starts nothing and raises no prompt.
	status(ctx context.Context) (*action.StatusReply, error)
	diagnose(ctx context.Context) []action.Check
	// stop is false if there was nothing to stop.
	stop(ctx context.Context) (bool, error)
	// release disconnects for good, and leaves the browser running.
	release()
}

// Host implements [target.Target].
type Host struct {
	env     target.Env
	machine installed.Machine

	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	offered    atomic.Pointer[offeredCache]

	mu sync.Mutex
	// applied is the version of the settings that the browsers have been given.
	applied   uint64
	browsers  map[string]profileBrowser
	unprotect func()
}

// New returns a host with no browsers. Apply adopts those that an earlier one left running.
func New(env target.Env) *Host {
	h := &Host{env: env, machine: installed.Local(), browsers: map[string]profileBrowser{}, unprotect: func() {}}
	h.lifetime, h.end = context.WithCancel(context.Background())
	return h
}

// Do implements [target.Target].
func (h *Host) Do(ctx context.Context, call *target.Call) (action.Reply, error) {
	settings := call.Settings
	switch params := call.Request.Params.(type) {
	case action.Profiles:
		return h.listProfiles(ctx, settings)
	case action.CreateProfile:
		call.Route.Profile = params.Name
		return h.createProfile(ctx, settings, params)
	case action.DeleteProfile:
		call.Route.Profile = params.Name
		return h.deleteProfile(ctx, settings, params.Name)
	}

	name := cmp.Or(call.Request.Profile, settings.Browser.DefaultProfile)
	call.Request.Profile, call.Route.Profile = name, name
	b, err := h.browser(name)
	if params, ok := call.Request.Params.(action.Doctor); ok {
		return h.doctor(ctx, call, params, b, err), nil
	}
	if err != nil {
		return nil, err
	}
	switch call.Request.Params.(type) {
	case action.Status:
		return b.status(ctx)
	case action.Stop:
		if !call.Caller.Operator && takenOver(ctx, b) {
			return nil, browser.ErrHandedOff()
		}
		forgetCurrentTab(b, call.Caller)
		return stop(ctx, b)
	case action.ResetProfile:
		forgetCurrentTab(b, call.Caller)
		return resetProfile(ctx, b)
	}
	if !settings.Browser.Enabled {
		return nil, action.Errorf(action.Forbidden, "the host's browsers are turned off; set browser.enabled: true, or use the sandbox target")
	}
	switch call.Request.Params.(type) {
	case action.View, action.Handoff:
		return h.view(ctx, call, b)
	}
	return drive(ctx, call, b)
}

// forgetCurrentTab keeps a caller who stops a managed browser from being told that its tab has gone.
func forgetCurrentTab(b profileBrowser, caller action.Caller) {
	if m, ok := b.(*managed); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.pages != nil {
			m.pages.ForgetCurrentTab(caller)
		}
	}
}

func stop(ctx context.Context, b profileBrowser) (action.Reply, error) {
	stopped, err := b.stop(ctx)
	if err != nil {
		return nil, err
	}
	status, err := b.status(ctx)
	if err != nil {
		return nil, err
	}
	return &action.StopReply{Stopped: stopped, StatusReply: *status}, nil
}

// drive runs an action that needs the browser.
func drive(ctx context.Context, call *target.Call, b profileBrowser) (action.Reply, error) {
	spec := call.Request.Spec()
	_, isStart := call.Request.Params.(action.Start)
	if !isStart && spec.Scope != action.ScopePage {
		return nil, action.Errorf(action.Unsupported, "%s is not offered on the host; use the sandbox target", spec.Name)
	}
	if isStart {
		if _, err := b.connect(ctx, call); err != nil {
			return nil, err
		}
		return b.status(ctx)
	}
	reply, err := runOnPage(ctx, call, b)
	if errors.Is(err, errNoBrowser) && needsLaunch(call.Request) && call.Outcome() == action.NotRun {
		reply, err = runOnPage(ctx, call, b) // The browser had ended, and its connection had yet to show it.
	}
	if _, isTabs := call.Request.Params.(action.Tabs); isTabs && errors.Is(err, errNoBrowser) {
		return &action.TabsReply{Tabs: []action.Tab{}}, nil
	}
	return reply, err
}

func runOnPage(ctx context.Context, call *target.Call, b profileBrowser) (action.Reply, error) {
	pages, err := b.connect(ctx, call)
	if err != nil {
		return nil, err
	}
	pages.NoteReturn(call)
	reply, err := pages.Do(ctx, call)
	if errors.Is(err, action.Interrupted) && takenOver(ctx, b) {
		err = browser.ErrTakenOver(call)
	}
	return reply, err
}

// browser returns a profile's browser, which need not be running.
func (h *Host) browser(name string) (profileBrowser, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lifetime.Err() != nil {
		return nil, action.Errorf(action.Unavailable, "the controller is closed")
	}
	settings := h.catchUp()
	if b, ok := h.browsers[name]; ok {
		return b, nil
	}
	p, err := findProfile(settings.Settings, name)
	if err != nil {
		return nil, err
	}
	return h.add(p, settings.PolicyIn(target.HostPlace(p.name)))
}

// add needs h.mu.
func (h *Host) add(p profile, policy netpolicy.Policy) (profileBrowser, error) {
	var b profileBrowser
	switch p.kind() {
	case kindManaged:
		b = newManaged(h.env, h.machine, p)
	case kindExtension:
		return nil, action.Errorf(action.Unsupported, `profile %q uses the extension driver, which is not offered; the profile "user" also drives your own browser`, p.name)
	default:
		b = newAttached(h.env, h.machine, p)
	}
	b.configure(p, policy)
	h.browsers[p.name] = b
	return b, nil
}

// Apply brings the browsers in line with the settings in force, above all their policy.
func (h *Host) Apply() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.catchUp()
}

// catchUp needs h.mu.
func (h *Host) catchUp() *target.Snapshot {
	settings := h.env.Settings.Snapshot()
	if settings.Version > h.applied {
		h.applied = settings.Version
		h.apply(settings)
	}
	return settings
}

func (h *Host) apply(settings *target.Snapshot) {
	if h.lifetime.Err() != nil {
		return
	}
	profiles, err := allProfiles(settings.Settings)
	if err != nil {
		h.env.Log.Error("cannot read the created profiles", "error", err)
	}
	h.protect(profiles)

	for name, b := range h.browsers {
		i := slices.IndexFunc(profiles, func(p profile) bool { return p.name == name })
		if i < 0 || !b.configure(profiles[i], settings.PolicyIn(target.HostPlace(name))) {
			delete(h.browsers, name)
			h.retire(b)
		}
	}
	// A browser that outlived the last service has no network until its proxy is back, and a person may be using it.
	for _, p := range profiles {
		if _, held := h.browsers[p.name]; !held && p.kind() == kindManaged && loadRecord(p.recordPath()).alive() {
			b, _ := h.add(p, settings.PolicyIn(target.HostPlace(p.name)))
			b.(*managed).resume()
		}
	}
}

// removalGrace outlasts the moment for which a settings file is missing while an editor replaces it.
const removalGrace = 5 * time.Second

// retire releases a browser that the settings no longer name. One that we launched loses its network at once, and
// is stopped if its profile does not come back, because nobody could stop it afterwards.
func (h *Host) retire(b profileBrowser) {
	m, isManaged := b.(*managed)
	if isManaged {
		m.egress.proxy.SetPolicy(netpolicy.Policy{})
		m.egress.pause()
	}
	h.background.Go(func() {
		defer contain.Panic()
		b.release()
		if !isManaged {
			return
		}
		select {
		case <-time.After(removalGrace):
			h.stopIfRemoved(m.current())
		case <-h.lifetime.Done():
		}
	})
}

func (h *Host) stopIfRemoved(was profile) {
	if p, err := findProfile(h.env.Settings.Load(), was.name); err == nil && p.kind() == kindManaged {
		return
	}
	m := newManaged(h.env, h.machine, was)
	defer m.release()
	if running, _ := m.running(); !running {
		return
	}
	if _, err := m.stop(h.lifetime); err != nil {
		h.env.Log.Warn("cannot stop the browser of a removed profile", "profile", was.name, "error", err)
	}
}

// protect keeps pages from each profile's debugging port, whether or not its browser is in use. It needs h.mu.
func (h *Host) protect(profiles []profile) {
	var removals []func()
	for _, p := range profiles {
		removals = append(removals, p.protect(h.env.Ports))
	}
	h.unprotect()
	h.unprotect = func() {
		for _, remove := range removals {
			remove()
		}
	}
}

// StopAll ends the managed browsers that this host holds.
func (h *Host) StopAll(ctx context.Context) (err error) {
	h.mu.Lock()
	held := slices.Collect(maps.Values(h.browsers))
	h.mu.Unlock()
	for _, b := range held {
		_, failure := b.stop(ctx)
		err = errors.Join(err, failure)
	}
	return err
}

// Close implements [target.Target].
func (h *Host) Close() error {
	h.mu.Lock()
	h.end()
	open := slices.Collect(maps.Values(h.browsers))
	clear(h.browsers)
	h.protect(nil)
	h.mu.Unlock()

	for _, b := range open {
		b.release()
	}
	h.background.Wait()
	return nil
}
