//go:build integration && linux

// Package launch_test holds the browsers that we launch, on the host and in a sandbox, to what their flags and
// profiles must give them. It drives the built command.
package launch_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// browser is a user with a managed browser on the host, or with a sandbox. Its pages may reach only host.
type browser struct {
	t      *testing.T
	user   *testbed.User
	target action.Target
	// host is an address of the test's that the browser can reach.
	host string
	// bed is nil on the host.
	bed *dockerbed.Bed
	// authorities is the inside of the list certificateAuthorities.
	authorities string
}

// keys are added to the settings under browser, browser.ssrfPolicy, sandbox.docker and sandbox.browser.
type keys struct{ browser, policy, docker, sandbox string }

func onBothTargets(t *testing.T, run func(*testing.T, *browser)) {
	t.Parallel()
	t.Run("host", func(t *testing.T) {
		t.Parallel()
		if testbed.InOwnNetwork(t) {
			run(t, newHostBrowser(t))
		}
	})
	t.Run("sandbox", func(t *testing.T) {
		t.Parallel()
		run(t, newSandbox(t))
	})
}

func newHostBrowser(t *testing.T) *browser {
	b := &browser{t: t, user: testbed.NewUser(t, "{}"), target: action.Host, host: "127.0.0.1"}
	b.configure(keys{})
	return b
}

func newSandbox(t *testing.T) *browser {
	b := &browser{t: t, target: action.Sandbox, bed: dockerbed.New(t)}
	b.host = b.bed.Gateway(t)
	b.user = testbed.NewUser(t, "{}")
	b.configure(keys{})
	return b
}

func (b *browser) configure(k keys) {
	chromium, err := testbed.ChromiumPath()
	must(b.t, err)
	if b.bed != nil {
		k.sandbox += fmt.Sprintf(`image: %q, network: %q, autoStartTimeoutMs: 120000,`, b.bed.Image, b.bed.Network)
	}
	b.user.WriteSettings(fmt.Sprintf(`{
		browser: {headless: true, noSandbox: %t, executablePath: %q, certificateAuthorities: [%s], %s
			ssrfPolicy: {dangerouslyAllowPrivateNetwork: false, allowedHostnames: [%q], %s}},
		agents: {defaults: {sandbox: {docker: {%s}, browser: {%s}}}}}`,
		os.Geteuid() == 0, chromium, b.authorities, k.browser, b.host, k.policy, k.docker, k.sandbox))
}

func (b *browser) args(args ...string) []string {
	return append(append([]string{"--target", string(b.target)}, args...), "--timeout-ms", "120000")
}

func (b *browser) run(args ...string) string {
	b.t.Helper()
	return b.user.Run(b.args(args...)...)
}

func (b *browser) fail(want string, args ...string) {
	b.t.Helper()
	b.user.Fail(want, b.args(args...)...)
}

// evaluate returns the result of a function in the current tab, as JSON.
func (b *browser) evaluate(function string) string {
	b.t.Helper()
	var reply struct{ Result json.RawMessage }
	b.user.JSON(&reply, b.args("evaluate", "--fn", function)...)
	return string(reply.Result)
}

func (b *browser) sandboxName() string {
	var status action.StatusReply
	b.user.JSON(&status, b.args("status")...)
	return status.Sandbox.Name
}

// lastingProfile has the browser make a profile that outlasts it, and returns its user data directory.
func (b *browser) lastingProfile() string {
	if b.bed == nil {
		return filepath.Join(b.user.Home, ".openclaw", "browser", "openclaw", "user-data")
	}
	b.configure(keys{sandbox: "persist: true,"})
	b.run("start")
	details := b.bed.Inspect(b.t, b.sandboxName())
	b.run("stop")
	return filepath.Join(details.Mounts[0].Source, "chromium")
}

// plant writes a file of a profile, for the user who owns the profile.
func plant(t *testing.T, userDataDir, name string, content []byte) {
	path := filepath.Join(userDataDir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	info, err := os.Stat(userDataDir)
	must(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	must(t, filepath.WalkDir(userDataDir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
}

// newServer is not started yet.
func newServer(t *testing.T, host string, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	t.Cleanup(server.Close)
	return server
}

func site(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/megabyte" {
		w.Header().Set("Cache-Control", "max-age=3600")
		_, _ = w.Write(make([]byte, 1<<20))
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	http.FileServer(http.Dir("site")).ServeHTTP(w, r)
}

// serveSite serves the folder site, and returns its URL.
func serveSite(t *testing.T, host string) string {
	server := newServer(t, host, http.HandlerFunc(site))
	server.Start()
	return server.URL
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
