package browser

import (
	"slices"
	"strings"

	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// The renderer knows neither the cookies of a request, nor an answer that CORS kept from it. The network process tells
// of those, in events that may come before or after the renderer's own.

const (
	maxHeaderBytes = 16 << 10
	maxEarlyHeads  = 64
)

// packedHeaders is one string, since a map of many short headers costs far more than their text.
type packedHeaders string

// packHeaders leaves out those that do not fit, and HTTP/2's pseudo-headers.
func packHeaders(headers map[string]string) packedHeaders {
	var kept strings.Builder
	for name, value := range headers {
		if !strings.HasPrefix(name, ":") && kept.Len()+len(name)+len(value) < maxHeaderBytes {
			kept.WriteString(strings.ToLower(name) + ":" + value + "\x00")
		}
	}
	return packedHeaders(strings.Clone(kept.String()))
}

// with adds the headers that h lacks.
func (h packedHeaders) with(others packedHeaders) packedHeaders {
	own := "\x00" + string(h)
	for header := range strings.SplitAfterSeq(string(others), "\x00") {
		if name, _, ok := strings.Cut(header, ":"); ok && len(h)+len(header) < maxHeaderBytes && !strings.Contains(own, "\x00"+name+":") {
			h += packedHeaders(header)
		}
	}
	return h
}

func (h packedHeaders) all() map[string]string {
	headers := map[string]string{}
	for header := range strings.SplitSeq(string(h), "\x00") {
		if name, value, ok := strings.Cut(header, ":"); ok {
			headers[name] = value
		}
	}
	return headers
}

// wireHead is the head of a request as it was sent or, if it has a status, of an answer as it came.
type wireHead struct {
	id      network.RequestID
	status  int
	headers packedHeaders
}

// take applies a head, unless this hop has had its own.
func (q *request) take(head wireHead) (taken bool) {
	switch {
	case q.id != head.id || q.wireless:
		return false
	case head.status == 0 && !q.sentSeen:
		q.sentSeen, q.sentHeaders = true, head.headers
	case head.status != 0 && q.wireStatus == 0:
		q.wireStatus, q.headers = head.status, q.headers.with(head.headers)
	default:
		return false
	}
	return true
}

func (a *attachment) watchWireLocked(s *cdp.Session) {
	b := a.tab.browser
	// No action waits for these, so they wake nobody.
	for _, method := range []string{network.RequestWillBeSentExtraInfo.Method, network.ResponseReceivedExtraInfo.Method} {
		cdp.OnAs(s, method, func(e *struct {
			RequestID  network.RequestID `json:"requestId"`
			StatusCode int               `json:"statusCode"`
			Headers    map[string]string `json:"headers"`
		}) {
			head := wireHead{e.RequestID, e.StatusCode, packHeaders(e.Headers)}
			b.mu.Lock()
			defer b.mu.Unlock()
			if !b.paused && !slices.ContainsFunc(a.tab.logs.requests, func(q *request) bool { return q.take(head) }) {
				a.earlyHeads = keepLast(a.earlyHeads, head, maxEarlyHeads)
			}
			b.tabs.countLoggedLocked(len(head.headers))
		})
	}
	cdp.OnAs(s, network.DataReceived.Method, func(e *struct {
		RequestID  network.RequestID `json:"requestId"`
		DataLength int64             `json:"dataLength"`
	}) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if q := a.inFlight[e.RequestID]; q != nil {
			q.received += e.DataLength
			q.Size = max(q.Size, q.received)
		}
	})
}
