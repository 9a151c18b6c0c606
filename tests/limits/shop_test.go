//go:build integration

// Package limits_test judges permissions by what a site receives.
package limits_test

import (
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var (
	//go:embed shop.html
	shopPage string
	//go:embed worker.js
	workerScript string
)

// shop has a way to send each kind of write. Those go to paths under /w/.
type shop struct {
	URL, CrossURL string
	// Host is its address with the port.
	Host string

	mu       sync.Mutex
	received []string // each is a path, a space and a body
}

func newShop(t *testing.T, address, crossAddress string) *shop {
	s := &shop{}
	for host, url := range map[string]*string{address: &s.URL, crossAddress: &s.CrossURL} {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Fatal(err)
		}
		*url = "http://" + listener.Addr().String()
		server := &http.Server{Handler: s}
		t.Cleanup(func() { server.Close() })
		defer func() { go server.Serve(listener) }() //nolint:errcheck // It ends with the test.
	}
	s.Host = strings.TrimPrefix(s.URL, "http://")
	return s
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.note(r.URL.Path + " " + string(body))
	w.Header().Set("Content-Type", "text/html")
	switch path := r.URL.Path; {
	case r.Header.Get("Upgrade") != "":
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = socket.Read(r.Context())
			_ = socket.CloseNow()
			s.note("/closed" + path + " ")
		}
	case path == "/":
		w.Header().Set("Set-Cookie", "session=cookie-canary")
		_, _ = io.WriteString(w, strings.ReplaceAll(shopPage, "CROSS", s.CrossURL))
	case path == "/worker.js":
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, workerScript)
	case path == "/frame":
		_, _ = io.WriteString(w, `<script>fetch("/w/crossframe", {method: "POST"}).catch(() => {}).then(() => parent.postMessage("", "*"))</script>`)
	case path == "/read/redirect":
		http.Redirect(w, r, "/w/redirect", http.StatusTemporaryRedirect)
	case path == "/bounce":
		http.Redirect(w, r, s.CrossURL+"/bounced", http.StatusFound)
	case path == "/file":
		w.Header().Set("Content-Disposition", "attachment; filename=prices.txt")
		_, _ = io.WriteString(w, "prices")
	default:
		_, _ = io.WriteString(w, "<title>Thanks</title>Thank you")
	}
}

func (s *shop) note(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, line)
}

// got lists what has come to the paths with a prefix.
func (s *shop) got(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

func (s *shop) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = nil
}

func (s *shop) await(t *testing.T, path string) {
	t.Helper()
	testbed.Eventually(t, path+" is asked for", func() bool { return len(s.got(path+" ")) > 0 })
}

// expectWrites compares all that has come under /w/.
func (s *shop) expectWrites(t *testing.T, want ...string) {
	t.Helper()
	if got := s.got("/w/"); !slices.Equal(got, want) {
		t.Fatalf("the site got the writes %q, want %q", got, want)
	}
}

func expectText(t *testing.T, text any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		absent, forbidden := strings.CutPrefix(want, "!")
		if strings.Contains(fmt.Sprint(text), absent) == forbidden {
			t.Fatalf("want %q of:\n%v", want, text)
		}
	}
}
