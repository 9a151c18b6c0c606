package netpolicy

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/accept"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// Above Chromium's own limits: 256 sockets and 256 WebSockets.
	maxConnections   = 1024
	handshakeTimeout = 10 * time.Second
)

// Proxy is a browser's only way out: a SOCKS5 server that resolves a name
// once, checks the addresses, and dials those very addresses. It does not look
// inside TLS and carries no UDP. It asks its clients for no credential, which
// Chromium could not give, so listen on loopback only.
//
// It holds 1,024 connections, and gives each 10 seconds to name its
// destination and 30 to reach it.
type Proxy struct {
	guard       *Guard
	socketGuard SocketGuard
	// closed is done once Close has been called.
	closed     context.Context
	markClosed context.CancelFunc
	running    sync.WaitGroup

	// mu orders each tunnel's check against a change of policy or upstream,
	// so that a change either precedes the check or finds the tunnel.
	mu       sync.Mutex
	upstream Upstream
	tunnels  map[*tunnel]struct{}
}

// NewProxy returns a proxy that denies everything until SetPolicy.
func NewProxy(options Options) *Proxy {
	if options.Protected == nil {
		options.Protected = &Ports{}
	}
	p := &Proxy{guard: NewGuard(options), tunnels: map[*tunnel]struct{}{}}
	p.closed, p.markClosed = context.WithCancel(context.Background())
	return p
}

// SetPolicy replaces the policy. When it returns, each connection that the new
// one denies has been closed.
func (p *Proxy) SetPolicy(policy Policy) {
	var refused []*Refusal
	p.mu.Lock()
	p.guard.SetPolicy(policy)
	for t := range p.tunnels {
		if refusal := p.checkTunnelLocked(t); refusal != nil {
			t.reset()
			delete(p.tunnels, t)
			refused = append(refused, refusal)
		}
	}
	p.mu.Unlock()
	for _, refusal := range refused {
		p.guard.record(refusal)
	}
}

// SetUpstream sends connections through another proxy, or directly for the
// zero value. A change closes the connections that took the old route.
func (p *Proxy) SetUpstream(upstream Upstream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if upstream == p.upstream {
		return
	}
	p.upstream = upstream
	for t := range p.tunnels {
		if t.hasDestination && !t.host.isLoopback() {
			t.reset()
		}
	}
}

// Refusals is as Guard.Refusals. A refusal is there before the browser learns
// that its connection failed.
func (p *Proxy) Refusals(after uint64) []Refusal { return p.guard.Refusals(after) }

// Serve accepts connections until Close, and then returns nil. It closes the
// listener, and protects its port meanwhile.
func (p *Proxy) Serve(listener net.Listener) error {
	defer listener.Close()
	if !p.registerServe() {
		return nil
	}
	defer p.running.Done()
	if addr, ok := listener.Addr().(*net.TCPAddr); ok {
		defer p.guard.options.Protected.Add(addr.Port)()
	}
	if err := accept.Each(p.closed, listener, p.startTunnel); err != nil {
		return fmt.Errorf("egress proxy: %w", err)
	}
	return nil
}

// Pipe returns a connection to the proxy for a client in this process, which then needs no port.
func (p *Proxy) Pipe() net.Conn {
	client, server := net.Pipe()
	p.startTunnel(server)
	return client
}

// Reset ends every connection.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t := range p.tunnels {
		t.reset()
	}
}

// Close ends every listener and connection, and waits for them.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.markClosed()
	for t := range p.tunnels {
		t.reset()
	}
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

// registerServe counts a Serve call in, unless Close is already waiting.
func (p *Proxy) registerServe() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Err() != nil {
		return false
	}
	p.running.Add(1)
	return true
}

func (p *Proxy) startTunnel(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Err() != nil {
		conn.Close()
		return
	}
	if len(p.tunnels) >= maxConnections {
		p.guard.record(&Refusal{Host: "the egress proxy", Reason: reasonOverloaded, Detail: fmt.Sprintf("it already holds %d", maxConnections)})
		conn.Close()
		return
	}
	t := newTunnel(p.closed, conn)
	p.tunnels[t] = struct{}{}
	p.running.Go(func() {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			t.close()
			delete(p.tunnels, t)
		}()
		defer contain.Panic()
		p.serveTunnel(t)
	})
}
