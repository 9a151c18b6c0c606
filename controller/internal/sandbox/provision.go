package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const (
	// provisionTimeout covers a cluster's pull of the image. The browser's own start has autoStartTimeoutMs.
	provisionTimeout = 5 * time.Minute
	// raceTries, with pauses that double from racePause, outlast the time in which an engine has reserved a name
	// and does not list its container yet.
	raceTries = 7
	racePause = 50 * time.Millisecond
	// maxTries bounds how often one call may find its sandbox gone before it has done anything.
	maxTries = 3
)

// errLostRace means that another controller changed things meanwhile, and looking again will settle it.
var errLostRace = errors.New("another controller keeps changing this sandbox")

// provisioner gives a scope its sandbox: the one that it has, a member of the pool, or a new one.
type provisioner struct {
	settings *target.Settings
	workers  *workers
	engines  *engineSet
	registry *registry
	finder   *finder
	creator  *creator
	remover  *remover
	policies *policies
	crlSets  *crlSets
	notices  *notices
	spares   *spares
	started  func(action.Target, time.Duration)
}

// acquire returns the caller's sandbox with the call counted in its usage, which the caller must end.
func (pr *provisioner) acquire(ctx context.Context, call *target.Call, mayStart bool) (inst *instance, err error) {
	s := scopeOf(call.Settings, call.Caller)
	for range maxTries {
		if inst, err = pr.lookUp(ctx, s, mayStart); err != nil {
			return nil, err
		}
		if inst == nil {
			pr.notices.peek(s).addTo(call)
			return nil, errNoSandbox
		}
		if err = inst.beginCall(ctx); err == nil {
			inst.usedHere.Store(true)
			pr.notices.take(s).addTo(call)
			return inst, nil
		}
		if _, lost := errors.AsType[*loss](err); !lost {
			break
		}
	}
	return nil, err
}

// lookUp returns the scope's sandbox, or nil if it has none and may not start one.
func (pr *provisioner) lookUp(ctx context.Context, s scope, mayStart bool) (*instance, error) {
	inst := pr.registry.ofScope(s)
	if inst != nil && inst.alive() && inst.checkedVersion.Load() == pr.settings.Snapshot().Version && inst.usage.idle() < idleAfter {
		return inst, nil
	}
	return pr.workers.share(ctx, "provision "+bit(mayStart)+s.key(), func(ctx context.Context) (*instance, error) {
		return pr.provision(ctx, s, mayStart)
	})
}

// provision is lookUp's slow path, which asks the engine.
func (pr *provisioner) provision(ctx context.Context, s scope, mayStart bool) (inst *instance, err error) {
	ctx, cancel := context.WithTimeout(ctx, provisionTimeout)
	defer cancel()
	unlock, err := pr.remover.locks.lock(ctx, s)
	if err != nil {
		return nil, err
	}
	defer unlock()
	for try := range raceTries {
		inst, err = pr.provisionOnce(ctx, s, mayStart)
		if !errors.Is(err, errLostRace) && !errors.Is(err, engine.ErrNameTaken) {
			return inst, err
		}
		sleep(ctx, racePause<<try)
	}
	if errors.Is(err, engine.ErrNameTaken) {
		return nil, action.Errorf(action.Conflict, "%w, by a container that is not this controller's. Remove it, or set %s.containerPrefix", err, browserKey)
	}
	return nil, err
}

func (pr *provisioner) provisionOnce(ctx context.Context, s scope, mayStart bool) (*instance, error) {
	began, settings := time.Now(), pr.settings.Snapshot()
	p, err := draftPlan(pr.engines, settings.Settings, s)
	if err != nil {
		return nil, err
	}
	inst, warm, err := pr.existing(ctx, p, s)
	if err != nil || inst == nil && !mayStart {
		return nil, err
	}
	// A sandbox that runs stays usable when no new one could be made.
	planErr := p.resolve(ctx)
	if planErr == nil {
		pr.crlSets.prefetch(p, s)
	}
	if inst != nil && planErr == nil && mayStart && !p.matches(inst.container) {
		if inst, err = pr.removeIfIdle(ctx, inst); err != nil {
			return nil, err
		}
	}
	isNew := inst == nil
	if isNew {
		if planErr != nil {
			return nil, planErr
		}
		if inst, err = pr.claimOrCreate(ctx, p, s, warm); err != nil {
			return nil, err
		}
	}
	// A failure here leaves no new sandbox behind, and keeps an adopted one unless it is lost.
	if err := pr.prepare(ctx, p, s, inst, isNew); err != nil {
		if isNew {
			return nil, errors.Join(err, pr.remover.abandon(ctx, inst))
		}
		if inst.checkHealth(ctx); inst.loss() != nil {
			return nil, errLostRace
		}
		return nil, err
	}
	if isNew {
		inst.usedHere.Store(true)
		pr.spares.noteStart(p, s)
		pr.started(action.Sandbox, time.Since(began))
	}
	if planErr == nil {
		pr.notices.markOutdated(inst, p)
	}
	inst.checkedVersion.Store(settings.Version)
	pr.registry.assign(s, inst)
	return inst, nil
}

