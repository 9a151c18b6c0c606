//go:build integration && linux

// Package egress_test holds real browsers, driven by the built command, to the network policy. Every destination is
// a server that a test started.
package egress_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// hostAlias is a name that a sandbox has for the test's address.
const hostAlias = "alias.test"

// browser is a user with a managed browser on the host, or with a sandbox.
type browser struct {
	user   *testbed.User
	target action.Target
	// host is an address of the test's that the browser can reach, other than by the origin's name.
	host string
	// denial is the reason for which host is refused while it is not listed.
	denial netpolicy.Reason
	origin *origin
	dns    *udpServer
	// These go into the settings under browser, sandbox.docker and sandbox.browser.
	hostKeys, dockerKeys, sandboxKeys string
	// inside runs a function in the browser's network namespace.
	inside func(func())
}

func startHostBrowser(t *testing.T, env ...string) *browser {
	b := &browser{user: testbed.NewUser(t, "{}"), target: action.Host, host: "127.0.0.2", denial: "loopback", inside: func(f func()) { f() }}
	nameServer := fmt.Sprintf("127.53.%d.%d", rand.IntN(250), 1+rand.IntN(250))
	b.dns = newUDPServer(t, nameServer+":53")
	b.user.Prefix = withNameServer(t, nameServer)
	chromium, err := testbed.ChromiumPath()
	must(t, err)
	b.hostKeys = fmt.Sprintf(`headless: true, noSandbox: %t, executablePath: %q,`, os.Geteuid() == 0, chromium)
	b.user.Env = append(b.user.Env, env...)
	b.allow(t)
	b.run(t, "start")
	b.origin = newOrigin(t, listen(t, "127.0.0.1"))
	return b
}

// withNameServer returns what to put before a command so that it has another resolv.conf.
func withNameServer(t *testing.T, address string) []string {
	file := filepath.Join(t.TempDir(), "resolv.conf")
	must(t, os.WriteFile(file, []byte("nameserver "+address+"\n"), 0o644))
	return []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, file}
}

func startSandbox(t *testing.T, env ...string) *browser {
	bed := dockerbed.New(t)
	b := &browser{target: action.Sandbox, host: bed.Gateway(t), denial: "private"}
	b.user, b.dns = testbed.NewUser(t, "{}"), newUDPServer(t, b.host+":53")
	b.dockerKeys = fmt.Sprintf(`dns: [%q], extraHosts: [%q],`, b.host, hostAlias+":"+b.host)
	b.sandboxKeys = fmt.Sprintf(`image: %q, network: %q, autoStartTimeoutMs: 120000,`, bed.Image, bed.Network)
	b.user.Env = append(b.user.Env, env...)
	b.allow(t)
	b.run(t, "start")
	details := bed.Inspect(t, b.status(t).Sandbox.Name)
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", details.State.Pid))
	must(t, err)
	t.Cleanup(func() { namespace.Close() })
	b.inside = func(f func()) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread() // The thread ends with the goroutine.
			if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
				t.Errorf("entering the sandbox's network: %v", err)
				return
			}
			f()
		}()
		<-done
	}
	var listener net.Listener
	b.inside(func() { listener, err = net.Listen("tcp4", "127.0.0.1:0") })
	if listener == nil {
		t.Fatalf("no origin in the sandbox: %v", err)
	}
	b.origin = newOrigin(t, listener)
	return b
}

// allow lets the origin and these hosts pass, and nothing else.
func (b *browser) allow(t *testing.T, hosts ...string) {
	b.configure(t, netpolicy.Rules{DangerouslyAllowPrivateNetwork: new(false), AllowedHostnames: append(hosts, "localhost")}, "")
}

func (b *browser) configure(t *testing.T, rules netpolicy.Rules, upstream string) {
	policy, err := json.Marshal(rules)
	must(t, err)
	if upstream != "" {
		upstream = fmt.Sprintf("upstreamProxy: %q,", upstream)
	}
	b.user.WriteSettings(fmt.Sprintf(`{browser: {ssrfPolicy: %s, %s %s}, agents: {defaults: {sandbox: {docker: {%s}, browser: {%s %s}}}}}`,
		policy, upstream, b.hostKeys, b.dockerKeys, upstream, b.sandboxKeys))
}

func (b *browser) args(args ...string) []string {
	return append(append([]string{"--target", string(b.target)}, args...), "--timeout-ms", "120000")
}

func (b *browser) try(args ...string) (string, error) { return b.user.Try(b.args(args...)...) }

func (b *browser) run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := b.try(args...)
	must(t, err)
	return out
}

// fails runs a command that must fail with all these words, and returns what it printed.
func (b *browser) fails(t *testing.T, args []string, words ...string) string {
	t.Helper()
	out, err := b.try(args...)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("%s: want a failure with %q, got %v\n%s", args, word, err, out)
		}
	}
	return err.Error()
}

func (b *browser) status(t *testing.T) (status action.StatusReply) {
	t.Helper()
	must(t, json.Unmarshal([]byte(b.run(t, "--json", "status")), &status))
	return status
}

func (b *browser) tabs(t *testing.T) []action.Tab {
	t.Helper()
	var reply action.TabsReply
	must(t, json.Unmarshal([]byte(b.run(t, "--json", "tabs")), &reply))
	return reply.Tabs
}

// closeTabs leaves one blank tab, so that no page goes on trying in the next test.
func (b *browser) closeTabs(t *testing.T) {
	t.Helper()
	old := b.tabs(t)
	b.run(t, "open", "about:blank")
	for _, tab := range old {
		_, _ = b.try("close", tab.TargetID) // A popup that became a download closes itself.
	}
}

func (b *browser) auditLog(t *testing.T) string {
	log, err := os.ReadFile(filepath.Join(b.user.Home, ".openclaw", "sandbox-browser", "audit.jsonl"))
	must(t, err)
	return string(log)
}

// awaitRefusal waits until the audit log shows that a connection to this port was refused for this reason.
func (b *browser) awaitRefusal(t *testing.T, port int, reason netpolicy.Reason) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("the audit log has a refusal of port %d as %s", port, reason), func() bool {
		for text := range strings.Lines(b.auditLog(t)) {
			var line struct {
				Event, Outcome string
				Port           int
			}
			if json.Unmarshal([]byte(text), &line) == nil && line.Event == "refusal" && line.Port == port && line.Outcome == string(reason) {
				return true
			}
		}
		return false
	})
}
