package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const (
	// refillDelay leaves the processors to the first page of the session that has just taken a member.
	refillDelay = 2 * time.Second
	// fullRetry is for a pool that maxSandboxes keeps short, because nothing tells us when another controller removes one.
	fullRetry = 5 * time.Second
)

// pool keeps the warm pools full. Agents whose sandboxes are alike share one.
type pool struct {
	settings *target.Settings
	engines  *engineSet
	finder   *finder
	creator  *creator
	remover  *remover
	spares   *spares
	wake     wakeup
	log      *slog.Logger
}

func (pl *pool) run(ctx context.Context) {
	for delay := refillDelay; ; {
		var retry <-chan time.Time
		switch err := pl.refill(ctx); {
		case err == nil:
			delay = refillDelay
		case isFull(err):
			delay, retry = refillDelay, time.After(fullRetry)
		case ctx.Err() == nil:
			// A member that fails asks for a refill itself, so without a backoff this would loop.
			delay = min(2*delay, sweepEvery)
			pl.log.Warn("the warm pool could not be filled", "error", err)
		}
		select {
		case <-pl.wake:
			sleep(ctx, delay)
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// poolPlans returns the pools that the settings ask for, by their plans' hashes.
func poolPlans(ctx context.Context, engines *engineSet, settings *config.Settings) (map[string]*plan, error) {
	plans := map[string]*plan{}
	var failures []error
	for _, agent := range agentsOf(settings) {
		browser := settings.SandboxFor(agent).Browser
		// There is no pool with persist, since a volume cannot be added to a running container.
		if browser.WarmPool <= 0 || browser.Persist || browser.Enabled != nil && !*browser.Enabled {
			continue
		}
		if p, err := makePlan(ctx, engines, settings, scope{agent: agent}); err != nil {
			failures = append(failures, err)
		} else if other := plans[p.hash]; other == nil || other.Browser.WarmPool < browser.WarmPool {
			plans[p.hash] = p
		}
	}
	return plans, errors.Join(failures...)
}

// refill adds one member at a time, and counts again after each, because other controllers fill the pools too.
func (pl *pool) refill(ctx context.Context) error {
	settings := pl.settings.Snapshot()
	plans, failure := poolPlans(ctx, pl.engines, settings.Settings)
	for _, agent := range pl.spares.takeWanted() {
		// Why no plan can be made is for the next session to hear.
		if p, err := makePlan(ctx, pl.engines, settings.Settings, scope{agent: agent}); err == nil && wantsSpare(p) && plans[p.hash] == nil {
			p.Browser.WarmPool, plans[p.hash] = 1, p
		}
	}
	for _, p := range plans {
		for pl.settings.Snapshot().Version == settings.Version {
			added, err := pl.addOneOrTrim(ctx, p)
			if failure = errors.Join(failure, err); !added {
				break
			}
		}
	}
	return failure
}

func (pl *pool) addOneOrTrim(ctx context.Context, p *plan) (added bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, provisionTimeout)
	defer cancel()
	found, err := pl.finder.find(ctx, p, scope{})
	if err != nil {
		return false, err
	}
	members := slices.DeleteFunc(found.warm, func(inst *instance) bool { return !p.matches(inst.container) })
	if len(members) >= p.Browser.WarmPool {
		return false, forEach(members[p.Browser.WarmPool:], 1, func(inst *instance) error {
			_, err := pl.remover.retireUnclaimed(ctx, inst)
			return err
		})
	}
	inst, err := pl.creator.create(ctx, p, scope{}, nil)
	if err != nil {
		return false, err
	}
	// The session that gets it then has nothing left to wait for.
	if _, err := inst.page.Connect(ctx); err != nil {
		_, removeErr := pl.remover.retireUnclaimed(ctx, inst)
		return false, errors.Join(err, removeErr)
	}
	return true, nil
}

// drainPool removes the unclaimed among instances that Close has ended, so it uses only their admin clients.
func drainPool(instances []*instance) error {
	return forEach(instances, engineConcurrency, func(inst *instance) error {
		defer inst.admin.Close()
		if !inst.scope().isPool() {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), briefTimeout)
		defer cancel()
		if !retireIfUnclaimed(ctx, inst.admin) {
			return nil
		}
		if err := removeRegardless(ctx, inst.engine, inst.container); !errors.Is(err, engine.ErrUnavailable) {
			return err
		}
		return nil // Its lease ends it.
	})
}

func retireIfUnclaimed(ctx context.Context, entrypoint *admin.Client) bool {
	status, err := entrypoint.Status(ctx)
	if err != nil || status.Claim != nil {
		return false
	}
	err = entrypoint.Retire(ctx, status)
	return err == nil || admin.CodeOf(err) == admin.CodeRetired
}
