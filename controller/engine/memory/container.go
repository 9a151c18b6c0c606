package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
)

// terminated is how the entrypoint exits on SIGTERM.
var terminated = engine.Exit{Code: 128 + 15}

// container stands in for the entrypoint.
type container struct {
	spec    engine.Spec
	id      string
	created time.Time
	log     string
	ports   map[int]*pipeListener

	// ctx ends when the container exits, which exit then describes.
	ctx    context.Context
	cancel context.CancelFunc
	exit   atomic.Pointer[engine.Exit]
	// resumed is closed when the latest pause ends, and nil if there has been none.
	resumed atomic.Pointer[chan struct{}]
}

func start(spec engine.Spec) *container {
	c := &container{spec: spec, id: rand.Text(), created: time.Now(), ports: map[int]*pipeListener{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	relayPort, adminPort := c.number(admin.EnvCDPPort, 9222), c.number(admin.EnvPort, admin.DefaultPort)
	lease := time.Duration(c.number(admin.EnvUnclaimedTimeout, 0)) * time.Millisecond
	if c.log != "" {
		c.stop(engine.Exit{Code: 1})
		return c
	}
	state := adminserver.NewState(admin.Status{
		Ready: true, Browser: browserName, Headless: true, ChromiumSandbox: spec.ChromiumSandbox, Persistent: spec.Volume != nil,
		NetworkConfined: spec.Env[admin.EnvConfineNetwork] == "1",
		CRLSet:          crlset.Edition{Sequence: 1}, // So that the controller does not wait to give it one.
	})
	c.serve(adminPort, spec.Secrets[admin.EnvToken], adminRoutes(state))
	c.serve(relayPort, spec.Secrets[admin.EnvCDPToken], c.browserRoutes())
	go func() {
		if lease > 0 && state.AwaitAbandoned(c.ctx, lease) {
			c.stop(engine.Exit{})
		}
	}()
	return c
}

// number reads a variable, and logs a bad one.
func (c *container) number(name string, fallback int) int {
	text := cmp.Or(c.spec.Env[name], strconv.Itoa(fallback))
	n, err := strconv.Atoi(text)
	if err != nil {
		c.log += fmt.Sprintf("%s is %.40q: give a whole number\n", name, text)
	}
	return n
}

func adminRoutes(state *adminserver.State) http.Handler {
	routes := adminserver.Routes(state, func(status admin.Status) admin.Status { return status })
	routes.Handle(admin.RoutePolicy, adminserver.Accept(func(policy admin.Policy) error {
		state.Update(func(status *admin.Status) { status.PolicyID = policy.ID })
		return nil
	}))
	new(adminserver.Secrets).Route(routes)
	refuse := func(code admin.Code) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			adminserver.WriteError(w, adminserver.Errorf(code, "an in-memory sandbox has no pages, files or screen"))
		}
	}
	routes.Handle(admin.RouteTicket, refuse(admin.CodeNoScreen))
	routes.Handle(admin.RouteHandoff, refuse(admin.CodeNoScreen))
	routes.Handle("/", refuse(admin.CodeNotFound))
	return routes
}

func (c *container) serve(port int, token string, routes http.Handler) {
	listener := &pipeListener{conns: make(chan net.Conn), closed: c.ctx.Done()}
	c.ports[port] = listener
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.awaitRunning() {
			panic(http.ErrAbortHandler)
		}
		adminserver.RequireToken(token, routes)(w, r)
	})}
	go func() {
		_ = server.Serve(listener) // It returns when the container exits.
		_ = server.Close()
	}()
}

// awaitRunning waits out a pause, and reports false if the container has exited.
func (c *container) awaitRunning() bool {
	if resumed := c.resumed.Load(); resumed != nil {
		select {
		case <-*resumed:
		case <-c.ctx.Done():
		}
	}
	return c.ctx.Err() == nil
}

// stop keeps the first exit.
func (c *container) stop(exit engine.Exit) {
	c.exit.CompareAndSwap(nil, &exit)
	c.cancel()
}

func (c *container) describe() engine.Container {
	described := engine.Container{ID: c.id, Name: c.spec.Name, Labels: c.spec.Labels, Annotations: c.spec.Annotations,
		Created: c.created, State: engine.Running, Exit: c.exit.Load()}
	if described.Exit != nil {
		described.State = engine.Exited
	}
	return described
}

func (c *container) dial(ctx context.Context, port int) (net.Conn, error) {
	if listener := c.ports[port]; listener != nil {
		client, server := net.Pipe()
		select {
		case listener.conns <- server:
			return client, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-listener.closed:
		}
	}
	return nil, fmt.Errorf("nothing listens on port %d of %s", port, c.spec.Name)
}

// pipeListener accepts the far ends of pipes until its container exits. gRPC's bufconn would do, but its deadlines
// crash the race detector under package synctest.
type pipeListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: Name} }
