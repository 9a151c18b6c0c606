// Package installed finds the Chromium-based browsers that are installed on this machine, and their data.
package installed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Machine is where browsers are looked for.
type Machine struct {
	// OS is a value of runtime.GOOS.
	OS     string
	Getenv func(string) string
	// Root is put before the system's fixed paths.
	Root string
	// DefaultHandler returns the name under which macOS or Windows records its default browser.
	DefaultHandler func() string
}

// Local is this machine.
func Local() Machine {
	return Machine{OS: runtime.GOOS, Getenv: os.Getenv, DefaultHandler: defaultHandler}
}

// Browser is a browser that can be launched.
type Browser struct {
	// Name is a brand such as "chrome", or "custom".
	Name string
	Path string
	// WritableDir is set for a snap or Flatpak, which may write only there.
	WritableDir string
}

// Named returns the browser at a path, or of that name on PATH.
func (m Machine) Named(path string) (Browser, error) {
	if app, ok := strings.CutSuffix(filepath.Base(path), ".app"); ok && m.OS == "darwin" {
		path = filepath.Join(path, "Contents", "MacOS", app)
	}
	found, err := exec.LookPath(path)
	if err != nil {
		return Browser{}, fmt.Errorf("%s is not a program that can be run: %w", path, errors.Unwrap(err))
	}
	return Browser{Name: "custom", Path: found, WritableDir: m.confinement(found)}, nil
}

// Find returns the system's default browser if it is based on Chromium, else the first of Chrome, Brave, Edge,
// Chromium and Canary. A snap or Flatpak is the last choice, because it cannot read a profile where OpenClaw keeps it.
// Only a download whose sandbox AppArmor would stop comes after those, unless that sandbox is not wanted.
func (m Machine) Find(noSandbox bool) (Browser, error) {
	var tried []string
	var confined, stopped []Browser
	for _, place := range m.places() {
		tried = append(tried, place.label)
		for _, path := range place.paths {
			if !m.isProgram(path) {
				continue
			}
			found := Browser{Name: place.brand, Path: path, WritableDir: m.confinement(path)}
			switch {
			case found.WritableDir != "":
				confined = append(confined, found)
			case place.downloaded && !noSandbox && m.AppArmorRestrictsNamespaces():
				stopped = append(stopped, found)
			default:
				return found, nil
			}
		}
	}
	if rest := slices.Concat(confined, stopped); len(rest) > 0 {
		return rest[0], nil
	}
	return Browser{}, errors.New("found no Chrome, Brave, Edge or Chromium. Tried: " + strings.Join(tried, ", "))
}

// place is where one brand may be, and how an error names it.
type place struct {
	brand, label string
	paths        []string
	// downloaded means that no package, and so no AppArmor profile, came with it.
	downloaded bool
}

// AppArmorRestrictsNamespaces reports whether only programs with a profile may make the user namespace that Chromium's
// sandbox needs, as on Ubuntu 23.10 and later.
func (m Machine) AppArmorRestrictsNamespaces() bool {
	return bytes.HasPrefix(head(m.Root+"/proc/sys/kernel/apparmor_restrict_unprivileged_userns"), []byte("1"))
}

func (m Machine) places() []place {
	var places []place
	for _, b := range m.preferred() {
		for _, command := range b.commands {
			if m.isLinux() {
				places = append(places, place{brand: b.name, label: command + " on PATH", paths: m.onPath(command)})
			}
		}
		for _, path := range m.fixedPaths(b) {
			places = append(places, place{brand: b.name, label: path, paths: []string{path}})
		}
	}
	return append(places, m.playwright())
}

func (m Machine) isLinux() bool { return m.OS != "darwin" && m.OS != "windows" }

func (m Machine) home() string { return cmp.Or(m.Getenv("HOME"), m.Getenv("USERPROFILE")) }

func (m Machine) xdg(variable, fallback string) string {
	return cmp.Or(m.Getenv(variable), filepath.Join(m.home(), fallback))
}

// onPath includes /usr/bin, which a service's PATH may lack.
func (m Machine) onPath(command string) []string {
	var paths []string
	for _, dir := range append(filepath.SplitList(m.Getenv("PATH")), m.Root+"/usr/bin") {
		paths = append(paths, filepath.Join(dir, command))
	}
	return paths
}

func (m Machine) fixedPaths(b brand) []string {
	var paths []string
	switch m.OS {
	case "darwin":
		for _, dir := range []string{m.Root + "/", m.home()} {
			paths = append(paths, filepath.Join(dir, "Applications", b.macApp+".app", "Contents", "MacOS", b.macApp))
		}
	case "windows":
		for _, variable := range []string{"LOCALAPPDATA", "ProgramFiles", "ProgramFiles(x86)"} {
			if dir := m.Getenv(variable); dir != "" {
				paths = append(paths, filepath.Join(dir, b.windowsDir, "Application", b.windowsExe))
			}
		}
	default:
		for _, path := range b.linux {
			paths = append(paths, m.Root+path)
		}
		if b.flatpak != "" {
			for _, dir := range []string{m.xdg("XDG_DATA_HOME", ".local/share"), m.Root + "/var/lib"} {
				paths = append(paths, filepath.Join(dir, flatpakExports, b.flatpak))
			}
		}
		if b.snap != "" {
			paths = append(paths, m.Root+"/snap/bin/"+b.snap)
		}
	}
	return paths
}

