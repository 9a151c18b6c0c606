package sandbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const (
	// refillDelay leaves the processors to the first page of the session that has just taken a member.
	refillDelay = 2 * time.Second
	// crowdedRetry is for a pool with no room, because nothing tells us when another controller makes some.
	crowdedRetry = 5 * time.Second
)

func (t *Target) keepPoolsFull() {
	for delay := refillDelay; ; {
		var retry <-chan time.Time
		switch err := t.refillPools(t.ctx); {
		case err == nil:
			delay = refillDelay
		case isFull(err):
			delay, retry = refillDelay, time.After(crowdedRetry)
		case t.ctx.Err() == nil:
			// A member that fails asks for a refill itself, so without this the failures would never rest.
			delay = min(2*delay, sweepEvery)
			t.env.Log.Warn("the warm pool could not be filled", "error", err)
		}
		select {
		case <-t.refillWanted:
			pause(t.ctx, delay)
		case <-retry:
		case <-t.ctx.Done():
			return
		}
	}
}

// agentsOf lists the agents that have settings of their own, after "" for the defaults.
func agentsOf(settings *config.Settings) []string {
	return append([]string{""}, slices.Sorted(maps.Keys(settings.Agents.Entries))...)
}

// poolPlans returns the pools that the settings ask for, by hash. Agents whose sandboxes are alike share one.
func (t *Target) poolPlans(ctx context.Context, settings *config.Settings) (map[string]*plan, error) {
	plans := map[string]*plan{}
	var failures []error
	for _, agent := range agentsOf(settings) {
		size := poolSize(settings.SandboxFor(agent))
		if size == 0 {
			continue
		}
		if p, err := t.plan(ctx, settings, scope{agent: agent}); err != nil {
			failures = append(failures, err)
		} else if other := plans[p.hash]; other == nil || other.Browser.WarmPool < size {
			plans[p.hash] = p
		}
	}
	return plans, errors.Join(failures...)
}

// refillPools adds one member at a time, and counts again after each, because other controllers fill them too.
func (t *Target) refillPools(ctx context.Context) error {
	settings := t.settings.Load()
	plans, failure := t.poolPlans(ctx, settings)
	for _, p := range plans {
		for t.settings.Load() == settings {
			added, err := t.adjustPool(ctx, p)
			if failure = errors.Join(failure, err); !added {
				break
			}
		}
	}
	return failure
}

func (t *Target) adjustPool(ctx context.Context, p *plan) (added bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, establishTimeout)
	defer cancel()
	found, err := t.survey(ctx, p.engine, p.owner, scope{})
	if err != nil {
		return false, err
	}
	members := slices.DeleteFunc(found.spare, func(b *box) bool { return b.container.Labels[planLabel] != p.hash })
	if len(members) >= p.Browser.WarmPool {
		for _, b := range members[p.Browser.WarmPool:] {
			if _, err := t.retireSpare(ctx, b); err != nil {
				return false, err
			}
		}
		return false, nil
	}
	b, err := t.create(ctx, p, scope{}, nil)
	if err != nil {
		return false, err
	}
	// The session that gets it then has nothing left to wait for.
	if _, err := b.page.Connect(ctx); err != nil {
		_, removeErr := t.retireSpare(ctx, b)
		return false, errors.Join(err, removeErr)
	}
	return true, nil
}

// retireSpare removes a member of the pool, unless it has been claimed.
func (t *Target) retireSpare(ctx context.Context, b *box) (removed bool, err error) {
	if b.awaitReady(ctx) != nil {
		return false, ctx.Err()
	}
	if look, err := b.look(ctx); err == nil && look.Claim == nil {
		return t.retire(ctx, b, look, &loss{why: "was not needed in the pool", expected: true})
	}
	return false, nil
}

// drainPools runs after Close has ended every box, so it uses only their admin clients.
func (t *Target) drainPools() error {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	return forEachErr(t.allBoxes(), func(b *box) error {
		defer t.forget(b)
		defer b.admin.Close()
		if !b.scope().isPool() || !b.retireUnclaimed(ctx) {
			return nil
		}
		if err := b.engine.Remove(ctx, b.container); !errors.Is(err, engine.ErrUnavailable) {
			return err
		}
		return nil // Its lease ends it.
	})
}

func (b *box) retireUnclaimed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	status, err := b.admin.Status(ctx)
	if err != nil || status.Claim != nil {
		return false
	}
	err = b.admin.Retire(ctx, status)
	return err == nil || admin.CodeOf(err) == admin.CodeRetired
}
