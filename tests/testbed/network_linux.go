package testbed

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// InOwnNetwork runs the calling test again in a new network namespace that has only loopback, and reports whether
// this is that run. Beside an engine, Chromium aborts its requests each time a container comes or goes.
func InOwnNetwork(t *testing.T) bool {
	t.Helper()
	const marker = "SANDBOX_BROWSER_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	again := exec.CommandContext(t.Context(), "unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run", pattern)
	again.Env = append(os.Environ(), marker+"=1")
	output, err := again.CombinedOutput()
	t.Logf("in its own network:\n%s", regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAll(output, nil))
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("it did not pass there: %v", err)
	}
	return false
}
