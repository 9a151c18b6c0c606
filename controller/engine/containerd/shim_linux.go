package containerd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// shimPoll is how often a shim is looked for while containerd undoes a create. No event tells of that.
const shimPoll = 20 * time.Millisecond

// deleteUnfinishedTask is deleteTask for a container whose creator may have died in mid-call. containerd then either
// finishes the task, or undoes it, or drops the shim that it has just started and leaves it running.
func (d *daemon) deleteUnfinishedTask(ctx context.Context, id string) error {
	for {
		if err := ignoreNotFound(d.deleteTask(ctx, id, 0)); err != nil {
			return err
		}
		pid, dropped := findShim(d.settings.Namespace, id)
		if pid == 0 {
			return nil
		}
		if dropped {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
		select {
		case <-time.After(shimPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// findShim returns the process ID of a container's shim, or 0. A shim works in its bundle, which containerd deletes
// once it has no more use for the shim.
func findShim(namespace, id string) (pid int, dropped bool) {
	arguments := strings.Join([]string{"", "-namespace", namespace, "-id", id, ""}, "\x00")
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		content, _ := os.ReadFile(filepath.Join(process, "cmdline")) // It may have just ended.
		program, _, _ := strings.Cut(string(content), "\x00")
		if strings.HasPrefix(filepath.Base(program), "containerd-shim") && strings.Contains(string(content), arguments) {
			pid, _ = strconv.Atoi(filepath.Base(process))
			bundle, _ := os.Readlink(filepath.Join(process, "cwd"))
			return pid, strings.HasSuffix(bundle, " (deleted)")
		}
	}
	return 0, false
}
