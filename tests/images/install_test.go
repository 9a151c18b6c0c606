//go:build install

package images_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const module = "github.com/sandboxbrowser/sandbox-browser"

const releaseVersion = "v0.0.1-test"

func TestAReleaseBuildsAndDrivesWithoutGo(t *testing.T) {
	dist := t.TempDir()
	sh := newShell(t, "VERSION="+releaseVersion, "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+dist)
	sh.run(filepath.Join(testbed.Root(t), "tests/scripts/dist.sh"))
	sh.run("sh", "-c", `cd "$DIST" && sha256sum --check --strict SHA256SUMS`)
	sh.run("sh", "-c", `tar --extract --strip-components=1 --file "$DIST"/*.tar.gz`)
	wantAll(t, sh.run("cat", "THIRD-PARTY-LICENSES"), "github.com/moby/buildkit", "Apache License", "The Go Authors")

	t.Run("archive", func(t *testing.T) { buildAndDrive(t, sh.dir, releaseVersion, pathWith(t)) })
	t.Run("npm", func(t *testing.T) { installsWithNPM(t, dist) })
	t.Run("npx", func(t *testing.T) { servesMCPWithNPX(t, dist) })
}

func TestGoInstallBuildsAndDrives(t *testing.T) {
	repository := newShell(t, "CHECKOUT="+testbed.Root(t), "GIT_CONFIG_GLOBAL=/dev/null")
	commit := repository.run("sh", "-ec", `git init -q . && git --work-tree "$CHECKOUT" add -A &&
		git -c user.name=test -c user.email=test@example.invalid commit -qm test && git rev-parse HEAD`)

	// An empty module cache, filled from that repository and from the downloads that this machine has.
	bin, downloads := t.TempDir(), filepath.Join(repository.run("go", "env", "GOMODCACHE"), "cache/download")
	sh := newShell(t, "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://"+downloads, "GOSUMDB=off", "GOPRIVATE="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	sh.run("go", "install", module+"/cmd/...@"+commit)

	buildAndDrive(t, bin, commit[:12], pathWith(t, "go"))
}

// buildAndDrive uses the commands in bin as a new user would, from an empty directory.
func buildAndDrive(t *testing.T, bin, version, path string) {
	docker, user := newShell(t), newShell(t, path)
	setup, tag := filepath.Join(bin, "sandbox-browser-setup"), docker.newTag("test/installed")
	user.run(setup, append(fromCache, "--tag", tag)...)
	wantAll(t, user.run(setup, "--version"), version)
	wantAll(t, docker.inside(tag, "openclaw-sandbox-browser --version"), version)

	u, site := newUserOf(docker, tag)
	// The user's commands name the checkout's build first. This puts the installed one in its place.
	u.Prefix = []string{"sh", "-c", `shift; exec "$0" "$@"`, filepath.Join(bin, "sandbox-browser")}
	wantAll(t, u.Run("--version"), version)
	u.Run("--target", "sandbox", "open", site)
	snapshot := u.Run("--target", "sandbox", "snapshot")
	ref := regexp.MustCompile(`button "Press" \[ref=(\w+)`).FindStringSubmatch(snapshot)
	if ref == nil {
		t.Fatalf("no button in:\n%s", snapshot)
	}
	u.Run("--target", "sandbox", "click", ref[1])
	if after := u.Run("--target", "sandbox", "snapshot"); !strings.Contains(after, "Pressed") {
		t.Errorf("the click did nothing:\n%s", after)
	}
}

// newUserOf returns a user whose sandboxes run an image, and the address of a page with a button that they may open.
func newUserOf(docker shell, image string) (u *testbed.User, page string) {
	t := docker.t
	network := docker.run("docker", "network", "create", strings.ReplaceAll(t.Name(), "/", "-"))
	t.Cleanup(func() { docker.run("docker", "network", "rm", network) })
	gateway := docker.run("docker", "network", "inspect", "--format", "{{(index .IPAM.Config 0).Gateway}}", network)
	listener, err := net.Listen("tcp", gateway+":0")
	if err != nil {
		t.Fatal(err)
	}
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><button onclick="textContent = 'Pressed'">Press</button>`)
	})}}
	site.Start()
	t.Cleanup(site.Close)

	return testbed.NewUser(t, fmt.Sprintf(`{
		browser: {ssrfPolicy: {allowedHostnames: [%q]}},
		agents: {defaults: {sandbox: {browser: {image: %q}}}},
	}`, gateway, image)), site.URL
}
