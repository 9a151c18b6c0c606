//go:build integration

package logins_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const allKept = "kept: stored-token 86400000 1,2 buyer 0"

// signInAndKeep leaves a browser with a session, localStorage and IndexedDB.
func signInAndKeep(t *testing.T, o *owner, s *site, where ...string) {
	for _, args := range [][]string{{"open", s.page("plain")}, {"login", "shop"}, {"navigate", s.page("keep", "write", "1")}, {"wait", "--text", allKept}} {
		o.expect(t, true, "", append(args, where...))
	}
}

func wantSignedIn(t *testing.T, s *site, do func(args ...string) string) {
	t.Helper()
	do("open", s.page("keep"))
	do("wait", "--text", allKept)
	do("navigate", s.URL+"/home")
	wantText(t, do("text"), "Signed in: true")
}

func TestAStateCrossesToANodeAndToPlaywright(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o, laptop := newSite(t, "127.0.0.1"), newOwner(t, loopback, ""), newOwner(t, loopback, "")
	var invitation action.InviteReply
	o.JSON(&invitation, "nodes", "invite", "laptop")
	node := laptop.Command(t.Context(), "node", "--join", invitation.Code)
	node.Cancel = func() error { return node.Process.Signal(syscall.SIGTERM) }
	node.Stderr = must(os.Create(filepath.Join(laptop.Home, "node.log")))
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	testbed.Eventually(t, "the node has joined", func() bool { return strings.Contains(o.Run("nodes"), "openclaw") })
	o.makeToken()
	o.add(t, "shop", canary, "--url", s.URL)
	o.add(t, "wrong", "not-"+canary, "--url", s.URL)

	t.Log("the gateway's logins work on the node, and it counts their failures")
	o.agent(t, "--node", "laptop", "open", s.page("plain"))
	wantText(t, o.agent(t, "--node", "laptop", "snapshot"), hint)
	for _, want := range []string{"is not right", "is not right", "not tried again"} {
		o.agentFails(t, want, "--node", "laptop", "login", "wrong")
	}
	o.wantDownloadHidden(t, s, "--node", "laptop")
	signInAndKeep(t, o, s, "--node", "laptop")
	// The other site keeps a cookie of its own inside this one's pages, and another outside them.
	o.Run("--node", "laptop", "navigate", s.page("frame", "src", s.Other+"/chip"))
	o.Run("--node", "laptop", "cookies", "set", "unrelated", "1", "--url", s.Other)
	wantText(t, o.expect(t, true, "", []string{"--node", "laptop", "state", "save", "shop"}), "2 cookie(s), 1 key(s) of localStorage and 1 IndexedDB")

	t.Log("an agent loads what it was allowed, and is given none of it")
	o.agentFails(t, "allowed no state", "--target", "host", "state", "load", "shop")
	o.Run("state", "allow", "shop", "token:"+o.tokenID)
	onHost := func(args ...string) string { return o.agent(t, append(args, "--target", "host")...) }
	wantNoText(t, onHost("state", "list")+onHost("--json", "state", "load", "shop")+onHost("cookies"), "session-of-ada", "stored-token")
	wantSignedIn(t, s, onHost)
	onHost("navigate", s.page("frame", "src", s.Other+"/home"))
	wantText(t, onHost("snapshot"), "Partitioned: true")
	onHost("navigate", s.page("keep"))
	onHost("state", "load", "shop") // A page has the database open.

	t.Log("Playwright reads our file, and we read Playwright's")
	ours, theirs := filepath.Join(t.TempDir(), "ours.json"), filepath.Join(t.TempDir(), "theirs.json")
	o.Run("state", "export", "shop", ours)
	if mode := must(os.Stat(ours)).Mode(); mode != 0o600 {
		t.Errorf("the export has mode %v", mode)
	}
	out, err := exec.Command("node", "playwright.cjs", testbed.App(t, "node_modules/playwright-core"), must(exec.LookPath("chromium")), s.URL, ours, theirs).CombinedOutput()
	if wantText(t, string(out), allKept, "Signed in: true"); err != nil {
		t.Fatal(err)
	}
	wantText(t, o.expect(t, false, `{"cookies": 1}`, []string{"state", "import", "shop", "-"}), "not Playwright's")
	o.Run("state", "import", "back", theirs)
	o.Run("state", "rm", "shop")
	o.Run("--target", "host", "reset-profile")
	o.Run("--target", "host", "state", "load", "back")
	wantSignedIn(t, s, func(args ...string) string { return o.Run(append(args, "--target", "host")...) })
}

func TestSandboxesFromTheWarmPoolStartSignedIn(t *testing.T) {
	t.Parallel()
	bed := dockerbed.New(t)
	host := bed.Gateway(t)
	s := newSite(t, host)
	o := newOwner(t, fmt.Sprintf(`ssrfPolicy: {allowedHostnames: [%q]}`, host), fmt.Sprintf(
		`agents: {defaults: {sandbox: {scope: "session", browser: {enabled: true, warmPool: 1, image: %q, network: %q}}}},`, bed.Image, bed.Network))
	o.makeToken("--sandboxed", "--session", "first")
	o.add(t, "shop", canary, "--url", s.URL, "--allow-http")

	t.Log("a sandbox keeps the password from its agent")
	o.agent(t, "open", s.page("plain", "then", "echo"))
	o.agent(t, "evaluate", "--fn", "("+listen+")(window)")
	wantText(t, o.agent(t, "login", "shop"), "loaded afresh", "target=sandbox")
	o.agentFails(t, "forbidden", "evaluate", "--fn", "1")
	if wantText(t, o.pry(t), "[hidden]"); holds(s.allLoot(), canary) {
		t.Error("the script got the password")
	}

	signInAndKeep(t, o, s, "--target", "sandbox")
	o.Run("--target", "sandbox", "state", "save", "shop", "--allow", "agent:main")
	var warm string
	testbed.Eventually(t, "a sandbox is warm", func() bool {
		var list action.SandboxesReply
		o.JSON(&list, "sandbox", "list")
		for _, sandbox := range list.Sandboxes {
			if sandbox.State == "warm" {
				warm = sandbox.Name
			}
		}
		return warm != ""
	})
	var agents sync.WaitGroup
	var mu sync.Mutex
	var used string
	for _, session := range []string{"a", "b"} {
		agents.Go(func() {
			t.Run(session, func(t *testing.T) {
				do := func(args ...string) string {
					return o.expect(t, true, "", append(args, "--sandboxed", "--session", session))
				}
				do("state", "load", "shop")
				wantSignedIn(t, s, do)
				status := do("status")
				mu.Lock()
				defer mu.Unlock()
				used += status
			})
		})
	}
	agents.Wait()
	wantText(t, used, warm)
}
