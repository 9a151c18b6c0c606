//go:build integration && linux

package egress_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestProxyVariablesCaptureNeitherControlNorPages(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...string) *browser{"host": startHostBrowser, "sandbox": startSandbox} {
		t.Run(name, func(t *testing.T) {
			if name == "host" && !testbed.InOwnNetwork(t) {
				return
			}
			trap := newServer(t, "127.0.0.1")
			var env []string
			for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
				env = append(env, name+"="+trap.url, strings.ToLower(name)+"="+trap.url)
			}
			b := start(t, env...)
			b.allow(t, b.host)
			if b.run(t, "open", newServer(t, b.host).url); !strings.Contains(b.run(t, "snapshot"), "reached") {
				t.Error("the page did not load")
			}
			trap.untouched(t)
		})
	}
}

func TestExtraArgsCannotReplaceTheProxy(t *testing.T) {
	user := testbed.NewUser(t, "{}")
	for _, flag := range []string{"--no-proxy-server", "--proxy-bypass-list=*", "-proxy-server=direct://"} {
		user.WriteSettings(fmt.Sprintf(`{browser: {headless: true, noSandbox: true, extraArgs: [%q]}}`, flag))
		user.Fail("round the egress proxy", "--target", "host", "start")
	}
}

func TestTheOperatorsEndpointIsAttachedButClosedToPages(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	remote := testbed.StartChromium(t)
	b := &browser{user: testbed.NewUser(t, "{}"), target: action.Host, origin: newOrigin(t, listen(t, "127.0.0.1")), hostKeys: fmt.Sprintf("cdpUrl: %q,", remote.URL)}
	// The endpoint's address, 127.0.0.1, is not listed.
	b.allow(t)
	b.run(t, "open", b.origin.page("image", fmt.Sprintf("http://localhost:%d/", b.origin.port)))
	if status := b.status(t); status.Egress != "cdp" || len(status.Warnings) == 0 {
		t.Errorf("status does not state the weaker guarantee: %+v", status)
	}

	b.configure(t, netpolicy.Rules{DangerouslyAllowPrivateNetwork: new(true)}, "")
	b.run(t, "open", newServer(t, "127.0.0.1").url)
	b.fails(t, []string{"open", remote.URL + "/json/version"}, "own-port")
	b.fails(t, []string{"open", fmt.Sprintf("http://localhost:%d/redirect?to=%s/json/version", b.origin.port, remote.URL)}, "own-port")
}
