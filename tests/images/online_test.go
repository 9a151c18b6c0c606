//go:build images

package images_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// These tests build from Debian's mirror. `make test-images` gives them a route to it, buildkitd and a registry.

func TestBaseAndCommonCarryTheirTools(t *testing.T) {
	sh := newShell(t)
	const baseTools = "bash curl git jq python3 rg"
	for image, tools := range map[string]string{"base": baseTools, "common": baseTools + " wget grep node npm rustc cargo gcc g++ make pkg-config file"} {
		tag := sh.newTag("test/" + image)
		sh.setup(append([]string{image, "--tag", tag}, fromCache...)...)
		sh.inside(tag, `for tool in `+tools+`; do "$tool" --version; done`)
		if got := sh.inspect(tag, "{{.Config.User}} {{.Config.WorkingDir}} {{.Config.Cmd}}"); got != "sandbox /home/sandbox [sleep infinity]" {
			t.Errorf("%s runs as %q", image, got)
		}
		if image == "common" {
			wantAll(t, sh.inside(tag, "go version; unzip -v; pkg-config --libs alsa"), "go version", "UnZip", "-lasound")
		}
	}
}

func TestRefreshInstallsAgainAndLaterBuildsKeepIt(t *testing.T) {
	sh := newShell(t)
	base := sh.newTag("test/debian")
	sh.run("docker", "import", requireEnv(t, "SANDBOX_BROWSER_TEST_ROOTFS"), base)
	build := func(flags ...string) string {
		tag := sh.newTag("test/refresh")
		sh.setup(append([]string{"controller", "--tag", tag, "--base", base, "--network", "host"}, flags...)...)
		return sh.inspect(tag, "{{index .RootFS.Layers 1}}")
	}
	first, refreshed, later := build(), build("--refresh"), build()
	if first == refreshed || refreshed != later {
		t.Errorf("the packages' layer was %s, then %s with --refresh, then %s", first, refreshed, later)
	}
}

// daemon runs a server until the test ends, and waits until it listens.
func (s shell) daemon(network, address, name string, args ...string) {
	s.t.Helper()
	var log strings.Builder
	command := s.command(name, args...)
	command.Stdout, command.Stderr = &log, &log
	if err := command.Start(); err != nil {
		s.t.Fatalf("%v: run this with `make test-images`", err)
	}
	s.t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
		if s.t.Failed() {
			s.t.Logf("%s:\n%s", name, &log)
		}
	})
	testbed.Eventually(s.t, name+" listens", func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}

func (s shell) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s shell) startBuildKit() string {
	socket := filepath.Join(s.dir, "buildkitd.sock")
	s.daemon("unix", socket, "buildkitd", "--root", s.t.TempDir(), "--addr", "unix://"+socket, "--otel-socket-path", socket+".otel",
		"--config", s.write("buildkitd.toml", ""), "--containerd-worker=false", "--oci-worker-net=host")
	return "unix://" + socket
}

func (s shell) startContainerd() string {
	socket := filepath.Join(s.dir, "containerd.sock")
	config := s.write("containerd.toml", "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\n")
	s.daemon("unix", socket, "containerd", "--config", config, "--root", s.t.TempDir(), "--state", s.t.TempDir(), "--address", socket)
	return socket
}

const registryUser, registryPassword = "builder", "canary-password"

// registry is a real registry on loopback that wants a password.
type registry struct {
	address string
	// signedIn is a DOCKER_CONFIG setting that holds the password.
	signedIn string
}

func (s shell) startRegistry() registry {
	address := fmt.Sprint("127.0.0.1:", testbed.FreePortRange(s.t)+1)
	hash, err := bcrypt.GenerateFromPassword([]byte(registryPassword), bcrypt.MinCost)
	if err != nil {
		s.t.Fatal(err)
	}
	config := fmt.Sprintf(`{version: 0.1, log: {level: error}, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}},
  auth: {htpasswd: {realm: test, path: %q}}}`, address, s.t.TempDir(), s.write("htpasswd", registryUser+":"+string(hash)))
	s.daemon("tcp", address, "docker-registry", "serve", s.write("registry.yml", config))
	s.write("config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte(registryUser+":"+registryPassword))))
	return registry{address, "DOCKER_CONFIG=" + s.dir}
}

func (r registry) has(t *testing.T, tag string) bool {
	t.Helper()
	name, version, _ := strings.Cut(strings.TrimPrefix(tag, r.address), ":")
	request, err := http.NewRequest(http.MethodHead, "http://"+r.address+"/v2"+name+"/manifests/"+version, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.SetBasicAuth(registryUser, registryPassword)
	request.Header.Set("Accept", "application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.manifest.v1+json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func TestImagesGetThere(t *testing.T) {
	servers := newShell(t)
	registry, containerd := servers.startRegistry(), servers.startContainerd()
	noDocker := "DOCKER_HOST=unix://" + filepath.Join(servers.dir, "no-docker.sock")
	for name, builder := range map[string]struct{ flags, env []string }{
		"docker":    {flags: fromCache},
		"buildkitd": {[]string{"--bootstrap", "--buildkit", servers.startBuildKit()}, []string{noDocker}},
	} {
		build := func(tag string, flags ...string) []string {
			return append(append([]string{"controller", "--tag", tag}, builder.flags...), flags...)
		}
		t.Run(name+" writes an archive", func(t *testing.T) {
			sh, docker := newShell(t, builder.env...), newShell(t)
			tag := docker.newTag("test/archive")
			sh.setup(build(tag, "--output", "image.tar")...)
			wantAll(t, docker.run("docker", "load", "--input", filepath.Join(sh.dir, "image.tar")), tag)
			wantAll(t, docker.run("docker", "run", "--rm", "--network", "none", tag, "--version"), "sandbox-browser")
		})
		t.Run(name+" imports into containerd", func(t *testing.T) {
			sh := newShell(t, builder.env...)
			tag := sh.newTag("imported")
			sh.setup(build(tag, "--containerd", containerd)...)
			wantAll(t, sh.run("ctr", "--address", containerd, "--namespace", "sandbox-browser",
				"run", "--rm", "docker.io/library/"+tag, "from-"+name, "sandbox-browser", "--version"), "sandbox-browser")
		})
		t.Run(name+" pushes with the user's credentials", func(t *testing.T) {
			sh, docker := newShell(t, builder.env...), newShell(t, registry.signedIn)
			tag := docker.newTag(registry.address + "/team/" + name)
			wantAll(t, sh.setupFails(build(tag, "--push")...), "docker login "+registry.address)
			if registry.has(t, tag) {
				t.Fatal("the registry took an image with no password")
			}
			sh.env = append(sh.env, registry.signedIn)
			stdout, stderr, err := sh.try(testbed.Binary(t, "sandbox-browser-setup"), build(tag, "--push", "--platform", runtime.GOARCH, "--output", "also.tar")...)
			if err != nil || !registry.has(t, tag) || strings.Contains(stdout+stderr, registryPassword) {
				t.Fatalf("pushing: %v\n%s%s", err, stdout, stderr)
			}
			docker.run("docker", "pull", tag)
			wantAll(t, docker.run("docker", "run", "--rm", "--network", "none", tag, "--version"), "sandbox-browser")
		})
	}
}
