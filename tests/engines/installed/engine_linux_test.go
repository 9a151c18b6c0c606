//go:build integration && engines

// Package installed_test runs on a machine that `make test-engines` has made, with one engine installed as its users
// have it. Nothing names the engine's socket, so the product must find it.
package installed_test

import (
	"log"
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/containerd"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/enginetest"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

// siteHost is on the machine's loopback link.
const siteHost = "203.0.113.1"

var defaultNetwork = config.Default().Agents.Defaults.Sandbox.Browser.Network

// installed is one of the names that `make test-engines` takes.
var installed = os.Getenv("SANDBOX_BROWSER_TEST_INSTALLED")

func TestMain(m *testing.M) {
	if installed == "" {
		log.Fatal("these tests use whatever engine they find: run them with `make test-engines`")
	}
	m.Run()
}

func newEngine() engine.Engine {
	if installed == "containerd" {
		return containerd.New(config.Containerd{})
	}
	return docker.New(docker.Options{})
}

// canLimit is false where the engine may not make cgroups: those of version 1 are root's alone.
func canLimit() bool {
	_, notV2 := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return notV2 == nil || !strings.HasPrefix(installed, "rootless-")
}

func TestConformance(t *testing.T) {
	e := newEngine()
	defer e.Close()
	enginetest.Run(t, enginetest.Config{Engine: e, Image: imageinfo.Browser, Network: defaultNetwork, NoLimits: !canLimit()})
}

func TestAPersonSignsInForAnAgentAndTheLoginLasts(t *testing.T) {
	flow.Run(t, flow.Config{NewEngine: newEngine, Image: imageinfo.Browser, Host: siteHost})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
