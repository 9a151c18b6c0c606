package pagetest

import (
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("a failure says whether the page was touched", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<input oninput="touched = true"><script>touched = false</script>`)
		field := firstRef(t, tab)
		tab.Eval(t, `document.body.insertAdjacentHTML('beforeend', '<select onchange="touched = true"><option>a<option>b</select>' +
			'<div style="position: relative"><button id=covered onclick="touched = true">Buy</button><p style="position: absolute; inset: 0; margin: 0"></div>')`)
		expect := func(tab *Tab, params action.Params, code action.Code, outcome action.Outcome) {
			t.Helper()
			if err := tab.failAs(t, params, code); err.Code != code || err.Outcome != outcome {
				t.Errorf("%T%+v: got %s and %s (%v), want %s and %s", params, params, err.Code, err.Outcome, err, code, outcome)
			}
		}
		expect(tab, action.Click{Ref: "e999999999"}, action.StaleRef, action.NotRun)
		expect(tab.Within(1500), clickOn("#covered"), action.NotActionable, action.NotRun)
		expect(tab.Within(1500), action.Select{Selector: "select", Values: []string{"c"}}, action.NotActionable, action.NotRun)
		expect(tab, action.Press{Key: "NoSuchKey"}, action.InvalidRequest, action.NotRun)
		expect(tab, action.Navigate{URL: b.Site.Denied}, action.NavigationBlocked, action.NotRun)
		expect(tab, action.Open{URL: b.Site.Denied}, action.NavigationBlocked, action.NotRun)
		expect(tab, action.Evaluate{Fn: "touched = true; )"}, action.InvalidRequest, action.NotRun)
		expect(tab, action.Fill{Fields: []action.FillField{{Ref: "e999999999"}, {Ref: field, Value: "a"}}}, action.StaleRef, action.NotRun)
		tab.Expect(t, "touched", "false")

		expect(tab, action.Fill{Fields: []action.FillField{{Ref: field, Value: "a"}, {Ref: "e999999999"}}}, action.StaleRef, action.MayHaveRun)
		tab.Expect(t, "touched", "true")
		expect(tab, action.Evaluate{Fn: "throw 1"}, action.ScriptFailed, action.MayHaveRun)
	})
}
