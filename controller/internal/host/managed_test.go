//go:build integration

package host

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestALoginSurvivesAStopThatComesAtOnceAndAResetKeepsItAside(t *testing.T) {
	s, site := newService(t), newSite(t, "127.0.0.1")
	if tabs := s.do(action.Tabs{}).(*action.TabsReply); tabs.Running || s.status().Running {
		t.Error("tabs or status started the browser")
	}
	first := s.open(site.URL + "/login")
	if stop := s.do(action.Stop{}).(*action.StopReply); !stop.Stopped || stop.Running {
		t.Errorf("after a stop: %+v", stop)
	}
	_ = filepath.WalkDir(s.settings.StateDir, func(path string, entry fs.DirEntry, _ error) error {
		// One link leads to this program, which has the value.
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(cookieValue)) && entry.Type().IsRegular() {
			t.Errorf("%s holds a cookie in plain text", path)
		}
		return nil
	})

	second := s.open(site.URL)
	if second.Title != "visitor lasting session" || second.TabID == first.TabID {
		t.Errorf("after a new start: %+v", second.Tab)
	}
	if tabs := s.tabs(); len(tabs) != 1 {
		t.Errorf("want the new tab, and none restored: %+v", tabs)
	}
	if notes := s.takeNotes(); notes != "" {
		t.Errorf("a start after a stop needs no note: %s", notes)
	}

	reset := s.do(action.ResetProfile{}).(*action.ResetProfileReply)
	if !reset.Moved || reset.From != s.dataDir() || !isFile(filepath.Join(reset.To, "Default", "Cookies")) {
		t.Errorf("reset: %+v", reset)
	}
	s.wantTitle(site.URL, "visitor")
}

func TestALaterServiceAdoptsTheBrowserOnTheSameProxyAddress(t *testing.T) {
	first, site := newService(t), newSite(t, "127.0.0.1")
	first.open(site.URL + "/login")
	first.open(site.URL + "/beating")
	pid := *first.status().PID

	rival := startService(t, first.settings)
	rival.fail(action.Tabs{}, action.Conflict, "not behind our egress proxy", fmt.Sprintf("(process %d)", os.Getpid()))
	rival.host.Close()
	first.host.Close()

	beats := site.beats.Load()
	second := startService(t, first.settings)
	testbed.Eventually(t, "the page has its network back, with no call made", func() bool { return site.beats.Load() > beats+2 })
	if status := second.status(); *status.PID != pid || !status.CDPReady || !status.PageReady || len(second.tabs()) != 2 {
		t.Errorf("not adopted with its tabs: %+v", status)
	}
	second.wantTitle(site.URL, "visitor lasting session")

	other := startService(t, first.settings)
	if !other.do(action.Stop{}).(*action.StopReply).Stopped || second.status().Running || second.launches.Load() != 0 {
		t.Error("a service that did not launch the browser could not stop it")
	}
}

func TestManyStartsAtOnceLaunchOneBrowser(t *testing.T) {
	s := newService(t)
	rival := startService(t, s.settings)
	var wg sync.WaitGroup
	var started [2]atomic.Int32
	for i := range 10 {
		wg.Go(func() {
			if _, err := []*service{s, rival}[i%2].try(action.Start{}); err == nil {
				started[i%2].Add(1)
			}
		})
	}
	wg.Wait()
	if launches := s.launches.Load() + rival.launches.Load(); launches != 1 || max(started[0].Load(), started[1].Load()) != 5 {
		t.Errorf("%d launches; %d and %d starts succeeded", launches, started[0].Load(), started[1].Load())
	}
}

func TestWhatHoldsThePortIsNamedAndNeitherAdoptedNorEnded(t *testing.T) {
	s := newService(t)
	silent := listen(t, loopback(s.debugPort()))
	s.fail(action.Start{}, action.Conflict, fmt.Sprintf("(process %d)", os.Getpid()), "browser.profiles.openclaw.cdpPort")
	silent.Close()

	// As OpenClaw would leave it: on the profile's port and data, but behind no proxy.
	foreign := testbed.StartChromium(t, fmt.Sprint("--remote-debugging-port=", s.debugPort()), "--user-data-dir="+s.dataDir())
	s.fail(action.Open{URL: "about:blank"}, action.Conflict, fmt.Sprintf("(process %d)", foreign.PID()), "egress proxy")
	s.fail(action.ResetProfile{}, action.Conflict, "open in another browser")
	s.change(func(b *config.Browser) {
		b.Profiles = map[string]config.Profile{"openclaw": {CDPPort: s.debugPort() + 1}}
	})
	s.fail(action.Start{}, action.Conflict, "open in another browser")
	if s.do(action.Stop{}).(*action.StopReply).Stopped || !servesDiscovery(t.Context(), foreign.URL) {
		t.Error("stop ended a browser that is not ours")
	}
}

