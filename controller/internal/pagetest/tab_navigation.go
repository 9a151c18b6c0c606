package pagetest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("navigate follows redirects of every kind", func(t *testing.T, b *Browser) {
		end := b.Site.slowPage("<title>End</title>")
		byTimer := b.Site.Page(`<script>onload = () => setTimeout(() => location.replace("{{cross}}` + end + `"))</script>`)
		byMeta := b.Site.Page(`<meta http-equiv=refresh content="0;url=` + byTimer + `">`)
		byScript := b.Site.Page(`<script>location = "` + byMeta + `"</script>`)
		reply := Reply[*action.NavigateReply](t, b.Open(t, "about:blank"), action.Navigate{URL: b.Site.Main + b.Site.redirect(byScript)})
		mustEqual(t, "url", reply.URL, b.Site.Cross+end)
		mustEqual(t, "title", reply.Title, "End")
		mustEqual(t, "status", reply.Status, 200)
	})

	register("navigate waits for the load, and can add a snapshot", func(t *testing.T, b *Browser) {
		address := b.Site.Page(`<img src="` + b.Site.slowPage("") + `"><body onload="document.body.innerHTML='<button>Loaded</button>'">`)
		reply := Reply[*action.NavigateReply](t, b.Open(t, "about:blank"), action.Navigate{URL: b.Site.Main + address, Snapshot: true})
		if !strings.Contains(reply.Snapshot, `button "Loaded"`) {
			t.Fatalf("snapshot: %s", reply.Snapshot)
		}
	})

	register("a page that never finishes loading can be used", func(t *testing.T, b *Browser) {
		image, release := b.Site.held(t, nil, nil)
		tab := b.Open(t, "about:blank")
		mustNote(t, tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Page(`<p>here</p><img src="`+image+`">`)}), "still loading")
		tab.Expect(t, "document.body.innerText.trim()", "here")
		tab.Do(t, action.Wait{LoadState: "domcontentloaded"})
		tab.Within(500).FailWith(t, action.Wait{LoadState: "load"}, action.Timeout, "load")
		release()
		tab.Do(t, action.Wait{LoadState: "networkidle"})
		tab.Expect(t, "document.readyState", "complete")
	})

	register("a server that never answers leaves the tab usable", func(t *testing.T, b *Browser) {
		silent, _ := b.Site.held(t, nil, nil)
		tab := b.Open(t, "/plain.html")
		tab.Within(700).FailWith(t, action.Navigate{URL: b.Site.Cross + silent}, action.Timeout, "stopped")
		tab.Expect(t, "document.title", "Plain")
	})

	register("navigate tells an error status from a failure", func(t *testing.T, b *Browser) {
		status := func(code int, body string) string {
			return b.Site.Main + b.Site.Handle(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(code)
				_, _ = io.WriteString(w, body)
			})
		}
		tab := b.Open(t, "/plain.html")
		tab.FailWith(t, action.Navigate{URL: status(204, "")}, action.NavigationFailed, "stayed where it was")
		mustEqual(t, "status", Reply[*action.NavigateReply](t, tab, action.Navigate{URL: status(404, "no such page")}).Status, 404)
		mustEqual(t, "status with no body", Reply[*action.NavigateReply](t, tab, action.Navigate{URL: status(503, "")}).Status, 503)
		hangUp := b.Site.Main + b.Site.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		tab.FailWith(t, action.Navigate{URL: hangUp}, action.NavigationFailed, "net::ERR_")

		before := len(Reply[*action.TabsReply](t, tab, action.Tabs{}).Tabs)
		b.Tab("").FailWith(t, action.Open{URL: hangUp}, action.NavigationFailed)
		mustEqual(t, "tabs after a failed open", len(Reply[*action.TabsReply](t, tab, action.Tabs{}).Tabs), before)
	})

	register("a click reports the navigation that it started", func(t *testing.T, b *Browser) {
		end, answer := b.Site.slowPage("<title>End</title>"), b.Site.slowPage("{}")
		start := b.Site.Main + b.Site.Page(strings.ReplaceAll(`
			<a id=link href=END>link</a> <a id=cross href="{{cross}}END">cross</a>
			<form method=post action=END><button id=form>form</button></form>
			<button id=rewrite onclick="document.forms[0].submit(); history.replaceState(0, '', '?sent')">rewrite</button>
			<button id=timer onclick="setTimeout(() => location = 'END')">timer</button>
			<button id=fetch onclick="fetch('`+answer+`').then(r => r.json()).then(() => location = 'END')">fetch</button>`, "END", end))
		tab := b.Open(t, "about:blank")
		for _, id := range []string{"link", "cross", "form", "rewrite", "timer", "fetch"} {
			tab.Do(t, action.Navigate{URL: start})
			if reply := tab.Act(t, clickOn("#"+id)); !reply.Navigated || !strings.HasSuffix(reply.URL, end) {
				t.Fatalf("by %s: %+v", id, reply)
			}
			tab.Expect(t, "document.title + ' ' + document.readyState", "End complete")
		}
	})

	register("a click reports what follows an answer that came while a frame was busy", func(t *testing.T, b *Browser) {
		const spin = `const spin = ms => { for (const end = Date.now() + ms; Date.now() < end;); };`
		end := b.Site.Page("<title>End</title>")
		frame := b.Site.Page(`<script>` + spin + `onmessage = () => spin(450)</script>`)
		tab := b.OpenHTML(t, `<iframe src="{{cross}}`+frame+`"></iframe><button>go</button><script>`+spin+`
			const leave = () => { spin(800); location = '`+end+`' };
			document.querySelector('button').onpointerdown = () => frames[0].postMessage(0, '*');
			document.querySelector('button').onclick = () => fetch('`+b.Site.slowPage("{}")+`').then(r => r.json()).then(() => setTimeout(leave))</script>`)
		if reply := tab.Act(t, clickOn("button")); !reply.Navigated || !strings.HasSuffix(reply.URL, end) {
			t.Fatalf("%+v", reply)
		}
	})

	register("a click that leads nowhere says so at once", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<a id=empty href=/seen?empty>204</a> <a id=script href="javascript:void 0">js</a>
			<a id=prevented href=/plain.html onclick="return false">prevented</a>`)
		for _, id := range []string{"empty", "script", "prevented"} {
			result := tab.Do(t, clickOn("#"+id))
			if result.Reply.(*action.PageReply).Navigated || len(result.Notes) > 0 {
				t.Fatalf("%s: %s", id, result.Terminal())
			}
		}
		mustEqual(t, "seen", only(t, "request", b.Site.Seen()), "empty")
	})

	register("a page that may run no script answers at once", func(t *testing.T, b *Browser) {
		tab := b.Open(t, b.Site.Handle(writes("<a href=/plain.html>on</a>", "Content-Type", "text/html", "Content-Security-Policy", "sandbox")))
		mustEqual(t, "notes", len(tab.Do(t, action.Press{Key: "Tab"}).Notes), 0)
		mustEqual(t, "url", tab.Act(t, action.Press{Key: "Enter"}).URL, b.Site.Main+"/plain.html")
	})

	register("navigations within a document are reported", func(t *testing.T, b *Browser) {
		address := b.Site.Main + b.Site.Page(`<a id=hash href=#part>hash</a>
			<button id=push onclick="history.pushState(0, '', '?pushed')">push</button>
			<button id=back onclick="history.back()">back</button>`)
		tab := b.Open(t, address)
		mustEqual(t, "hash", tab.Act(t, clickOn("#hash")).URL, address+"#part")
		mustEqual(t, "push", tab.Act(t, clickOn("#push")).URL, address+"?pushed")
		mustEqual(t, "back", tab.Act(t, clickOn("#back")).URL, address+"#part")
		mustEqual(t, "navigate", tab.Act(t, action.Navigate{URL: address + "#other"}).URL, address+"#other")
	})

	register("going back and forward reaches a page that can be driven", func(t *testing.T, b *Browser) {
		first := b.Site.Main + b.Site.Page(`<button onclick="fetch('/seen?first')">first</button>`)
		tab := b.Open(t, first)
		tab.Do(t, action.Navigate{URL: b.Site.Cross + "/plain.html"})
		back := tab.Do(t, action.Evaluate{Fn: "history.back()"})
		mustEqual(t, "back", back.Reply.(*action.EvaluateReply).URL, first)
		tab.Do(t, action.Wait{LoadState: "load"})
		tab.Do(t, clickOn("button"))
		b.Site.AwaitSeen(t, "first")
		mustEqual(t, "forward", tab.Act(t, action.Evaluate{Fn: "history.forward()"}).URL, b.Site.Cross+"/plain.html")
		mustEqual(t, "reload", tab.Act(t, action.Evaluate{Fn: "location.reload()"}).Navigated, true)
	})

	register("a click waits for the frame that it navigates", func(t *testing.T, b *Browser) {
		end := b.Site.slowPage("<script>parent.postMessage(0, '*')</script>arrived")
		for _, origin := range []string{"{{main}}", "{{cross}}"} {
			tab := b.OpenHTML(t, `<a target=inner href="`+origin+end+`">go</a><iframe name=inner></iframe>`)
			mustEqual(t, "the tab navigated", tab.Act(t, clickOn("a")).Navigated, false)
			if text := Reply[*action.TextReply](t, tab, action.Text{}).Text; !strings.Contains(text, "arrived") {
				t.Fatalf("%s: %q", origin, text)
			}
		}
	})

	register("a click in a frame of another site reports what it set off", func(t *testing.T, b *Browser) {
		end := b.Site.Main + b.Site.slowPage("<title>End</title>")
		inner := b.Site.Page(`<button onclick="setTimeout(() => top.location = '` + end + `')">leave</button>`)
		tab := b.OpenHTML(t, `<iframe src="{{cross}}`+inner+`"></iframe>`)
		for ref, names := range Reply[*action.SnapshotReply](t, tab, action.Snapshot{Interactive: true}).Refs {
			if names.Name == "leave" {
				mustEqual(t, "url", tab.Act(t, action.Click{Ref: ref}).URL, end)
			}
		}
		tab.Expect(t, "document.title", "End")
	})

	register("a slow navigation is noted, and the next action waits for it", func(t *testing.T, b *Browser) {
		slow, release := b.Site.held(t, nil, writes("<title>Late</title>", "Content-Type", "text/html"))
		tab := b.Open(t, "/plain.html")
		mustNote(t, tab.Within(2000).Do(t, action.Evaluate{Fn: "location = '" + slow + "'"}), "waiting for its server")
		time.AfterFunc(lag, release)
		reply := Reply[*action.EvaluateReply](t, tab, action.Evaluate{Fn: "document.title"})
		mustEqual(t, "title", string(reply.Result), `"Late"`)
		mustEqual(t, "navigated", reply.Navigated, true)
	})
}
