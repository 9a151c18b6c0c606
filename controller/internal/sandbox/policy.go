package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// policies gives sandboxes their network policy. A member of the pool denies everything until it is claimed.
type policies struct {
	settings *target.Settings
	ports    *netpolicy.Ports
	registry *registry
	log      *slog.Logger
	// sender and sequence order what this controller sends. Another one, even in this process, does not wait its turn.
	sender   string
	sequence atomic.Uint64
}

// pushToAll reaches every claimed sandbox. One that misses the policy takes no action until it has it, and the next
// sweep tries again.
func (p *policies) pushToAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	claimed := slices.DeleteFunc(p.registry.all(), func(inst *instance) bool { return !inst.alive() || inst.status().Claim == nil })
	_ = forEach(claimed, unlimited, func(inst *instance) error {
		if err := p.push(ctx, inst); err != nil && inst.alive() {
			p.log.Warn("a sandbox still has the old network policy", "sandbox", inst.container.Name, "error", err)
		}
		return nil
	})
}

func (p *policies) push(ctx context.Context, inst *instance) error {
	// The settings are read under the lock, so that an older policy cannot overtake a newer one.
	if err := inst.policyLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer inst.policyLock.Release(1)
	settings, place := p.settings.Snapshot(), inst.scope().place()
	inst.shareLoopback(settings.PolicyIn(place), p.log)
	policy := admin.Policy{
		Rules:          settings.Browser.SSRFPolicy.Rules(),
		Upstream:       settings.SandboxFor(inst.scope().agent).Browser.UpstreamProxy.Reveal(),
		ProtectedPorts: p.protectedPorts(settings.Settings),
	}
	policy.Rules.AllowedPorts = settings.Allowed(func(a target.Allowance) bool { return a.IsOpenIn(place) })
	encoded, err := json.Marshal(policy)
	if policy.ID = stored.Digest(string(encoded)); err != nil || policy.ID == inst.pushedPolicy {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	policy.Sender, policy.Sequence = p.sender, p.sequence.Add(1)
	inst.pushedPolicy = "" // A request that fails may still have arrived.
	if err := inst.admin.SetPolicy(ctx, policy); err != nil {
		return fmt.Errorf("giving the sandbox its network policy: %w", err)
	}
	inst.pushedPolicy = policy.ID
	return nil
}

// protectedPorts are the controller's own and those on which any sandbox listens.
func (p *policies) protectedPorts(settings *config.Settings) []int {
	ports := p.ports.List()
	for _, agent := range agentsOf(settings) {
		ports = append(ports, specOf(settings.SandboxFor(agent)).Ports...)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// refusalAudit passes a sandbox's refusals on to the audit log.
type refusalAudit struct {
	inst   *instance
	record func(route action.Route, owner string, refusal netpolicy.Refusal)
	last   uint64
	// since skips, on adoption, the refusals that the controller before us will have recorded.
	since time.Time
}

func (a *refusalAudit) catchUp(status admin.Status) {
	if status.LastRefusal <= a.last {
		return
	}
	ctx, cancel := context.WithTimeout(a.inst.ctx, adminTimeout)
	defer cancel()
	refusals, _ := a.inst.admin.Refusals(ctx, a.last) // They are asked for again at the next change.
	for _, refusal := range refusals {
		a.last = refusal.Seq
		if refusal.Blocked() && !refusal.Time.Before(a.since) {
			a.record(action.Route{Target: action.Sandbox, Profile: config.DefaultProfile}, a.inst.scope().String(), refusal)
		}
	}
	// A page can be refused without end, and must not keep the controller busy.
	sleep(a.inst.ctx, 50*time.Millisecond)
}
