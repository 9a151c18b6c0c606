package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/actions"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/loopback"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// The states that list and the metrics show.
const (
	stateStarting = "starting"
	stateWarm     = "warm"
	stateRunning  = "running"
	stateHandoff  = "handoff"
)

const (
	// adminTimeout bounds one small request to an entrypoint.
	adminTimeout = 15 * time.Second
	// briefTimeout bounds a request whose answer can be done without.
	briefTimeout = 5 * time.Second
)

// instance is this controller's connection to one sandbox.
type instance struct {
	engine    engine.Engine
	container engine.Container
	admin     *admin.Client
	relay     cdp.Endpoint
	page      *browser.Browser

	workers     *workers
	wakePool    wakeup
	hangTimeout time.Duration

	// ctx ends when the instance is of no more use. Its cause is a *loss if the container is not either.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ready is closed once the browser has started.
	ready chan struct{}
	// connected is set once the relay has let us in.
	connected atomic.Bool
	// unresponsive is set from a claim check that timed out until the next status arrives.
	unresponsive atomic.Bool

	usage usage
	// usedHere is set once this controller has started the sandbox for a caller, or has run an action in it.
	usedHere atomic.Bool
	// checkedVersion is that of the settings under which the provisioner last approved the sandbox.
	checkedVersion atomic.Uint64
	// outdated is set when the image or the settings have changed since the container was made.
	outdated atomic.Bool

	statusMu sync.Mutex
	latest   atomic.Pointer[latestStatus]

	// policyLock guards pushedPolicy, the ID of the last policy that the sandbox accepted from us.
	policyLock    *semaphore.Weighted
	pushedPolicy  string
	offeredCRLSet atomic.Bool

	loopback *loopback.Server
	// linked is set once a policy has had a use for loopback.
	linked atomic.Bool
}

// latestStatus has superseded closed when there is a newer one.
type latestStatus struct {
	admin.Status
	superseded chan struct{}
}

func newInstance(env target.Env, workers *workers, e engine.Engine, c engine.Container, secrets map[string]string) *instance {
	dial := func(ctx context.Context, portAnnotation string) (_ net.Conn, err error) {
		defer contain.Into(&err) // Package http dials in goroutines of its own.
		port, err := strconv.Atoi(c.Annotations[portAnnotation])
		if err != nil {
			return nil, fmt.Errorf("the container %s does not name its ports: %w", c.Name, err)
		}
		return e.Dial(ctx, c, port)
	}
	inst := &instance{
		engine: e, container: c, workers: workers, ready: make(chan struct{}),
		usage: usage{unreported: newWakeup()}, policyLock: semaphore.NewWeighted(1), loopback: loopback.NewServer(env.Ports),
	}
	inst.ctx, inst.cancel = context.WithCancelCause(workers.ctx)
	inst.latest.Store(&latestStatus{superseded: make(chan struct{})})
	inst.admin = admin.NewClient(func(ctx context.Context) (net.Conn, error) { return dial(ctx, adminPortAnnotation) }, secrets[admin.EnvToken])
	inst.relay = cdp.Endpoint{
		URL:         "http://" + c.Name,
		Header:      http.Header{"Authorization": {"Bearer " + secrets[admin.EnvCDPToken]}},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, relayPortAnnotation) },
	}
	inst.page = browser.New(browser.Options{
		Handlers:     actions.Handlers,
		Capabilities: browser.Capabilities{Launched: true, Proxied: true, SharesFiles: true, TakesSecrets: true, HoldsWrites: true, OpensNoApplications: true},
		Gate:         inst.admin,
		Approvals:    env.Approvals,
		Dial:         inst.dialBrowser,
		Store:        &pageStore{inst: inst},
		Settings:     env.Settings,
		Files:        pageFiles{inst},
		Refusals:     func(ctx context.Context) ([]netpolicy.Refusal, error) { return inst.admin.Refusals(ctx, 0) },
		Explain:      netpolicy.Refusal.SandboxMessage,
		Place:        func() target.Place { return inst.scope().place() },
		Secrets:      browser.AdminSecrets{Admin: inst.admin},
		FollowAgent:  true,
		Log:          env.Log.With("sandbox", c.Name),
	})
	return inst
}

