package netpolicy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
)

// A sandbox's own loopback has nothing that a page could want, so an allowed port there is dialled by the controller, on
// its own. The other rules open whole hosts, and so never lead there: they would give a sandbox every local service.

// LoopbackDialer connects to the controller's loopback. Its error may be a *LoopbackRefusal.
type LoopbackDialer func(ctx context.Context, address Address) (net.Conn, error)

// LoopbackRefusal is why the controller made no connection.
type LoopbackRefusal struct{ Refusal }

func (r *LoopbackRefusal) Error() string { return r.cause() }

// CheckLoopback is the part of DialLoopback's decision that needs no I/O.
func (g *Guard) CheckLoopback(a Address) *Refusal {
	if refusal := g.check(a.host, a.port); refusal != nil || g.currentPolicy().allowsPort(a.host, a.port) {
		return refusal
	}
	return &Refusal{Host: a.host.text, Port: a.port, Reason: reasonLoopback}
}

// DialLoopback connects to this machine's loopback for a sandbox, whose word it takes for nothing: it applies the policy,
// resolves the name, and dials no other kind of address.
func (g *Guard) DialLoopback(ctx context.Context, a Address) (net.Conn, *Refusal) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if refusal := g.CheckLoopback(a); refusal != nil {
		return nil, refusal
	}
	addrs, refusal := g.resolve(ctx, a.host, a.port)
	if refusal != nil {
		return nil, refusal
	}
	refusal = &Refusal{Host: a.host.text, Port: a.port, Reason: reasonUnresolved, Detail: "the sandbox has no address for that name, and on the controller it is not loopback"}
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
		denied := g.check(a.host, a.port, addr)
		if denied != nil {
			refusal = denied
		}
		return denied != nil || !isLoopbackAddr(addr)
	})
	if len(addrs) == 0 {
		return nil, refusal
	}
	conn, err := dialAny(ctx, addrs[:min(len(addrs), maxAddresses)], a.port)
	if err != nil {
		return nil, failure(a.host, a.port, reasonUnreachable, err)
	}
	return conn, nil
}

// isLoopbackAddr includes 0.0.0.0, which some servers print as their address, and which connects to loopback.
func isLoopbackAddr(addr netip.Addr) bool { return addr.IsLoopback() || addr.IsUnspecified() }

// takesController also has the controller try a name with no address here, which may be in its hosts file.
func (p *Proxy) takesController(t *tunnel, addrs []netip.Addr, unresolved *Refusal) bool {
	if p.guard.options.Loopback == nil || !p.guard.currentPolicy().allowsPort(t.host, t.port) {
		return false
	}
	return slices.ContainsFunc(addrs, isLoopbackAddr) || unresolved != nil && !unresolved.Blocked()
}

func (p *Proxy) connectThroughController(ctx context.Context, t *tunnel) (net.Conn, *Refusal) {
	server, err := p.guard.options.Loopback(ctx, Address{t.host, t.port})
	if refused, ok := errors.AsType[*LoopbackRefusal](err); ok {
		return nil, &refused.Refusal
	} else if err != nil {
		return nil, t.failure(reasonUnreachable, err)
	}
	return server, nil
}

// unreachable tells whoever meant the controller's loopback that this was the sandbox's.
func (p *Proxy) unreachable(t *tunnel, err error) *Refusal {
	refusal := t.failure(reasonUnreachable, err)
	if p.guard.options.Loopback != nil && slices.ContainsFunc(t.addrs, isLoopbackAddr) {
		refusal.Detail += ". That is the sandbox itself. " + refusal.loopbackAdvice()
	}
	return refusal
}

// SandboxMessage is Message for a browser in a sandbox, where no setting leads to the controller's loopback.
func (r Refusal) SandboxMessage() string {
	if r.Reason != reasonLoopback || r.Port == 0 {
		return r.Message()
	}
	return r.cause() + ". " + r.loopbackAdvice()
}

func (r Refusal) loopbackAdvice() string {
	return "To open that port of the controller's machine, the operator can run:\n  " + r.allowCommand()
}
