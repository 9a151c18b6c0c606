package chromium

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Before Chromium offers a link to another application, in a prompt that takes all input from the tab, it asks this
// program whether it handles such links itself. Told that it does, it drops the link. No flag or preference does that.
const handlerCheck = "xdg-settings"

// CanDropApplicationLinks reports whether [DropApplicationLinks] has an effect on this system.
const CanDropApplicationLinks = runtime.GOOS == "linux"

// The running program stands in for it, by a link: a script could not run from a sandbox's /tmp.
func init() {
	if len(os.Args) > 1 && filepath.Base(os.Args[0]) == handlerCheck {
		if len(os.Args) < 3 || os.Args[1] != "check" || os.Args[2] != "default-url-scheme-handler" {
			os.Exit(2)
		}
		fmt.Println("yes")
		os.Exit(0)
	}
}

// DropApplicationLinks returns an environment in which Chromium opens no other application, and does not ask to. It
// makes a folder in dir.
func DropApplicationLinks(dir string, env []string) ([]string, error) {
	if !CanDropApplicationLinks {
		return env, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "Programs")
	link := filepath.Join(dir, handlerCheck)
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Symlink(self, link)); err != nil {
		return nil, fmt.Errorf("keep the browser from opening other applications: %w", err)
	}
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	return append(env, "PATH="+strings.TrimSuffix(dir+":"+os.Getenv("PATH"), ":")), nil
}
