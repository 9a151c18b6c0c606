//go:build linux

package entrypoint

import (
	"errors"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	hostloopback "github.com/sandboxbrowser/sandbox-browser/internal/loopback"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// egress is the proxy that a managed sandbox's browser must go through. It keeps
// no policy across starts, so each begins by denying everything.
type egress struct {
	*netpolicy.Proxy
	state     *adminserver.State
	protected netpolicy.Ports
	// links lead to the loopback of each controller.
	links hostloopback.Links

	// mu makes two controllers' policies apply whole, one after the other.
	mu sync.Mutex
	// unprotect releases the ports that the last policy named.
	unprotect func()
	last      admin.Policy
}

func newEgress(s settings, state *adminserver.State) *egress {
	e := &egress{state: state, unprotect: func() {}}
	for _, port := range s.ports() {
		e.protected.Add(port.number)
	}
	// A sandbox next to this one may serve these even if this one does not.
	e.protected.Add(s.vncPort, s.noVNCPort)
	e.Proxy = netpolicy.NewProxy(netpolicy.Options{Protected: &e.protected, Loopback: e.links.Dial, OnRefusal: func(refusal netpolicy.Refusal) {
		state.Update(func(status *admin.Status) { status.LastRefusal = max(status.LastRefusal, refusal.Seq) })
	}})
	return e
}

// apply puts a policy in force, or leaves the last one if any part is bad.
func (e *egress) apply(request admin.Policy) error {
	policy, policyErr := netpolicy.NewPolicy(request.Rules)
	upstream, upstreamErr := netpolicy.ParseUpstream(request.Upstream)
	if err := errors.Join(policyErr, upstreamErr); err != nil {
		return adminserver.Errorf(admin.CodeInvalid, "%v", err)
	}
	if request.ID == "" {
		return adminserver.Errorf(admin.CodeInvalid, "a policy needs an ID")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if request.Sender == e.last.Sender && request.Sequence < e.last.Sequence {
		return adminserver.Errorf(admin.CodeInvalid, "a newer policy is in force")
	}
	e.last = request
	unprotect := e.protected.Add(request.ProtectedPorts...)
	e.unprotect()
	e.unprotect = unprotect
	e.SetUpstream(upstream)
	e.SetPolicy(policy)
	e.state.Update(func(status *admin.Status) { status.PolicyID = request.ID })
	return nil
}
