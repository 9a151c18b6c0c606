package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// removeTimeout bounds the removal of a container that nobody is waiting for.
const removeTimeout = engine.StopGrace + time.Minute

// room rations new sandboxes.
type room struct {
	// starting bounds the browsers that start at once on this machine, so that a burst does not time all of them out.
	starting chan struct{}

	mu sync.Mutex
	// reserved names the containers that are being made, which the engine may not list yet.
	reserved map[string]scope
}

func newRoom() room {
	return room{starting: make(chan struct{}, 2*runtime.NumCPU()), reserved: map[string]scope{}}
}

// create returns a new sandbox whose browser has started, or leaves nothing. Past maxSandboxes it first gives up
// one of spare, the unclaimed members of the pool.
func (t *Target) create(ctx context.Context, p *plan, s scope, spare []*box) (*box, error) {
	spec := p.specFor(s)
	release, crowded, err := t.reserve(ctx, p, spec.Name, s)
	if err != nil {
		return nil, err
	}
	defer release()
	if crowded != nil {
		if err := t.evictSpare(ctx, spare, crowded); err != nil {
			return nil, err
		}
	}
	if _, local := p.engine.(engine.HostLocator); local {
		select {
		case t.room.starting <- struct{}{}:
			defer func() { <-t.room.starting }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	t.markUsed(p.engine)
	c, err := p.engine.Create(ctx, spec)
	if errors.Is(err, engine.ErrNameTaken) {
		return nil, err
	}
	if errors.Is(err, engine.ErrImageMissing) {
		return nil, p.withBuildAdvice(err)
	}
	if err != nil {
		return nil, action.Errorf(action.Unavailable, "the sandbox could not be created: %w", err)
	}
	b, err := t.attach(ctx, p.engine, c, spec.Secrets)
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		return nil, errors.Join(err, p.engine.Remove(cleanup, c))
	}
	// Another controller may have taken the same room. This runs while the browser starts.
	if err = t.checkRoom(ctx, p, spec.Name, nil); err == nil {
		if err = b.awaitReady(ctx); err != nil {
			err = b.startFailure(ctx, err)
		}
	} else if isFull(err) && !s.isPool() {
		err = errors.Join(errOvertaken, err) // What took it may be a member of the pool, or may give way too.
	}
	if err != nil {
		return nil, errors.Join(err, t.abandon(b))
	}
	t.env.Log.Info("sandbox started", "sandbox", c.Name, "owner", s.String())
	return b, nil
}

// abandon removes a new sandbox that has served nobody, also while the controller closes.
func (t *Target) abandon(b *box) error {
	b.lose(&loss{why: "could not be used", expected: true})
	defer t.forget(b)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), removeTimeout)
	defer cancel()
	return b.engine.Remove(ctx, b.container)
}

// reserve holds room for a container. If only the pool is in a session's way it holds the room all the same, so that
// no refill takes it, and returns crowded.
func (t *Target) reserve(ctx context.Context, p *plan, name string, s scope) (release func(), crowded *fullError, err error) {
	t.room.mu.Lock()
	defer t.room.mu.Unlock()
	err = t.checkRoom(ctx, p, name, t.room.reserved)
	if full, ok := errors.AsType[*fullError](err); ok && !s.isPool() {
		if sessions := slices.DeleteFunc(slices.Clone(full.holders), scope.isPool); len(sessions) < full.limit {
			crowded, err = full, nil
		} else {
			signal(t.sweepWanted) // Some may be due for pruning.
		}
	}
	if err != nil {
		return nil, nil, err
	}
	t.room.reserved[name] = s
	return func() {
		t.room.mu.Lock()
		defer t.room.mu.Unlock()
		delete(t.room.reserved, name)
	}, crowded, nil
}

// evictSpare removes one member of the pool. If none will go, the one in the way is still being made or removed.
func (t *Target) evictSpare(ctx context.Context, spare []*box, crowded *fullError) error {
	for _, b := range spare {
		if removed, err := t.retireSpare(ctx, b); removed || err != nil {
			return err
		}
	}
	return errors.Join(errOvertaken, crowded)
}

// checkRoom returns a *fullError if the sandboxes other than name leave no room for it.
func (t *Target) checkRoom(ctx context.Context, p *plan, name string, reserved map[string]scope) error {
	containers, err := p.engine.List(ctx, map[string]string{ownerLabel: p.owner})
	if err != nil {
		return err
	}
	holders := map[string]scope{}
	maps.Copy(holders, reserved)
	for _, c := range containers {
		if c.State != engine.Exited {
			holders[c.Name] = t.scopeOfContainer(c)
		}
	}
	delete(holders, name)
	if len(holders) < p.Browser.MaxSandboxes {
		return nil
	}
	return &fullError{limit: p.Browser.MaxSandboxes, holders: slices.Collect(maps.Values(holders))}
}

func (t *Target) scopeOfContainer(c engine.Container) scope {
	if b := t.boxOf(c); b != nil {
		return b.scope()
	}
	return scopeFrom(c.Annotations)
}

// fullError says that maxSandboxes has been reached.
type fullError struct {
	limit   int
	holders []scope
}

func isFull(err error) bool {
	_, full := errors.AsType[*fullError](err)
	return full
}

func (e *fullError) Error() string { return e.explainTo(action.Caller{}).Error() }

// explainTo names other sessions only to the operator.
func (e *fullError) explainTo(caller action.Caller) error {
	const maxShown = 10
	counts := map[string]int{}
	for _, s := range e.holders {
		switch {
		case caller.Operator || s.isPool() || s.agent == "":
			counts[s.String()]++
		case strings.EqualFold(s.agent, caller.Agent):
			counts["other sessions of this agent"]++
		default:
			counts["other agents"]++
		}
	}
	var shown []string
	for _, holder := range slices.Sorted(maps.Keys(counts)) {
		shown = append(shown, fmt.Sprintf("%.80s (%d)", holder, counts[holder]))
	}
	if len(shown) > maxShown {
		shown = append(shown[:maxShown], "more")
	}
	return action.Errorf(action.Exhausted, "all %d sandboxes are taken, by %s. Have one of them stop, or ask the operator to use `sandbox-browser sandbox list` and `sandbox rm`, or to raise %s.maxSandboxes",
		e.limit, strings.Join(shown, ", "), browserKey)
}
