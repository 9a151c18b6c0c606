// Package gate keeps a browser from sending any write that no controller has allowed.
//
// Chromium lets held requests go when the connection that held them ends, so a controller cannot hold them itself. The
// gate runs in the process that lives as long as the browser: a sandbox's entrypoint, or a managed browser's keeper. It
// intercepts for the whole browser, which also covers workers and the requests that outlive their page, and the egress
// proxy asks it about each WebSocket. It decides nothing: with no judge, every write fails.
//
// It is open, and costs nothing, until a caller with limited writes comes.
package gate

import (
	"context"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// maxHeld bounds the writes that await a verdict. One more fails.
const maxHeld = 256

// Options describe the browser. Every field is required.
type Options struct {
	State *adminserver.State
	// Dial makes a connection that a handoff does not end.
	Dial func(context.Context) (*cdp.Conn, error)
	// Lost must end the browser. It is called if the gate's own connection ends while the gate is shut.
	Lost func()
}

// Gate is safe for concurrent use.
type Gate struct {
	options Options
	// changing is held to shut or open the gate. It is taken before mu.
	changing sync.Mutex

	mu sync.Mutex
	// conn is nil while the gate is open.
	conn   *cdp.Conn
	judge  *judge
	lastID uint64
}

// judge is a controller's link. Gate.mu guards held, which has what ends each write.
type judge struct {
	outbox chan admin.HeldWrite
	held   map[uint64]func(allow bool)
	cancel context.CancelFunc
}

// New returns a gate that is open.
func New(options Options) *Gate { return &Gate{options: options} }

// Route adds the gate's routes to those that need the admin token.
func (g *Gate) Route(guarded *http.ServeMux) {
	guarded.HandleFunc(admin.RouteGate, g.serveJudge)
	guarded.HandleFunc(admin.RouteGateSocket, func(w http.ResponseWriter, r *http.Request) {
		adminserver.Receive(func(hostPort string) (admin.SocketVerdict, error) { return g.askSocket(r.Context(), hostPort), nil })(w, r)
	})
}

func (g *Gate) serveJudge(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	j := &judge{outbox: make(chan admin.HeldWrite, maxHeld), held: map[uint64]func(bool){}, cancel: cancel}
	switch seated, err := g.seat(ctx, j, r.URL.Query().Get("shut") == "true"); {
	case err != nil:
		adminserver.WriteError(w, err)
		return
	case !seated:
		w.WriteHeader(http.StatusNoContent)
		return
	}
	defer g.dismiss(j)
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer socket.CloseNow() //nolint:errcheck // It is usually closed already.
	go func() {
		defer contain.Panic()
		defer cancel()
		for {
			select {
			case write := <-j.outbox:
				if wsjson.Write(ctx, socket, write) != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		var verdict admin.Verdict
		if wsjson.Read(ctx, socket, &verdict) != nil {
			return
		}
		if verdict.Open {
			g.open(ctx, j)
			return
		}
		g.mu.Lock()
		end := j.held[verdict.ID]
		delete(j.held, verdict.ID)
		g.mu.Unlock()
		if end != nil {
			end(verdict.Allow)
		}
	}
}

// seat reports false if the gate is open, and is to stay so.
func (g *Gate) seat(ctx context.Context, j *judge, shut bool) (seated bool, err error) {
	g.changing.Lock()
	defer g.changing.Unlock()
	conn := g.conn
	if conn == nil {
		if !shut {
			return false, nil
		}
		if conn, err = g.intercept(ctx); err != nil {
			return false, err
		}
		defer func() { go g.watchConnection(conn) }()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.judge != nil {
		g.judge.cancel()
	}
	g.conn, g.judge = conn, j
	return true, nil
}

func (g *Gate) watchConnection(conn *cdp.Conn) {
	defer contain.Panic()
	<-conn.Done()
	g.mu.Lock()
	lost := g.conn == conn
	g.mu.Unlock()
	if lost {
		g.options.Lost()
	}
}

// dismiss fails what a judge has left unanswered.
func (g *Gate) dismiss(j *judge) {
	g.mu.Lock()
	held := j.held
	if j.held = nil; g.judge == j {
		g.judge = nil
	}
	g.mu.Unlock()
	for _, end := range held {
		end(false)
	}
}

func (g *Gate) open(ctx context.Context, j *judge) {
	g.changing.Lock()
	defer g.changing.Unlock()
	g.mu.Lock()
	conn, current := g.conn, g.judge == j
	if current {
		g.conn = nil
	}
	g.mu.Unlock()
	if current {
		g.dismiss(j)
		_ = stopWorkers(ctx, conn) // This also waits until the failures have arrived.
		conn.Close()
	}
}

// personIsAtWork is not true of a handoff alone, which the agent can begin.
func (g *Gate) personIsAtWork() bool {
	handoff := g.options.State.Status().Handoff
	return handoff.Active() && (handoff.Touched || handoff.Unasked)
}

// hold calls end once, with the verdict. It never blocks.
func (g *Gate) hold(write admin.HeldWrite, end func(allow bool)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	j := g.judge
	if j == nil || len(j.held) >= maxHeld || len(j.outbox) == cap(j.outbox) {
		end(false)
		return
	}
	g.lastID++
	write.ID, j.held[g.lastID] = g.lastID, end
	j.outbox <- write
}

func (g *Gate) askSocket(ctx context.Context, hostPort string) admin.SocketVerdict {
	g.mu.Lock()
	isOpen := g.conn == nil
	g.mu.Unlock()
	if isOpen || g.personIsAtWork() {
		return admin.SocketVerdict{Allow: true, UntilHandBack: !isOpen}
	}
	verdict := make(chan bool, 1)
	g.hold(admin.HeldWrite{Method: admin.MethodWebSocket, URL: "wss://" + hostPort}, func(allow bool) { verdict <- allow })
	select {
	case allow := <-verdict:
		return admin.SocketVerdict{Allow: allow}
	case <-ctx.Done():
		return admin.SocketVerdict{}
	}
}

// AdmitSocket is a netpolicy.SocketGuard for a proxy in this process.
func (g *Gate) AdmitSocket(ctx context.Context, hostPort string, cut func()) bool {
	verdict := g.askSocket(ctx, hostPort)
	if verdict.UntilHandBack {
		go func() {
			defer contain.Panic()
			defer cut()
			g.options.State.Await(ctx, func(status admin.Status) bool { return !status.Handoff.Active() })
		}()
	}
	return verdict.Allow
}

// AdmitSocketThrough is a netpolicy.SocketGuard for a proxy that reaches the gate by the admin API.
func AdmitSocketThrough(client *admin.Client) func(ctx context.Context, hostPort string, cut func()) bool {
	return func(ctx context.Context, hostPort string, cut func()) bool {
		verdict, err := client.AskGate(ctx, hostPort)
		if verdict.UntilHandBack {
			go func() {
				defer contain.Panic()
				defer cut()
				for status, err := client.Status(ctx); err == nil && status.Handoff.Active(); {
					status, err = client.Watch(ctx, status)
				}
			}()
		}
		return err == nil && verdict.Allow
	}
}
