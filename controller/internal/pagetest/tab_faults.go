package pagetest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/har"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func init() {
	registerPage("the console shows nested values, and no styling", nestedValues)
	register("a failed request is counted, and read in full after its page has gone", failedRequestInFull)
	register("stacks go through source maps, under the policy", mappedStacks)
}

func nestedValues(t *testing.T, b *Browser) {
	var said []string
	for _, message := range Reply[*action.ConsoleReply](t, b.Open(t, "/console-nested-objects.html"), action.Console{}).Messages {
		said = append(said, message.Text)
	}
	mustEqual(t, "console", strings.Join(said, "\n"), `[cart] {event: 'buy', item: {sku: 'A7'}, sizes: [38, 39]}
{a: 1, b: 2, c: 3, d: 4, e: 5, error: 'quota'}
Ada has 5% of Map {ids: Set [1]} more
{count: 1, deep: {a: {b: {c: Object}}}, inner: {costly: (getter)}, self: (circular)}`)
}

func failedRequestInFull(t *testing.T, b *Browser) {
	const session, sent = "0123456789abcdef", `{"item":"A7","password":"hunter2"}`
	api := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		// The renderer leaves such a body where it is, for as long as the page does not read it.
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Set-Cookie", "next="+session+"; Max-Age=0")
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, "no such column, for ", r.Header.Get("Authorization"))
	})
	page := b.Site.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "sid="+session+"; HttpOnly; Path="+api)
		b.Site.WritePage(w, `<button>Buy</button><script>document.querySelector("button").onclick = async () => {
			await fetch("`+b.Site.redirect("/plain.html")+`");
			await fetch("`+api+`", {method: "POST", headers: {Authorization: "Bearer `+session+`"}, body: '`+sent+`'});
			fetch("/seen?thrown");
			null.total;
		}</script>`)
	})
	tab := b.Open(t, page)
	counted := tab.Act(t, clickOn("button")).Effects
	b.Site.AwaitSeen(t, "thrown")
	for range 2 { // A slow answer is left to a later result, and none is counted twice.
		later := tab.Act(t, action.Hover{Selector: "button"})
		counted.UncaughtErrors, counted.FailedRequests = counted.UncaughtErrors+later.UncaughtErrors, counted.FailedRequests+later.FailedRequests
	}
	mustEqual(t, "errors and failed requests", fmt.Sprint(counted.UncaughtErrors, counted.FailedRequests), "1 1")
	tab.Do(t, action.Navigate{URL: b.Site.Cross + "/plain.html"})

	failed := only(t, "failed request", Reply[*action.RequestsReply](t, tab, action.Requests{Failed: true, Filter: api}).Requests)
	if failed.DurationMs <= 0 || failed.Size != 43 {
		t.Errorf("its timing and size: %+v", failed)
	}
	result, err := b.Driver.Do(t.Context(), action.Request{TargetID: tab.ID, TimeoutMs: patientMs, ForModel: true, Params: action.ReadRequest{ID: failed.ID}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"sid=[hidden]", "set-cookie: next=[hidden]; Max-Age=0", `{"item":"A7","password":"[hidden]"}`, "no such column, for Bearer [hidden]"} {
		if text := result.Text(); !strings.Contains(text, want) || strings.Contains(text, session) {
			t.Fatalf("a model reads, with no %q:\n%s", want, text)
		}
	}
	tab.FailWith(t, action.ReadRequest{ID: "r999"}, action.NotFound)

	var archive har.Archive
	data, err := os.ReadFile(Reply[*action.HARReply](t, tab, action.SaveHAR{Filter: b.Site.Main + "/route"}).Path)
	if err != nil || json.Unmarshal(data, &archive) != nil || len(archive.Log.Entries) != 3 {
		t.Fatalf("the archive is %s, %v", data, err)
	}
	moved, last := archive.Log.Entries[1].Response, archive.Log.Entries[2]
	mustEqual(t, "a redirect", moved.RedirectURL+moved.Content.Text, "/plain.html")
	mustEqual(t, "the operator's archive", last.Request.PostData.Text+last.Response.Content.Text, sent+"no such column, for Bearer "+session)
}

func mappedStacks(t *testing.T, b *Browser) {
	// All of the script's one line is line 3 of its source.
	const sourceMap = `{"version":3,"sources":["/src/cart.ts"],"sourcesContent":["\n\n  return cart.total"],"mappings":"AAEE"}`
	script := func(code, link string) string {
		return `<script src="` + b.Site.Handle(writes(code+"\n//# sourceMappingURL="+link, "Content-Type", "text/javascript")) + `"></script>`
	}
	tab := b.OpenHTML(t, script("null.inline", "data:application/json;base64,"+base64.StdEncoding.EncodeToString([]byte(sourceMap)))+
		script("console.error('said'); throw 'file'", b.Site.Handle(writes(sourceMap)))+
		script("null.lost", "/no-such.map")+script("null.denied", b.Site.Denied+"/a.map")+script("null.moved", b.Site.redirect(b.Site.Denied)))
	tab.Do(t, action.Wait{LoadState: "load"})
	var thrown []action.PageError
	testbed.Eventually(t, "the maps have come", func() bool {
		thrown = Reply[*action.ErrorsReply](t, tab, action.Errors{}).Errors
		return len(thrown) == 5 && thrown[0].Source != "" && thrown[1].Source != ""
	})
	for i, each := range thrown {
		if mapped := strings.Contains(each.Stack, "/src/cart.ts:3:3") && each.Source == "return cart.total"; mapped != (i < 2) || !strings.Contains(each.Stack, "\n    at ") {
			t.Errorf("error %d: %+v", i, each)
		}
	}
	said := only(t, "message", Reply[*action.ConsoleReply](t, tab, action.Console{Level: "error"}).Messages)
	mustEqual(t, "a logged error's stack", said.Stack, "    at <anonymous> (/src/cart.ts:3:3)")
	mustEqual(t, "our own requests in the log", len(Reply[*action.RequestsReply](t, tab, action.Requests{Filter: "fetch"}).Requests), 0)
	b.mustNotHaveReachedDenied(t)
}
