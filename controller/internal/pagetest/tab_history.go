package pagetest

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("back and forward and reload report as navigate does", func(t *testing.T, b *Browser) {
		var loads atomic.Int64
		first := b.Site.Main + b.Site.Handle(func(w http.ResponseWriter, _ *http.Request) {
			b.Site.WritePage(w, fmt.Sprintf("<title>First</title><p>load %d</p><a href=#two>two</a>", loads.Add(1)))
		})
		second := b.Site.Cross + b.Site.Page("<title>Second</title>")
		tab := b.Open(t, first)
		arrives := func(params action.Params, want string) {
			t.Helper()
			reply := Reply[*action.NavigateReply](t, tab, params)
			mustEqual(t, fmt.Sprintf("%T", params), reply.Title+" "+reply.URL, want)
			tab.Expect(t, "document.title + ' ' + location", want)
		}
		tab.FailWith(t, action.Back{}, action.NotFound, "no earlier page")
		tab.Do(t, clickOn("a"))
		arrives(action.Reload{}, "First "+first+"#two")
		tab.Expect(t, "document.querySelector('p').innerText", "load 2")
		arrives(action.Reload{}, "First "+first+"#two")
		tab.Expect(t, "document.querySelector('p').innerText", "load 3")
		tab.Do(t, action.Navigate{URL: second})
		arrives(action.Back{}, "First "+first+"#two")
		look(t, tab, action.Snapshot{}).has(t, `link "two"`)
		arrives(action.Back{}, "First "+first)
		arrives(action.Forward{}, "First "+first+"#two")
		arrives(action.Forward{}, "Second "+second)
		tab.FailWith(t, action.Forward{}, action.NotFound, "no later page")
	})

	registerPage("reload never sends a form again", func(t *testing.T, b *Browser) {
		var orders atomic.Int64
		receipt := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				orders.Add(1)
			}
			b.Site.WritePage(w, "<p>"+r.Method+"</p><a href=#more>more</a>")
		})
		tab := b.OpenHTML(t, `<form method=post action=`+receipt+`><button>Order</button></form>`)
		tab.Do(t, clickOn("button"))
		tab.FailWith(t, action.Reload{}, action.Conflict, "answer to a form")
		tab.Do(t, clickOn("a"))
		tab.Do(t, action.Reload{})
		tab.Expect(t, "document.querySelector('p').innerText + location.hash", "GET#more")
		mustEqual(t, "orders", orders.Load(), 1)
	})

	registerPage("reload asks a page that objects", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<script>onbeforeunload = e => e.preventDefault()</script><p onclick="window.touched = true">text</p>`)
		tab.Do(t, clickOn("p"))
		mustEqual(t, "type", pendingDialog(t, tab.Act(t, action.Reload{}).Effects).Type, "beforeunload")
		tab.Do(t, action.Dialog{Accept: true})
		tab.Expect(t, "typeof touched", "undefined")
	})
}
