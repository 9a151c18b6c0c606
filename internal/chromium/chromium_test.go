package chromium

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUsersFeaturesJoinOurs(t *testing.T) {
	args := Options{Extra: []string{"--disable-features=Theirs", "--lang=de", "--enable-features=Theirs"}}.Args()
	for flag, ours := range map[string]string{"--disable-features=": "Translate", "--enable-features=": quickScreenshots} {
		lists := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, flag) })
		if len(lists) != 1 || !strings.Contains(lists[0], ours+",") || !strings.HasSuffix(lists[0], ",Theirs") {
			t.Errorf("feature lists = %q, want one with ours and theirs", lists)
		}
	}
	if !slices.Contains(args, "--lang=de") {
		t.Errorf("--lang is missing from %q", args)
	}
}

func TestNoProxyFlagCanBeReplaced(t *testing.T) {
	for _, flag := range proxyFlags(netip.MustParseAddrPort("127.0.0.1:1")) {
		if flag != "--disable-quic" && CheckExtraArgs([]string{flag}) == nil {
			t.Errorf("a user may pass %s", flag)
		}
	}
}

func TestCheckExtraArgs(t *testing.T) {
	for _, arg := range []string{
		"--proxy-server=http://user:canary@proxy.test", "-no-proxy-server", " --proxy-pac-url=canary",
		"/Proxy-Server=canary", "--user-data-dir=canary", "--", "", "http://canary.test/",
	} {
		if err := CheckExtraArgs([]string{"--lang=de", arg}); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%q: error = %v, want a refusal without the value", arg, err)
		}
	}
	must(t, CheckExtraArgs([]string{"--lang=de", "--window-size=800,600", "--user-agent=--proxy-server"}))
}

func TestLockIsClearedOnlyWithoutALiveOwner(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	for name, tc := range map[string]struct {
		owner func(t *testing.T, dir string) string
		live  bool
	}{
		"another host": {owner: func(*testing.T, string) string { return "otherhost-99999" }},
		"no pid":       {owner: func(*testing.T, string) string { return "garbage" }},
		"reused pid":   {owner: func(*testing.T, string) string { return fmt.Sprint(host, "-", os.Getpid()) }},
		"socket answers after a rename": {live: true, owner: func(t *testing.T, dir string) string {
			socket := filepath.Join(dir, "s")
			listener, err := net.Listen("unix", socket)
			must(t, err)
			t.Cleanup(func() { listener.Close() })
			must(t, os.Symlink(socket, filepath.Join(dir, "SingletonSocket")))
			return "oldname-12"
		}},
		"process has the profile": {live: true, owner: func(t *testing.T, dir string) string {
			cmd := exec.Command("sh", "-c", "echo; read line", "--user-data-dir="+dir)
			stdin, err := cmd.StdinPipe()
			must(t, err)
			stdout, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			t.Cleanup(func() { stdin.Close(); _ = cmd.Wait() })
			_, err = stdout.Read(make([]byte, 1))
			must(t, err)
			return fmt.Sprint(host, "-", cmd.Process.Pid)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			lock := filepath.Join(dir, "SingletonLock")
			must(t, os.Symlink(tc.owner(t, dir), lock))
			cleared, err := ClearStaleLock(dir)
			_, inUse := errors.AsType[*InUseError](err)
			_, statErr := os.Lstat(lock)
			if cleared == tc.live || inUse != tc.live || (statErr == nil) != tc.live {
				t.Errorf("cleared = %v, error = %v, lock: %v", cleared, err, statErr)
			}
		})
	}
}

func TestPrepareProfileKeepsPreferencesAndForgetsTabs(t *testing.T) {
	dir := t.TempDir()
	must(t, PrepareProfile(dir))
	preferences, tabs := filepath.Join(dir, "Default", "Preferences"), filepath.Join(dir, "Default", "Sessions")
	must(t, os.WriteFile(preferences, []byte(`{"a":13370000000000001,"autofill":{"b":2,"credit_card_enabled":true}}`), 0o600))
	must(t, os.Mkdir(tabs, 0o700))
	must(t, PrepareProfile(dir))
	if got, _ := os.ReadFile(preferences); !strings.HasPrefix(string(got), `{"a":13370000000000001,"autofill":{"b":2,"credit_card_enabled":false,`) {
		t.Errorf("preferences = %q", got)
	}
	if _, err := os.Stat(tabs); err == nil {
		t.Error("the last tabs are still recorded")
	}
}
