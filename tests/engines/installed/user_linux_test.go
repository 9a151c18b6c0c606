//go:build integration && engines

package installed_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const (
	// On an emulated processor a start outlasts the longest call.
	callTimeout, startTimeout = 2 * time.Minute, 10 * time.Minute
	nobody                    = 65534
)

// user runs the installed commands. The settings are the defaults, but for the site and patience with a slow machine.
type user struct {
	t    *testing.T
	home string
	// account is nil for the test's own.
	account *syscall.Credential
}

func newUser(t *testing.T, network string) user {
	testbed.RequireIsolation(t)
	u := user{t: t, home: t.TempDir()}
	settings := fmt.Sprintf(`{browser: {ssrfPolicy: {allowedHostnames: [%q]}},
		agents: {defaults: {sandbox: {mode: "all", browser: {enabled: true, engine: %q, network: %q, autoStartTimeoutMs: %d}}}}}`,
		siteHost, newEngine().Name(), network, startTimeout.Milliseconds())
	folder := filepath.Join(u.home, ".openclaw")
	file := filepath.Join(folder, "sandbox-browser.json5")
	must(t, os.Mkdir(folder, 0o700))
	must(t, os.WriteFile(file, []byte(settings), 0o600))
	if installed == "docker" {
		// Most of Docker's users are not root, but in the group of its socket.
		var socket syscall.Stat_t
		must(t, syscall.Stat("/run/docker.sock", &socket))
		u.account = &syscall.Credential{Uid: nobody, Gid: nobody, Groups: []uint32{socket.Gid}}
		for _, path := range []string{filepath.Dir(u.home), u.home, folder, file} {
			must(t, os.Chown(path, nobody, nobody))
		}
	}
	t.Cleanup(func() {
		u.run("sandbox", "rm", "--all")
		u.run("service", "stop")
	})
	return u
}

func (u user) try(args ...string) (string, error) {
	if args[0] != "service" {
		args = append(args, "--timeout-ms", fmt.Sprint(callTimeout.Milliseconds()))
	}
	command := exec.Command("sandbox-browser", args...)
	command.Dir, command.Env = u.home, append(os.Environ(), "HOME="+u.home)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: u.account}
	began := time.Now()
	output, err := command.CombinedOutput()
	u.t.Logf("sandbox-browser %s (%.0f s)\n%s", strings.Join(args, " "), time.Since(began).Seconds(), output)
	return string(output), err
}

func (u user) run(args ...string) string {
	u.t.Helper()
	output, err := u.try(args...)
	must(u.t, err)
	return output
}

// start asks again for as long as its calls run out of time.
func (u user) start() (string, error) {
	for limit := time.Now().Add(startTimeout); ; {
		began := time.Now()
		if output, err := u.try("start"); err == nil || time.Since(began) < callTimeout || time.Now().After(limit) {
			return output, err
		}
	}
}

func execute(t *testing.T, name string, args ...string) string {
	t.Helper()
	text, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v:\n%s", name, args, err, text)
	}
	return strings.TrimSpace(string(text))
}
