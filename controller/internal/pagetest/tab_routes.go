package pagetest

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// lag is long enough that an action which did not wait would be caught returning early.
const lag = 150 * time.Millisecond

// slowPage serves a page after a pause.
func (s *Site) slowPage(html string) string {
	return s.Handle(func(w http.ResponseWriter, _ *http.Request) {
		<-time.After(lag)
		s.WritePage(w, html)
	})
}

// held serves what start writes, and the rest only after release, which the end of the case also calls.
func (s *Site) held(t testing.TB, start, rest http.HandlerFunc) (path string, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return s.Handle(func(w http.ResponseWriter, r *http.Request) {
		if start != nil {
			start(w, r)
			w.(http.Flusher).Flush()
		}
		select {
		case <-released:
			if rest != nil {
				rest(w, r)
			}
		case <-r.Context().Done():
		}
	}), release
}

func (s *Site) redirect(to string) string {
	return s.Handle(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, http.StatusFound) })
}

func writes(text string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		_, _ = io.WriteString(w, text)
	}
}

func mustEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mustNote(t testing.TB, result action.Result, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(result.Notes, "\n"), words) {
		t.Fatalf("no note says %q: %q", words, result.Notes)
	}
}

func only[T any](t testing.TB, what string, list []T) T {
	t.Helper()
	if len(list) != 1 {
		t.Fatalf("want one %s, got %+v", what, list)
	}
	return list[0]
}

// clickOn is a click by selector.
func clickOn(selector string) action.Click { return action.Click{Selector: selector} }

// Listed finds a tab in the list of tabs.
func (b *Browser) Listed(t testing.TB, id string) (action.Tab, bool) {
	t.Helper()
	for _, tab := range Reply[*action.TabsReply](t, b.Tab(""), action.Tabs{}).Tabs {
		if tab.TargetID == id {
			return tab, true
		}
	}
	return action.Tab{}, false
}
