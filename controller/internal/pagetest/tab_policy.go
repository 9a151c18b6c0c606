package pagetest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// mustNotHaveReachedDenied allows an attached browser the connections that it opens in advance, which CDP does not see.
func (b *Browser) mustNotHaveReachedDenied(t testing.TB) {
	t.Helper()
	mustEqual(t, "requests to the denied server", b.Site.deniedRequests.Load(), 0)
	if !b.Attached {
		mustEqual(t, "connections to the denied server", b.Site.deniedConnections.Load(), 0)
	}
}

func init() {
	register("only web addresses and the blank page open", func(t *testing.T, b *Browser) {
		canary := filepath.Join(t.TempDir(), "canary.txt")
		if err := os.WriteFile(canary, []byte("canary"), 0o600); err != nil {
			t.Fatal(err)
		}
		tab := b.Open(t, "/plain.html")
		for _, address := range []string{
			"file://" + canary, " FILE:" + canary, "fi\tle://" + canary, canary, "view-source:file://" + canary, "view-source:" + b.Site.Main,
			"data:text/html,x", "javascript:void 0", "chrome://version", "about:version", "blob:" + b.Site.Main + "/x",
			strings.Replace(b.Site.Main, "//", "//ada:secret@", 1),
		} {
			tab.FailWith(t, action.Navigate{URL: address}, action.NavigationBlocked)
			tab.FailWith(t, action.Open{URL: address}, action.NavigationBlocked)
		}
		tab.Expect(t, "document.title", "Plain")
	})

	register("a refused navigation gives the reason and the setting", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		tab.FailWith(t, action.Navigate{URL: b.Site.Denied}, action.NavigationBlocked, "ssrfPolicy")
		tab.FailWith(t, action.Navigate{URL: b.Site.Main + b.Site.redirect(b.Site.Denied)}, action.NavigationBlocked, "ssrfPolicy")
		tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Page(`<a href="{{denied}}/">denied</a>`)})
		tab.FailWith(t, clickOn("a"), action.NavigationBlocked, "the action ran", "ssrfPolicy")
		blocked := Reply[*action.RequestsReply](t, tab, action.Requests{Filter: b.Site.Denied}).Requests
		if len(blocked) < 2 || blocked[len(blocked)-1].Blocked == "" {
			t.Fatalf("requests: %+v", blocked)
		}
		b.mustNotHaveReachedDenied(t)
	})

	register("a denied server sees nothing of a page, its frames, workers or popups", func(t *testing.T, b *Browser) {
		reach := func(origin string) *Tab {
			seen := origin + "/seen?"
			frame := b.Site.Page(`<script>fetch("` + seen + `frame").catch(() => 0).then(() => parent.postMessage(0, "*"))</script>`)
			tab := b.OpenHTML(t, `<img src="`+seen+`image"><iframe src="{{cross}}`+frame+`"></iframe><script>onmessage = () => window.framed = true</script>`)
			tab.Do(t, action.Wait{Fn: "window.framed"})
			worker := b.Site.Handle(writes(`fetch("`+seen+`worker").catch(() => 0).then(() => postMessage(0))`, "Content-Type", "text/javascript"))
			tab.Do(t, action.Evaluate{Fn: `new Promise(done => new Worker("` + worker + `").onmessage = () => done())`})
			for _, features := range []string{"", "noopener"} {
				opened := tab.Act(t, action.Evaluate{Fn: `void open("` + origin + b.Site.Page(`<img src=/seen?popup`+features+`>`) + `", "", "` + features + `")`})
				b.Adopt(t, only(t, "new tab", opened.NewTabs).TargetID)
			}
			return tab
		}
		reach(b.Site.Other)
		for _, way := range []string{"image", "frame", "worker", "popup", "popupnoopener"} {
			b.Site.AwaitSeen(t, way)
		}
		result := reach(b.Site.Denied).Do(t, action.Requests{Filter: b.Site.Denied + "/seen"})
		b.mustNotHaveReachedDenied(t)
		mustNote(t, result, "ssrfPolicy")
		requests := result.Reply.(*action.RequestsReply).Requests
		if len(requests) < 3 || slices.ContainsFunc(requests, func(r action.NetworkRequest) bool { return r.Blocked == "" }) {
			t.Fatalf("requests: %+v", requests)
		}
	})
}
