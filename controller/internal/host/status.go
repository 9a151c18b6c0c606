package host

import (
	"context"
	"errors"
	"strings"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	ownBrowserWarning = "Higher risk: this is the person's own browser, with all of its tabs and logins."
	weakerPolicy      = "This browser is not behind the egress proxy. The policy is enforced through CDP, only on tabs that an agent drives, " +
		"and is weaker: the browser resolves names itself, and WebSockets, WebRTC, prefetches and service workers can get past."
	noSandboxWarning = "Chromium's own sandbox is off (browser.noSandbox), so a page that breaks its renderer has this user's rights."
)

func baseStatus(ctx context.Context, p profile) (*action.StatusReply, error) {
	info, err := describe(ctx, p)
	return &action.StatusReply{
		Enabled: p.settings.Browser.Enabled, Driver: info.Driver, Transport: info.Transport,
		CDPPort: info.CDPPort, CDPURL: info.CDPURL, Color: info.Color, HeadlessSource: "default",
	}, err
}

// respondsOverCDP reports whether the browser responds on a connection, and gives its product name.
func respondsOverCDP(ctx context.Context, conn *cdp.Conn) (product string, ok bool) {
	if conn == nil {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	version, err := cdp.Call(ctx, conn.Browser(), cdpbrowser.GetVersion, cdp.Empty{})
	return version.Product, err == nil
}

func servesDiscovery(ctx context.Context, address string) bool {
	return isDiscovered(ctx, cdp.Endpoint{URL: address})
}

func isDiscovered(ctx context.Context, endpoint cdp.Endpoint) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := cdp.Discover(ctx, endpoint)
	return err == nil
}

func (m *managed) status(ctx context.Context) (*action.StatusReply, error) {
	p := m.current()
	s, err := baseStatus(ctx, p)
	if err != nil {
		return nil, err
	}
	pl, _ := planLaunch(m.machine, p, nil) // status reports the plan, even one that cannot be launched
	s.DetectedBrowser, s.DetectedExecutablePath = optional(pl.browser.Name), optional(pl.browser.Path)
	if pl.noBrowser != nil {
		s.DetectError = &pl.noBrowser.cause
	}
	s.ExecutablePath, s.Egress = optional(p.ExecutablePath), "proxy"

	if r := loadRecord(p.recordPath()); r.alive() {
		s.Running, s.PID, s.ChosenBrowser = true, &r.PID, &r.Browser
		s.CDPPort, s.CDPURL = &r.Port, new("http://"+loopback(r.Port))
		pl.adjustTo(r)
		s.CDPHTTP = servesDiscovery(ctx, *s.CDPURL)
		if f := m.checkRunning(ctx, p, r, s.CDPHTTP); f != nil {
			s.Warnings = append(s.Warnings, f.err().Error())
		} else {
			s.CDPReady = true
			_, tabs := m.running()
			s.PageReady = tabs > 0
		}
		if changedSettings := m.changedSettings(); changedSettings != "" {
			s.Warnings = append(s.Warnings, changedSettings)
		}
	}
	s.UserDataDir, s.Headless, s.HeadlessSource, s.NoSandbox = &pl.userDataDir, pl.headless, pl.headlessSource, pl.noSandbox
	if s.NoSandbox {
		s.Warnings = append(s.Warnings, noSandboxWarning)
	}
	return s, nil
}

// checkRunning adopts a running browser if need be, and says why it cannot be driven.
func (m *managed) checkRunning(ctx context.Context, p profile, r record, discovered bool) *fault {
	if r.SocketPath == "" {
		return &fault{action.NotRunning, "the browser is still starting", "wait, or run " + p.command("start")}
	}
	if r.hasOpenPort() {
		return &fault{action.Conflict, "an earlier release started the browser, with a debugging port that other accounts can use", "run " + p.command("start") + " to start it again; logins are kept"}
	}
	if !discovered {
		return unresponsive(p, r)
	}
	if m.connected() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	unlock, err := m.lock(ctx)
	if err != nil {
		return &fault{action.NotRunning, "the browser is starting or stopping", "try again"}
	}
	defer unlock()
	if !r.alive() {
		return &fault{action.NotRunning, "the browser has just ended", "run " + p.command("start")}
	}
	if m.serve(ctx, r) != nil {
		return proxyTaken(p, r)
	}
	if _, err := m.attach(ctx); err != nil && !errors.Is(err, action.HandedOff) {
		return unresponsive(p, r)
	}
	return nil
}

func (a *attached) status(ctx context.Context) (*action.StatusReply, error) {
	a.mu.Lock()
	p, conn, dialing := a.profile, a.conn, a.cancelDial != nil
	a.mu.Unlock()
	s, err := baseStatus(ctx, p)
	if err != nil {
		return nil, err
	}
	s.AttachOnly, s.Egress, s.UserDataDir = true, "cdp", optional(p.UserDataDir)
	if p.kind() == kindExistingSession {
		s.Warnings = append(s.Warnings, ownBrowserWarning)
	}
	s.Warnings = append(s.Warnings, weakerPolicy)

	product, ready := respondsOverCDP(ctx, conn)
	_, tabs := a.running()
	s.Running, s.CDPReady, s.PageReady, s.ChosenBrowser = ready, ready, ready && tabs > 0, optional(product)
	if p.usesPortFile() {
		found, missing := findSession(ctx, a.machine, p)
		switch {
		case missing != nil:
			s.DetectError = new(missing.err().Error())
		case a.declined.Load():
			s.Warnings = append(s.Warnings, notApproved(p).err().Error())
		case dialing:
			s.Warnings = append(s.Warnings, "The browser is waiting for the person to allow remote debugging.")
		}
		if missing == nil {
			s.UserDataDir, s.CDPPort = &found.dir, &found.port
		}
		return s, nil
	}
	// A ws(s) address is never probed: to a provider, each connection is a session.
	if address, err := a.address(ctx, p); err == nil && strings.HasPrefix(strings.ToLower(address), "http") {
		s.CDPHTTP = ready || isDiscovered(ctx, cdp.Endpoint{URL: address, Header: p.CDPHeader()})
		s.Running = s.CDPHTTP
	}
	return s, nil
}
