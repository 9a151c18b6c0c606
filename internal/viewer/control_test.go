package viewer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newViewer returns one whose browser does not answer, and what it has told the other connections.
func newViewer(t *testing.T) (*Viewer, *[]bool) {
	var suspended []bool
	return New(t.Context(), Options{
		State: adminserver.NewState(admin.Status{}), Secrets: &adminserver.Secrets{},
		Dial:    func(context.Context) (*cdp.Conn, error) { return nil, errors.New("no browser") },
		Suspend: func(on bool) { suspended = append(suspended, on) }, SaveLogins: func(context.Context) {},
	}), &suspended
}

func awaitEnd(t *testing.T, v *Viewer) *admin.Handoff {
	return v.options.State.Await(t.Context(), func(s admin.Status) bool { return !s.Handoff.Active() }).Handoff
}

func TestHandoffTimesOutOnlyWithoutInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, suspended := newViewer(t)
		_, err := v.options.State.Claim(admin.Claim{Key: "session", HandoffTimeout: time.Minute})
		must(t, err)
		began, holder, watcher := time.Now(), &client{seat: seat{page: "a"}}, &client{seat: seat{page: "b"}}
		must(t, v.takeOver(holder))
		must(t, v.handOff(admin.HandoffRequest{Reason: "later", Timeout: time.Second}))
		time.Sleep(50 * time.Second)
		if !v.admit(holder, Input{Type: "active"}) {
			t.Fatal("the person has no control")
		}
		time.Sleep(50 * time.Second)
		v.admit(watcher, Input{Type: "active"})
		v.admit(holder, Input{Type: "fit"})
		if handoff := awaitEnd(t, v); handoff.Outcome != admin.OutcomeTimedOut || !handoff.Unasked || handoff.Reason != "later" || time.Since(began) != 110*time.Second {
			t.Errorf("after %s: %+v", time.Since(began), handoff)
		}
		must(t, v.handOff(admin.HandoffRequest{Reason: "again", OnlyReason: true}))
		if v.admit(holder, Input{Type: "text"}) || !slices.Equal(*suspended, []bool{true, false}) {
			t.Errorf("input passes, or the other connections were told %v", *suspended)
		}
	})
}

func TestALinkWorksOnceForAMinuteOrForItsHandoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, _ := newViewer(t)
		issue := func() string {
			ticket, err := v.ticket("")
			must(t, err)
			return ticket.Secret
		}
		want := func(what, sponsor, ticket string, opens bool) (session string) {
			t.Helper()
			if session, _ = v.openSession(sponsor, ticket); (session != "") != opens {
				t.Errorf("%s opens: %v", what, !opens)
			}
			return session
		}
		first, second := issue(), issue()
		time.Sleep(59 * time.Second)
		want("no ticket", "", "", false)
		want("a wrong one", "", first[1:], false)
		want("another sponsor's", "token", first, false)
		watching := want("the first use", "", first, true)
		want("the second use", "", first, false)
		time.Sleep(time.Second)
		want("after a minute", "", second, false)

		must(t, v.handOff(admin.HandoffRequest{Timeout: time.Hour}))
		first, second = issue(), issue()
		time.Sleep(20 * time.Minute)
		helping := want("while its handoff waits", "", first, true)
		time.Sleep(20 * time.Minute)
		if v.findSession("", helping) == nil || v.findSession("", watching) != nil {
			t.Error("a closed page's session must last for its handoff, and otherwise only for a while")
		}
		awaitEnd(t, v)
		must(t, v.handOff(admin.HandoffRequest{}))
		want("in a later handoff", "", second, false)

		for range maxPasses {
			issue()
		}
		if _, err := v.ticket(""); err == nil {
			t.Error("there is no limit")
		}
		awaitEnd(t, v)
	})
}

func TestTheAddressBarTakesOnlyWebAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		" example.com/a?b ": "https://example.com/a?b", "http://intranet": "http://intranet", "localhost:8080": "http://localhost:8080", "[::1]:80": "http://[::1]:80",
		"hunter22": "", "two words.com": "", "ada@example.com": "", "": "", "file:///etc/passwd": "", "chrome://settings": "",
		"javascript:alert(1)": "", "javascript://example.com/%0aalert(1)": "", "data:text/html,a.b": "", "view-source:https://example.com": "",
	} {
		if got, _ := webAddress(typed); got != want {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}
