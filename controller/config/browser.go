package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// DefaultProfile is the name of the built-in managed profile.
const DefaultProfile = "openclaw"

// Browser configures the host's browsers. Its policy and EvaluateEnabled hold
// for sandboxes too.
type Browser struct {
	Enabled         bool   `key:"enabled"`
	EvaluateEnabled bool   `key:"evaluateEnabled"`
	DefaultProfile  string `key:"defaultProfile"`
	// Headless is nil to run headless only on Linux without a display.
	Headless   *bool `key:"headless"`
	NoSandbox  bool  `key:"noSandbox"`
	AttachOnly bool  `key:"attachOnly"`
	// ExecutablePath is empty to detect a browser.
	ExecutablePath string `key:"executablePath,program"`
	// CDPURL is the older way to attach the "openclaw" profile.
	CDPURL    URL      `key:"cdpUrl"`
	ExtraArgs []string `key:"extraArgs"`
	// Color is the frame colour of profiles that name none.
	Color string `key:"color"`
	// UpstreamProxy carries the traffic of managed profiles that name none.
	UpstreamProxy    URL                `key:"upstreamProxy"`
	SnapshotDefaults SnapshotDefaults   `key:"snapshotDefaults"`
	TabCleanup       TabCleanup         `key:"tabCleanup"`
	SSRFPolicy       SSRFPolicy         `key:"ssrfPolicy"`
	Profiles         map[string]Profile `key:"profiles"`
	// CertificateAuthorities names files of certificates that sandboxes and managed profiles trust, besides the usual ones.
	CertificateAuthorities []string `key:"certificateAuthorities,path"`

	// HeadlessOverride is OPENCLAW_BROWSER_HEADLESS, which wins over every key.
	HeadlessOverride *bool
}

// SnapshotDefaults applies to snapshots that name no mode.
type SnapshotDefaults struct {
	// Mode is empty or "efficient".
	Mode string `key:"mode"`
}

// TabCleanup says whether idle tabs that an agent opened are closed.
type TabCleanup struct {
	Enabled bool `key:"enabled"`
}

// SSRFPolicy says where pages may go. By default only public addresses pass.
type SSRFPolicy struct {
	// DangerouslyAllowPrivateNetwork admits private addresses when true. An
	// explicit false also refuses every name that AllowedHostnames lacks.
	DangerouslyAllowPrivateNetwork *bool    `key:"dangerouslyAllowPrivateNetwork"`
	AllowRFC2544BenchmarkRange     bool     `key:"allowRfc2544BenchmarkRange"`
	AllowIPv6UniqueLocalRange      bool     `key:"allowIpv6UniqueLocalRange"`
	AllowedHostnames               []string `key:"allowedHostnames"`
	BlockedHostnames               []string `key:"blockedHostnames"`
}

// Rules returns the policy in the form that [netpolicy.NewPolicy] takes.
func (p SSRFPolicy) Rules() netpolicy.Rules {
	return netpolicy.Rules{
		DangerouslyAllowPrivateNetwork: p.DangerouslyAllowPrivateNetwork,
		AllowRFC2544BenchmarkRange:     p.AllowRFC2544BenchmarkRange,
		AllowIPv6UniqueLocalRange:      p.AllowIPv6UniqueLocalRange,
		AllowedHostnames:               p.AllowedHostnames,
		BlockedHostnames:               p.BlockedHostnames,
	}
}

// Profile is one browser of the host. Unset fields follow [Browser].
type Profile struct {
	// Driver is empty for [DriverOpenClaw].
	Driver Driver `key:"driver"`
	// CDPPort is 0 for a managed profile that is given a port.
	CDPPort        int    `key:"cdpPort"`
	CDPURL         URL    `key:"cdpUrl"`
	Color          string `key:"color"`
	Headless       *bool  `key:"headless"`
	ExecutablePath string `key:"executablePath,program"`
	AttachOnly     *bool  `key:"attachOnly"`
	// UserDataDir is the data directory of an existing session's browser.
	UserDataDir   string `key:"userDataDir,path"`
	UpstreamProxy URL    `key:"upstreamProxy"`
	// CDPHeaders go with each request to CDPURL.
	CDPHeaders map[string]Secret `key:"cdpHeaders"`
	// CDPDownloadDir is where the browser at CDPURL saves downloads, on its own machine. Empty leaves that to it.
	CDPDownloadDir string `key:"cdpDownloadDir"`
}

// Driver is a value of browser.profiles.NAME.driver.
type Driver string

// The drivers. DriverExtension is accepted in settings, but not offered.
const (
	DriverOpenClaw        Driver = "openclaw"
	DriverExistingSession Driver = "existing-session"
	DriverExtension       Driver = "extension"

	driverClawd Driver = "clawd" // DriverOpenClaw's older name
)

var builtInProfiles = map[string]Profile{
	DefaultProfile: {},
	"user":         {Driver: DriverExistingSession},
	"chrome":       {Driver: DriverExtension},
}

// ProfileNames lists the built-in and the configured profiles, sorted.
func (b *Browser) ProfileNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(builtInProfiles)), maps.Keys(b.Profiles))
	slices.Sort(names)
	return slices.Compact(names)
}

// Profile returns a built-in or configured profile, with [Browser.Inherit] applied.
func (b *Browser) Profile(name string) (Profile, bool) {
	p, ok := b.Profiles[name]
	if !ok {
		if p, ok = builtInProfiles[name]; !ok {
			return Profile{}, false
		}
	}
	p = b.Inherit(p)
	if name == DefaultProfile && p.Driver == DriverOpenClaw && p.CDPPort == 0 && p.CDPURL.IsZero() {
		p.CDPURL = b.CDPURL
	}
	return p, true
}

// Inherit fills what p leaves unset from the browser section. Headless stays
// as written, because status reports where its value came from.
func (b *Browser) Inherit(p Profile) Profile {
	if p.Driver == "" || p.Driver == driverClawd {
		p.Driver = DriverOpenClaw
	}
	p.Color = cmp.Or(p.Color, b.Color)
	p.ExecutablePath = cmp.Or(p.ExecutablePath, b.ExecutablePath)
	p.AttachOnly = cmp.Or(p.AttachOnly, new(b.AttachOnly))
	if p.UpstreamProxy.IsZero() {
		p.UpstreamProxy = b.UpstreamProxy
	}
	return p
}

func profileKey(name string) string { return joinKey("browser.profiles", name) }
