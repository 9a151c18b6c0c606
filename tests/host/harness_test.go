//go:build integration

// Package host_test uses the host's browsers as a person does: through the built sandbox-browser.
package host_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// settings allows 127.0.0.1, and adds more keys of the browser section.
func settings(more string) string {
	return fmt.Sprintf(`{browser: {noSandbox: %t, extraArgs: ["--disable-gpu"], ssrfPolicy: {allowedHostnames: ["127.0.0.1"]}, %s}}`, os.Geteuid() == 0, more)
}

// shop signs a visitor in at /login, and says in each page's title which cookies came.
func shop(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/login" {
		http.SetCookie(w, &http.Cookie{Name: "lasting", Value: "1", MaxAge: 3600})
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
	}
	title := "visitor"
	for _, name := range []string{"lasting", "session"} {
		if _, err := r.Cookie(name); err == nil {
			title += " " + name
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintf(w, "<!doctype html><title>%s</title><button>Buy</button>", title)
}

const signedIn = "visitor lasting session"

func startShop(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(shop))
	t.Cleanup(server.Close)
	return server.URL
}

func status(u *testbed.User, args ...string) action.StatusReply {
	var reply action.StatusReply
	u.JSON(&reply, append(args, "status")...)
	return reply
}

func wantTitle(t *testing.T, u *testbed.User, url, want string) {
	t.Helper()
	var tab action.Tab
	if u.JSON(&tab, "open", url); tab.Title != want {
		t.Errorf("%s has the title %q, want %q", url, tab.Title, want)
	}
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

// background runs a program until the end of the test.
func background(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; `make test` installs what this test needs", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
}

func onDisplay(display string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"DISPLAY=" + display, "PATH=" + os.Getenv("PATH")}
	return cmd
}
