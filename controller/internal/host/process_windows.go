package host

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// detached lets the browser outlive the service and its console.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// terminate is kill: Windows has no gentler signal for a process with no console.
func terminate(pid int) error { return kill(pid) }

// kill ends the browser, whose job object takes its children along.
func kill(pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // Only frees a handle.
	return process.Kill()
}

// processStart fails for a process that has ended.
func processStart(pid int) (string, error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return "", err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // Only frees a handle.
	if event, _ := windows.WaitForSingleObject(handle, 0); event == windows.WAIT_OBJECT_0 {
		return "", os.ErrProcessDone
	}
	var created, exited, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(handle, &created, &exited, &kernel, &user); err != nil {
		return "", err
	}
	return strconv.FormatInt(created.Nanoseconds(), 10), nil
}

func processArguments(int) (string, bool) { return "", false }

// portHolder names the process that listens on a port, or is empty if it cannot be seen.
func portHolder(port int) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "netstat", "-ano", "-p", "TCP").Output()
	const local, remote, pid = 1, 2, 4
	for row := range strings.Lines(string(out)) {
		if f := strings.Fields(row); len(f) > pid && strings.HasSuffix(f[local], ":"+strconv.Itoa(port)) && strings.HasSuffix(f[remote], ":0") {
			return "process " + f[pid]
		}
	}
	return ""
}
