//go:build integration

package docker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/enginetest"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/seccomp"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
)

func TestConformance(t *testing.T) {
	bed := dockerbed.New(t)
	enginetest.Run(t, enginetest.Config{Engine: bed.Engine, Image: bed.Image, Network: bed.Network})
}

func TestCreateRefusesWhatCannotWorkAndLeavesNothing(t *testing.T) {
	bed := dockerbed.New(t)
	internal := bed.Network + "-internal"
	_, err := bed.API.NetworkCreate(t.Context(), internal, client.NetworkCreateOptions{Internal: true})
	must(t, err)
	defer func() {
		must(t, dockerbed.Err(bed.API.NetworkRemove(context.Background(), internal, client.NetworkRemoveOptions{})))
	}()
	foreign, err := bed.API.VolumeCreate(t.Context(), client.VolumeCreateOptions{})
	must(t, err)
	defer func() {
		must(t, dockerbed.Err(bed.API.VolumeRemove(context.Background(), foreign.Volume.Name, client.VolumeRemoveOptions{})))
	}()
	notJSON := filepath.Join(t.TempDir(), "profile.json")
	must(t, os.WriteFile(notJSON, []byte("unconfined"), 0o600))

	noRules := filepath.Join(t.TempDir(), "profile.json")
	must(t, os.WriteFile(noRules, []byte("{}"), 0o600))

	labels := map[string]string{"sandbox-browser.test": rand.Text()}
	for want, spoil := range map[string]func(*engine.Spec){
		"has no connectivity": func(s *engine.Spec) { s.Network = "none" },
		"is internal":         func(s *engine.Spec) { s.Network = internal },
		"was not made for this": func(s *engine.Spec) {
			s.Volume = &engine.Volume{Name: foreign.Volume.Name, Path: "/profile", Labels: labels}
		},
		"is not JSON":             func(s *engine.Spec) { s.SeccompProfile = notJSON },
		"has no rules":            func(s *engine.Spec) { s.SeccompProfile = noRules },
		"executable file not fou": func(s *engine.Spec) { s.Command = []string{"no-such-command"} },
	} {
		spec := engine.Spec{Name: bed.Network, Image: bed.Image, Network: bed.Network, Labels: labels, Command: []string{"true"}}
		spoil(&spec)
		if _, err := bed.Engine.Create(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if left, err := bed.Engine.List(t.Context(), labels); err != nil || len(left) != 0 {
			t.Fatalf("%q left %+v, %v", want, left, err)
		}
	}
}

// An engine's own default may be no filter, which the engine of these tests does not show.
func TestAFilterIsSentWithoutChromiumsSandbox(t *testing.T) {
	bed := dockerbed.New(t)
	c, err := bed.Engine.Create(t.Context(), engine.Spec{Name: bed.Network, Image: bed.Image, Network: bed.Network, Command: []string{"true"}})
	must(t, err)
	details := bed.Inspect(t, c.ID)
	if !slices.Contains(details.HostConfig.SecurityOpt, "seccomp="+seccomp.Baseline) {
		t.Errorf("the options are %.200q", details.HostConfig.SecurityOpt)
	}
}

func TestANetworkWithIPv6CanBeUsed(t *testing.T) {
	bed := dockerbed.New(t)
	subnet := netip.MustParsePrefix(fmt.Sprintf("fd5b:%x::/64", os.Getpid()&0xffff))
	must(t, dockerbed.Err(bed.API.NetworkCreate(t.Context(), bed.Network, client.NetworkCreateOptions{
		EnableIPv6: new(true), IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
	})))
	must(t, dockerbed.Err(bed.Engine.Create(t.Context(), engine.Spec{Name: bed.Network, Image: bed.Image, Network: bed.Network, Command: []string{"true"}})))
}

func TestPortsArePublishedOnlyWhereNeededAndOnLoopback(t *testing.T) {
	// A bridge under another name looks like that of Docker Desktop or rootless Docker, which this process cannot see.
	for bridge, want := range map[string]int{"": 0, "elsewhere0": 2} {
		bed := dockerbed.New(t)
		if bridge != "" {
			must(t, dockerbed.Err(bed.API.NetworkCreate(t.Context(), bed.Network, client.NetworkCreateOptions{
				Options: map[string]string{"com.docker.network.bridge.name": bridge},
			})))
		}
		c, err := bed.Engine.Create(t.Context(), engine.Spec{Name: bed.Network, Image: bed.Image, Network: bed.Network,
			Ports: []int{9222, 9300}, Command: []string{"sleep", "600"}})
		must(t, err)
		published := 0
		for port, bindings := range bed.Inspect(t, c.ID).NetworkSettings.Ports {
			for _, binding := range bindings {
				if published++; binding.HostIP.String() != "127.0.0.1" {
					t.Errorf("%s is published on %q", port, binding.HostIP)
				}
			}
		}
		if published != want || len(c.Addresses) != 2 {
			t.Errorf("%d ports are published, want %d; the addresses are %v", published, want, c.Addresses)
		}

		must(t, dockerbed.Err(bed.API.ContainerRemove(t.Context(), c.ID, client.ContainerRemoveOptions{Force: true})))
		if _, err := bed.Engine.Dial(t.Context(), c, 9222); err == nil || !strings.Contains(err.Error(), c.Addresses[9222]) {
			t.Errorf("a failed dial does not name the address tried: %v", err)
		}
	}
}
