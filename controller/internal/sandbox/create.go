package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// creator starts new containers.
type creator struct {
	engines  *engineSet
	registry *registry
	capacity *capacity
	remover  *remover
	log      *slog.Logger
	// starting bounds the browsers that start at once on this machine, so that a burst does not time all of them out.
	starting *semaphore.Weighted
}

// create returns a new sandbox whose browser has started, or leaves nothing. At maxSandboxes it first evicts one of
// warm, the unclaimed members of the pool.
func (cr *creator) create(ctx context.Context, p *plan, s scope, warm []*instance) (*instance, error) {
	spec := p.specFor(s)
	release, mustEvict, err := cr.capacity.reserve(ctx, p, spec.Name, s)
	if err != nil {
		return nil, err
	}
	defer release()
	if mustEvict != nil {
		if err := cr.evictOne(ctx, warm, mustEvict); err != nil {
			return nil, err
		}
	}
	if _, local := p.engine.(engine.Local); local {
		if err := cr.starting.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer cr.starting.Release(1)
	}

	cr.engines.markUsed(ctx, p.engine)
	c, err := p.engine.Create(ctx, spec)
	if errors.Is(err, engine.ErrNameTaken) || errors.Is(err, engine.ErrImageMissing) {
		return nil, p.withBuildAdvice(err)
	}
	if err != nil {
		failure := action.Errorf(action.Unavailable, "the sandbox could not be created: %w", err)
		failure.Retryable = errors.Is(err, engine.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded)
		return nil, failure
	}
	inst, err := cr.registry.connect(p.engine, c, spec.Secrets)
	if err != nil {
		return nil, errors.Join(err, removeRegardless(ctx, p.engine, c))
	}
	// Another controller may have taken the same place. This runs while the browser starts.
	if err = cr.capacity.check(ctx, p, spec.Name, nil); err == nil {
		if err = inst.awaitReady(ctx); inst.loss() != nil {
			err = explainFailedStart(ctx, inst)
		} else if err == nil {
			err = checkConfined(p, inst.status())
		}
	} else if isFull(err) && !s.isPool() {
		err = errors.Join(errLostRace, err) // What took it may be a member of the pool, or may give way too.
	}
	if err != nil {
		return nil, errors.Join(err, cr.remover.abandon(ctx, inst))
	}
	cr.log.InfoContext(ctx, "sandbox started", "sandbox", c.Name, "owner", s.String())
	return inst, nil
}

// evictOne removes a member of the pool. If it can remove none, the member that fills the limit is still starting or
// already being removed, so the caller should try again.
func (cr *creator) evictOne(ctx context.Context, warm []*instance, full *fullError) error {
	for _, inst := range warm {
		if removed, err := cr.remover.retireUnclaimed(ctx, inst); removed || err != nil {
			return err
		}
	}
	return errors.Join(errLostRace, full)
}

// checkConfined refuses an image that is too old to confine Chromium's network, on an engine that shows no labels by
// which to tell.
func checkConfined(p *plan, status admin.Status) error {
	if p.image.ID == "" && confinesNetwork(p.Browser) && !status.NetworkConfined {
		return p.withBuildAdvice(fmt.Errorf("%w: %s does not confine Chromium's network", errStaleImage, p.spec.Image))
	}
	return nil
}

const appArmorAdvice = "On Debian 13 the engine's AppArmor profile refuses them, and this loads ours, which the next start uses: " +
	"`sandbox-browser-setup --print-apparmor | sudo sh -c 'tee /etc/apparmor.d/sandbox-browser | apparmor_parser -r'`. " +
	"A controller in a container also needs " + dockerKey + `.apparmorProfile set to "sandbox-browser". `

// explainFailedStart reads the log of a sandbox that was lost before it was ready.
func explainFailedStart(ctx context.Context, inst *instance) error {
	const shownLines = 20
	log, _ := inst.engine.Logs(ctx, inst.container, shownLines) // The exit alone is still worth reporting.
	advice := "Its last output follows; `sandbox-browser doctor --target sandbox` checks the usual causes"
	switch {
	case strings.Contains(log, admin.LogNotConfined) && strings.Contains(log, admin.LogNoSandbox):
		advice = "The sandbox was refused the user and network namespaces that confine Chromium's network, and without them Chromium's own sandbox cannot start either. " +
			"Allow them in the kernel and in the seccomp and AppArmor profiles. " + appArmorAdvice + "Or accept weaker isolation: setting " + browserKey + ".confineNetwork to false " +
			"turns off the first alone, and chromiumSandbox to false both"
	case strings.Contains(log, admin.LogNotConfined):
		advice = "Chromium's network cannot be confined here. That needs the kernel's veth module, and a runtime and a seccomp and AppArmor profile that let " +
			"a process set up a network of its own. Allow those, or accept weaker isolation by setting " + browserKey + ".confineNetwork to false"
	case strings.Contains(log, admin.LogNoSandbox):
		advice = "Chromium's own sandbox cannot start here. It needs unprivileged user namespaces, and a seccomp and AppArmor profile that allow them. " +
			appArmorAdvice + "Allow those, or accept weaker isolation by setting " + browserKey + ".chromiumSandbox to false"
	case strings.Contains(log, admin.LogProfileInUse):
		advice = "Another container has its profile open; `sandbox-browser sandbox list` shows it"
	case strings.Contains(log, admin.EnvStartTimeout):
		advice = "If this machine is slow, raise " + browserKey + ".autoStartTimeoutMs"
	}
	// A restored session can put a page's words in the log.
	failure := action.Errorf(action.Unavailable, "%w before its browser was ready. %s", inst.loss(), advice).WithPageText(strings.TrimSpace(log))
	failure.Retryable = strings.Contains(log, admin.EnvStartTimeout)
	return failure
}
