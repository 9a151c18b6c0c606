//go:build linux

package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// settings is the validated environment.
type settings struct {
	cdpPort, chromiumPort, vncPort, noVNCPort, adminPort int

	startTimeout time.Duration
	cdpToken     string
	cdpSources   netpolicy.Sources
	headless     bool
	// hasViewer is false when noVNC is turned off.
	hasViewer bool
	// vncPassword is empty when a random one is to be made.
	vncPassword string
	noSandbox   bool
	// confined gives every child a network that leads nowhere, or for Chromium to the egress proxy.
	confined bool
	// disableGPU alone leaves WebGL to be drawn in software. The two have one variable, and differ while it is unset.
	disableGPU        bool
	disableWebGL      bool
	disableExtensions bool
	// rendererLimit is zero for Chromium's own choice.
	rendererLimit int

	// adminToken is empty when no controller of ours started the container.
	adminToken string
	// profileVolume is empty when the profile does not last.
	profileVolume string
	// scratchDir holds a profile that does not last.
	scratchDir string
	filesDir   string
	// unclaimedTimeout is zero when the sandbox may wait for ever.
	unclaimedTimeout time.Duration
	// crlSource and crlEgress serve only a container that is not managed.
	crlSource crlset.Source
	crlEgress crlset.Egress
}

func (s settings) managed() bool { return s.adminToken != "" }

// servesPasswordVNC is false in our own sandboxes unless a password is given:
// tickets serve their viewers, and these ports would be a weaker way in.
func (s settings) servesPasswordVNC() bool {
	return s.hasViewer && !s.headless && (!s.managed() || s.vncPassword != "")
}

func (s settings) chromiumAddress() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(s.chromiumPort))
}

// proxyPort is fixed, because pages may not reach it on any private address: a
// random one would now and then be that of somebody's own server.
func (s settings) proxyPort() int {
	port := admin.DefaultPort + 1
	for slices.ContainsFunc(s.ports(), func(used namedPort) bool { return used.number == port }) {
		port++
	}
	return port
}

// readSettings reads every variable, and names every bad one in its error.
func readSettings(getenv func(string) string) (settings, error) {
	env := &environment{get: getenv}
	s := settings{
		cdpPort:           env.port(admin.EnvCDPPort, 9222),
		vncPort:           env.port(admin.EnvVNCPort, 5900),
		noVNCPort:         env.port(admin.EnvNoVNCPort, 6080),
		adminPort:         env.port(admin.EnvPort, admin.DefaultPort),
		startTimeout:      time.Duration(env.number(admin.EnvStartTimeout, 12000, 1, math.MaxInt32)) * time.Millisecond,
		cdpToken:          env.text(admin.EnvCDPToken),
		headless:          env.boolean(admin.EnvHeadless, false),
		hasViewer:         env.boolean(admin.EnvEnableNoVNC, true),
		vncPassword:       getenv(admin.EnvNoVNCPassword),
		noSandbox:         env.boolean(admin.EnvNoSandbox, false),
		disableGPU:        env.boolean(admin.EnvDisableGraphics, true),
		disableExtensions: env.boolean(admin.EnvDisableExtensions, true),
		rendererLimit:     env.number(admin.EnvRendererProcessLimit, 2, 0, math.MaxInt32),
		adminToken:        env.text(admin.EnvToken),
		profileVolume:     env.directory(admin.EnvProfileDir, ""),
		scratchDir:        env.directory(admin.EnvScratchDir, homeDir),
		filesDir:          env.directory(admin.EnvFilesDir, homeDir),
		unclaimedTimeout:  time.Duration(env.number(admin.EnvUnclaimedTimeout, 0, 0, math.MaxInt32)) * time.Millisecond,
	}
	s.disableWebGL = s.disableGPU && env.text(admin.EnvDisableGraphics) != ""
	s.confined = env.boolean(admin.EnvConfineNetwork, s.managed() && !s.noSandbox)
	switch s.cdpPort {
	case badNumber:
		s.chromiumPort = badNumber
	case math.MaxUint16:
		s.chromiumPort = s.cdpPort - 1
	default:
		s.chromiumPort = s.cdpPort + 1
	}
	var err error
	if s.cdpSources, err = netpolicy.ParseSources(env.text(admin.EnvCDPSourceRange)); err != nil {
		env.refuse("%s: %w", admin.EnvCDPSourceRange, err)
	}
	if s.crlSource, err = crlset.ReadSource(getenv); err != nil {
		env.refuse("%w", err)
	}
	s.crlEgress.Upstream = cmp.Or(getenv("https_proxy"), getenv("HTTPS_PROXY"), getenv("all_proxy"), getenv("ALL_PROXY"))
	if s.managed() && len(s.adminToken) < admin.MinTokenLength {
		env.refuse("%s must have at least %d characters", admin.EnvToken, admin.MinTokenLength)
	}
	if s.unclaimedTimeout > 0 && !s.managed() {
		env.refuse("%s needs %s, or nobody could claim the sandbox", admin.EnvUnclaimedTimeout, admin.EnvToken)
	}
	if s.confined && !s.managed() {
		env.refuse("%s needs %s, or there would be no egress proxy for pages to use", admin.EnvConfineNetwork, admin.EnvToken)
	}
	owners := map[int]string{}
	for _, port := range s.ports() {
		if other, taken := owners[port.number]; taken && port.number != badNumber {
			env.refuse("%s and %s are both %d: give each its own port", other, port.name, port.number)
		}
		owners[port.number] = port.name
	}
	return s, errors.Join(env.problems...)
}

type namedPort struct {
	name   string
	number int
}

// ports lists those that the container uses.
func (s settings) ports() []namedPort {
	ports := []namedPort{
		{admin.EnvCDPPort, s.cdpPort},
		{"CHROME_CDP_PORT (Chromium's own, next to " + admin.EnvCDPPort + ")", s.chromiumPort},
	}
	if s.servesPasswordVNC() {
		ports = append(ports, namedPort{admin.EnvVNCPort, s.vncPort}, namedPort{admin.EnvNoVNCPort, s.noVNCPort})
	}
	if s.managed() {
		ports = append(ports, namedPort{admin.EnvPort, s.adminPort})
	}
	return ports
}

// badNumber stands for a value that has been refused already.
const badNumber = -1

// environment reads variables and collects what is wrong with them.
type environment struct {
	get      func(string) string
	problems []error
}

func (e *environment) refuse(format string, args ...any) {
	e.problems = append(e.problems, fmt.Errorf(format, args...))
}

// text drops the space and the carriage return that env files leave behind.
func (e *environment) text(name string) string { return strings.TrimSpace(e.get(name)) }

func (e *environment) port(name string, fallback int) int {
	return e.number(name, fallback, 1, math.MaxUint16)
}

func (e *environment) number(name string, fallback, least, most int) int {
	text := e.text(name)
	if text == "" {
		return fallback
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		e.refuse("%s is %.40q: give a whole number from %d to %d", name, text, least, most)
		return badNumber
	}
	return number
}

func (e *environment) boolean(name string, fallback bool) bool {
	switch text := e.text(name); strings.ToLower(text) {
	case "":
	case "1", "true", "yes", "on":
		return true
	case "0", "false", "no", "off":
		return false
	default:
		e.refuse("%s is %.40q: give 1, true, yes or on, or 0, false, no or off", name, text)
	}
	return fallback
}

func (e *environment) directory(name, fallback string) string {
	text := e.text(name)
	if text == "" {
		return fallback
	}
	if !filepath.IsAbs(text) {
		e.refuse("%s is %.200q: give an absolute path", name, text)
	}
	return filepath.Clean(text)
}
