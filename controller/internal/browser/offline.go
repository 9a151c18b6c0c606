package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/network"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A service worker fetches for its pages, outside their network conditions. So an offline tab keeps a session on each
// of its own, which cuts it off too. The session keeps the worker alive, and so lasts no longer.

// networkConditions has successors, which are missing from browsers that people still attach.
const networkConditions = "Network.emulateNetworkConditions"

func offlineOverride(cut bool) Override {
	return Override{Method: networkConditions, Params: network.OverrideNetworkStateParams{Offline: cut, DownloadThroughput: -1, UploadThroughput: -1}}
}

func (e emulationState) isOffline() bool {
	return slices.ContainsFunc(e.overrides, func(o Override) bool {
		conditions, ok := o.Params.(network.OverrideNetworkStateParams)
		return ok && conditions.Offline
	})
}

// offlineWorker is a service worker that has been cut off.
type offlineWorker struct {
	parent, session *cdp.Session
	cut             *cdp.Pending
}

// cutOffLocked keeps a service worker's session, if its tab is offline.
func (a *attachment) cutOffLocked(parent, s *cdp.Session) bool {
	e := &a.tab.emulation
	if !e.isOffline() {
		return false
	}
	cdp.Post(s, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(0)), MaxPostDataSize: new(int64(1))})
	e.offlineWorkers = append(slices.DeleteFunc(e.offlineWorkers, func(w offlineWorker) bool { return w.session.Err() != nil }),
		offlineWorker{parent, s, s.Start(a.tab.browser.life, networkConditions, offlineOverride(true).Params)})
	return true
}

// SetOffline cuts the tab and its workers off from the network, or joins them to it again.
func (r Emulation) SetOffline(ctx context.Context, cut bool) error {
	if err := r.Set(ctx, []Override{offlineOverride(cut)}); err != nil {
		return err
	}
	var sent []*cdp.Pending
	r.browser.locked(func() {
		if cut { // Asked again, the browser offers the workers that were let go.
			for _, s := range r.attachment.sessionsLocked() {
				sent = append(sent, s.Start(ctx, cdptarget.SetAutoAttach.Method, cdptarget.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}))
			}
			return
		}
		for _, s := range r.attachment.sessionsLocked() {
			r.tab.cutOthersSocketsLocked(s)
		}
		for _, w := range r.tab.emulation.offlineWorkers {
			sent = append(sent, w.parent.Start(ctx, cdptarget.DetachFromTarget.Method, cdptarget.DetachFromTargetParams{SessionID: w.session.ID()}))
		}
		r.tab.emulation.offlineWorkers = nil
	})
	if cut {
		_ = answered(ctx, sent[0]) // The tab's own: the next wait meets a context that has ended.
	}
	awaitBriefly(ctx, sent)
	for _, w := range read(r.browser, func() []offlineWorker { return slices.Clone(r.tab.emulation.offlineWorkers) }) {
		awaitBriefly(ctx, []*cdp.Pending{w.cut})
		r.Call.Note("The site's service worker is offline too, for every tab that it serves.")
	}
	return context.Cause(ctx)
}
