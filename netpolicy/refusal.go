package netpolicy

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"
)

// Reason names why a connection was not made. The values are stable, and few
// enough to label a metric.
type Reason string

// Reasons for which the policy denies a destination.
const (
	reasonNoPolicy    Reason = "no-policy"
	reasonInvalidHost Reason = "invalid-host"
	reasonBlocked     Reason = "blocked-hostname"
	reasonNotListed   Reason = "not-listed"
	reasonOwnPort     Reason = "own-port"
	reasonLoopback    Reason = "loopback"
	reasonPrivate     Reason = "private"
	reasonLinkLocal   Reason = "link-local"
	reasonMetadata    Reason = "metadata"
	reasonBenchmark   Reason = "benchmark-range"
	reasonUniqueLocal Reason = "unique-local"
	reasonReserved    Reason = "reserved"
	reasonLocalName   Reason = "local-name"
)

// Reasons for which a destination that the policy allows was not reached.
const (
	reasonUnresolved  Reason = "unresolved"
	reasonUnreachable Reason = "unreachable"
	reasonUpstream    Reason = "upstream-failed"
	reasonOverloaded  Reason = "too-many-connections"
)

// Refusal is a connection that was not made. A browser reports every one as
// the same proxy error, so this is the only record of the cause.
type Refusal struct {
	// Seq counts a Guard's refusals from 1.
	Seq  uint64    `json:"seq,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Host is printable ASCII: a name in lower case, or an address.
	Host string `json:"host"`
	Port uint16 `json:"port,omitempty"`
	// Addr is the refused address that Host resolved to, if that was the cause.
	Addr   netip.Addr `json:"addr,omitzero"`
	Reason Reason     `json:"reason"`
	// Detail is the network's own error, when Blocked is false.
	Detail string `json:"detail,omitempty"`
	// SettingsFile is the file that advice names. It is empty where the settings come from code.
	SettingsFile string `json:"-"`
}

func invalidHost(raw string) *Refusal {
	return &Refusal{Host: fmt.Sprintf("%+.64q", raw), Reason: reasonInvalidHost}
}

// withPort sets the port of a refusal, if there is one.
func (r *Refusal) withPort(port uint16) *Refusal {
	if r != nil {
		r.Port = port
	}
	return r
}

// Blocked reports whether the policy denied the destination. If not, the
// policy allowed it and the network failed.
func (r Refusal) Blocked() bool {
	switch r.Reason {
	case reasonUnresolved, reasonUnreachable, reasonUpstream, reasonOverloaded:
		return false
	}
	return true
}

// Matches reports whether r concerns the host and port of a URL.
func (r Refusal) Matches(rawURL string) bool {
	hostname, port, isNetwork := splitURL(rawURL)
	if !isNetwork || port != r.Port {
		return false
	}
	if h, ok := parseHost(hostname); ok {
		return h.text == r.Host
	}
	return invalidHost(hostname).Host == r.Host
}

// Message says what was refused and why, and gives the command and the setting that would
// allow it.
func (r Refusal) Message() string {
	if advice := r.advice(); advice != "" {
		return r.cause() + ". " + advice
	}
	return r.cause()
}

var addressKinds = map[Reason]string{
	reasonLoopback:    "a loopback address",
	reasonPrivate:     "a private address",
	reasonLinkLocal:   "a link-local address",
	reasonMetadata:    "a cloud metadata address",
	reasonBenchmark:   "in the benchmark range",
	reasonUniqueLocal: "an IPv6 unique local address",
	reasonReserved:    "a reserved address",
	reasonBlocked:     "matched by browser.ssrfPolicy.blockedHostnames",
	reasonNotListed:   "not in browser.ssrfPolicy.allowedHostnames, which is all that passes while dangerouslyAllowPrivateNetwork is false",
	reasonOwnPort:     "a port of the browser's own control, which no setting opens to pages",
	reasonLocalName:   "a name that only a private network can hold",
	reasonInvalidHost: "not a valid host",
}

func (r Refusal) cause() string {
	where := joinHostPort(r.Host, r.Port)
	switch {
	case !r.Blocked():
		return fmt.Sprintf("cannot reach %s (%s): %s", where, r.Reason, r.Detail)
	case r.Reason == reasonNoPolicy:
		return fmt.Sprintf("%s is blocked (%s): this browser has not been given its network policy yet", where, r.Reason)
	case r.Addr.IsValid() && r.Reason != reasonOwnPort:
		return fmt.Sprintf("%s is blocked by the network policy (%s): it resolves to %s, which is %s", where, r.Reason, r.Addr, addressKinds[r.Reason])
	}
	return fmt.Sprintf("%s is blocked by the network policy (%s): it is %s", where, r.Reason, addressKinds[r.Reason])
}

func (r Refusal) advice() string {
	const placeholders = "If a proxy tool on this machine gives such addresses to every site, "
	switch r.Reason {
	case reasonBlocked:
		return "To allow it, remove the entry from that list"
	case reasonBenchmark:
		return placeholders + r.settingsLine("allowRfc2544BenchmarkRange: true")
	case reasonUniqueLocal:
		return placeholders + r.settingsLine("allowIpv6UniqueLocalRange: true") + "\nTo allow this host alone, " + r.allowHostLine(r.Host)
	case reasonNotListed, reasonLoopback, reasonPrivate, reasonLinkLocal, reasonMetadata, reasonReserved, reasonLocalName:
		if r.Port == 0 {
			return "To allow it, " + r.allowHostLine(r.Host)
		}
		return "To allow that port, the operator can run:\n  " + r.allowCommand() + "\nFor every port of that host, " + r.allowHostLine(r.Host)
	}
	return ""
}

// allowCommand is safe to paste into any shell: a host that has passed parseHost has no special character but these.
func (r Refusal) allowCommand() string {
	address := joinHostPort(r.Host, r.Port)
	switch address[0] {
	case '[':
		address = `"` + address + `"`
	case '-':
		address = "-- " + address
	}
	return "sandbox-browser allow " + address
}

func (r Refusal) allowHostLine(hostname string) string {
	return r.settingsLine(fmt.Sprintf("allowedHostnames: [%q]", hostname))
}

func (r Refusal) settingsLine(rule string) string {
	where := "use this setting"
	if r.SettingsFile != "" {
		where = "add this line to " + r.SettingsFile
	}
	return where + ":\n  browser: { ssrfPolicy: { " + rule + " } },"
}

func joinHostPort(hostname string, port uint16) string {
	if port == 0 {
		return hostname
	}
	return net.JoinHostPort(hostname, strconv.Itoa(int(port)))
}
