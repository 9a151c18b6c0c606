//go:build unix

package client

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// startDetached shields the service from the terminal's SIGHUP and Ctrl-C. It also closes the descriptors that this command
// inherited, such as a script's lock or pipe, which the service would otherwise hold for as long as it ran.
func startDetached(_ string, prepare func() *exec.Cmd) (*exec.Cmd, error) {
	child := prepare()
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return child, child.Start()
}
