package netpolicy

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
)

// The addresses in this file are only ever classified. Nothing dials them.

func mustPolicy(t testing.TB, rules Rules) Policy {
	t.Helper()
	policy, err := NewPolicy(rules)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func reasonOf(r *Refusal) Reason {
	if r == nil {
		return ""
	}
	return r.Reason
}

func TestOnlyPublicAddressesPassByDefault(t *testing.T) {
	policy := mustPolicy(t, Rules{})
	for want, hosts := range map[Reason]string{
		"": `1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0
			172.15.255.255 172.32.0.0 192.0.0.9 192.0.0.10 192.0.1.0 192.0.3.0 192.31.196.1 192.167.255.255 192.169.0.0 198.17.255.255
			198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1 2001:1::1 2001:1::3 2001:3::1 2001:4:112::1 2001:20::1 2001:30::1 3fff:1000::
			::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::1 example.com localhost.example.com notlocalhost 1.2.3.4.example _sip.a-.example`,
		reasonLoopback: `127.0.0.1 127.255.255.255 0.0.0.0 ::1 :: [::1] [0:0:0:0:0:0:0:1] localhost LOCALHOST. app.localhost localhost.localdomain
			2130706433 0x7f000001 0X7F.1 017700000001 0177.0.0.1 127.1 127.0.1 127.0.0.1. 0 0x 0x0.0 00000177.0x00000000.0.01
			%31%32%37.0.0.1 127%2e0%2e0%2e1 １２７.０.０.１ 127。0。0。1 ①②⑦.0.0.1 ⓛⓞⓒⓐⓛⓗⓞⓢⓣ local%C2%ADhost
			::ffff:127.0.0.1 [::ffff:7f00:1] 64:ff9b::7f00:1 2002:7f00:1:: 2606:4700::5efe:7f00:1 2606:4700::200:5efe:7f00:1`,
		reasonPrivate:     `10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.127.255.255 0xc0a80001 64:ff9b:1::b00:1 2002:a00:1::`,
		reasonLinkLocal:   `169.254.0.1 fe80::1 febf::1`,
		reasonMetadata:    `169.254.169.254 2852039166 100.100.100.200 168.63.129.16 fd00:ec2::254 64:ff9b::a9fe:a9fe`,
		reasonBenchmark:   `198.18.0.0 198.19.255.255 2001:2::1`,
		reasonUniqueLocal: `fc00::1 fdff::1`,
		reasonReserved: `0.0.0.1 192.0.0.8 192.0.0.170 192.0.2.1 192.88.99.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			::11.0.0.1 ::ffff:0:b00:1 100::1 2001::1 2001:1::4 2001:10::1 2001:db8::1 3fff::1 5f00::1 fec0::1 ff02::1 4000::1`,
		reasonInvalidHost: `. a..b .a a.. 1.2.3.4.5 256.0.0.1 1.2.65536 4294967296 08.0.0.1 a.1 a.0x1 fe80::1%eth0 [1.2.3.4] [::1 a:80 a/b a%00b a%zz %ff a"b`,
	} {
		for _, host := range strings.Fields(hosts) {
			if got := reasonOf(policy.Check(host)); got != want {
				t.Errorf("%s: got %q, want %q", host, got, want)
			}
		}
	}
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		rules, host, resolved string
		want                  Reason
	}{
		{`{}`, "site.example", "11.0.0.1", ""},
		{`{}`, "site.example", "11.0.0.1 10.0.0.1", reasonPrivate},
		{`{}`, "site.example", "::ffff:127.0.0.1", reasonLoopback},
		{`{}`, "site.example", "fe80::1%eth0", reasonLinkLocal},
		{`{"dangerouslyAllowPrivateNetwork":true}`, "site.example", "10.0.0.1", ""},
		{`{"dangerouslyAllowPrivateNetwork":true}`, "localhost", "", ""},
		{`{"dangerouslyAllowPrivateNetwork":false}`, "site.example", "", reasonNotListed},
		{`{"dangerouslyAllowPrivateNetwork":false}`, "11.0.0.1", "", reasonNotListed},
		{`{"dangerouslyAllowPrivateNetwork":false,"allowedHostnames":["*.example"]}`, "a.b.example", "11.0.0.1", ""},
		{`{"dangerouslyAllowPrivateNetwork":false,"allowedHostnames":["*.site.example"]}`, "site.example", "", reasonNotListed},
		{`{"allowedHostnames":["wiki.example"]}`, "other.example", "11.0.0.1", ""},
		{`{"allowedHostnames":[" Wiki.Example. "]}`, "wiki.example", "10.0.0.1", ""},
		{`{"allowedHostnames":["*.example"]}`, "wiki.example", "10.0.0.1", reasonPrivate},
		{`{"allowedHostnames":["*"]}`, "10.0.0.1", "", reasonPrivate},
		{`{"allowedHostnames":["127.0.0.1"]}`, "0x7f.1", "", ""},
		{`{"allowedHostnames":["127.0.0.1"]}`, "rebound.example", "127.0.0.1", reasonLoopback},
		{`{"allowedHostnames":["[::1]"]}`, "0::1", "", ""},
		{`{"allowedHostnames":["a.example"],"blockedHostnames":["*.example"]}`, "a.example", "", reasonBlocked},
		{`{"dangerouslyAllowPrivateNetwork":true,"blockedHostnames":["10.0.0.1"]}`, "site.example", "10.0.0.1", reasonBlocked},
		{`{"blockedHostnames":["11.0.0.1"]}`, "64:ff9b::b00:1", "", reasonBlocked},
		{`{"blockedHostnames":["*.ads.example"]}`, "badads.example", "", ""},
		{`{"blockedHostnames":["*.BÜCHER.example"]}`, "www.xn--bcher-kva.example.", "", reasonBlocked},
		{`{"blockedHostnames":["xn--fa-hia.example"]}`, "faß.example", "", reasonBlocked},
		{`{"blockedHostnames":["faß.example"]}`, "fass.example", "", ""},
		{`{"allowRfc2544BenchmarkRange":true}`, "site.example", "198.18.0.7", ""},
		{`{"allowRfc2544BenchmarkRange":true}`, "site.example", "10.0.0.1", reasonPrivate},
		{`{"allowRfc2544BenchmarkRange":true}`, "2002:c612:1::5efe:a00:1", "", reasonBenchmark},
		{`{"allowIpv6UniqueLocalRange":true}`, "site.example", "fc00::7", ""},
		{`{"allowIpv6UniqueLocalRange":true}`, "fd00:ec2::254", "", reasonMetadata},
	} {
		var rules Rules
		if err := json.Unmarshal([]byte(c.rules), &rules); err != nil {
			t.Fatal(err)
		}
		var resolved []netip.Addr
		for _, addr := range strings.Fields(c.resolved) {
			resolved = append(resolved, netip.MustParseAddr(addr))
		}
		if got := reasonOf(mustPolicy(t, rules).Check(c.host, resolved...)); got != c.want {
			t.Errorf("%s: %s at %s: got %q, want %q", c.rules, c.host, c.resolved, got, c.want)
		}
	}
}

