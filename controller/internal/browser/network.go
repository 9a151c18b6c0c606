package browser

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxLoggedRequests = 500
	maxInFlight       = 2000
	maxLoggedURLBytes = 2048
	maxHeaderBytes    = 16 << 10
)

// request is one hop of a request.
type request struct {
	action.NetworkRequest
	id      network.RequestID
	session *cdp.Session
	frame   protocol.FrameID
	loader  protocol.LoaderID
	headers packedHeaders

	answeredAt time.Time
	awaited    bool // a script made it, and so may act on its answer
	// A long poll is repeated as soon as it has been answered. These are when the one before was sent, and answered.
	pollingSince, polledUntil time.Time
	streams                   bool // its headers give no length
	complete                  bool // its body has arrived
	abandoned                 bool // it was for a document, which will not be shown
	isEmpty                   bool // its headers say that it has no body
	unlisted                  bool // the log has dropped it
	delivered                 bool // AwaitResponse has returned it
}

// isFetch reports whether a script made the request.
func (q *request) isFetch() bool { return q.ResourceType == "fetch" || q.ResourceType == "xhr" }

// continuesPoll reports whether the request only goes on with what the page was doing before a time.
func (q *request) continuesPoll(before time.Time) bool {
	return !q.pollingSince.IsZero() && q.pollingSince.Before(before) && q.polledUntil.After(before)
}

// notePoll looks among the latest requests for one to the same place that has only just been answered.
func (q *request) notePoll(earlier []*request) {
	const looksBack, within = 20, 200 * time.Millisecond
	path, _, _ := strings.Cut(q.URL, "?")
	for _, other := range earlier[max(0, len(earlier)-looksBack):] {
		if otherPath, _, _ := strings.Cut(other.URL, "?"); otherPath == path && other.Method == q.Method && q.Timestamp.Sub(other.answeredAt) < within {
			// An agent's quick actions can repeat a request too, but then the last had been answered before they began.
			q.pollingSince, q.polledUntil = other.Timestamp, other.answeredAt
		}
	}
}

// isOpen is for a request in flight. One whose body has a length stays there for as long as the page does not read it.
func (q *request) isOpen() bool { return q.answeredAt.IsZero() || q.streams }

// networkEvent has the few fields that we read of several events, which are many and large.
type networkEvent struct {
	RequestID network.RequestID `json:"requestId"`
	LoaderID  protocol.LoaderID `json:"loaderId"`
	FrameID   protocol.FrameID  `json:"frameId"`
	Type      string            `json:"type"`
	Request   struct {
		URL    string `json:"url"`
		Method string `json:"method"`
	} `json:"request"`
	Response         *responseHead `json:"response"`
	RedirectResponse *responseHead `json:"redirectResponse"`
	ErrorText        string        `json:"errorText"`
	Canceled         bool          `json:"canceled"`
}

type responseHead struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
}

func (a *attachment) watchNetworkLocked(s *cdp.Session) {
	b := a.tab.browser
	listen(b, s, network.RequestWillBeSent.Method, func(e *networkEvent) { a.sentLocked(s, e) })
	a.watchSocketsLocked(s)
	onRequest := func(method string, apply func(*request, *networkEvent)) {
		listen(b, s, method, func(e *networkEvent) {
			if q := a.inFlight[e.RequestID]; q != nil {
				q.session = s // A frame's or a worker's own request begins in its parent's session.
				a.networkBusyAt = time.Now()
				if q.awaited {
					a.fetchedAt = a.networkBusyAt
				}
				apply(q, e)
			}
		})
	}
	onRequest(network.ResponseReceived.Method, func(q *request, e *networkEvent) {
		q.answer(e.Response)
		a.noteChallengeLocked(q, e.ErrorText)
		b.tabs.countLoggedLocked(len(q.headers))
	})
	onRequest(network.LoadingFinished.Method, func(q *request, _ *networkEvent) {
		q.complete = true
		delete(a.inFlight, q.id)
	})
	onRequest(network.LoadingFailed.Method, func(q *request, e *networkEvent) {
		delete(a.inFlight, q.id)
		a.noteChallengeLocked(q, e.ErrorText)
		if e.Canceled && q.ResourceType == "document" {
			q.abandoned = true
			a.abandonedLocked(q)
		}
		// The browser calls it an abort when it leaves the body of a good answer unread.
		if !e.Canceled || q.Status == 0 {
			q.FailureText, q.OK = e.ErrorText, new(false)
		}
	})
}

func (a *attachment) sentLocked(s *cdp.Session, e *networkEvent) {
	if previous := a.inFlight[e.RequestID]; previous != nil {
		previous.answer(e.RedirectResponse)
		a.tab.browser.tabs.countLoggedLocked(len(previous.headers))
		delete(a.inFlight, e.RequestID)
	}
	if a.tab.browser.paused || strings.HasPrefix(e.Request.URL, "data:") {
		return
	}
	log := &a.tab.logs
	log.lastRequest++
	q := &request{id: e.RequestID, session: s, frame: e.FrameID, loader: e.LoaderID, NetworkRequest: action.NetworkRequest{
		ID: "r" + strconv.Itoa(log.lastRequest), Timestamp: time.Now(),
		Method: clip(e.Request.Method, 32), URL: clip(a.tab.browser.secrets.mask.Text(e.Request.URL), maxLoggedURLBytes), ResourceType: strings.ToLower(e.Type),
	}}
	// A script that comes after the load is a part of the page that was left until it was needed.
	q.awaited = q.isFetch() || q.ResourceType == "script" && a.document.loaded && e.LoaderID == a.main.loader
	if q.isFetch() {
		q.notePoll(log.requests)
	}
	log.requests = append(log.requests, q)
	log.dropRequests(max(0, len(log.requests)-maxLoggedRequests))
	a.tab.browser.tabs.countLoggedLocked(len(q.URL))
	a.networkBusyAt = q.Timestamp
	if len(a.inFlight) < maxInFlight {
		a.inFlight[q.id] = q
	}
	if q.ResourceType == "document" {
		a.tab.noteApplicationLocked(e.Request.URL)
		f := a.frameLocked(e.FrameID)
		if f.request = q; f.phase == requested {
			f.enter(started)
		}
		if f == a.main {
			a.watchCertificatePromptLocked(q)
		}
	}
}

func (q *request) answer(head *responseHead) {
	if head == nil {
		return
	}
	q.Status, q.OK, q.answeredAt = head.Status, new(head.Status/100 == 2), time.Now()
	q.streams = head.Status != http.StatusNoContent
	var kept strings.Builder
	for name, value := range head.Headers {
		name = strings.ToLower(name)
		q.streams = q.streams && name != "content-length"
		q.isEmpty = q.isEmpty || name == "content-length" && value == "0"
		if !q.unlisted && kept.Len()+len(name)+len(value) < maxHeaderBytes {
			kept.WriteString(name + ":" + value + "\x00")
		}
	}
	q.headers = packedHeaders(strings.Clone(kept.String()))
}

// packedHeaders is one string, since a map of many short headers costs far more than their text.
type packedHeaders string

func (h packedHeaders) all() map[string]string {
	headers := map[string]string{}
	for header := range strings.SplitSeq(string(h), "\x00") {
		if name, value, ok := strings.Cut(header, ":"); ok {
			headers[name] = value
		}
	}
	return headers
}

// dropRequestsLocked stops waiting for requests whose document is gone: no event will end them.
func (a *attachment) dropRequestsLocked(gone func(*request) bool) {
	maps.DeleteFunc(a.inFlight, func(_ network.RequestID, q *request) bool { return gone(q) })
}
