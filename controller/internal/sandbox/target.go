// Package sandbox is the target whose browsers run in containers.
//
// There is no database. Labels find the containers, their entrypoints hold what changes, and the engine's unique
// names decide races, so several controllers with one owner can serve the same sessions. What this package keeps in
// memory is a cache: the registry, with an instance for each container that it is connected to.
//
// A call takes one of two paths. If its scope has an instance that was checked under the current settings, it goes
// straight to the page. Otherwise the provisioner finds, claims or creates the sandbox, under the scope's lock.
//
// Each job has a type, which holds only the others that it uses. [New] shows how they fit together.
package sandbox

import (
	"context"
	"crypto/rand"
	"net/http"
	"runtime"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// Target implements [target.Target]. It passes each call to the type whose job that is.
type Target struct {
	workers  *workers
	registry *registry
	remover  *remover
	policies *policies
	pool     *pool
	pruner   *pruner
	actions  *browserActions
	manager  *manager
	viewer   *viewer
	doctor   *diagnostics
}

// New contacts an engine only if the settings or an earlier run say that it may hold sandboxes, and then in the
// background.
func New(env target.Env, offered []engine.Engine) *Target {
	settings, log := env.Settings, env.Log
	workers, wakePool, wakePruner := newWorkers(), newWakeup(), newWakeup()
	engines, notices := newEngineSet(settings, log, offered), &notices{settings: settings}
	registry := newRegistry(env, workers, wakePool)
	finder := &finder{registry, engines}
	remover := &remover{registry: registry, notices: notices, log: log}
	policies := &policies{settings: settings, ports: env.Ports, registry: registry, log: log, sender: rand.Text()}
	crlSets := &crlSets{settings, env.Revocation, workers, log}
	capacity := &capacity{registry: registry, wakePruner: wakePruner, reserved: map[string]scope{}}
	creator := &creator{engines, registry, capacity, remover, log, semaphore.NewWeighted(2 * int64(runtime.NumCPU()))}
	spares := &spares{wakePool: wakePool, wantedBy: map[string]bool{}}
	provisioner := &provisioner{settings, workers, engines, registry, finder, creator, remover, policies, crlSets, notices, spares, env.Started}
	actions := &browserActions{provisioner, notices, workers}
	pruner := &pruner{settings, engines, registry, remover, policies, notices, wakePruner, wakePool, log}
	t := &Target{
		workers: workers, registry: registry, remover: remover, policies: policies, pruner: pruner, actions: actions,
		pool:    &pool{settings, engines, finder, creator, remover, spares, wakePool, log},
		manager: &manager{engines, registry, finder, remover, pruner, spares},
		viewer:  &viewer{settings, engines, registry, provisioner, env.PublicURL, rate.NewLimiter(5, 20)},
		doctor:  &diagnostics{engines, provisioner, remover, crlSets},
	}
	workers.loop(t.pruner.run)
	workers.loop(t.pool.run)
	return t
}

// Do implements [target.Target].
func (t *Target) Do(ctx context.Context, call *target.Call) (action.Reply, error) {
	if name := call.Request.Profile; name != "" && name != config.DefaultProfile {
		return nil, action.Errorf(action.NotFound, "a sandbox has only the profile %q; leave profile out, or use target=host for %.64q", config.DefaultProfile, name)
	}
	call.Request.Profile, call.Route.Profile = config.DefaultProfile, config.DefaultProfile
	reply, err := t.dispatch(ctx, call)
	if err != nil {
		return nil, toActionError(err, call.Caller)
	}
	return reply, nil
}

func (t *Target) dispatch(ctx context.Context, call *target.Call) (action.Reply, error) {
	switch params := call.Request.Params.(type) {
	case action.Status:
		return t.actions.status(ctx, call)
	case action.Start:
		return t.actions.start(ctx, call, params)
	case action.Profiles:
		return t.actions.profiles(ctx, call)
	case action.Tabs:
		return t.actions.tabs(ctx, call)
	case action.Stop:
		return t.manager.stop(ctx, call)
	case action.ResetProfile:
		return t.manager.resetProfile(ctx, call)
	case action.ListSandboxes:
		return t.manager.list(ctx, call)
	case action.RemoveSandbox:
		return t.manager.remove(ctx, call, params)
	case action.PruneSandboxes:
		return t.manager.prune(ctx, call)
	case action.View, action.Handoff:
		return t.viewer.do(ctx, call)
	case action.Doctor:
		return t.doctor.run(ctx, call, params.Deep), nil
	}
	if spec := call.Request.Spec(); spec.Scope != action.ScopePage {
		return nil, action.Errorf(action.Unsupported, "a sandbox has no %s action", spec.Name)
	}
	return t.actions.onPage(ctx, call)
}

// Viewer returns what serves the page's calls for a link to the sandbox of this name.
func (t *Target) Viewer(ctx context.Context, name string) (http.Handler, error) {
	return t.viewer.find(ctx, name)
}

// Runs reports whether the caller's sandbox is known to run. It starts nothing.
func (t *Target) Runs(ctx context.Context, caller action.Caller) bool {
	inst, _ := t.viewer.running(ctx, caller) // An engine that cannot be reached shows none.
	return inst != nil
}

// Link returns a new link to the caller's sandbox, or "" if none runs or it cannot be watched. It starts nothing.
func (t *Target) Link(ctx context.Context, caller action.Caller) (string, error) {
	return t.viewer.linkIfRunning(ctx, caller)
}

// Counts returns the number of known sandboxes in each state. It does no I/O.
func (t *Target) Counts() map[string]int {
	counts := map[string]int{stateStarting: 0, stateWarm: 0, stateRunning: 0, stateHandoff: 0}
	for _, inst := range t.registry.all() {
		if inst.alive() {
			counts[inst.state()]++
		}
	}
	return counts
}

// Apply gives the sandboxes the policy in force, in the background. The channel is closed once each has answered or
// has had its time.
func (t *Target) Apply() <-chan struct{} {
	t.pruner.wake.send()
	applied := make(chan struct{})
	if !t.workers.spawn(func(ctx context.Context) {
		defer close(applied)
		t.policies.pushToAll(ctx)
	}) {
		close(applied)
	}
	return applied
}

// StopAll removes the sandboxes that this controller has started for a caller, or has run an action in. Their lasting
// profiles stay. Only Close may follow it.
func (t *Target) StopAll(ctx context.Context) error {
	t.workers.stop() // Or a start whose caller has given up could finish afterwards.
	ctx, cancel := context.WithTimeout(ctx, provisionTimeout)
	defer cancel()
	return forEach(t.registry.all(), engineConcurrency, func(inst *instance) error {
		if !inst.usedHere.Load() {
			return nil
		}
		return t.remover.remove(ctx, inst.engine, inst.container, lostToStop)
	})
}

// Close implements [target.Target]. It removes the warm pool, which serves nobody without a controller.
func (t *Target) Close() error {
	t.workers.stop()
	return drainPool(t.registry.takeAll())
}
