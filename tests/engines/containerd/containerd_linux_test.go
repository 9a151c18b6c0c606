//go:build integration

// Package containerd_test runs the containerd engine against a real containerd, which it starts.
package containerd_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/containerd"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/enginetest"
	"github.com/sandboxbrowser/sandbox-browser/tests/engines/cost"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

// crashEnv makes this binary a controller that creates one container, for a test to kill.
const crashEnv = "SANDBOX_BROWSER_TEST_CREATE"

var (
	image    = os.Getenv("SANDBOX_BROWSER_TEST_IMAGE")
	settings = config.Containerd{
		Address:   os.Getenv("SANDBOX_BROWSER_TEST_CONTAINERD"),
		Namespace: os.Getenv("CONTAINERD_NAMESPACE"),
		// The quote and the space must survive the way to the logger.
		StateDir: "/var/lib/sandbox browser's",
	}
)

func TestMain(m *testing.M) {
	if settings.Address == "" {
		const script = "../with-containerd.sh"
		panic(syscall.Exec(script, append([]string{script}, os.Args...), os.Environ()))
	}
	if name := os.Getenv(crashEnv); name != "" {
		fmt.Println("creating")
		if _, err := containerd.New(settings).Create(context.Background(), script(name, idle)); err != nil {
			panic(err)
		}
		return
	}
	m.Run()
}

const idle = `trap 'exit 0' TERM; sleep 600 & wait`

func script(name, text string) engine.Spec {
	return engine.Spec{Name: name, Image: image, Command: []string{"bash", "-c", text}, Labels: map[string]string{"test": name}}
}

func newEngine(t *testing.T, settings config.Containerd) engine.Engine {
	e := containerd.New(settings)
	t.Cleanup(func() { e.Close() })
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, command string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", command, "sh", settings.StateDir).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

// nothingLeft asks containerd, the kernel and the disk. The kernel tears a namespace down in its own time.
func nothingLeft(t *testing.T) {
	t.Helper()
	var left string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		left = shell(t, `
			ctr containers ls -q; ctr tasks ls -q; ctr leases ls -q
			ctr snapshots ls | grep Active || true
			ip -o link show type veth
			grep -ls -e containerd-shi[m] -e logge[r].sh /proc/[0-9]*/cmdline | xargs -r cat || true
			find "$1" /var/lib/cni -path '*/containers/*' -o -path '*/results/*' -o -name '10.*' 2>/dev/null || true`)
		if left == "" {
			return
		}
	}
	t.Fatalf("left behind:\n%s", left)
}

func finish(t *testing.T, e engine.Engine, spec engine.Spec) (c engine.Container, log string) {
	t.Helper()
	c, err := e.Create(t.Context(), spec)
	must(t, err)
	t.Cleanup(func() { must(t, e.Remove(context.Background(), c)) })
	c, err = e.Wait(t.Context(), c, engine.Exited)
	must(t, err)
	log, err = e.Logs(t.Context(), c, 1_000_000)
	must(t, err)
	return c, log
}

func TestConformance(t *testing.T) {
	enginetest.Run(t, enginetest.Config{Engine: newEngine(t, settings), Image: image})
	nothingLeft(t)
}

func TestAPersonSignsInForAnAgentAndTheLoginLasts(t *testing.T) {
	// The first container makes the bridge, on whose address the test's site listens.
	const host = "10.89.0.1"
	finish(t, newEngine(t, settings), script("first", "true"))
	flow.Run(t, flow.Config{NewEngine: func() engine.Engine { return containerd.New(settings) }, Image: image, Host: host})
}

func TestASandboxHasItsOwnSubnetAndSnapshotter(t *testing.T) {
	e, spec := newEngine(t, settings), script("own-keys", "cat /proc/net/fib_trie")
	spec.Containerd.Subnet = "10.90.7.0/24"
	if _, log := finish(t, e, spec); !strings.Contains(log, "10.90.7.2") {
		t.Errorf("its addresses are:\n%s", log)
	}
	spec.Containerd.Snapshotter = "absent"
	if _, err := e.Create(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "the snapshotter absent") {
		t.Errorf("with a snapshotter that containerd lacks: %v", err)
	}
}

func TestAKillAtAnyPointOfACreateLeavesOnlyWhatRemoveFinds(t *testing.T) {
	e := newEngine(t, settings)
	// crash kills a controller after a delay, or lets it finish, and then cleans up as the next one would.
	crash := func(delay time.Duration) (took time.Duration, interrupted bool) {
		controller := exec.Command(os.Args[0])
		controller.Env, controller.Stderr = append(os.Environ(), crashEnv+"=crashed"), os.Stderr
		output, err := controller.StdoutPipe()
		must(t, errors.Join(err, controller.Start()))
		_, err = output.Read(make([]byte, 64))
		must(t, err)
		began := time.Now()
		defer time.AfterFunc(delay, func() { _ = controller.Process.Kill() }).Stop()
		_ = controller.Wait()
		took = time.Since(began)
		found, err := e.List(t.Context(), map[string]string{"test": "crashed"})
		must(t, err)
		for _, c := range found {
			c, err = e.Wait(t.Context(), c, engine.Running)
			must(t, err)
			interrupted = c.State == engine.Exited
			must(t, e.Remove(t.Context(), c))
		}
		nothingLeft(t)
		return took, interrupted
	}
	// A busy moment stretches the measured time, and then the kills come too late: measure again.
	const rounds, steps = 5, 16
	for range rounds {
		whole, _ := crash(time.Hour)
		interruptions := 0
		for step := range time.Duration(steps) {
			if _, interrupted := crash(whole * step / steps); interrupted {
				interruptions++
			}
		}
		if interruptions > 0 {
			return
		}
	}
	t.Errorf("none of %d kills fell inside a create", rounds*steps)
}

