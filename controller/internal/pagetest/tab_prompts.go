package pagetest

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// AwaitPrompt returns the message of the first prompt of a type that a result, or a later one of its tab, reports.
func AwaitPrompt(t testing.TB, tab *Tab, reply *action.PageReply, kind string) string {
	t.Helper()
	for giveUp := time.Now().Add(10 * time.Second); time.Now().Before(giveUp); reply = tab.Act(t, action.Text{}) {
		if i := slices.IndexFunc(reply.Prompts, func(d action.DialogInfo) bool { return d.Type == kind }); i >= 0 {
			return reply.Prompts[i].Message
		}
	}
	t.Fatalf("no result reported a prompt of the type %s", kind)
	return ""
}

const countingButton = `<script>clicks = 0</script><button id=count onclick="clicks++">Count</button>`

// takesInput gives a prompt, which opens a moment after its cause, the time to swallow a click.
func takesInput(t testing.TB, tab *Tab) {
	t.Helper()
	tab.Do(t, action.Wait{TimeMs: 700})
	tab.Eval(t, "clicks = 0")
	tab.Within(10_000).Do(t, clickOn("#count"))
	tab.Expect(t, "clicks", "1")
}

func init() {
	register("a link for another application is reported and leaves the tab usable", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, countingButton+`<a href="tel:+15550100">Call</a>`)
		mustEqual(t, "address", only(t, "prompt", tab.Act(t, clickOn("a")).Prompts).Message, "tel:+15550100")
		takesInput(t, tab)
		mustEqual(t, "listed", only(t, "dialog", tab.Act(t, action.Dialogs{}).BrowserState.Dialogs.Recent).Type, "application")
	})

	registerPage("a redirect or a frame opens no other application", func(t *testing.T, b *Browser) {
		away := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "editor://signed-in", http.StatusFound)
		})
		tab := b.OpenHTML(t, countingButton+`<a href=`+away+`>Return</a>
			<p onclick="document.body.append(Object.assign(document.createElement('iframe'), {src: 'meeting://join'}))">Join</p>`)
		for selector, address := range map[string]string{"a": "editor://signed-in", "p": "meeting://join"} {
			mustEqual(t, "address", strings.TrimSuffix(AwaitPrompt(t, tab, tab.Act(t, clickOn(selector)), "application"), "/"), address)
			takesInput(t, tab)
		}
	})

	registerPage("printing is declined and reported", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="print()">Print</button><script>onafterprint = () => document.title = 'after'</script>`)
		result := tab.Do(t, clickOn("button"))
		mustSay(t, result, "asked to print")
		tab.Expect(t, "document.title", "after")
	})

	registerPage("a blocked popup is reported with its address", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="window.open('/plain.html?first'); window.second = window.open('/plain.html?second')">Open</button>`)
		reply := tab.Act(t, clickOn("button"))
		b.Adopt(t, only(t, "new tab", reply.NewTabs).TargetID)
		tab.Expect(t, "second", "null")
		mustEqual(t, "address", only(t, "prompt", reply.Prompts).Message, b.Site.Main+"/plain.html?second")
	})

	registerPage("a slow request is never taken for a prompt", func(t *testing.T, b *Browser) {
		for _, setUp := range []string{
			"document.open(), document.write('<p>Rewritten'), document.close()",
			"document.querySelector('iframe').focus()",
			"document.querySelector('select').focus(), document.querySelector('select').showPicker()",
		} {
			slow, release := heldRoute(b.Site)
			tab := b.OpenHTML(t, `<p>Text</p><iframe sandbox srcdoc=inert></iframe><select><option>a<option>b</select>`)
			tab.Do(t, clickOn("p"))
			reply := tab.Act(t, action.Evaluate{Fn: setUp + "; void (window.answered = fetch('" + slow + "').then(answer => answer.status))"})
			close(release)
			mustEqual(t, "prompts after "+setUp, len(reply.Prompts), 0)
			tab.Expect(t, "answered", "200")
		}
	})

	registerPage("a frame or a fetch that asks for authentication leaves the tab usable", func(t *testing.T, b *Browser) {
		private := b.Site.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
		})
		for _, asking := range []string{`document.body.append(Object.assign(document.createElement('iframe'), {src: '` + private + `'}))`, `fetch('` + private + `')`} {
			tab := b.OpenHTML(t, countingButton+`<p onclick="`+asking+`">Load</p>`)
			mustEqual(t, "origin", AwaitPrompt(t, tab, tab.Act(t, clickOn("p")), "authentication"), b.Site.Main)
			takesInput(t, tab)
			tab.Expect(t, "fetch('"+private+"').then(answer => answer.status)", "401")
		}
	})
}
