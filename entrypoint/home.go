//go:build linux

package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	homeDir   = "/tmp/openclaw-home"
	configDir = homeDir + "/.config"
	cacheDir  = homeDir + "/.cache"
	// passwordFile holds a VNC password that was made at random.
	passwordFile = homeDir + "/.vnc-password"
)

// childEnvironment is ours without our settings, which hold the secrets, and
// with what the contract forces.
func childEnvironment(ours []string) []string {
	forced := []string{
		"HOME=" + homeDir,
		"XDG_CONFIG_HOME=" + configDir,
		"XDG_CACHE_HOME=" + cacheDir,
		"DISPLAY=" + displayName,
		"DBUS_SESSION_BUS_ADDRESS=/dev/null",
		// The image has no other locale that is UTF-8, and without one Chromium can name files only in ASCII.
		"LC_ALL=C.UTF-8",
	}
	dropped := []string{"OPENCLAW_BROWSER_", "SANDBOX_BROWSER_"}
	for _, variable := range forced {
		dropped = append(dropped, variable[:strings.IndexByte(variable, '=')+1])
	}
	kept := slices.DeleteFunc(slices.Clone(ours), func(variable string) bool {
		return slices.ContainsFunc(dropped, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	return append(kept, forced...)
}

// makeWritable creates the directories, and names each that cannot be written.
// Left to Chromium, one of these shows as a crash of its crash handler.
func makeWritable(dirs ...string) error {
	var problems []error
	for _, dir := range dirs {
		err := os.MkdirAll(dir, 0o700)
		if err == nil {
			err = unix.Access(dir, unix.W_OK|unix.X_OK)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s is not writable for user %d, so mount a tmpfs or a volume there or above it: %w", dir, os.Getuid(), err))
		}
	}
	return errors.Join(problems...)
}
