package sandbox

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// registry holds an instance for each container that this controller is connected to.
type registry struct {
	env      target.Env
	workers  *workers
	wakePool wakeup
	// secretReads spares the engine when many containers are adopted at once.
	secretReads *semaphore.Weighted
	// hangTimeout is shortened by a test.
	hangTimeout time.Duration

	mu sync.Mutex
	// byID is keyed by container ID.
	byID map[string]*instance
	// byScope holds the instance that serves each scope.
	byScope map[scope]*instance
}

func newRegistry(env target.Env, workers *workers, wakePool wakeup) *registry {
	return &registry{
		env: env, workers: workers, wakePool: wakePool, secretReads: semaphore.NewWeighted(engineConcurrency), hangTimeout: defaultHangTimeout,
		byID: map[string]*instance{}, byScope: map[scope]*instance{},
	}
}

// adopt returns the instance of a running container, and connects to it if there is none.
func (r *registry) adopt(ctx context.Context, e engine.Engine, c engine.Container) (*instance, error) {
	if inst := r.ofContainer(c); inst != nil {
		return inst, nil
	}
	if err := r.secretReads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.secretReads.Release(1)
	secrets, err := e.Secrets(ctx, c)
	if err != nil {
		return nil, err
	}
	return r.connect(e, c, secrets)
}

// connect is adopt for a container whose secrets are known.
func (r *registry) connect(e engine.Engine, c engine.Container, secrets map[string]string) (*instance, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if inst := r.byID[c.ID]; inst != nil {
		return inst, nil
	}
	inst := newInstance(r.env, r.workers, e, c, secrets)
	inst.hangTimeout, inst.wakePool = r.hangTimeout, r.wakePool
	if !r.workers.spawn(func(context.Context) { r.follow(inst) }) {
		inst.close()
		return nil, errClosed
	}
	r.byID[c.ID] = inst
	return inst, nil
}

// follow keeps an instance current from its sandbox's start until it is of no more use.
func (r *registry) follow(inst *instance) {
	defer r.wakePool.send() // It may have been a member of the pool, or in the way of one.
	defer inst.close()
	defer contain.Panic(func(err error) {
		inst.cancel(err)
		r.forget(inst) // A later call adopts it again.
	})
	for _, address := range inst.container.Addresses {
		if parsed, err := netip.ParseAddrPort(address); err == nil {
			defer r.env.Ports.AddEndpoint(parsed.Addr().String(), int(parsed.Port()))()
		}
	}
	if err := inst.awaitStart(milliseconds(r.env.Settings.Load().SandboxFor(inst.scope().agent).Browser.AutoStartTimeoutMs)); err != nil {
		inst.cancel(err)
		if inst.loss() == nil {
			r.forget(inst) // The container may be healthy and out of our reach, so a later call tries again.
		}
		return
	}
	close(inst.ready)
	var reporter sync.WaitGroup
	reporter.Go(func() { contain.Loop(inst.ctx, inst.reportUse) })
	inst.watch(&refusalAudit{inst: inst, record: r.env.Refused, since: inst.status().LastUse})
	reporter.Wait()
}

func (r *registry) ofContainer(c engine.Container) *instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[c.ID]
}

func (r *registry) ofScope(s scope) *instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byScope[s]
}

// scopeOf knows of a claim on a member of the pool, which the container's own annotations do not show.
func (r *registry) scopeOf(c engine.Container) scope {
	if inst := r.ofContainer(c); inst != nil {
		return inst.scope()
	}
	return scopeFrom(c.Annotations)
}

func (r *registry) assign(s scope, inst *instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byScope[s] = inst
}

func (r *registry) forget(inst *instance) {
	s := inst.scope()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[inst.container.ID] == inst {
		delete(r.byID, inst.container.ID)
	}
	if r.byScope[s] == inst {
		delete(r.byScope, s)
	}
}

func (r *registry) all() []*instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byID))
}

// takeAll empties the registry.
func (r *registry) takeAll() []*instance {
	all := r.all()
	for _, inst := range all {
		r.forget(inst)
	}
	return all
}
