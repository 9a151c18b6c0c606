package sandbox

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	shared "github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

var errTooManyLookups = errors.New("too many links to unknown sandboxes were opened")

// viewer lets a person watch a sandbox, and take control of it.
type viewer struct {
	settings    *target.Settings
	engines     *engineSet
	registry    *registry
	provisioner *provisioner
	publicURL   func() string
	// lookups bounds how often an unknown name makes us ask the engines, because anyone can send one.
	lookups *rate.Limiter
}

// find returns what passes a page's calls to the sandbox of this name.
func (v *viewer) find(ctx context.Context, name string) (http.Handler, error) {
	inst, err := v.instanceNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A server does not close a WebSocket that it has handed over, so the instance's end must.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(inst.ctx, cancel)()
		inst.admin.Viewer().ServeHTTP(w, r.WithContext(ctx))
	}), nil
}

// instanceNamed says that a sandbox is gone only if every engine does.
func (v *viewer) instanceNamed(ctx context.Context, name string) (*instance, error) {
	for _, inst := range v.registry.all() {
		if inst.container.Name == name && inst.alive() {
			return inst, nil
		}
	}
	if !v.lookups.Allow() {
		return nil, errTooManyLookups
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	missing := shared.ErrGone
	for _, e := range v.engines.inUse() {
		containers, err := e.List(ctx, ownedBy(v.settings.Load().Owner()))
		if err != nil {
			missing = err
		}
		for _, c := range containers {
			if c.Name == name && c.State == engine.Running {
				return v.registry.adopt(ctx, e, c)
			}
		}
	}
	return nil, missing
}

func (v *viewer) viewerClientOf(inst *instance) browser.ViewerClient {
	return browser.ViewerClient{
		Browser: inst.page, Admin: inst.admin, PublicURL: v.publicURL(), Name: shared.Name{Sandbox: inst.container.Name},
		Observe: inst.setStatus, AwaitHandBack: inst.awaitHandBack,
	}
}

func (v *viewer) running(ctx context.Context, caller action.Caller) (*instance, error) {
	return v.provisioner.lookUp(ctx, scopeOf(v.settings.Load(), caller), false)
}

func (v *viewer) linkIfRunning(ctx context.Context, caller action.Caller) (string, error) {
	if v.publicURL() == "" {
		return "", nil
	}
	inst, err := v.running(ctx, caller)
	if inst == nil {
		return "", err
	}
	view, err := v.viewerClientOf(inst).Link(ctx, caller.Client)
	if admin.CodeOf(err) == admin.CodeNoScreen {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return view.Link, nil
}

// do answers view and handoff. It starts no sandbox that nobody could see.
func (v *viewer) do(ctx context.Context, call *target.Call) (action.Reply, error) {
	if v.publicURL() == "" {
		return nil, browser.ErrNoPublicURL()
	}
	inst, err := v.provisioner.acquire(ctx, call, autoStarts(call))
	if err != nil {
		return nil, err
	}
	defer inst.usage.end()
	return v.viewerClientOf(inst).Do(ctx, call)
}

// awaitHandBack returns when no person has control, or ctx ends.
func (inst *instance) awaitHandBack(ctx context.Context) error {
	for seen := inst.latest.Load(); seen.Handoff.Active(); seen = inst.latest.Load() {
		select {
		case <-seen.superseded:
		case <-ctx.Done():
			return nil
		case <-inst.ctx.Done():
			return context.Cause(inst.ctx)
		}
	}
	return nil
}