func TestZeroValuesDeny(t *testing.T) {
	for _, refusal := range []*Refusal{Policy{}.Check("example.com"), new(Guard).CheckURL(t.Context(), "https://11.0.0.1/")} {
		if reasonOf(refusal) != reasonNoPolicy {
			t.Errorf("got %+v", refusal)
		}
	}
	if (Sources{}).Contains(netip.IPv6Loopback()) {
		t.Error("no ranges contain an address")
	}
}

func TestBadPatternsAreAllNamedAndNeverQuoted(t *testing.T) {
	_, err := NewPolicy(Rules{
		AllowedHostnames: []string{"ok.example", "https://user:canary@a.example", "localhost:3000"},
		BlockedHostnames: []string{"10.0.0.0/8", "a.*.example", "", "*.1"},
	})
	if err == nil || strings.Count(err.Error(), "is not a host") != 6 || !strings.Contains(err.Error(), "allowedHostnames[2]") || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
}

func TestURLsAreSplitAsABrowserDoes(t *testing.T) {
	policy := mustPolicy(t, Rules{})
	for rawURL, want := range map[string]string{
		`http://localhost`:                   "localhost:80",
		` WSS://Localhost./x`:                "localhost:443",
		`http://example.com@127.1:03000/%zz`: "127.0.0.1:3000",
		`http://127.0.0.1\@example.com/`:     "127.0.0.1:80",
		`https:\\a@b@[::1]:8?x`:              "[::1]:8",
		"ht\ttp:%6cocal\nhost:#":             "localhost:80",
		`http://example.com#@localhost`:      "",
		`about:blank`:                        "",
	} {
		got, refusal := "", policy.CheckURL(rawURL)
		if refusal != nil {
			got = joinHostPort(refusal.Host, refusal.Port)
		}
		if got != want || refusal != nil && (!refusal.Matches(rawURL) || refusal.Matches("http://localhost:1")) {
			t.Errorf("%q: refused %q, want %q", rawURL, got, want)
		}
	}
}

