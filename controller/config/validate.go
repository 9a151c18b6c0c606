package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	maxPort        = 65535
	maxGatewayPort = maxPort - lastCDPPortOffset
	maxNameLength  = 63
)

var (
	profileName = regexp.MustCompile(`^[a-z0-9-]+$`)
	hexColor    = regexp.MustCompile(`^#?[0-9A-Fa-f]+$`)
	objectName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
)

// Validate returns an [*Error] that lists the values that are not allowed.
func (s *Settings) Validate() error {
	problems := s.problems()
	return problems.err()
}

// ValidateProfile checks a profile as if it stood at browser.profiles.NAME.
func ValidateProfile(name string, p Profile) error {
	var c checker
	c.profile(name, p)
	return c.err()
}

func (s *Settings) problems() problemList {
	var c checker
	if !filepath.IsAbs(s.StateDir) {
		c.fail("StateDir", "must be an absolute path")
	}
	c.browser(&s.Browser)
	for i, name := range s.NodeHost.BrowserProxy.AllowProfiles {
		c.profileName(fmt.Sprintf("nodeHost.browserProxy.allowProfiles[%d]", i), name)
	}
	between(&c, "gateway.port", s.Gateway.Port, 1, maxGatewayPort)
	if mode := s.Gateway.Auth.Mode; mode != "" {
		oneOf(&c, "gateway.auth.mode", mode, "token", "password")
	}
	oneOf(&c, "gateway.nodes.browser.mode", s.Gateway.Nodes.Browser.Mode, NodesAuto, NodesManual, NodesOff)
	c.service(s.Service)
	c.permissions(s.Agents)

	before := len(c.problemList)
	c.sandbox("agents.defaults.sandbox", s.Agents.Defaults.Sandbox)
	if len(c.problemList) == before { // or every agent would repeat the faults that it inherits
		for _, id := range slices.Sorted(maps.Keys(s.Agents.Entries)) {
			key, own := joinKey("agents.entries", id)+".sandbox", s.Agents.Entries[id].Sandbox
			c.sandbox(key, own)
			c.agentOverrides(key, own, s.SandboxFor(id), s.Agents.Defaults.Sandbox)
		}
	}
	return c.problemList
}

type checker struct{ problemList }

func (c *checker) fail(key, format string, args ...any) { c.add("", key, format, args...) }

// failEach reports each line of another package's error for a key.
func (c *checker) failEach(key string, err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.fail(key, "%s", line)
	}
}

func oneOf[T ~string](c *checker, key string, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		names := make([]string, len(allowed))
		for i, name := range allowed {
			names[i] = strconv.Quote(string(name))
		}
		c.fail(key, "is %.80q; it must be one of %s", value, strings.Join(names, ", "))
	}
}

func between[T cmp.Ordered](c *checker, key string, value, low, high T) {
	if value < low || value > high {
		c.fail(key, "is %v; it must be from %v to %v", value, low, high)
	}
}

func (c *checker) browser(b *Browser) {
	c.profileName("browser.defaultProfile", b.DefaultProfile)
	c.color("browser.color", b.Color)
	c.cdpURL("browser.cdpUrl", b.CDPURL)
	c.proxy("browser.upstreamProxy", b.UpstreamProxy)
	if b.SnapshotDefaults.Mode != "" {
		oneOf(c, "browser.snapshotDefaults.mode", b.SnapshotDefaults.Mode, "efficient")
	}
	c.failEach("browser.extraArgs", chromium.CheckExtraArgs(b.ExtraArgs))
	c.ssrfPolicy(b.SSRFPolicy)
	c.authorities(b)
	usedBy := map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(b.Profiles)) {
		c.profile(name, b.Profiles[name])
		p, _ := b.Profile(name)
		c.remote(profileKey(name), p)
		if p.CDPPort == 0 || p.Driver != DriverOpenClaw || !p.CDPURL.IsZero() || *p.AttachOnly {
			continue
		}
		if other, taken := usedBy[p.CDPPort]; taken {
			c.fail(profileKey(name)+".cdpPort", "%d is also the port of profile %q; remove the key to get a free one", p.CDPPort, other)
		}
		usedBy[p.CDPPort] = name
	}
}

func (c *checker) ssrfPolicy(p SSRFPolicy) {
	_, err := netpolicy.NewPolicy(p.Rules())
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		key, message, _ := strings.Cut(line, " ") // each line starts with its key
		c.fail("browser.ssrfPolicy."+key, "%s", message)
	}
}

func (c *checker) profile(name string, p Profile) {
	key := profileKey(name)
	c.profileName(key, name)
	if p.Driver != "" && p.Driver != driverClawd {
		oneOf(c, key+".driver", p.Driver, DriverOpenClaw, DriverExistingSession, DriverExtension)
	}
	if p.CDPPort != 0 {
		between(c, key+".cdpPort", p.CDPPort, 1, maxPort)
	}
	if p.Color != "" {
		c.color(key+".color", p.Color)
	}
	c.cdpURL(key+".cdpUrl", p.CDPURL)
	c.proxy(key+".upstreamProxy", p.UpstreamProxy)
}