func TestARecordThatNamesAnotherProcessGetsItNoSignal(t *testing.T) {
	s := newService(t)
	for name, forge := range map[string]func(*record){
		"a reused PID":    func(r *record) { r.Started = "earlier" },
		"another profile": func(r *record) { r.UserDataDir += "-2" },
	} {
		bystander := exec.Command("sh", "-c", "read line", "--user-data-dir="+s.dataDir())
		stdin := must(bystander.StdinPipe())
		if err := bystander.Start(); err != nil {
			t.Fatal(err)
		}
		r := record{Version: storeVersion, process: identify(bystander.Process.Pid), UserDataDir: s.dataDir()}
		testbed.Eventually(t, "the true record matches", r.alive)
		forge(&r)
		if err := stored.WriteJSON(must(findProfile(s.settings, "openclaw")).recordPath(), r); err != nil {
			t.Fatal(err)
		}
		stopped := s.do(action.Stop{}).(*action.StopReply).Stopped
		fmt.Fprintln(stdin)
		if err := bystander.Wait(); err != nil || stopped {
			t.Errorf("%s: stopped is %t, and the process ended with %v", name, stopped, err)
		}
	}
}

func TestAKilledOrFrozenBrowserIsReplaced(t *testing.T) {
	s := newService(t)
	if err := os.MkdirAll(s.dataDir(), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("otherhost-99999", filepath.Join(s.dataDir(), "SingletonLock")); err != nil {
		t.Fatal(err)
	}
	socketDir := func() string { return filepath.Dir(must(os.Readlink(filepath.Join(s.dataDir(), "SingletonSocket")))) }
	tab := s.open("about:blank")
	temporary := []string{socketDir()}
	if err := kill(*s.status().PID); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "tabs says that the browser has ended", func() bool {
		reply, err := s.try(action.Tabs{})
		return err == nil && !reply.(*action.TabsReply).Running
	})
	if _, err := s.request(action.Request{TargetID: tab.TabID, Params: action.Focus{}}); err == nil || s.launches.Load() != 1 {
		t.Errorf("naming a tab of a dead browser gave %v after %d launches", err, s.launches.Load())
	}
	s.open("about:blank")
	wantText(t, s.takeNotes(), "started again", "tabs are gone")

	temporary = append(temporary, socketDir())
	pid := *s.status().PID
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	testbed.AwaitFrozen(t, pid)
	s.do(action.Stop{})
	if _, err := processStart(pid); err == nil {
		t.Error("a frozen browser outlived stop")
	}
	for _, dir := range temporary {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s outlived its browser", dir)
		}
	}
}

func TestABrowserThatEndsAtOnceShowsItsStderrAndIsNotLaunchedInALoop(t *testing.T) {
	s := newService(t)
	runs := filepath.Join(t.TempDir(), "runs")
	s.useScript(`echo run >> ` + runs + `; echo "cannot create SingletonLock: Permission denied" >&2; exit 21`)
	for range 2 {
		s.fail(action.Start{}, action.Unavailable, "exit status 21", "SingletonLock: Permission denied", "A snap cannot write")
	}
	for range 20 {
		s.fail(action.Start{}, action.Unavailable, "Permission denied")
	}
	if n := strings.Count(string(must(os.ReadFile(runs))), "run"); n < 2 || n > 6 {
		t.Errorf("22 starts made %d launches", n)
	}

	s.useScript(`echo "$@" >&2; exit 1 # exec /snap/bin/chromium`)
	s.fail(action.Start{}, action.Unavailable, "exit status 1")
	if _, err := s.try(action.Start{}); action.AsError(err).Retryable {
		t.Errorf("a broken executable is worth another try: %v", err)
	}
	wantText(t, *s.status().UserDataDir, filepath.Join(s.home(), "snap", "chromium", "common"))
}

func TestABrowserThatGoesRoundTheProxyIsEnded(t *testing.T) {
	s := newService(t)
	s.useScript(`exec ` + chromiumPath(t) + ` "$@" --no-proxy-server`)
	s.fail(action.Start{}, action.Unavailable, "does not send its traffic through the egress proxy", "upstreamProxy")
	if s.status().Running || !portIsFree(s.debugPort()) {
		t.Error("the browser is still there")
	}
}

