package pagetest

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// withModelDefaults returns the same browser, driven as the tool drives it.
func withModelDefaults(b *Browser) *Browser {
	model := *b
	model.Driver = DriverFunc(func(ctx context.Context, request action.Request) (action.Result, error) {
		request.ForModel = true
		return b.Driver.Do(ctx, request)
	})
	return &model
}

func clickNamed(name string) action.Click { return action.Click{Ref: name} }

// refIn returns the ref that follows some text in a result.
func refIn(t testing.TB, result action.Result, text string) string {
	t.Helper()
	match := regexp.MustCompile(regexp.QuoteMeta(text) + ` \[ref=(\w+)\]`).FindStringSubmatch(result.Terminal())
	if match == nil {
		t.Fatalf("no ref follows %s in:\n%s", text, result.Terminal())
	}
	return match[1]
}

// busyWork defines work, whose tasks keep each question over CDP waiting, as those of a heavy application do.
const busyWork = `<script>const work = (tasks, ms) => scheduler.postTask(() => {
	for (const end = performance.now() + ms; performance.now() < end;);
	if (tasks > 1) work(tasks - 1, ms);
}, {priority: 'user-blocking'})</script>`

func init() {
	registerPage("changes tell what appeared and changed and went", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, `<style>#more ul { display: none } #more:hover ul { display: block }</style>
			<h1>Account</h1><p>Visits: <b id=visits>1</b></p><p>Unchanged words</p>
			<input aria-label=Email id=email><div id=error></div><label><input type=checkbox> News</label>
			<button onclick="visits.textContent++">Visit</button><button>Idle</button>
			<button onclick="error.textContent = 'Needs an @'">Check</button>
			<button onclick="chooser.showModal(); setTimeout(() => chooser.insertAdjacentHTML('beforeend', '<a href=#w onclick=chooser.close()>wiki</a>'), 350)">Link</button>
			<dialog id=chooser aria-label=Links>Link to:</dialog><div id=more><button>More</button><ul><li><a href=#h>Help</a></ul></div>
			<iframe srcdoc="<button onclick='this.after(`+"`Framed`"+`)'>Inside</button>"></iframe>`)
		mustSay(t, tab.Do(t, clickNamed(`button "Idle"`)), "Nothing changed")
		for _, want := range []string{"Visits: 2", "Visits: 3", "Visits: 4", "Visits: 5", "Visits: 6"} {
			visited := tab.Do(t, clickNamed(`button "Visit"`))
			mustSay(t, visited, want)
			mustNotSay(t, visited, "Unchanged", "Gone")
		}
		mustSay(t, tab.Do(t, action.Type{Ref: `textbox "Email"`, Text: "ada"}), "Nothing else changed")
		mustSay(t, tab.Do(t, action.Press{Key: "Tab"}), `checkbox "News"`, "[active]")
		mustSay(t, tab.Do(t, clickNamed(`button "Check"`)), `after textbox "Email"`, "Needs an @")
		mustSay(t, tab.Do(t, clickNamed(`checkbox "News"`)), "Changed:", "[checked]")
		opened := tab.Do(t, clickNamed(`button "Link"`))
		mustNotSay(t, opened, "Gone", "Unchanged")
		closed := tab.Do(t, action.Click{Ref: refIn(t, opened, `link "wiki"`)})
		mustSay(t, closed, `Gone: dialog "Links"`)
		mustNotSay(t, closed, "Unchanged")
		mustSay(t, tab.Do(t, action.Hover{Ref: `button "More"`}), `link "Help"`)
		mustSay(t, tab.Do(t, clickNamed(`button "Inside"`)), "Framed")
		mustEqual(t, "for a script", b.Tab(tab.ID).Act(t, clickNamed(`button "Visit"`)).Changes, nil)
	})

	registerPage("changes wait for a timer though the page is busy", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, busyWork+`<p id=said></p><button onclick="setTimeout(() => said.textContent = 'Saved', 400); work(3, 80)">Save</button>`)
		mustSay(t, tab.Do(t, clickNamed(`button "Save"`)), "Saved")
	})

	registerPage("changes on a busy page are not taken for a ticker", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, busyWork+`<p>Count: <b id=count>0</b></p><button onclick="count.textContent++; work(6, 250)">Add</button>`)
		for _, want := range []string{"Count: 1", "Count: 2", "Count: 3", "Count: 4"} {
			mustSay(t, tab.Do(t, clickNamed(`button "Add"`)), want)
		}
	})

	registerPage("changes wait for a timer like the one that has just fired", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, `<p>Count: <b id=count>0</b></p><button onclick="setTimeout(() => count.textContent++, 200)">Add</button>`)
		for _, want := range []string{"Count: 1", "Count: 2", "Count: 3"} {
			mustSay(t, tab.Do(t, clickNamed(`button "Add"`)), want)
		}
	})

	registerPage("changes wait for the timer of a batch's earlier step", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, `<p id=said></p><button onclick="setTimeout(() => said.textContent = 'Saved', 400)">Save</button><button>Idle</button>`)
		mustSay(t, tab.Do(t, action.Batch{Actions: []action.Step{{Params: clickNamed(`button "Save"`)}, {Params: clickNamed(`button "Idle"`)}}}), "Saved")
	})

	registerPage("changes wait for the answer on a WebSocket", func(t *testing.T, b *Browser) {
		kernel := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			for err == nil {
				var asked []byte
				if _, asked, err = conn.Read(r.Context()); err == nil {
					<-time.After(50 * time.Millisecond)
					err = conn.Write(r.Context(), websocket.MessageText, append(asked, " done"...))
				}
			}
		})
		tab := withModelDefaults(b).OpenHTML(t, `<button onclick="kernel.send('Cell')">Run</button><p id=said></p><script>
			const kernel = new WebSocket(location.origin.replace('http', 'ws') + '`+kernel+`');
			kernel.onopen = () => kernel.send('Start');
			kernel.onmessage = event => said.textContent = event.data</script>`)
		tab.Do(t, action.Wait{Text: "Start done"})
		mustSay(t, tab.Do(t, clickNamed(`button "Run"`)), "Cell done")
	})

	registerPage("changes wait for a WebSocket that the action opened", func(t *testing.T, b *Browser) {
		kernel := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			<-time.After(300 * time.Millisecond)
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_, _, _ = conn.Read(r.Context()) // Until the tab closes.
			}
		})
		tab := withModelDefaults(b).OpenHTML(t, `<p id=said></p>
			<button onclick="new WebSocket(location.origin.replace('http', 'ws') + '`+kernel+`').onopen = () => said.textContent = 'Connected'">Start</button>`)
		mustSay(t, tab.Do(t, clickNamed(`button "Start"`)), "Connected")
	})

	registerPage("changes are bounded and leave out tickers", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, `<div><p id=clock></p><span id=said></span></div><ul id=feed></ul><div id=list></div>
			<button onclick="said.textContent = 'Saved'">Save</button>
			<button onclick="list.innerHTML = Array.from({length: 200}, (_, i) => '<p><a href=#' + i + '>Result ' + i + '</a>').join('') + '<p role=alert>Too many'">Search</button>
			<div id=filler></div><script>
			filler.innerHTML = '<p>Filler</p>'.repeat(400);
			let ticks = 0;
			setInterval(() => {
				clock.textContent = 'Price ' + Math.random();
				feed.append(Object.assign(document.createElement('li'), {textContent: 'Trade ' + ++ticks}));
				if (feed.children.length > 3) feed.firstChild.remove();
			}, 60)</script>`)
		plain := b.Tab(tab.ID)
		plain.Eval(t, "ticks = 0")
		plain.Do(t, action.Wait{Fn: "ticks > 16"})
		saved := tab.Do(t, clickNamed(`button "Save"`))
		mustSay(t, saved, "Saved", "change by themselves")
		mustNotSay(t, saved, "Price", "Trade")
		found := tab.Do(t, clickNamed(`button "Search"`))
		mustSay(t, found, `link "Result 0"`, "Too many", "more changed lines were left out")
		if chars := len(found.Terminal()); chars > 3500 {
			t.Errorf("the result has %d characters", chars)
		}
	})

	registerPage("changes after a new document are its lean snapshot", func(t *testing.T, b *Browser) {
		next := b.Site.Page(`<div id=app hidden><input aria-label=Code><button onclick="fetch('/seen?' + this.previousSibling.value)">Send</button></div>
			<script>setTimeout(() => app.hidden = false, 1200)</script>`)
		model := withModelDefaults(b)
		opened := model.Tab("").Do(t, action.Open{URL: b.Site.Main + b.Site.Page(`<a href=`+next+`>Next</a>`)})
		tab := model.Adopt(t, opened.Reply.(*action.OpenReply).TargetID)
		tab.Do(t, action.Type{Ref: refIn(t, tab.Do(t, action.Click{Ref: refIn(t, opened, `link "Next"`)}), `textbox "Code"`), Text: "1"})
		refIn(t, tab.Do(t, action.Back{}), `link "Next"`)

		steps := func(params ...action.Params) action.Batch {
			var batch action.Batch
			for _, p := range params {
				batch.Actions = append(batch.Actions, action.Step{Params: p})
			}
			return batch
		}
		through := tab.Do(t, steps(clickNamed(`link "Next"`), action.Fill{Fields: []action.FillField{{Ref: `textbox "Code"`, Value: "42"}}}, clickNamed(`button "Send"`)))
		b.Site.AwaitSeen(t, "42")
		refIn(t, through, `button "Send"`)
		stopped := Reply[*action.BatchReply](t, tab, steps(action.Back{}, clickOn("a")))
		mustEqual(t, "why it ended", stopped.Aborted.Reason, "navigation")
	})

	registerPage("changes wait for a new page's main content", func(t *testing.T, b *Browser) {
		tab := withModelDefaults(b).OpenHTML(t, "")
		page := b.Site.Page(`<nav><a href=#h>Home</a></nav><main id=app></main><script>setTimeout(() => app.textContent = 'Started', 1200)</script>`)
		mustSay(t, tab.Do(t, action.Navigate{URL: b.Site.Main + page}), "Started", `link "Home" [ref=`)
	})

	registerPage("a role and a name stand for a ref", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<h2>Files</h2><p>Alpha <button onclick="document.title = 'alpha'">Remove</button></p><p>Beta <button onclick="document.title = 'beta'">Remove</button></p>
			<button onclick="document.title = 'all'">Delete all</button><input type=search aria-label="Find:">
			<button onclick="setTimeout(() => ask.showModal(), 300)">Ask</button><dialog id=ask><button onclick="document.title = 'asked'">Confirm</button><button onclick="document.title = 'front'">Remove</button></dialog>`)
		several := tab.Fail(t, clickNamed(`button "Remove"`))
		listed := regexp.MustCompile(`\[ref=(\w+)\].*Beta`).FindStringSubmatch(several.PageText)
		if listed == nil || !strings.Contains(several.Message, "matches 2 elements") || several.Outcome != action.NotRun {
			t.Fatalf("got %v", several)
		}
		tab.Do(t, action.Click{Ref: listed[1]})
		tab.Expect(t, "document.title", "beta")
		tab.Within(2000).FailWith(t, clickNamed(`button "Delete"`), action.ElementNotFound, `button "Delete all" [ref=`)
		tab.Do(t, clickNamed(`button "delete *"`))
		tab.Expect(t, "document.title", "all")
		tab.Do(t, action.Type{Ref: `role=textbox[name="Find"]`, Text: "x"})
		mustSay(t, tab.Do(t, action.Evaluate{Ref: `heading "Files"`, Fn: "el => el.tagName"}), "H2")
		tab.Do(t, clickNamed(`button "Ask"`))
		tab.Do(t, clickNamed(`button "Confirm"`))
		tab.Do(t, clickNamed(`button "Remove"`))
		tab.Expect(t, "document.title", "front")
	})

	registerPage("a snapshot does not take the changes of actions for a ticker", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<p>Count: <b id=count>0</b></p><button onclick="count.textContent++">Add</button>`)
		look(t, tab, action.Snapshot{Changes: true})
		for _, want := range []string{"Count: 1", "Count: 2", "Count: 3", "Count: 4"} {
			tab.Do(t, clickNamed(`button "Add"`))
			<-time.After(150 * time.Millisecond) // As between two commands.
			look(t, tab, action.Snapshot{Changes: true}).has(t, want)
		}
	})

	registerPage("a snapshot gives only the changes since the last", func(t *testing.T, b *Browser) {
		for _, options := range []action.Snapshot{{}, {Interactive: true}, {Mode: "lean"}} {
			tab := b.OpenHTML(t, `<a href=#>Stays</a><button onclick="this.after(Object.assign(document.createElement('button'), {textContent: 'New' + ++n}))">Add</button><script>n = 0</script>`)
			look(t, tab, options)
			options.Changes = true
			for _, added := range []string{"New1", "New2"} {
				tab.Do(t, clickNamed(`button "Add"`))
				since := look(t, tab, options)
				since.lacks(t, "Stays")
				mustEqual(t, "its ref", since.Refs[since.ref(t, added)].Name, added)
				mustEqual(t, "refs", len(since.Refs), 1)
			}
			look(t, tab, options).has(t, "(no change)")
			tab.Do(t, action.Reload{})
			mustSay(t, tab.Do(t, options), "Stays", "whole snapshot")
		}
	})
}
