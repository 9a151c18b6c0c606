package approvals

import (
	"testing"
	"testing/synctest"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func TestSilenceDeniesAndAGrantIsOneSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := New(Options{})
		question := action.Approval{ID: "a", Session: "s", Site: "shop.test"}
		if got := queue.Ask(t.Context(), question); got.State != action.Unanswered || queue.Answer("a", action.AllowOnce, "late") == nil {
			t.Fatalf("after silence: %+v", got)
		}
		go func() {
			synctest.Wait()
			_ = queue.Answer("a", action.AllowSite, "ada")
		}()
		got := queue.Ask(t.Context(), question)
		_, own := queue.Granted("", "s", "shop.test")
		_, others := queue.Granted("", "other", "shop.test")
		if got != (Decision{action.Sent, action.AllowSite, "ada"}) || !own || others {
			t.Fatalf("got %+v; granted to its session: %t, to another: %t", got, own, others)
		}
	})
}
