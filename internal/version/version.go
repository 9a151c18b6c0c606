// Package version names the build that is running.
package version

import "runtime/debug"

// stamped is set by release builds, with -ldflags "-X".
var stamped string

// String returns the release or module version, or "dev" for a build that has neither.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
