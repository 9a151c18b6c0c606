//go:build integration

package host

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/revocation"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestMain(m *testing.M) {
	testbed.MoveToOwnNetwork()
	m.Run()
}

// service is a Host as a controller runs it.
type service struct {
	published target.Settings
	t         *testing.T
	host      *Host
	settings  *config.Settings
	// profile is the one that requests name.
	profile  string
	launches atomic.Int32

	mu      sync.Mutex
	notes   []string
	refused []string
}

// newService has a state directory and ports of its own, no display, and a policy that allows 127.0.0.1.
func newService(t *testing.T) *service {
	t.Helper()
	testbed.RequireIsolation(t)
	s := config.Default()
	s.StateDir, s.Service.Files.Dir = t.TempDir(), t.TempDir()
	s.Gateway.Port = testbed.FreePortRange(t)
	s.Browser.ExecutablePath, s.Browser.NoSandbox = chromiumPath(t), os.Geteuid() == 0
	s.Browser.ExtraArgs = []string{"--disable-gpu"}
	s.Browser.SSRFPolicy.AllowedHostnames = []string{"127.0.0.1"}
	t.Cleanup(func() {
		records, _ := filepath.Glob(filepath.Join(s.DataDir(), "browsers", "*.json"))
		for _, path := range records {
			if r := loadRecord(path); r.alive() {
				_ = endBrowser(context.Background(), r)
			}
		}
	})
	return startService(t, s)
}

func (s *service) apply() {
	if err := s.published.Publish(s.settings); err != nil {
		s.t.Fatal(err)
	}
	s.host.Apply()
}

func startService(t *testing.T, settings *config.Settings) *service {
	s := &service{t: t, settings: settings}
	s.host = New(target.Env{
		Settings: &s.published, Log: slog.New(slog.DiscardHandler), Ports: &netpolicy.Ports{}, Revocation: revocation.New(crlset.Source{}, settings.DataDir(), slog.New(slog.DiscardHandler)),
		Started: func(action.Target, time.Duration) { s.launches.Add(1) },
		Refused: func(_ action.Route, _ string, r netpolicy.Refusal) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.refused = append(s.refused, r.Host)
		},
	})
	s.host.machine = installed.Machine{OS: "linux", Root: t.TempDir()}
	s.setEnv()
	s.apply()
	t.Cleanup(func() { s.host.Close() })
	return s
}

// setEnv gives the machine these variables and a home, before any profile is used.
func (s *service) setEnv(namesAndValues ...string) {
	env := map[string]string{"HOME": s.home()}
	for i := 0; i < len(namesAndValues); i += 2 {
		env[namesAndValues[i]] = namesAndValues[i+1]
	}
	s.host.machine.Getenv = func(name string) string { return env[name] }
}

func (s *service) home() string { return filepath.Join(s.host.machine.Root, "home") }

func (s *service) dataDir() string {
	return filepath.Join(s.settings.StateDir, "browser", "openclaw", "user-data")
}

func (s *service) debugPort() int {
	first, _ := s.settings.CDPPortRange()
	return first
}

func (s *service) change(edit func(*config.Browser)) {
	next := *s.settings
	edit(&next.Browser)
	if err := next.Validate(); err != nil {
		s.t.Fatal(err)
	}
	s.settings = &next
	s.apply()
}

// use makes p the profile that requests name.
func (s *service) use(p config.Profile) {
	s.profile = "test"
	s.change(func(b *config.Browser) { b.Profiles = map[string]config.Profile{s.profile: p} })
}

func (s *service) request(r action.Request) (action.Reply, error) {
	caller := action.Caller{Session: "main", Agent: "main", Operator: true}
	r.Profile = s.profile
	call := &target.Call{Caller: caller, Request: r, Settings: s.settings, Files: files.For(s.settings.Service.Files, caller)}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	reply, err := s.host.Do(ctx, call)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, call.Notes()...)
	return reply, err
}

func (s *service) try(params action.Params) (action.Reply, error) {
	return s.request(action.Request{Params: params, TimeoutMs: 120_000})
}

func (s *service) do(params action.Params) action.Reply {
	s.t.Helper()
	reply, err := s.try(params)
	if err != nil {
		s.t.Fatalf("%T: %v", params, err)
	}
	return reply
}

func (s *service) fail(params action.Params, code action.Code, parts ...string) string {
	s.t.Helper()
	_, err := s.try(params)
	if err == nil || action.AsError(err).Code != code {
		s.t.Fatalf("%T: got %v, want %s", params, err, code)
	}
	wantText(s.t, err.Error(), parts...)
	return err.Error()
}

func (s *service) status() *action.StatusReply {
	s.t.Helper()
	return s.do(action.Status{}).(*action.StatusReply)
}

func (s *service) open(url string) *action.OpenReply {
	s.t.Helper()
	return s.do(action.Open{URL: url}).(*action.OpenReply)
}

func (s *service) tabs() []action.Tab {
	s.t.Helper()
	return s.do(action.Tabs{}).(*action.TabsReply).Tabs
}

func (s *service) takeNotes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := strings.Join(s.notes, "\n")
	s.notes = nil
	return notes
}

func (s *service) audited() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.refused, " ")
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func chromiumPath(t *testing.T) string {
	path, err := testbed.ChromiumPath()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// useScript makes a shell script the browser.
func (s *service) useScript(body string) {
	path := writeFile(s.t, filepath.Join(s.t.TempDir(), "browser"), "#!/bin/sh\n"+body+"\n")
	s.change(func(b *config.Browser) { b.ExecutablePath = path })
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// site signs a visitor in at /login, and gives each page the visitor's cookies as its title.
type site struct {
	*httptest.Server
	connections, beats atomic.Int32
}

const cookieValue = "canary-of-a-login"

func newSite(t *testing.T, ip string) *site {
	s := &site{}
	s.Server = &httptest.Server{Listener: listen(t, ip+":0"), Config: &http.Server{Handler: s, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	w.Header().Set("Cache-Control", "no-store")
	switch r.URL.Path {
	case "/login":
		http.SetCookie(w, &http.Cookie{Name: "lasting", Value: cookieValue, MaxAge: 3600})
		http.SetCookie(w, &http.Cookie{Name: "session", Value: cookieValue})
	case "/redirect":
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		return
	case "/beating":
		fmt.Fprint(w, `<script>setInterval(() => fetch("/beat"), 100)</script>`)
	case "/beat":
		s.beats.Add(1)
	}
	title := "visitor"
	for _, name := range []string{"lasting", "session"} {
		if _, err := r.Cookie(name); err == nil {
			title += " " + name
		}
	}
	fmt.Fprintf(w, "<title>%s</title>", title)
}

func (s *service) wantTitle(url, want string) {
	s.t.Helper()
	if got := s.open(url).Title; got != want {
		s.t.Errorf("%s has the title %q, want %q", url, got, want)
	}
}
