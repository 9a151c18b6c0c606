//go:build integration && linux

package sandbox_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// together starts an action for every actor at the same moment, and returns their errors.
func together(actors []flow.Actor, params action.Params) []error {
	errs := make([]error, len(actors))
	var all sync.WaitGroup
	for i, actor := range actors {
		all.Go(func() { _, errs[i] = actor.Try(params) })
	}
	all.Wait()
	return errs
}

func TestTwentyFirstCallsOnTwoControllersMakeOneHardenedContainer(t *testing.T) {
	w := newWorld(t)
	limits := func(_ *config.Settings, s *config.Sandbox) {
		s.Docker.Memory, s.Docker.PidsLimit, s.Docker.CPUs, s.Docker.User = 1<<30, 999, 1.5, "4321:4321"
		s.Docker.Ulimits = map[string]config.Ulimit{"nofile": {Soft: 2048, Hard: 4096}}
		s.Docker.Env["TZ"] = "Asia/Tokyo"
	}
	one, other := w.Start(limits), w.Start(limits)
	must(t, errors.Join(together(slices.Repeat([]flow.Actor{one.Agent("a"), other.Agent("a")}, 10), action.Start{})...))
	w.expectContainers(1)

	agent := one.Agent("a")
	status := flow.Reply[action.StatusReply](agent, action.Status{})
	if !status.Running || status.NoSandbox || status.Egress != "proxy" || status.Sandbox.MemoryBytes == 0 {
		t.Errorf("the status is %+v, %+v", status, status.Sandbox)
	}
	details := w.inspect(status.Sandbox.Name)
	host := details.HostConfig
	if details.Config.User != "4321:4321" || !host.ReadonlyRootfs || !slices.Equal(host.CapDrop, []string{"ALL"}) || len(details.Mounts) != 0 ||
		host.Memory != 1<<30 || *host.PidsLimit != 999 || host.NanoCPUs != 1.5e9 || host.Ulimits[0].Hard != 4096 {
		t.Errorf("the container is %+v", host)
	}
	flow.Contains(t, agent.Do(action.Evaluate{Fn: "Intl.DateTimeFormat().resolvedOptions().timeZone"}).Text(), "Asia/Tokyo")

	// One controller's stop reaches the other as a loss.
	if !flow.Reply[action.StopReply](other.Agent("a"), action.Stop{}).Stopped {
		t.Error("stop found nothing to stop")
	}
	w.expectContainers(0)
	if agent.Sandbox() != nil {
		t.Error("the first controller still reports a sandbox")
	}
}

func TestScopeDecidesWhoSharesASandbox(t *testing.T) {
	w := newWorld(t)
	c := w.Start(headless, func(settings *config.Settings, sandbox *config.Sandbox) {
		sandbox.Scope = config.ScopeAgent
		shared := config.Agent{Sandbox: *sandbox}
		shared.Sandbox.Scope = config.ScopeShared
		settings.Agents.Entries = map[string]config.Agent{"x": shared, "y": shared}
	})
	for _, session := range []string{"agent:a:one", "agent:A:two", "agent:x:one", "agent:y:one"} {
		c.Agent(session).Do(action.Start{})
	}
	if got := list(c); len(got) != 2 || got[0].Owner != "agent:a" || got[1].Owner != "shared" {
		t.Errorf("the sandboxes are %+v", got)
	}
}

func TestARestartedControllerAdoptsItsOwnAndNoOther(t *testing.T) {
	w := newWorld(t)
	first := w.Start(headless)
	w.open(first.Agent("a"), "/sign-in")
	name := first.Agent("a").Sandbox().Name
	id := w.inspect(name).ID
	must(t, first.Close())

	stranger := w.Start(headless, flow.PruneAtOnce, func(s *config.Settings, _ *config.Sandbox) { s.Service.Owner += "-other" })
	stranger.Operator().Do(action.PruneSandboxes{})
	stranger.Operator().Do(action.RemoveSandbox{All: true, Data: true})
	stranger.Agent("a").Do(action.Stop{})
	if got := list(stranger); len(got) != 0 {
		t.Errorf("another owner lists %+v", got)
	}

	second := w.Start(headless)
	agent := second.Agent("a")
	tabs := agent.Do(action.Tabs{})
	flow.Contains(t, tabs.Text(), "/account?welcome")
	if w.inspect(name).ID != id || notes(tabs) != "" {
		t.Errorf("the sandbox was not adopted as it was: %s", notes(tabs))
	}

	// Without persist nothing survives, and a container that merely has the name is left alone.
	agent.Do(action.Stop{})
	w.open(agent, "/account")
	agent.Sees("Please sign in")
	agent.Do(action.Stop{})
	squatter, err := w.bed.API.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: name, Config: &container.Config{Image: w.bed.Image},
		HostConfig: &container.HostConfig{NetworkMode: container.NetworkMode(w.bed.Network)}})
	must(t, err)
	agent.Refused(action.Start{}, action.Conflict, name, "containerPrefix")
	if details := w.inspect(name); details.ID != squatter.ID || details.State.Status != container.StateCreated {
		t.Errorf("the other container was touched: %+v", details.State)
	}
	must(t, dockerbed.Err(w.bed.API.ContainerRemove(t.Context(), squatter.ID, client.ContainerRemoveOptions{})))
}