func TestAdviceGivesTheLineToAdd(t *testing.T) {
	policy := mustPolicy(t, Rules{})
	devServer := policy.CheckURL("http://localhost:3000/")
	for message, wants := range map[string][]string{
		devServer.Message():                         {"localhost:3000", "(loopback)", "\n  sandbox-browser allow localhost:3000\n", `browser: { ssrfPolicy: { allowedHostnames: ["localhost"] } },`},
		devServer.SandboxMessage():                  {"controller's machine", "\n  sandbox-browser allow localhost:3000"},
		policy.CheckURL("https://[::1]/").Message(): {`sandbox-browser allow "[::1]:443"`},
		policy.Check("site.example", netip.MustParseAddr("198.18.0.7")).Message(): {"198.18.0.7", "allowRfc2544BenchmarkRange: true"},
		policy.Check("\x1b[2J\n").Message():                                       {`"\x1b[2J\n"`},
	} {
		for _, want := range wants {
			if !strings.Contains(message, want) {
				t.Errorf("want %s in:\n%s", want, message)
			}
		}
	}
}

func TestOwnPortsAreRefusedOnEveryAddressThatCouldBeOurs(t *testing.T) {
	var ports Ports
	removeFirst, removeSecond := ports.Add(9222), ports.Add(9222)
	guard := NewGuard(Options{Protected: &ports, Resolver: answers("172.18.0.3")})
	guard.SetPolicy(mustPolicy(t, Rules{DangerouslyAllowPrivateNetwork: new(true)}))
	removeFirst()
	removeFirst()
	ports.AddEndpoint("127.0.0.1", 3000)
	ports.AddEndpoint("Remote.example", 443)
	ports.AddEndpoint("172.18.0.3", 4000)
	for host, want := range map[string]Reason{
		"localhost:9222": reasonOwnPort, "0:9222": reasonOwnPort, "127.9.9.9:9222": reasonOwnPort, "[::]:9222": reasonOwnPort,
		"172.18.0.3:9222": reasonOwnPort, "sandbox.example:9222": reasonOwnPort, "localhost:9223": "", "11.0.0.1:9222": "",
		"app.localhost:3000": reasonOwnPort, "0:3000": reasonOwnPort, "172.18.0.3:3000": "",
		"remote.example.:443": reasonOwnPort, "other.example:443": "", "alias.example:4000": reasonOwnPort,
	} {
		if got := reasonOf(guard.CheckURL(t.Context(), "http://"+host)); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
	if removeSecond(); ports.Contains(9222) {
		t.Error("the port is still protected after its last holder removed it")
	}
}

func TestRefusalsAreBoundedAndOrdered(t *testing.T) {
	guard := NewGuard(Options{})
	for range maxRefusals + 10 {
		guard.CheckURL(t.Context(), "http://localhost")
	}
	if all := guard.Refusals(0); len(all) != maxRefusals || all[0].Seq != 11 || len(guard.Refusals(maxRefusals+8)) != 2 {
		t.Errorf("kept %d, from %d", len(all), all[0].Seq)
	}
}

func TestSources(t *testing.T) {
	sources, err := ParseSources(" 172.18.0.9/16 , 127.0.0.1,fd00::1/64,::ffff:10.1.0.0/112")
	if want := "172.18.0.0/16,127.0.0.1/32,fd00::/64,10.1.0.0/16"; err != nil || sources.String() != want {
		t.Fatalf("got %v, %v, want %s", sources, err, want)
	}
	for addr, want := range map[string]bool{
		"172.18.255.255": true, "172.19.0.0": false, "::ffff:127.0.0.1": true, "127.0.0.2": false, "fd00::2%eth0": true, "::1": false,
	} {
		if sources.Contains(netip.MustParseAddr(addr)) != want {
			t.Errorf("%s: want %v", addr, want)
		}
	}
	for _, bad := range []string{"10.0.0.0/33", "localhost", "10.0.0.1,", "10.1", "fe80::1%eth0", strings.Repeat("::1,", maxSourceRanges) + "::1"} {
		if _, err := ParseSources(bad); err == nil {
			t.Errorf("%.20q was accepted", bad)
		}
	}
}
