// Package cdpproxy is a guarded relay in front of Chromium's debugging port.
//
// It admits a connection by its source address, by a token, or by both. It
// answers discovery for any Host, advertising the address that the caller used.
// After a WebSocket handshake it copies bytes inside the kernel, so a message
// may be of any size.
//
// It holds 256 connections. A request's head must fit 64 KiB and arrive within
// 5 seconds, and a request has no body.
package cdpproxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/internal/accept"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const maxConnections = 256

// Options configures a Relay. Token and Sources are each enforced if set, and
// one of them must be.
type Options struct {
	// Upstream is Chromium's debugging port.
	Upstream netip.AddrPort
	// Dial connects to that port. Nil dials its address.
	Dial func(context.Context) (net.Conn, error)
	// Token is sent as "Bearer TOKEN", or as the Basic password of "openclaw".
	Token   string
	Sources netpolicy.Sources
	// Ready, if not nil, holds admitted requests back until it is closed.
	Ready <-chan struct{}
	// Log, if not nil, is told of refused addresses.
	Log *slog.Logger
}

// Relay serves CDP to the callers that it admits.
type Relay struct {
	options    Options
	logRefusal rate.Sometimes

	mu            sync.Mutex
	conns         map[net.Conn]context.CancelFunc
	suspended     bool
	refusedSource netip.Addr
}

// New returns a relay, or an error if options would admit everybody.
func New(options Options) (*Relay, error) {
	if options.Token == "" && options.Sources.IsZero() {
		return nil, errors.New("the CDP relay needs a token, a source range or both")
	}
	if options.Dial == nil {
		options.Dial = func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", options.Upstream.String())
		}
	}
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &Relay{
		options:    options,
		logRefusal: rate.Sometimes{First: 10, Interval: 10 * time.Second},
		conns:      map[net.Conn]context.CancelFunc{},
	}, nil
}

// Serve accepts TCP connections until ctx ends, and then returns nil. It closes
// the listener and its connections before it returns.
func (r *Relay) Serve(ctx context.Context, listener net.Listener) error {
	return accept.Serve(ctx, listener, func(ctx context.Context, conn net.Conn) func() {
		ctx, end := context.WithCancel(ctx)
		if !r.admit(conn, end) {
			end()
			return nil
		}
		return func() {
			defer r.release(conn)
			defer end()
			r.handle(ctx, conn)
		}
	})
}

// Suspend closes every connection, and answers 423 until Resume.
func (r *Relay) Suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspended = true
	for conn, end := range r.conns {
		end()
		conn.Close()
	}
}

// Resume undoes Suspend.
func (r *Relay) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspended = false
}

// RefusedSource returns the last address that was outside Options.Sources, or
// the zero value. Engines differ in the address that they show behind a
// published port, so this is what an operator needs to correct the range.
func (r *Relay) RefusedSource() netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusedSource
}

func (r *Relay) isSuspended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.suspended
}

func (r *Relay) admit(conn net.Conn, end context.CancelFunc) bool {
	var source netip.Addr
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		source = peer.AddrPort().Addr().Unmap()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sources := r.options.Sources; !sources.IsZero() && !sources.Contains(source) {
		r.refusedSource = source
		r.logRefusal.Do(func() {
			r.options.Log.Warn("the CDP relay refused an address outside its source range", "address", source, "range", sources.String())
		})
		return false
	}
	if len(r.conns) >= maxConnections {
		r.logRefusal.Do(func() { r.options.Log.Warn("the CDP relay is full", "connections", maxConnections) })
		return false
	}
	r.conns[conn] = end
	return true
}

func (r *Relay) release(conn net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, conn)
}
