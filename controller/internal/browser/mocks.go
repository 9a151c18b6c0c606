package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// What a mock answers can be script, or steer a page's own. So each use of one is entered in the ledger as script is, and
// is refused where script is.

const (
	maxMocks, maxMockBytes = 32, 2 << 20
	admissionTimeout       = 10 * time.Second
)

// mock is one rule of a caller's. Browser.mu guards matched, and the rest never changes.
type mock struct {
	action.Mock
	matchesURL func(string) bool
	matched    int
}

// AddMock gives the tab a mock.
func (r Emulation) AddMock(ctx context.Context, p action.Mock, matchesURL func(string) bool) error {
	if read(r.browser, func() bool { return r.tab.owner == nobody }) && !r.isOperator() {
		return action.Errorf(action.Forbidden, "tab %s is a person's own, so it takes no mock; open its URL in a tab of yours", r.tab.name())
	}
	origins := []string{secret.OriginOf(p.URL)}
	for _, frame := range r.pageView().secretFrames(func(string) bool { return true }) {
		origins = append(origins, frame.Origin)
	}
	for _, origin := range origins {
		if err := r.scripts().checkSeal(ctx, origin); err != nil {
			failure := action.AsError(err)
			failure.Message = "a mock counts as script, and " + failure.Message
			return failure
		}
	}
	if origin := origins[0]; origin != "" && !strings.Contains(origin, "*") {
		if refusal := r.policy().CheckURL(origin); refusal != nil {
			return r.browser.refused(*refusal)
		}
	}
	if p.Method = strings.ToUpper(p.Method); p.Answers() {
		p.Status = cmp.Or(p.Status, http.StatusOK)
	}
	return r.changeRules(ctx, func(e *emulationState) error {
		mocks := slices.DeleteFunc(slices.Clone(e.mocks), func(m *mock) bool { return m.URL == p.URL && m.Method == p.Method })
		mocks = append(mocks, &mock{Mock: p, matchesURL: matchesURL})
		size := 0
		for _, m := range mocks {
			size += len(m.Body) + len(strings.Join(m.Headers, ""))
		}
		if len(mocks) > maxMocks || size > maxMockBytes {
			return action.Errorf(action.Exhausted, "a tab can have %d mocks, of %d MiB in all; clear some with mocks", maxMocks, maxMockBytes>>20)
		}
		e.mocks = mocks
		return nil
	})
}

// ClearMocks removes the tab's mocks of one URL, or all.
func (r Emulation) ClearMocks(ctx context.Context, url string) error {
	return r.changeRules(ctx, func(e *emulationState) error {
		kept := slices.DeleteFunc(slices.Clone(e.mocks), func(m *mock) bool { return url == "" || m.URL == url })
		if url != "" && len(kept) == len(e.mocks) {
			return action.Errorf(action.NotFound, "no mock of tab %s has that url; give it as mocks lists it, or none to clear all", r.tab.name())
		}
		e.mocks = kept
		return nil
	})
}

// Mocks lists the tab's mocks.
func (r Emulation) Mocks() []action.MockInfo {
	return read(r.browser, func() []action.MockInfo {
		listed := []action.MockInfo{}
		for _, m := range r.tab.emulation.mocks {
			listed = append(listed, action.MockInfo{URL: m.URL, Method: m.Method, Status: m.Status, BodyBytes: len(m.Body), DelayMs: m.DelayMs, Fail: m.Fail, Matched: m.matched})
		}
		return listed
	})
}

// endMocksLocked is for before a secret goes in: a page that is loaded afresh must be its server's own.
func (t *tab) endMocksLocked(why string) {
	if len(t.emulation.mocks) == 0 {
		return
	}
	t.emulation.mocks, t.emulation.mockNote = nil, "This tab's mocks were removed for "+why+", so its requests now reach their servers."
	t.saveLocked()
	if a := t.attachment; a != nil {
		for _, s := range a.sessionsLocked() {
			a.interceptLocked(s)
		}
	}
}

// mockRule is the last of the chain, and so gets only what the others have let pass.
type mockRule struct {
	tab   *tab
	mocks []*mock
}

var stars = regexp.MustCompile(`\*+`)

