package netpolicy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxRefusals    = 256
	maxAddresses   = 16
	resolveTimeout = 15 * time.Second
)

// Resolver finds a name's addresses. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configures a Guard or a Proxy.
type Options struct {
	// Protected is the ports that no page may reach. Nil means none.
	Protected *Ports
	// Resolver is the system's when nil.
	Resolver Resolver
	// OnRefusal, if set, is called for each destination that the policy
	// denies, before the browser learns of it. Calls may be concurrent.
	OnRefusal func(Refusal)
	// Loopback is set for a proxy in a sandbox.
	Loopback LoopbackDialer
}

// Guard applies a policy that can change to destinations, and remembers the
// latest refusals. Alone, it serves a browser that cannot be put behind a
// Proxy. That browser resolves each name again, so its answer may differ.
type Guard struct {
	options Options
	policy  atomic.Pointer[Policy]

	mu       sync.Mutex
	lastSeq  uint64
	refusals []Refusal
}

// NewGuard returns a guard that denies everything until SetPolicy.
func NewGuard(options Options) *Guard { return &Guard{options: options} }

// SetPolicy replaces the policy.
func (g *Guard) SetPolicy(policy Policy) { g.policy.Store(&policy) }

// CheckURL resolves the host of an http, https, ws or wss URL, and returns nil
// if it passes at every address. Other schemes pass, as in Policy.CheckURL. A
// name that does not resolve is refused, with Blocked false.
func (g *Guard) CheckURL(ctx context.Context, rawURL string) *Refusal {
	hostname, port, isNetwork := splitURL(rawURL)
	if !isNetwork {
		return nil
	}
	h, ok := parseHost(hostname)
	if !ok {
		return g.record(invalidHost(hostname).withPort(port))
	}
	addrs, refusal := g.resolve(ctx, h, port)
	if refusal == nil {
		refusal = g.check(h, port, addrs...)
	}
	return g.record(refusal)
}

// Refusals returns, oldest first, those of the last 256 refusals whose Seq is
// above after. They include failures of the network: see Refusal.Blocked.
func (g *Guard) Refusals(after uint64) []Refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.refusals), func(r Refusal) bool { return r.Seq <= after })
}

func (g *Guard) currentPolicy() Policy {
	if policy := g.policy.Load(); policy != nil {
		return *policy
	}
	return Policy{}
}

// check checks a destination at the addresses known so far. Our own ports come
// first, so that a refusal never advises a setting that would not help.
func (g *Guard) check(h host, port uint16, addrs ...netip.Addr) *Refusal {
	if g.options.Protected.protects(h, int(port), addrs) {
		return &Refusal{Host: h.text, Port: port, Reason: reasonOwnPort}
	}
	return g.currentPolicy().check(h, port, addrs...)
}

// resolve returns a host's addresses, unchecked. A name that the policy refuses
// is never looked up: the query alone would carry a page's data out.
func (g *Guard) resolve(ctx context.Context, h host, port uint16) ([]netip.Addr, *Refusal) {
	if refusal := g.check(h, port); refusal != nil {
		return nil, refusal
	}
	switch {
	case h.addr.IsValid():
		return []netip.Addr{h.addr}, nil
	case h.isLocalhost():
		return []netip.Addr{loopback4, netip.IPv6Loopback()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := cmp.Or[Resolver](g.options.Resolver, net.DefaultResolver).LookupNetIP(ctx, "ip", h.text)
	if err != nil || len(found) == 0 {
		detail := "the name has no address"
		if dnsErr, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dnsErr.IsNotFound) {
			detail = "DNS did not answer: " + err.Error()
		}
		return nil, &Refusal{Host: h.text, Port: port, Reason: reasonUnresolved, Detail: detail}
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = canonical(addr)
	}
	return addrs, nil
}

// record remembers and returns a refusal, if there is one.
func (g *Guard) record(refusal *Refusal) *Refusal {
	if refusal == nil {
		return nil
	}
	g.mu.Lock()
	g.lastSeq++
	refusal.Seq, refusal.Time = g.lastSeq, time.Now()
	if len(g.refusals) == maxRefusals {
		g.refusals = g.refusals[1:]
	}
	g.refusals = append(g.refusals, *refusal)
	g.mu.Unlock()
	if refusal.Blocked() && g.options.OnRefusal != nil {
		g.options.OnRefusal(*refusal)
	}
	return refusal
}
