//go:build integration && engines

package installed_test

import (
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestTheCommandDrivesAConfinedBrowser(t *testing.T) {
	if inVM && (installed == "docker" || installed == "podman") {
		checkLinkNetworksAreRefused(t)
	}
	u, site := newUser(t, defaultNetwork), flow.NewSite(t, siteHost)
	if output, err := u.start(); err != nil {
		followAppArmorAdvice(t, u, output)
	}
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
	if _, err := os.Stat(ownProfile); err == nil && os.Geteuid() == 0 {
		hardening += ": seccomp filters, memory limits and process limits are enforced, with the AppArmor profile sandbox-browser"
	}
	name := map[string]string{"docker": "Docker 2", "containerd": "containerd 2", "podman": "Podman 5"}[strings.TrimPrefix(installed, "rootless-")]
	doctor := u.run("doctor")
	flow.Contains(t, doctor, name)
	if installed != "containerd" {
		flow.Contains(t, doctor, hardening)
	}
	checkChromiumsSandbox(t)
	checkChromiumsNetwork(t)
	checkAllowedPort(t, u)

	if canLimit() {
		checkAHeavyTabCrashes(t, u, site)
	}
	if inVM {
		checkATabCrashesAloneUnderGroupKill(t, u, site)
	}
	if inVM && installed == "containerd" {
		checkFirewalldLetsSandboxesOut(t, u)
	}
}

// checkAHeavyTabCrashes finds the login still there afterwards.
func checkAHeavyTabCrashes(t *testing.T, u user, site *flow.Site) {
	output, _ := u.try("evaluate", "--fn", `() => { const held = []; while (held.length < 48) held.push(new Uint8Array(1 << 26).fill(1)); }`)
	flow.Contains(t, output, "crashed", "memory")
	u.run("navigate", site.URL+"/account")
	flow.Contains(t, u.run("snapshot"), "Signed in")
}

// followAppArmorAdvice runs the command that a failed start gave. No setting changes, and the service keeps running.
func followAppArmorAdvice(t *testing.T, u user, refusal string) {
	command := regexp.MustCompile("`(sandbox-browser-setup --print-apparmor.*?)`").FindStringSubmatch(refusal)
	if command == nil || !underAppArmor() {
		t.Fatal("the sandbox did not start")
	}
	doctor, _ := u.try("doctor")
	flow.Contains(t, doctor, "fail  Start", command[1])
	// This is root already, on a machine with no sudo.
	execute(t, "sh", "-c", strings.Replace(command[1], "sudo ", "", 1))
	_, err := u.start()
	must(t, err)
}

// checkAllowedPort opens one port of the controller's loopback, for a page and its WebSocket, and no other.
func checkAllowedPort(t *testing.T, u user) {
	allowed, other := fmt.Sprint("localhost:", flow.StartDevServer(t, "127.0.0.1")), flow.NewSite(t, "localhost")
	u.run("allow", allowed)
	u.run("navigate", "http://"+allowed)
	u.run("wait", "--text", "reloaded secure=true")
	flow.Contains(t, u.run("text"), "Host "+allowed)

	u.run("evaluate", "--fn", fmt.Sprintf(`() => Promise.allSettled([fetch(%q), new Promise(end => new WebSocket(%[1]q).onclose = end)])`, other.URL))
	refusal, err := u.try("navigate", other.URL)
	flow.Contains(t, refusal, fmt.Sprint("sandbox-browser allow localhost:", other.Port))
	if n := other.Connections(); err == nil || n != 0 {
		t.Errorf("a port that was never allowed saw %d connections, and navigating to it gave %v", n, err)
	}
}

// Another image would have every running sandbox replaced.
func TestABuildWithNoChangeGivesTheSameImage(t *testing.T) {
	e := docker.New(docker.Options{})
	defer e.Close()
	before, err := e.Image(t.Context(), imageinfo.Browser)
	must(t, err)
	execute(t, "sandbox-browser-setup", "--bootstrap", "--network", "host")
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
