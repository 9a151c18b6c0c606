package pagetest

import (
	"encoding/json"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func steps(all ...action.Params) (list []action.Step) {
	for _, params := range all {
		list = append(list, action.Step{Params: params})
	}
	return list
}

func init() {
	register("evaluate takes every form, under a strict content policy", func(t *testing.T, b *Browser) {
		tab := b.Open(t, b.Site.Handle(writes("<title>Strict</title><button>Go</button>",
			"Content-Type", "text/html", "Content-Security-Policy", "default-src 'none'; require-trusted-types-for 'script'")))
		for script, want := range map[string]string{
			"document.title":                         "Strict",
			"() => 1 + 1;":                           "2",
			"async function () { return await 3 }":   "3",
			"const a = 2; return a * 2":              "4",
			"const a = 5; a // five":                 "5",
			"let n = 0; for (;n < 6;) n++\nreturn n": "6",
			"await Promise.resolve('世界 🙂')":          "世界 🙂",
			"{a: 1, b: [null, undefined, NaN]}":      `{"a":1,"b":[null,null,"NaN"]}`,
			"undefined":                              "",
			"null":                                   "null",
			"const o = {}; o.o = o; o":               `{"o":"[circular]"}`,
			"[new Date(0), 7n, new Set([1])]":        `["1970-01-01T00:00:00.000Z","7",[1]]`,
			"document.querySelector('button')":       "<button>Go</button>",
		} {
			tab.Expect(t, script, want)
		}
		onElement := Reply[*action.EvaluateReply](t, tab, action.Evaluate{Fn: "button => button.textContent", Ref: firstRef(t, tab)})
		mustEqual(t, "on an element", string(onElement.Result), `"Go"`)
		if _, err := json.Marshal(tab.Do(t, action.Evaluate{Fn: `"\ud800"`})); err != nil {
			t.Fatal(err)
		}
	})

	register("a script that fails ran once, and says why", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		tab.FailWith(t, action.Evaluate{Fn: "window.runs = (window.runs ?? 0) + 1; JSON.parse('{')"}, action.ScriptFailed, "SyntaxError")
		tab.FailWith(t, action.Evaluate{Fn: "window.runs = ((("}, action.InvalidRequest, "SyntaxError")
		tab.FailWith(t, action.Evaluate{Fn: "'x'.repeat(3e7)"}, action.TooLarge)
		tab.Within(1000).FailWith(t, action.Evaluate{Fn: "for (;;);"}, action.Timeout, "stopped")
		tab.Expect(t, "runs", "1")
		reply := tab.Act(t, action.Evaluate{Fn: "new Promise(() => { location = '?left' })"})
		mustEqual(t, "url", reply.URL, b.Site.Main+"/plain.html?left")
	})

	register("wait holds until each condition does, across a navigation", func(t *testing.T, b *Browser) {
		next := b.Site.Page(`<p>Loading</p><script>setTimeout(() => { document.body.innerHTML = "<b>Ready</b>"; window.ready = {now: true} }, 200)</script>`)
		tab := b.Open(t, "/plain.html")
		tab.Within(1500).FailWith(t, action.Wait{Fn: "ready.now"}, action.Timeout, "fn was not true", "ReferenceError")
		tab.FailWith(t, action.Wait{Fn: "((("}, action.InvalidRequest)
		tab.Do(t, action.Evaluate{Fn: "void setTimeout(() => location = '" + b.Site.Cross + next + "', 200)"})
		tab.Do(t, action.Wait{Text: "Ready", TextGone: "Loading", Selector: "b", Fn: "() => ready.now", URL: "**/route*", LoadState: "load"})
		tab.Expect(t, "document.body.innerText", "Ready")
		tab.Within(500).FailWith(t, action.Wait{URL: "http://*"}, action.Timeout, "URL did not match")
		tab.Within(500).Do(t, action.Wait{TimeMs: 600})
	})

	register("a batch runs in order, and ends at a failure, a navigation or a close", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<input><a href=/plain.html>leave</a>`)
		run := func(batch action.Batch) *action.BatchReply { return Reply[*action.BatchReply](t, tab, batch) }
		throw, value := action.Evaluate{Fn: "throw 'no'"}, action.Evaluate{Fn: "document.querySelector('input').value"}

		reply := run(action.Batch{Actions: steps(action.Type{Selector: "input", Text: "hi"}, action.Wait{Selector: "a"}, value, throw, value)})
		mustEqual(t, "steps run", len(reply.Results), 4)
		mustEqual(t, "result", string(reply.Results[2].Result), `"hi"`)
		mustEqual(t, "the failed step", reply.Results[3].OK, false)
		reply = run(action.Batch{Actions: steps(action.Batch{Actions: steps(throw)}, value), StopOnError: new(false)})
		mustEqual(t, "outcomes", [2]bool{reply.Results[0].OK, reply.Results[1].OK}, [2]bool{false, true})
		tab.FailWith(t, action.Batch{Actions: []action.Step{{TargetID: "t0", Params: value}}}, action.TargetIDMismatch)

		reply = run(action.Batch{Actions: steps(action.Evaluate{Fn: "alert()"}, value)})
		mustEqual(t, "reason", reply.Aborted.Reason, "dialog")
		tab.Do(t, action.Dialog{Accept: true})
		reply = run(action.Batch{Actions: steps(clickOn("a"), value, value)})
		mustEqual(t, "abort", *reply.Aborted, action.BatchAbort{Reason: "navigation", AfterAction: 1, URL: b.Site.Main + "/plain.html", Skipped: 2})
		reply = run(action.Batch{Actions: steps(action.Close{}, value)})
		mustEqual(t, "closed", reply.Results[0].OK && reply.TabClosed && reply.Aborted.Reason == "closed", true)
	})
}
