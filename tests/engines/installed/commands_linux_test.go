//go:build integration && engines

package installed_test

import (
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// user runs the installed commands. The settings are the defaults, but for the site, patience with a slow machine,
// and an AppArmor profile where the engine's own will not do.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) user {
	testbed.RequireIsolation(t)
	u := user{t, t.TempDir()}
	settings := fmt.Sprintf(`{browser: {ssrfPolicy: {allowedHostnames: [%q]}},
		agents: {defaults: {sandbox: {mode: "all", docker: {apparmorProfile: %q}, browser: {enabled: true, engine: %q, autoStartTimeoutMs: 600000}}}}}`,
		siteHost, os.Getenv("SANDBOX_BROWSER_TEST_APPARMOR"), newEngine().Name())
	must(t, os.Mkdir(filepath.Join(u.home, ".openclaw"), 0o700))
	must(t, os.WriteFile(filepath.Join(u.home, ".openclaw", "sandbox-browser.json5"), []byte(settings), 0o600))
	t.Cleanup(func() {
		u.run("sandbox", "rm", "--all")
		u.run("service", "stop")
	})
	return u
}

func (u user) try(args ...string) (string, error) {
	if args[0] != "service" {
		args = append(args, "--timeout-ms", "120000")
	}
	command := exec.Command("sandbox-browser", args...)
	command.Dir, command.Env = u.home, append(os.Environ(), "HOME="+u.home)
	output, err := command.CombinedOutput()
	u.t.Logf("sandbox-browser %s\n%s", strings.Join(args, " "), output)
	return string(output), err
}

func (u user) run(args ...string) string {
	u.t.Helper()
	output, err := u.try(args...)
	must(u.t, err)
	return output
}

func TestTheCommandDrivesAConfinedBrowser(t *testing.T) {
	u, site := newUser(t), flow.NewSite(t, siteHost)
	_, _ = u.try("start") // On an emulated processor it outlasts the call. The next one shows any fault.
	u.run("open", site.URL+"/account")
	field := regexp.MustCompile(`"Password".*?\[ref=(\w+)\]`).FindStringSubmatch(u.run("snapshot"))
	if field == nil {
		t.Fatal("the snapshot has no field")
	}
	u.run("type", field[1], flow.Password, "--submit")
	testbed.Eventually(t, "the site has a login", func() bool { return site.Typed() == "signed in" })
	picture, err := os.Open(regexp.MustCompile(`/\S+\.png`).FindString(u.run("screenshot")))
	must(t, err)
	defer picture.Close()
	_, err = png.Decode(picture)
	must(t, err)

	hardening := "pass  Hardening"
	if !canLimit() {
		hardening = "warn  Hardening: this engine does not enforce memory limits or process limits"
	}
	name := map[string]string{"docker": "Docker 2", "containerd": "containerd 2", "podman": "Podman 5"}[strings.TrimPrefix(installed, "rootless-")]
	doctor := u.run("doctor")
	flow.Contains(t, doctor, name)
	if installed != "containerd" {
		flow.Contains(t, doctor, hardening)
	}
	checkChromiumsSandbox(t)
	checkChromiumsNetwork(t)

	if canLimit() {
		output, _ := u.try("evaluate", "--fn", `() => { const held = []; while (held.length < 48) held.push(new Uint8Array(1 << 26).fill(1)); }`)
		flow.Contains(t, output, "crashed", "memory")
		u.run("navigate", site.URL+"/account")
		flow.Contains(t, u.run("snapshot"), "Signed in")
	}
}

// Another image would have every running sandbox replaced.
func TestABuildWithNoChangeGivesTheSameImage(t *testing.T) {
	e := docker.New(docker.Options{})
	defer e.Close()
	before, err := e.Image(t.Context(), imageinfo.Browser)
	must(t, err)
	if output, err := exec.Command("sandbox-browser-setup", "--bootstrap", "--network", "host").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if after, err := e.Image(t.Context(), imageinfo.Browser); err != nil || after.ID != before.ID || after.Labels[imageinfo.ChromiumVersionLabel] == "" {
		t.Errorf("the image was %s, and is %+v, %v", before.ID, after, err)
	}
}

func TestTheBuilderExplainsAFailedPull(t *testing.T) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	output, err := exec.Command("sandbox-browser-setup", "base", "--base", registry.Listener.Addr().String()+"/debian:12").CombinedOutput()
	if err == nil {
		t.Fatalf("it succeeded:\n%s", output)
	}
	flow.Contains(t, string(output), "could not be pulled", "--bootstrap")
}
