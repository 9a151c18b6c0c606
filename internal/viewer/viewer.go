// Package viewer shows a browser to people, and passes control between them and the agent.
//
// A [Viewer] runs in the process that lives as long as the browser: a sandbox's entrypoint, or a managed browser's
// keeper. A handoff thus goes on, and its secrets are kept, while no controller is running. It needs nothing but CDP, so a
// headless browser is shown as any other is. [Front] is the controller's side: it serves the page, and passes on its calls.
//
// Each open page is a client with one WebSocket. Pictures and [State] go out on it, and every [Input] comes in on it,
// in order. The stage is the connection to the browser, which exists only while someone watches or has control.
package viewer

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

const (
	// sessionHeader carries the page's session, and sessionProtocol prefixes it in a WebSocket handshake. A cookie would
	// also go to every other port of the host, and a query string into a reverse proxy's log.
	sessionHeader   = "X-Viewer-Session"
	sessionProtocol = "session."

	// browserTimeout bounds what is asked of the browser for a person.
	browserTimeout = 15 * time.Second
	// briefTimeout bounds the wait for what can be done without, as from a tab that may be frozen.
	briefTimeout = 2 * time.Second
)

// Options is what a Viewer needs of the process that it runs in. No field may be nil.
type Options struct {
	State   *adminserver.State
	Secrets *adminserver.Secrets
	// Dial connects to the browser by a way that Suspend leaves open.
	Dial func(context.Context) (*cdp.Conn, error)
	// Suspend closes every other CDP connection and refuses new ones, or with false lets them in again.
	Suspend func(bool)
	// Stage puts a person's file where the browser can read it.
	Stage func(holder staging.Holder, name string, size int64, content io.Reader) (path string, err error)
	// SaveLogins writes a lasting profile's cookies to disk.
	SaveLogins func(context.Context)
	Log        *slog.Logger
}

// Viewer is safe for concurrent use.
type Viewer struct {
	options Options
	life    context.Context

	// turn is held to apply one input, and to end a handoff.
	turn sync.Mutex

	// mu guards the rest, with all of the stage and of each client. It is taken before the State's lock, and never held
	// while waiting.
	mu                sync.Mutex
	tickets, sessions passes
	clients           []*client
	control           control
	// staging is set while keepStage runs, and stage while it is connected.
	staging bool
	stage   *stage
	// unreachable is set while keepStage fails to connect.
	unreachable bool
	// agentTab is the tab to show, as far as is known without a stage.
	agentTab string
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// New returns a viewer that lasts until ctx ends.
func New(ctx context.Context, options Options) *Viewer {
	return &Viewer{options: options, life: ctx, tickets: passes{}, sessions: passes{}, changed: make(chan struct{})}
}

// Route adds the controller's calls to guarded, which must need the admin token, and the page's to open.
func (v *Viewer) Route(guarded, open *http.ServeMux) {
	guarded.Handle(admin.RouteTicket, adminserver.Answer(func(r *http.Request) (admin.Ticket, error) {
		return v.ticket(r.URL.Query().Get("sponsor"))
	}))
	guarded.Handle(admin.RouteHandoff, adminserver.Receive(func(request admin.HandoffRequest) (admin.Status, error) {
		err := v.handOff(request)
		return v.options.State.Status(), err
	}))
	guarded.Handle(admin.RouteShow, adminserver.Accept(func(show admin.Show) error {
		v.follow(show.TargetID)
		return nil
	}))
	open.HandleFunc("POST "+admin.ViewerPath+"session", v.redeem)
	open.Handle("GET "+admin.ViewerPath+"session", v.inSession(v.checkRoom))
	open.Handle("GET "+admin.ViewerPath+"screen", v.inSession(v.serveClient))
	open.Handle("POST "+admin.ViewerPath+"file", v.inSession(v.receiveFile))
}

// update makes a change, and has the browser and every page follow it.
func (v *Viewer) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	if v.stage != nil {
		v.stage.syncLocked()
	}
	if !v.staging && v.needsStageLocked() {
		v.staging = true
		go func() { contain.Loop(v.life, v.keepStage) }()
	}
	close(v.changed)
	v.changed = make(chan struct{})
}

func read[T any](v *Viewer, get func() T) T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return get()
}

// await reports whether a condition came to hold before ctx ended.
func (v *Viewer) await(ctx context.Context, holdsLocked func() bool) bool {
	for {
		var changed <-chan struct{}
		holds := read(v, func() bool {
			changed = v.changed
			return holdsLocked()
		})
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// follow shows the tab that the agent drives, unless a person chooses the tabs.
func (v *Viewer) follow(tab string) {
	v.update(func() {
		if !v.control.active {
			if v.agentTab = tab; v.stage != nil {
				v.stage.followAgentLocked()
			}
		}
	})
}

func (v *Viewer) redeem(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Ticket string `json:"ticket"`
	}
	_ = json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&request) // No ticket is empty.
	session, err := v.openSession(r.Header.Get(admin.SponsorHeader), request.Ticket)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	case session == "":
		http.Error(w, "This link has been used or has expired. Ask the agent for a new one.", http.StatusGone)
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"session": session})
	}
}

func (v *Viewer) inSession(next func(http.ResponseWriter, *http.Request, *pass)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := r.Header.Get(sessionHeader)
		for protocol := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") {
			if offered, ok := strings.CutPrefix(strings.TrimSpace(protocol), sessionProtocol); ok {
				secret = offered
			}
		}
		if session := v.findSession(r.Header.Get(admin.SponsorHeader), secret); session != nil {
			next(w, r, session)
		} else {
			http.Error(w, "This view has ended. Ask the agent for a new link.", http.StatusGone)
		}
	})
}
