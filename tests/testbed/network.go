package testbed

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// Chromium drops the connections that it is opening whenever its machine gains or loses an address, as the engine's
// namespace does all the time. So a browser that needs no engine runs in a namespace that has only loopback.

const ownNetworkMarker = "SANDBOX_BROWSER_TEST_OWN_NETWORK"

// againInOwnNetwork is the command that runs this test binary there.
func againInOwnNetwork(args ...string) *exec.Cmd {
	again := exec.Command("unshare", append([]string{"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0]}, args...)...)
	again.Env = append(os.Environ(), ownNetworkMarker+"=1")
	return again
}

// MoveToOwnNetwork is for the TestMain of a package that uses no engine. Without root it stays where it is.
func MoveToOwnNetwork() {
	if os.Getenv(ownNetworkMarker) == "" && os.Geteuid() == 0 {
		again := againInOwnNetwork(os.Args[1:]...)
		log.Fatal("running unshare: ", syscall.Exec(again.Path, again.Args, again.Env))
	}
}

// InOwnNetwork runs the calling test again in a namespace of its own, and reports whether this is that run.
func InOwnNetwork(t *testing.T) bool {
	t.Helper()
	RequireIntegrationTag(t)
	if os.Getenv(ownNetworkMarker) != "" {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	levels, depth := strings.Split(flag.Lookup("test.run").Value.String(), "/"), strings.Count(t.Name(), "/")+1
	if len(levels) > depth {
		pattern += "/" + strings.Join(levels[depth:], "/") // the subtests that were asked for
	}
	output, err := againInOwnNetwork("-test.v", "-test.timeout", flag.Lookup("test.timeout").Value.String(), "-test.run", pattern).CombinedOutput()
	t.Logf("in its own network:\n%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("it did not pass there: %v", err)
	}
	return false
}
