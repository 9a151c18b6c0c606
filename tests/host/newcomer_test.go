//go:build integration

package host_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// newcomer is an ordinary user with no settings file and no Docker.
func newcomer(t *testing.T) *testbed.User {
	u := testbed.NewUser(t, "{}")
	u.Env = append(u.Env, "DOCKER_HOST=unix://"+filepath.Join(u.Home, "no-engine.sock"))
	err := os.RemoveAll(filepath.Join(u.Home, ".openclaw"))
	if os.Geteuid() == 0 {
		// The checkout may be closed to other users, so a copy of the binary stands in.
		const nobody = 65534
		binary := u.Write("sandbox-browser", string(must(os.ReadFile(testbed.Binary(t, "sandbox-browser")))))
		err = errors.Join(err, os.Chmod(binary, 0o755), os.Chmod(filepath.Dir(u.Home), 0o755), os.Chown(u.Home, nobody, nobody))
		u.Prefix = []string{"sh", "-c", fmt.Sprintf(`shift; exec setpriv --reuid %d --regid %[1]d --clear-groups "$0" "$@"`, nobody), binary}
	}
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestANewcomerGetsABrowserWithItsSandboxOn(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	var route action.Route
	if u.JSON(&route, "open", "about:blank"); route != (action.Route{Target: action.Host, Profile: "openclaw"}) {
		t.Errorf("served by %+v", route)
	}
	s := status(u)
	if !s.PageReady || s.NoSandbox || *s.CDPPort != u.Port+11 || *s.UserDataDir != filepath.Join(u.Home, ".openclaw/browser/openclaw/user-data") {
		t.Errorf("status: %s", u.Run("status"))
	}
	if _, err := os.Stat(filepath.Join(u.Home, ".openclaw", "openclaw.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("openclaw.json was written: %v", err)
	}

	// Their own server is refused, and the line in the error lets it in.
	url := strings.Replace(startShop(t), "127.0.0.1", "localhost", 1)
	advice := regexp.MustCompile(`browser: \{.*\}`).FindString(u.Fail("allowedHostnames", "open", url))
	// The default folder for files is the machine's, and may be another account's by now.
	mended := fmt.Sprintf("{%s, service: {files: {dir: %q}}}", advice, filepath.Join(u.Home, "files"))
	if err := os.WriteFile(filepath.Join(u.Home, ".openclaw", "sandbox-browser.json5"), []byte(mended), 0o644); err != nil {
		t.Fatal(err)
	}
	wantTitle(t, u, url, "visitor")
	wantText(t, u.Run("snapshot"), `button "Buy"`)
	wantText(t, u.Run("doctor", "--deep"), "pass  Chromium sandbox: on", "pass  Page")

	renderers := 0
	for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
		arguments, _ := os.ReadFile(dir + "/cmdline")
		state, _ := os.ReadFile(dir + "/status")
		if !strings.Contains(string(arguments), "--type=renderer") || !strings.Contains(string(arguments), *s.UserDataDir) {
			continue
		}
		if regexp.MustCompile(`(?s)NSpid:\t\d+\t\d+.*Seccomp:\t2`).Match(state) {
			renderers++
		}
	}
	if renderers == 0 {
		t.Error("no renderer has a PID namespace of its own and a seccomp filter")
	}
}

func TestConfigCheckAndInit(t *testing.T) {
	t.Parallel()
	sample := string(must(os.ReadFile(filepath.Join(testbed.Root(t), "controller/config/testdata/everything.json5"))))
	u := testbed.NewUser(t, sample)
	clean := u.Run("config", "check")
	wantText(t, clean, "wss://browser.example?token=***", "172.21.0.1/32")
	u.WriteSettings("\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"))
	if saved := u.Run("config", "check"); saved != clean {
		t.Errorf("with a BOM and CRLF:\n%s\nwithout:\n%s", saved, clean)
	}

	var list action.ProfilesReply
	u.JSON(&list, "--target", "host", "profiles")
	var got []string
	for _, p := range list.Profiles {
		got = append(got, fmt.Sprint(p.Name, " ", p.Driver, " ", p.Color, " ", p.IsRemote))
	}
	wantText(t, strings.Join(got, "\n"), "brave existing-session #FB542B false", "cloud openclaw #FF4500 true", "scratch openclaw #336699 false")
	if shown := string(must(json.Marshal(list))); strings.Contains(shown+clean, "not-a-real-key") {
		t.Errorf("the token shows in %s", shown)
	}

	u.WriteSettings(settings("hedless: true"))
	wantText(t, string(must(u.Command(t.Context(), "config", "check").CombinedOutput())), `browser.hedless`, `"headless"`)
	wantText(t, u.Run("doctor"), "warn  Settings")
	u.WriteSettings(`{browser: {profiles: {work: {cdpPort: "x"}}}}`)
	for _, command := range [][]string{{"config", "check"}, {"doctor"}} {
		wantText(t, u.Fail("exit status 1", command...), "openclaw.json: browser.profiles.work.cdpPort: must be a whole number")
	}

	u.WriteSettings("{}")
	u.Run("service", "stop")
	u.Fail("already exists", "config", "init")
	if err := os.Remove(filepath.Join(u.Home, ".openclaw", "sandbox-browser.json5")); err != nil {
		t.Fatal(err)
	}
	wantText(t, u.Run("config", "init"), "sandbox-browser.json5")
	u.Run("config", "check")
}
