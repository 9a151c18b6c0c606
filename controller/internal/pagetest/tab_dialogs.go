package pagetest

import (
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func pendingDialog(t testing.TB, effects action.Effects) action.DialogInfo {
	t.Helper()
	if !effects.BlockedByDialog {
		t.Fatalf("no dialog was reported: %+v", effects)
	}
	return only(t, "open dialog", effects.BrowserState.Dialogs.Pending)
}

func init() {
	register("a dialog returns at once, and is gone once answered", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="window.answers = [confirm('Sure?'), prompt('Name?', 'Ada'), prompt('Again?', 'Bo')]">ask</button>`)
		first := pendingDialog(t, tab.Act(t, clickOn("button")).Effects)
		mustEqual(t, "dialog", first.Type+" "+first.Message, "confirm Sure?")

		blocked := tab.Do(t, action.Evaluate{Fn: "fetch('/seen?ran')"})
		mustNote(t, blocked, "did not run")
		pendingDialog(t, tab.Act(t, action.Snapshot{}).Effects)
		tab.FailWith(t, action.Dialog{DialogID: "d0"}, action.NotFound)

		mustEqual(t, "default", pendingDialog(t, tab.Act(t, action.Dialog{DialogID: first.ID}).Effects).DefaultValue, "Ada")
		pendingDialog(t, tab.Act(t, action.Dialog{Accept: true, PromptText: "Grace"}).Effects)
		mustEqual(t, "blocked", tab.Act(t, action.Dialog{Accept: true}).BlockedByDialog, false)
		tab.Expect(t, "answers", `[false,"Grace","Bo"]`)
		lists := tab.Act(t, action.Dialogs{}).BrowserState.Dialogs
		mustEqual(t, "open and recent", [2]int{len(lists.Pending), len(lists.Recent)}, [2]int{0, 3})
		mustEqual(t, "requests of the blocked script", len(b.Site.Seen()), 0)
	})

	register("a dialog from a timer ends a wait", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		tab.Do(t, action.Evaluate{Fn: "void setTimeout(() => confirm('Later') && (location = '?confirmed'), 200)"})
		mustEqual(t, "message", pendingDialog(t, tab.Act(t, action.Wait{Text: "never"}).Effects).Message, "Later")
		mustEqual(t, "what followed the answer", tab.Act(t, action.Dialog{Accept: true}).URL, b.Site.Main+"/plain.html?confirmed")
	})

	register("an alert on load is reported by open", func(t *testing.T, b *Browser) {
		opened := Reply[*action.OpenReply](t, b.Tab(""), action.Open{URL: b.Site.Main + b.Site.Page("<script>alert('Hello')</script><p>after")})
		tab := b.Adopt(t, opened.TargetID)
		mustEqual(t, "message", pendingDialog(t, opened.Effects).Message, "Hello")
		tab.Do(t, action.Dialog{Accept: true})
		tab.Expect(t, "document.body.innerText", "after")
	})

	register("an armed answer is given once", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		mustNote(t, tab.Do(t, action.Dialog{Accept: true, PromptText: "armed"}), "The next one")
		tab.Expect(t, "prompt()", "armed")
		pendingDialog(t, tab.Act(t, action.Evaluate{Fn: "alert()"}).Effects)
	})

	register("leaving a page that objects is the caller's choice", func(t *testing.T, b *Browser) {
		address := b.Site.Main + b.Site.Page(`<script>onbeforeunload = e => e.preventDefault()</script><p>text</p><a href=/plain.html>leave</a>`)
		for _, leave := range []action.Params{action.Navigate{URL: b.Site.Main + "/plain.html"}, clickOn("a")} {
			tab := b.Open(t, address)
			tab.Do(t, clickOn("p"))
			mustEqual(t, "type", pendingDialog(t, tab.Act(t, leave).Effects).Type, "beforeunload")
			stayed := tab.Do(t, action.Dialog{Accept: false})
			mustEqual(t, "after dismissing", stayed.Reply.(*action.PageReply).URL+strings.Join(stayed.Notes, ""), address)
			pendingDialog(t, tab.Act(t, leave).Effects)
			mustEqual(t, "after accepting", tab.Act(t, action.Dialog{Accept: true}).URL, b.Site.Main+"/plain.html")
		}
	})

	register("a dialog of a popup or a frame is seen", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="window.open('`+b.Site.Page("<script>alert('popup')</script>")+`')">open</button>`)
		reply := tab.Act(t, clickOn("button"))
		popup := b.Adopt(t, only(t, "new tab", reply.NewTabs).TargetID)
		mustEqual(t, "message", pendingDialog(t, reply.Effects).Message, "popup")
		popup.Do(t, action.Dialog{Accept: true})

		framed := `<iframe src="{{cross}}` + b.Site.Page("<script>alert('frame')</script>") + `"></iframe>`
		tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Page(framed)})
		mustEqual(t, "message", pendingDialog(t, tab.Act(t, action.Wait{LoadState: "load"}).Effects).Message, "frame")
	})
}
