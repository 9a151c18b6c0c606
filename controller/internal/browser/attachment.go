package browser

import (
	"context"
	"maps"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const worldName = dom.WorldName

// attachment is our session on a tab, and the state that its events have built. It ends with the connection.
type attachment struct {
	tab     *tab
	session *cdp.Session
	// ready is answered once the renderer has replayed what happened before we came.
	ready *cdp.Pending
	// intercepting is the Fetch.enable command, if the tab has request rules.
	intercepting *cdp.Pending

	content *dom.Page
	readers dom.Readers

	main     *frame
	frames   map[protocol.FrameID]*frame
	remote   map[protocol.FrameID]*remoteFrame
	inFlight map[network.RequestID]*request
	sockets  map[network.RequestID]socket
	document document
	// earlyHeads wait for their requests.
	earlyHeads []wireHead
	ownFetches []*ownFetch
	// movedAt is when the main frame last arrived somewhere, in its document or in another.
	movedAt time.Time
	// announced is set once the page has reported a navigation, and so its URL.
	announced bool
	// watched is set once the main frame's document has the scripts of announcements.go.
	watched bool
	// lent is set if those were told that the tab is a person's own.
	lent          bool
	borrowedUntil time.Time
	// answeredAt is when a prompt was last answered, after which the page goes on.
	answeredAt time.Time
	// testKeyAt is when a page last got testKey.
	testKeyAt time.Time
	// certificateAskedAt is when a navigation was last given up at the prompt for a client certificate.
	certificateAskedAt time.Time

	networkBusyAt time.Time
	// fetchedAt is when a script's request last got its answer, or ended.
	fetchedAt time.Time
	// A page announces a new tab or a download before the browser has made it. These say how long to expect one.
	newTabDeadline, downloadDeadline time.Time
	openingBlank                     bool
	// downloadCanceled means that the download which was announced last has yet to begin, and its call was cancelled.
	downloadCanceled bool
	// expectedTabURLs holds the addresses of the tabs that are expected.
	expectedTabURLs []string
}

// remoteFrame is a frame in a process of its own.
type remoteFrame struct {
	session *cdp.Session
	// missedBarrier is set when the frame was too slow. It is not waited for again until it has answered this.
	missedBarrier *cdp.Pending
}

// attachLocked sends the whole set-up at once and waits for none of it, so a frozen tab cannot hold it up.
func (t *tab) attachLocked(s *cdp.Session) {
	a := &attachment{
		tab: t, session: s, main: &frame{}, lent: t.isLentLocked(),
		remote:   map[protocol.FrameID]*remoteFrame{},
		sockets:  map[network.RequestID]socket{},
		readers:  dom.Readers{},
		inFlight: map[network.RequestID]*request{},
	}
	a.frames = map[protocol.FrameID]*frame{a.mainFrameID(): a.main}
	t.attachment = a
	if t.opener != nil && !t.blankAtFirst && t.url == blankURL {
		a.main.enter(requested)
	}

	b := t.browser
	listen(b, s, inspector.TargetCrashed.Method, func(*cdp.Empty) { t.crashLocked() })
	cdp.Post(s, inspector.Enable, cdp.Empty{})
	// A prerendered page is another target, which would load unseen and then take this one's place.
	cdp.Post(s, cdppage.SetPrerenderingAllowed, cdppage.SetPrerenderingAllowedParams{IsAllowed: false})
	a.watchDialogsLocked()
	a.intercepting = a.watchFramesLocked(s)
	a.ready = s.Start(b.life, runtime.RunIfWaitingForDebugger.Method, nil)
}

func (a *attachment) mainFrameID() protocol.FrameID { return protocol.FrameID(a.tab.id) }

// watchFramesLocked sets up the session of the tab, or of a frame in another process.
func (a *attachment) watchFramesLocked(s *cdp.Session) (intercepting *cdp.Pending) {
	a.watchLoadingLocked(s)
	a.watchWorldsLocked(s)
	cdp.Post(s, cdppage.Enable, cdppage.EnableParams{})
	cdp.Post(s, cdppage.SetLifecycleEventsEnabled, cdppage.SetLifecycleEventsEnabledParams{Enabled: true})
	a.watchScriptsLocked(s)
	a.watchAnnouncementsLocked(s)

	// A background tab otherwise has no focus, slow timers and no frames.
	cdp.Post(s, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	a.tab.emulation.apply(s, s == a.session)
	if len(a.tab.allowances.othersSockets) > 0 {
		a.tab.cutOthersSocketsLocked(s)
	}
	return a.watchHeldRequestsLocked(s)
}

// watchScriptsLocked sets up what frames and workers have in common.
func (a *attachment) watchScriptsLocked(s *cdp.Session) {
	b := a.tab.browser
	a.watchConsoleLocked(s)
	a.watchNetworkLocked(s)
	b.limits.watchOpeningsLocked(socketSource{session: s, attachment: a})
	on(b, s, cdptarget.AttachedToTarget, func(e *cdptarget.EventAttachedToTarget) {
		a.adoptLocked(s, s.Conn().Session(e.SessionID), e.TargetInfo)
	})
	on(b, s, cdptarget.DetachedFromTarget, func(*cdptarget.EventDetachedFromTarget) {
		maps.DeleteFunc(a.remote, func(_ protocol.FrameID, f *remoteFrame) bool { return f.session.Err() != nil })
		maps.DeleteFunc(a.inFlight, func(_ network.RequestID, q *request) bool { return q.session.Err() != nil })
	})
	cdp.Post(s, runtime.Enable, cdp.Empty{})
	// The first sizes the network process's store of bodies, and the second the renderer's. configureDurableMessages would
	// turn the renderer's off, which alone has what a service worker or a mock answers.
	cdp.Post(s, network.Enable, network.EnableParams{EnableDurableMessages: new(true), MaxTotalBufferSize: new(int64(lastingBodiesBytes)), MaxPostDataSize: new(int64(maxSentBodyBytes))})
	cdp.Post(s, network.Enable, network.EnableParams{
		MaxTotalBufferSize: new(int64(keptBodiesBytes)), MaxResourceBufferSize: new(int64(keptBodyBytes)),
		MaxPostDataSize: new(int64(maxSentBodyBytes)),
	})
	cdp.Post(s, cdptarget.SetAutoAttach, cdptarget.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)})
}

