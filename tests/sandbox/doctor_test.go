//go:build integration && linux

package sandbox_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/moby/profiles/seccomp"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestDoctorPassesAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	result := w.Start(flow.Persist).Operator().Do(action.Doctor{Deep: true})
	flow.Contains(t, result.Text(), "pass  Engine", "pass  Network", "pass  Image", "Chromium: 1", "pass  Relay", "pass  Page")
	if volumes, err := w.bed.Engine.Volumes(t.Context(), w.Labels()); !result.OK() || err != nil || len(volumes) != 0 {
		t.Errorf("%s\nleft %v, %v", result.Text(), volumes, err)
	}
	w.expectContainers(0)
}

func TestEachFaultIsNamedWithItsFixAndLeavesNoContainer(t *testing.T) {
	w := newWorld(t)
	internal := w.bed.Network + "-internal"
	_, err := w.bed.API.NetworkCreate(t.Context(), internal, client.NetworkCreateOptions{Internal: true})
	must(t, err)
	defer func() {
		must(t, dockerbed.Err(w.bed.API.NetworkRemove(t.Context(), internal, client.NetworkRemoveOptions{})))
	}()
	stale := w.bed.Derive(t, map[string]string{imageinfo.AdminAPILabel: "0"})
	defaultFilter := writeJSON(t, seccomp.DefaultProfile())
	noNetlink := filterWithoutNetlink(t)

	for _, fault := range []struct {
		name   string
		spoil  func(*config.Sandbox)
		check  string
		advice []string
	}{
		{"missing image", func(s *config.Sandbox) { s.Browser.Image = "absent:1" }, "Image", []string{"sandbox-browser-setup --tag absent:1"}},
		{"stale image", func(s *config.Sandbox) { s.Browser.Image = stale }, "Image", []string{"stale or incompatible", "sandbox-browser-setup"}},
		{"internal network", func(s *config.Sandbox) { s.Browser.Network = internal }, "Network", []string{"is internal", "browser.network"}},
		{"root", func(s *config.Sandbox) { s.Docker.User = "0:0" }, "User", []string{"never runs as root", "docker.user"}},
		{"engine not linked", func(s *config.Sandbox) { s.Browser.Engine = config.EngineContainerd }, "Engine", []string{"[docker]", "browser.engine"}},
		{"source range", func(s *config.Sandbox) { s.Browser.CDPSourceRange = "127.0.0.1/32" }, "Relay", []string{"from " + w.Site.Host, "cdpSourceRange"}},
		{"no user namespaces", func(s *config.Sandbox) { s.Docker.SeccompProfile = defaultFilter }, "Start", []string{"own sandbox cannot start", "confineNetwork to false", "chromiumSandbox to false"}},
		{"no network of its own", func(s *config.Sandbox) { s.Docker.SeccompProfile = noNetlink }, "Start", []string{"cannot be confined here", "confineNetwork to false"}},
		{"slow start", func(s *config.Sandbox) { s.Browser.AutoStartTimeoutMs = 1 }, "Start", []string{"autoStartTimeoutMs"}},
	} {
		c := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) { fault.spoil(s) })
		_, err := c.Operator().Try(action.Start{})
		if err == nil {
			t.Fatalf("%s: the sandbox started", fault.name)
		}
		flow.Contains(t, err.Error(), fault.advice...)
		doctor := c.Operator().Do(action.Doctor{})
		flow.Contains(t, doctor.Text(), append(fault.advice, "fail  "+fault.check, "fix: ")...)
		w.expectContainers(0)
		must(t, c.Close())
	}

	// The advice for Chromium's sandbox works, and the weaker mode shows.
	weaker := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) {
		s.Docker.SeccompProfile, s.Browser.ChromiumSandbox = defaultFilter, false
	})
	if status := flow.Reply[action.StatusReply](weaker.Operator(), action.Start{}); !status.NoSandbox || len(status.Warnings) == 0 {
		t.Errorf("the status is %+v", status)
	}
	must(t, dockerbed.Err(weaker.Operator().Try(action.Stop{})))
	must(t, weaker.Close())

	// So does that for the confinement, which leaves Chromium's sandbox on.
	unconfined := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) {
		s.Docker.SeccompProfile, s.Browser.ConfineNetwork = noNetlink, false
	}).Operator()
	status := flow.Reply[action.StatusReply](unconfined, action.Start{})
	if status.NoSandbox {
		t.Errorf("the status is %+v", status)
	}
	flow.Contains(t, strings.Join(status.Warnings, "\n"), "network is not confined")
	flow.Contains(t, unconfined.Do(action.Doctor{}).Text(), "warn  Confinement", "confineNetwork")
}

// filterWithoutNetlink is our seccomp profile, less the sockets with which a network is set up.
func filterWithoutNetlink(t *testing.T) string {
	content, err := os.ReadFile("../../controller/engine/internal/seccomp/chromium.json")
	must(t, err)
	var profile specs.LinuxSeccomp
	must(t, json.Unmarshal(content, &profile))
	profile.Syscalls = slices.DeleteFunc(profile.Syscalls, func(rule specs.LinuxSyscall) bool {
		return slices.Equal(rule.Names, []string{"socket"}) && rule.Args[0].Value == syscall.AF_NETLINK
	})
	return writeJSON(t, profile)
}

func TestDoctorWarnsOfAnOldChromium(t *testing.T) {
	w := newWorld(t)
	old := w.bed.Derive(t, map[string]string{imageinfo.ChromiumDateLabel: time.Now().Add(-100 * 24 * time.Hour).Format(time.RFC3339)})
	result := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) { s.Browser.Image = old }).Operator().Do(action.Doctor{})
	flow.Contains(t, result.Text(), "warn  Chromium", "100 days old", "--refresh")
}

func TestDoctorNamesAMissingEngine(t *testing.T) {
	t.Parallel()
	absent := "unix://" + filepath.Join(t.TempDir(), "absent.sock")
	u := testbed.NewUser(t, "{}")
	u.Env = append(u.Env, "DOCKER_HOST="+absent)
	flow.Contains(t, u.Fail("fail  Engine", "doctor", "--target", "sandbox"), absent, "fix: Start Docker")
	u.Fail("Install and start Docker", "open", "about:blank", "--target", "sandbox")
}

func writeJSON(t *testing.T, value any) string {
	t.Helper()
	content, err := json.Marshal(value)
	must(t, err)
	path := filepath.Join(t.TempDir(), "value.json")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}
