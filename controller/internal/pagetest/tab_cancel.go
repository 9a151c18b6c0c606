package pagetest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// Unending serves a request that start may begin to answer, and that never ends. /seen gets "asked" when it comes, and
// "dropped" when the browser gives it up.
func (s *Site) Unending(t testing.TB, start http.HandlerFunc) string {
	return s.Handle(func(w http.ResponseWriter, r *http.Request) {
		if start != nil {
			start(w, r)
			w.(http.Flusher).Flush()
		}
		s.record("asked")
		select {
		case <-r.Context().Done():
			s.record("dropped")
		case <-t.Context().Done():
		}
	})
}

// cancelAt runs an action, and cancels it once the server has seen mark.
func (tab *Tab) cancelAt(t testing.TB, mark string, params action.Params) {
	t.Helper()
	tab.endAt(t, mark, params, errors.New("a cause of the caller's own"))
}

func (tab *Tab) endAt(t testing.TB, mark string, params action.Params, cause error) {
	t.Helper()
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	ended := make(chan error, 1)
	go func() {
		_, err := tab.browser.Driver.Do(ctx, action.Request{TargetID: tab.ID, TimeoutMs: patientMs, Params: params})
		ended <- err
	}()
	tab.browser.Site.AwaitSeen(t, mark)
	cancel(cause)
	if err := <-ended; !errors.Is(err, action.Canceled) || !errors.Is(err, context.Canceled) {
		t.Fatalf("%T ended with %v", params, err)
	}
}

// endlessScript tells the server that it has begun.
const endlessScript = `const request = new XMLHttpRequest(); request.open('GET', '/seen?looping', false); request.send(); for (;;) {}`

// fileStart has no keep-alive, for which the browser would go on reading a dropped answer for 5 seconds.
var fileStart = writes(strings.Repeat("x", 4096), "Content-Disposition", "attachment", "Content-Type", "application/zip", "Connection", "close")

