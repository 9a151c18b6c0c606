//go:build integration

package images_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestBuilderNeedsNoCheckoutAndNoDockerCommand(t *testing.T) {
	sh := newShell(t)
	sh.run("cp", testbed.Binary(t, "sandbox-browser-setup"), "setup")
	alone := sh
	alone.env = append(alone.env, pathWith(t, "go"))

	var ids []string
	for range 2 {
		tag := sh.newTag("test/alone")
		stdout, progress, err := alone.try("./setup", append(fromCache, "--tag", tag)...)
		if err != nil {
			t.Fatalf("%v\n%s", err, progress)
		}
		wantAll(t, stdout, "Built "+tag, "with Chromium ")
		wantAll(t, progress, "CACHED")
		if strings.Contains(progress, "\x1b") {
			t.Errorf("progress on a pipe has terminal codes:\n%q", progress)
		}
		wantAll(t, sh.inside(tag, "openclaw-sandbox-browser --version"), sh.inspect(tag, `{{index .Config.Labels "org.opencontainers.image.version"}}`))
		ids = append(ids, sh.inspect(tag, "{{.Id}}"))
	}
	if ids[0] != ids[1] {
		t.Errorf("a build with no change made another image: %v", ids)
	}
}

func TestUmaskDoesNotChangeTheImage(t *testing.T) {
	sh := newShell(t)
	tags := []string{sh.newTag("test/umask"), sh.newTag("test/umask")}
	for i, mask := range []string{"022", "077"} {
		sh.run("sh", append([]string{"-c", "umask " + mask + `; exec "$0" "$@"`, testbed.Binary(t, "sandbox-browser-setup"), "--tag", tags[i]}, fromCache...)...)
	}
	if a, b := sh.inspect(tags[0], "{{.Id}}"), sh.inspect(tags[1], "{{.Id}}"); a != b {
		t.Errorf("the images differ: %s, %s", a, b)
	}
}

func TestOutputIsAnArchiveThatDockerLoads(t *testing.T) {
	sh := newShell(t)
	tag := sh.newTag("test/archive")
	sh.setup(append([]string{"controller", "--tag", tag, "--output", "an image.tar"}, fromCache...)...)
	sh.run("docker", "rmi", tag)
	wantAll(t, sh.run("docker", "load", "--input", "an image.tar"), tag)
	wantAll(t, sh.run("docker", "run", "--rm", "--network", "none", tag, "--version"), "sandbox-browser")
	if left := sh.run("ls", "-A"); left != "an image.tar" {
		t.Errorf("the directory holds %q", left)
	}
}

func TestFailedPullSuggestsBootstrapAndKeepsAnOlderArchive(t *testing.T) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	sh := newShell(t)
	archive := filepath.Join(sh.dir, "base.tar")
	if err := os.WriteFile(archive, []byte("older"), 0o600); err != nil {
		t.Fatal(err)
	}
	base := registry.Listener.Addr().String() + "/debian:12"
	wantAll(t, sh.setupFails("base", "--base", base, "--output", archive), base, "could not be pulled", "--bootstrap")
	if left := sh.run("sh", "-c", "ls -A; cat base.tar"); left != "base.tar\nolder" {
		t.Errorf("the directory holds %q", left)
	}
}

func TestUnreachableMirrorSuggestsHostNetwork(t *testing.T) {
	sh := newShell(t)
	// The build's only way to the mirror is a proxy on its own loopback, where nothing listens.
	config := t.TempDir()
	if err := os.WriteFile(config+"/config.json", []byte(`{"proxies": {"default": {"httpProxy": "http://127.0.0.1:9"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	sh.env = append(sh.env, "DOCKER_CONFIG="+config)
	wantAll(t, sh.setupFails("base", "--bootstrap", "--tag", sh.newTag("test/offline")), "Debian's mirror", "--network host")
}

func TestBadRequestsNameTheFix(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for name, c := range map[string]struct {
		args, env, want string
	}{
		"unknown image":       {"firefox", "", "choose browser, base, common or controller"},
		"two images":          {"base common", "", "name one image"},
		"unknown flag":        {"--fast", "", "see --help"},
		"flag with no value":  {"base --tag", "", "needs an argument"},
		"bad tag":             {"--tag Upper/Case,push=true", "", "is not an image name"},
		"two bases":           {"--bootstrap --base x", "", "give one of them"},
		"bad network":         {"--network none", "", "choose default or host"},
		"bad platform":        {"--platform linux/riscv64", "", "choose linux/amd64 or linux/arm64"},
		"two platforms":       {"--platform amd64,arm64", "", "add --push"},
		"push with no tag":    {"--push", "", "--push needs a --tag"},
		"nowhere to put it":   {"--buildkit unix://" + missing, "", "add --output"},
		"no buildkitd":        {"--output x.tar --buildkit unix://" + missing, "", "no buildkitd answers at unix://" + missing},
		"no containerd":       {"--containerd " + missing, "", "no containerd answers at " + missing},
		"output in no folder": {"--output " + missing + "/x.tar", "", "cannot write --output"},
		"output is a folder":  {"--output .", "", "not a plain file"},
		"no engine":           {"", "DOCKER_HOST=unix://" + missing, "no Docker engine answers at unix://" + missing},
		"no Go":               {"--bootstrap", "PATH=" + missing, "needs Go on PATH"},
		"no mmdebstrap":       {"base --bootstrap", "PATH=" + missing + " XDG_CACHE_HOME=" + missing, "apt-get install mmdebstrap"},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t, strings.Fields(c.env)...)
			wantAll(t, sh.setupFails(strings.Fields(c.args)...), c.want)
			if left, _ := os.ReadDir(sh.dir); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}
