package approvals

import (
	"testing"
	"testing/synctest"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func TestSilenceDeniesAndAGrantIsOneSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk := New(Options{})
		question := action.Approval{ID: "a", Session: "s", Site: "shop.test"}
		if got := desk.Ask(t.Context(), question); got.State != action.Unanswered || desk.Answer("a", action.AllowOnce, "late") == nil {
			t.Fatalf("after silence: %+v", got)
		}
		go func() {
			synctest.Wait()
			_ = desk.Answer("a", action.AllowSite, "ada")
		}()
		got := desk.Ask(t.Context(), question)
		_, own := desk.Granted("", "s", "shop.test")
		_, others := desk.Granted("", "other", "shop.test")
		if got != (Decision{action.Sent, action.AllowSite, "ada"}) || !own || others {
			t.Fatalf("got %+v; granted to its session: %t, to another: %t", got, own, others)
		}
	})
}
