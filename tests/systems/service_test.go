//go:build systems

package systems_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func (u *user) servicePID() int {
	u.t.Helper()
	return must(strconv.Atoi(u.find(`"pid": (\d+)`, string(must(os.ReadFile(u.path(".openclaw/sandbox-browser/service.json")))))))
}

func (u *user) killService() {
	u.t.Helper()
	service := must(os.FindProcess(u.servicePID()))
	defer service.Release() //nolint:errcheck // Only frees a handle.
	if err := service.Kill(); err != nil {
		u.t.Fatal(err)
	}
	eventually(u.t, "the service has ended", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", gatewayPort+2))
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}

func TestCommandsShareOneServiceAndReplaceOneThatWasKilled(t *testing.T) {
	u := newUser(t, "")
	var commands sync.WaitGroup
	for i := range 4 {
		commands.Go(func() {
			if _, err := u.try("create-profile", "--name", fmt.Sprint("made-", i)); err != nil {
				t.Error(err)
			}
		})
	}
	commands.Wait()
	if starts := strings.Count(u.run("service", "logs"), `"serving"`); starts != 1 {
		t.Errorf("%d services started", starts)
	}
	u.fail("already runs", "serve")
	u.killService()
	if profiles := u.run("profiles"); strings.Count(profiles, "made-") != 4 {
		t.Errorf("want four new profiles in:\n%s", profiles)
	}
	u.find("has stopped", u.run("service", "stop"))
	u.find("No service", u.run("service", "stop"))

	taken := must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", gatewayPort+2)))
	defer taken.Close()
	u.fail("gateway.port", "profiles")
}

func TestSettingsApplyAsEditorsWriteThem(t *testing.T) {
	u := newUser(t, "")
	u.run("profiles")
	u.write(".openclaw/more settings/work.json5", "\ufeff{\r\n// Notepad's\r\nwork: {cdpPort: 21050}}\r\n")
	u.write(".openclaw/sandbox-browser.json5", asPowerShellWrites(fmt.Sprintf(
		`{service: {files: {dir: %q}}, browser: {profiles: {$include: %q}}}`, u.path("files"), filepath.Join("more settings", "work.json5"))))
	u.find("work", u.run("profiles"))
	u.find("Zoë Example", u.run("config", "check"))

	u.configure("browser: {headless: 3}")
	u.fail("browser.headless", "profiles")
	if err := os.Remove(u.path(".openclaw/sandbox-browser.json5")); err != nil {
		t.Fatal(err)
	}
	u.run("config", "init")
	u.run("config", "check")
}

func TestATokenWorksUntilItIsRevoked(t *testing.T) {
	u := newUser(t, "")
	token := u.field("token", "token", "create", "--session", "agent:main:chat")
	holder := u.as(t, "SANDBOX_BROWSER_TOKEN="+token, fmt.Sprint("SANDBOX_BROWSER_URL=http://127.0.0.1:", gatewayPort+2))
	kept := holder.run("files", "put", u.write("a.txt", report))
	if got := string(must(os.ReadFile(kept))); got != report {
		t.Errorf("%s holds %q", kept, got)
	}
	holder.fail("operator", "token", "list")
	u.run("token", "revoke", u.find(`(?m)^([0-9a-f]{20}):`, u.run("token", "list")))
	u.run("service", "stop")
	u.run("profiles")
	holder.fail("revoked", "profiles")
}

func TestTheAuditLogRotatesWhileItIsFollowed(t *testing.T) {
	u := newUser(t, `service: {files: {dir: "HOME/files"}, audit: {path: "HOME/audit.jsonl", maxSize: 1024}}`)
	u.run("--session", "first", "profiles")
	printed := must(os.Create(u.path("followed.txt")))
	defer printed.Close()
	follower := u.command(t.Context(), "log", "--follow")
	follower.Stdout = printed
	if err := follower.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = follower.Wait() }) // The end of the test kills it.
	for session, i := "first", 0; i < 16; i++ {
		eventually(t, "the follower shows "+session, func() bool { return strings.Contains(string(must(os.ReadFile(printed.Name()))), session) })
		session = fmt.Sprintf("%s-%d-", strings.Repeat("s", 100), i)
		u.run("--session", session, "profiles")
	}
	if older := string(must(os.ReadFile(u.path("audit.jsonl.1")))); strings.Contains(older, "first") {
		t.Errorf("the log did not rotate twice:\n%s", older)
	}
}
