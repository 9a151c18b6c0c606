package netpolicy

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Ports is a changing set of our own ports (CDP, VNC, admin, control), which
// no page may reach whatever the policy allows. They are refused on each of
// this machine's addresses and on every address that is not public, because
// that is where the other sandboxes and the controller are.
//
// The zero value is empty. One set can serve many guards, from any goroutine.
type Ports struct {
	mu      sync.RWMutex
	holders map[int]int
}

// Add protects ports until remove is called. A port that was added twice
// stays until both have removed it.
func (p *Ports) Add(ports ...int) (remove func()) {
	ports = slices.Clone(ports)
	p.count(ports, +1)
	return sync.OnceFunc(func() { p.count(ports, -1) })
}

func (p *Ports) count(ports []int, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders == nil {
		p.holders = map[int]int{}
	}
	for _, port := range ports {
		if p.holders[port] += change; p.holders[port] == 0 {
			delete(p.holders, port)
		}
	}
}

// Contains reports whether port is protected. A nil set is empty.
func (p *Ports) Contains(port int) bool {
	if p == nil {
		return false
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.holders[port] > 0
}

// mayBeOurs reports whether one of our listeners could be at addr. Interfaces
// come and go, so they are read each time; only a protected port gets here.
func mayBeOurs(addr netip.Addr) bool {
	if classify(addr) != "" {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
