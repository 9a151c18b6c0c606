package browser

import (
	"context"
	"slices"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Chromium keeps one locale and one time zone for each renderer process, owned by the session that set it first. Tabs
// that share a process therefore take turns: each has its own values from the start of an action in it.

// isolateTimeout is how long a process has to say which it is. One that is too busy is not the one that has answered.
const isolateTimeout = 500 * time.Millisecond

// region is a tab's locale and time zone. An empty one is the machine's.
type region struct{ locale, zone string }

func (e emulationState) region() (r region) {
	for _, o := range e.overrides {
		r = r.with(o)
	}
	return r
}

func (r region) with(o Override) region {
	switch params := o.Params.(type) {
	case emulation.SetLocaleOverrideParams:
		r.locale = params.Locale
	case emulation.SetTimezoneOverrideParams:
		r.zone = params.TimezoneID
	}
	return r
}

// start is refused where another session has set the same values, which then hold already.
func (r region) start(ctx context.Context, s *cdp.Session) []*cdp.Pending {
	return []*cdp.Pending{
		s.Start(ctx, emulation.SetLocaleOverride.Method, emulation.SetLocaleOverrideParams{Locale: r.locale}),
		s.Start(ctx, emulation.SetTimezoneOverride.Method, emulation.SetTimezoneOverrideParams{TimezoneID: r.zone}),
	}
}

// regionHolder is a session that may own its process's values.
type regionHolder struct {
	session *cdp.Session
	tab     *tab
	region  region
	process cdp.Future[runtime.GetIsolateIDResult]
}

// keepRegion gives the processes of the run's tab that tab's values. It costs nothing while no tab has any.
func (r Emulation) keepRegion(ctx context.Context) {
	r.takeRegion(ctx, read(r.browser, func() region { return r.tab.emulation.region() }))
}

// takeRegion has every session that holds other values in one of the tab's processes let go, and sets those wanted.
func (r Emulation) takeRegion(ctx context.Context, wanted region) {
	var own []*cdp.Session
	var rivals []regionHolder
	r.browser.locked(func() {
		for _, t := range r.browser.tabs.byID {
			if held := t.emulation.region(); t.attachment != nil && held != wanted && (held != region{} || wanted != region{}) {
				for _, s := range t.attachment.sessionsLocked() {
					rivals = append(rivals, regionHolder{session: s, tab: t, region: held})
				}
			}
		}
		if rivals != nil || wanted != (region{}) {
			own = r.attachment.sessionsLocked()
		}
	})
	if own == nil {
		return
	}
	for _, rival := range sharing(ctx, own, rivals) {
		if rival.tab != r.tab && wanted != (region{}) {
			r.Call.Note("Another tab shares this one's process, and so its locale and time zone until the next action in that tab.")
		}
		if rival.region != (region{}) {
			awaitBriefly(ctx, region{}.start(ctx, rival.session))
		}
	}
	var set []*cdp.Pending
	for _, s := range own {
		set = append(set, wanted.start(ctx, s)...)
	}
	awaitBriefly(ctx, set)
}

// sharing returns the holders that are in the process of one of some sessions.
func sharing(ctx context.Context, sessions []*cdp.Session, holders []regionHolder) []regionHolder {
	if len(holders) == 0 {
		return nil
	}
	var asked []cdp.Future[runtime.GetIsolateIDResult]
	for i := range holders {
		holders[i].process = cdp.Start(ctx, holders[i].session, runtime.GetIsolateID, cdp.Empty{})
	}
	// Asked last, so that a process which has answered for the tab has answered for its rivals too.
	for _, s := range sessions {
		asked = append(asked, cdp.Start(ctx, s, runtime.GetIsolateID, cdp.Empty{}))
	}
	var processes []string
	if main, err := asked[0].Wait(ctx); err == nil {
		processes = append(processes, main.ID)
	}
	brief, cancel := context.WithTimeout(ctx, isolateTimeout)
	defer cancel()
	for _, frame := range asked[1:] {
		if isolate, err := frame.Wait(brief); err == nil {
			processes = append(processes, isolate.ID)
		}
	}
	return slices.DeleteFunc(holders, func(h regionHolder) bool {
		isolate, err := h.process.Wait(brief)
		return err != nil || !slices.Contains(processes, isolate.ID)
	})
}

// awaitBriefly waits for commands whose refusal is expected, and lets no hung frame or stopped worker hold up a call.
func awaitBriefly(ctx context.Context, sent []*cdp.Pending) {
	brief, cancel := context.WithTimeout(ctx, isolateTimeout)
	defer cancel()
	for _, command := range sent {
		_ = command.Wait(brief, nil)
	}
}
