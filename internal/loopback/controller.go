package loopback

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Server is the controller's end, for one sandbox. It refuses everything until SetPolicy.
type Server struct {
	guard *netpolicy.Guard

	// mu has a change of policy either precede a connection's check or find the connection.
	mu   sync.Mutex
	open map[*connection]struct{}
}

type connection struct {
	address netpolicy.Address
	cut     context.CancelFunc
}

// NewServer returns a server that never dials the protected ports.
func NewServer(protected *netpolicy.Ports) *Server {
	return &Server{guard: netpolicy.NewGuard(netpolicy.Options{Protected: protected}), open: map[*connection]struct{}{}}
}

// SetPolicy replaces the policy, and cuts the connections that it denies.
func (s *Server) SetPolicy(policy netpolicy.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guard.SetPolicy(policy)
	for c := range s.open {
		if s.guard.CheckLoopback(c.address) != nil {
			c.cut()
		}
	}
}

// Serve answers a sandbox until the link or ctx ends, which cuts its connections.
func (s *Server) Serve(ctx context.Context, socket *websocket.Conn, log *slog.Logger) {
	conn := newSocketConn(ctx, socket)
	defer conn.Close()
	web := &http.Server{
		Handler: http.HandlerFunc(s.carry), Protocols: protocols(), HTTP2: config(),
		MaxHeaderBytes: maxHeader,
		BaseContext:    func(net.Listener) context.Context { return conn.life },
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	_ = web.Serve(&linkListener{socketConn: conn}) // It always ends with net.ErrClosed.
}

func (s *Server) track(c *connection) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	}
}

func (s *Server) carry(w http.ResponseWriter, r *http.Request) {
	address, err := netpolicy.ParseAddress(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cut := context.WithCancel(r.Context())
	defer cut()
	defer s.track(&connection{address, cut})()
	server, refusal := s.guard.DialLoopback(ctx, address)
	if refusal != nil {
		w.WriteHeader(http.StatusBadGateway)
		_ = json.NewEncoder(w).Encode(refusal) // A sandbox that has gone cannot be told.
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	go func() {
		defer contain.Panic()
		// After a failed write, the server's answer is still to be read.
		if _, err := io.Copy(struct{ io.Writer }{server}, r.Body); err == nil {
			_ = server.(*net.TCPConn).CloseWrite()
		}
	}()
	control, buffer := http.NewResponseController(w), make([]byte, 32<<10)
	for err = control.Flush(); err == nil; {
		var n int
		if n, err = server.Read(buffer); n > 0 {
			if _, err = w.Write(buffer[:n]); err == nil {
				err = control.Flush()
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler)
	}
}

// linkListener yields the link, and closes with it.
type linkListener struct {
	*socketConn
	taken bool
}

func (l *linkListener) Accept() (net.Conn, error) {
	if l.taken {
		<-l.life.Done()
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.socketConn, nil
}

func (l *linkListener) Addr() net.Addr { return l.LocalAddr() }
