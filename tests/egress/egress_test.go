//go:build integration && linux

package egress_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestAManagedBrowser(t *testing.T) {
	if testbed.InOwnNetwork(t) {
		// WebRTC does nothing on a machine that has only loopback.
		must(t, exec.Command("sh", "-c", "ip link add near type veth peer name far && ip link set near addrgenmode none up && ip link set far addrgenmode none up && ip address add 10.202.0.1/32 dev near").Run())
		runAll(t, startHostBrowser(t))
	}
}

func TestASandbox(t *testing.T) { runAll(t, startSandbox(t)) }

func runAll(t *testing.T, b *browser) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser)
	}{
		{"ADeniedServerSeesNoConnection", deniedServerSeesNoConnection},
		{"NothingGoesRoundTheProxy", nothingGoesRound},
		{"OwnPortsAreOutOfReach", ownPortsAreOutOfReach},
		{"ARefusalReachesTheAgent", refusalReachesTheAgent},
		{"ANewPolicyClosesWhatItDenies", newPolicyCloses},
		{"AnUpstreamProxyCarriesWhatIsAllowed", upstreamCarries},
		{"NothingDeniedPassesWhileTheServiceIsAway", serviceAway},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(t, b)
			b.closeTabs(t)
		})
	}
}

// attempt has a page reach for target. The commands may report the refusal, or race with the page's navigation, so
// callers judge by what the server and the audit log saw.
func (b *browser) attempt(t *testing.T, way, target string) {
	commands := [][]string{{"navigate", b.origin.page(way, target)}}
	switch way {
	case "navigation":
		commands = [][]string{{"navigate", target}}
	case "link", "popup", "download":
		commands = append(commands, []string{"click", "--selector", "button"})
	case "hover":
		commands = append(commands, []string{"hover", "--selector", "button"})
	}
	for _, command := range commands {
		if _, err := b.try(command...); err != nil && !strings.Contains(err.Error(), "network policy") {
			t.Logf("%s: %v", command, err)
		}
	}
}

func deniedServerSeesNoConnection(t *testing.T, b *browser) {
	ways := strings.Fields(`navigation link form redirect redirected-fetch refresh hover timer image script style media
		fetch beacon event-source websocket frame worker shared-worker service-worker prefetch preconnect webrtc-tcp download popup`)
	b.allow(t, b.host)
	for _, way := range ways {
		t.Run(way+" reaches an allowed server", func(t *testing.T) {
			allowed := newServer(t, b.host)
			b.attempt(t, way, allowed.url)
			testbed.Eventually(t, "it is reached", func() bool { return allowed.accepted.Load() > 0 })
		})
	}
	b.closeTabs(t)

	b.allow(t)
	denied := map[string]*server{}
	for _, way := range ways {
		denied[way] = newServer(t, b.host)
		t.Run(way+" is refused", func(t *testing.T) {
			if way == "navigation" {
				// This one is refused before the browser is asked.
				b.fails(t, []string{"navigate", denied[way].url}, string(b.denial))
				return
			}
			b.attempt(t, way, denied[way].url)
			b.awaitRefusal(t, denied[way].port, b.denial)
		})
	}
	b.closeTabs(t)
	for _, way := range ways {
		t.Run(way+" made no connection", denied[way].untouched)
	}
}