// playwright lists the builds in Playwright's cache, newest first.
func (m Machine) playwright() place {
	cache, program := m.xdg("XDG_CACHE_HOME", ".cache"), "chrome-linux*/chrome"
	switch m.OS {
	case "darwin":
		cache, program = filepath.Join(m.home(), "Library", "Caches"), "chrome-mac*/*.app/Contents/MacOS/*"
	case "windows":
		cache, program = m.Getenv("LOCALAPPDATA"), "chrome-win*/chrome.exe"
	}
	dir := cmp.Or(m.Getenv("PLAYWRIGHT_BROWSERS_PATH"), filepath.Join(cache, "ms-playwright"))
	builds, _ := filepath.Glob(filepath.Join(dir, "chromium-*")) // an odd directory name finds none
	slices.SortFunc(builds, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) })
	found := place{brand: "chromium", label: filepath.Join(dir, "chromium-*"), downloaded: true}
	for _, build := range builds {
		programs, _ := filepath.Glob(filepath.Join(build, program))
		found.paths = append(found.paths, programs...)
	}
	return found
}

// isProgram refuses a relative path, which would depend on the working directory.
func (m Machine) isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && (m.OS == "windows" || info.Mode()&0o111 != 0)
}

// preferred puts the system's default browser first.
func (m Machine) preferred() []brand {
	handler, best, longest := strings.ToLower(m.handler()), -1, 0
	for i, b := range brands {
		for _, part := range b.handlers {
			// Canary's names contain Chrome's, so the match that ends last wins.
			if at := strings.Index(handler, part); at >= 0 && at+len(part) > longest {
				best, longest = i, at+len(part)
			}
		}
	}
	var order []brand
	for i, b := range brands {
		if i == best {
			order = slices.Insert(order, 0, b)
		} else if !b.onlyAsDefault {
			order = append(order, b)
		}
	}
	return order
}

var (
	defaultApplication = regexp.MustCompile(`(?m)^\[Default Applications\][^\[]*?^x-scheme-handler/https?=([^;\n]+)`)
	snapCommand        = regexp.MustCompile(`(?:/snap/bin/|snap run )([a-z0-9-]+)`)
)

func (m Machine) handler() string {
	if !m.isLinux() {
		return m.DefaultHandler()
	}
	for _, dir := range []string{m.xdg("XDG_CONFIG_HOME", ".config"), m.Root + "/etc/xdg"} {
		if match := defaultApplication.FindSubmatch(head(filepath.Join(dir, "mimeapps.list"))); match != nil {
			return string(match[1])
		}
	}
	return ""
}

const flatpakExports = "flatpak/exports/bin"

// confinement returns the directory that a snap or Flatpak may write to, and "" for any other program.
func (m Machine) confinement(path string) string {
	if !m.isLinux() {
		return ""
	}
	link, _ := os.Readlink(path) // empty if it is not a link
	for _, name := range []string{path, link} {
		if strings.HasSuffix(filepath.Dir(name), flatpakExports) {
			return filepath.Join(m.home(), ".var", "app", filepath.Base(name), "data")
		}
	}
	clues := []byte(path + " " + link + " ")
	if script := head(path); bytes.HasPrefix(script, []byte("#!")) {
		clues = append(clues, script...) // Ubuntu's chromium-browser is a script that runs the snap
	}
	if match := snapCommand.FindSubmatch(clues); match != nil {
		return filepath.Join(m.home(), "snap", string(match[1]), "common")
	}
	return ""
}

// head returns the start of a file, or nothing if it cannot be read.
func head(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return content
}

// DataDirs lists the directories in which a person's own browsers keep their data, in the order of preference.
func (m Machine) DataDirs() []string {
	var dirs []string
	for _, b := range m.preferred() {
		switch m.OS {
		case "darwin":
			dirs = append(dirs, filepath.Join(m.home(), "Library", "Application Support", b.macData))
		case "windows":
			dirs = append(dirs, filepath.Join(m.Getenv("LOCALAPPDATA"), b.windowsDir, "User Data"))
		default:
			dirs = append(dirs, filepath.Join(m.xdg("XDG_CONFIG_HOME", ".config"), b.linuxData))
			if b.flatpak != "" {
				dirs = append(dirs, filepath.Join(m.home(), ".var", "app", b.flatpak, "config", b.linuxData))
			}
			if b.snap != "" {
				dirs = append(dirs,
					filepath.Join(m.home(), "snap", b.snap, "common", b.linuxData),
					filepath.Join(m.home(), "snap", b.snap, "current", ".config", b.linuxData))
			}
		}
	}
	return dirs
}
