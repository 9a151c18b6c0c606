//go:build linux

package entrypoint

import (
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

type variables map[string]string

func (v variables) read() (settings, error) {
	return readSettings(func(name string) string { return v[name] })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDefaultsAreTheContracts(t *testing.T) {
	s, err := variables{}.read()
	must(t, err)
	if s.cdpPort != 9222 || s.chromiumPort != 9223 || s.vncPort != 5900 || s.noVNCPort != 6080 || s.startTimeout != 12*time.Second || !s.servesPasswordVNC() || s.managed() {
		t.Errorf("settings = %+v", s)
	}
}

func TestVariablesBecomeFlags(t *testing.T) {
	for _, tc := range []struct {
		env         variables
		with, avoid string
	}{
		{variables{}, "--disable-gpu --enable-unsafe-swiftshader --disable-extensions --renderer-process-limit=2 --remote-debugging-port=9223", "--disable-3d-apis --no-sandbox --no-zygote --headless --proxy-server"},
		{variables{admin.EnvNoSandbox: "Yes", admin.EnvHeadless: " ON\r"}, "--no-sandbox --disable-setuid-sandbox --no-zygote --headless=new", ""},
		{variables{admin.EnvDisableGraphics: "off", admin.EnvDisableExtensions: "FALSE", admin.EnvRendererProcessLimit: "0"}, "", "--disable-gpu --disable-extensions --renderer-process-limit"},
		{variables{admin.EnvDisableGraphics: "1"}, "--disable-3d-apis --disable-gpu --disable-software-rasterizer", "--enable-unsafe-swiftshader"},
		{variables{admin.EnvCDPPort: "65535"}, "--remote-debugging-port=65534", ""},
		{variables{admin.EnvCDPPort: "5899", admin.EnvEnableNoVNC: "0"}, "--remote-debugging-port=5900", ""},
	} {
		s, err := tc.env.read()
		must(t, err)
		args := chromiumArgs(s, "/data", netip.AddrPort{})
		for flag := range strings.FieldsSeq(tc.with) {
			if !slices.Contains(args, flag) {
				t.Errorf("%v: %s is missing", tc.env, flag)
			}
		}
		for flag := range strings.FieldsSeq(tc.avoid) {
			if strings.Contains(strings.Join(args, " "), flag) {
				t.Errorf("%v: %s is there", tc.env, flag)
			}
		}
	}
}

func TestOnlyAManagedSandboxIsConfined(t *testing.T) {
	token := strings.Repeat("x", admin.MinTokenLength)
	for _, tc := range []struct {
		env  variables
		want bool
	}{
		{variables{}, false},
		{variables{admin.EnvToken: token}, true},
		{variables{admin.EnvToken: token, admin.EnvNoSandbox: "1"}, false},
		{variables{admin.EnvToken: token, admin.EnvConfineNetwork: "0"}, false},
	} {
		if s, err := tc.env.read(); err != nil || s.confined != tc.want {
			t.Errorf("%v: confined = %t, %v", tc.env, s.confined, err)
		}
	}
	if _, err := (variables{admin.EnvConfineNetwork: "1"}).read(); err == nil || !strings.Contains(err.Error(), admin.EnvToken) {
		t.Errorf("with no proxy, error = %v", err)
	}
}

func TestEveryBadValueIsNamedAtOnce(t *testing.T) {
	bad := variables{
		admin.EnvCDPPort: "65536", admin.EnvVNCPort: "0", admin.EnvNoVNCPort: "60 80", admin.EnvPort: "-1",
		admin.EnvStartTimeout: "2147483648", admin.EnvCDPSourceRange: "10.0.0.0/8,nonsense", admin.EnvHeadless: "2",
		admin.EnvEnableNoVNC: "y", admin.EnvNoSandbox: "enable", admin.EnvDisableGraphics: "-", admin.EnvDisableExtensions: "nope",
		admin.EnvRendererProcessLimit: "1.5", admin.EnvToken: "canary", admin.EnvProfileDir: "profile",
		admin.EnvFilesDir: "~", admin.EnvUnclaimedTimeout: "1s",
	}
	_, err := bad.read()
	if err == nil || strings.Count(err.Error(), "\n")+1 != len(bad) || strings.Contains(err.Error(), "canary") {
		t.Fatalf("want %d lines and no token, got:\n%v", len(bad), err)
	}
	for name := range bad {
		if !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named", name)
		}
	}
}

func TestCollidingPortsAreNamed(t *testing.T) {
	for want, env := range map[string]variables{
		"CHROME_CDP_PORT":           {admin.EnvCDPPort: "5899"},
		admin.EnvNoVNCPort + " are": {admin.EnvVNCPort: "6080"},
		admin.EnvPort + " are":      {admin.EnvCDPPort: "9230", admin.EnvToken: strings.Repeat("x", 16)},
	} {
		if _, err := env.read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: error = %v, want %s", env, err, want)
		}
	}
}

