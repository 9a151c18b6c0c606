// Package chromium holds what sandbox and host browsers share: their command
// line, and the care of a profile directory before a launch.
package chromium

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Options describes one launch.
type Options struct {
	UserDataDir string
	// DebugPort is the loopback port of CDP. With zero Chromium picks one and
	// writes it to DevToolsActivePort, but also sets navigator.webdriver.
	DebugPort int
	// Pipe opens no such port: the browser speaks CDP through pipes that it inherits.
	Pipe     bool
	Headless bool
	// NoSandbox turns Chromium's own sandbox off.
	NoSandbox bool
	// Proxy is the egress proxy. The zero value leaves egress alone.
	Proxy netip.AddrPort
	// KeepSessionCookies keeps cookies that have no expiry across restarts.
	KeepSessionCookies bool
	// Extra follows our own flags. A user's must pass CheckExtraArgs first.
	Extra []string
}

const (
	// quickScreenshots copies the next frame, where Chromium would force one and then wait to copy it.
	quickScreenshots = "CDPScreenshotNewSurface"
	// earlyBackgroundWork has the CRLSet read at once. Chromium would put that off until the first tab has been idle for seconds.
	earlyBackgroundWork = "ImprovedStartupBestEffortDelay:StartupDelayFailsafeTimeout/0s"
	// disableComponentUpdate would also keep the CRLSet from being read. A user's is left out: the updater reaches nothing anyway.
	disableComponentUpdate = "--disable-component-update"
	// unreachableURL has a port that Chromium refuses before it resolves or connects.
	unreachableURL = "https://nowhere.invalid:1"
)

// unusedFeatures cost start-up time, memory or background traffic, and give an
// agent nothing. The first six draw browser UI in renderers of its own. The
// omnibox's cost most: 40 MiB, and 40% of the processor time of a start.
var unusedFeatures = []string{
	"WebUIOmniboxPopup",
	"WebUIOmniboxAimPopup",
	"WebUIOmniboxFullPopup",
	"InitialWebUI",
	"WebUIReloadButton",
	"PreloadTopChromeWebUI",
	"SpareRendererForSitePerProcess",
	"Translate",
	"MediaRouter",
	"OptimizationHints",
	"AutofillServerCommunication",
	"NetworkTimeServiceQuerying",
}

var commonFlags = []string{
	"--no-first-run",
	"--no-default-browser-check",
	"--hide-crash-restore-bubble",
	// On Windows an elevated browser would start a copy of itself, which we could not follow, and exit.
	"--do-not-de-elevate",
	// Without it, a bar that warns of the flags below covers part of the first tab.
	"--test-type",
	"--disable-background-networking",
	"--disable-breakpad",
	"--disable-crash-reporter",
	"--disable-default-apps",
	"--disable-field-trial-config",
	"--disable-sync",
	"--metrics-recording-only",
	// No switch turns these services off, and their calls would fill the record
	// of refusals. Signing in to Google's own sites does not use them.
	"--gaia-url=" + unreachableURL,
	"--gcm-checkin-url=" + unreachableURL,
	"--component-updater=url-source=" + unreachableURL,
	// An agent drives tabs that nobody looks at.
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	// A login in localStorage is written within a second, not five or more.
	"--enable-aggressive-domstorage-flushing",
	// One cookie-encryption backend on Linux, whichever keyring happens to run.
	"--password-store=basic",
}

// Args returns the command line, without the executable. It opens about:blank.
func (o Options) Args() []string {
	args := append(slices.Clone(commonFlags), "--user-data-dir="+o.UserDataDir)
	// Chromium reads only the last list of each kind, so the user's are joined to ours.
	lists := map[string][]string{"--disable-features": slices.Clone(unusedFeatures), "--enable-features": {earlyBackgroundWork, quickScreenshots}}
	if o.Pipe {
		args = append(args, "--remote-debugging-pipe")
		// A pipe sets navigator.webdriver, for which sites turn a person away.
		lists["--disable-blink-features"] = []string{"AutomationControlled"}
	} else {
		args = append(args, "--remote-debugging-address=127.0.0.1", "--remote-debugging-port="+strconv.Itoa(o.DebugPort))
	}
	if o.Headless {
		args = append(args, "--headless=new")
	}
	if o.NoSandbox {
		args = append(args, "--no-sandbox", "--disable-setuid-sandbox")
	}
	if o.KeepSessionCookies {
		args = append(args, "--restore-last-session")
	}
	if o.Proxy.IsValid() {
		args = append(args, proxyFlags(o.Proxy)...)
	}
	for _, arg := range o.Extra {
		if name, list, _ := strings.Cut(arg, "="); lists[name] != nil {
			lists[name] = append(lists[name], list)
		} else if arg != disableComponentUpdate {
			args = append(args, arg)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		args = append(args, name+"="+strings.Join(lists[name], ","))
	}
	return append(args, "about:blank")
}

// ProxyFlag is the argument by which a running browser's command line shows
// that it is behind the proxy.
func ProxyFlag(proxy netip.AddrPort) string {
	// The list called socks is the one that WebSockets take. The proxy knows them by its other protocol.
	return fmt.Sprintf("--proxy-server=http=socks5://%[1]s;https=socks5://%[1]s;socks=http://%[1]s", proxy)
}

func proxyFlags(proxy netip.AddrPort) []string {
	return []string{
		ProxyFlag(proxy),
		// Without this, loopback and link-local addresses go direct.
		"--proxy-bypass-list=<-loopback>",
		"--disable-quic",
		// The browser reads the first spelling, its headless shell the second.
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		// Only the proxy resolves names, so prefetch and ICE send no DNS query.
		"--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE " + proxy.Addr().String(),
	}
}
