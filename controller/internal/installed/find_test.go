package installed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func emptyMachine(t *testing.T, system, handler string) Machine {
	root := t.TempDir()
	env := map[string]string{
		"HOME": root + "/home", "PATH": root + "/bin",
		"LOCALAPPDATA": root + "/local", "ProgramFiles": root + "/programs", "ProgramFiles(x86)": root + "/x86",
	}
	return Machine{OS: system, Root: root, Getenv: func(name string) string { return env[name] }, DefaultHandler: func() string { return handler }}
}

func install(t *testing.T, m Machine, path, content string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(m.Root+path), 0o755)
	if err = errors.Join(err, os.WriteFile(m.Root+path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
}

func wantFound(t *testing.T, m Machine, path, writable string) {
	t.Helper()
	found, err := m.Find(false)
	if err != nil || found.Path != m.Root+path || strings.TrimPrefix(found.WritableDir, m.Root) != writable {
		t.Errorf("found %+v, %v; want %s, writing to %q", found, err, path, writable)
	}
}

func TestBrowsersAreFoundInOrderOnEachSystem(t *testing.T) {
	// From the last choice to the first: each one that is added must win.
	for system, paths := range map[string][]string{
		"linux": {
			"/home/.cache/ms-playwright/chromium-999/chrome-linux/chrome", "/home/.cache/ms-playwright/chromium-1200/chrome-linux64/chrome",
			"/bin/google-chrome-canary", "/usr/bin/chromium", "/opt/microsoft/msedge/msedge", "/bin/brave-browser", "/bin/google-chrome-stable",
		},
		"darwin": {
			"/Applications/Google Chrome Canary.app/Contents/MacOS/Google Chrome Canary", "/Applications/Chromium.app/Contents/MacOS/Chromium",
			"/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge", "/home/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
			"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		},
		"windows": {
			"/local/Google/Chrome SxS/Application/chrome.exe", "/local/Chromium/Application/chrome.exe", "/x86/Microsoft/Edge/Application/msedge.exe",
			"/local/BraveSoftware/Brave-Browser/Application/brave.exe", "/programs/Google/Chrome/Application/chrome.exe",
		},
	} {
		m := emptyMachine(t, system, "org.mozilla.firefox")
		for _, path := range paths {
			install(t, m, path, "")
			wantFound(t, m, path, "")
		}

		switch system {
		case "linux":
			install(t, m, "/home/.config/mimeapps.list", "[Added Associations]\nx-scheme-handler/http=chromium.desktop;\n"+
				"[Default Applications]\ntext/html=x.desktop\nx-scheme-handler/http=microsoft-edge.desktop\n")
			wantFound(t, m, "/opt/microsoft/msedge/msedge", "")
		case "darwin":
			m.DefaultHandler = func() string { return "com.google.chrome.canary" }
			wantFound(t, m, paths[0], "")
		case "windows":
			m.DefaultHandler = func() string { return "MSEdgeHTM" }
			wantFound(t, m, paths[2], "")
		}
	}
}

func TestAFailureListsThePlacesTried(t *testing.T) {
	_, err := emptyMachine(t, "linux", "").Find(false)
	for _, place := range []string{"google-chrome on PATH", "/opt/brave.com", ".local/share/flatpak/exports/bin", "/snap/bin/chromium", "ms-playwright"} {
		if err == nil || !strings.Contains(err.Error(), place) {
			t.Errorf("%q is missing from %v", place, err)
		}
	}
}

func TestAConfinedBrowserIsTheLastChoiceAndGetsADirectoryThatItCanWrite(t *testing.T) {
	m := emptyMachine(t, "linux", "")
	install(t, m, "/snap/bin/chromium", "")
	wantFound(t, m, "/snap/bin/chromium", "/home/snap/chromium/common")

	install(t, m, "/usr/bin/chromium-browser", "#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n")
	wantFound(t, m, "/usr/bin/chromium-browser", "/home/snap/chromium/common")

	const flatpak = "/home/.local/share/flatpak/exports/bin/com.google.Chrome"
	install(t, m, flatpak, "")
	wantFound(t, m, flatpak, "/home/.var/app/com.google.Chrome/data")

	install(t, m, "/bin/google-chrome-canary", "")
	wantFound(t, m, "/bin/google-chrome-canary", "")
}

func TestUnderUbuntusAppArmorTheSnapIsPreferredToADownload(t *testing.T) {
	const download, restriction = "/home/.cache/ms-playwright/chromium-1200/chrome-linux64/chrome", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	m := emptyMachine(t, "linux", "")
	install(t, m, download, "")
	install(t, m, restriction, "1\n")
	wantFound(t, m, download, "")

	install(t, m, "/snap/bin/chromium", "")
	wantFound(t, m, "/snap/bin/chromium", "/home/snap/chromium/common")
	if found, err := m.Find(true); err != nil || found.Path != m.Root+download {
		t.Errorf("with no sandbox, found %+v, %v", found, err)
	}

	install(t, m, restriction, "0\n")
	wantFound(t, m, download, "")
}
