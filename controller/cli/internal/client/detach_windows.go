package client

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// pathVariables may hold paths that are relative to the command's directory.
var pathVariables = []string{
	"OPENCLAW_HOME", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "OPENCLAW_INCLUDE_ROOTS", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "KUBECONFIG",
}

// startDetached parts the service from the command's console, job and directory. It runs in dir, because Windows lets
// nobody remove or rename a directory that a process is in.
func startDetached(dir string, prepare func() *exec.Cmd) (*exec.Cmd, error) {
	start := func(flags uint32) (*exec.Cmd, error) {
		child := prepare()
		child.Dir, child.Env = dir, withWholePaths(os.Environ())
		// With no console at all, each password manager that it runs would open a window.
		child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags | windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
		return child, child.Start()
	}
	// An agent's shell or an SSH session ends all that stay in its job. Some jobs let nothing out.
	child, err := start(windows.CREATE_BREAKAWAY_FROM_JOB)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return start(0)
	}
	return child, err
}

func withWholePaths(env []string) []string {
	for _, name := range pathVariables {
		if paths := filepath.SplitList(os.Getenv(name)); len(paths) > 0 {
			for i := range paths {
				paths[i] = wholePath(strings.TrimSpace(paths[i]))
			}
			env = append(env, name+"="+strings.Join(paths, ";"))
		}
	}
	return env
}