// nothingGoesRound uses a host that the policy allows: UDP cannot be checked, so none may leave.
func nothingGoesRound(t *testing.T, b *browser) {
	b.allow(t, b.host)
	// A packet for a probe's target shows at its server, and holds its mark.
	type probe struct {
		way, target, mark string
		server            *udpServer
	}
	probes := func(label string) (all []probe) {
		for _, way := range []string{"dns-prefetch", "preconnect", "webrtc-udp", "quic"} {
			all = append(all, probe{way, "http://" + label + way + ".test:3478/", label + way, b.dns})
		}
		for _, way := range []string{"webrtc-udp", "quic"} {
			server := newUDPServer(t, b.host+":0")
			all = append(all, probe{way, "http://" + server.address + "/", "", server})
		}
		return all
	}
	ours := probes("ours-")
	for _, p := range ours {
		b.run(t, "open", b.origin.page(p.way, p.target))
		b.run(t, "wait", "body[data-tried]")
	}
	// That the page can get through is shown once, away from the containers that would disturb a plain browser.
	if b.target == action.Host {
		for _, p := range probes("plain-") {
			t.Run(p.way+" works with no proxy", func(t *testing.T) {
				startPlainBrowser(t, b, b.origin.page(p.way, p.target))
				testbed.Eventually(t, "a packet for "+p.target+" arrives", func() bool { return p.server.count(p.mark) > 0 })
			})
		}
	}
	for _, p := range ours {
		flush := p.mark + " from beside the browser"
		b.inside(func() {
			if conn, err := net.Dial("udp", p.server.address); err == nil {
				fmt.Fprint(conn, flush)
				conn.Close()
			}
		})
		testbed.Eventually(t, "UDP from the browser's network arrives", func() bool { return p.server.count(flush) > 0 })
		if leaked := p.server.count(p.mark) - 1; leaked != 0 {
			t.Errorf("%s to %s: %d packets went round the proxy", p.way, p.target, leaked)
		}
	}
}

// startPlainBrowser opens a page in a Chromium with none of our flags, and with b's name server.
func startPlainBrowser(t *testing.T, b *browser, page string) {
	chromium, err := testbed.ChromiumPath()
	must(t, err)
	nameServer, _, _ := net.SplitHostPort(b.dns.address)
	// t.TempDir is too long a path for the socket that Chromium makes there.
	home, err := os.MkdirTemp("", "plain-")
	must(t, err)
	argv := append(withNameServer(t, nameServer), chromium, "--headless=new", "--no-sandbox", "--no-proxy-server", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0", "--user-data-dir="+home, page)
	command := exec.Command(argv[0], argv[1:]...)
	command.Env = append(command.Environ(), "HOME="+home, "TMPDIR="+home)
	// With a pipe for its output, Wait also waits for the children, which write to the profile.
	command.Stderr, command.SysProcAttr = io.Discard, &syscall.SysProcAttr{Setpgid: true}
	must(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
		os.RemoveAll(home)
	})
}

func ownPortsAreOutOfReach(t *testing.T, b *browser) {
	b.configure(t, netpolicy.Rules{DangerouslyAllowPrivateNetwork: new(true)}, "")
	ordinary := newServer(t, b.host)
	b.run(t, "open", ordinary.url)

	control, public := b.user.Port+2, b.user.Port+3
	own := map[int]string{control: b.host, public: b.host}
	if b.target == action.Host {
		own = map[int]string{control: "localhost", public: "127.0.0.1", *b.status(t).CDPPort: "0x7f.1"}
	} else {
		const relay, chromium, vnc, noVNC = 9222, 9223, 5900, 6080
		own[relay], own[chromium], own[vnc], own[noVNC], own[admin.DefaultPort] = "localhost", "127.0.0.1", "0x7f.1", "[::1]", "localhost"
	}
	for port, host := range own {
		target := fmt.Sprintf("http://%s:%d/", host, port)
		b.attempt(t, "websocket", target)
		b.awaitRefusal(t, port, "own-port")
		b.fails(t, []string{"navigate", target + "json/version"}, "own-port")
	}
}

func refusalReachesTheAgent(t *testing.T, b *browser) {
	b.allow(t)
	denied := newServer(t, b.host)
	line := fmt.Sprintf(`browser: { ssrfPolicy: { allowedHostnames: [%q] } },`, b.host)
	b.fails(t, []string{"open", denied.url}, b.host, string(b.denial), line)
	b.fails(t, []string{"open", fmt.Sprintf("http://localhost:%d/redirect?to=%s", b.origin.port, denied.url)}, b.host, string(b.denial), line)

	b.attempt(t, "fetch", denied.url+"data")
	b.run(t, "wait", "body[data-tried]")
	if requests := b.run(t, "--json", "requests", "--filter", denied.url+"data"); !strings.Contains(requests, `"blocked"`) || !strings.Contains(requests, string(b.denial)) {
		t.Errorf("requests shows no blocked one:\n%s", requests)
	}
	denied.untouched(t)

	// The advice works as it is given.
	const own = ".openclaw/sandbox-browser.json5"
	files := fmt.Sprintf("service: {files: {dir: %q}},", b.user.FilesDir())
	b.user.Write(own, "{"+files+line+"}")
	defer b.user.Write(own, "{"+files+"}")
	b.run(t, "open", denied.url)

	// The browser has one error for every connection that the proxy does not make.
	gone := listen(t, b.host)
	gone.Close()
	b.fails(t, []string{"open", "http://" + gone.Addr().String()}, "connection refused")
}

