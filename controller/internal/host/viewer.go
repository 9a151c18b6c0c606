package host

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

// Viewer returns what serves the page's calls for a link to a profile's browser. It starts nothing.
func (h *Host) Viewer(profile string) (http.Handler, error) {
	h.mu.Lock()
	m, isManaged := h.browsers[profile].(*managed)
	h.mu.Unlock()
	if !isManaged || !loadRecord(m.current().recordPath()).alive() {
		return nil, viewer.ErrGone
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A server does not close a WebSocket that it has handed over, so the browser's release must.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(m.lifetime, cancel)()
		m.admin.Viewer().ServeHTTP(w, r.WithContext(ctx))
	}), nil
}

// Runs reports whether a profile's browser is one that we launched, and is running.
func (h *Host) Runs(settings *config.Settings, profile string) bool {
	p, err := findProfile(settings, cmp.Or(profile, settings.Browser.DefaultProfile))
	return err == nil && p.kind() == kindManaged && loadRecord(p.recordPath()).alive()
}

// view answers view and handoff.
func (h *Host) view(ctx context.Context, call *target.Call, b profileBrowser) (action.Reply, error) {
	m, isManaged := b.(*managed)
	if !isManaged {
		return nil, action.Errorf(action.Unsupported, "%s needs a browser that we launch, and profile %q is someone else's. The person can use its own window; or use a managed profile or the sandbox", call.Request.Spec().Name, call.Route.Profile)
	}
	if h.env.PublicURL() == "" && !call.FromGateway { // The gateway serves its nodes' links.
		return nil, browser.ErrNoPublicURL()
	}
	if _, err := m.connect(ctx, call); err != nil && !errors.Is(err, action.HandedOff) {
		return nil, err
	}
	// The keeper learns from this how long a watcher who takes over may be idle. The client reports one that does not answer.
	_, _ = m.admin.Claim(ctx, admin.Claim{Key: m.name, HandoffTimeout: browser.HandoffTimeout(call)})
	return browser.ViewerClient{
		Browser: m.driver(), Admin: m.admin, PublicURL: h.env.PublicURL(), Name: viewer.Name{Profile: m.name},
		Observe: m.observe, AwaitHandBack: m.awaitHandBack,
	}.Do(ctx, call)
}

func (m *managed) observe(status admin.Status) {
	m.mu.Lock()
	pages := m.pages
	m.mu.Unlock()
	if pages != nil {
		pages.NoteViewer(m.admin, status)
	}
}

// personHasControl asks the keeper. Nothing need watch that, because a handoff ends our connection, and each dial asks.
func (m *managed) personHasControl(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, err := m.admin.Status(ctx)
	if err == nil {
		m.observe(status)
	}
	return status.Handoff.Active()
}

func (m *managed) awaitHandBack(ctx context.Context) error {
	status, err := m.admin.Status(ctx)
	for err == nil {
		if m.observe(status); !status.Handoff.Active() {
			return nil
		}
		status, err = m.admin.Watch(ctx, status)
	}
	if ctx.Err() == nil {
		return action.Errorf(action.Unavailable, "the browser of profile %q was closed while a person had control; the next call starts it again", m.name).Passing()
	}
	return nil
}

// takenOver reports whether b is a managed browser of which a person has control.
func takenOver(ctx context.Context, b profileBrowser) bool {
	m, isManaged := b.(*managed)
	return isManaged && m.personHasControl(ctx)
}

func (m *managed) activeRecord() record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.active
}

func (m *managed) dialKeeper(ctx context.Context) (net.Conn, error) {
	r := m.activeRecord()
	if !r.Keeper.exists() { // whatever has the port now is not ours
		return nil, notRunning(m.current())
	}
	return new(net.Dialer).DialContext(ctx, "tcp4", loopback(r.Port))
}
