package host

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// processStart fails for a process that has ended, even one that nobody has reaped.
func processStart(pid int) (string, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", err
	}
	// The fields follow the command's name, which may itself hold spaces and brackets.
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	// The first thread can be a zombie while others still hold the process's ports and files.
	if len(fields) <= startTime || fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1" {
		return "", os.ErrProcessDone
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // the time counts from boot
	return string(bytes.TrimSpace(boot)) + "/" + fields[startTime], nil
}

func processArguments(pid int) (string, bool) {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(arguments), true
}

// portHolder names the process that listens on a port, or is empty if it cannot be seen.
func portHolder(port int) string {
	const local, state, inode, listening = 1, 3, 9, "0A"
	sockets := map[string]bool{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			if f := strings.Fields(row); len(f) > inode && f[state] == listening && strings.HasSuffix(f[local], fmt.Sprintf(":%04X", port)) {
				sockets["socket:["+f[inode]+"]"] = true
			}
		}
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if socket, _ := os.Readlink(descriptor); sockets[socket] {
			process := filepath.Dir(filepath.Dir(descriptor))
			name, _ := os.ReadFile(filepath.Join(process, "comm"))
			return fmt.Sprintf("%q (process %s)", bytes.TrimSpace(name), filepath.Base(process))
		}
	}
	return ""
}