func (inst *instance) close() {
	_ = inst.page.Close() // It never fails.
	inst.admin.Close()
}

func (inst *instance) alive() bool { return inst.ctx.Err() == nil }

// awaitReady returns once the browser has started, or with the reason that it never will.
func (inst *instance) awaitReady(ctx context.Context) error {
	select {
	case <-inst.ready:
	case <-inst.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return context.Cause(inst.ctx)
}

// watch keeps the status current, so that a call need not ask for it.
func (inst *instance) watch(audit *refusalAudit) {
	for inst.alive() {
		seen := inst.status()
		audit.catchUp(seen)
		if status, err := inst.admin.Watch(inst.ctx, seen); err == nil {
			inst.setStatus(status)
		} else {
			inst.checkHealth(inst.ctx)
			sleep(inst.ctx, time.Second)
		}
	}
}

func (inst *instance) status() admin.Status { return inst.latest.Load().Status }

// refresh asks for the status, whose times and memory change without waking watch.
func (inst *instance) refresh(ctx context.Context) (admin.Status, error) {
	return inst.request(ctx, inst.admin.Status)
}

// request calls a route that answers with the status, and keeps that.
func (inst *instance) request(ctx context.Context, route func(context.Context) (admin.Status, error)) (admin.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	status, err := route(ctx)
	if err == nil {
		inst.setStatus(status)
	}
	return status, err
}

func (inst *instance) setStatus(status admin.Status) {
	inst.statusMu.Lock()
	defer inst.statusMu.Unlock()
	inst.unresponsive.Store(false)
	before := inst.latest.Load()
	known := before.BootID != ""
	if known && status.BootID != before.BootID {
		inst.cancel(&loss{why: "was restarted"})
		return
	}
	if status.Revision < before.Revision {
		return
	}
	inst.page.NoteViewer(inst.admin, status)
	inst.latest.Store(&latestStatus{status, make(chan struct{})})
	if status.Claim != nil && before.Claim == nil && inst.container.Labels[scopeLabel] == "" {
		inst.wakePool.send() // Whichever controller took it from the pool.
	}
	close(before.superseded)
}

// scope is the zero scope while a member of the pool is not known to be claimed.
func (inst *instance) scope() scope {
	if claim := inst.status().Claim; claim != nil {
		return scopeFrom(claim.Annotations)
	}
	return scopeFrom(inst.container.Annotations)
}

func (inst *instance) state() string {
	switch status := inst.status(); {
	case !status.Ready:
		return stateStarting
	case status.Handoff.Active():
		return stateHandoff
	case inst.scope().isPool():
		return stateWarm
	}
	return stateRunning
}

// personHasControl asks again before it says yes, because a hand-back may be on its way to watch.
func (inst *instance) personHasControl(ctx context.Context) bool {
	if inst.status().Handoff.Active() {
		_, _ = inst.refresh(ctx) // Without an answer, what we knew stands.
	}
	return inst.status().Handoff.Active()
}

func (inst *instance) dialBrowser(ctx context.Context) (*cdp.Conn, error) {
	conn, err := cdp.Dial(ctx, inst.relay)
	if err == nil {
		inst.connected.Store(true)
	}
	return conn, inst.relayError(ctx, err)
}

// errSourceRefused marks a relay that is healthy, and does not admit this controller's address.
var errSourceRefused = errors.New("the sandbox's relay refused a connection")

func (inst *instance) relayError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[*cdp.StatusError](err); ok && answer.Status == http.StatusLocked {
		return errHandedOff
	}
	if status, _ := inst.refresh(ctx); status.RefusedSource != "" && !inst.connected.Load() {
		return action.Errorf(action.Unavailable, "%w from %s, which is how this engine shows the controller's address. Add it to %s.cdpSourceRange, or remove that key: the relay always asks for a token too",
			errSourceRefused, status.RefusedSource, browserKey)
	}
	return action.Errorf(action.Unavailable, "%w", err).Passing()
}
