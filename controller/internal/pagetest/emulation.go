package pagetest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("emulation: a phone has a phone's hints, and none gives the window back", phoneComesAndGoes)
	registerPage("emulation: tabs that share a process keep their own locale and zone", regionsStayApart)
	register("emulation: offline and headers reach workers", workersFollowTheirTab)
	registerPage("values come out as the page has them", valuesStayTheSame)
}

func phoneComesAndGoes(t *testing.T, b *Browser) {
	const size = "[innerWidth, innerHeight, devicePixelRatio, navigator.maxTouchPoints, navigator.platform, navigator.userAgentData?.mobile].join()"
	hints := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		writes(r.Header.Get("Sec-CH-UA-Mobile")+r.Header.Get("Sec-CH-UA-Platform"))(w, r)
	})
	tab := b.Open(t, "/plain.html")
	window := tab.Eval(t, size)
	for device, want := range map[string][2]string{"Pixel 7": {"Linux armv81", `?1"Android"`}, "iPhone 15": {"iPhone", `?1"iOS"`}} {
		tab.Do(t, action.SetDevice{Name: device})
		tab.Do(t, action.SetLocale{Locale: "nl"})
		tab.Do(t, action.Navigate{URL: b.Site.Main + "/plain.html"})
		tab.Expect(t, "navigator.platform", want[0])
		if tab.Eval(t, "isSecureContext") == "true" { // Hints go only to https and loopback.
			tab.Expect(t, "fetch('"+hints+"').then(r => r.text())", want[1])
			tab.Expect(t, "navigator.userAgentData.mobile", "true")
		}
	}
	tab.Do(t, action.SetDevice{Name: "none"})
	tab.Expect(t, size, window)
}

func regionsStayApart(t *testing.T, b *Browser) {
	const feel = "Intl.DateTimeFormat().resolvedOptions().timeZone + ' ' + (1234.5).toLocaleString()"
	first := b.Open(t, "/plain.html")
	machine := first.Eval(t, feel)
	second := b.Adopt(t, only(t, "popup", first.Act(t, action.Evaluate{Fn: "open('/plain.html'); 0"}).NewTabs).TargetID)

	mustNote(t, first.Do(t, action.Emulate{TimezoneID: "Asia/Tokyo", Locale: "de-DE"}), "shares")
	second.Expect(t, feel, machine)
	first.Expect(t, feel, "Asia/Tokyo 1.234,5")
	second.Do(t, action.Emulate{TimezoneID: "America/Lima", Locale: "de-CH"})
	first.Expect(t, feel, "Asia/Tokyo 1.234,5")
	second.Expect(t, "Intl.DateTimeFormat().resolvedOptions().timeZone + Intl.NumberFormat().resolvedOptions().locale", "America/Limade-CH")

	heir := b.Adopt(t, only(t, "popup", first.Act(t, action.Evaluate{Fn: "open('/plain.html'); 0"}).NewTabs).TargetID)
	first.Do(t, action.Close{})
	heir.Expect(t, feel, "Asia/Tokyo 1.234,5")
}

func workersFollowTheirTab(t *testing.T, b *Browser) {
	echo := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		writes("net"+r.Header.Get("X-Debug"), "Cache-Control", "no-store")(w, r)
	})
	script := func(source string) string { return b.Site.Handle(writes(source, "Content-Type", "text/javascript")) }
	tab := b.Open(t, "/plain.html")
	tab.Eval(t, `const worker = new Worker('`+script(`onmessage = () => fetch('`+echo+`').then(r => r.text(), () => 'cut').then(postMessage)`)+`');
		window.ask = () => new Promise(done => { worker.onmessage = e => done(e.data); worker.postMessage(0) }); ask()`)
	tab.Do(t, action.SetHeaders{Headers: map[string]string{"X-Debug": "+"}})
	tab.Expect(t, "ask()", "net+")
	tab.Do(t, action.SetHeaders{Headers: map[string]string{}})
	tab.Do(t, action.SetOffline{Offline: true})
	tab.Expect(t, "ask()", "cut")
	tab.Do(t, action.SetOffline{})
	if tab.Eval(t, "isSecureContext") != "true" || b.Attached { // No service worker there, or none that a tab uses.
		return
	}

	app := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "worker" {
			writes(`onactivate = e => e.waitUntil(clients.claim()); onfetch = e => e.respondWith(fetch(e.request).catch(() => new Response('stored')))`, "Content-Type", "text/javascript")(w, r)
		} else {
			writes("live", "Content-Type", "text/html", "Cache-Control", "no-store")(w, r)
		}
	}) + "/"
	tab.Do(t, action.Navigate{URL: b.Site.Main + app})
	tab.Eval(t, "navigator.serviceWorker.register('?worker'); new Promise(done => navigator.serviceWorker.oncontrollerchange = () => done())")
	const fetched = "fetch('.').then(r => r.text())"
	mustNote(t, tab.Do(t, action.SetOffline{Offline: true}), "service worker")
	tab.Expect(t, fetched, "stored")
	tab.Do(t, action.Navigate{URL: b.Site.Main + app + "next"})
	tab.Expect(t, "document.body.innerText", "stored")
	tab.Do(t, action.SetOffline{})
	tab.Expect(t, fetched, "live")
	tab.Eval(t, "navigator.serviceWorker.getRegistration().then(r => r.unregister())")
}

func valuesStayTheSame(t *testing.T, b *Browser) {
	tab := b.Open(t, "/plain.html")
	tab.Expect(t, "({total: NaN, limit: -Infinity, coupon: null, day: new Date('x'), bytes: Uint8Array.of(7).buffer})",
		`{"total":"NaN","limit":"-Infinity","coupon":null,"day":"Invalid Date","bytes":[7]}`)

	const offices = "Zürich 東京"
	for _, kind := range []string{"text/plain", "text/csv", "text/markdown", "text/css", "text/html", "text/xml", "text/javascript", "text/event-stream", "application/json", "application/x-ndjson"} {
		path := b.Site.Handle(writes(offices, "Content-Type", kind)) + "/body"
		for url, fetched := range map[string]string{path: "'" + path + "'", "blob:": "URL.createObjectURL(new Blob(['" + offices + "'], {type: '" + kind + "'}))"} {
			tab.Eval(t, "fetch("+fetched+").then(r => r.text())")
			if got := Reply[*action.ResponseBodyReply](t, tab, action.ResponseBody{URL: url}).Response.Body; got != offices {
				t.Errorf("%s from %s reads %q", kind, url, got)
			}
		}
	}

	tab.Do(t, action.ClearCookies{})
	defer tab.Do(t, action.ClearCookies{})
	tab.Do(t, action.SetCookie{Cookie: action.Cookie{Name: "login", Value: "1", URL: b.Site.Main}})
	var many []action.Cookie
	for i := range 200 {
		many = append(many, action.Cookie{Name: fmt.Sprint("c", i), Value: "1", URL: b.Site.Main})
	}
	result := tab.Do(t, action.SetCookies{Cookies: many})
	tab.Expect(t, "document.cookie.split('; ').length", fmt.Sprint(result.Reply.(*action.SetCookiesReply).Added))
	mustNote(t, result, "do not exist")
	mustNote(t, result, "1 earlier cookie")
}
