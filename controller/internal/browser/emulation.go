package browser

import (
	"cmp"
	"context"
	"slices"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Override is a command whose effect lasts only as long as its session, so that each new session needs it again.
type Override struct {
	Method string
	Params any
	// TabOnly is for what the frames of a tab follow by themselves, and its popups should not.
	TabOnly bool
	// Undoes is the method of the override that this one ends. It is then not kept itself.
	Undoes string
	// Advice is for the caller if the browser refuses the value.
	Advice string
}

// emulationState is what has been set on a tab.
type emulationState struct {
	overrides []Override
	agent     emulation.SetUserAgentOverrideParams // one command carries both a device's user agent and a locale
	headers   byOrigin[map[string]string]
	logins    byOrigin[httpLogin]
	// mocks is replaced and never written to, as popups and rules share it. mockNote is for the tab's next result.
	mocks    []*mock
	mockNote string
	// offlineWorkers are the service workers that have been cut off with the tab.
	offlineWorkers []offlineWorker
}

func (e emulationState) isSet() bool {
	return len(e.overrides)+len(e.headers)+len(e.logins)+len(e.mocks) > 0
}

func (e emulationState) forPopup() emulationState {
	e.overrides = slices.DeleteFunc(slices.Clone(e.overrides), func(o Override) bool { return o.TabOnly })
	e.headers, e.logins, e.offlineWorkers, e.mockNote = e.headers.bound(), e.logins.bound(), nil, ""
	return e
}

func (e emulationState) apply(s *cdp.Session, isTab bool) {
	for _, o := range e.overrides {
		if isTab || !o.TabOnly {
			s.Post(o.Method, o.Params)
		}
	}
}

// Emulation is the view of what is set on a tab.
type Emulation struct{ *run }

// Set sends each override, and keeps it for later sessions once the browser has accepted it.
func (r Emulation) Set(ctx context.Context, overrides []Override) error {
	for _, o := range overrides {
		if held := read(r.browser, func() region { return r.tab.emulation.region() }); held.with(o) != held {
			r.takeRegion(ctx, held.with(o))
		}
		err := r.attachment.session.Call(ctx, o.Method, o.Params, nil)
		if cdp.ErrorSays(err, "already in effect") { // A session with the same value owns it.
			err = nil
		}
		if err := r.markUnlessRefused(err); err != nil {
			return invalidIfRefused(err, cmp.Or(o.Advice, "the browser refused that value"))
		}
		r.browser.locked(func() {
			e := &r.tab.emulation
			e.overrides = slices.DeleteFunc(e.overrides, func(old Override) bool { return old.Method == cmp.Or(o.Undoes, o.Method) })
			if o.Undoes == "" {
				e.overrides = append(e.overrides, o)
			}
			if agent, ok := o.Params.(emulation.SetUserAgentOverrideParams); ok {
				e.agent = agent
			}
			r.tab.saveLocked()
			for _, f := range r.attachment.remote {
				if !o.TabOnly {
					f.session.Post(o.Method, o.Params)
				}
			}
		})
	}
	return nil
}

// UserAgent is the last override of the user agent and its language.
func (r Emulation) UserAgent() emulation.SetUserAgentOverrideParams {
	return read(r.browser, func() emulation.SetUserAgentOverrideParams { return r.tab.emulation.agent })
}

// AllowGeolocation sets whether an origin, or else the tab's, may read an emulated position.
func (r Emulation) AllowGeolocation(ctx context.Context, origin string, setting cdpbrowser.PermissionSetting) error {
	if origin = cmp.Or(origin, originOf(r.tab.pageReply().URL)); origin == "" {
		r.Call.Note("The tab has no origin yet, so no site was allowed to read the position. Give origin, or set it again on the site.")
		return nil
	}
	origin, err := r.checkDestination(ctx, origin)
	if err != nil {
		return err
	}
	return Permissions(r).changeGrant(ctx, grant{Origin: originOf(origin), Name: "geolocation", Driver: r.browser.grants.instance}, setting)
}
