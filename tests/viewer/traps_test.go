//go:build integration && linux

package viewer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
)

func TestNothingTrapsThePerson(t *testing.T) {
	a, v := newAgent(t), newVisitor(t)
	s := a.site
	a.load(t)
	tab := v.open(t, a.view(), desktop, false)
	tab.sees("Watching the agent")
	tab.seesForm()
	tab.shoot("watching")
	// Each case has a handoff of its own, on a fresh form.
	run := func(name string, use func(*testing.T, *person)) {
		t.Run(name, func(t *testing.T) {
			p := tab.in(t)
			a.ask(t)
			defer func() {
				if evaluate[bool](p, `document.body.dataset.state === "you"`) {
					p.handBack()
				}
			}()
			p.hasControl()
			use(t, p)
		})
	}

	run("lists and pickers", func(t *testing.T, p *person) {
		p.sees(reason)
		p.shoot("control")
		p.click("country")
		p.sees("Nordic")
		p.shoot("list")
		p.press("Peru")
		s.await(t, "country=Peru")
		p.click("born")
		p.sees("Date of birth")
		p.shoot("picker")
		evaluate[any](p, `document.querySelector("#sheet input").value = "1990-02-03"`)
		evaluate[any](p, `document.querySelector("#sheet .primary").click()`) // Its own picker is open over the button.
		s.await(t, "born=1990-02-03")
	})

	run("files", func(t *testing.T, p *person) {
		dir := t.TempDir()
		for _, name := range []string{"Paß.txt", "b.txt"} {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte("holds "+name), 0o600))
		}
		picked := make(chan int, 1)
		p.onFileChooser(picked)
		p.click("papers")
		p.sees("asks for files")
		p.shoot("file")
		p.do("DOM.setFileInputFiles", params{"backendNodeId": <-picked, "files": []string{filepath.Join(dir, "Paß.txt"), filepath.Join(dir, "b.txt")}})
		s.await(t, "file=Paß.txt:holds Paß.txt")
		s.await(t, "file=b.txt:holds b.txt")
		p.click("statement")
		p.sees("The download stays in this browser")
		p.handBack()
		path := a.downloaded()
		if content, err := os.ReadFile(path); string(content) != "nothing is owed" {
			t.Errorf("the agent got %q, %v", content, err)
		}
	})

	run("a passkey is refused in so many words", func(t *testing.T, p *person) {
		p.click("passkey")
		s.await(t, "passkey=NotAllowedError")
		p.sees("Choose another way to sign in")
		p.shoot("notice")
		p.click("name")
		p.insert("still here")
		s.await(t, "name=still here")
	})

	run("a popup signs in with OpenID Connect", func(t *testing.T, p *person) {
		const password = "Größe 7 при"
		provider, err := apps.StartOIDC(t.Context(), apps.Options{}, s.URL+"/callback", password)
		must(t, err)
		t.Cleanup(provider.Stop)
		s.popup = provider.URL + "/auth?client_id=app&response_type=code&scope=openid"
		inPopup := "Typing goes to " + strings.TrimPrefix(provider.URL, "http://")
		p.click("popup")
		p.sees(inPopup)
		p.shoot("popup")
		// Another tab's title changes in the middle of the click.
		x, y := p.find("Close Sign-in")
		p.mouse("mousePressed", x, y, 1)
		s.retitle <- "One new message"
		p.sees("One new message")
		p.mouse("mouseReleased", x, y, 1)
		p.seesForm()
		p.hasControl()
		p.click("popup")
		p.sees(inPopup)
		p.insert(apps.OIDCUser)
		p.key("Tab", 0)
		p.paste(password)
		p.key("Enter", 0)
		p.until(`document.getElementById("target").innerText === "No field is selected" && !document.querySelector(".loading")`)
		p.key("Enter", 0) // Its page for consent has a button with autofocus.
		s.await(t, "message=has code: true")
		p.seesForm()
	})

	run("closing the last tab leaves the browser", func(t *testing.T, p *person) {
		// At once, so that the address is there before the new tab is.
		evaluate[any](p, fmt.Sprintf(`document.querySelector("#tab-list .icon").click();
			Object.assign(document.getElementById("address"), {value: %q}).dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}))`,
			strings.TrimPrefix(s.URL, "http://")+"/?typed"))
		s.await(t, "loaded")
		p.sees("/?typed")
		p.press("Back")
		p.until(`document.getElementById("host").innerText === "" && document.getElementById("tab-list").innerText.trim() === "New tab"`)
		p.press("site")
		p.insert("file:///etc/hostname")
		p.key("Enter", 0)
		p.sees("That is not a web address")
		p.handBack()
		a.do("open", s.URL)
		s.await(t, "loaded")
		p.seesForm()
	})

	run("a page that hangs can be reloaded", func(t *testing.T, p *person) {
		p.click("hang")
		p.sees("The page is not answering")
		p.shoot("hung")
		p.press("Reload the page")
		s.await(t, "loaded")
	})

	run("no dialog outlasts the hand-back, and a double click takes nothing back", func(t *testing.T, p *person) {
		p.click("prompt")
		p.sees("Your branch?")
		p.shoot("prompt")
		p.press("Cancel")
		s.await(t, "prompt=null")
		p.click("basic")
		p.sees("Sign in to localhost")
		p.shoot("login")
		p.press("Cancel")
		p.press("site")
		p.insert(s.URL)
		p.key("Enter", 0)
		s.await(t, "loaded")
		p.click("prompt")
		p.sees("Your branch?")
		x, y := p.find("Hand back")
		p.pressAt(x, y, 1)
		p.sees("Watching the agent")
		p.pressAt(x, y, 2)
		p.find("Take over")
		contains(t, a.do("snapshot"), "Insist", "A person has had control")
		p.sees("Watching the agent")
		s.await(t, "prompt=null")
	})

	run("nor does a page that keeps asking", func(t *testing.T, p *person) {
		p.click("insist")
		p.sees("Are you sure?")
		p.handBack()
		s.await(t, "loaded")
		contains(t, a.do("snapshot", "--target-id", a.handoff("--wait").TargetID), "Insist")
	})

	t.Run("a dialog from before the view does not hold the tab", func(t *testing.T) {
		tab.close()
		a.do("open", s.URL)
		s.await(t, "loaded")
		a.do("evaluate", "--fn", "prompt()")
		p := v.open(t, a.view(), desktop, false)
		p.press("Take over")
		p.press("Reload the page")
		s.await(t, "loaded")
		p.handBack()
	})
}