// existing returns the scope's sandbox if one is alive, and otherwise the members of the pool. It removes a dead one.
func (pr *provisioner) existing(ctx context.Context, p *plan, s scope) (inst *instance, warm []*instance, err error) {
	if inst = pr.registry.ofScope(s); inst != nil {
		if inst.loss() == nil {
			return inst, nil, nil
		}
		if err := pr.remover.remove(ctx, inst.engine, inst.container, nil); err != nil {
			return nil, nil, err
		}
	}
	found, err := pr.finder.find(ctx, p, s)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range found.dead {
		if err := pr.remover.remove(ctx, p.engine, c, nil); err != nil {
			return nil, nil, err
		}
	}
	if len(found.alive) == 0 {
		return nil, found.warm, nil
	}
	inst = found.alive[0]
	if err = inst.awaitReady(ctx); inst.loss() != nil {
		return nil, nil, errLostRace
	}
	if err != nil {
		failure := action.Errorf(action.Unavailable, "%w. It was left running; stop removes it", err)
		failure.Retryable = action.AsError(err).Retryable
		return nil, nil, failure
	}
	return inst, nil, nil
}

// removeIfIdle returns an outdated sandbox only if it is still in use.
func (pr *provisioner) removeIfIdle(ctx context.Context, inst *instance) (*instance, error) {
	if evidence, err := gatherEvidence(ctx, inst); err == nil && evidence.idle >= idleAfter {
		if removed, err := pr.remover.retire(ctx, inst, evidence, lostToChange); removed || err != nil {
			return nil, err
		}
	}
	return inst, nil
}

func (pr *provisioner) claimOrCreate(ctx context.Context, p *plan, s scope, warm []*instance) (*instance, error) {
	for _, inst := range warm {
		if s.kind != trialKind && p.matches(inst.container) && inst.awaitReady(ctx) == nil && claim(ctx, inst, p, s) == nil && inst.scope() == s {
			return inst, nil
		}
	}
	return pr.creator.create(ctx, p, s, warm)
}

// claim asks for the sandbox. The instance's scope then says who has it.
func claim(ctx context.Context, inst *instance, p *plan, s scope) error {
	_, err := inst.request(ctx, func(ctx context.Context) (admin.Status, error) {
		claim := admin.Claim{Key: s.key(), Annotations: s.annotations(), HandoffTimeout: milliseconds(p.Browser.HandoffTimeoutMs)}
		if _, err := inst.admin.Claim(ctx, claim); err != nil {
			return admin.Status{}, err
		}
		return inst.admin.Status(ctx)
	})
	return err
}

// prepare makes a started sandbox fit for the scope's calls.
func (pr *provisioner) prepare(ctx context.Context, p *plan, s scope, inst *instance, isNew bool) error {
	if pr.registry.ofScope(s) != inst {
		if inst.status().Claim == nil {
			if err := claim(ctx, inst, p, s); err != nil {
				return err
			}
		}
		// With a pool, two controllers can each get a different sandbox for one scope. Each looks again after its
		// claim, so the later claim always sees the earlier one, and gives way.
		found, err := pr.finder.find(ctx, p, s)
		if err != nil {
			return err
		}
		if len(found.alive) > 0 && found.alive[0] != inst {
			inst.cancel(&loss{why: "was a duplicate", expected: true})
			return errLostRace
		}
	}
	if err := pr.policies.push(ctx, inst); err != nil {
		return err
	}
	var err error
	if isNew {
		err = connectToStarting(ctx, inst, milliseconds(p.Browser.AutoStartTimeoutMs))
	} else {
		_, err = inst.page.Connect(ctx)
	}
	if err != nil && !errors.Is(err, action.HandedOff) {
		return err
	}
	pr.crlSets.give(ctx, inst)
	inst.page.Inherit(pr.notices.carryovers.take(s))
	return nil
}

// connectToStarting outwaits a slow machine, on which Chromium's port answers long before its commands do.
func connectToStarting(ctx context.Context, inst *instance, timeout time.Duration) error {
	for began := time.Now(); ; sleep(ctx, racePause) {
		_, err := inst.page.Connect(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
		if waited := time.Since(began); waited >= timeout {
			return action.Errorf(action.Unavailable, "the sandbox's browser started, but took no command for %s. If this machine is slow, raise %s.autoStartTimeoutMs",
				waited.Round(time.Second), browserKey).Passing()
		}
	}
}
