package pagetest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func mustSay(t testing.TB, result action.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Terminal(), text) {
			t.Fatalf("the result lacks %q:\n%s", text, result.Terminal())
		}
	}
}

func mustNotSay(t testing.TB, result action.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(result.Terminal(), text) {
			t.Fatalf("the result has %q:\n%s", text, result.Terminal())
		}
	}
}

// heldRoute answers once the channel is closed.
func heldRoute(s *Site) (path string, release chan struct{}) {
	release = make(chan struct{})
	return s.Handle(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}), release
}

func init() {
	registerPage("an open request is named and the navigation after it is reported", func(t *testing.T, b *Browser) {
		slow, release := heldRoute(b.Site)
		next := b.Site.Page(`<script>fetch('/seen?arrived')</script>Created`)
		tab := b.OpenHTML(t, `<button onclick="fetch('`+slow+`?token=1', {method: 'POST'}).then(() => location = '`+next+`')">Create</button>`)
		mustEqual(t, "of the click", only(t, "request", tab.Act(t, clickOn("button")).OpenRequests), "POST "+slow)
		mustSay(t, tab.Do(t, action.Snapshot{}), "still waiting for its server", "POST "+slow)
		close(release)
		b.Site.AwaitSeen(t, "arrived")
		mustSay(t, tab.Do(t, action.Text{}), "Created", "The tab navigated", next)
		mustNotSay(t, tab.Do(t, action.Text{}), "navigated", "waiting")
	})

	registerPage("an open request that only repeats a long poll is not named", func(t *testing.T, b *Browser) {
		events := make(chan struct{}, 1)
		poll := b.Site.Handle(func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				events <- struct{}{}
				return
			}
			select {
			case <-events:
			case <-r.Context().Done():
			}
		})
		tab := b.OpenHTML(t, `<button onclick="fetch('`+poll+`', {method: 'POST'})">Send</button>
			<script>(function again(n) { fetch('`+poll+`?' + n).then(() => again(++window.polls)) })(window.polls = 0)</script>`)
		mustEqual(t, "named", len(tab.Act(t, clickOn("button")).OpenRequests), 0)
		tab.Do(t, action.Wait{Fn: "polls === 1"})
		mustNotSay(t, tab.Do(t, action.Wait{TimeMs: 400}), "waiting for its server")
	})

	registerPage("a page that is empty while it loads says so", func(t *testing.T, b *Browser) {
		slow, release := heldRoute(b.Site)
		defer close(release)
		opened := Reply[*action.OpenReply](t, b.Tab(""), action.Open{URL: b.Site.Main + b.Site.Page(`<script>fetch('`+slow+`')</script>`)})
		tab := b.Adopt(t, opened.TargetID)
		mustEqual(t, "of open", only(t, "request", opened.OpenRequests), "GET "+slow)
		mustSay(t, tab.Do(t, action.Snapshot{}), "GET "+slow, "may still be loading")
	})

	registerPage("an action says that it left a timer running", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button onclick="setTimeout(() => document.title = 'fired', 1000)">Later</button><p onclick="clearTimeout(setTimeout(alert, 500))">Never</p>`)
		mustEqual(t, "after a timer that was cleared", tab.Act(t, clickOn("p")).StillChanging, false)
		mustEqual(t, "said or over", tab.Act(t, clickOn("button")).StillChanging || tab.Eval(t, "document.title") == "fired", true)
	})

	registerPage("a message that came and went is in a result", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<button id=pay onclick="alerted.textContent = 'Card declined'">Pay</button><button id=save>Save</button>
			<div id=alerted role=alert></div><div id=polite role=status></div>
			<div id=unseen role=alert style="position: absolute; width: 1px; height: 1px; overflow: hidden"></div><script>
			save.onclick = () => {
				const toast = Object.assign(document.createElement('div'), {textContent: 'Quota reached', style: 'position: fixed; bottom: 0'});
				document.body.append(toast);
				polite.textContent = 'Draft kept';
				unseen.textContent = 'For screen readers';
				setTimeout(() => { toast.remove(); polite.textContent = ''; setTimeout(() => fetch('/seen?gone'), 300) }, 2000);
			}</script>`)
		mustEqual(t, "of the click", only(t, "alert", tab.Act(t, clickOn("#pay")).Alerts), "Card declined")
		clicked := tab.Act(t, clickOn("#save"))
		b.Site.AwaitSeen(t, "gone")
		said := strings.Join(append(clicked.Alerts, tab.Act(t, action.Snapshot{}).Alerts...), "|")
		if said != "Draft kept|Quota reached" && said != "Quota reached|Draft kept" {
			t.Fatalf("the results had %q", said)
		}
	})

	registerPage("a change of address within the page is told from a new document", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<p onclick="history.pushState(null, '', '#editing')">Editing</p><a href=/plain.html>Leave</a>`)
		mustSay(t, tab.Do(t, clickOn("p")), "within the page, and refs still hold", "#editing")
		mustSay(t, tab.Do(t, clickOn("a")), "The tab navigated")
	})

	registerPage("an action whose tab closes before it runs is an error", func(t *testing.T, b *Browser) {
		popup := b.Site.Page(`<button disabled>Pay</button><input disabled><script>function leave() { setTimeout(close, 1500) }</script>`)
		tab := b.OpenHTML(t, `<button onclick="window.open('`+popup+`')">Open</button>`)
		for _, params := range []action.Params{clickOn("button"), action.Type{Selector: "input", Text: "4242"}, clickOn("#absent")} {
			opened := b.Adopt(t, only(t, "new tab", tab.Act(t, clickOn("button")).NewTabs).TargetID)
			opened.Eval(t, "leave()")
			if err := opened.Fail(t, params); err.Code != action.NotFound || err.Outcome != action.NotRun {
				t.Errorf("%T: got %s and %s: %v", params, err.Code, err.Outcome, err)
			}
		}
	})
}
