package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	sweepEvery = time.Minute
	// abandonedAfter is the age at which a container that has still not started has no creator waiting for it.
	abandonedAfter = 2 * provisionTimeout
)

// pruner sweeps the engines: it removes dead, idle, old and outdated sandboxes, and keeps the rest adopted, with the
// current policy.
type pruner struct {
	settings       *target.Settings
	engines        *engineSet
	registry       *registry
	remover        *remover
	policies       *policies
	notices        *notices
	wake, wakePool wakeup
	log            *slog.Logger
}

func (p *pruner) run(ctx context.Context) {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		for _, e := range p.engines.inUse() {
			bounded, cancel := context.WithTimeout(ctx, provisionTimeout)
			if _, err := p.sweep(bounded, e); err != nil && ctx.Err() == nil {
				p.log.Warn("the sandboxes could not be checked for pruning", "engine", e.Name(), "error", err)
			}
			cancel()
		}
		p.wakePool.send()
		select {
		case <-tick.C:
		case <-p.wake:
		case <-ctx.Done():
			return
		}
	}
}

// sweep returns the names of the sandboxes that it removed.
func (p *pruner) sweep(ctx context.Context, e engine.Engine) (removed []string, err error) {
	settings, known := p.settings.Snapshot(), p.registry.all()
	containers, err := e.List(ctx, ownedBy(settings.Owner()))
	if err != nil {
		return nil, err
	}
	for _, inst := range known {
		listed := slices.ContainsFunc(containers, func(c engine.Container) bool { return c.ID == inst.container.ID })
		if inst.engine.Name() == e.Name() && !listed && inst.loss() != nil {
			containers = append(containers, inst.container) // Gone already, but its scope is yet to be told.
		}
	}
	pass := p.newPass(ctx, e, settings)
	gone, err := mapEach(containers, unlimited, func(c engine.Container) (bool, error) { return pass.check(ctx, c) })
	for i, c := range containers {
		if gone[i] {
			removed = append(removed, c.Name)
		}
	}
	slices.Sort(removed)
	return removed, err
}

// sweepPass holds what one sweep works out once.
type sweepPass struct {
	*pruner
	engine   engine.Engine
	snapshot *target.Snapshot
	plans    *planCache
	pools    map[string]*plan
	poolsErr error
	removals *semaphore.Weighted
}

func (p *pruner) newPass(ctx context.Context, e engine.Engine, settings *target.Snapshot) *sweepPass {
	pools, err := poolPlans(ctx, p.engines, settings.Settings)
	return &sweepPass{p, e, settings, newPlanCache(p.engines, settings.Settings), pools, err, semaphore.NewWeighted(engineConcurrency)}
}

func (p *sweepPass) check(ctx context.Context, c engine.Container) (removed bool, err error) {
	inst := p.registry.ofContainer(c)
	if c.State == engine.Starting && inst == nil && time.Since(c.Created) < abandonedAfter {
		return false, nil
	}
	if c.State == engine.Running {
		if inst, err = p.registry.adopt(ctx, p.engine, c); errors.Is(err, engine.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	if inst != nil && c.State != engine.Exited {
		if err = inst.awaitReady(ctx); err == nil {
			removed, err = p.checkRunning(ctx, inst)
		}
		if removed || inst.loss() == nil {
			return removed, err
		}
	}
	return p.removeUnderLock(ctx, p.registry.scopeOf(c), func() (bool, error) {
		var why *loss
		if inst == nil && c.State == engine.Exited {
			why, _ = awaitExit(ctx, p.engine, c)
		}
		if why == lostToRemoval || inst != nil && p.registry.ofContainer(c) == nil {
			return false, nil // Whoever has removed it since the list knew the reason, and told its scope.
		}
		err := p.remover.remove(ctx, p.engine, c, why)
		return err == nil, err
	})
}

func (p *sweepPass) checkRunning(ctx context.Context, inst *instance) (removed bool, err error) {
	evidence, err := gatherEvidence(ctx, inst)
	if err != nil || evidence.Retired {
		inst.checkHealth(ctx)
		return false, err
	}
	s := inst.scope()
	if s.isPool() {
		if p.pools[inst.container.Labels[planLabel]] == nil && p.poolsErr == nil && !p.isFreshSpare(ctx, inst.container) {
			return p.removeUnderLock(ctx, s, func() (bool, error) { return p.remover.retireUnclaimed(ctx, inst) })
		}
		return false, inst.touch(ctx) // This renews its lease.
	}
	if plan := p.plans.of(ctx, s); plan != nil && evidence.Claim != nil && p.snapshot.Version == p.settings.Snapshot().Version {
		p.notices.markOutdated(inst, plan)
	}
	if why := p.reasonToPrune(inst, evidence); why != nil {
		return p.removeUnderLock(ctx, s, func() (bool, error) { return p.remover.retire(ctx, inst, evidence, why) })
	}
	if inst.usage.idle() == 0 {
		inst.usage.unreported.send() // Other controllers must see that a long call is still going on.
	}
	return false, p.policies.push(ctx, inst)
}

func (p *sweepPass) isFreshSpare(ctx context.Context, c engine.Container) bool {
	return time.Since(c.Created) < spareLife && slices.ContainsFunc(agentsOf(p.snapshot.Settings), func(agent string) bool {
		plan := p.plans.of(ctx, scope{agent: agent})
		return plan != nil && wantsSpare(plan) && plan.matches(c)
	})
}

// removeUnderLock waits for its turn before it takes the lock, so that no call waits for another scope's removal.
func (p *sweepPass) removeUnderLock(ctx context.Context, s scope, remove func() (bool, error)) (removed bool, err error) {
	if err := p.removals.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer p.removals.Release(1)
	unlock, err := p.remover.locks.lock(ctx, s)
	if err != nil {
		return false, err
	}
	defer unlock()
	return remove()
}

// reasonToPrune is nil for a sandbox that should stay.
func (p *sweepPass) reasonToPrune(inst *instance, evidence pruneEvidence) *loss {
	s := inst.scope()
	switch prune := p.snapshot.SandboxFor(s.agent).Prune; {
	case prune.IdleHours > 0 && evidence.idle.Hours() >= prune.IdleHours:
		return lostToPruning
	case evidence.idle < idleAfter:
		return nil
	case s.kind == trialKind:
		return lostToPruning
	case prune.MaxAgeDays > 0 && time.Since(inst.container.Created).Hours() >= 24*prune.MaxAgeDays:
		return lostToAge
	case inst.outdated.Load():
		return lostToChange
	}
	return nil
}
