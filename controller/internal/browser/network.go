package browser

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	maxLoggedRequests = 500
	maxInFlight       = 2000
	maxLoggedURLBytes = 2048
	// maxSentBodyBytes is the largest body of a request that comes with its event. The page keeps a larger one while it lives.
	maxSentBodyBytes = 32 << 10
)

// request is one hop of a request.
type request struct {
	action.NetworkRequest
	id      network.RequestID
	session *cdp.Session
	frame   protocol.FrameID
	loader  protocol.LoaderID
	// page is the tab's document as the request was made.
	page documentAge

	sentHeaders, headers packedHeaders
	sentBody             []byte
	hasBody              bool
	protocol             string
	sentAt, waitMs       float64 // sentAt is in seconds, by the browser's monotonic clock
	received             int64
	// The network process has told of its head, and of its answer's. It tells of neither for a wireless one.
	sentSeen, wireless bool
	wireStatus         int
	// askedAt is by the browser's clock.
	askedAt secret.Time

	answeredAt time.Time
	awaited    bool // a script made it, and so may act on its answer
	// A long poll is repeated as soon as it has been answered. These are when the one before was sent, and answered.
	pollingSince, polledUntil time.Time
	streams                   bool // its headers give no length
	complete                  bool // its body has arrived
	abandoned                 bool // it was for a document, which will not be shown
	isEmpty                   bool // its headers say that it has no body
	unlisted                  bool // the log has dropped it
	redirected                bool
	counted                   bool // as a failure
	delivered                 bool // AwaitResponse has returned it
}

func (q *request) textBytes() int {
	return len(q.URL) + len(q.headers) + len(q.sentHeaders) + len(q.sentBody)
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
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
		Body    []bodyPart        `json:"postDataEntries"`
	} `json:"request"`
	Timestamp            float64 `json:"timestamp"`
	WallTime             float64 `json:"wallTime"`
	RedirectHasExtraInfo bool    `json:"redirectHasExtraInfo"`
	BlockedReason        string  `json:"blockedReason"`
	CORS                 struct {
		Error string `json:"corsError"`
	} `json:"corsErrorStatus"`
	Response         *responseHead `json:"response"`
	RedirectResponse *responseHead `json:"redirectResponse"`
	ErrorText        string        `json:"errorText"`
	Canceled         bool          `json:"canceled"`
}

type bodyPart struct {
	Bytes []byte `json:"bytes"`
}

type responseHead struct {
	Protocol string            `json:"protocol"`
	Status   int               `json:"status"`
	Headers  map[string]string `json:"headers"`
}

func (a *attachment) watchNetworkLocked(s *cdp.Session) {
	b := a.tab.browser
	listen(b, s, network.RequestWillBeSent.Method, func(e *networkEvent) { a.sentLocked(s, e) })
	a.watchSocketsLocked(s)
	a.watchWireLocked(s)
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
		a.tab.logs.noteMockedLocked(q)
		q.answer(e.Response, e.Timestamp)
		a.noteFailureLocked(q)
		a.noteChallengeLocked(q, e.ErrorText)
		b.tabs.countLoggedLocked(len(q.headers))
	})
	onRequest(network.LoadingFinished.Method, func(q *request, e *networkEvent) {
		q.complete = true
		q.timeUntil(e.Timestamp)
		delete(a.inFlight, q.id)
	})
	onRequest(network.LoadingFailed.Method, func(q *request, e *networkEvent) {
		delete(a.inFlight, q.id)
		a.tab.logs.noteMockedLocked(q)
		a.noteChallengeLocked(q, e.ErrorText)
		if e.Canceled && q.ResourceType == "document" {
			q.abandoned = true
			a.abandonedLocked(q)
		}
		// The browser calls it an abort when it leaves the body of a good answer unread.
		if !e.Canceled || q.Status == 0 {
			q.FailureText, q.OK = cmp.Or(e.ErrorText, "blocked: "+e.BlockedReason), new(false)
			q.timeUntil(e.Timestamp)
		}
		if e.CORS.Error != "" {
			q.FailureText += " (CORS: " + e.CORS.Error + ")"
		}
		if !e.Canceled {
			a.noteFailureLocked(q)
		}
	})
}

func (a *attachment) sentLocked(s *cdp.Session, e *networkEvent) {
	if a.startsOwnFetchLocked(e) {
		return
	}
	if previous := a.inFlight[e.RequestID]; previous != nil {
		previous.answer(e.RedirectResponse, e.Timestamp)
		previous.redirected, previous.wireless = true, !e.RedirectHasExtraInfo
		a.tab.logs.noteMockedLocked(previous)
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
	q.sentAt, q.askedAt, q.page = e.Timestamp, secret.Time(e.WallTime*1000), a.documentAgeLocked()
	q.sentHeaders, q.hasBody, q.sentBody = packHeaders(e.Request.Headers), e.Request.HasBody, bodyOf(e.Request.Body)
	a.earlyHeads = slices.DeleteFunc(a.earlyHeads, q.take)
	// A script that comes after the load is a part of the page that was left until it was needed.
	q.awaited = q.isFetch() || q.ResourceType == "script" && a.document.loaded && e.LoaderID == a.main.loader
	if q.isFetch() {
		q.notePoll(log.requests)
	}
	log.requests = append(log.requests, q)
	log.dropRequests(max(0, len(log.requests)-maxLoggedRequests))
	a.tab.browser.tabs.countLoggedLocked(q.textBytes())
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

// answer takes the head of the answer, which came at a time by the browser's monotonic clock.
func (q *request) answer(head *responseHead, at float64) {
	if head == nil {
		return
	}
	q.Status, q.OK, q.answeredAt, q.protocol = head.Status, new(head.Status/100 == 2), time.Now(), clip(head.Protocol, 16)
	q.timeUntil(at)
	q.waitMs, q.streams = q.DurationMs, head.Status != http.StatusNoContent
	for name, value := range head.Headers {
		if strings.EqualFold(name, "content-length") {
			q.streams, q.isEmpty = false, value == "0"
			if q.Method != http.MethodHead { // A body that the page does not read is never counted.
				q.Size, _ = strconv.ParseInt(value, 10, 64)
			}
		}
	}
	if !q.unlisted {
		q.headers = packHeaders(head.Headers).with(q.headers)
	}
}

// timeUntil keeps tenths of a millisecond. An answer's start is stamped when the renderer gets to it, which may be after its end.
func (q *request) timeUntil(at float64) {
	q.DurationMs = max(0.1, math.Round((at-q.sentAt)*1e4)/10)
	q.waitMs = min(q.waitMs, q.DurationMs)
}

// bodyOf is nil if the event lacks a part of the body, such as a file.
func bodyOf(parts []bodyPart) (body []byte) {
	for _, part := range parts {
		if body = append(body, part.Bytes...); part.Bytes == nil || len(body) > maxSentBodyBytes {
			return nil
		}
	}
	return body
}

// noteFailureLocked counts a request for the tab's next result, if it has failed.
func (a *attachment) noteFailureLocked(q *request) {
	if q.Failed() && !q.counted && !q.unlisted {
		q.counted = true
		a.tab.logs.unreported.requests++
	}
}

// dropRequestsLocked stops waiting for requests whose document is gone: no event will end them.
func (a *attachment) dropRequestsLocked(gone func(*request) bool) {
	maps.DeleteFunc(a.inFlight, func(_ network.RequestID, q *request) bool { return gone(q) })
}