func (a *attachment) adoptLocked(parent, s *cdp.Session, info *cdptarget.Info) {
	switch {
	case info != nil && info.Type == "iframe":
		a.remote[protocol.FrameID(info.TargetID)] = &remoteFrame{session: s}
		a.watchFramesLocked(s)
	case info != nil && info.Type == "worker":
		a.watchScriptsLocked(s)
	case info != nil && info.Type == "service_worker" && a.cutOffLocked(parent, s):
	default:
		// A service worker also serves other tabs, and a session would keep it alive. Unlike a page, it stays paused for
		// good if the session ends before it has been told to run.
		a.tab.browser.spawnLocked(func(ctx context.Context) {
			_ = cdp.Run(ctx, s, runtime.RunIfWaitingForDebugger, cdp.Empty{})
			detach(parent, s)
		})
		return
	}
	cdp.Post(s, runtime.RunIfWaitingForDebugger, cdp.Empty{})
}

// sessionsLocked lists the tab's own session first.
func (a *attachment) sessionsLocked() []*cdp.Session {
	sessions := []*cdp.Session{a.session}
	for _, f := range a.remote {
		sessions = append(sessions, f.session)
	}
	return sessions
}

// Session returns the session of the tab's main frame.
func (a *attachment) Session() *cdp.Session { return a.session }

// MainFrameID returns the id of the tab's main frame.
func (a *attachment) MainFrameID() string { return string(a.mainFrameID()) }

// FrameSession returns the session of a frame that has a process of its own, and otherwise nil.
func (a *attachment) FrameSession(_ context.Context, frameID string) (*cdp.Session, error) {
	return read(a.tab.browser, func() *cdp.Session {
		if f := a.remote[protocol.FrameID(frameID)]; f != nil {
			return f.session
		}
		return nil
	}), nil
}
