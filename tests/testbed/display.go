package testbed

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// StartDisplay starts an X server with a screen such as "1000x700", which ends with the test, and returns its DISPLAY.
func StartDisplay(t testing.TB, size string) string {
	t.Helper()
	// With no socket file, it cannot collide with a display outside this network namespace.
	xvfb := exec.Command("Xvfb", "-displayfd", "1", "-screen", "0", size+"x24", "-nolisten", "tcp", "-nolisten", "unix", "-noreset")
	announced, err := xvfb.StdoutPipe()
	if err == nil {
		err = xvfb.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = xvfb.Process.Signal(syscall.SIGTERM)
		_ = xvfb.Wait()
	})
	number, err := bufio.NewReader(announced).ReadString('\n')
	if err != nil {
		t.Fatal("Xvfb did not start: ", err)
	}
	return ":" + strings.TrimSpace(number)
}
