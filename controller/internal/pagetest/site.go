package pagetest

import (
	"cmp"
	"embed"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

//go:embed fixtures
var fixtures embed.FS

// Hosts are the names or addresses by which the browser reaches a Site. The zero value suits a browser on this machine.
type Hosts struct {
	// Main and Cross must be different sites. Denied is one that the policy refuses.
	Main, Cross, Denied string
	// Listen is the address that all of them lead to. Empty means that each is an address of this machine.
	Listen string
}

// Site serves the same pages on several origins: the files in fixtures, and the routes that cases add.
//
// In a page, {{main}}, {{other}}, {{cross}} and {{denied}} stand for the origins. Anything sent to /seen is recorded.
type Site struct {
	// Other has Main's host and another port, so it shares Main's process. Cross has a process of its own.
	Main, Other, Cross, Denied string
	// AllowedHostnames is for the browser's policy.
	AllowedHostnames []string

	deniedHost                        string
	deniedConnections, deniedRequests atomic.Int64

	mu      sync.Mutex
	routes  map[string]http.Handler
	seen    []string
	changed chan struct{}
}

// NewSite starts the servers, which end with the test.
func NewSite(t testing.TB, hosts Hosts) *Site {
	t.Helper()
	hosts.Main, hosts.Cross, hosts.Denied = cmp.Or(hosts.Main, "127.0.0.1"), cmp.Or(hosts.Cross, "127.0.0.2"), cmp.Or(hosts.Denied, "127.0.0.3")
	s := &Site{deniedHost: hosts.Denied, AllowedHostnames: []string{hosts.Main, hosts.Cross}, routes: map[string]http.Handler{}, changed: make(chan struct{})}
	serve := func(host string, onConnection func()) string {
		listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(hosts.Listen, host), "0"))
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: http.HandlerFunc(s.serve), ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				onConnection()
			}
		}}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { server.Close() })
		return "http://" + net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	s.Main, s.Other, s.Cross = serve(hosts.Main, func() {}), serve(hosts.Main, func() {}), serve(hosts.Cross, func() {})
	s.Denied = serve(hosts.Denied, func() { s.deniedConnections.Add(1) })
	return s
}

// Handle serves a handler on every origin, and returns its path. Paths below that one reach it too.
func (s *Site) Handle(handler http.HandlerFunc) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := "route" + strconv.Itoa(len(s.routes)+1)
	s.routes[name] = handler
	return "/" + name
}

// Page serves a page on every origin, and returns its path.
func (s *Site) Page(html string) string {
	return s.Handle(func(w http.ResponseWriter, _ *http.Request) { s.WritePage(w, "<!doctype html>"+html) })
}

// WritePage answers with HTML, and fills in its placeholders.
func (s *Site) WritePage(w http.ResponseWriter, html string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	origins := strings.NewReplacer("{{main}}", s.Main, "{{other}}", s.Other, "{{cross}}", s.Cross, "{{denied}}", s.Denied)
	_, _ = origins.WriteString(w, html)
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	if host, _, _ := net.SplitHostPort(r.Host); host == s.deniedHost {
		s.deniedRequests.Add(1)
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	s.mu.Lock()
	route := s.routes[first]
	s.mu.Unlock()
	name := path.Join("fixtures", path.Clean(r.URL.Path))
	page, err := fixtures.ReadFile(name)
	switch {
	case route != nil:
		route.ServeHTTP(w, r)
	case first == "seen":
		body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20))
		s.record(cmp.Or(string(body), r.URL.RawQuery))
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.WriteHeader(http.StatusNoContent)
	case first == "favicon.ico":
		w.WriteHeader(http.StatusNoContent)
	case err == nil && path.Ext(name) == ".html":
		s.WritePage(w, string(page))
	default:
		http.ServeFileFS(w, r, fixtures, name)
	}
}

func (s *Site) record(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, what)
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Site) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = nil
	s.deniedConnections.Store(0)
	s.deniedRequests.Store(0)
}

// Seen lists the bodies, or else the queries, that /seen has had during this case.
func (s *Site) Seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// AwaitSeen waits until Seen holds want.
func (s *Site) AwaitSeen(t testing.TB, want string) {
	t.Helper()
	giveUp := time.After(patientMs * time.Millisecond)
	for {
		s.mu.Lock()
		found, changed := slices.Contains(s.seen, want), s.changed
		s.mu.Unlock()
		if found {
			return
		}
		select {
		case <-changed:
		case <-giveUp:
			t.Fatalf("the server never saw %q; it saw %q", want, s.Seen())
		}
	}
}
