package sandbox

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	transport = "cdp"
	driver    = string(config.DriverOpenClaw)
)

func (t *Target) status(ctx context.Context, call *target.Call) (*action.StatusReply, error) {
	s := scopeOf(call.Settings, call.Caller)
	b, err := t.lookUp(ctx, s, false)
	if err == nil && b != nil {
		if _, err := b.refresh(ctx); err != nil {
			b.examine(ctx)
			b = nil
			_, _ = t.lookUp(ctx, s, false) // Clears it away if it is lost, and learns why.
		}
	}
	if err != nil {
		return nil, err
	}
	t.pendingNotice(s).addTo(call)
	return statusOf(call, b), nil
}

// statusOf describes what runs or, if b is nil, what the settings would start.
func statusOf(call *target.Call, b *box) *action.StatusReply {
	browser := call.Settings.SandboxFor(call.Caller.Agent).Browser
	reply := &action.StatusReply{
		Enabled: true, Driver: driver, Transport: transport, Egress: "proxy", Color: call.Settings.Browser.Color,
		CDPPort: &browser.CDPPort, Headless: browser.Headless, HeadlessSource: "config", NoSandbox: !browser.ChromiumSandbox,
	}
	if b != nil {
		status := b.status()
		reply.Running, reply.CDPHTTP, reply.CDPReady = true, status.Ready, status.Ready
		reply.PageReady = status.Ready && !status.Handoff.Active()
		reply.ChosenBrowser, reply.Headless, reply.NoSandbox = &status.Browser, status.Headless, !status.ChromiumSandbox
		reply.Sandbox = new(b.info())
	}
	if reply.NoSandbox {
		reply.Warnings = []string{"Chromium's own sandbox is off (" + browserKey + ".chromiumSandbox), so only the container confines a page"}
	}
	return reply
}

func (t *Target) start(ctx context.Context, call *target.Call, params action.Start) (action.Reply, error) {
	b, err := t.acquire(ctx, call, true)
	if err != nil {
		return nil, err
	}
	defer b.usage.leave()
	if params.Headless != nil && *params.Headless != b.status().Headless {
		call.Note("headless was ignored: a sandbox follows %s.headless.", browserKey)
	}
	return statusOf(call, b), nil
}

func (t *Target) profiles(ctx context.Context, call *target.Call) (action.Reply, error) {
	s := scopeOf(call.Settings, call.Caller)
	b, err := t.lookUp(ctx, s, false)
	if err != nil {
		return nil, err
	}
	status := statusOf(call, b)
	profile := action.ProfileInfo{Name: config.DefaultProfile, Transport: transport, Driver: driver, IsDefault: true,
		CDPPort: status.CDPPort, Color: status.Color, Running: status.Running}
	if b != nil {
		profile.TabCount = b.page.TabCount()
	}
	return &action.ProfilesReply{Profiles: []action.ProfileInfo{profile}}, nil
}

func (t *Target) stop(ctx context.Context, call *target.Call) (action.Reply, error) {
	removed, err := t.removeOwn(ctx, call, false)
	if err != nil {
		return nil, err
	}
	return &action.StopReply{Stopped: removed.wasRunning, StatusReply: *statusOf(call, nil)}, nil
}

// reset has nowhere to move a volume to, so it removes it.
func (t *Target) reset(ctx context.Context, call *target.Call) (action.Reply, error) {
	removed, err := t.removeOwn(ctx, call, true)
	if err != nil {
		return nil, err
	}
	reply := &action.ResetProfileReply{Moved: len(removed.names) > 0}
	if reply.Moved {
		reply.From = removed.names[len(removed.names)-1]
		call.Note("The sandbox's profile was deleted, not moved aside.")
	}
	return reply, nil
}
