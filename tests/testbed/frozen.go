package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// liveState matches a thread that is running, or that an event can wake.
var liveState = regexp.MustCompile(`(?m)^State:\s+[RSD]`)

// AwaitFrozen waits until a SIGSTOP has taken effect. The signal wakes one thread to stop the
// others, and on a busy machine they go on serving requests until that one gets its turn.
func AwaitFrozen(t testing.TB, pid int) {
	t.Helper()
	Eventually(t, fmt.Sprintf("every thread of process %d has stopped", pid), func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path) // A thread that has ended serves nothing either.
			return liveState.Match(status)
		})
	})
}
