package flow

import (
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// Person is someone with an ordinary browser: a second real Chromium, which knows only the link.
type Person struct {
	Actor
	t *testing.T
}

// NewPerson starts that browser, in a sandbox of another owner. One beside the engine would drop its requests each
// time that a container's network interface appears.
func (r *Rig) NewPerson() Person {
	r.t.Helper()
	c := NewRig(r.t, r.config).Start(func(_ *config.Settings, sandbox *config.Sandbox) { sandbox.Browser.Headless = true })
	person := Person{c.Agent("person"), r.t}
	person.Do(action.Start{})
	return person
}

// Open opens a link in a new tab, and waits until the viewer shows these words.
func (p Person) Open(link, words string) {
	p.t.Helper()
	p.Do(action.Open{URL: link})
	p.Do(action.Wait{Text: words})
}

// ClickScreen clicks the middle of the page, once that has been laid out for the viewer.
func (p Person) ClickScreen() {
	p.t.Helper()
	p.Do(action.Wait{Fn: `(c => c.width === c.parentNode.clientWidth && c.height === c.parentNode.clientHeight)(document.querySelector("canvas"))`})
	p.Do(action.Click{Selector: "#screen canvas"})
}

// SignIn fills in the site's login form through the screen.
func (p Person) SignIn(site *Site) {
	p.t.Helper()
	siteSees := func(text string) {
		p.t.Helper()
		testbed.Eventually(p.t, "the login form reports "+text, func() bool { return site.Typed() == text })
	}
	p.ClickScreen()
	siteSees("selected")
	for _, key := range Password {
		p.Do(action.Press{Key: string(key)})
	}
	siteSees(Password)
	p.Do(action.Press{Key: "Enter"})
	siteSees("signed in")
}