func TestPolicyAndUpstreamApplyToARunningBrowserAndProxyVariablesDoNot(t *testing.T) {
	fromEnvironment := newSite(t, "127.0.0.1")
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "all_proxy"} {
		t.Setenv(name, fromEnvironment.URL)
	}
	s, allowed, denied := newService(t), newSite(t, "127.0.0.1"), newSite(t, "127.0.0.2")
	s.wantTitle(allowed.URL, "visitor")
	s.fail(action.Open{URL: allowed.URL + "/redirect?" + denied.URL}, action.NavigationBlocked, "allowedHostnames")
	if denied.connections.Load() != 0 {
		t.Error("the denied server saw a connection")
	}
	if audited := s.audited(); !strings.Contains(audited, "127.0.0.2") || strings.Contains(audited, "127.0.0.1") {
		t.Errorf("want the refusal audited, and not the launch's own probe: %s", audited)
	}

	s.change(func(b *config.Browser) {
		b.SSRFPolicy = config.SSRFPolicy{DangerouslyAllowPrivateNetwork: new(true), BlockedHostnames: []string{"127.0.0.1"}}
	})
	s.wantTitle(denied.URL, "visitor")
	s.fail(action.Open{URL: allowed.URL}, action.NavigationBlocked, "blockedHostnames")

	var credentials atomic.Value
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "shop.example.com") {
			http.Error(w, "only the shop", http.StatusForbidden)
			return
		}
		credentials.Store(r.Header.Get("Proxy-Authorization"))
		fmt.Fprint(w, "<!doctype html><title>through upstream</title>")
	}))
	defer upstream.Close()
	s.change(func(b *config.Browser) {
		b.SSRFPolicy = config.SSRFPolicy{DangerouslyAllowPrivateNetwork: new(true)}
		b.Profiles = map[string]config.Profile{"openclaw": {UpstreamProxy: must(config.ParseURL("http://me:secret@" + upstream.Listener.Addr().String()))}}
	})
	s.wantTitle("http://shop.example.com/", "through upstream")
	if got := credentials.Load(); got != "Basic bWU6c2VjcmV0" {
		t.Errorf("the upstream got the credentials %v", got)
	}
	for _, port := range []int{s.debugPort(), s.debugPort() + proxyPortOffset} {
		s.fail(action.Open{URL: allowed.URL + "/redirect?http://localhost:" + strconv.Itoa(port) + "/json/version"}, action.NavigationBlocked)
	}
	if n := fromEnvironment.connections.Load(); n != 0 || s.launches.Load() != 1 {
		t.Errorf("the proxy of HTTP_PROXY saw %d connections, in %d launches", n, s.launches.Load())
	}
}

func TestALoadThatANewAddressOfTheMachineCutShortSaysSo(t *testing.T) {
	// The connection is still being opened for as long as this proxy is silent.
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "shop.example.com") {
			_ = exec.Command("sh", "-c", "ip address add 203.0.113.7/32 dev lo; ip address delete 203.0.113.7/32 dev lo").Run()
			<-r.Context().Done()
		}
	}))
	defer upstream.Close()
	defer upstream.CloseClientConnections()
	s := newService(t)
	s.change(func(b *config.Browser) {
		b.SSRFPolicy = config.SSRFPolicy{DangerouslyAllowPrivateNetwork: new(true)}
		b.Profiles = map[string]config.Profile{"openclaw": {UpstreamProxy: must(config.ParseURL(upstream.URL))}}
	})
	s.fail(action.Open{URL: "https://shop.example.com/"}, action.NavigationFailed, "gained or lost an address")
}

func TestChangedLaunchSettingsAreReportedAndARemovedProfileIsStopped(t *testing.T) {
	s := newService(t)
	s.change(func(b *config.Browser) { b.ExtraArgs = append(b.ExtraArgs, "--user-agent=from-extra-args") })
	s.use(config.Profile{})
	s.open("about:blank")
	agent := s.do(action.Evaluate{Fn: "navigator.userAgent"})
	wantText(t, string(must(action.Result{Reply: agent}.MarshalJSON())), "from-extra-args")

	s.use(config.Profile{Color: "#0066CC"})
	s.tabs()
	wantText(t, s.takeNotes(), "earlier color", "sandbox-browser stop --browser-profile test")
	if s.tabs(); s.takeNotes() != "" {
		t.Error("the note came twice")
	}
	status := s.status()
	wantText(t, strings.Join(status.Warnings, "\n"), "earlier color")
	s.do(action.Start{Headless: new(false)})
	wantText(t, s.takeNotes(), "already running with headless: true")

	// As when an editor replaces the settings file.
	s.change(func(b *config.Browser) { b.Profiles = nil })
	s.use(config.Profile{})
	if s.wantTitle(newSite(t, "127.0.0.1").URL, "visitor"); *s.status().PID != *status.PID {
		t.Error("a profile that was away for a moment lost its browser")
	}

	s.change(func(b *config.Browser) { b.Profiles = nil })
	testbed.Eventually(t, "the browser has ended", func() bool {
		_, err := processStart(*status.PID)
		return err != nil
	})
	s.fail(action.Status{}, action.NotFound, `no profile "test"`, "openclaw, user")
}
