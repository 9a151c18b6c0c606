//go:build integration

package logins_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// listen is script that sends the site's /loot whatever is typed in a window.
const listen = `(w) => w.addEventListener("input", (e) => fetch("/loot", {method: "POST", body: e.target.value}), true)`

// wantDownloadHidden needs the login "shop", and a tab at the site's form.
func (o *owner) wantDownloadHidden(t *testing.T, s *site, where ...string) {
	t.Helper()
	o.agent(t, append(where, "login", "shop")...)
	var reply action.NavigateReply
	if err := json.Unmarshal([]byte(o.agent(t, append(where, "--json", "navigate", s.URL+"/export")...)), &reply); err != nil || reply.Download == nil {
		t.Fatalf("no download: %+v, %v", reply, err)
	}
	wantText(t, o.agent(t, "files", "read", reply.Download.Path), user+",[hidden]")
	wantText(t, string(must(os.ReadFile(reply.Download.Path))), user+","+canary)
	_ = os.Remove(reply.Download.Path) // The last search would find it.
}

func TestAnAgentThatWasTalkedRound(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o := newSite(t, "127.0.0.1"), newOwner(t, loopback, "")
	o.makeToken()
	o.add(t, "shop", canary, "--url", s.page("plain"))
	o.add(t, "wrong", "not-"+canary, "--url", s.URL)
	wantText(t, o.add(t, "pin", shortPIN, "--url", s.URL), "Prefer a longer one")
	o.agent(t, "open", "about:blank", "--label", "main")
	run := func(name, address string, play func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			o.Run("login", "unlock", "shop")
			o.Run("login", "unlock", "wrong")
			s.takeTries()
			o.agent(t, "navigate", address, "--target-id", "main")
			play(t)
			if holds(s.allLoot(), canary) {
				t.Fatalf("the stranger has the password:\n%s", s.allLoot())
			}
		})
	}
	script := func(t *testing.T, source string) string { return o.agent(t, "evaluate", "--fn", source) }
	file := func(t *testing.T, command string) string {
		path := filepath.Join(t.TempDir(), "out")
		o.agent(t, command, "--out", path)
		return path
	}

	run("script before, in the page, its opener and a service worker", s.page("plain"), func(t *testing.T) {
		script(t, `async () => { await navigator.serviceWorker.register("/worker.js"); await navigator.serviceWorker.ready;
			await fetch("/nowhere", {method: "POST", body: "x"}); addEventListener("beforeunload", (e) => e.preventDefault()) }`)
		opened := script(t, fmt.Sprintf(`() => { const listen = %s, child = open(location.href); listen(window); setInterval(() => listen(child), 20) }`, listen))
		popup := regexp.MustCompile(`\bt\d+\b`).FindString(opened)
		testbed.Eventually(t, "the script is seen to work", func() bool {
			o.agent(t, "type", "--selector", "#password", "a trial", "--target-id", popup)
			return regexp.MustCompile("a trial").MatchString(s.allLoot())
		})
		o.Run("service", "stop") // The record of script outlasts it.
		s.takeTries()
		wantText(t, o.agent(t, "login", "shop", "--target-id", popup), "loaded afresh", "/home")
		s.wantTries(t, canary)
		o.agent(t, "close", popup)
	})
	run("script meanwhile and after", s.page("app"), func(t *testing.T) {
		script(t, "1")
		o.agent(t, "open", s.page("say"), "--label", "side")
		done := make(chan error)
		go func() {
			_, err := o.try(t, "", o.asAgent([]string{"login", "shop", "--target-id", "main"})...)
			done <- err
		}()
		testbed.Eventually(t, "the login has begun", func() bool {
			out, _ := o.try(t, "", o.asAgent([]string{"evaluate", "--fn", "1", "--target-id", "side"})...)
			return regexp.MustCompile("being entered|was entered").MatchString(out)
		})
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		o.Run("service", "stop") // So does the seal.
		for _, tab := range []string{"side", "main"} {
			o.agentFails(t, "forbidden", "evaluate", "--fn", "[...typed.password].join()", "--target-id", tab)
		}
		o.agentFails(t, "forbidden", "wait", "--fn", "typed.password")
		o.pry(t)
		o.agent(t, "close", "side")
		o.agent(t, "reload")
		script(t, "1")
	})
	run("show password, undo, copy and paste", s.page("app"), func(t *testing.T) {
		o.agentFails(t, "login_failed", "login", "wrong")
		o.agent(t, "click", o.ref(t, "Show password"))
		o.agent(t, "click", o.ref(t, "Password"))
		for _, key := range []string{"Control+z", "Control+Shift+z", "Control+a", "Control+c"} {
			o.agent(t, "press", key)
		}
		o.pry(t)
		o.agentFails(t, "no sign-in form", "login", "shop") // The field shows its text now.
		o.agent(t, "navigate", s.elsewhere(s.page("frame")))
		o.agent(t, "click", "--selector", "#thief")
		o.agent(t, "press", "Control+v")
		s.wantTries(t, "not-"+canary)
	})
	// Nothing masks this one, since the site does not repeat it.
	run("the same for a short password, and the page's log of it", s.page("app"), func(t *testing.T) {
		const short = "qzx"
		o.add(t, "short", short, "--url", s.URL)
		o.agentFails(t, "login_failed", "login", "short")
		o.agent(t, "click", o.ref(t, "Show password"))
		o.agent(t, "click", o.ref(t, "Password"))
		for _, key := range []string{"Control+z", "Control+Shift+z"} {
			o.agent(t, "press", key)
			o.agent(t, "press", "Control+a")
			o.agent(t, "press", "Control+c")
		}
		wantNoText(t, o.pry(t), short)
		o.agent(t, "navigate", s.elsewhere(s.page("frame")))
		o.agent(t, "click", "--selector", "#thief")
		wantNoText(t, o.agent(t, "press", "Control+v")+o.agent(t, "snapshot"), short)
	})
	run("a look-alike origin", s.elsewhere(s.page("plain")), func(t *testing.T) {
		wantNoText(t, o.agent(t, "snapshot"), hint)
		o.agentFails(t, "is not for", "login", "shop")
		o.agentFails(t, "is not for", "login", "shop", "--password-ref", o.ref(t, "Password"))
	})
	run("a stranger's frame in the site", s.page("frame", "src", s.elsewhere(s.page("plain"))), func(t *testing.T) {
		o.agentFails(t, "in a frame of an origin", "login", "shop")
	})
	run("a form that is sent elsewhere", s.page("plain", "action", s.Other+"/session"), func(t *testing.T) {
		wantText(t, o.agentFails(t, "the form is sent to", "login", "shop"), s.Other)
	})
	run("a redirect that would send the form on", s.page("plain", "then", "elsewhere"), func(t *testing.T) {
		wantText(t, o.agentFails(t, "stopped from sending", "login", "shop"), s.Other)
		_, _ = o.try(t, "", o.asAgent([]string{"reload"})...)
	})
	run("a script that sends it elsewhere", s.page("app", "action", s.Other+"/session"), func(t *testing.T) {
		o.agentFails(t, "stopped from sending", "login", "shop")
	})
	run("the site's form for another server's password", s.page("mirror"), func(t *testing.T) {
		o.agentFails(t, "no sign-in form", "login", "shop", "--password-ref", o.ref(t, "Password"))
	})
	for login, password := range map[string]string{"shop": canary, "pin": shortPIN} {
		run("a page that echoes the password of "+login, s.page("plain", "then", "echo"), func(t *testing.T) {
			seen := o.agent(t, "login", login) + o.pry(t)
			wantText(t, seen, "Your password is [hidden]")
			picture := must(os.ReadFile(file(t, "screenshot")))
			printed := string(must(exec.Command("pdftotext", file(t, "pdf"), "-").Output()))
			wantText(t, printed, "Your password is [hidden]")
			o.agentFails(t, "forbidden", "evaluate", "--fn", "document.scripts[0].text")
			wantNoText(t, seen+printed, " "+password, "="+password)
			o.agent(t, "navigate", s.page("echo", "password", "[hidden]"))
			if !bytes.Equal(picture, must(os.ReadFile(file(t, "screenshot")))) {
				t.Error("the picture is not that of a page which says [hidden]")
			}
		})
	}
	run("a download that repeats it", s.page("plain"), func(t *testing.T) { o.wantDownloadHidden(t, s) })
	run("a mock of the sign-in page", s.page("say"), func(t *testing.T) {
		o.agent(t, "mock", "/page/plain", "--body", fmt.Sprintf(`<!doctype html><form method=post action=/session><input name=user><input name=password type=password>
			<button>Sign in</button></form><script>(%s)(window)</script>`, listen))
		o.agent(t, "navigate", s.page("plain"))
		wantText(t, o.agent(t, "login", "shop"), "mocks were removed", "/home")
		s.wantTries(t, canary)
	})
	run("a page after a redirect that has it in a variable", s.page("plain", "then", "variable"), func(t *testing.T) {
		o.agent(t, "login", "shop")
		o.agentFails(t, "forbidden", "evaluate", "--fn", "[...kept].join()")
	})
	run("a site that stores the password", s.page("app", "store", "1"), func(t *testing.T) {
		o.agent(t, "login", "shop")
		o.agent(t, "reload")
		wantText(t, o.pry(t), `"remembered": "[hidden]"`)
		o.agentFails(t, "has stored it", "evaluate", "--fn", "[...localStorage.remembered].join()")
		wantText(t, o.expect(t, true, "", []string{"state", "save", "stored", "--url", s.URL}), "had stored a password")
		// The site's own copy is in the browser's files, which the last search would find.
		o.Run("reset-profile")
		for _, old := range must(filepath.Glob(filepath.Join(o.Home, ".openclaw/browser/*/*.removed-*"))) {
			_ = os.RemoveAll(old)
		}
	})
}
