package dockerhost

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/moby/client"
)

func TestFindFollowsTheDockerCommandsOrder(t *testing.T) {
	dir := t.TempDir()
	write := func(path, text string) {
		t.Helper()
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		if got, err := Find(); err != nil || got.Host != want {
			t.Fatalf("Find() = %v, %v; want %s", got, err, want)
		}
	}
	for _, name := range []string{"current", "named"} {
		write(fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name))),
			`{"Endpoints":{"docker":{"Host":"unix:///`+name+`.sock"}}}`)
	}
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	expect(usual(client.DefaultDockerHost).Host)

	write("config.json", `{"currentContext":"current"}`)
	expect("unix:///current.sock")

	t.Setenv("DOCKER_CONTEXT", "named")
	expect("unix:///named.sock")

	t.Setenv("DOCKER_CONTEXT", "absent")
	if _, err := Find(); err == nil || !strings.Contains(err.Error(), "docker context use") {
		t.Fatalf("a missing context gave %v", err)
	}

	t.Setenv("DOCKER_HOST", "unix:///variable.sock")
	expect("unix:///variable.sock")
}

func TestAnotherEngineIsUsedOnlyWhereDockersSocketIsMissing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("TMPDIR", dir)
	t.Setenv("CONTAINER_HOST", "")
	dockers := filepath.Join(dir, "default.sock")
	// Each goes before those that came earlier.
	paths := []string{filepath.Join(dir, "podman", "podman.sock"), filepath.Join(dir, "docker.sock"), dockers}
	if runtime.GOOS == "darwin" {
		paths = []string{filepath.Join(dir, "podman", "podman-machine-default-api.sock"), dockers}
	}
	for _, path := range paths {
		if path == dockers {
			t.Setenv("CONTAINER_HOST", "unix:///variable.sock")
			if got := usual("unix://" + dockers); got.Host != "unix:///variable.sock" {
				t.Errorf("with CONTAINER_HOST, got %s", got)
			}
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		if got := usual("unix://" + dockers); got.Host != "unix://"+path {
			t.Errorf("got %s, want %s", got, path)
		}
	}
}