func (c *checker) profileName(key, name string) {
	if !profileName.MatchString(name) || len(name) > maxNameLength+1 {
		c.fail(key, "%.80q is not a profile name; use 1 to %d of a-z, 0-9 and -", name, maxNameLength+1)
	} else if !filepath.IsLocal(name) {
		c.fail(key, "Windows keeps the name %q for a device; choose another", name)
	}
}

func (c *checker) color(key, color string) {
	if !hexColor.MatchString(color) || len(strings.TrimPrefix(color, "#")) != len("RRGGBB") {
		c.fail(key, `is %.80q; it must be a colour such as "#FF4500"`, color)
	}
}

func (c *checker) proxy(key string, u URL) {
	_, err := netpolicy.ParseUpstream(u.Reveal())
	c.failEach(key, err)
}

func (c *checker) cdpURL(key string, u URL) {
	if u.IsZero() {
		return
	}
	allowed := []string{"http", "https", "ws", "wss"}
	if parsed := u.Parsed(); !slices.Contains(allowed, parsed.Scheme) || parsed.Hostname() == "" {
		c.fail(key, "must start with %s://, followed by a host", strings.Join(allowed, ":// or "))
	} else if port := parsed.Port(); port != "" {
		n, _ := strconv.Atoi(port)
		if n < 1 || n > maxPort {
			c.fail(key, "has the port %s; it must be from 1 to %d", port, maxPort)
		}
	}
}

func (c *checker) name(key, name string) {
	if !objectName.MatchString(name) || len(name) > maxNameLength {
		c.fail(key, "is %.80q; it must be 1 to %d letters, digits, _, . or -, and start with a letter or digit", name, maxNameLength)
	}
}

func (c *checker) service(s Service) {
	if s.Owner != "" {
		c.name("service.owner", s.Owner)
		if strings.TrimRight(s.Owner, "_.-") != s.Owner {
			c.fail("service.owner", "must end with a letter or digit")
		}
	}
	if listen := s.Public.Listen; listen != "" {
		_, port, _ := net.SplitHostPort(listen)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			c.fail("service.public.listen", `is %.80q; it must be an address and a port, such as "0.0.0.0:18792"`, listen)
		}
	}
	if s.Public.BaseURL != "" {
		u, err := url.Parse(s.Public.BaseURL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			c.fail("service.public.baseUrl", "must be an http or https URL with no credentials or query, such as https://browser.example")
		}
	}
	if (s.Control.TLSCert == "") != (s.Control.TLSKey == "") {
		c.fail("service.control", "needs both tlsCert and tlsKey, or neither")
	}
	if s.Control.BehindProxy && s.Control.TLSCert != "" {
		c.fail("service.control.behindProxy", "means plain HTTP, so it does not go with tlsCert; remove one of them")
	}
	if (s.Public.TLSCert == "") != (s.Public.TLSKey == "") {
		c.fail("service.public", "needs both tlsCert and tlsKey, or neither")
	}
	if s.Public.BehindProxy && (s.Public.TLSCert != "" || !isSecureOrigin(s.Public.BaseURL)) {
		c.fail("service.public.behindProxy", "needs the proxy's address in baseUrl, with https unless it is on loopback, and no tlsCert")
	}
	if s.Files.Dir != "" && !filepath.IsAbs(s.Files.Dir) {
		c.fail("service.files.dir", "must be an absolute path")
	}
	between(c, "service.files.maxSize", s.Files.MaxSize, 1, 1<<40)
	between(c, "service.audit.maxSize", s.Audit.MaxSize, 1<<10, 1<<40)
}

// isSecureOrigin reports whether traffic to a URL is encrypted or stays on the machine.
func isSecureOrigin(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || netpolicy.IsLoopback(u.Hostname()))
}

func (c *checker) sandbox(key string, s Sandbox) {
	oneOf(c, key+".mode", s.Mode, ModeOff, ModeNonMain, ModeAll)
	oneOf(c, key+".scope", s.Scope, ScopeSession, ScopeAgent, ScopeShared)
	between(c, key+".prune.idleHours", s.Prune.IdleHours, 0, 876_000)
	between(c, key+".prune.maxAgeDays", s.Prune.MaxAgeDays, 0, 36_500)
	c.sandboxBrowser(key+".browser", s.Browser)
	c.sandboxPorts(key+".browser", s.Browser)
	c.docker(key+".docker", s.Docker)
}