func init() {
	register("cancelling stops a navigation", func(t *testing.T, b *Browser) {
		silent := b.Site.Unending(t, nil)
		tab := b.OpenHTML(t, `<title>old</title><a href=`+silent+`>go</a>`)
		count := func() int { return len(Reply[*action.TabsReply](t, b.Tab(""), action.Tabs{}).Tabs) }
		before := count()
		for _, params := range []action.Params{action.Navigate{URL: b.Site.Main + silent}, clickOn("a"), action.Open{URL: b.Site.Main + silent}} {
			b.Site.forget()
			tab.cancelAt(t, "asked", params)
			b.Site.AwaitSeen(t, "dropped")
			tab.Expect(t, "document.title", "old")
		}
		testbed.Eventually(t, "the tab of the open has gone", func() bool { return count() == before })
	})

	register("an open that is cancelled at any moment leaves no tab", func(t *testing.T, b *Browser) {
		b.Open(t, "/plain.html")
		count := func() int { return len(Reply[*action.TabsReply](t, b.Tab(""), action.Tabs{}).Tabs) }
		before, open := count(), action.Open{URL: b.Site.Main + b.Site.Unending(t, nil)}
		for delay := 250 * time.Microsecond; delay < 200*time.Millisecond; delay *= 2 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(delay, cancel)
			if _, err := b.Driver.Do(ctx, action.Request{Params: open}); !errors.Is(err, context.Canceled) {
				t.Fatalf("after %s: %v", delay, err)
			}
		}
		testbed.Eventually(t, "its tabs have gone", func() bool { return count() == before })
	})

	register("cancelling stops a script, and so does the timeout of a wait", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		for _, params := range []action.Params{action.Evaluate{Fn: endlessScript}, action.Wait{Fn: endlessScript}} {
			b.Site.forget()
			tab.cancelAt(t, "looping", params)
			tab.Expect(t, "document.title", "Plain")
		}
		tab.Within(1000).FailWith(t, action.Wait{Fn: "for (;;) {}"}, action.Timeout, "script was stopped")
		tab.Expect(t, "document.title", "Plain")
	})

	register("cancelling stops a batch", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		tab.cancelAt(t, "looping", action.Batch{StopOnError: new(false), Actions: []action.Step{
			{Params: action.Evaluate{Fn: endlessScript}}, {Params: action.Evaluate{Fn: "document.title = 'went on'"}},
		}})
		tab.Expect(t, "document.title", "Plain")
	})

	register("cancelling stops input, and leaves nothing held", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<textarea></textarea><script>events = []; onclick = e => e.target.matches('textarea') && events.push('click')
			for (const type of ['keydown', 'keyup', 'mousedown', 'mouseup']) addEventListener(type, () => events.push(type) == 1 && fetch('/seen?down'))</script>`)
		cancel := func(params action.Params) {
			tab.Do(t, action.Evaluate{Fn: "events = []"})
			b.Site.forget()
			tab.cancelAt(t, "down", params)
			tab.Do(t, action.Wait{Fn: "events.join().includes('up')"})
		}
		cancel(action.Click{Selector: "textarea", DoubleClick: true, DelayMs: 5000})
		tab.Expect(t, "events.join()", "mousedown,mouseup")
		cancel(action.Press{Key: "Shift+a", DelayMs: 5000})
		tab.Expect(t, "events.join()", "keydown,keydown,keyup,keyup")
		cancel(action.Type{Selector: "textarea", Text: strings.Repeat("a", 20_000), Slowly: true})
		typed := tab.Eval(t, "events.length")
		tab.Expect(t, "new Promise(done => setTimeout(() => done([events.length, events.at(-1), events.length < 40000].join()), 100))", typed+",keyup,true")
	})

	registerFetchable("cancelling stops a download", func(t *testing.T, b *Browser) {
		file := b.Site.Unending(t, fileStart)
		tab := b.OpenHTML(t, `<a href=`+file+`>get</a>`)
		for _, params := range []action.Params{action.Download{Ref: firstRef(t, tab)}, clickOn("a"), action.Navigate{URL: b.Site.Main + file}} {
			b.Site.forget()
			tab.cancelAt(t, "asked", params)
			b.Site.AwaitSeen(t, "dropped")
		}
		tab.Within(500).FailWith(t, action.WaitForDownload{}, action.Timeout, "no download began")
	})

	registerFetchable("cancelling stops a download whose server answers later", func(t *testing.T, b *Browser) {
		answer := make(chan struct{})
		tab := b.OpenHTML(t, `<a download href=`+b.Site.Unending(t, func(w http.ResponseWriter, r *http.Request) {
			b.Site.record("thinking")
			<-answer
			fileStart(w, r)
		})+`>get</a>`)
		tab.cancelAt(t, "thinking", action.Download{Ref: firstRef(t, tab)})
		tab.Expect(t, "1", "1") // On a node, the cancelled call may still have the tab's turn.
		close(answer)
		b.Site.AwaitSeen(t, "dropped")
		tab.Within(500).FailWith(t, action.WaitForDownload{}, action.Timeout, "no download began")
	})

	registerFetchable("a download goes on when its call is cut off, not cancelled", func(t *testing.T, b *Browser) {
		slow, finish := b.Site.SlowDownload(t)
		tab := b.OpenHTML(t, `<a href=`+slow+` onclick="fetch('/seen?clicked')">get</a>`)
		tab.endAt(t, "clicked", action.Download{Ref: firstRef(t, tab)}, target.ErrCutOff)
		finish()
		tab.ExpectDownload(t, SlowContent)
	})

	registerFetchable("cancelling a wait leaves the download to a later call", func(t *testing.T, b *Browser) {
		tab := b.Open(t, "/plain.html")
		slow, finish := b.Site.SlowDownload(t)
		tab.StartDownload(t, slow)
		tab.Do(t, action.Evaluate{Fn: "void setTimeout(() => fetch('/seen?waiting'), 300)"})
		tab.cancelAt(t, "waiting", action.WaitForDownload{Path: "unwanted.bin"})
		finish()
		mustEqual(t, "name", strings.Contains(tab.ExpectDownload(t, SlowContent).Path, "unwanted"), false)
	})
}
