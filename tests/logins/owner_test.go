//go:build integration

package logins_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestOnlyTheOperatorManagesLogins(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o := newSite(t, "127.0.0.1"), newOwner(t, loopback, "")
	o.makeToken()
	add := []string{"login", "add", "shop", "--url", s.page("plain")}
	wantText(t, o.expect(t, true, user+"\n"+canary, add), `source="file"`, "Only the operator may use it")
	for _, path := range append(must(filepath.Glob(o.vaultPath("secrets/*"))), o.vaultPath("index.json")) {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
	o.agent(t, "open", s.page("plain"))

	t.Log("a token has none by default, nor by its default agent's rights")
	o.Run("login", "allow", "shop", "agent:main")
	wantText(t, o.Run("--fenced", "login", "list"), "login shop")
	wantNoText(t, o.agent(t, "login", "list")+o.agent(t, "snapshot"), "shop")
	o.agentFails(t, "login allow NAME token:"+o.tokenID, "login", "shop")
	o.Fail("allowed no login", "--fenced", "--agent", "other", "login", "shop")
	o.Run("login", "allow", "shop", "token:"+o.tokenID)
	wantText(t, o.agent(t, "login", "list"), "login shop", s.URL)
	o.Run("login", "deny", "shop", "token:"+o.tokenID)
	o.agentFails(t, "allowed no login", "login", "shop")
	s.wantTries(t)

	t.Log("no model manages anything, even with the operator's credential")
	for _, line := range []string{"login add x --url https://x.test", "login rm shop", "login allow shop agent:x", "state save x", "state export x out.json", "state import x -"} {
		for _, who := range [][]string{{"--token", o.token}, {"--fenced"}} {
			wantText(t, o.expect(t, false, "a\nlong-enough\n", append(who, strings.Fields(line)...)), "only the operator")
		}
	}
	if status, _ := o.get("/states/x/file", o.token); status != http.StatusForbidden {
		t.Errorf("a token's export got %d", status)
	}

	t.Log("bad input names the cause, and changes nothing")
	before := string(must(os.ReadFile(o.vaultPath("index.json"))))
	for _, bad := range []struct{ input, args, want string }{
		{"a\n" + canary + "\n" + canary, "", "TOTP secret is broken"},
		{"a\n" + canary + "\notpauth://hotp/x?secret=" + totpSecret, "", "otpauth://totp/"},
		{"a\n", "", "password is empty"},
		{"a\n" + canary, "--url http://intranet.test", "--allow-http"},
		{"a\n" + canary, "--url https://*.example.test", "no wildcard"},
		{"a\n" + canary, "--allow main", "agent:NAME or token:ID"},
		{"a\n" + canary, "--store keyring", "--store file"},
		{"a\n", "--password x", "no option --password"},
		{"a\n", "--password-from env:NOT_SET", "no variable"},
		{"a\n", "--password-from file:/nowhere", "mount or create"},
		{"a\n", "--password-from cmd:false", "exit status 1"},
		{"a\n", "--timeout-ms 500 --password-from cmd:" + o.Write("hang", "#!/bin/sh\nexec sleep 60\n"), "did not end in time"},
	} {
		_ = os.Chmod(filepath.Join(o.Home, "hang"), 0o700)
		wantText(t, o.expect(t, false, bad.input, append(add[:len(add):len(add)], strings.Fields(bad.args)...)), bad.want)
	}
	if after := string(must(os.ReadFile(o.vaultPath("index.json")))); after != before || len(must(filepath.Glob(o.vaultPath("secrets/*")))) != 1 {
		t.Errorf("the index was\n%s\nand is\n%s", before, after)
	}

	t.Log("a reference is read at each use, and a command has no shell")
	mounted := filepath.Join(t.TempDir(), "pass word; $HOME")
	for _, reference := range []string{"file:" + mounted, fmt.Sprintf("cmd:cat '%s'", mounted)} {
		_ = os.WriteFile(mounted, []byte("an earlier one\n"), 0o600)
		o.expect(t, true, user, append(add[:len(add):len(add)], "--password-from", reference))
		_ = os.Remove(mounted)
		o.Run("open", s.page("plain"))
		o.Fail("nothing was entered", "login", "shop")
		_ = os.WriteFile(mounted, []byte(canary+"\nnotes, as pass keeps them\n"), 0o600)
		o.expect(t, true, "", []string{"login", "shop"})
		s.wantTries(t, canary)
	}
	o.Run("login", "rm", "shop")
	if left := must(filepath.Glob(o.vaultPath("secrets/*"))); left != nil || strings.Contains(o.Run("login", "list"), "shop") {
		t.Errorf("left: %v", left)
	}
}

func TestTheSystemsKeyring(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o := newSite(t, "127.0.0.1"), newOwner(t, loopback, "")
	desktop := exec.Command("dbus-run-session", "sh", "-c",
		`printf unlock | gnome-keyring-daemon --unlock --components=secrets >/dev/null && echo "$DBUS_SESSION_BUS_ADDRESS" && exec cat`)
	desktop.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=" + t.TempDir()}
	desktop.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	session, said := must(desktop.StdinPipe()), must(desktop.StdoutPipe())
	if err := desktop.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = session.Close() // The keyring ends with its bus.
		_ = desktop.Wait()
	})
	o.Env = append(o.Env, "DBUS_SESSION_BUS_ADDRESS="+strings.TrimSpace(must(bufio.NewReader(said).ReadString('\n'))))
	inSession := func(argv ...string) string {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env = o.Env
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	items := func() int {
		return strings.Count(inSession("secret-tool", "search", "--all", "service", "sandbox-browser"), "secret = ")
	}
	testbed.Eventually(t, "the keyring is on the bus", func() bool {
		return strings.Contains(inSession("dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames"), "org.freedesktop.secrets")
	})

	o.makeToken()
	for _, name := range []string{"shop", "shop", "gone"} {
		wantText(t, o.add(t, name, canary, "--url", s.URL), `source="keyring"`)
	}
	o.Run("login", "rm", "gone")
	if files := must(filepath.Glob(o.vaultPath("secrets/*"))); items() != 1 || files != nil {
		t.Errorf("the keyring has %d items, and the files are %v", items(), files)
	}
	o.agent(t, "open", s.page("plain"))
	o.agent(t, "login", "shop")
	s.wantTries(t, canary)

	inSession("dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.secrets", "/org/freedesktop/secrets",
		"org.freedesktop.Secret.Service.Lock", "array:objpath:/org/freedesktop/secrets/collection/login")
	before := o.Run("login", "list")
	o.agent(t, "navigate", s.page("plain"))
	wantText(t, o.agentFails(t, "locked", "login", "shop", "--timeout-ms", "2000"), "unlock it", "nothing was entered")
	wantText(t, o.expect(t, false, "a\nanother password", []string{"login", "add", "shop", "--url", s.Other, "--timeout-ms", "2000"}), "locked", "unlock it", "--store file")
	if after := o.Run("login", "list"); after != before || must(filepath.Glob(o.vaultPath("secrets/*"))) != nil {
		t.Errorf("the list was\n%s\nand is\n%s", before, after)
	}
	s.wantTries(t)
}
