package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

const (
	sweepEvery = time.Minute
	// abandonedAfter is the age at which a container that has still not started has no creator waiting for it.
	abandonedAfter = 2 * establishTimeout
)

// sweepRegularly adopts the sandboxes at start, and looks after them from then on.
func (t *Target) sweepRegularly() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		for _, e := range t.enginesInUse() {
			ctx, cancel := context.WithTimeout(t.ctx, establishTimeout)
			if _, err := t.sweep(ctx, e); err != nil && t.ctx.Err() == nil {
				t.env.Log.Warn("the sandboxes could not be looked after", "engine", e.Name(), "error", err)
			}
			cancel()
		}
		signal(t.refillWanted)
		select {
		case <-tick.C:
		case <-t.sweepWanted:
		case <-t.ctx.Done():
			return
		}
	}
}

// usedMarker is an empty file that tells a later run to look for sandboxes on this engine before any call asks for
// one. A machine that has never had a sandbox then never contacts an engine.
func usedMarker(settings *config.Settings, e engine.Engine) string {
	return filepath.Join(settings.DataDir(), "engines", e.Name())
}

func (t *Target) markUsed(e engine.Engine) {
	t.mu.Lock()
	known := t.used[e.Name()]
	t.used[e.Name()] = true
	t.mu.Unlock()
	if known {
		return
	}
	marker := usedMarker(t.settings.Load(), e)
	if err := errors.Join(os.MkdirAll(filepath.Dir(marker), 0o700), os.WriteFile(marker, nil, 0o600)); err != nil {
		t.env.Log.Warn("after a restart, sandboxes will be adopted only once one is used", "error", err)
	}
}

func (t *Target) enginesInUse() []engine.Engine {
	settings := t.settings.Load()
	var engines []engine.Engine
	for name, e := range t.engines {
		t.mu.Lock()
		used := t.used[name]
		t.mu.Unlock()
		_, err := os.Stat(usedMarker(settings, e))
		// A named owner may have replicas, whose sandboxes are ours too.
		shared := settings.Service.Owner != "" && name == string(settings.Agents.Defaults.Sandbox.Browser.Engine)
		if used || err == nil || shared {
			engines = append(engines, e)
		}
	}
	return engines
}

// sweep removes the engine's dead, idle, old and outdated sandboxes, and returns their names. It keeps the rest
// attached, with the current policy.
func (t *Target) sweep(ctx context.Context, e engine.Engine) (removed []string, err error) {
	settings := t.settings.Load()
	known := t.allBoxes()
	containers, err := e.List(ctx, map[string]string{ownerLabel: settings.Owner()})
	if err != nil {
		return nil, err
	}
	for _, b := range known {
		listed := slices.ContainsFunc(containers, func(c engine.Container) bool { return c.ID == b.container.ID })
		if b.engine == e && !listed && b.loss() != nil {
			containers = append(containers, b.container) // Gone already, but its scope is yet to be told.
		}
	}
	round := &sweepRound{t: t, engine: e, settings: settings, plans: t.newPlanCache(settings)}
	round.pools, round.poolsErr = t.poolPlans(ctx, settings)
	var mu sync.Mutex
	err = forEachErr(containers, func(c engine.Container) error {
		gone, err := round.tend(ctx, c)
		if gone {
			mu.Lock()
			defer mu.Unlock()
			removed = append(removed, c.Name)
		}
		return err
	})
	slices.Sort(removed)
	return removed, err
}

// sweepRound holds what one sweep works out once.
type sweepRound struct {
	t        *Target
	engine   engine.Engine
	settings *config.Settings
	pools    map[string]*plan
	poolsErr error
	plans    *planCache
}

func (r *sweepRound) tend(ctx context.Context, c engine.Container) (removed bool, err error) {
	t, b := r.t, r.t.boxOf(c)
	if c.State == engine.Starting && b == nil && time.Since(c.Created) < abandonedAfter {
		return false, nil
	}
	if c.State == engine.Running {
		if b, err = t.attach(ctx, r.engine, c, nil); errors.Is(err, engine.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	if b != nil && c.State != engine.Exited {
		if err = b.awaitReady(ctx); err == nil {
			removed, err = r.tendRunning(ctx, b)
		}
		if removed || b.loss() == nil {
			return removed, err
		}
	}
	unlock, err := t.locks.lock(ctx, t.scopeOfContainer(c))
	if err != nil {
		return false, err
	}
	defer unlock()
	var why *loss
	if b == nil && c.State == engine.Exited {
		why, _ = awaitExit(ctx, r.engine, c)
	}
	if why == lostToRemoval || b != nil && t.boxOf(c) == nil {
		return false, nil // Whoever has removed it since the list knew the reason, and told its scope.
	}
	err = t.discard(ctx, r.engine, c, why)
	return err == nil, err
}

func (r *sweepRound) tendRunning(ctx context.Context, b *box) (removed bool, err error) {
	look, err := b.look(ctx)
	if err != nil || look.Retired {
		b.examine(ctx)
		return false, err
	}
	s := b.scope()
	if s.isPool() {
		if r.pools[b.container.Labels[planLabel]] == nil && r.poolsErr == nil {
			return r.t.retireSpare(ctx, b)
		}
		return false, b.touch(ctx)
	}
	if why := r.verdict(ctx, b, look); why != nil {
		unlock, err := r.t.locks.lock(ctx, s)
		if err != nil {
			return false, err
		}
		defer unlock()
		return r.t.retire(ctx, b, look, why)
	}
	if b.usage.idle() == 0 {
		signal(b.usage.unreported) // Other controllers must see that a long call is still going on.
	}
	return false, b.pushPolicy(ctx)
}

// verdict returns why a sandbox should go, or nil.
func (r *sweepRound) verdict(ctx context.Context, b *box, look look) *loss {
	s := b.scope()
	if p := r.plans.of(ctx, s); p != nil && look.Claim != nil && r.settings == r.t.settings.Load() {
		b.markOutdated(b.container.Labels[planLabel] != p.hash)
	}
	prune := r.settings.SandboxFor(s.agent).Prune
	switch {
	case prune.IdleHours > 0 && look.idle.Hours() >= prune.IdleHours:
		return lostToPruning
	case look.idle < r.t.idleAfter:
		return nil
	case s.kind == trialKind:
		return lostToPruning
	case prune.MaxAgeDays > 0 && time.Since(b.container.Created).Hours() >= 24*prune.MaxAgeDays:
		return lostToAge
	case b.outdated.Load():
		return lostToChange
	}
	return nil
}