func newPolicyCloses(t *testing.T, b *browser) {
	b.allow(t, b.host)
	stream := newServer(t, b.host)
	b.attempt(t, "event-source", stream.url)
	testbed.Eventually(t, "the stream is open", func() bool { return stream.open.Load() > 0 })
	// No command follows: the service must notice the file by itself.
	b.configure(t, netpolicy.Rules{AllowedHostnames: []string{"localhost", b.host}, BlockedHostnames: []string{b.host}}, "")
	b.awaitRefusal(t, stream.port, "blocked-hostname")
	testbed.Eventually(t, "the stream is closed", func() bool { return stream.open.Load() == 0 })
}

func upstreamCarries(t *testing.T, b *browser) {
	company := newCompanyProxy(t, b.host)
	use := func(password string) {
		upstream := url.URL{Scheme: "http", User: url.UserPassword(companyUser, password), Host: company.address}
		b.configure(t, netpolicy.Rules{DangerouslyAllowPrivateNetwork: new(false), AllowedHostnames: []string{"localhost", "*.site.test"}}, upstream.String())
	}
	use(companyPassword)
	said := b.run(t, "open", "http://plain.site.test/")
	if !strings.Contains(said, "the company fetched plain.site.test") {
		t.Errorf("open said:\n%s", said)
	}
	// Only the server's own certificate can cause this: the handshake passed both proxies unopened.
	said += b.fails(t, []string{"open", "https://secure.site.test/"}, "ERR_CERT")
	said += b.fails(t, []string{"open", fmt.Sprintf("http://localhost:%d/redirect?to=http://denied.test/", b.origin.port)}, "denied.test", "not-listed")
	if _, asked := company.asked.Load("denied.test"); asked || b.dns.count("site\x04test") != 0 {
		t.Error("the upstream was asked for a denied host, or DNS for one that the upstream resolves")
	}

	use("canary-wrong")
	said += b.fails(t, []string{"open", "https://other.site.test/"}, "407")
	said += b.fails(t, []string{"open", "http://other.site.test/"}, "407")
	if said += b.run(t, "status") + b.user.Run("service", "logs") + b.auditLog(t); strings.Contains(said, "canary") {
		t.Errorf("a password shows in:\n%s", said)
	}
}

func serviceAway(t *testing.T, b *browser) {
	b.allow(t, b.host)
	allowed := newServer(t, b.host)
	if b.target == action.Host {
		// The proxy goes with the service, and then not even an allowed server is reached.
		before := b.status(t)
		b.run(t, "open", b.origin.page("cued", allowed.url))
		<-b.origin.cued
		b.user.Run("service", "stop")
		testbed.Eventually(t, "the page has failed", func() bool {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/json/list", *before.CDPPort))
			must(t, err)
			defer response.Body.Close()
			list, _ := io.ReadAll(response.Body)
			return strings.Contains(string(list), `"title": "failed"`)
		})
		allowed.untouched(t)
		b.run(t, "open", allowed.url)
		if after := b.status(t); *after.PID != *before.PID {
			t.Errorf("the browser was replaced: process %d, then %d", *before.PID, *after.PID)
		}
		return
	}

	// A sandbox's proxy is its own, and goes on. Both names lead to the same address.
	denied := newServer(t, b.host)
	b.run(t, "open", b.origin.page("cued", strings.Replace(denied.url, b.host, hostAlias, 1)))
	first := <-b.origin.cued
	b.run(t, "open", b.origin.page("cued", allowed.url))
	second := <-b.origin.cued
	b.user.Run("service", "stop")
	close(first)
	close(second)
	testbed.Eventually(t, "the allowed server is reached", func() bool { return allowed.accepted.Load() > 0 })
	b.status(t)
	b.awaitRefusal(t, denied.port, "not-listed")
	denied.untouched(t)
}
