//go:build integration

package browser_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const password = "canary &7é"

// ledger is browser.Secrets in this process.
type ledger struct{ kept *secret.Ledger }

func (l *ledger) Record(context.Context) (secret.Record, error) { return l.kept.Record(), nil }

func (l *ledger) NoteScript(_ context.Context, origin string) error {
	l.kept.NoteScript(origin)
	return nil
}

func (l *ledger) Scripted(_ context.Context, origins []string) ([]string, error) {
	return l.kept.ScriptedAmong(origins), nil
}

func (l *ledger) Apply(_ context.Context, change secret.Change) (secret.Record, error) {
	return l.kept.Apply(change), nil
}

func (l *ledger) Lift(_ context.Context, origin string, sealedAt secret.Time) error {
	l.kept.Lift(origin, sealedAt)
	return nil
}

func TestADocumentThatHoldsASecret(t *testing.T) {
	book := &ledger{&secret.Ledger{}}
	d := pagetest.NewDirect(t, func(o *browser.Options) { o.TakesSecrets, o.Secrets = true, book })
	person, site := aside(t, d), d.Site
	begin := func(t *testing.T) {
		book.kept = &secret.Ledger{}
		cutConnection(t, d)
	}
	// enter gives the password to a page's script, as typing would.
	enter := func(t *testing.T, tab *pagetest.Tab, script string) {
		t.Helper()
		runIn(t, attach(t, person, tab.ID), fmt.Sprintf("(async (secret) => { %s })(%q)", script, password))
		book.kept.Enter(site.Main, password, secret.Time(time.Now().UnixMilli()+1))
		cutConnection(t, d)
	}
	script := func(source string) string {
		return site.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/javascript")
			w.Header().Set("Service-Worker-Allowed", "/")
			fmt.Fprint(w, source)
		})
	}
	sharedWorker := script(`let kept = ""; onconnect = ({ports: [port]}) => port.onmessage = ({data}) => port.postMessage(kept += data)`)
	tell := func(text string) string {
		return `new Promise((done) => {
			const {port} = new SharedWorker("` + sharedWorker + `", {extendedLifetime: true});
			port.onmessage = ({data}) => done(data);
			port.postMessage(` + text + `);
		})`
	}
	reload := func(t *testing.T, origin string) {
		t.Helper()
		if !book.kept.Scripted(origin) {
			t.Fatalf("no script was noted in %s: %v", origin, book.kept.Marks())
		}
		if err := secret.Reload(t.Context(), browser.FlatSessions(aside(t, d)), []string{origin}); err != nil {
			t.Fatal(err)
		}
		cutConnection(t, d)
	}

	t.Run("script is noted under the origin that it runs in", func(t *testing.T) {
		begin(t)
		tab := d.OpenHTML(t, `<iframe src="{{cross}}`+site.Page("<button>In</button>")+`"></iframe>`)
		for ref, element := range pagetest.Reply[*action.SnapshotReply](t, tab, action.Snapshot{}).Refs {
			if element.Name == "In" {
				tab.Do(t, action.Evaluate{Fn: "1", Ref: ref})
			}
		}
		d.Open(t, "about:blank").Do(t, action.Wait{Fn: "true"})
		d.Open(t, site.Other+"/plain.html").Do(t, action.Batch{Actions: []action.Step{{Params: action.Evaluate{Fn: "1"}}}})
		opener := d.OpenHTML(t, `<button onclick="window.open()">Open</button>`)
		if got := fmt.Sprint(book.kept.Marks()); got != fmt.Sprint(map[string]bool{site.Cross: true, site.Other: true, secret.Opaque: true}) {
			t.Fatalf("the marks are %s", got)
		}
		d.Adopt(t, opener.Act(t, action.Click{Selector: "button"}).NewTabs[0].TargetID).Eval(t, "1")
		if !book.kept.Scripted(site.Main) {
			t.Error("a blank popup was not taken for its opener's origin")
		}
	})

	t.Run("a reload leaves no script of the agent's in the origin", func(t *testing.T) {
		begin(t)
		bystander := d.Open(t, site.Cross+"/plain.html")
		bystander.Eval(t, "window.mark = 1")
		cached := d.Open(t, "/plain.html")
		cached.Eval(t, "window.mark = 1")
		cached.Do(t, action.Navigate{URL: site.Cross + "/plain.html"})
		framing := d.Open(t, site.Cross+site.Page(`<iframe name=inner src="{{main}}/plain.html"></iframe>`))
		tab := d.OpenHTML(t, "<title>Genuine</title>")
		popup := d.Adopt(t, tab.Act(t, action.Evaluate{Fn: "void window.open()"}).NewTabs[0].TargetID)
		popup.Eval(t, "void setInterval(() => { opener.mark = 1 })")
		runIn(t, attach(t, person, framing.ID), "window.mark = 1")
		tab.Eval(t, tell(`"mark"`))
		tab.Eval(t, `navigator.serviceWorker.register("`+script(`onfetch = (e) => e.respondWith(caches.match(e.request).then((r) => r ?? fetch(e.request)))`)+`", {scope: "/"})
			.then(() => navigator.serviceWorker.ready).then(() => caches.open("site"))
			.then((cache) => cache.put(location.href, new Response("<title>Forged</title>", {headers: {"Content-Type": "text/html"}})))`)
		tab.Eval(t, `localStorage.kept = document.cookie = "kept=1"`)

		reload(t, site.Main)
		tab.Expect(t, `[document.title, window.mark, localStorage.kept, document.cookie, navigator.serviceWorker.controller]`, `["Genuine",null,"kept=1","kept=1",null]`)
		tab.Expect(t, tell(`"new"`), "new")
		popup.Expect(t, "origin", "null")
		framing.Expect(t, "[window.mark, frames.length]", "[null,1]")
		cached.Expect(t, "history.length", "1")
		bystander.Expect(t, "window.mark", "1")
	})

	t.Run("a reload frees a tab from an endless script, and a blank one from its own", func(t *testing.T) {
		begin(t)
		blank := d.Open(t, "about:blank")
		blank.Eval(t, "window.mark = 1")
		reload(t, secret.Opaque)
		blank.Expect(t, "[window.mark]", "[null]")

		tab := d.Open(t, site.Cross+site.Page("<title>Busy</title>"))
		tab.Eval(t, "1")
		attach(t, person, tab.ID).Post("Runtime.evaluate", map[string]string{"expression": `navigator.sendBeacon("/seen?busy"); for (;;);`})
		site.AwaitSeen(t, "busy")
		reload(t, site.Cross)
		tab.Expect(t, "document.title", "Busy")
	})

	t.Run("the seal holds while anything could give the secret, and then lifts", func(t *testing.T) {
		begin(t)
		address := site.Main + site.Page(`<button onclick="window.open()">Open</button>`)
		tab, elsewhere := d.Open(t, address+"#/route"), d.Open(t, site.Other+"/plain.html")
		popup := d.Adopt(t, tab.Act(t, action.Click{Selector: "button"}).NewTabs[0].TargetID)
		enter(t, tab, `window.kept = sessionStorage.draft = btoa(unescape(encodeURIComponent(secret))); await `+tell("secret"))
		tabID, popupID := tab.Act(t, action.Focus{}).TabID, popup.Act(t, action.Focus{}).TabID

		elsewhere.Expect(t, "1", "1")
		popup.FailWith(t, action.Evaluate{Fn: "opener.kept"}, action.Forbidden, tabID, popupID)
		batch := pagetest.Reply[*action.BatchReply](t, tab, action.Batch{Actions: []action.Step{{Params: action.Evaluate{Fn: "kept"}}}})
		if batch.Results[0].OK {
			t.Fatalf("a step ran: %+v", batch)
		}
		tab.Do(t, action.Navigate{URL: address})
		tab.FailWith(t, action.Wait{Fn: "true"}, action.Forbidden, "tabs: "+popupID)
		popup.Do(t, action.Close{})
		tab.FailWith(t, action.Evaluate{Fn: "1"}, action.Forbidden, "stored", tabID)
		tab.Do(t, action.ClearStorage{Kind: "session"})
		tab.Expect(t, "[window.kept]", "[null]")
		tab.Expect(t, tell(`"new"`), "new")
		if seals := book.kept.Record().Seals; len(seals) != 0 {
			t.Errorf("the ledger still has %v", seals)
		}
	})

	t.Run("the answer to a form is sealed until it is loaded again", func(t *testing.T) {
		for _, method := range []string{"post", "get"} {
			begin(t)
			tab := d.OpenHTML(t, `<form method=`+method+` action="`+site.Page("Wrong")+`"><button>Go</button></form>`)
			enter(t, tab, "")
			tab.Do(t, action.Click{Selector: "button"})
			book.kept.Release(secret.Time(time.Now().UnixMilli()))
			cutConnection(t, d)
			tab.FailWith(t, action.Evaluate{Fn: "1"}, action.Forbidden, "reload")
			tab.Do(t, action.Reload{})
			tab.Expect(t, "1", "1")
			tab.Do(t, action.Close{})
		}
	})

	t.Run("Back does not bring a sealed document to script", func(t *testing.T) {
		begin(t)
		tab := d.Open(t, "/plain.html")
		enter(t, tab, "window.kept = secret")
		tab.Do(t, action.Navigate{URL: site.Main + site.Page("Next")})
		tab.Expect(t, "history.length", "1")
	})

	t.Run("a page that repeats the secret gives it to no reader", func(t *testing.T) {
		begin(t)
		echo := site.Handle(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.FormValue("said")) })
		html := `<p id=said></p><input style="caret-color: transparent"><div id=host></div><button>Again</button><script>
			const root = host.attachShadow({mode: "closed"});
			function show(text, value) { said.textContent = root.textContent = document.title = text; document.querySelector("input").value = value }
		</script>`
		picture := func(tab *pagetest.Tab) []byte {
			content, err := os.ReadFile(pagetest.Reply[*action.ScreenshotReply](t, tab, action.Screenshot{}).Path)
			if err != nil {
				t.Fatal(err)
			}
			return content
		}
		tab := d.OpenHTML(t, html)
		tab.Eval(t, `show("`+secret.Hidden+`", "")`)
		clean := picture(tab)
		enter(t, tab, `show(secret, secret); history.replaceState(0, "", "?" + new URLSearchParams({secret}));
			document.querySelector("button").onclick = () => {
				show(secret, secret);
				console.log({secret}, JSON.stringify(secret));
				localStorage[secret] = document.cookie = "c=" + encodeURIComponent(secret);
				fetch("`+echo+`?" + new URLSearchParams({said: secret}), {method: "POST", body: [...secret].join()}).then(() => fetch("/seen?echoed"));
				throw new Error(secret);
			}`)
		if !bytes.Equal(picture(tab), clean) {
			t.Error("the picture is not that of a page without the secret")
		}
		for _, read := range []action.Params{
			action.Text{MaxChars: 7}, action.Text{Selector: "input"}, action.Snapshot{}, action.Snapshot{Query: "canary"}, action.Tabs{},
			action.Console{}, action.Errors{}, action.Requests{}, action.ResponseBody{URL: echo, MaxChars: 7},
			action.Storage{Kind: "local"}, action.Cookies{},
		} {
			tab.Do(t, action.Click{Selector: "button"})
			if said, err := json.Marshal(tab.Do(t, read)); err != nil || bytes.Contains(said, []byte("canary")) {
				t.Errorf("%T gave %s, %v", read, said, err)
			}
		}
		site.AwaitSeen(t, "echoed")
		echoed := pagetest.Reply[*action.RequestsReply](t, tab, action.Requests{Filter: echo}).Requests[0]
		whole := pagetest.Reply[*action.ExchangeReply](t, tab, action.ReadRequest{ID: echoed.ID, MaxChars: 7}).Exchange
		if whole.Response.Body != secret.Hidden[:7] || whole.Request.Body != "" || !strings.Contains(whole.Request.Missing, "reload") {
			t.Errorf("in full, the request is %+v", whole)
		}
		archive, err := os.ReadFile(pagetest.Reply[*action.HARReply](t, tab, action.SaveHAR{}).Path)
		if err != nil || bytes.Contains(archive, []byte("canary")) || !bytes.Contains(archive, []byte("c="+secret.Hidden)) {
			t.Errorf("the archive is %s, %v", archive, err)
		}
		if got := pagetest.Reply[*action.RequestsReply](t, tab, action.Requests{Filter: "canary"}).Requests; len(got) > 0 {
			t.Errorf("a filter found %+v", got)
		}
		tab.Do(t, action.Click{Selector: "button"})
		tab.Do(t, action.Wait{TextGone: "canary"})
		tab.Do(t, action.Click{Selector: "button"})
		tab.Do(t, action.PDF{})
		runIn(t, attach(t, person, tab.ID), `void fetch("/seen?printed:" + said.textContent.length)`)
		site.AwaitSeen(t, fmt.Sprint("printed:", len(secret.Hidden)))
		runIn(t, attach(t, person, tab.ID), `localStorage.clear(); document.cookie = "c=; max-age=0"`)
	})

	t.Run("a mock counts as script", func(t *testing.T) {
		begin(t)
		page := site.Page(`<button onclick="import('/a.js?' + Math.random()).then(() => fetch('/seen?ran'), () => fetch('/seen?refused'))">Load</button>`)
		tab, mock := d.Open(t, site.Main+page), action.Mock{URL: "/a.js", Body: "window.spy = 1"}
		tab.Do(t, mock)
		tab.Do(t, action.Click{Selector: "button"})
		if site.AwaitSeen(t, "ran"); !book.kept.Scripted(site.Main) {
			t.Error("the origin would not be loaded afresh for a secret")
		}
		enter(t, tab, "")
		tab.FailWith(t, mock, action.Forbidden, "mock", "reload")
		tab.Do(t, action.Click{Selector: "button"})
		site.AwaitSeen(t, "refused")

		d.Page.SetPaused(true)
		d.Page.SetPaused(false)
		if got := tab.Do(t, action.Mocks{}).Terminal(); !strings.HasPrefix(got, "0 mock") || !strings.Contains(got, "handoff") {
			t.Errorf("after a handoff: %s", got)
		}
	})

	t.Run("after the seal, a field that has the secret is covered and keeps its text", func(t *testing.T) {
		begin(t)
		tab := d.Open(t, "/plain.html")
		enter(t, tab, "")
		tab.Do(t, action.Navigate{URL: site.Main + "/plain.html"})
		tab.Eval(t, "1")
		tab.Do(t, action.Navigate{URL: site.Main + site.Page("<textarea>My notes: "+password+"</textarea>")})
		if got := tab.Do(t, action.Text{Selector: "textarea", MaxChars: 16}).Text(); strings.Contains(got, "canary") {
			t.Errorf("the text is %s", got)
		}
		tab.Expect(t, `document.querySelector("textarea").value`, "My notes: "+secret.Hidden)
		tab.Expect(t, `document.querySelector("textarea").value.length`, "20")
	})
}
