package chromium

import (
	"errors"
	"fmt"
	"strings"
)

const (
	replacesProxy = "it would take traffic round the egress proxy; set an upstream proxy or change browser.ssrfPolicy instead"
	setByProfile  = "the profile's own settings decide it"
	opensCDP      = "it would let others reach the debugging port"
)

// reservedSwitches maps each switch that a user may not pass to the reason.
var reservedSwitches = map[string]string{
	"proxy-server":                    replacesProxy,
	"proxy-pac-url":                   replacesProxy,
	"proxy-auto-detect":               replacesProxy,
	"proxy-bypass-list":               replacesProxy,
	"no-proxy-server":                 replacesProxy,
	"host-rules":                      replacesProxy,
	"host-resolver-rules":             replacesProxy,
	"enable-quic":                     replacesProxy,
	"origin-to-force-quic-on":         replacesProxy,
	"webrtc-ip-handling-policy":       replacesProxy,
	"force-webrtc-ip-handling-policy": replacesProxy,
	"user-data-dir":                   setByProfile,
	"remote-debugging-port":           setByProfile,
	"remote-debugging-pipe":           setByProfile,
	"remote-debugging-address":        opensCDP,
	"remote-allow-origins":            opensCDP,
}

// CheckExtraArgs refuses a user's arguments that would replace the egress
// proxy, the profile or the debugging endpoint. The error names every such
// switch, and never its value, which may hold a password.
func CheckExtraArgs(args []string) error {
	var errs []error
	for i, arg := range args {
		// Chromium trims space, takes one dash or two, and on Windows also a
		// slash and any case.
		arg = strings.TrimSpace(arg)
		name, _, _ := strings.Cut(strings.ToLower(strings.TrimLeft(arg, "-/")), "=")
		if reason, reserved := reservedSwitches[name]; reserved {
			errs = append(errs, fmt.Errorf("remove --%s from extraArgs: %s", name, reason))
		} else if name == "" || !strings.HasPrefix(arg, "-") {
			errs = append(errs, fmt.Errorf("entry %d of extraArgs is not a switch: write each as one string, \"--name\" or \"--name=value\"", i+1))
		}
	}
	return errors.Join(errs...)
}
