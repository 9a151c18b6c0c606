package pagetest

import (
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func init() {
	register("a tab is found by label, short name, id and prefix", func(t *testing.T, b *Browser) {
		opened := Reply[*action.OpenReply](t, b.Tab(""), action.Open{URL: b.Site.Main + "/plain.html", Label: "docs"})
		b.Adopt(t, opened.TargetID)
		mustEqual(t, "title", opened.Title, "Plain")
		mustEqual(t, "suggested", opened.SuggestedTargetID, "docs")
		other := b.OpenHTML(t, "<title>Other</title>")
		b.Tab("").Expect(t, "document.title", "Other")
		for _, name := range []string{"docs", opened.TabID, opened.TargetID, strings.ToLower(opened.TargetID[:12]), ""} {
			b.Tab(name).Expect(t, "document.title", "Plain")
		}
		other.Do(t, action.Focus{})
		b.Tab("").Expect(t, "document.title = 'Renamed'", "Renamed")
		testbed.Eventually(t, "the new title is listed", func() bool {
			listed, _ := b.Listed(t, other.ID)
			return listed.Title == "Renamed" && listed.Current
		})

		b.Tab("").FailWith(t, action.Open{URL: "about:blank", Label: "docs"}, action.Conflict, opened.TabID)
		b.Tab("").FailWith(t, action.Open{URL: "about:blank", Label: "t7"}, action.InvalidRequest)
		b.Tab("docs").FailWith(t, action.Close{TargetIDMode: "raw"}, action.NotFound)
		b.Tab("").Do(t, action.Close{})
		other.FailWith(t, action.Focus{}, action.NotFound, "docs")
		b.Tab("").Expect(t, "document.title", "Plain")
	})

	register("tabs are addressed by position", func(t *testing.T, b *Browser) {
		at := func(p action.TabAction) *action.TabActionReply { return Reply[*action.TabActionReply](t, b.Tab(""), p) }
		b.Open(t, "/plain.html")
		added := at(action.TabAction{Action: "new"}).Tab
		b.Adopt(t, added.TargetID)
		last := len(at(action.TabAction{Action: "list"}).Tabs) - 1
		mustEqual(t, "label", at(action.TabAction{Action: "label", Index: &last, Label: "last"}).Tab.Label, "last")
		mustEqual(t, "selected", at(action.TabAction{Action: "select", Index: &last}).TargetID, added.TargetID)
		mustEqual(t, "closed", at(action.TabAction{Action: "close", Index: &last}).TargetID, added.TargetID)
		b.Tab("").FailWith(t, action.TabAction{Action: "close", Index: &last}, action.NotFound)
	})

	register("a tab that a page opens is reported, and can be driven", func(t *testing.T, b *Browser) {
		popup := b.Site.slowPage("<title>Popup</title><script>console.log('early')</script><button onclick='window.close()'>close</button>")
		tab := b.OpenHTML(t, `<a id=blank target=_blank href="{{cross}}`+popup+`">blank</a> <a id=plain href=`+popup+`>plain</a>
			<button id=open onclick="window.open('`+popup+`')">open</button>`)
		for _, click := range []action.Click{clickOn("#blank"), {Selector: "#plain", Button: "middle"}, clickOn("#open")} {
			opened := only(t, "new tab", tab.Act(t, click).NewTabs)
			if !strings.HasSuffix(opened.URL, popup) {
				t.Fatalf("%+v opened %+v", click, opened)
			}
			child := b.Adopt(t, opened.TargetID)
			child.Expect(t, "document.title", "Popup")
			mustEqual(t, "its console", only(t, "message", Reply[*action.ConsoleReply](t, child, action.Console{}).Messages).Text, "early")
			if click.Selector == "#open" {
				mustEqual(t, "the click reported the close", child.Act(t, clickOn("button")).TabClosed, true)
				_, listed := b.Listed(t, child.ID)
				mustEqual(t, "listed", listed, false)
			}
		}
	})

	register("every kind of worker starts in a driven tab", func(t *testing.T, b *Browser) {
		script := func(source string) string { return b.Site.Handle(writes(source, "Content-Type", "text/javascript")) }
		tab := b.Open(t, "/plain.html")
		tab.Expect(t, `new Promise(done => new SharedWorker("`+script("onconnect = e => e.ports[0].postMessage('shared')")+`").port.onmessage = e => done(e.data))`, "shared")
		if tab.Eval(t, "isSecureContext") == "true" {
			tab.Do(t, action.Evaluate{Fn: `window.registered = await navigator.serviceWorker.register("` + script("fetch('/seen?service')") + `/worker.js"); 0`})
			b.Site.AwaitSeen(t, "service")
			tab.Expect(t, "registered.unregister()", "true")
		}
	})

	register("a background tab runs its timers and frames", func(t *testing.T, b *Browser) {
		behind := b.Open(t, "/plain.html")
		b.Open(t, "/plain.html").Do(t, action.Focus{})
		behind.Expect(t, "new Promise(done => requestAnimationFrame(() => done(document.visibilityState + ' ' + document.hasFocus())))", "visible true")
	})

	register("a hung tab holds up no other, and can be left or closed", func(t *testing.T, b *Browser) {
		address := b.Site.Cross + b.Site.Page(`<button onclick="navigator.sendBeacon('/seen', 'hung'); for (;;);">hang</button>`)
		healthy, hung := b.Open(t, "/plain.html"), b.Open(t, address)
		hang := func() {
			hung.Do(t, action.Hover{Selector: "button"})
			hung.Within(2000).FailWith(t, clickOn("button"), action.Timeout, "may have run")
		}
		hang()
		healthy.Expect(t, "document.title", "Plain")
		_, listed := b.Listed(t, hung.ID)
		mustEqual(t, "listed", listed, true)
		hung.Do(t, action.Navigate{URL: address + "?again"})
		hang()
		mustEqual(t, "closed", hung.Act(t, action.Close{}).TabClosed, true)
	})

	register("a waiting tab does not hold up its own actions", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="this.textContent = 'Saved'">Save</button>`)
		waited := make(chan error)
		go func() {
			_, err := tab.Try(t, action.Wait{Text: "Saved"})
			waited <- err
		}()
		tab.Do(t, action.Wait{TimeMs: 50})
		tab.Do(t, clickOn("button"))
		if err := <-waited; err != nil {
			t.Fatal(err)
		}
	})
}
