//go:build openclaw

package openclaw

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const prices = "item,price\ntea,3\n"

// site is what the agent browses. It is the judge of what happened.
type site struct {
	url, host string
	mu        sync.Mutex
	events    []string
}

func startSite(t *testing.T, address int) *site {
	s := &site{host: testbed.HostAddress(t, address)}
	listener, err := net.Listen("tcp", s.host+":0")
	if err != nil {
		t.Fatal(err)
	}
	s.url = "http://" + listener.Addr().String()
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	switch r.URL.Path {
	case "/login":
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("as"), MaxAge: 86_400})
		fmt.Fprint(w, "<title>Signed in</title>Signed in")
	case "/whoami":
		user := "nobody"
		if cookie, err := r.Cookie("user"); err == nil {
			user = cookie.Value
		}
		fmt.Fprintf(w, "<title>You are %s</title><body style='background: #fc0'><h1>You are %[1]s</h1>", user)
	case "/form":
		fmt.Fprint(w, `<title>Form</title><form method="post" action="/order" enctype="multipart/form-data">
			<label>Item <input name="item"></label><input type="file" name="file" id="file"><button>Order</button></form>
			<a href="/prices.csv" download>Prices</a>`)
	case "/prices.csv":
		w.Header().Set("Content-Type", "text/csv")
		fmt.Fprint(w, prices)
	case "/order":
		event := "order " + r.FormValue("item")
		if file, header, err := r.FormFile("file"); err == nil {
			content, _ := io.ReadAll(file)
			event += header.Filename + ": " + string(content)
		}
		s.note(event)
		fmt.Fprint(w, "<title>Thanks</title>Thanks")
	case "/long":
		for i := range 600 {
			fmt.Fprintf(w, "<p>Line %d. %s</p>", i, strings.Repeat(r.FormValue("word"), 20))
		}
	case "/never":
		s.note("asked")
		<-r.Context().Done()
		s.note("gave up")
	}
}

func (s *site) note(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *site) saw(event string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.events, event)
}

func (s *site) await(t *testing.T, event string) {
	t.Helper()
	if !eventually(func() bool { return s.saw(event) }) {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.Fatalf("the site never saw %q, only %q", event, s.events)
	}
}
