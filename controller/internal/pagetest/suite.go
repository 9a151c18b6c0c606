// Package pagetest is the one suite of page actions, which every kind of browser must pass.
//
// A case judges an action by what the page or the fixture server saw. Each file registers its own in init.
package pagetest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Driver runs requests on one browser, as one caller.
type Driver interface {
	Do(ctx context.Context, request action.Request) (action.Result, error)
}

// DriverFunc adapts a function to Driver.
type DriverFunc func(ctx context.Context, request action.Request) (action.Result, error)

// Do implements Driver.
func (f DriverFunc) Do(ctx context.Context, request action.Request) (action.Result, error) {
	return f(ctx, request)
}

// Browser is what the suite runs on. Its policy allows Site.AllowedHostnames, and no other private address.
type Browser struct {
	Driver Driver
	Site   *Site
	// UploadsDir is the caller's uploads folder.
	UploadsDir string
	// Remote marks a browser whose downloads cannot be fetched.
	Remote bool
	// Attached marks a browser that is behind no proxy of ours.
	Attached bool
}

type testCase struct {
	name string
	run  func(*testing.T, *Browser)
}

var everywhere, pageCases []testCase

// register adds a case that every kind of browser runs.
func register(name string, run func(*testing.T, *Browser)) {
	everywhere = append(everywhere, testCase{name, run})
}

// registerPage adds a case that does not depend on how the browser is reached, such as how a page is read.
func registerPage(name string, run func(*testing.T, *Browser)) {
	pageCases = append(pageCases, testCase{name, run})
}

// Run runs the cases for every kind of browser.
func Run(t *testing.T, b *Browser) { run(t, b, everywhere) }

// RunPages runs the other cases, for which one headless and one headed browser are enough.
func RunPages(t *testing.T, b *Browser) { run(t, b, pageCases) }

// run runs each case as a subtest, one after another. A case closes the tabs that it opened.
func run(t *testing.T, b *Browser, cases []testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			b.Site.forget()
			c.run(t, b)
		})
	}
}

// patientMs is the timeout of an action that should succeed: a loaded machine must not fail it.
const patientMs = 60_000

// Tab is a tab that a case drives.
type Tab struct {
	ID      string
	browser *Browser
	// timeoutMs is zero for a generous timeout.
	timeoutMs int
}

// Tab returns a handle on a tab by any of its names. The empty name is the last used.
func (b *Browser) Tab(id string) *Tab { return &Tab{ID: id, browser: b} }

// Adopt returns a tab that a page opened, and closes it when the case ends.
func (b *Browser) Adopt(t testing.TB, id string) *Tab {
	t.Cleanup(func() {
		_, err := b.Driver.Do(context.Background(), action.Request{TargetID: id, TimeoutMs: patientMs, Params: action.Close{}})
		if err != nil && !errors.Is(err, action.NotFound) {
			t.Errorf("closing tab %s: %v", id, err)
		}
	})
	return b.Tab(id)
}

// Open opens a URL, or a path of the site's main origin, in a tab that is closed when the case ends.
func (b *Browser) Open(t testing.TB, address string) *Tab {
	t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.Site.Main + address
	}
	return b.Adopt(t, Reply[*action.OpenReply](t, b.Tab(""), action.Open{URL: address}).TargetID)
}

// OpenHTML opens a page that is given in place. It has the placeholders of a fixture.
func (b *Browser) OpenHTML(t testing.TB, html string) *Tab {
	t.Helper()
	return b.Open(t, b.Site.Page(html))
}

// Within returns the tab with a timeout, for an action that is expected to run out of time.
func (tab *Tab) Within(timeoutMs int) *Tab { return &Tab{tab.ID, tab.browser, timeoutMs} }

// Try runs an action.
func (tab *Tab) Try(t testing.TB, params action.Params) (action.Result, error) {
	return tab.browser.Driver.Do(t.Context(), action.Request{TargetID: tab.ID, TimeoutMs: cmp.Or(tab.timeoutMs, patientMs), Params: params})
}

// Do runs an action that must succeed.
func (tab *Tab) Do(t testing.TB, params action.Params) action.Result {
	t.Helper()
	result, err := tab.Try(t, params)
	if err != nil {
		t.Fatalf("%T%+v: %v", params, params, err)
	}
	return result
}

// Act is Do for an action whose interest is in what followed.
func (tab *Tab) Act(t testing.TB, params action.Params) *action.PageReply {
	t.Helper()
	return tab.Do(t, params).Reply.(interface{ Page() *action.PageReply }).Page()
}

// Reply is Do with the reply's type.
func Reply[R action.Reply](t testing.TB, tab *Tab, params action.Params) R {
	t.Helper()
	return tab.Do(t, params).Reply.(R)
}

// Fail runs an action that must fail.
func (tab *Tab) Fail(t testing.TB, params action.Params) *action.Error {
	t.Helper()
	result, err := tab.Try(t, params)
	if err == nil {
		t.Fatalf("%T%+v succeeded: %s", params, params, result.Terminal())
	}
	return action.AsError(err)
}

// failAs is Fail for an action that should end with a code. An action finds the cause that it will give only if a busy
// machine lets it make one try, so a short timeout that passes before then is doubled.
func (tab *Tab) failAs(t testing.TB, params action.Params, code action.Code) *action.Error {
	t.Helper()
	err := tab.Fail(t, params)
	if err.Code != action.Timeout || code == action.Timeout || tab.timeoutMs == 0 || 2*tab.timeoutMs > patientMs {
		return err
	}
	t.Logf("%T%+v: %v", params, params, err)
	return tab.Within(2*tab.timeoutMs).failAs(t, params, code)
}

// FailWith runs an action that must fail with a code, and with each of some words in its error.
func (tab *Tab) FailWith(t testing.TB, params action.Params, code action.Code, words ...string) {
	t.Helper()
	err := tab.failAs(t, params, code)
	if err.Code != code || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("%T%+v: got %s: %v\nwant %s with %q", params, params, err.Code, err, code, words)
	}
}

// Eval runs script in the page. It returns a string as it is, and anything else as JSON.
func (tab *Tab) Eval(t testing.TB, script string) string {
	t.Helper()
	value := Reply[*action.EvaluateReply](t, tab, action.Evaluate{Fn: script}).Result
	if text := ""; bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Expect checks what Eval returns.
func (tab *Tab) Expect(t testing.TB, script, want string) {
	t.Helper()
	if got := tab.Eval(t, script); got != want {
		t.Fatalf("%s = %s, want %s", script, got, want)
	}
}
