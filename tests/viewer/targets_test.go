//go:build integration && linux

package viewer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// signIn is what must hold on every target. tests/sandbox has the same of a sandbox, headed and headless.
func signIn(t *testing.T, a *agent, v visitor) {
	s := a.site
	a.load(t)
	a.do("evaluate", "--fn", `addEventListener("input", (e) => { localStorage.loot = [...e.target.value].join("-") }, true)`)
	p := v.open(t, a.view(), desktop, false)
	p.seesForm()

	t.Log("The viewer follows the agent from tab to tab.")
	a.do("open", s.URL+"/?second")
	p.sees("/?second")
	a.do("focus", "t1")
	p.until(`document.getElementById("path").innerText === ""`)

	a.handoff("--reason", reason)
	p.hasControl()
	for _, refused := range []string{"snapshot", "screenshot", "tabs"} {
		a.Fail("a person has control", append(a.flags, refused)...)
	}
	p.click("password")
	p.insert("x")
	p.press("Reload the page")
	s.await(t, "loaded")
	s.await(t, "loaded")
	p.hasControl()
	p.click("country")
	p.press("Norway")
	s.await(t, "country=Norway")

	picked, file := make(chan int, 1), filepath.Join(t.TempDir(), "card.txt")
	must(t, os.WriteFile(file, []byte("4711"), 0o600))
	p.onFileChooser(picked)
	p.click("papers")
	p.sees("asks for files")
	p.do("DOM.setFileInputFiles", params{"backendNodeId": <-picked, "files": []string{file}})
	s.await(t, "file=card.txt:4711")

	p.click("name")
	p.insert("Zoë")
	p.key("Tab", 0)
	p.paste("при canary")
	p.key("Enter", 0)
	s.await(t, "login=Zoë:при canary")
	p.sees("/login")
	p.handBack()
	if reply := a.handoff("--wait"); reply.Control != action.ControlAgent || reply.URL != s.URL+"/login" {
		t.Errorf("the reply is %+v", reply)
	}
	contains(t, a.do("snapshot"), "Signed in with [hidden]")
	a.Fail("the script did not run", append(a.flags, "evaluate", "--fn", "1")...)
	a.do("close", "t2")
	a.load(t)
	if seen := a.do("evaluate", "--fn", "localStorage.loot ?? 'no loot'") + a.do("requests") + a.do("console"); !strings.Contains(seen, "no loot") || strings.Contains(seen, "canary") {
		t.Errorf("the agent saw:\n%s", seen)
	}
}

func TestOnEveryTarget(t *testing.T) {
	v := newVisitor(t)
	t.Run("a host browser with a window", func(t *testing.T) {
		d := startDisplay(t)
		a := &agent{User: testbed.NewUser(t, fmt.Sprintf(hostSettings, false, "")), site: newSite(t), flags: []string{"--target", "host"}}
		a.Env = append(a.Env, "DISPLAY="+d.name)
		signIn(t, a, v)
	})
	t.Run("a node, with a token", func(t *testing.T) {
		gateway := &agent{User: testbed.NewUser(t, "{browser: {enabled: false}}"), site: newSite(t)}
		machine := testbed.NewUser(t, fmt.Sprintf(hostSettings, true, ""))
		var invite action.InviteReply
		gateway.JSON(&invite, "nodes", "invite", "laptop")
		node := machine.Command(context.Background(), "node", "--join", invite.Code)
		must(t, node.Start())
		t.Cleanup(func() {
			_ = node.Process.Signal(syscall.SIGTERM)
			_ = node.Wait()
		})
		testbed.Eventually(t, "the node is online", func() bool { return strings.Contains(gateway.Run("nodes"), "online") })
		var token struct{ ID, Token string }
		gateway.JSON(&token, "token", "create")
		gateway.flags = []string{"--token", token.Token, "--node", "laptop"}
		signIn(t, gateway, v)

		p := v.open(t, gateway.view(), desktop, true)
		p.seesForm()
		gateway.Run("token", "revoke", token.ID)
		p.sees("This view has ended")
	})
}
