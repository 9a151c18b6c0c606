package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
)

const (
	portFile = "DevToolsActivePort"
	// Chrome ignores debugging flags for its default data directory, so only this switch opens a person's own browser.
	turnOnDebugging = "in that browser (Chrome 144 or later), open chrome://inspect/#remote-debugging, or the same at brave:// or edge://, and turn remote debugging on"
)

// session is a person's running browser, as its port file describes it.
type session struct {
	dir  string
	port int
	path string
}

func (s session) url() string { return "ws://" + loopback(s.port) + s.path }

func sessionDirs(machine installed.Machine, p profile) []string {
	if p.UserDataDir != "" {
		return []string{p.UserDataDir}
	}
	return machine.DataDirs()
}

// findSession returns the first browser that has debugging on. It raises no prompt.
func findSession(ctx context.Context, machine installed.Machine, p profile) (session, *fault) {
	dirs := sessionDirs(machine, p)
	present := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !isDir(dir) })
	if len(present) == 0 {
		return session{}, &fault{action.NotRunning, "found no browser's data in " + strings.Join(dirs, ", "), userDataDirFix(p)}
	}
	var unusable *fault
	for _, dir := range present {
		s, err := readPortFile(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			unusable = &fault{action.NotRunning, err.Error(), "start the browser again as this user; then, " + turnOnDebugging}
		case isListening(ctx, "tcp", loopback(s.port)):
			return s, nil
		default:
			unusable = staleSession(s)
		}
	}
	if unusable != nil {
		return session{}, unusable
	}
	if p.UserDataDir != "" && isFile(filepath.Join(p.UserDataDir, "Preferences")) {
		return session{}, &fault{action.NotRunning, p.UserDataDir + " is one profile's folder, not the browser's data directory", userDataDirFix(p)}
	}
	return session{}, &fault{
		action.NotRunning,
		fmt.Sprintf("remote debugging is off: there is no %s in %s", portFile, strings.Join(present, ", ")),
		"start your browser yourself, which is never done for you; " + turnOnDebugging,
	}
}

func userDataDirFix(p profile) string {
	return "set " + p.key("userDataDir") + ` (with driver: "existing-session") to the parent of the Profile Path that chrome://version shows`
}

func staleSession(s session) *fault {
	return &fault{
		action.NotRunning,
		fmt.Sprintf("%s is stale: the browser that wrote it no longer listens on port %d", filepath.Join(s.dir, portFile), s.port),
		"start that browser yourself; if it is running, " + turnOnDebugging,
	}
}

func readPortFile(dir string) (session, error) {
	file := filepath.Join(dir, portFile)
	content, err := os.ReadFile(file)
	if err != nil {
		return session{}, err
	}
	if lines := strings.Fields(string(content)); len(lines) == 2 && strings.HasPrefix(lines[1], "/") {
		if port, err := strconv.ParseUint(lines[0], 10, 16); err == nil && port != 0 {
			return session{dir: dir, port: int(port), path: lines[1]}, nil
		}
	}
	return session{}, fmt.Errorf("%s does not hold a port and a path", file)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
