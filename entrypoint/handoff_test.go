//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
)

// newHandoffControl returns one whose Chromium does not answer, and what the relay was told.
func newHandoffControl() (*handoffControl, *[]bool) {
	var shut []bool
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no browser") }
	return &handoffControl{
		guard: &secretGuard{ledger: &adminserver.Secrets{}},
		state: adminserver.NewState(admin.Status{}), tools: devtools{client: &http.Client{Transport: &http.Transport{DialContext: refuse}}},
		suspendRelay: func(out bool) { shut = append(shut, out) }, saveLogins: func(context.Context) {},
	}, &shut
}

func TestHandoffTimesOutOnlyWithoutInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, shut := newHandoffControl()
		_, err := h.state.Claim(admin.Claim{Key: "session", HandoffTimeout: time.Minute})
		must(t, err)
		began := time.Now()
		must(t, h.TakeOver())
		must(t, h.begin(admin.HandoffRequest{Reason: "too late", Timeout: time.Second}, false))
		time.Sleep(50 * time.Second)
		if !h.Input() {
			t.Fatal("the person has no control")
		}
		handoff := h.state.Await(t.Context(), func(s admin.Status) bool { return !s.Handoff.Active() }).Handoff
		if handoff.Outcome != admin.OutcomeTimedOut || !handoff.Unasked || time.Since(began) != 110*time.Second {
			t.Errorf("after %s: %+v", time.Since(began), handoff)
		}
		h.HandBack()
		if h.Input() || !slices.Equal(*shut, []bool{true, false}) {
			t.Errorf("input passes: %v; the relay was told %v", h.Input(), *shut)
		}
	})
}
