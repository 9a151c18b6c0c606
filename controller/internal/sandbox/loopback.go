package sandbox

import (
	"context"
	"log/slog"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// PlaceOf is the caller's sandbox.
func PlaceOf(settings *config.Settings, caller action.Caller) target.Place {
	return scopeOf(settings, caller).place()
}

func (s scope) place() target.Place { return target.Place{Name: "sandbox:" + s.key(), Agent: s.agent} }

// shareLoopback gives the policy to our end of the sandbox's link, and opens that once a policy has a use for it.
func (inst *instance) shareLoopback(policy netpolicy.Policy, log *slog.Logger) {
	inst.loopback.SetPolicy(policy)
	if policy.HasPorts() && !inst.linked.Swap(true) {
		inst.workers.spawn(func(context.Context) { inst.keepLinked(log.With("sandbox", inst.container.Name)) })
	}
}

func (inst *instance) keepLinked(log *slog.Logger) {
	for failing := false; inst.alive(); sleep(inst.ctx, time.Second) {
		opening, cancel := context.WithTimeout(inst.ctx, adminTimeout)
		socket, err := inst.admin.OpenLoopback(opening)
		cancel()
		if err == nil {
			inst.loopback.Serve(inst.ctx, socket, log)
		} else if !failing && inst.alive() {
			log.Warn("a sandbox cannot reach this machine's loopback for now", "error", err)
		}
		failing = err != nil
	}
}
