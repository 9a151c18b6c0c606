package keeper

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/coder/websocket"
)

const (
	browserPath = "/devtools/browser"
	pagePath    = "/devtools/page/"
)

// port answers HTTP as Chromium's debugging port does.
type port struct {
	hub        *hub
	socketPath string
	// viewerPath is the one socket that a handoff leaves open. Nothing reveals it.
	viewerPath string

	mu sync.Mutex
	// order has the targets last listed, the newest or last activated first.
	order []string
	// suspended is set while a person has control. admitted has the clients that it ends, each with a channel that is
	// closed once the browser has let it go.
	suspended bool
	admitted  map[*client]chan struct{}
}

func newPort(h *hub, socketPath string) *port {
	return &port{hub: h, socketPath: socketPath, viewerPath: browserPath + "/" + rand.Text(), admitted: map[*client]chan struct{}{}}
}

// suspend ends every client but the viewer and refuses new ones, or with false admits them again.
func (p *port) suspend(suspended bool) (left []<-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.suspended = suspended; suspended {
		for c, gone := range p.admitted {
			c.outbox.drop()
			left = append(left, gone)
		}
	}
	return left
}

func (p *port) isSuspended() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.suspended
}

// admit returns what to call once the client has left the hub.
func (p *port) admit(c *client) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gone := make(chan struct{})
	if p.admitted[c] = gone; p.suspended {
		c.outbox.drop()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.admitted, c)
		close(gone)
	}
}

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	// A web page in any of the owner's browsers connects as the owner, also through a name of its own (DNS rebinding).
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case !isAddressOrLocalhost(r.Host):
		http.Error(w, "Host header is specified and is not an IP address or localhost.", http.StatusInternalServerError)
	case len(r.Header.Values("Origin")) > 0 || site != "" && site != "none":
		http.Error(w, "A web page may not use the debugging port. Send no Origin header.", http.StatusForbidden)
	case path == p.viewerPath:
		p.connect(w, r, "")
	case strings.TrimSuffix(path, "/") != "/json/version" && p.isSuspended():
		http.Error(w, "A person has control of this browser.", http.StatusLocked)
	case path == "/json" || strings.HasPrefix(path, "/json/"):
		p.serveDiscovery(w, r)
	case path == p.socketPath:
		p.connect(w, r, "")
	case strings.HasPrefix(path, pagePath) && path != pagePath:
		p.connect(w, r, strings.TrimPrefix(path, pagePath))
	default:
		http.NotFound(w, r)
	}
}

func isAddressOrLocalhost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	name = strings.TrimSuffix(name, ".")
	return err == nil || host == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func (p *port) connect(w http.ResponseWriter, r *http.Request, targetID string) {
	if r.Header.Get("Upgrade") == "" {
		http.NotFound(w, r)
		return
	}
	c, err := p.hub.join(targetID)
	if errors.Is(err, errTooManyClients) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	} else if err != nil {
		http.Error(w, "No such target id: "+targetID, http.StatusInternalServerError)
		return
	}
	if r.URL.Path != p.viewerPath {
		defer p.admit(c)()
	}
	defer p.hub.leave(c)
	// Chromium takes any text for a key, and Rod relies on that. The library takes only what the standard allows.
	answer := handshake{w, r.Header.Get("Sec-WebSocket-Key")}
	r.Header.Set("Sec-WebSocket-Key", base64.StdEncoding.EncodeToString(make([]byte, 16)))
	if socket, err := websocket.Accept(answer, r, nil); err == nil {
		p.hub.serveClient(c, socket)
	}
}

// handshake accepts a WebSocket with the proof for the key that the client really sent.
type handshake struct {
	http.ResponseWriter
	key string
}

func (h handshake) WriteHeader(status int) {
	proof := sha1.Sum([]byte(h.key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) // RFC 6455, section 4.2.2
	h.Header().Set("Sec-WebSocket-Accept", base64.StdEncoding.EncodeToString(proof[:]))
	h.ResponseWriter.WriteHeader(status)
}

func (h handshake) Unwrap() http.ResponseWriter { return h.ResponseWriter }
