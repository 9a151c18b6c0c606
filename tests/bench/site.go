//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

//go:embed probe.js
var probeScript string

const effectTimeout = 30 * time.Second

// site serves real pages with a probe added. The probe tells the site what happened in the page, so that no tool is
// taken at its word.
type site struct {
	server *http.Server
	port   int
	pages  fs.FS

	mu     sync.Mutex
	visits map[string]*visit
}

// A visit is one load of one page.
type visit struct {
	url    string
	events chan event
	// conn is set before the first event is delivered.
	conn     *websocket.Conn
	elements int
}

type event struct{ Kind, Value string }

// A mark makes the page differ from the round before, so that a stale answer cannot pass.
type mark struct {
	Token string
	RGB   [3]int
}

func startSite(dir string) (*site, error) {
	// Sandboxes reach it at their gateway's address. The scripts run it in a network namespace with no other way in.
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		return nil, err
	}
	s := &site{port: listener.Addr().(*net.TCPAddr).Port, pages: os.DirFS(dir), visits: map[string]*visit{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/probe", s.listen)
	mux.HandleFunc("/", s.serve)
	s.server = &http.Server{Handler: mux}
	go s.server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
	return s, nil
}

func (s *site) close() { s.server.Close() }

// dropConnections makes the next page load connect anew.
func (s *site) dropConnections() {
	s.server.SetKeepAlivesEnabled(false)
	s.server.SetKeepAlivesEnabled(true)
}

// visit prepares a load of a page, by a browser that reaches the site at host.
func (s *site) visit(host, page string) *visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := strconv.Itoa(len(s.visits))
	v := &visit{url: fmt.Sprintf("http://%s:%d/%s?visit=%s", host, s.port, page, id), events: make(chan event, 256)}
	s.visits[id] = v
	return v
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if !r.URL.Query().Has("visit") {
		http.FileServerFS(s.pages).ServeHTTP(w, r)
		return
	}
	page, err := s.page(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprintf(w, "%s<script>%s</script>", page, probeScript)
}

// generatedPage names a list of about that many elements.
func generatedPage(elements int) string { return fmt.Sprintf("generated/%d", elements) }

func (s *site) page(name string) ([]byte, error) {
	var elements int
	if _, err := fmt.Sscanf(name, "generated/%d", &elements); err != nil {
		return fs.ReadFile(s.pages, name)
	}
	page := bytes.NewBufferString("<!doctype html><title>Orders</title><ul>")
	for i := range elements / 5 {
		fmt.Fprintf(page, `<li><a href="#o%d">Order %[1]d</a> <span>placed <b>today</b></span> <button>Cancel %[1]d</button></li>`, i)
	}
	page.WriteString("</ul>")
	return page.Bytes(), nil
}

func (s *site) listen(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	v := s.visits[r.URL.Query().Get("visit")]
	s.mu.Unlock()
	if v == nil {
		http.NotFound(w, r)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The page has gone.
	v.conn = conn
	for {
		var e event
		if wsjson.Read(r.Context(), conn, &e) != nil {
			return
		}
		v.events <- e
	}
}

// await passes over other events until one of this kind has an accepted value.
func (v *visit) await(ctx context.Context, kind string, accept func(string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, effectTimeout)
	defer cancel()
	for {
		select {
		case e := <-v.events:
			if e.Kind == kind && accept(e.Value) {
				return nil
			}
		case <-ctx.Done():
			return fmt.Errorf("the page did not report %q", kind)
		}
	}
}

func (v *visit) saw(ctx context.Context, kind, value string) error {
	return v.await(ctx, kind, func(got string) bool { return got == value })
}

func (v *visit) loaded(ctx context.Context) error {
	return v.await(ctx, "load", func(count string) bool {
		v.elements, _ = strconv.Atoi(count)
		return true
	})
}

// mark changes the texts at the page's top and end, and the colour of its corner.
func (v *visit) mark(ctx context.Context) (mark, error) {
	m := mark{Token: fmt.Sprintf("%06d", rand.IntN(1e6)), RGB: [3]int{rand.IntN(256), rand.IntN(256), rand.IntN(256)}}
	if err := wsjson.Write(ctx, v.conn, m); err != nil {
		return m, err
	}
	return m, v.saw(ctx, "mark", m.Token)
}
