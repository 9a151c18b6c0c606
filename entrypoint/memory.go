//go:build linux

package entrypoint

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
)

var cgroupFS, procFS = os.DirFS("/sys/fs/cgroup"), os.DirFS("/proc")

// memoryLimit is the container's, or zero if it has none or the runtime does not show it.
func memoryLimit(cgroup fs.FS) int64 {
	const unlimited = 1 << 60 // Version 1 shows a number past this, and version 2 a word.
	if limit := max(readCounter(cgroup, "memory.max", ""), readCounter(cgroup, "memory/memory.limit_in_bytes", "")); limit < unlimited {
		return limit
	}
	return 0
}

// memoryInUse reads the container's cgroup, of version 2 or 1, as the engines'
// own statistics do. It returns zero if neither is there.
func memoryInUse(cgroup fs.FS) int64 {
	for _, layout := range []struct{ usage, stat, inactive string }{
		{"memory.current", "memory.stat", "inactive_file "},
		{"memory/memory.usage_in_bytes", "memory/memory.stat", "total_inactive_file "},
	} {
		if usage := readCounter(cgroup, layout.usage, ""); usage > 0 {
			return max(0, usage-readCounter(cgroup, layout.stat, layout.inactive))
		}
	}
	return 0
}

// unreclaimableMemory is what a cgroup of version 2 holds beside cached files, which the kernel drops before it kills.
func unreclaimableMemory(cgroup fs.FS) int64 {
	return readCounter(cgroup, "memory.current", "") - readCounter(cgroup, "memory.stat", "active_file ") - readCounter(cgroup, "memory.stat", "inactive_file ")
}

// readCounter returns the number on a file's first line that starts with label.
func readCounter(cgroup fs.FS, name, label string) int64 {
	content, _ := fs.ReadFile(cgroup, name)
	for line := range strings.Lines(string(content)) {
		if value, ok := strings.CutPrefix(line, label); ok {
			counter, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(value, " kB\n")), 10, 64)
			return counter
		}
	}
	return 0
}
