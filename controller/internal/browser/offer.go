package browser

import (
	"context"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
)

// offerLogins says when a stored login fits a sign-in form: with every snapshot, and after the first action that brings
// the form up. It asks nothing of a page that the caller has no login for.
func (r Page) offerLogins(ctx context.Context) {
	parcel := vault.ParcelOf(ctx)
	_, isSnapshot := r.Call.Request.Params.(action.Snapshot)
	if parcel == nil || len(parcel.Offers) == 0 || !r.browser.options.TakesSecrets || !isSnapshot && !r.mode.settles ||
		read(r.browser, func() bool {
			return r.blockerLocked() != nil || r.tab.unresponsive || r.attachment.main.phase == started || r.tab.isBlockedLocked()
		}) {
		return
	}
	fitting := func(origins ...string) (names []string) {
		for _, offer := range parcel.Offers {
			if !slices.ContainsFunc(origins, func(origin string) bool { return !slices.Contains(offer.Origins, origin) }) {
				names = append(names, offer.Name)
			}
		}
		return names
	}
	ctx, cancel := context.WithTimeout(ctx, frameBarrierTimeout*4)
	defer cancel()
	for _, frame := range r.secretFrames(func(origin string) bool { return fitting(origin) != nil }) {
		if frame.Offered && !isSnapshot {
			continue
		}
		form, err := dom.SignIn{Page: r.Content(), Frame: frame}.Survey(ctx, nil, false)
		if names := fitting(frame.Origin, form.SendsTo); err == nil && form.Step != "" && !form.Guessed && names != nil {
			frame.Offered = true
			r.Call.Note("A stored login fits this sign-in form. Do not fill it in: use the login action with name %s.", strings.Join(names, " or "))
			return
		}
	}
}
