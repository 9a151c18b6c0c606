//go:build integration

package sandbox

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func settingsFor(t *testing.T, bed *dockerbed.Bed) *config.Settings {
	testbed.RequireIsolation(t)
	settings := config.Default()
	settings.StateDir, settings.Service.Owner = t.TempDir(), bed.Network
	browser := &settings.Agents.Defaults.Sandbox.Browser
	browser.Image, browser.Network, browser.Headless, browser.AutoStartTimeoutMs = bed.Image, bed.Network, true, 120_000
	return settings
}

func TestAMovedTagOutdatesASandboxThatStaysWhileItIsUsed(t *testing.T) {
	t.Parallel()
	bed := dockerbed.New(t)
	settings := settingsFor(t, bed)
	newer := bed.Derive(t, map[string]string{"sandbox-browser.test": "newer"})
	tag := bed.Network + ":moving"
	settings.Agents.Defaults.Sandbox.Browser.Image = tag
	s := newSubject(t, settings, bed.Engine)
	s.must(dockerbed.Err(bed.API.ImageTag(t.Context(), client.ImageTagOptions{Source: bed.Image, Target: tag})))
	defer func() {
		_, err := bed.API.ImageRemove(context.Background(), tag, client.ImageRemoveOptions{})
		s.must(err)
	}()
	s.do(action.Start{})
	first := s.instance()

	s.must(dockerbed.Err(bed.API.ImageTag(t.Context(), client.ImageTagOptions{Source: newer, Target: tag})))
	s.do(action.PruneSandboxes{})
	if notes := s.do(action.Tabs{}); s.instance() != first || !strings.Contains(notes, "image or settings have changed") {
		t.Fatalf("while it is in use, the result says %q", notes)
	}
}

func TestAControllersPolicyMayArriveAfterAnothersInTheSameProcess(t *testing.T) {
	t.Parallel()
	bed := dockerbed.New(t)
	settings := settingsFor(t, bed)
	slow, quick := newSubject(t, settings, bed.Engine), newSubject(t, settings, bed.Engine)
	slow.do(action.Start{})
	delayed := admin.Policy{ID: "delayed", Sender: slow.policies.sender, Sequence: slow.policies.sequence.Add(1)}
	quick.policies.sequence.Store(delayed.Sequence)
	quick.do(action.Start{})
	slow.must(slow.instance().admin.SetPolicy(t.Context(), delayed))
}

func TestAFrozenBrowserIsReplaced(t *testing.T) {
	t.Parallel()
	bed := dockerbed.New(t)
	s := newSubject(t, settingsFor(t, bed), bed.Engine)
	s.registry.hangTimeout = time.Second
	s.do(action.Start{})
	frozen := s.instance()
	s.must(dockerbed.Err(bed.API.ContainerPause(t.Context(), frozen.container.ID, client.ContainerPauseOptions{})))
	frozen.checkHealth(t.Context())
	if notes := s.do(action.Snapshot{}); s.instance() == frozen || !strings.Contains(notes, "stopped answering") {
		t.Errorf("the result says %q", notes)
	}
}