func (c *checker) sandboxBrowser(key string, b SandboxBrowser) {
	if b.Image == "" || strings.ContainsAny(b.Image, " \t\r\n") {
		c.fail(key+".image", "must name an image, such as openclaw-sandbox-browser:bookworm-slim")
	}
	c.name(key+".containerPrefix", b.ContainerPrefix)
	const bridge = `name a bridge network, or remove the key for the default`
	switch network := strings.ToLower(b.Network); {
	case network == "none":
		c.fail(key+".network", `is "none", so the browser could not be reached; %s. browser.ssrfPolicy limits where pages go`, bridge)
	case network == "host" || strings.HasPrefix(network, "container:"):
		c.fail(key+".network", "is %.80q, which would take the browser out of its own network; %s", b.Network, bridge)
	default:
		c.name(key+".network", b.Network)
	}
	_, err := netpolicy.ParseSources(b.CDPSourceRange)
	c.failEach(key+".cdpSourceRange", err)
	between(c, key+".autoStartTimeoutMs", b.AutoStartTimeoutMs, 1, math.MaxInt32)
	between(c, key+".handoffTimeoutMs", b.HandoffTimeoutMs, 1, 86_400_000)
	c.name(key+".engine", string(b.Engine))
	between(c, key+".maxSandboxes", b.MaxSandboxes, 1, 100_000)
	if b.WarmPool < WarmOnDemand || b.WarmPool > max(b.MaxSandboxes, 0) {
		c.fail(key+".warmPool", "is %d; it must be from 0 to maxSandboxes, which is %d, or be left out", b.WarmPool, b.MaxSandboxes)
	}
	c.proxy(key+".upstreamProxy", b.UpstreamProxy)
	if subnet := b.Containerd.Subnet; subnet != "" {
		if _, err := netip.ParsePrefix(subnet); err != nil {
			c.fail(key+".containerd.subnet", `is %.80q; it must be a range such as "10.89.0.0/16"`, subnet)
		}
	}
	between(c, key+".kubernetes.volumeSize", b.Kubernetes.VolumeSize, 0, 1<<40)
	for i, t := range b.Kubernetes.Tolerations {
		item := fmt.Sprintf("%s.kubernetes.tolerations[%d]", key, i)
		oneOf(c, item+".operator", cmp.Or(t.Operator, "Equal"), "Equal", "Exists")
		oneOf(c, item+".effect", cmp.Or(t.Effect, "NoSchedule"), "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
}

func (c *checker) sandboxPorts(key string, b SandboxBrowser) {
	own := b.CDPPort + 1
	if b.CDPPort == maxPort {
		own = maxPort - 1
	}
	usedBy := map[int]string{own: "Chromium's own port, beside cdpPort"}
	for _, p := range []struct {
		name string
		port int
	}{{"cdpPort", b.CDPPort}, {"vncPort", b.VNCPort}, {"noVncPort", b.NoVNCPort}} {
		between(c, key+"."+p.name, p.port, 1, maxPort)
		if other, taken := usedBy[p.port]; taken {
			c.fail(key+"."+p.name, "%d is also %s; choose another", p.port, other)
		}
		usedBy[p.port] = p.name
	}
}

func (c *checker) docker(key string, d Docker) {
	between(c, key+".pidsLimit", d.PidsLimit, 0, 1<<22)
	between(c, key+".cpus", d.CPUs, 0, 4096)
	const smallestMemory = 6 << 20 // engines refuse less; such a number lacks its unit
	if d.Memory != 0 && d.Memory < smallestMemory {
		c.fail(key+".memory", `is %d bytes; give a size with its unit, such as "2g"`, d.Memory)
	}
	if d.MemorySwap != 0 && d.MemorySwap != -1 && d.MemorySwap < max(d.Memory, smallestMemory) {
		c.fail(key+".memorySwap", "counts memory and swap together, so it must be at least memory, or -1")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Ulimits)) {
		if limit := d.Ulimits[name]; limit.Hard != -1 && (limit.Soft > limit.Hard || limit.Soft < 0) {
			c.fail(joinKey(key+".ulimits", name), "the soft limit must be from 0 to the hard limit")
		}
	}
	if strings.EqualFold(filepath.Base(d.SeccompProfile), "unconfined") {
		c.fail(key+".seccompProfile", `"unconfined" is not allowed; name a profile's file, or remove the key`)
	}
	if strings.EqualFold(strings.TrimSpace(d.ApparmorProfile), "unconfined") {
		c.fail(key+".apparmorProfile", `"unconfined" is not allowed; name a profile, or remove the key`)
	}
	for i, server := range d.DNS {
		if _, err := netip.ParseAddr(server); err != nil {
			c.fail(fmt.Sprintf("%s.dns[%d]", key, i), "is %.80q; it must be an IP address", server)
		}
	}
	for i, entry := range d.ExtraHosts {
		if !strings.ContainsAny(entry, ":=") {
			c.fail(fmt.Sprintf("%s.extraHosts[%d]", key, i), `is %.80q; it must be "name:address"`, entry)
		}
	}
}