// patterns hold a little more than the mocks match, since the browser's star also takes a slash.
func (rule mockRule) patterns() (patterns []string) {
	for _, m := range rule.mocks {
		patterns = append(patterns, stars.ReplaceAllString("*"+strings.NewReplacer(`\`, `\\`, `?`, `\?`).Replace(m.URL)+"*", "*"))
	}
	return patterns
}

func (rule mockRule) apply(ctx context.Context, q *heldRequest) bool {
	t, b := rule.tab, rule.tab.browser
	method, isPreflight := q.Request.Method, false
	if asked := q.header("Access-Control-Request-Method"); method == http.MethodOptions && asked != "" {
		method, isPreflight = asked, true
	}
	// Which mock matches must tell nothing of a secret in the URL.
	address := b.mask().Text(q.Request.URL)
	var m *mock
	for _, each := range rule.mocks {
		if (each.Method == "" || each.Method == method) && each.matchesURL(address) {
			m = each
		}
	}
	// The proxy gets a request that the policy blocks, and says why it refuses.
	if m == nil || isPreflight && !m.Answers() && !m.Fail || read(b, t.policyLocked).CheckURL(originOf(address)) != nil {
		return true
	}
	if !isPreflight {
		b.locked(func() { m.matched++ })
		select {
		case <-time.After(time.Duration(m.DelayMs) * time.Millisecond):
		case <-q.session.Done():
		case <-ctx.Done():
		}
		if !m.Answers() && !m.Fail {
			return true
		}
	}
	// A request that cannot be mocked fails, since its caller does not mean it to reach the server.
	err := rule.admit(ctx, q)
	b.locked(func() {
		if err != nil {
			t.emulation.mockNote = "A request that matched a mock was failed instead: " + action.AsError(err).Message
		}
		t.logs.mocked = keepLast(t.logs.mocked, q.NetworkID, maxLoggedRequests)
	})
	switch {
	case err != nil:
		return false
	case isPreflight:
		q.answer = preflightAnswer(q, method)
	case m.Fail:
		q.failure = network.ErrorReasonFailed
		return false
	default:
		q.answer = m.answerTo(q)
	}
	return true
}

// admit takes the steps of runUnlessSealed, for each origin that the answer could reach.
func (rule mockRule) admit(ctx context.Context, q *heldRequest) error {
	b, conn := rule.tab.browser, q.session.Conn()
	if !b.settings().Browser.EvaluateEnabled {
		return action.Errorf(action.EvaluateDisabled, "mocks are turned off with script, by browser.evaluateEnabled. Clear them")
	}
	if !b.options.TakesSecrets {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, admissionTimeout)
	defer cancel()
	if err := b.record.reloadIfStale(ctx); err != nil {
		return err
	}
	if err := b.loadSecrets(ctx, conn); err != nil {
		return err
	}
	for _, origin := range read(b, func() []string { return rule.tab.originsReachedLocked(q) }) {
		refusal := func() error {
			if _, sealed := b.secrets.record.Seals[origin]; sealed || b.paused {
				return action.Errorf(action.Forbidden, "a password or a code was entered on that site, and a mock counts as script. Set the mock again while the tab is there, or clear it")
			}
			return b.signIns.refuseScriptLocked(origin)
		}
		err := read(b, refusal)
		if err == nil {
			err = b.noteScript(ctx, conn, origin)
		}
		if err = cmp.Or(err, read(b, refusal)); err != nil {
			return err
		}
	}
	return nil
}

// originsReachedLocked errs on the side of more: a request can be held before we have heard that its document has come.
func (t *tab) originsReachedLocked(q *heldRequest) (origins []string) {
	addresses := []string{t.url, q.header("Origin"), q.header("Referer")}
	if q.ResourceType == "Document" {
		addresses = append(addresses, q.Request.URL)
	}
	if a := t.attachment; a != nil {
		if f := a.frames[protocol.FrameID(q.FrameID)]; f != nil && f.own != nil {
			addresses = append(addresses, f.own.origin)
		}
		if f := a.frames[protocol.FrameID(q.FrameID)]; f != nil && f.request != nil {
			addresses = append(addresses, f.request.URL)
		}
	}
	for _, address := range addresses {
		if origin := secret.OriginOf(address); origin != "" && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	if origins == nil {
		return []string{secret.Opaque}
	}
	return origins
}

// answerTo adds what a server would, unless the mock gives it: a type, and leave for the page that asked to read it.
func (m *mock) answerTo(q *heldRequest) *fetch.FulfillRequestParams {
	contentType := http.DetectContentType([]byte(m.Body))
	switch {
	case q.ResourceType == "Script":
		contentType = "text/javascript; charset=utf-8"
	case q.ResourceType == "Stylesheet":
		contentType = "text/css; charset=utf-8"
	case json.Valid([]byte(m.Body)):
		contentType = "application/json"
	}
	own := http.Header{}
	for _, line := range m.Headers {
		name, value, _ := strings.Cut(line, ":")
		own.Add(name, strings.TrimSpace(value))
	}
	// No cache may give it to another page, or after the mock has gone.
	own.Set("Cache-Control", "no-store")
	headers := corsHeaders(q)
	headers.Set("Content-Type", contentType)
	if headers.Get("Access-Control-Allow-Origin") != "" {
		headers.Set("Access-Control-Expose-Headers", strings.Join(slices.Sorted(maps.Keys(own)), ", "))
	}
	maps.Copy(headers, own)
	return fulfilment(q, m.Status, headers, m.Body)
}

func preflightAnswer(q *heldRequest, method string) *fetch.FulfillRequestParams {
	headers := corsHeaders(q)
	headers.Set("Access-Control-Allow-Methods", method)
	headers.Set("Access-Control-Allow-Headers", q.header("Access-Control-Request-Headers"))
	headers.Set("Access-Control-Max-Age", "0") // A request that goes to the server must have the server's leave.
	return fulfilment(q, http.StatusNoContent, headers, "")
}

func corsHeaders(q *heldRequest) http.Header {
	if origin := q.header("Origin"); origin != "" {
		return http.Header{"Access-Control-Allow-Origin": {origin}, "Access-Control-Allow-Credentials": {"true"}}
	}
	return http.Header{}
}

func fulfilment(q *heldRequest, status int, headers http.Header, body string) *fetch.FulfillRequestParams {
	// The browser refuses a status for which it knows no phrase, unless it is given one.
	answer := &fetch.FulfillRequestParams{RequestID: q.RequestID, ResponseCode: int64(status), ResponsePhrase: cmp.Or(http.StatusText(status), "Unknown"), Body: []byte(body)}
	for name, values := range headers {
		for _, value := range values {
			answer.ResponseHeaders = append(answer.ResponseHeaders, &fetch.HeaderEntry{Name: name, Value: value})
		}
	}
	return answer
}

// noteMockedLocked marks the hop that has just been answered or has failed, if a mock did that.
func (l *logs) noteMockedLocked(q *request) {
	if at := slices.Index(l.mocked, q.id); at >= 0 {
		q.Mocked, q.wireless, l.mocked = true, true, slices.Delete(l.mocked, at, at+1)
	}
}
