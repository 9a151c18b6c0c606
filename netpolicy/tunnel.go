package netpolicy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	dialTimeout = 30 * time.Second
	// dialStagger is RFC 8305's head start for each address over the next.
	dialStagger = 250 * time.Millisecond
	// lingerTimeout bounds how long one side may go on after the other ended.
	lingerTimeout = 30 * time.Second
)

// tunnel is one of the browser's connections, with its destination.
type tunnel struct {
	client net.Conn
	ctx    context.Context
	cancel context.CancelFunc
	// isSocket marks a WebSocket.
	isSocket bool

	// Written under Proxy.mu, by the tunnel's own goroutine.
	hasDestination bool
	host           host
	port           uint16
	upstream       Upstream
	// addrs is the addresses being dialled, and then the one that answered.
	addrs []netip.Addr
}

func newTunnel(ctx context.Context, client net.Conn) *tunnel {
	t := &tunnel{client: client}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// close stops all traffic at once. The server's side follows the context.
func (t *tunnel) close() {
	t.client.Close()
	t.cancel()
}

// reset is close with a reset, so that a response in flight cannot look complete.
func (t *tunnel) reset() {
	resetOnClose(t.client)
	t.close()
}

func resetOnClose(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}

func (t *tunnel) failure(reason Reason, err error) *Refusal {
	return failure(t.host, t.port, reason, err)
}

func failure(h host, port uint16, reason Reason, err error) *Refusal {
	if opErr, ok := errors.AsType[*net.OpError](err); ok && reason == reasonUnreachable {
		err = opErr.Err
	}
	return &Refusal{Host: h.text, Port: port, Reason: reason, Detail: err.Error()}
}

// serveTunnel serves a tunnel from its handshake to its end.
func (p *Proxy) serveTunnel(t *tunnel) {
	_ = t.client.SetDeadline(time.Now().Add(handshakeTimeout))
	hostname, port, err := t.readRequest()
	if err != nil {
		return
	}
	_ = t.client.SetDeadline(time.Time{})

	refusal := p.setDestination(t, hostname, port)
	if refusal == nil && !p.admitsSocket(t) {
		_ = t.reply(replyNotAllowed)
		return
	}
	if refusal == nil && t.upstream.forwardsPlainHTTP(port) {
		if t.reply(replySucceeded) == nil {
			p.recordRefusal(t, t.upstream.forward(t))
		}
		return
	}
	var server net.Conn
	if refusal == nil {
		server, refusal = p.connect(t)
	}
	if refusal != nil {
		p.recordRefusal(t, refusal)
		code := byte(replyHostUnreachable)
		if refusal.Blocked() {
			code = replyNotAllowed
		}
		_ = t.reply(code)
		return
	}
	defer server.Close()
	if t.reply(replySucceeded) == nil {
		t.relay(t.client, server)
	}
}

// recordRefusal records a refusal, unless we closed the tunnel ourselves.
func (p *Proxy) recordRefusal(t *tunnel, refusal *Refusal) {
	p.mu.Lock()
	open := t.ctx.Err() == nil
	// Or a change of policy would record a second refusal for it.
	t.hasDestination = false
	p.mu.Unlock()
	if open {
		p.guard.record(refusal)
	}
}

// setDestination gives a tunnel its destination, and makes the checks that need no DNS.
func (p *Proxy) setDestination(t *tunnel, hostname string, port uint16) *Refusal {
	h, ok := parseHost(hostname)
	if !ok {
		return invalidHost(hostname).withPort(port)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t.hasDestination, t.host, t.port = true, h, port
	// Through the upstream, loopback would mean the upstream's own machine.
	if !h.isLoopback() {
		t.upstream = p.upstream
	}
	return p.checkTunnelLocked(t)
}

// checkTunnelLocked checks a tunnel against the current policy.
func (p *Proxy) checkTunnelLocked(t *tunnel) *Refusal {
	if !t.hasDestination {
		return nil
	}
	if refusal := p.guard.check(t.host, t.port, t.addrs...); refusal != nil || t.upstream.IsZero() || t.host.addr.IsValid() {
		return refusal
	}
	// The upstream resolves the name, which may then be any address.
	switch {
	case p.guard.options.Protected.Contains(int(t.port)):
		return &Refusal{Host: t.host.text, Port: t.port, Reason: reasonOwnPort}
	case t.host.isLocalName() && !p.guard.currentPolicy().allowsAnyAddress(t.host, t.port):
		return &Refusal{Host: t.host.text, Port: t.port, Reason: reasonLocalName}
	}
	return nil
}

func (p *Proxy) connect(t *tunnel) (net.Conn, *Refusal) {
	ctx, cancel := context.WithTimeout(t.ctx, dialTimeout)
	defer cancel()
	if !t.upstream.IsZero() {
		server, err := t.upstream.connect(ctx, joinHostPort(t.host.text, t.port))
		if err != nil {
			return nil, t.upstream.failure(t, err)
		}
		return server, nil
	}
	addrs, refusal := p.guard.resolve(ctx, t.host, t.port)
	if p.takesController(t, addrs, refusal) {
		return p.connectThroughController(ctx, t)
	}
	if refusal == nil {
		refusal = p.keepAllowedAddresses(t, addrs)
	}
	if refusal != nil {
		return nil, refusal
	}
	server, err := dialAny(ctx, t.addrs, t.port)
	if err != nil {
		return nil, p.unreachable(t, err)
	}
	if refusal := p.keepAllowedAddresses(t, []netip.Addr{canonical(server.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())}); refusal != nil {
		server.Close()
		return nil, refusal
	}
	return server, nil
}

// keepAllowedAddresses sets a tunnel's addresses to those that pass, and refuses if none do.
func (p *Proxy) keepAllowedAddresses(t *tunnel, addrs []netip.Addr) (first *Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.addrs = nil
	for _, addr := range addrs {
		refusal := p.guard.check(t.host, t.port, addr)
		if refusal == nil && len(t.addrs) < maxAddresses {
			t.addrs = append(t.addrs, addr)
		}
		first = cmp.Or(first, refusal)
	}
	if len(t.addrs) > 0 {
		return nil
	}
	return first
}

// dialAny returns the first address to answer, so that a broken IPv6 route
// costs a moment and not a timeout. net.Dialer does this only for names that
// it resolves itself.
func dialAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	dial := func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
	}
	if len(addrs) == 1 {
		return dial(ctx, addrs[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	var firstErr error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go func(addr netip.Addr) {
				defer contain.Panic()
				conn, err := dial(ctx, addr)
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(addrs[started])
			started++
			next = time.After(dialStagger)
		}
		select {
		case result := <-attempts:
			if result.err == nil {
				return result.conn, nil
			}
			failed, firstErr = failed+1, cmp.Or(firstErr, result.err)
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}

var relayBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// relay copies both ways until both have ended. fromClient is t.client, or a
// reader that holds its first bytes.
func (t *tunnel) relay(fromClient io.Reader, server net.Conn) {
	defer context.AfterFunc(t.ctx, func() { server.Close() })()
	// Until the server has ended, only a reset tells the browser that we were killed, and that its file is not whole.
	resetOnClose(t.client)
	var other sync.WaitGroup
	other.Go(func() {
		defer contain.Panic()
		t.copyOneWay(server, fromClient)
	})
	t.copyOneWay(t.client, server)
	other.Wait()
}

func (t *tunnel) copyOneWay(to net.Conn, from io.Reader) {
	buffer := relayBuffers.Get().(*[32 << 10]byte)
	defer relayBuffers.Put(buffer)
	// The wrappers keep io from splicing, which would hold four more
	// descriptors for as long as each connection idles.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	if readErr, ok := errors.AsType[*net.OpError](err); ok && readErr.Op == "read" {
		resetOnClose(to)
		to.Close()
		t.close()
		return
	}
	if tcp, ok := to.(*net.TCPConn); ok && to == t.client {
		_ = tcp.SetLinger(-1) // What is still on its way must arrive.
	}
	// After a failed write, what that side had sent is still to be read: a
	// server may answer an upload early, and close.
	half, canHalfClose := to.(interface{ CloseWrite() error })
	if !canHalfClose {
		to.Close()
		return
	}
	_ = half.CloseWrite()
	_ = to.SetReadDeadline(time.Now().Add(lingerTimeout))
}
