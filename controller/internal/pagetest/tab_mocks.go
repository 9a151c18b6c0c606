package pagetest

import (
	"fmt"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("mocks answer, delay and fail a tab's requests, within the policy", mockedRequests)
	register("a file is uploaded from the call, and a download is read back", filesInTheCall)
}

func mockedRequests(t *testing.T, b *Browser) {
	const ask = `<script>const ask = (url, init) => fetch(url, init).then(async r => [r.status, r.headers.get("retry-after"), await r.text()].join(), () => "failed")</script>`
	api := b.Site.Handle(writes("real", "Cache-Control", "max-age=600"))
	tab := b.OpenHTML(t, ask)
	expect := func(request, want string) { t.Helper(); tab.Expect(t, "ask("+request+")", want) }
	expect(`"`+api+`/a"`, "200,,real")
	tab.Do(t, action.Mock{URL: api + "/*", Status: 503, Headers: []string{"Retry-After: 5"}, Body: `{"down":1}`})
	tab.Do(t, action.Mock{URL: "/seen?", Method: "delete", Fail: true})
	tab.Do(t, action.Mock{URL: api + "/slow", DelayMs: 200})

	expect(`"`+api+`/a"`, `503,5,{"down":1}`)
	expect(`"`+b.Site.Cross+api+`/a", {method: "PUT", credentials: "include", headers: {"X-Asks-First": 1}}`, `503,5,{"down":1}`)
	expect(`"/seen?deleted", {method: "DELETE"}`, "failed")
	expect(`"/seen?read"`, "204,,")
	mustEqual(t, "what the server saw", fmt.Sprint(b.Site.Seen()), "[read]")
	tab.Expect(t, `(began => ask("`+api+`/slow").then(got => got + (performance.now() - began > 190)))(performance.now())`, "200,,realtrue")
	b.OpenHTML(t, ask).Expect(t, `ask("`+api+`/a")`, "200,,real")

	answered := Reply[*action.RequestsReply](t, tab, action.Requests{Failed: true, Filter: b.Site.Main + api}).Requests
	whole := Reply[*action.ExchangeReply](t, tab, action.ReadRequest{ID: only(t, "failed request", answered).ID}).Exchange
	mustEqual(t, "in the log", fmt.Sprint(whole.Mocked, whole.Response.Headers["content-type"], whole.Response.Body), `trueapplication/json{"down":1}`)

	expect(`"`+b.Site.Denied+api+`/a"`, "failed")
	tab.FailWith(t, action.Mock{URL: b.Site.Denied + "/x", Body: "x"}, action.NavigationBlocked)
	tab.Do(t, action.Mock{URL: "/moved", Status: 302, Headers: []string{"Location: " + b.Site.Denied}})
	expect(`"/moved"`, "failed")
	b.mustNotHaveReachedDenied(t)

	left := Reply[*action.MocksReply](t, tab, action.Mocks{URL: "/moved", Clear: true}).Mocks
	mustEqual(t, "mocks left, and what the first matched", fmt.Sprint(len(left), left[0].Matched), "3 2")
	tab.Do(t, action.Mocks{Clear: true})
	expect(`"`+api+`/a"`, "200,,real")
}

func filesInTheCall(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<input type=file onchange="files[0].arrayBuffer().then(data => fetch('/seen?' + [files[0].name, files[0].type, new Uint8Array(data)]))">
		<a download=orders.csv href="`+b.Site.Handle(writes("\ufeffid,name\r\n1,Zoë"))+`">Export</a>`)
	tab.Do(t, action.Upload{FileName: "a.txt", Content: "é", Element: "input"})
	b.Site.AwaitSeen(t, "a.txt,text/plain,195,169")
	tab.Do(t, action.Upload{FileName: "a.png", Content: "AP8=", Base64: true, Element: "input"})
	b.Site.AwaitSeen(t, "a.png,image/png,0,255")
	tab.FailWith(t, action.Upload{FileName: "../a.txt", Element: "input"}, action.InvalidRequest, "fileName")
	if !b.Remote {
		saved := Reply[*action.DownloadReply](t, tab, action.Download{Ref: s.ref(t, "Export")}).Download
		mustEqual(t, "the download", Reply[*action.FileReply](t, tab, action.ReadFile{Path: saved.Path}).Text, "id,name\r\n1,Zoë")
	}
}
