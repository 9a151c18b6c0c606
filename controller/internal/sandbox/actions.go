package sandbox

import (
	"context"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	transport = "cdp"
	driver    = string(config.DriverOpenClaw)
)

// browserActions answers the calls that use or describe the caller's own sandbox.
type browserActions struct {
	provisioner *provisioner
	notices     *notices
	workers     *workers
}

// onPage runs a page action, and again in a new sandbox if the first was lost before the action could run.
func (a *browserActions) onPage(ctx context.Context, call *target.Call) (action.Reply, error) {
	for try := 1; ; try++ {
		inst, err := a.provisioner.acquire(ctx, call, autoStarts(call))
		if err != nil {
			return nil, err
		}
		reply, err := runOnPage(ctx, inst, call)
		if err == nil {
			return reply, nil
		}
		switch {
		case errors.Is(err, action.Unavailable), errors.Is(err, action.Interrupted):
			inst.checkHealth(ctx)
		case errors.Is(err, action.Timeout):
			a.workers.spawn(inst.checkHealth)
		}
		switch l := inst.loss(); {
		case l != nil && call.Outcome() != action.NotRun:
			return nil, action.Errorf(action.Interrupted, "%w during the action, which may or may not have run. The next call starts a new one", l)
		case l != nil && try < maxTries && !l.expected:
			continue
		case l != nil:
			return nil, l
		case inst.status().Handoff.Active() && errors.Is(err, action.Interrupted):
			return nil, browser.ErrTakenOver(call)
		}
		return nil, err
	}
}

// runOnPage ends the use that acquire began.
func runOnPage(ctx context.Context, inst *instance, call *target.Call) (action.Reply, error) {
	defer inst.usage.end()
	if inst.personHasControl(ctx) {
		return nil, errHandedOff
	}
	inst.page.NoteReturn(call)
	return inst.page.Do(ctx, call)
}

func autoStarts(call *target.Call) bool {
	return call.Settings.SandboxFor(call.Caller.Agent).Browser.AutoStart
}

// tabs starts a sandbox only in place of one that was lost.
func (a *browserActions) tabs(ctx context.Context, call *target.Call) (action.Reply, error) {
	s := scopeOf(call.Settings, call.Caller)
	inst, err := a.provisioner.lookUp(ctx, s, false)
	if err != nil {
		return nil, err
	}
	if pending := a.notices.peek(s); inst == nil && (!pending.tabsGone || !autoStarts(call)) {
		pending.addTo(call)
		return &action.TabsReply{Tabs: []action.Tab{}}, nil
	}
	return a.onPage(ctx, call)
}

func (a *browserActions) status(ctx context.Context, call *target.Call) (action.Reply, error) {
	s := scopeOf(call.Settings, call.Caller)
	inst, err := a.provisioner.lookUp(ctx, s, false)
	if err != nil {
		return nil, err
	}
	if inst != nil {
		if _, err := inst.refresh(ctx); err != nil {
			inst.checkHealth(ctx)
			inst = nil
			_, _ = a.provisioner.lookUp(ctx, s, false) // Removes it if it is lost, and learns why.
		}
	}
	a.notices.peek(s).addTo(call)
	return statusOf(call, inst), nil
}

// statusOf describes what runs or, if inst is nil, what the settings would start.
func statusOf(call *target.Call, inst *instance) *action.StatusReply {
	browser := call.Settings.SandboxFor(call.Caller.Agent).Browser
	reply := &action.StatusReply{
		Enabled: true, Driver: driver, Transport: transport, Egress: "proxy", Color: call.Settings.Browser.Color,
		CDPPort: &browser.CDPPort, Headless: browser.Headless, HeadlessSource: "config", NoSandbox: !browser.ChromiumSandbox,
	}
	confined := confinesNetwork(browser)
	if inst != nil {
		status := inst.status()
		confined = status.NetworkConfined
		reply.Running, reply.CDPHTTP, reply.CDPReady = true, status.Ready, status.Ready
		reply.PageReady = status.Ready && !status.Handoff.Active()
		reply.ChosenBrowser, reply.Headless, reply.NoSandbox = &status.Browser, status.Headless, !status.ChromiumSandbox
		reply.Sandbox = new(instanceInfo(inst))
	}
	if reply.NoSandbox {
		reply.Warnings = []string{"Chromium's own sandbox is off (" + browserKey + ".chromiumSandbox), so only the container confines a page"}
	}
	if !confined {
		reply.Warnings = append(reply.Warnings,
			"Chromium's network is not confined ("+browserKey+".confineNetwork, which needs chromiumSandbox), so code that escapes Chromium has the container's network")
	}
	return reply
}

func (a *browserActions) start(ctx context.Context, call *target.Call, params action.Start) (action.Reply, error) {
	inst, err := a.provisioner.acquire(ctx, call, true)
	if err != nil {
		return nil, err
	}
	defer inst.usage.end()
	if params.Headless != nil && *params.Headless != inst.status().Headless {
		call.Note("headless was ignored: a sandbox follows %s.headless.", browserKey)
	}
	return statusOf(call, inst), nil
}

func (a *browserActions) profiles(ctx context.Context, call *target.Call) (action.Reply, error) {
	inst, err := a.provisioner.lookUp(ctx, scopeOf(call.Settings, call.Caller), false)
	if err != nil {
		return nil, err
	}
	status := statusOf(call, inst)
	profile := action.ProfileInfo{Name: config.DefaultProfile, Transport: transport, Driver: driver, IsDefault: true,
		CDPPort: status.CDPPort, Color: status.Color, Running: status.Running}
	if inst != nil {
		profile.TabCount = inst.page.TabCount()
	}
	return &action.ProfilesReply{Profiles: []action.ProfileInfo{profile}}, nil
}
