package service

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// limits bound what clients can cost one listener.
type limits struct {
	connections, headerBytes int
	// request bounds the arrival of a whole request, other than a file's upload.
	header, request, idle time.Duration
	// stall is how long a client may take to read one chunk of a reply.
	stall time.Duration
}

const writeChunk = 64 << 10

var controlLimits = limits{
	connections: 1024, headerBytes: 64 << 10,
	header: 10 * time.Second, request: 30 * time.Second, idle: 2 * time.Minute, stall: 30 * time.Second,
}

// publicLimits have room for a connection from each node and viewer.
var publicLimits = limits{
	connections: 8192, headerBytes: 64 << 10,
	header: 10 * time.Second, request: 30 * time.Second, idle: 30 * time.Second, stall: 2 * time.Minute,
}

// server ends each request's context when base ends.
func (l limits) server(base context.Context, handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return base },
		MaxHeaderBytes: l.headerBytes, ReadHeaderTimeout: l.header, ReadTimeout: l.request, IdleTimeout: l.idle,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

func (l limits) guard(listener net.Listener) net.Listener {
	return &boundedListener{Listener: listener, slots: make(chan struct{}, l.connections), stall: l.stall}
}

// boundedListener hangs up at once on a connection that it has no room for. Leaving it queued would look like a hang.
type boundedListener struct {
	net.Listener
	slots chan struct{}
	stall time.Duration
}

func (b *boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := b.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case b.slots <- struct{}{}:
			return &boundedConn{Conn: conn, stall: b.stall, release: sync.OnceFunc(func() { <-b.slots })}, nil
		default:
			_ = conn.Close()
		}
	}
}

type boundedConn struct {
	net.Conn
	stall   time.Duration
	release func()
}

func (c *boundedConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(c.stall)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(len(p), written+writeChunk)])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets package http deliver a refusal to a client that is still sending.
func (c *boundedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *boundedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
