//go:build integration && linux

// Package viewer_test has a person use the viewer, in a real browser, through the built binary. The site judges what arrives.
package viewer_test

import (
	_ "embed"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestMain(m *testing.M) {
	testbed.MoveToOwnNetwork()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

//go:embed testdata/form.html
var formPage string

var cells = strings.Fields("name password code submit country born papers prompt basic popup passkey insist hang statement copy")

// placeOf is a point near the start of a control of form.html. Any other name gives the page's background.
func placeOf(name string) (x, y float64) {
	i := slices.Index(cells, name)
	if i < 0 {
		i = len(cells)
	}
	if x = float64(i%2*180 + 20); name == "born" {
		x += 140 // its picker's button
	}
	return x, float64(i/2*44 + 22)
}

// site serves form.html, and keeps what it reports.
type site struct {
	*httptest.Server
	// popup is where the page's popup is sent.
	popup string
	// retitle gives a new title to the page that has opened it.
	retitle chan string

	mu     sync.Mutex
	events []string
}

func newSite(t *testing.T) *site {
	s, routes := &site{retitle: make(chan string, 1)}, http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, formPage) })
	routes.HandleFunc("POST /seen", func(_ http.ResponseWriter, r *http.Request) {
		event, _ := io.ReadAll(r.Body)
		s.note(string(event))
	})
	routes.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		s.note("login=" + r.FormValue("name") + ":" + r.FormValue("password"))
		fmt.Fprintf(w, `<!doctype html><meta charset="utf-8"><p>Signed in with %s</p>`, html.EscapeString(r.FormValue("password")))
	})
	routes.HandleFunc("GET /basic", func(w http.ResponseWriter, r *http.Request) {
		if user, password, given := r.BasicAuth(); given {
			s.note("basic=" + user + ":" + password)
			fmt.Fprint(w, formPage)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="Staff"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	routes.HandleFunc("GET /statement", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=statement.txt")
		fmt.Fprint(w, "nothing is owed")
	})
	routes.HandleFunc("GET /popup", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, s.popup, http.StatusFound) })
	routes.HandleFunc("GET /title", func(w http.ResponseWriter, r *http.Request) {
		select {
		case title := <-s.retitle:
			fmt.Fprint(w, title)
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
	routes.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><script>opener.postMessage("has code: %t", "*"); close()</script>`, r.FormValue("code") != "")
	})
	s.Server = httptest.NewServer(routes)
	// A passkey needs a name.
	s.URL = strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	t.Cleanup(s.Close)
	return s
}

func (s *site) note(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

// take forgets the events up to the one given, and returns those.
func (s *site) take(event string) (before []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.events, event)
	if i < 0 {
		return nil, fmt.Errorf("the site did not see %q, only %q", event, s.events)
	}
	before, s.events = s.events[:i], s.events[i+1:]
	return before, nil
}

func (s *site) await(t *testing.T, event string) (before []string) {
	t.Helper()
	eventually(t, func() (err error) {
		before, err = s.take(event)
		return err
	})
	return before
}

// eventually has a limit to end a broken test, not to time anything.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, within(time.Minute, check))
}

func within(limit time.Duration, check func() error) error {
	for end := time.Now().Add(limit); ; time.Sleep(25 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

const hostSettings = `{browser: {headless: %t, noSandbox: true, ssrfPolicy: {allowedHostnames: ["127.0.0.1", "localhost"]}}, %s}`

// agent drives a managed browser through the command.
type agent struct {
	*testbed.User
	site *site
	// flags go before each action.
	flags []string
}

func newAgent(t *testing.T) *agent {
	return &agent{User: testbed.NewUser(t, fmt.Sprintf(hostSettings, true, "")), site: newSite(t)}
}

func (a *agent) do(args ...string) string { return a.Run(slices.Concat(a.flags, args)...) }

func (a *agent) load(t *testing.T) {
	t.Helper()
	a.do("navigate", a.site.URL)
	a.site.await(t, "loaded")
}

func (a *agent) handoff(args ...string) (reply action.HandoffReply) {
	a.JSON(&reply, slices.Concat(a.flags, []string{"handoff"}, args)...)
	return reply
}

func (a *agent) view() string {
	var reply action.ViewReply
	a.JSON(&reply, append(slices.Clone(a.flags), "view")...)
	return reply.Link
}

const reason = "Please sign in, so that I can renew your books."

// ask opens the form, and returns the link of a handoff there.
func (a *agent) ask(t *testing.T) string {
	t.Helper()
	a.load(t)
	return a.handoff("--reason", reason).Link
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// downloaded returns the path of the next download.
func (a *agent) downloaded() string {
	var reply action.DownloadReply
	a.JSON(&reply, "waitfordownload")
	return reply.Download.Path
}
