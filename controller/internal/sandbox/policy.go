package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// pushPolicies gives every claimed sandbox the current policy. One that misses it takes no action until it has it,
// and the next sweep tries again. A member of the pool denies everything until it is claimed.
func (t *Target) pushPolicies(ctx context.Context) {
	forEach(t.allBoxes(), func(b *box) {
		if b.ctx.Err() != nil || b.status().Claim == nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, exitTimeout)
		defer cancel()
		if err := b.pushPolicy(ctx); err != nil {
			t.env.Log.Warn("a sandbox still has the old network policy", "sandbox", b.container.Name, "error", err)
		}
	})
}

func (b *box) pushPolicy(ctx context.Context) error {
	// The settings are read under the lock, so that an older policy cannot overtake a newer one.
	b.pushing.Lock()
	defer b.pushing.Unlock()
	policy, err := b.t.policyFor(b.t.settings.Load(), b.scope())
	if err != nil || policy.ID == b.pushedPolicy {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	b.pushedPolicy = "" // A request that fails may still have arrived.
	if err := b.admin.SetPolicy(ctx, policy); err != nil {
		return fmt.Errorf("giving the sandbox its network policy: %w", err)
	}
	b.pushedPolicy = policy.ID
	return nil
}

func (t *Target) policyFor(settings *config.Settings, s scope) (admin.Policy, error) {
	policy := admin.Policy{
		Rules:          settings.Browser.SSRFPolicy.Rules(),
		Upstream:       settings.SandboxFor(s.agent).Browser.UpstreamProxy.Reveal(),
		ProtectedPorts: t.protectedPorts(settings),
	}
	encoded, err := json.Marshal(policy)
	policy.ID = digest(string(encoded))
	return policy, err
}

// protectedPorts are the controller's own and those on which any sandbox listens. The ports that an engine publishes
// are left out: they are on a loopback that no sandbox reaches, and change with every sandbox.
func (t *Target) protectedPorts(settings *config.Settings) []int {
	published := map[int]bool{}
	for _, b := range t.allBoxes() {
		for _, port := range b.localPorts() {
			published[port] = true
		}
	}
	ports := slices.DeleteFunc(t.env.Ports.List(), func(port int) bool { return published[port] })
	for _, agent := range agentsOf(settings) {
		ports = append(ports, specOf(settings.SandboxFor(agent)).Ports...)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (b *box) refusals(ctx context.Context) ([]netpolicy.Refusal, error) {
	return b.admin.Refusals(ctx, 0)
}

// explainRefusal knows that an agent which opens localhost in a sandbox means the host.
func (b *box) explainRefusal(refusal netpolicy.Refusal) string {
	if refusal.SandboxMessage("") == refusal.Message() {
		return refusal.Message()
	}
	address := b.hostAddress.Load()
	if locator, ok := b.engine.(engine.HostLocator); ok && address == nil {
		ctx, cancel := context.WithTimeout(b.ctx, exitTimeout)
		defer cancel()
		if found, err := locator.HostAddress(ctx, b.container); err == nil || errors.Is(err, errors.ErrUnsupported) {
			address = &found
			b.hostAddress.Store(address)
		}
	}
	if address == nil {
		return refusal.SandboxMessage("")
	}
	return refusal.SandboxMessage(*address)
}

// refusalAudit passes a sandbox's refusals on to the audit log.
type refusalAudit struct {
	b    *box
	last uint64
	// since skips, on adoption, the refusals that the controller before us will have recorded.
	since time.Time
}

func newRefusalAudit(b *box) *refusalAudit { return &refusalAudit{b: b, since: b.status().LastUse} }

func (a *refusalAudit) catchUp(status admin.Status) {
	if status.LastRefusal <= a.last {
		return
	}
	b := a.b
	ctx, cancel := context.WithTimeout(b.ctx, adminTimeout)
	defer cancel()
	refusals, _ := b.admin.Refusals(ctx, a.last) // They are asked for again at the next change.
	for _, refusal := range refusals {
		a.last = refusal.Seq
		if refusal.Blocked() && !refusal.Time.Before(a.since) {
			b.t.env.Refused(action.Route{Target: action.Sandbox, Profile: config.DefaultProfile}, b.scope().String(), refusal)
		}
	}
	// A page can be refused without end, and must not keep the controller busy.
	pause(b.ctx, 50*time.Millisecond)
}
