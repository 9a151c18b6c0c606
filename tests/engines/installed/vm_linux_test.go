//go:build integration && engines

package installed_test

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/internal/dockerhost"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

// These checks need the kernel and the daemons of the virtual machine.
var inVM = os.Getenv("SANDBOX_BROWSER_TEST_VM") != ""

// checkATabCrashesAloneUnderGroupKill has the kernel kill the whole container when it is out of memory, as a kubelet does.
func checkATabCrashesAloneUnderGroupKill(t *testing.T, u user, site *flow.Site) {
	browser := chromiums(t, "")[0]
	cgroup := filepath.Join("/sys/fs/cgroup", strings.TrimSpace(strings.TrimPrefix(read(browser, "cgroup"), "0::")))
	must(t, os.WriteFile(filepath.Join(cgroup, "memory.oom.group"), []byte("1"), 0o600))
	checkAHeavyTabCrashes(t, u, site)
	if now := chromiums(t, "")[0]; now != browser {
		t.Errorf("the browser was %s, and is %s", browser, now)
	}
}

// checkFirewalldLetsSandboxesOut takes the bridge out of its zone, to show that firewalld would have been in the way.
func checkFirewalldLetsSandboxesOut(t *testing.T, u user) {
	bridge := execute(t, "firewall-cmd", "--zone=trusted", "--list-interfaces")
	flow.Contains(t, bridge, "sbx-")
	execute(t, "firewall-cmd", "--zone=trusted", "--remove-interface="+bridge)
	site := flow.NewSite(t, siteHost)
	if _, err := u.try("navigate", site.URL+"/account"); err == nil || site.Connections() != 0 {
		t.Fatal("this firewalld stops nothing")
	}
	u.run("stop")
	_, err := u.start()
	must(t, err)
	u.run("open", site.URL+"/account")
}

func checkLinkNetworksAreRefused(t *testing.T) {
	endpoint, err := dockerhost.Find()
	must(t, err)
	api, err := endpoint.Client()
	must(t, err)
	defer api.Close()
	execute(t, "ip", "link", "add", "card", "type", "veth", "peer", "name", "card-peer")
	defer execute(t, "ip", "link", "delete", "card")
	for _, driver := range []string{"macvlan", "ipvlan"} {
		t.Run(driver, func(t *testing.T) {
			_, err := api.NetworkCreate(t.Context(), "on-"+driver, client.NetworkCreateOptions{Driver: driver, Options: map[string]string{"parent": "card"},
				IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: netip.MustParsePrefix("198.51.100.0/24")}}}})
			must(t, err)
			defer func() {
				_, err := api.NetworkRemove(context.Background(), "on-"+driver, client.NetworkRemoveOptions{})
				must(t, err)
			}()
			u := newUser(t, "on-"+driver)
			for _, command := range []string{"start", "doctor"} {
				refusal, err := u.try(command)
				flow.Contains(t, refusal, "has the driver "+driver, "sandbox.browser.network")
				if err == nil {
					t.Errorf("%s succeeded", command)
				}
			}
		})
	}
}
