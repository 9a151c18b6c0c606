// Package enginetest is the conformance suite for an engine.Engine. It runs containers from the sandbox image.
package enginetest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// Config says what to test.
type Config struct {
	Engine engine.Engine
	// Image is the sandbox image, which the engine must have.
	Image string
	// Network is passed as Spec.Network. The suite does not remove it.
	Network string
	// NoProcessLimit is set for an engine that cannot apply Limits.Pids to one container.
	NoProcessLimit bool
	// NoLimits is set for an engine that has no cgroups, such as a rootless one under cgroup v1. Its Check must warn.
	NoLimits bool
	// NoProcesses is set for an engine that only simulates sandboxes. It leaves out the cases that run a shell to test
	// confinement, limits, signals, logs and a volume's data, so an engine that runs real browsers must not set it.
	NoProcesses bool
}

// Run tests the engine. It touches only containers and volumes that it has made, and removes them.
func Run(t *testing.T, config Config) {
	type testCase struct {
		name string
		run  func(*fixture)
	}
	cases := []testCase{
		{"FindsByLabel", findsByLabel},
		{"ReachesTheBrowserWithItsSandboxOn", reachesTheBrowser},
		{"KeepsAVolume", keepsAVolume},
		{"FreesTheNameOnRemoval", freesTheName},
		{"GivesANameToOneOfMany", givesANameToOne},
		{"ReportsAMissingImage", reportsAMissingImage},
		{"ReportsAFailedStart", reportsAFailedStart},
		{"LeavesNothingWhenCancelled", leavesNothingWhenCancelled},
		{"PassesItsChecks", passesItsChecks},
	}
	if !config.NoProcesses {
		cases = append(cases, []testCase{
			{"IsHardenedAndLimited", isHardenedAndLimited},
			{"IsFilteredWithoutChromiumsSandbox", isFilteredWithoutChromiumsSandbox},
			{"KeepsAVolumesData", keepsAVolumesData},
			{"StopsGently", stopsGently},
			{"ReportsADeathWithItsLog", reportsADeath},
		}...)
	}
	if !config.NoProcesses && !config.NoLimits {
		cases = append(cases, testCase{"ReportsRunningOutOfMemory", reportsOutOfMemory})
	}
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) { test.run(newFixture(t, config)) })
	}
}

const (
	testLabel = "sandbox-browser.test"
	// patience is generous: it only ends a test that would hang.
	patience = 3 * time.Minute
	// idle is a script that ends promptly on SIGTERM, which a process with ID 1 ignores by default.
	idle = `trap 'exit 0' TERM; sleep 600 & wait`
)

type fixture struct {
	*testing.T
	Config
	ctx    context.Context
	id     string
	labels map[string]string
}

func newFixture(t *testing.T, config Config) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	id := strings.ToLower(rand.Text()[:12])
	f := &fixture{T: t, Config: config, ctx: ctx, id: id, labels: map[string]string{testLabel: id}}
	t.Cleanup(f.removeAll)
	return f
}

func (f *fixture) removeAll() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	containers, err := f.Engine.List(ctx, f.labels)
	f.must(err)
	for _, c := range containers {
		f.must(f.Engine.Remove(ctx, c))
	}
	volumes, err := f.Engine.Volumes(ctx, f.labels)
	f.must(err)
	for _, v := range volumes {
		f.must(f.Engine.RemoveVolume(ctx, v.Name))
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// spec describes a container that runs a bash script, or the image's own command if script is empty or the engine
// has no processes.
func (f *fixture) spec(name, script string) engine.Spec {
	spec := engine.Spec{
		Name:    "enginetest-" + f.id + "-" + name,
		Image:   f.Image,
		Labels:  map[string]string{testLabel: f.id},
		Network: f.Network,
		Tmpfs:   []string{"/tmp"},
		Limits:  engine.Limits{MemoryBytes: 1 << 30},
	}
	if script != "" && !f.NoProcesses {
		spec.Command = []string{"bash", "-c", script}
	}
	return spec
}

func (f *fixture) volume() *engine.Volume {
	return &engine.Volume{Name: "enginetest-" + f.id, Path: "/profile", Labels: f.labels,
		Annotations: map[string]string{"sandbox-browser.note": "any text: 文"}}
}

func (f *fixture) create(spec engine.Spec) engine.Container {
	f.Helper()
	c, err := f.Engine.Create(f.ctx, spec)
	f.must(err)
	return c
}

// finish runs a container to its end.
func (f *fixture) finish(spec engine.Spec) (c engine.Container, log string) {
	f.Helper()
	c, err := f.Engine.Wait(f.ctx, f.create(spec), engine.Exited)
	f.must(err)
	if c.State != engine.Exited || c.Exit == nil {
		f.Fatalf("Wait returned the state %s and the exit %v", c.State, c.Exit)
	}
	return c, f.logs(c)
}

func (f *fixture) logs(c engine.Container) string {
	f.Helper()
	log, err := f.Engine.Logs(f.ctx, c, 100)
	f.must(err)
	return log
}

func (f *fixture) list() []engine.Container {
	f.Helper()
	containers, err := f.Engine.List(f.ctx, f.labels)
	f.must(err)
	return containers
}

// eventually repeats try until it succeeds, or fails the test with its last error.
func (f *fixture) eventually(try func() error) {
	f.Helper()
	for err := try(); err != nil; err = try() {
		select {
		case <-f.ctx.Done():
			f.Fatal(err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
