// Package guesses limits how fast one machine can try secrets.
package guesses

import (
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// A source that fails Max times is refused until the current window ends.
const (
	Max        = 10
	window     = time.Minute
	maxSources = 10_000
)

// Limiter counts failures by source, in fixed windows. When it is full, it refuses every source. The zero value is ready.
type Limiter struct {
	mu     sync.Mutex
	since  time.Time
	counts map[netip.Prefix]int
}

// Exceeded reports whether the request's source has no guess left.
func (l *Limiter) Exceeded(r *http.Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > window {
		l.since, l.counts = time.Now(), map[netip.Prefix]int{}
	}
	return l.counts[sourceOf(r)] >= Max || len(l.counts) >= maxSources
}

// Add counts a failure. It must follow Exceeded.
func (l *Limiter) Add(r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[sourceOf(r)]++
}

// Refuse answers a source that has no guess left.
func Refuse(w http.ResponseWriter, what string) {
	w.Header().Set("Retry-After", "60")
	w.Header().Set("Connection", "close")
	http.Error(w, "too many failed "+what+"; wait a minute", http.StatusTooManyRequests)
}

// sourceOf is an IPv4 address or an IPv6 /64, all of which one machine may hold.
func sourceOf(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	return source
}
