//go:build integration && linux

package sandbox_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

func TestAWatcherTakesOverThroughAnotherController(t *testing.T) {
	w := newWorld(t)
	one, other := w.Start(), w.Start()
	agent := one.Agent("a")
	if prompt, err := one.Prompt(t.Context(), agent.Caller); err != nil || strings.Contains(prompt, "/view/") {
		t.Errorf("with no sandbox, the prompt is %q, %v", prompt, err)
	}
	w.open(agent, "/account")

	person := w.NewPerson()
	prompt, err := one.Prompt(t.Context(), agent.Caller)
	must(t, err)
	link := strings.Replace(regexp.MustCompile(`http://\S+`).FindString(prompt), one.PublicURL, other.PublicURL, 1)
	if status, _ := get(t, link); status != http.StatusOK {
		t.Fatalf("a preview of %s got %d", link, status)
	}
	person.Open(link, "Watching the agent")
	if got := redeem(t, link); got != http.StatusGone {
		t.Errorf("a second browser got %d", got)
	}
	agent.Sees("Please sign in")

	pruner := w.Start(flow.PruneAtOnce)
	if removed := flow.Reply[action.RemovedReply](pruner.Operator(), action.PruneSandboxes{}).Removed; len(removed) != 0 {
		t.Fatalf("a sandbox that is being watched was pruned: %v", removed)
	}
	must(t, pruner.Close())

	person.Do(action.Click{Selector: "#take-over"})
	person.Do(action.Wait{Text: "You have control"})
	agent.Refused(action.Snapshot{}, action.HandedOff, "wait=true")
	other.Agent("a").Refused(action.Snapshot{}, action.HandedOff)
	if got := agent.Sandbox(); got.State != "handoff" || got.Viewers != 1 {
		t.Errorf("the sandbox is %+v", got)
	}
	person.SignIn(w.Site)
	person.Do(action.Click{Selector: "#hand-back"})
	person.Do(action.Wait{Text: "Watching the agent"})
	snapshot := agent.Do(action.Snapshot{})
	flow.Contains(t, snapshot.Text(), "Signed in", "A person has had control")

	agent.Do(action.Stop{})
	person.Do(action.Wait{Text: "This browser has stopped"})
}

func TestAnAbandonedHandoffTimesOut(t *testing.T) {
	w := newWorld(t)
	agent := w.Start(func(_ *config.Settings, s *config.Sandbox) { s.Browser.HandoffTimeoutMs = 3000 }).Agent("a")
	w.open(agent, "/account")
	flow.Contains(t, notes(agent.Do(action.Handoff{Reason: "Sign in", Wait: true})), "Nobody is watching")
	// Repeating the reason waits for the same handoff, whether or not that has ended by now.
	got := flow.Reply[action.HandoffReply](agent, action.Handoff{Reason: "Sign in", Wait: true})
	if got.Control != action.ControlAgent || !got.TimedOut || got.URL != w.Site.URL+"/account" {
		t.Errorf("the reply is %+v", got)
	}
	agent.Sees("Please sign in")
}