func TestADeadSandboxIsReplacedAndTheResultSaysWhy(t *testing.T) {
	w := newWorld(t)
	c := w.Start(headless)
	agent := c.Agent("a")
	w.open(agent, "/account")
	name := agent.Sandbox().Name

	w.kill(name)
	flow.Contains(t, notes(w.open(agent, "/account")), "was killed", "tabs and refs are gone")
	if again := notes(agent.Do(action.Snapshot{})); again != "" {
		t.Errorf("the next result says it again: %s", again)
	}

	// A restart by someone else loses the tabs, the claim and the policy, and moves the published ports.
	must(t, dockerbed.Err(w.bed.API.ContainerRestart(t.Context(), name, client.ContainerRestartOptions{})))
	flow.Contains(t, notes(w.open(agent, "/account")), "tabs and refs are gone")
	agent.Sees("Please sign in")

	// This one dies while no controller runs.
	must(t, c.Close())
	w.starve(name)
	agent = w.Start(headless).Agent("a")
	flow.Contains(t, notes(agent.Do(action.Tabs{})), "ran out of memory", "docker.memory")
	w.expectContainers(1)
}

// starve fills the container's memory with a file, which the kernel can free only by killing its processes.
func (w *world) starve(name string) {
	w.t.Helper()
	ctx := w.t.Context()
	limit := container.Resources{Memory: 400 << 20, MemorySwap: 400 << 20}
	_, err := w.bed.API.ContainerUpdate(ctx, name, client.ContainerUpdateOptions{Resources: &limit})
	must(w.t, err)
	filler, err := w.bed.API.ExecCreate(ctx, name, client.ExecCreateOptions{Cmd: []string{"cp", "/dev/zero", "/tmp/filler"}})
	must(w.t, err)
	must(w.t, dockerbed.Err(w.bed.API.ExecStart(ctx, filler.ID, client.ExecStartOptions{Detach: true})))
	testbed.Eventually(w.t, "the container has died", func() bool { return !w.inspect(name).State.Running })
}

func TestAnActionThatASandboxDiesInIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	agent := w.Start(headless).Agent("a")
	w.open(agent, "/account")
	name := agent.Sandbox().Name
	failed := make(chan error, 1)
	go func() {
		_, err := agent.Try(action.Evaluate{Fn: "fetch('/typed?text=running').then(() => new Promise(() => {}))"})
		failed <- err
	}()
	testbed.Eventually(t, "the script runs", func() bool { return w.Site.Typed() == "running" })
	w.kill(name)
	if err := <-failed; !errors.Is(err, action.Interrupted) || !strings.Contains(err.Error(), "was killed") {
		t.Errorf("the action gave %v", err)
	}
}

func TestMaxSandboxesRefusesAndEvictsNobody(t *testing.T) {
	w := newWorld(t)
	c := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) { s.Browser.MaxSandboxes = 2 })
	actors := []flow.Actor{c.Agent("secret-1"), c.Agent("secret-2"), c.Agent("secret-3"), c.Agent("secret-4")}
	var served, refused []flow.Actor
	for i, err := range together(actors, action.Start{}) {
		if errors.Is(err, action.Exhausted) {
			refused = append(refused, actors[i])
		} else {
			must(t, err)
			served = append(served, actors[i])
		}
	}
	w.expectContainers(2)
	if text := refused[0].Refused(action.Start{}, action.Exhausted, "other sessions of this agent (2)", "maxSandboxes"); strings.Contains(text, "secret-") {
		t.Errorf("an agent was told the names of other sessions: %s", text)
	}
	c.Operator().Refused(action.Start{}, action.Exhausted, served[0].Caller.Session, served[1].Caller.Session)

	served[0].Do(action.Stop{})
	refused[0].Do(action.Start{})
	w.expectContainers(2)
}

func TestALastingProfileSurvivesAllButAReset(t *testing.T) {
	w := newWorld(t)
	c := w.Start(headless, flow.Persist)
	agent := c.Agent("a")
	expect := func(words string) {
		t.Helper()
		w.open(agent, "/account")
		agent.Sees(words)
	}
	w.open(agent, "/sign-in")
	agent.Do(action.Stop{})
	expect("Signed in")

	flow.Contains(t, notes(c.Operator().Do(action.RemoveSandbox{Name: "session:main/a"})), "--data")
	must(t, c.Close())
	newer := w.bed.Derive(t, map[string]string{"sandbox-browser.test": "newer"})
	c = w.Start(headless, flow.Persist, func(_ *config.Settings, s *config.Sandbox) {
		s.Browser.Image, s.Browser.ContainerPrefix = newer, "Another_Prefix."
	})
	agent = c.Agent("a")
	expect("Signed in")

	operator := c.Operator()
	operator.Caller.Session = "a"
	operator.Do(action.ResetProfile{})
	if volumes, err := w.bed.Engine.Volumes(t.Context(), w.Labels()); err != nil || len(volumes) != 0 {
		t.Errorf("the reset left %+v, %v", volumes, err)
	}
	expect("Please sign in")

	// A kill gives the browser no time to close, so this login has only the save that follows an action.
	w.open(agent, "/sign-in")
	name := agent.Sandbox().Name
	testbed.Eventually(t, "the cookie is saved", func() bool {
		return w.exec(name, "cd /profile/chromium/Default; grep -q lasting Cookies && test ! -s Cookies-journal && echo saved") == "saved\n"
	})
	w.kill(name)
	flow.Contains(t, notes(w.open(agent, "/account")), "logins are kept")
	agent.Sees("Signed in")
}

func TestWithoutAutoStartOnlyStartStartsOne(t *testing.T) {
	w := newWorld(t)
	agent := w.Start(headless, func(_ *config.Settings, s *config.Sandbox) { s.Browser.AutoStart = false }).Agent("a")
	agent.Refused(action.Open{URL: w.Site.URL}, action.NotRunning, "autoStart")
	if flow.Reply[action.TabsReply](agent, action.Tabs{}).Running || agent.Sandbox() != nil {
		t.Error("something is running")
	}
	w.expectContainers(0)
	agent.Do(action.Start{})
	w.open(agent, "/account")
}
