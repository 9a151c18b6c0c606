package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// processStart fails for a process that has ended, even one that nobody has reaped.
func processStart(pid int) (string, error) {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", err
	}
	if info.Proc.P_stat == zombie {
		return "", os.ErrProcessDone
	}
	return fmt.Sprintf("%d.%06d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec), nil
}

func processArguments(pid int) (string, bool) {
	arguments, err := unix.SysctlRaw("kern.procargs2", pid)
	return string(arguments), err == nil
}

// portHolder names the process that listens on a port, or is empty if it cannot be seen.
func portHolder(port int) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", "-nP", fmt.Sprintf("-iTCP:%d", port), "-sTCP:LISTEN", "-Fpc").Output()
	// Each line is a field's letter and its value.
	if lines := strings.Split(string(out), "\n"); len(lines) > 2 {
		return fmt.Sprintf("%q (process %s)", strings.TrimPrefix(lines[1], "c"), strings.TrimPrefix(lines[0], "p"))
	}
	return ""
}
