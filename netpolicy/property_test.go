package netpolicy

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

// anyIPv4 favours the edges of the special ranges.
var anyIPv4 = rapid.Custom(func(t *rapid.T) netip.Addr {
	value := rapid.Uint32().Draw(t, "offset")
	if near := rapid.SampledFrom(ranges).Draw(t, "near").prefix; near.Addr().Is4() {
		value = binary.BigEndian.Uint32(near.Addr().AsSlice()) + value%4 - 2
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, value)))
})

func TestEverySpellingOfAnAddressIsThatAddress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addr := anyIPv4.Draw(t, "addr")
		value := binary.BigEndian.Uint32(addr.AsSlice())
		parts := make([]string, rapid.IntRange(1, 4).Draw(t, "parts"))
		for i := range parts {
			number := value << (8 * i) >> 24
			if i == len(parts)-1 {
				number = value << (8 * i) >> (8 * i)
			}
			parts[i] = fmt.Sprintf(rapid.SampledFrom([]string{"%d", "0%o", "000%o", "0x%x", "0X00%X"}).Draw(t, "base"), number)
		}
		var raw strings.Builder
		for _, c := range strings.Join(parts, ".") + rapid.SampledFrom([]string{"", "."}).Draw(t, "end") {
			forms := []string{string(c), fmt.Sprintf("%%%02x", c), string(c - '!' + '！')}
			raw.WriteString(rapid.SampledFrom(forms).Draw(t, "form"))
		}
		if h, ok := parseHost(raw.String()); !ok || h.addr != addr {
			t.Fatalf("%s read as %v, want %v", &raw, h, addr)
		}
	})
}

func TestAnIPv6FormIsNoMorePublicThanTheIPv4InIt(t *testing.T) {
	policy := mustPolicy(t, Rules{})
	rapid.Check(t, func(t *rapid.T) {
		addr := anyIPv4.Draw(t, "addr")
		b, want := addr.As4(), reasonOf(policy.Check(addr.String()))
		if want == "" && (!addr.IsGlobalUnicast() || addr.IsPrivate()) {
			t.Fatalf("%v passes, but the standard library says that it is not public", addr)
		}
		for _, form := range []string{"::ffff:%x:%x", "64:ff9b::%x:%x", "2002:%x:%x::1", "2606:4700::5efe:%x:%x"} {
			if host := fmt.Sprintf(form, b[:2], b[2:]); reasonOf(policy.Check(host)) != want {
				t.Fatalf("%s: got %v, want %q", host, policy.Check(host), want)
			}
		}
	})
}

func TestMatcherAgreesWithPlainSuffixesAndBlockWins(t *testing.T) {
	name := rapid.StringMatching(`[abü]{1,2}(\.[abü]{1,2}){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		host, want := name.Draw(t, "host"), Reason("")
		rules := Rules{AllowedHostnames: []string{host}, DangerouslyAllowPrivateNetwork: rapid.Ptr(rapid.Bool(), true).Draw(t, "private")}
		for _, entry := range rapid.SliceOfN(name, 0, 8).Draw(t, "blocked") {
			matches := host == entry
			if rapid.Bool().Draw(t, "wildcard") {
				matches, entry = strings.HasSuffix(host, "."+entry), "*."+entry
			}
			if matches {
				want = reasonBlocked
			}
			rules.BlockedHostnames = append(rules.BlockedHostnames, strings.ToUpper(entry))
		}
		policy, err := NewPolicy(rules)
		if got := reasonOf(policy.Check(host + ".")); err != nil || got != want {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	})
}

func FuzzHost(f *testing.F) {
	for _, seed := range []string{"Bücher.example.", "0x7f.1", "[::ffff:1.2.3.4]", "%31.2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		h, ok := parseHost(raw)
		if again, _ := parseHost(h.text); ok && again != h {
			t.Errorf("%q read as %v, and that as %v", raw, h, again)
		}
	})
}

func FuzzURL(f *testing.F) {
	f.Add(`http://a@b:80\c`)
	f.Add("wss://[::1]:99999")
	f.Fuzz(func(t *testing.T, rawURL string) {
		refusal := Policy{}.CheckURL(rawURL)
		if refusal != nil && (!refusal.Matches(rawURL) || strings.ContainsFunc(refusal.Host, func(r rune) bool { return r < ' ' || r > '~' })) {
			t.Errorf("%q gave %+v", rawURL, refusal)
		}
	})
}

func FuzzSources(f *testing.F) {
	f.Add("10.0.0.9/8, ::ffff:1.2.3.4,::1")
	f.Fuzz(func(t *testing.T, list string) {
		sources, _ := ParseSources(list)
		if again, err := ParseSources(sources.String()); err != nil || again.String() != sources.String() {
			t.Errorf("%q read as %v, and that as %v, %v", list, sources, again, err)
		}
	})
}

func FuzzSOCKSRequest(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x03\x01a\x00\x50rest"))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		rest := bytes.NewReader(input)
		_, port, err := readConnect(struct {
			io.Reader
			io.Writer
		}{rest, io.Discard})
		used := input[:len(input)-rest.Len()]
		if len(used) > 519 || err == nil && binary.BigEndian.Uint16(used[len(used)-2:]) != port {
			t.Errorf("read %q for port %d", used, port)
		}
	})
}
