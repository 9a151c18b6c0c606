//go:build integration

package logins_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const hint = "use the login action with name"

func TestSigningIn(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o := newSite(t, "127.0.0.1"), newOwner(t, loopback, "")
	o.makeToken()
	o.add(t, "shop", canary, "--url", s.page("plain"))
	o.add(t, "both", canary+"\notpauth://totp/Shop:ada?secret="+totpSecret, "--url", s.page("name"))
	o.add(t, "wrong", "not-"+canary, "--url", s.URL)
	o.agent(t, "open", "about:blank")
	visit := func(t *testing.T, address string) string {
		s.takeTries()
		return o.agent(t, "navigate", address)
	}

	t.Run("one page", func(t *testing.T) {
		wantText(t, visit(t, s.page("plain")), hint)
		wantText(t, o.agent(t, "snapshot"), hint+" both or shop or wrong")
		wantText(t, o.agent(t, "login", "shop"), "username, password", s.URL+"/home")
		s.wantTries(t, canary)
		snapshot := o.agent(t, "snapshot")
		wantText(t, snapshot, "Signed in: true")
		wantNoText(t, snapshot, hint)
		wantText(t, string(must(os.ReadFile(o.vaultPath("../audit.jsonl")))), `"action":"login","name":"shop"`)
		o.agent(t, "evaluate", "--fn", "1") // The redirect left no page that saw the password.
	})
	t.Run("two pages and a code in boxes", func(t *testing.T) {
		wantText(t, visit(t, s.page("name")), hint)
		wantText(t, o.agent(t, "login", "both"), "username, password, code", "/home")
		tries := s.takeTries()
		if len(tries) != 2 || tries[0] != canary {
			t.Fatalf("the site was given %q", tries)
		}
		wantNoText(t, visit(t, s.page("say", "text", tries[1]))+o.pry(t), " "+tries[1], "="+tries[1])
	})
	t.Run("a closed shadow root with no form", func(t *testing.T) {
		visit(t, s.page("app"))
		o.agent(t, "login", "shop")
		s.wantTries(t, canary)
		wantText(t, o.pry(t), "Your orders")
	})
	t.Run("a frame in a page that keeps taking the focus", func(t *testing.T) {
		visit(t, s.elsewhere(s.page("frame", "src", s.page("plain"), "grab", "1")))
		wantText(t, o.agent(t, "snapshot"), hint)
		o.agent(t, "login", "shop")
		s.wantTries(t, canary)
		if holds(s.allLoot(), canary) {
			t.Error("the outer page got the password")
		}
	})
	t.Run("refs, which outlast the reload after a script", func(t *testing.T) {
		visit(t, s.page("odd"))
		o.agent(t, "evaluate", "--fn", "1")
		o.agentFails(t, "not a password field", "login", "shop", "--password-ref", o.ref(t, "Eins"))
		wantText(t, o.agent(t, "login", "shop", "--username-ref", o.ref(t, "Eins"), "--password-ref", o.ref(t, "Zwei"), "--submit-ref", o.ref(t, "Los")), "loaded afresh", "/home")
		s.wantTries(t, canary)
	})
	t.Run("what needs a person", func(t *testing.T) {
		visit(t, s.page("plain", "captcha", "1"))
		wantText(t, o.agentFails(t, "needs_person", "login", "shop"), "CAPTCHA", "handoff")
		s.wantTries(t)
		visit(t, s.page("plain", "then", "push"))
		wantText(t, o.agentFails(t, "needs_person", "login", "shop"), "Approve the sign-in", "handoff")
		visit(t, s.page("plain", "then", "boxes"))
		o.agentFails(t, "no TOTP secret", "login", "shop")
	})
	t.Run("a wrong password is tried once a call, and twice in all", func(t *testing.T) {
		visit(t, s.page("plain"))
		wantText(t, o.agentFails(t, "login_failed", "login", "wrong"), "The password [hidden] is not right.")
		s.wantTries(t, "not-"+canary)
		o.Run("service", "stop")
		visit(t, s.page("app", "alert", "1"))
		wantText(t, o.agentFails(t, "login_failed", "login", "wrong"), "No such luck")
		s.wantTries(t, "not-"+canary)
		o.Run("service", "stop")
		o.agentFails(t, "is not tried again", "login", "wrong")
		s.wantTries(t)
		if listed := o.agent(t, "login", "list"); strings.Count(listed, "locked=true") != 1 {
			t.Errorf("the list is:\n%s", listed)
		}
		o.agentFails(t, "only the operator", "login", "unlock", "wrong")
		o.Run("login", "unlock", "wrong")
		visit(t, s.page("app"))
		wantText(t, o.agentFails(t, "login_failed", "login", "wrong"), "That is not it")
	})
	t.Run("an attached browser is refused", func(t *testing.T) {
		o.Run("create-profile", "--name", "theirs", "--cdp-url", testbed.StartChromium(t).URL)
		wantNoText(t, o.agent(t, "--browser-profile", "theirs", "open", s.page("plain")), hint)
		o.agentFails(t, "only in a browser that we launched", "--browser-profile", "theirs", "login", "shop")
	})
}
