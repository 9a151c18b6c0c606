package netpolicy

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Rules is the browser.ssrfPolicy section of the settings. With none set,
// public addresses pass.
type Rules struct {
	// DangerouslyAllowPrivateNetwork, when true, lets every address pass. When set to
	// false, only hosts that match AllowedHostnames pass.
	DangerouslyAllowPrivateNetwork *bool `json:"dangerouslyAllowPrivateNetwork,omitempty"`
	// AllowRFC2544BenchmarkRange and AllowIPv6UniqueLocalRange admit the
	// placeholder addresses that some proxy tools' DNS gives to every name.
	AllowRFC2544BenchmarkRange bool `json:"allowRfc2544BenchmarkRange,omitempty"`
	AllowIPv6UniqueLocalRange  bool `json:"allowIpv6UniqueLocalRange,omitempty"`
	// AllowedHostnames holds names, addresses and "*.x" patterns. An exact
	// entry passes even when it is private; a pattern does not.
	AllowedHostnames []string `json:"allowedHostnames,omitempty"`
	// BlockedHostnames has the same form, and wins over every other rule.
	BlockedHostnames []string `json:"blockedHostnames,omitempty"`
	// AllowedPorts pass as an exact entry of AllowedHostnames does, each on its one port. They come from the allow
	// action, not from the settings.
	AllowedPorts []Address `json:"allowedPorts,omitempty"`
}

// Policy checks destinations, with no I/O. It is immutable, and its zero value
// denies everything.
type Policy struct {
	set              bool
	allowPrivate     bool
	listedOnly       bool
	allowBenchmark   bool
	allowUniqueLocal bool
	allowed, blocked patterns
	ports            []Address
}

// NewPolicy compiles rules. Its error names each bad entry by key and index.
func NewPolicy(rules Rules) (Policy, error) {
	allowed, allowedErr := parsePatterns("allowedHostnames", rules.AllowedHostnames)
	blocked, blockedErr := parsePatterns("blockedHostnames", rules.BlockedHostnames)
	if err := errors.Join(allowedErr, blockedErr); err != nil {
		return Policy{}, err
	}
	private := rules.DangerouslyAllowPrivateNetwork
	return Policy{
		set:              true,
		allowPrivate:     private != nil && *private,
		listedOnly:       private != nil && !*private,
		allowBenchmark:   rules.AllowRFC2544BenchmarkRange,
		allowUniqueLocal: rules.AllowIPv6UniqueLocalRange,
		allowed:          allowed,
		blocked:          blocked,
		ports:            rules.AllowedPorts,
	}, nil
}

// CheckURL checks the host of an http, https, ws or wss URL, and returns nil if it
// passes. A name that passes may still be refused once it has been resolved.
// Other schemes name no connection and pass: which of them a tab may open is
// the caller's rule.
func (p Policy) CheckURL(rawURL string) *Refusal {
	hostname, port, isNetwork := splitURL(rawURL)
	if !isNetwork {
		return nil
	}
	h, ok := parseHost(hostname)
	if !ok {
		return invalidHost(hostname).withPort(port)
	}
	return p.check(h, port)
}

// Check is CheckURL for a host in any spelling, and for the addresses that it resolved to, if they are known.
func (p Policy) Check(hostname string, resolved ...netip.Addr) *Refusal {
	h, ok := parseHost(hostname)
	if !ok {
		return invalidHost(hostname)
	}
	return p.check(h, 0, resolved...)
}

func (p Policy) check(h host, port uint16, resolved ...netip.Addr) *Refusal {
	if reason := p.checkHost(h, port); reason != "" {
		return &Refusal{Host: h.text, Port: port, Reason: reason}
	}
	for _, addr := range resolved {
		if reason := p.checkAddress(h, port, canonical(addr)); reason != "" {
			return &Refusal{Host: h.text, Port: port, Addr: canonical(addr), Reason: reason}
		}
	}
	return nil
}

func (p Policy) checkHost(h host, port uint16) Reason {
	switch {
	case !p.set:
		return reasonNoPolicy
	case p.blocked.match(h):
		return reasonBlocked
	case h.isLocalhost() && !p.allowsAnyAddress(h, port):
		return reasonLoopback
	}
	if h.addr.IsValid() {
		if reason := p.checkAddress(h, port, h.addr); reason != "" {
			return reason
		}
	}
	if p.listedOnly && !p.allowed.match(h) && !p.allowsPort(h, port) {
		return reasonNotListed
	}
	return ""
}

func (p Policy) checkAddress(h host, port uint16, addr netip.Addr) Reason {
	for _, form := range append(embeddedIPv4(addr), addr) {
		if p.blocked.exact[form.String()] {
			return reasonBlocked
		}
	}
	if p.allowsAnyAddress(h, port) {
		return ""
	}
	reason := classify(addr)
	// An opt-in covers its own range, not IPv6 forms that merely hold it.
	optedIn := reason == reasonBenchmark && p.allowBenchmark || reason == reasonUniqueLocal && p.allowUniqueLocal
	if optedIn && len(embeddedIPv4(addr)) == 0 {
		return ""
	}
	return reason
}

// allowsAnyAddress reports whether h may be at any address. A listed address does not
// allow the names that resolve to it, or any site could point a name there
// and read that server as its own origin.
func (p Policy) allowsAnyAddress(h host, port uint16) bool {
	return p.allowPrivate || p.allowed.exact[h.text] || p.allowsPort(h, port)
}

// splitURL finds the host and port that a browser would connect to. net/url
// differs from browsers on backslashes, missing slashes and escapes in a host,
// and refuses URLs that they load.
func splitURL(rawURL string) (hostname string, port uint16, isNetwork bool) {
	rawURL = strings.TrimFunc(rawURL, func(r rune) bool { return r <= ' ' })
	rawURL = strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(rawURL)
	scheme, authority, _ := strings.Cut(rawURL, ":")
	switch strings.ToLower(scheme) {
	case "http", "ws":
		port = 80
	case "https", "wss":
		port = 443
	default:
		return "", 0, false
	}
	authority = strings.TrimLeft(authority, `/\`)
	if end := strings.IndexAny(authority, `/\?#`); end >= 0 {
		authority = authority[:end]
	}
	parts := url.URL{Host: authority[strings.LastIndex(authority, "@")+1:]}
	if parts.Port() != "" {
		number, err := strconv.ParseUint(parts.Port(), 10, 16)
		if err != nil {
			return parts.Host, 0, true
		}
		port = uint16(number)
	}
	return parts.Hostname(), port, true
}