func FuzzAcceptedPortsAreDistinct(f *testing.F) {
	f.Add("65535", "65534", "", "::1/128")
	f.Add("+80", "081", "1", "")
	f.Fuzz(func(t *testing.T, cdp, vnc, noVNC, sources string) {
		s, err := variables{admin.EnvCDPPort: cdp, admin.EnvVNCPort: vnc, admin.EnvNoVNCPort: noVNC, admin.EnvCDPSourceRange: sources}.read()
		ports := []int{s.cdpPort, s.chromiumPort, s.vncPort, s.noVNCPort}
		slices.Sort(ports)
		if err == nil && (ports[0] < 1 || ports[3] > 65535 || len(slices.Compact(ports)) != 4) {
			t.Fatalf("accepted %+v", s)
		}
	})
}

func TestChildrenGetNoSecretAndTheContractsHome(t *testing.T) {
	got := childEnvironment([]string{"HOME=/root", "HOMEWORK=1", admin.EnvToken + "=canary", admin.EnvNoVNCPassword + "=canary"})
	if got[0] != "HOMEWORK=1" || got[1] != "HOME=/tmp/openclaw-home" || strings.Contains(strings.Join(got, " "), "canary") {
		t.Errorf("environment = %q", got)
	}
}

func TestMemoryLeavesOutInactiveCache(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	for want, cgroup := range map[int64]fstest.MapFS{
		70: {"memory.current": file("100\n"), "memory.stat": file("active_file 9\ninactive_file 30\n")},
		60: {"memory/memory.usage_in_bytes": file("100\n"), "memory/memory.stat": file("inactive_file 1\ntotal_inactive_file 40\n")},
		0:  {},
	} {
		if got := memoryInUse(cgroup); got != want {
			t.Errorf("memory = %d, want %d", got, want)
		}
	}
}

func TestTheHeaviestPageIsFoundAmongChromiumsOwnProcesses(t *testing.T) {
	proc := fstest.MapFS{}
	for _, p := range []struct {
		pid, group, pages int
		arguments         string
	}{
		{7, 7, 900, "chromium\x00--headless"},
		{8, 7, 800, "chromium --type=utility"},
		{9, 7, 200, "chromium --type=renderer --lang=en"},
		{10, 7, 300, "chromium\x00--type=renderer\x00"},
		{11, 7, 100, "chromium --type=gpu-process"},
		{12, 12, 700, "another --type=renderer"},
	} {
		proc[fmt.Sprint(p.pid, "/cmdline")] = &fstest.MapFile{Data: []byte(p.arguments)}
		proc[fmt.Sprint(p.pid, "/stat")] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d (a) b) S 1 %d 1 0 -1 0 0 0 0 0 5 6 0 0 20 0 1 0 99 4096 %d 0\n", p.pid, p.group, p.pages)}
	}
	if got := heaviest(processesOf(proc, 7)); got != 10 {
		t.Errorf("the heaviest is %d, want 10", got)
	}
}

func TestLinksNoEngineBuilderOrDriver(t *testing.T) {
	list, err := exec.Command("go", "list", "-deps", "../cmd/sandbox-browser-entrypoint").Output()
	must(t, err)
	packages := strings.Fields(string(list))
	if !slices.Contains(packages, "github.com/coder/websocket") {
		t.Fatalf("this is not the list of dependencies: %q", packages)
	}
	// Our CDP connection needs these few of the protocol's types.
	packages = slices.DeleteFunc(packages, regexp.MustCompile(`/chromedp/cdproto/(cdp|cdp/jsonv2|target)$`).MatchString)
	for _, name := range packages {
		for _, heavy := range []string{"/docker/", "/moby/", "/containerd/", "k8s.io/", "/chromedp/", "sandbox-browser/controller", "sandbox-browser/images"} {
			if strings.Contains(name, heavy) {
				t.Errorf("the entrypoint, which runs in every sandbox, imports %s", name)
			}
		}
	}
}