// The kills above hit this moment only now and then.
func TestRemoveEndsAShimThatContainerdStartedAndDropped(t *testing.T) {
	e := newEngine(t, settings)
	c, _ := finish(t, e, script("dropped", "true"))
	shell(t, fmt.Sprintf(`
		ctr containers label %[1]s containerd.sandbox-browser/address=
		cd "$(mktemp -d)"; echo {} >config.json; mkfifo log; exec 7<>log
		TTRPC_ADDRESS=%[2]s.ttrpc containerd-shim-runc-v2 -debug -namespace "$CONTAINERD_NAMESPACE" -id %[1]s -address %[2]s start
		timeout 60 head -n 1 <&7 # A shim that finds no log to open exits by itself.
		rm -r "$PWD"
		grep -qsx containerd-shim /proc/[0-9]*/comm`, c.ID, settings.Address))
	must(t, e.Remove(t.Context(), c))
	nothingLeft(t)
}

func TestALogStaysBoundedAndKeepsItsEnd(t *testing.T) {
	c, log := finish(t, newEngine(t, settings), script("chatty", `seq 1 2000000`))
	if len(log) != engine.MaxLogBytes || !strings.HasSuffix(log, "\n1999999\n2000000\n") {
		t.Errorf("the log has %d bytes, and ends %q", len(log), log[max(0, len(log)-30):])
	}
	files, _ := filepath.Glob(filepath.Join(settings.StateDir, "namespaces", settings.Namespace, "containers", c.ID, "log.*"))
	var size int64
	for _, file := range files {
		info, err := os.Stat(file)
		must(t, err)
		size += info.Size()
	}
	if size == 0 || size > 3<<20 {
		t.Errorf("%v hold %d bytes", files, size)
	}
}

func TestASandboxGetsOutThroughAFirewallThatForwardsNothing(t *testing.T) {
	// A second host, joined to this one by a cable, with no route back to the sandboxes' subnet.
	const far = "10.201.0.2"
	listening := make(chan net.Listener)
	go func() {
		defer close(listening)
		runtime.LockOSThread()
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			t.Error(err)
			return
		}
		cable := "ip link add far type veth peer name near netns 1 && ip address add " + far + "/24 dev far && ip link set far up"
		if output, err := exec.Command("sh", "-c", cable).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		} else if listener, err := net.Listen("tcp", far+":80"); err == nil {
			listening <- listener
		}
	}()
	listener := <-listening
	if listener == nil {
		t.Fatal("the second host has no listener")
	}
	defer listener.Close()
	shell(t, "ip address add 10.201.0.1/24 dev near; ip link set near up; iptables -P FORWARD DROP")
	defer shell(t, "ip link delete near; iptables -P FORWARD ACCEPT")
	go func() {
		if conn, err := listener.Accept(); err == nil {
			fmt.Fprint(conn, "seen from ", conn.RemoteAddr())
			conn.Close()
		}
	}()
	if _, log := finish(t, newEngine(t, settings), script("out", "timeout 60 bash -c 'cat </dev/tcp/"+far+"/80'")); !strings.HasPrefix(log, "seen from 10.201.0.1:") {
		t.Errorf("the log is %q", log)
	}

	clash := settings
	clash.Subnet = "10.201.0.0/16"
	if _, err := newEngine(t, clash).Create(t.Context(), script("clash", "true")); err == nil || !strings.Contains(err.Error(), "overlaps") {
		t.Errorf("a subnet that is in use gave %v", err)
	}
}

func TestWhatCannotWorkIsExplainedAndLeavesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*config.Containerd, *engine.Spec){
		"containerd.address":          func(c *config.Containerd, _ *engine.Spec) { c.Address = "/run/absent.sock" },
		"containernetworking-plugins": func(c *config.Containerd, _ *engine.Spec) { c.CNIBinDir = t.TempDir() },
		"containerd.snapshotter":      func(c *config.Containerd, _ *engine.Spec) { c.Snapshotter = "absent" },
		"containerd.subnet":           func(c *config.Containerd, _ *engine.Spec) { c.Subnet = "fd00::/64" },
		"docker.user":                 func(_ *config.Containerd, s *engine.Spec) { s.User = "nobody" },
		"docker.extraHosts":           func(_ *config.Containerd, s *engine.Spec) { s.ExtraHosts = []string{"a\nb:127.0.0.1"} },
		"cannot name":                 func(_ *config.Containerd, s *engine.Spec) { s.Volume = &engine.Volume{Name: "../up", Path: "/profile"} },
		"executable file not found":   func(_ *config.Containerd, s *engine.Spec) { s.Command = []string{"absent"} },
	} {
		spoiled, spec := settings, script("spoiled", "true")
		spoil(&spoiled, &spec)
		e := newEngine(t, spoiled)
		if _, err := e.Create(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if strings.HasPrefix(want, "container") && !slices.ContainsFunc(e.Check(t.Context(), spec), func(c engine.Check) bool {
			return c.Status == engine.Fail && strings.Contains(c.Fix, want)
		}) {
			t.Errorf("no check names %s: %+v", want, e.Check(t.Context(), spec))
		}
		nothingLeft(t)
	}
}

func BenchmarkSandbox(b *testing.B) { cost.Measure(b, containerd.New(settings), image, "10.89.0.1") }
