package openclaw

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

//go:embed plugin/index.js plugin/*.json plugin/skills
var embedded embed.FS

// ownDir holds all that is stored for the plugin.
func ownDir(dataDir string) string { return filepath.Join(dataDir, "openclaw") }

// build is a copy of this program with its plugin. The gateway runs the copy, because the original may be in a cache such
// as npx's, or be replaced by a release that the installed plugin does not fit.
type build struct {
	dir     string
	program string
}

func thisBuild(dataDir string) (build, error) {
	program, err := os.Executable()
	if err != nil {
		return build{}, err
	}
	content, err := os.ReadFile(program)
	sum := sha256.Sum256(content)
	return build{filepath.Join(ownDir(dataDir), "builds", fmt.Sprintf("%x", sum[:6])), program}, err
}

func (b build) command() string {
	if filepath.Ext(b.program) == ".exe" {
		return filepath.Join(b.dir, pluginID+".exe")
	}
	return filepath.Join(b.dir, pluginID)
}

func pluginDirOf(command string) string { return filepath.Join(filepath.Dir(command), "plugin") }

func pluginFiles() (map[string][]byte, error) {
	definition, err := json.Marshal(forOpenClaw(action.Definition()))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"definition.json": definition}
	return files, fs.WalkDir(embedded, "plugin", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[filepath.FromSlash(name[len("plugin/"):])], err = embedded.ReadFile(name)
		}
		return err
	})
}

// holdsPlugin reports whether dir has this release's plugin.
func holdsPlugin(dir string) bool {
	files, err := pluginFiles()
	for name, want := range files {
		if have, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(have, want) {
			return false
		}
	}
	return err == nil
}

func (b build) hasProgram() bool {
	_, err := exec.LookPath(b.command())
	return err == nil
}

func (b build) isWritten() bool { return b.hasProgram() && holdsPlugin(pluginDirOf(b.command())) }

func (b build) write() error {
	if b.isWritten() {
		return nil
	}
	// The image's builder comes along, so that an error can name one that exists.
	if setup, err := exec.LookPath(filepath.Join(filepath.Dir(b.program), pluginID+"-setup")); err == nil {
		if err := copyProgram(setup, filepath.Join(b.dir, filepath.Base(setup))); err != nil {
			return err
		}
	}
	if err := copyProgram(b.program, b.command()); err != nil {
		return err
	}
	files, err := pluginFiles()
	for name, content := range files {
		err = errors.Join(err, stored.Write(filepath.Join(pluginDirOf(b.command()), name), content))
	}
	return err
}

func copyProgram(from, to string) error {
	content, err := os.ReadFile(from)
	if err == nil {
		err = stored.Write(to, content)
	}
	if err == nil {
		err = os.Chmod(to, 0o700)
	}
	return err
}

// removeBuilds removes those that hold none of the commands. One that is in use may stay until next time.
func removeBuilds(dataDir string, commands ...string) {
	dir := filepath.Join(ownDir(dataDir), "builds")
	builds, _ := os.ReadDir(dir)
	for _, each := range builds {
		path := filepath.Join(dir, each.Name())
		if !slices.ContainsFunc(commands, func(command string) bool { return filepath.Dir(command) == path }) {
			_ = os.RemoveAll(path)
		}
	}
}
