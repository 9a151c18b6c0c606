package imageinfo

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

const setupProgram = "sandbox-browser-setup"

// SetupCommand is what a person types to run the builder that was installed with this program.
func SetupCommand() string {
	self, err := os.Executable()
	if err != nil {
		return setupProgram
	}
	return setupCommandIn(filepath.Dir(self))
}

// setupCommandIn gives the whole path unless PATH leads straight to dir. A link or a launcher on PATH proves nothing:
// npx adds its own for the length of one run, and the person's shell does not have them.
func setupCommandIn(dir string) string {
	beside, err := exec.LookPath(filepath.Join(dir, setupProgram))
	if onPath, _ := exec.LookPath(setupProgram); err != nil || onPath == beside {
		return setupProgram
	}
	return shellWord(beside)
}

var plainPath = regexp.MustCompile(`^[\w./:@+~-]+$`)

func shellWord(path string) string {
	switch {
	case plainPath.MatchString(filepath.ToSlash(path)):
		return path
	case runtime.GOOS == "windows": // For PowerShell.
		return "& '" + strings.ReplaceAll(path, "'", "''") + "'"
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
