package browser

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// phase is how far a frame's navigation has come.
type phase int

const (
	idle      phase = iota
	requested       // the page asked for it, and the browser may yet refuse
	started         // the browser is waiting for the server
	committed       // the new document is being parsed
	parsed          // its images and frames are loading
)

// How long each phase is waited for. Events end the wait: these only bound a page that never gets further.
const (
	requestedTimeout = 2 * time.Second
	committedTimeout = 10 * time.Second
	parsedTimeout    = 2 * time.Second
	subframeTimeout  = 3 * time.Second
)

type frame struct {
	phase phase
	since time.Time
	// askedAt is when the page last asked this frame to go somewhere.
	askedAt time.Time
	// wanted is the URL of the navigation that was requested, if that is known.
	wanted string
	// loader names the document that last committed.
	loader protocol.LoaderID
	// request is the latest request for a document.
	request *request
	// world names our isolated world in the frame's latest document that had one.
	world string
	own   *mainWorld
}

func (f *frame) enter(p phase) { f.phase, f.since, f.wanted = p, time.Now(), "" }

// deadline is the time until which the frame is worth waiting for.
func (f *frame) deadline() time.Time {
	switch f.phase {
	case requested:
		return f.since.Add(requestedTimeout)
	case started:
		return forever
	case committed:
		return f.since.Add(committedTimeout)
	case parsed:
		return f.since.Add(parsedTimeout)
	}
	return time.Time{}
}

// unseenFailure stands for the reason of a failure whose request we did not see.
const unseenFailure = "network error"

// document describes what the main frame holds.
type document struct {
	committedAt    time.Time   // zero for the one that we found there
	askedAt        secret.Time // by the browser's clock; zero if we did not see its request
	parsed, loaded bool
	status         int
	// method is that of its request. It is empty if we did not see that, or if the answer to a form has moved since.
	method string
	// unreachable marks the browser's own error page, and failure is the network's reason for it.
	unreachable bool
	failure     string
}

func (a *attachment) frameLocked(id protocol.FrameID) *frame {
	if a.frames[id] == nil {
		a.frames[id] = &frame{}
	}
	return a.frames[id]
}

type frameEvent struct {
	FrameID        protocol.FrameID  `json:"frameId"`
	LoaderID       protocol.LoaderID `json:"loaderId"`
	URL            string            `json:"url"`
	Name           string            `json:"name"`
	Reason         string            `json:"reason"`
	Disposition    string            `json:"disposition"`
	Delay          float64           `json:"delay"`
	NavigationType string            `json:"navigationType"`
	UserGesture    bool              `json:"userGesture"`
}

func (a *attachment) watchLoadingLocked(s *cdp.Session) {
	b := a.tab.browser
	onFrame := func(method string, apply func(*frame, *frameEvent)) {
		listen(b, s, method, func(e *frameEvent) { apply(a.frameLocked(e.FrameID), e) })
	}
	onFrame(cdppage.FrameRequestedNavigation.Method, a.requestedLocked)
	onFrame("Page.frameScheduledNavigation", func(f *frame, e *frameEvent) {
		// Nothing else announces a redirect by <meta http-equiv=refresh>.
		if e.Delay == 0 && strings.HasSuffix(e.Reason, "Refresh") && f.phase != started {
			f.enter(requested)
		}
	})
	onFrame(cdppage.FrameStartedNavigating.Method, func(f *frame, e *frameEvent) {
		switch e.NavigationType {
		case "sameDocument", "historySameDocument":
			if f.phase == idle {
				f.enter(requested)
			}
		default:
			f.enter(started)
			a.downloadDeadline, a.downloadCanceled = time.Time{}, false // A link to another origin navigates, whatever its download attribute says.
		}
	})
	onFrame(cdppage.NavigatedWithinDocument.Method, func(f *frame, e *frameEvent) {
		// A page may also rewrite its URL on its way out.
		if f.phase == requested && (f.wanted == "" || f.wanted == clip(e.URL, maxLoggedURLBytes)) {
			f.enter(idle)
		}
		if f == a.main {
			if a.movedAt = time.Now(); a.document.method == http.MethodPost {
				a.document.method = ""
			}
		}
		if url := clip(e.URL, maxURLBytes); f == a.main && url != a.tab.url {
			a.tab.url, a.tab.navigated, a.announced = url, true, true
		}
	})
	onFrame(cdppage.LifecycleEvent.Method, a.progressLocked)
	onFrame(cdppage.FrameStoppedLoading.Method, func(f *frame, _ *frameEvent) {
		if f == a.main {
			a.document.parsed, a.document.loaded = true, true
		}
		if f.phase != requested { // This may be about the document that asked to leave.
			f.enter(idle)
		}
	})
	listen(b, s, cdppage.FrameDetached.Method, func(e *frameEvent) {
		if e.Reason != "swap" {
			delete(a.frames, e.FrameID)
			a.dropRequestsLocked(func(q *request) bool { return q.frame == e.FrameID })
		}
	})
	listen(b, s, cdppage.WindowOpen.Method, func(e *frameEvent) {
		a.openingBlank = e.URL == "" || e.URL == blankURL
		a.tab.askForPopupLocked(clip(e.URL, maxURLBytes), e.UserGesture)
		if e.UserGesture {
			a.tab.noteApplicationLocked(e.URL)
		}
	})
	on(b, s, cdppage.FrameNavigated, a.committedLocked)
}

