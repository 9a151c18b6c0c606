package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stacks"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const maxCodeBytes = 300

//go:embed script/fetchtext.js
var fetchTextScript string

// stackMapper maps the stacks of one reading of a log. It runs no debugger, which would slow every page: a script's text
// is the body of its request.
type stackMapper struct {
	Logs
	// mapper is for the scripts that followed one request for a document.
	mapper   *stacks.Mapper
	document *request
	// at is when the stack that is being mapped was made.
	at time.Time
}

// rewrite maps a stack that was made at a time by our clock.
func (m *stackMapper) rewrite(ctx context.Context, stack string, at time.Time) (rewritten, code string) {
	if !strings.Contains(stack, framePrefix[1:]) {
		return stack, ""
	}
	// A dev server may have changed its scripts whenever the page was loaded again.
	m.at = at
	if document := m.lastBefore(func(q *request) bool { return q.ResourceType == "document" }); m.mapper == nil || document != m.document {
		m.document, m.mapper = document, &stacks.Mapper{
			Script: func(address string) ([]byte, string) { return m.script(ctx, address) },
			Map:    func(address string) []byte { return m.fetch(ctx, address, "default") },
		}
	}
	rewritten, code = m.mapper.Rewrite(stack)
	mask := m.browser.mask()
	return clip(mask.Text(rewritten), maxMessageBytes), clip(mask.Text(code), maxCodeBytes)
}

func (m *stackMapper) lastBefore(fits func(*request) bool) *request {
	return read(m.browser, func() *request {
		for _, q := range slices.Backward(m.tab.logs.requests) {
			if !q.Timestamp.After(m.at) && fits(q) {
				return q
			}
		}
		return nil
	})
}

// script gives the very text that ran, if the browser has kept it, and otherwise the cache's, for the present page alone.
func (m *stackMapper) script(ctx context.Context, address string) (text []byte, header string) {
	if logged := m.lastBefore(func(q *request) bool { return q.URL == address }); logged != nil {
		q := read(m.browser, func() request { return *logged })
		if q.ResourceType == "document" || q.Size > stacks.MaxFileBytes {
			return nil, ""
		}
		headers := q.headers.all()
		header = cmp.Or(headers["sourcemap"], headers["x-sourcemap"])
		if kept, err := cdp.Call(ctx, q.session, network.GetResponseBody, network.GetResponseBodyParams{RequestID: q.id}); err == nil && len(kept.Body) > 0 {
			return kept.Body, header
		}
	}
	if read(m.browser, func() bool { return m.at.Before(m.attachment.document.committedAt) || address == m.tab.url }) {
		return nil, ""
	}
	return m.fetch(ctx, address, "force-cache"), header
}

// fetch has the tab make the request, from our own world. So the policy, the tab's rules and CORS all hold, for a
// redirect too. Network.loadNetworkResource passes by the rules, which are all the policy that an attached browser has.
func (m *stackMapper) fetch(ctx context.Context, address, cache string) (text []byte) {
	if originOf(address) == "" || !mayOpen(m.limits.set, address) || m.policy().CheckURL(originOf(address)) != nil {
		return nil
	}
	a, own := m.attachment, &ownFetch{url: address}
	m.browser.locked(func() { a.ownFetches = append(a.ownFetches, own) })
	defer m.browser.locked(func() {
		a.ownFetches = slices.DeleteFunc(a.ownFetches, func(other *ownFetch) bool { return other == own })
	})
	// The fetch outlasts the reading a little, so that a slow map is not taken for none, and is tried again.
	deadline, _ := ctx.Deadline()
	timeout := time.Until(deadline) + 100*time.Millisecond
	arguments, _ := json.Marshal([]any{address, cache, stacks.MaxFileBytes, timeout.Milliseconds()}) // These always marshal.
	answer, err := a.evaluateIsolated(ctx, a.session, a.mainFrameID(), fmt.Sprintf("(%s)(...%s)", fetchTextScript, arguments))
	var content string
	if err != nil || answer.Result == nil || cdp.Decode(answer.Result.Value, &content) != nil {
		return nil
	}
	return []byte(content)
}

// ownFetch is a request that we are making through the page, and so no part of its logs.
type ownFetch struct {
	// url is that of its latest hop.
	url string
	id  network.RequestID
}

func (a *attachment) startsOwnFetchLocked(e *networkEvent) bool {
	for _, own := range a.ownFetches {
		if own.id == e.RequestID || own.id == "" && own.url == e.Request.URL && e.Request.Method == http.MethodGet {
			own.id, own.url = e.RequestID, e.Request.URL
			return true
		}
	}
	return false
}

// isAboutOwnFetchLocked also knows CORS's message, which names no request.
func (a *attachment) isAboutOwnFetchLocked(entry *cdplog.Entry) bool {
	return slices.ContainsFunc(a.ownFetches, func(own *ownFetch) bool {
		return entry.URL == own.url || strings.Contains(entry.Text, "'"+own.url+"'")
	})
}
