// Package flow is the end-to-end test that every engine passes, and the parts that it is made of.
package flow

import (
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// Persist gives each sandbox a lasting profile.
func Persist(_ *config.Settings, sandbox *config.Sandbox) { sandbox.Browser.Persist = true }

// PruneAtOnce has a prune remove every sandbox that is not in use at that moment.
func PruneAtOnce(_ *config.Settings, sandbox *config.Sandbox) { sandbox.Prune.IdleHours = 1e-9 }

// Run has an agent meet a login form and hand off. A person signs in through the viewer and hands back. The agent
// moves a file each way and is refused the controller's loopback until that is allowed. The sandbox is pruned, and the
// next one is still signed in.
func Run(t *testing.T, c Config) {
	rig := NewRig(t, c)
	site, first := rig.Site, rig.Start(Persist)
	agent := first.Agent("worker")

	agent.Do(action.Open{URL: site.URL + "/account", Label: "bank"})
	agent.Sees("Please sign in")
	handOff(t, rig, first, agent)

	agent.Sees("Signed in")
	Contains(t, agent.Do(action.Tabs{}).Text(), "bank")
	moveFiles(t, site, first, agent)

	// The same server, by a name that the policy does not list.
	local := strings.Replace(site.URL, c.Host, "localhost", 1)
	agent.Refused(action.Navigate{URL: local}, action.NavigationBlocked, "sandbox-browser allow localhost:")
	first.Operator().Do(action.Allow{Addresses: []string{local}})
	agent.Do(action.Navigate{URL: local + "/account"})
	agent.Sees("Please sign in")

	before := agent.Sandbox()
	if before == nil || !before.Persist || before.Owner != "session:main/worker" {
		t.Fatalf("the sandbox is %+v", before)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	pruner := rig.Start(Persist, PruneAtOnce)
	testbed.Eventually(t, "only the profile is left", func() bool {
		pruner.Operator().Do(action.PruneSandboxes{})
		left := Reply[action.SandboxesReply](pruner.Operator(), action.ListSandboxes{}).Sandboxes
		return len(left) == 1 && left[0].State == "stored"
	})
	if err := pruner.Close(); err != nil {
		t.Fatal(err)
	}

	last := rig.Start(Persist)
	agent = last.Agent("worker")
	agent.Do(action.Open{URL: site.URL + "/account"})
	agent.Sees("Signed in")

	last.Operator().Do(action.RemoveSandbox{Name: before.Owner, Data: true})
	if left := Reply[action.SandboxesReply](last.Operator(), action.ListSandboxes{}).Sandboxes; len(left) != 0 {
		t.Errorf("rm --data left %+v", left)
	}
}

func handOff(t *testing.T, rig *Rig, c *Controller, agent Actor) {
	site, person := rig.Site, rig.NewPerson()
	const reason = "Please sign in to the <bank>"
	handoff := Reply[action.HandoffReply](agent, action.Handoff{Reason: reason})
	if handoff.Control != action.ControlPerson || !strings.HasPrefix(handoff.Link, c.PublicURL+"/view/") {
		t.Fatalf("the handoff is %+v", handoff)
	}
	for _, params := range []action.Params{action.Snapshot{}, action.Screenshot{}, action.Tabs{}, action.Console{}, action.Press{Key: "a"}, action.Stop{}} {
		agent.Refused(params, action.HandedOff)
	}

	person.Open(handoff.Link, "You have control")
	person.Sees(reason)
	type outcome struct {
		action.Result
		err error
	}
	returned := make(chan outcome, 1)
	go func() {
		result, err := agent.Try(action.Handoff{Wait: true})
		returned <- outcome{result, err}
	}()
	person.SignIn(site)
	person.Do(action.Click{Selector: "#hand-back"})
	back := <-returned
	if back.err != nil {
		t.Fatal(back.err)
	}
	if got := back.Reply.(*action.HandoffReply); got.Control != action.ControlAgent || got.TimedOut || got.URL != site.URL+"/account?welcome" {
		t.Fatalf("after the hand-back, the reply is %+v", got)
	}
	person.Do(action.Stop{})

	for _, log := range []action.Params{action.Console{}, action.Requests{}} {
		if text := agent.Do(log).Text(); strings.Contains(text, Password[:3]) {
			t.Errorf("what the person typed was recorded:\n%s", text)
		}
	}
}

func moveFiles(t *testing.T, site *Site, c *Controller, agent Actor) {
	const size = 100_000
	want := Hash(Content(size))
	download := Reply[action.DownloadReply](agent, action.Download{Ref: agent.Ref("Statement"), Path: "statement.bin"}).Download
	file, err := os.Open(download.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if got := Hash(file); got != want || download.SHA256 != want || download.Size != size {
		t.Errorf("the download is %+v and holds %s, want %s", download, got, want)
	}

	path, err := c.SaveUpload(t.Context(), agent.Caller, "report.bin", Content(size))
	if err != nil {
		t.Fatal(err)
	}
	agent.Do(action.Navigate{URL: site.URL + "/pages/upload.html"})
	agent.Do(action.Upload{Paths: []string{path}, InputRef: agent.Ref("File")})
	testbed.Eventually(t, "the site has the upload", func() bool { return site.Uploaded() != "" })
	if site.Uploaded() != want {
		t.Errorf("the site received %s, want %s", site.Uploaded(), want)
	}
}