func (a *attachment) requestedLocked(f *frame, e *frameEvent) {
	switch e.Disposition {
	case "newTab", "newWindow":
		if time.Now().After(a.newTabDeadline) {
			a.expectedTabURLs = nil
		}
		// A blank tab could be anyone's.
		if e.URL != blankURL {
			a.expectedTabURLs = keepLast(a.expectedTabURLs, clip(e.URL, maxURLBytes), maxUnreportedTabs)
		}
		a.newTabDeadline, a.openingBlank = time.Now().Add(requestedTimeout), false
	case "download":
		a.expectDownloadLocked()
	default:
		if e.Reason != "initialFrameNavigation" {
			f.askedAt = time.Now()
		}
		if f.phase != started {
			f.enter(requested)
			f.wanted = clip(e.URL, maxLoggedURLBytes)
		}
	}
}

func (a *attachment) progressLocked(f *frame, e *frameEvent) {
	// A renderer that gets our set-up only after a commit does not report that commit.
	if q := f.request; q != nil && q.loader == e.LoaderID && f.loader != e.LoaderID && e.Name != "init" {
		a.committedLocked(&cdppage.EventFrameNavigated{Frame: &protocol.Frame{ID: e.FrameID, LoaderID: e.LoaderID, URL: q.URL}})
		a.watched = a.watched && f != a.main
	}
	switch e.Name {
	case "DOMContentLoaded":
		if f.phase == committed {
			f.enter(parsed)
		}
		if f == a.main {
			a.document.parsed = true
		}
	case "load":
		if f.phase == committed || f.phase == parsed {
			f.enter(idle)
		}
		if f == a.main {
			a.document.parsed, a.document.loaded = true, true
		}
	}
}

func (a *attachment) committedLocked(e *cdppage.EventFrameNavigated) {
	if e.Frame == nil {
		return
	}
	f, restored := a.frameLocked(e.Frame.ID), e.Type == cdppage.NavigationTypeBackForwardCacheRestore
	f.loader = e.Frame.LoaderID
	f.enter(committed)
	if restored { // It loaded long ago, and will not say so again.
		f.enter(idle)
	}
	a.dropRequestsLocked(func(q *request) bool {
		return (f == a.main || q.frame == e.Frame.ID) && q.loader != e.Frame.LoaderID
	})
	if f != a.main {
		return
	}

	t := a.tab
	t.url = clip(cmp.Or(e.Frame.UnreachableURL, e.Frame.URL+e.Frame.URLFragment), maxURLBytes)
	t.navigated, t.replaced, t.crashed, t.unresponsive = true, true, false, false
	a.announced, a.watched, a.movedAt = true, !restored && isAnswered(a.ready), time.Now()
	a.document = document{committedAt: time.Now(), parsed: restored, loaded: restored, unreachable: e.Frame.UnreachableURL != ""}
	if q := f.request; q != nil && q.loader == e.Frame.LoaderID {
		a.document.status, a.document.failure, a.document.method = q.Status, q.FailureText, q.Method
		a.document.askedAt = q.askedAt
	}
	if a.document.unreachable {
		a.document.failure = cmp.Or(a.document.failure, unseenFailure)
	}
	if !restored {
		a.frames = map[protocol.FrameID]*frame{e.Frame.ID: f}
	}
}

// abandonedLocked notes a request for a document that ended with no page to show: it was stopped, replaced by another,
// answered with no content, or is a file to save.
func (a *attachment) abandonedLocked(q *request) {
	f := a.frames[q.frame]
	if f == nil || f.request != q || f.phase != started {
		return
	}
	hasContent := q.Status != 0 && q.Status != http.StatusNoContent && q.Status != http.StatusResetContent
	if hasContent && !a.tab.browser.downloads.beganSinceLocked(a.tab, f.since) {
		a.expectDownloadLocked()
	}
}
