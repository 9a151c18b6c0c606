package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	browserKey = "agents.defaults.sandbox.browser"
	dockerKey  = "agents.defaults.sandbox.docker"
)

// plan is what the current settings and image say that one agent's sandbox should be.
type plan struct {
	config.Sandbox
	browser *config.Browser
	engine  engine.Engine
	owner   string
	// spec lacks what differs between two sandboxes: name, labels, tokens and volume.
	spec engine.Spec
	// image is zero on an engine that cannot see images.
	image engine.Image
	// hash changes when a running sandbox would have to be replaced.
	hash string
}

// draftPlan makes the part of a plan that needs no I/O.
func draftPlan(engines *engineSet, settings *config.Settings, s scope) (*plan, error) {
	p := &plan{Sandbox: settings.SandboxFor(s.agent), browser: &settings.Browser, owner: settings.Owner()}
	if s.kind == trialKind {
		p.Browser.Persist, p.Browser.WarmPool = false, 0
	}
	var err error
	if p.engine, err = engines.named(p.Browser.Engine); err != nil {
		return nil, err
	}
	if moved := p.Browser.ConnectionChanges(engines.connectedAs); moved != nil {
		return nil, action.Errorf(action.Conflict, "%s.%s has changed, and takes effect only at a start. Remove any sandboxes that would be left behind with "+
			"`sandbox-browser sandbox rm --all`, then run `sandbox-browser service stop`; or undo the edit", browserKey, moved[0])
	}
	p.spec = specOf(p.Sandbox)
	return p, nil
}

// resolve checks that a sandbox can be made from the plan, and sets its authorities, image and hash.
func (p *plan) resolve(ctx context.Context) error {
	if user, _, _ := strings.Cut(p.spec.User, ":"); user == "root" || user != "" && strings.Trim(user, "+-0") == "" {
		return action.Errorf(action.InvalidRequest, "%s.user is %q, and the browser never runs as root; give another uid, or remove the key", dockerKey, p.spec.User)
	}
	authorities, err := p.browser.Authorities()
	if err != nil {
		return action.Errorf(action.Unavailable, "%w", err)
	}
	for i, certificate := range authorities {
		p.spec.Env[admin.EnvAuthority(i+1)] = certificate
	}
	image, err := p.engine.Image(ctx, p.spec.Image)
	if err == nil {
		err = checkContract(p.spec.Image, image)
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return p.withBuildAdvice(err)
	}
	spec, err := json.Marshal(p.spec)
	if err != nil {
		return err
	}
	p.image, p.hash = image, stored.Digest(p.engine.Name(), image.ID, string(spec))
	return nil
}

func makePlan(ctx context.Context, engines *engineSet, settings *config.Settings, s scope) (*plan, error) {
	p, err := draftPlan(engines, settings, s)
	if err != nil {
		return nil, err
	}
	return p, p.resolve(ctx)
}

// matches reports whether a container was made from this plan.
func (p *plan) matches(c engine.Container) bool { return c.Labels[planLabel] == p.hash }

// agentsOf lists the agents that have settings of their own, after "" for the defaults.
func agentsOf(settings *config.Settings) []string {
	return append([]string{""}, slices.Sorted(maps.Keys(settings.Agents.Entries))...)
}

// planCache makes each agent's plan once, for one pass over many sandboxes.
type planCache struct {
	engines  *engineSet
	settings *config.Settings

	mu      sync.Mutex
	byAgent map[string]*plan
}

func newPlanCache(engines *engineSet, settings *config.Settings) *planCache {
	return &planCache{engines: engines, settings: settings, byAgent: map[string]*plan{}}
}

// of returns nil if no plan can be made, and for a trial, which matches none.
func (c *planCache) of(ctx context.Context, s scope) *plan {
	if s.kind == trialKind {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, known := c.byAgent[s.agent]
	if !known {
		if made, err := makePlan(ctx, c.engines, c.settings, s); err == nil {
			p = made
		}
		c.byAgent[s.agent] = p
	}
	return p
}

var errStaleImage = errors.New("the image is stale or incompatible")

func checkContract(ref string, image engine.Image) error {
	for _, want := range [][2]string{{imageinfo.ContractLabel, imageinfo.Contract}, {imageinfo.AdminAPILabel, imageinfo.AdminAPI}} {
		if got := image.Labels[want[0]]; got != want[1] {
			return fmt.Errorf("%w: the label %s of %s is %q, not %q", errStaleImage, want[0], ref, got, want[1])
		}
	}
	return nil
}

func (p *plan) buildCommand() string {
	if p.spec.Image == imageinfo.Browser {
		return imageinfo.SetupCommand()
	}
	return imageinfo.SetupCommand() + " --tag " + p.spec.Image
}

func (p *plan) withBuildAdvice(err error) error {
	if errors.Is(err, engine.ErrImageMissing) || errors.Is(err, errStaleImage) {
		return action.Errorf(action.Unavailable, "%w. Build it with `%s`, or set %s.image", err, p.buildCommand(), browserKey)
	}
	return err
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }
