package pagetest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func init() {
	register("the console and errors cover frames and workers, and are bounded", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<script>console.debug("quiet"); console.warn("page", 1, {a: [1]}, [2, 3]); null.boom</script>
			<iframe src="{{cross}}`+b.Site.Page(`<script>console.error("frame")</script>`)+`"></iframe>`)
		tab.Do(t, action.Evaluate{Fn: `new Promise(done => new Worker(URL.createObjectURL(new Blob(["console.error('worker'); postMessage(0)"]))).onmessage = done).then(() => 0)`})
		testbed.Eventually(t, "every message is logged", func() bool {
			var said []string
			for _, message := range Reply[*action.ConsoleReply](t, tab, action.Console{Level: "warn"}).Messages {
				said = append(said, message.Type+": "+message.Text)
			}
			return slices.Equal(said, []string{"warning: page 1 {a: [1]} [2, 3]", "error: frame", "error: worker"})
		})
		thrown := only(t, "error", Reply[*action.ErrorsReply](t, tab, action.Errors{Clear: true}).Errors)
		mustEqual(t, "error", thrown.Name+"|"+thrown.Message, "TypeError|Cannot read properties of null (reading 'boom')")
		mustEqual(t, "errors after clear", len(Reply[*action.ErrorsReply](t, tab, action.Errors{}).Errors), 0)

		tab.Do(t, action.Evaluate{Fn: "for (let i = 0; i < 600; i++) console.log(i); console.log('x'.repeat(1e5))"})
		messages := Reply[*action.ConsoleReply](t, tab, action.Console{}).Messages
		mustEqual(t, "kept", len(messages), 500)
		mustEqual(t, "newest but one", messages[498].Text, "599")
		mustEqual(t, "a long line is cut", len(messages[499].Text) < 5000, true)
	})

	register("requests lists each hop, and a response's body can be read", func(t *testing.T, b *Browser) {
		var count atomic.Int64
		items := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			writes(fmt.Sprint("世界 ", count.Add(1)), "X-Kind", "items", "Content-Type", "text/plain; charset=utf-8")(w, r)
		})
		tab := b.OpenHTML(t, `<button onclick="fetch('`+b.Site.redirect(items+"/api/items")+`/api').then(r => r.text())">load</button>`)
		tab.Do(t, clickOn("button"))
		response := Reply[*action.ResponseBodyReply](t, tab, action.ResponseBody{URL: "**/api/items"}).Response
		mustEqual(t, "response", response.Headers["x-kind"]+" "+response.Body, "items 世界 1")

		var hops []string
		for _, request := range Reply[*action.RequestsReply](t, tab, action.Requests{Filter: "/api", Clear: true}).Requests {
			hops = append(hops, fmt.Sprint(request.Method, " ", request.ResourceType, " ", request.Status))
		}
		mustEqual(t, "hops", strings.Join(hops, ", "), "GET fetch 302, GET fetch 200")
		tab.Within(500).FailWith(t, action.ResponseBody{URL: "/api/items"}, action.Timeout)
		tab.Do(t, clickOn("button"))
		response = Reply[*action.ResponseBodyReply](t, tab, action.ResponseBody{URL: "/api/items", MaxChars: 2}).Response
		mustEqual(t, "cut", fmt.Sprint(response.Body, response.Truncated), "世界true")
	})
}
