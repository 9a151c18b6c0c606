package host

import (
	"context"
	"slices"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/revocation"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
)

// renewIdle is how long a browser must have had no call before it may be restarted for a newer list.
const renewIdle = 10 * time.Minute

func (m *managed) crlsetEgress() crlset.Egress {
	p := m.current()
	return crlset.Egress{Rules: p.settings.Browser.SSRFPolicy.Rules(), Upstream: p.UpstreamProxy.Reveal()}
}

// installCRLSet readies a closed profile. The function that it returns must be called once: it waits until the
// browser has read the list, so that its first page is checked.
func (m *managed) installCRLSet(ctx context.Context, userDataDir string) (awaitRead func(started bool)) {
	m.env.Revocation.KeepCurrent(m.crlsetEgress)
	set := m.env.Revocation.ForStart(ctx)
	if set.Sequence == 0 {
		return func(bool) {}
	}
	path, err := set.Install(userDataDir)
	if err != nil {
		m.env.Log.WarnContext(ctx, "cannot give a browser the list of revoked certificates", "profile", m.name, "error", err)
		return func(bool) {}
	}
	await := crlset.WatchRead(path)
	return func(started bool) {
		ctx, cancel := context.WithTimeout(ctx, crlset.ReadTimeout)
		defer cancel()
		if !started {
			cancel()
		}
		if err := await(ctx); err != nil && started {
			m.env.Log.WarnContext(ctx, "a browser was not seen to read the list of revoked certificates", "profile", m.name, "error", err)
		}
	}
}

// keepCRLSetCurrent is for a browser that has been launched or adopted. It needs the profile's lock.
func (m *managed) keepCRLSetCurrent() {
	m.env.Revocation.KeepCurrent(m.crlsetEgress)
	if m.renewal != nil {
		m.renewal.Stop()
	}
	m.renewal = time.AfterFunc(renewIdle, m.renewCRLSet)
}

// renewCRLSet restarts a browser whose list is outdated, since it reads one only as it starts. It waits for a time at
// which that loses nothing: the profile keeps the logins, and there is no page.
func (m *managed) renewCRLSet() {
	defer contain.Panic()
	ctx, cancel := context.WithTimeout(m.lifetime, launchTimeout+closeGrace)
	defer cancel()
	unlock, err := m.lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	p := m.current()
	r := loadRecord(p.recordPath())
	if !r.alive() {
		return
	}
	m.keepCRLSetCurrent()
	if !m.env.Revocation.Outdates(crlset.Installed(r.UserDataDir)) || !hasOnlyBlankTabs(ctx, r) || !m.blockCallsIfIdle() {
		return
	}
	defer m.renewing.Store(false)
	m.env.Log.Info("restarting an idle browser for a newer list of revoked certificates", "profile", m.name)
	var headless *bool
	if r.HeadlessSource == "request" {
		headless = &r.Headless
	}
	if _, err = m.stopLocked(ctx); err == nil {
		r, err = m.launch(ctx, p, headless)
	}
	if err == nil {
		err = m.serve(ctx, r)
	}
	if err != nil {
		m.env.Log.Warn("the browser was not restarted; the next call starts it", "profile", m.name, "error", err)
	}
}

// blockCallsIfIdle has calls wait for the profile's lock, unless there has been one lately.
func (m *managed) blockCallsIfIdle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.renewing.Store(time.Since(m.lastCall) >= renewIdle)
	return m.renewing.Load()
}

// noteCall reports whether a call may use the browser as it is.
func (m *managed) noteCall() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastCall = time.Now()
	return !m.renewing.Load()
}

func hasOnlyBlankTabs(ctx context.Context, r record) bool {
	conn, err := r.dial(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	all, err := cdp.Call(ctx, conn.Browser(), cdptarget.GetTargets, cdptarget.GetTargetsParams{})
	return err == nil && !slices.ContainsFunc(all.TargetInfos, func(t *cdptarget.Info) bool { return t.Type == "page" && t.URL != "about:blank" })
}

func (m *managed) checkCRLSet(ctx context.Context, p profile, r record) action.Check {
	if !r.alive() {
		return m.env.Revocation.DoctorCheck(ctx, m.crlsetEgress, nil)
	}
	return m.env.Revocation.DoctorCheck(ctx, m.crlsetEgress, &revocation.Running{
		Has:   func(crlset.Set) crlset.Edition { return crlset.Installed(r.UserDataDir) },
		Renew: "run " + p.command("stop") + "; logins are kept",
	})
}
