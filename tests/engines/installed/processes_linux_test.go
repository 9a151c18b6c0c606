//go:build integration && engines

package installed_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The machine sees a sandbox's processes, so these checks ask its kernel and not the engine.

// read gives nothing for a process that has ended.
func read(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}

// chromiums returns the folder in /proc of each process of a type. The main process has none.
func chromiums(t *testing.T, kind string) []string {
	t.Helper()
	all, err := filepath.Glob("/proc/[0-9]*")
	must(t, err)
	pattern := regexp.MustCompile(`^/usr/lib/chromium/chromium[ \x00](?:.*--type=([\w-]+))?`)
	found := slices.DeleteFunc(all, func(process string) bool {
		match := pattern.FindStringSubmatch(read(process, "cmdline"))
		return match == nil || match[1] != kind
	})
	if len(found) == 0 {
		t.Fatalf("Chromium has no process of the type %q", kind)
	}
	return found
}

// ownProfile is where the advice of a failed start puts our AppArmor profile.
const ownProfile = "/etc/apparmor.d/sandbox-browser"

// underAppArmor is false for a rootless engine, since only root can load a profile.
func underAppArmor() bool {
	return os.Geteuid() == 0 && read("/sys/module/apparmor/parameters/enabled") == "Y\n"
}

func checkChromiumsSandbox(t *testing.T) {
	// The container has one filter and one PID namespace, and Chromium's own sandbox adds to both. The first renderer is
	// asked, since a later one may be starting.
	renderer := slices.MinFunc(chromiums(t, "renderer"), func(a, b string) int { return len(a) - len(b) })
	status := read(renderer, "status")
	for _, line := range []string{`Seccomp_filters:\s+[2-9]`, `NSpid:(\s+\d+){3,}`, `NoNewPrivs:\s+1`, `CapEff:\s+0+`} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(status) {
			t.Errorf("no line matches %s in:\n%s", line, status)
		}
	}
	if underAppArmor() {
		profile := read(renderer, "attr/apparmor/current")
		t.Log("the renderer's AppArmor profile is", profile)
		// Under crun, ours is stacked on one that restricts nothing.
		if !regexp.MustCompile(`\(enforce\)|//&sandbox-browser \(mixed\)`).MatchString(profile) {
			t.Error("that profile is not enforced")
		}
	}
}

func checkChromiumsNetwork(t *testing.T) {
	if links := read(chromiums(t, "")[0], "net/dev"); strings.Contains(links, " eth0:") || !strings.Contains(links, " veth0:") {
		t.Errorf("Chromium is not in a network of its own:\n%s", links)
	}
}
