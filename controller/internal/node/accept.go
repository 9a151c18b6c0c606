package node

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// A source that fails maxFailures times is refused until the current failureWindow ends.
const (
	maxFailures   = 10
	failureWindow = time.Minute
	maxSources    = 10_000
)

// ServeHTTP serves joins and links, under [PathPrefix].
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPost && r.URL.Path == joinPath:
		g.serveJoin(w, r)
	case r.Method == http.MethodGet && r.URL.Path == linkPath:
		g.serveLink(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (g *Gateway) serveJoin(w http.ResponseWriter, r *http.Request) {
	if g.failures.exceeded(r) {
		tooMany(w)
		return
	}
	result, err := g.roster.redeem(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch {
	case errors.Is(err, errUnknown):
		g.refuse(w, r)
	case err != nil:
		g.options.Log.Error("cannot record a node's join", "error", err)
		http.Error(w, "the gateway cannot record the join; see its log", http.StatusInternalServerError)
	default:
		g.options.Log.Info("node joined", "node", result.Name, "from", r.RemoteAddr)
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(result)
	}
}

// serveLink lets a good credential in even from a limited source: behind a reverse proxy, all nodes share one.
func (g *Gateway) serveLink(w http.ResponseWriter, r *http.Request) {
	name, credential, _ := r.BasicAuth()
	if !g.roster.admits(name, credential) {
		g.refuse(w, r)
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}})
	if err != nil {
		return // Accept has answered.
	}
	if socket.Subprotocol() != subprotocol {
		_ = socket.Close(websocket.StatusProtocolError, "this gateway speaks "+subprotocol)
		return
	}
	link, err := openLink(context.WithoutCancel(r.Context()), name, socket)
	if err != nil {
		g.options.Log.Warn("a node's link failed as it opened", "node", name, "error", err)
	} else if !g.admit(link, credential) {
		link.close()
	}
}

func (g *Gateway) refuse(w http.ResponseWriter, r *http.Request) {
	if g.failures.exceeded(r) {
		tooMany(w)
		return
	}
	g.failures.add(r)
	g.options.Log.Warn("refused a node with an unknown code or credential", "from", r.RemoteAddr)
	http.Error(w, "Unauthorized", http.StatusUnauthorized)
}

func tooMany(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "60")
	http.Error(w, "too many failed joins; wait a minute", http.StatusTooManyRequests)
}

// failureLimiter counts failures by source, in fixed windows. When it is full, it refuses every source.
type failureLimiter struct {
	mu     sync.Mutex
	since  time.Time
	counts map[netip.Prefix]int
}

func (l *failureLimiter) exceeded(r *http.Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > failureWindow {
		l.since, l.counts = time.Now(), map[netip.Prefix]int{}
	}
	return l.counts[sourceOf(r)] >= maxFailures || len(l.counts) >= maxSources
}

// add must follow exceeded.
func (l *failureLimiter) add(r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[sourceOf(r)]++
}

// sourceOf is an IPv4 address or an IPv6 /64, all of which one machine may hold.
func sourceOf(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	return source
}
