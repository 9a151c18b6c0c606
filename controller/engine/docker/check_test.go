package docker_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/seccomp"
)

// The daemon is a stand-in, because the real one has a single version and no link to put a macvlan on.
func TestChecksTellWhenNeighboursCouldReachThePorts(t *testing.T) {
	for _, c := range []struct {
		version, driver string
		want            []string
	}{
		{"28.5.2", "bridge", nil},
		{"20.10.24+dfsg1", "bridge", []string{"ports warn"}},
		{"20.10.9", "bridge", []string{"engine warn", "ports warn"}},
		{"28.3.3-ce", "bridge", nil},
		{"5.8.2", "bridge", nil},
		{"28.3.2", "bridge", []string{"ports warn"}},
		{"29.0.0", "macvlan", []string{"network fail"}},
		{"29.0.0", "ipvlan", []string{"network fail"}},
	} {
		daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.version == "5.8.2" {
				w.Header().Set("Libpod-Api-Version", c.version)
			}
			switch {
			case strings.HasSuffix(r.URL.Path, "/info"):
				fmt.Fprintf(w, `{"ServerVersion": %q, "OSType": "linux", "MemoryLimit": true, "PidsLimit": true, "SecurityOptions": ["name=seccomp"]}`, c.version)
			case strings.HasSuffix(r.URL.Path, "/networks"):
				fmt.Fprintf(w, `[{"Name": "lan", "Driver": %q, "IPAM": {"Config": [{"Gateway":"fd00::1/64"}]}}]`, c.driver)
			default:
				fmt.Fprint(w, "[]")
			}
		}))
		e := docker.New(docker.Options{Host: "tcp://" + daemon.Listener.Addr().String()})
		var got []string
		for _, check := range e.Check(t.Context(), engine.Spec{Network: "lan"}) {
			if check.Status != engine.Pass {
				got = append(got, fmt.Sprint(check.ID, " ", check.Status))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("Docker %s with %s: got %q, want %q", c.version, c.driver, got, c.want)
		}
		e.Close()
		daemon.Close()
	}
}

// The stand-in answers as Podman 5.8 does.
func TestPodmanGetsTheFilterAsAFileAndIsUnderstoodOnATakenName(t *testing.T) {
	var path, filter string
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		w.Header().Set("Libpod-Api-Version", "5.8.2")
		if !strings.HasSuffix(r.URL.Path, "/containers/create") {
			fmt.Fprint(w, `[{"Name": "n", "Driver": "bridge"}]`)
			return
		}
		var request struct {
			HostConfig struct{ SecurityOpt []string }
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		path = strings.TrimPrefix(request.HostConfig.SecurityOpt[1], "seccomp=")
		content, err := os.ReadFile(path)
		if filter = string(content); err != nil {
			http.Error(w, "container create: opening seccomp profile failed: "+err.Error(), http.StatusInternalServerError)
			return
		}
		http.Error(w, "container create: creating container storage: that name is already in use", http.StatusInternalServerError)
	}))
	e := docker.New(docker.Options{Host: "tcp://" + daemon.Listener.Addr().String()})
	defer e.Close()
	_, err := e.Create(t.Context(), engine.Spec{Image: "i", Network: "n"})
	daemon.Close()
	if _, left := os.Stat(path); filter != seccomp.Baseline || left == nil || !errors.Is(err, engine.ErrNameTaken) {
		t.Errorf("it read %.40q from %.80s, which is now %v: %.200v", filter, path, left, err)
	}
}

// The real ones give these answers only in a race, or only under one version of cgroups.
func TestPodmansMisleadingAnswersAreSeenThrough(t *testing.T) {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Libpod-Api-Version", "5.8.2")
		switch {
		case strings.HasSuffix(r.URL.Path, "/info"):
			fmt.Fprint(w, `{"OSType": "linux", "MemoryLimit": true, "PidsLimit": true, "CgroupVersion": "1", "SecurityOptions": ["name=seccomp", "name=rootless"]}`)
		case strings.Contains(r.URL.Path, "/containers/going"):
			http.Error(w, "no container with ID going found in database: no such container", http.StatusInternalServerError)
		default:
			fmt.Fprint(w, "[]")
		}
	}))
	defer daemon.Close()
	e := docker.New(docker.Options{Host: "tcp://" + daemon.Listener.Addr().String()})
	defer e.Close()
	if checks := e.Check(t.Context(), engine.Spec{}); checks[1].Status != engine.Warn || !strings.Contains(checks[1].Summary, "memory limits") {
		t.Errorf("the checks are %+v", checks)
	}
	if _, err := e.Wait(t.Context(), engine.Container{ID: "going"}, engine.Exited); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("Wait gave %v", err)
	}
	if err := e.Remove(t.Context(), engine.Container{ID: "going"}); err != nil {
		t.Errorf("Remove gave %v", err)
	}
}

// The stand-in answers as Docker 20.10 does for a volume that no container has used since the daemon started.
func TestAVolumeIsStillOursAfterDockerRestarts(t *testing.T) {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		switch {
		case strings.HasSuffix(r.URL.Path, "/volumes/create"):
			fmt.Fprint(w, `{"Name": "logins", "Labels": null}`)
		case strings.HasSuffix(r.URL.Path, "/volumes/logins"):
			fmt.Fprint(w, `{"Name": "logins", "Labels": {"owner": "us"}}`)
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			http.Error(w, "the name is taken", http.StatusConflict)
		default:
			fmt.Fprint(w, `[{"Name": "n", "Driver": "bridge"}]`)
		}
	}))
	defer daemon.Close()
	e := docker.New(docker.Options{Host: "tcp://" + daemon.Listener.Addr().String()})
	defer e.Close()
	volume := &engine.Volume{Name: "logins", Labels: map[string]string{"owner": "us"}}
	if _, err := e.Create(t.Context(), engine.Spec{Image: "i", Network: "n", Volume: volume}); !errors.Is(err, engine.ErrNameTaken) {
		t.Errorf("it did not get as far as the container: %v", err)
	}
}
