package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// findings is what an engine holds for one scope.
type findings struct {
	// alive has the rightful sandbox first. It has more than one only for a moment, in a race.
	alive []*box
	dead  []engine.Container
	// spare holds the unclaimed members of the pool, in the order in which every controller tries them.
	spare []*box
}

func (t *Target) survey(ctx context.Context, e engine.Engine, owner string, s scope) (findings, error) {
	containers, err := e.List(ctx, map[string]string{ownerLabel: owner})
	if err != nil {
		return findings{}, err
	}
	if len(containers) > 0 {
		t.markUsed(e)
	}
	var (
		found   findings
		failure error
		mu      sync.Mutex
	)
	key := s.key()
	forEach(containers, func(c engine.Container) {
		label := c.Labels[scopeLabel]
		if label != "" && label != key {
			return
		}
		b, err := t.identify(ctx, e, c)
		mu.Lock()
		defer mu.Unlock()
		switch alive := b != nil && b.loss() == nil; {
		case err != nil:
			failure = err
		case label == key && !alive, b != nil && b.scope() == s && !alive:
			found.dead = append(found.dead, c)
		case alive && b.scope().isPool():
			found.spare = append(found.spare, b)
		case alive && b.scope() == s:
			found.alive = append(found.alive, b)
		}
	})
	slices.SortFunc(found.alive, byClaim)
	slices.SortFunc(found.spare, byAge)
	return found, failure
}

// identify attaches a container and learns who has claimed it. The box is nil for one that does not run and never
// had one.
func (t *Target) identify(ctx context.Context, e engine.Engine, c engine.Container) (*box, error) {
	var err error
	if c.State == engine.Starting && c.Labels[scopeLabel] != "" {
		c, err = e.Wait(ctx, c, engine.Running)
	}
	b := t.boxOf(c)
	if err == nil && c.State == engine.Running {
		b, err = t.attach(ctx, e, c, nil)
	} else if b != nil && c.State == engine.Exited {
		if l, _ := awaitExit(ctx, e, c); l != nil {
			b.lose(l)
		}
	}
	if errors.Is(err, engine.ErrNotFound) {
		return nil, nil
	}
	if b != nil && b.ctx.Err() == nil && b.status().Claim == nil {
		_, _ = b.refresh(ctx) // One that does not answer yet has not been claimed.
	}
	return b, err
}

func byClaim(a, b *box) int {
	first, second := a.status().Claim, b.status().Claim
	switch {
	case first != nil && second != nil:
		return cmp.Or(first.At.Compare(second.At), byAge(a, b))
	case first != nil:
		return -1
	case second != nil:
		return 1
	}
	return byAge(a, b)
}

// byAge compares whole seconds, because an engine may list less exactly than it creates.
func byAge(a, b *box) int {
	return cmp.Or(cmp.Compare(a.container.Created.Unix(), b.container.Created.Unix()), strings.Compare(a.container.Name, b.container.Name))
}
