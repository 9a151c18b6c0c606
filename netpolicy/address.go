package netpolicy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

	errAddress = errors.New(`an address is one host and its port, such as localhost:5173, "[::1]:8443" or 192.168.1.20:3000`)
)

// Address is one port of one host. localhost, 127.0.0.1 and ::1 are one host, which includes every name under .localhost.
type Address struct {
	host host
	port uint16
}

// ParseAddress reads HOST:PORT, or takes those from a URL. Its error does not repeat the text, which may hold a secret.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	hostname, port, isURL := splitURL(text)
	if !isURL || !strings.Contains(text, "://") {
		var digits string
		hostname, digits, _ = net.SplitHostPort(text) // The port then fails.
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return Address{}, errAddress
		}
		port = uint16(number)
	}
	if strings.EqualFold(hostname, "*.localhost") {
		hostname = "localhost"
	}
	h, ok := parseHost(hostname)
	if !ok || port == 0 {
		return Address{}, errAddress
	}
	return Address{h, port}, nil
}

// Port is never 0.
func (a Address) Port() uint16 { return a.port }

// String gives HOST:PORT.
func (a Address) String() string { return joinHostPort(a.host.text, a.port) }

// MarshalText is String.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText is ParseAddress.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// Covers reports whether allowing a also allows b.
func (a Address) Covers(b Address) bool {
	return a.port == b.port && (a.host == b.host || a.host.isThisMachine() && (b.host.isThisMachine() || b.host.isLocalhost()))
}

// Spellings lists what the address covers as HOST:PORT, where * stands for any name.
func (a Address) Spellings() (all []string) {
	if !a.host.isThisMachine() {
		return []string{a.String()}
	}
	for _, name := range []string{"localhost", "*.localhost", loopback4.String(), netip.IPv6Loopback().String()} {
		all = append(all, joinHostPort(name, a.port))
	}
	return all
}

func (h host) isThisMachine() bool {
	return h.text == "localhost" || h.addr == loopback4 || h.addr == netip.IPv6Loopback()
}

// WithPorts returns the policy with these addresses allowed too.
func (p Policy) WithPorts(addresses []Address) Policy {
	p.ports = slices.Concat(p.ports, addresses)
	return p
}

// CheckAddress returns nil if the address passes, as far as can be told without DNS.
func (p Policy) CheckAddress(a Address) *Refusal { return p.check(a.host, a.port) }

// AllowsHost reports whether any port of a host passes. That is what counts for a cookie, which has no port.
func (p Policy) AllowsHost(hostname string) bool {
	h, ok := parseHost(hostname)
	return ok && (p.check(h, 0) == nil || slices.ContainsFunc(p.ports, func(a Address) bool { return p.check(h, a.port) == nil }))
}

// HasPorts reports whether any single port is allowed.
func (p Policy) HasPorts() bool { return len(p.ports) > 0 }

// AllowsPort reports whether one of the allowed ports covers an address.
func (p Policy) AllowsPort(a Address) bool { return p.allowsPort(a.host, a.port) }

func (p Policy) allowsPort(h host, port uint16) bool {
	return slices.ContainsFunc(p.ports, func(a Address) bool { return a.Covers(Address{h, port}) })
}

// Protects reports whether an address is in the set, as it is named.
func (p *Ports) Protects(a Address) bool { return p.protects(a.host, int(a.port), nil) }
