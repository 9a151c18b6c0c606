package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Held requests have 16 MiB between them. One that does not fit is failed.
const (
	maxPendingChecks = 4096
	bytesPerCheck    = 4096
)

// requestRule is one link of the chain that decides what happens to a page's request. It never changes once made.
type requestRule interface {
	// patterns are the URLs that the browser must hold for it, in the form of Fetch.enable. It may be given others.
	patterns() []string
	// apply may change or answer the request, and may wait. It returns false to fail the request.
	apply(ctx context.Context, q *heldRequest) bool
}

// rulesLocked is the whole chain, in order. A tab with no rule has no request held.
func (t *tab) rulesLocked() (rules []requestRule) {
	if options := &t.browser.options; !options.Proxied {
		rules = append(rules, policyRule{options.Guard})
	}
	if len(t.allowances.othersPorts) > 0 {
		rules = append(rules, othersPortsRule{t.browser, t.allowances})
	}
	if t.limitsKey != "" {
		rules = append(rules, siteRule{t, t.limitsLocked()})
	}
	if guard := t.browser.signIns.guards[t]; guard != nil {
		rules = append(rules, guard)
	}
	for _, headers := range t.emulation.headers.bound() {
		rules = append(rules, headerRule(headers))
	}
	for _, login := range t.emulation.logins.bound() {
		rules = append(rules, loginRule{login, t.browser.authCache.hasOtherTabsLoginLocked(t, login.origin)})
	}
	if t.prompts.challenged {
		rules = append(rules, challengeRule{})
	}
	if mocks := t.emulation.mocks; len(mocks) > 0 {
		rules = append(rules, mockRule{t, mocks})
	}
	return rules
}

// policyRule stands in for the egress proxy, in a browser that is not behind ours.
type policyRule struct{ guard *netpolicy.Guard }

func (policyRule) patterns() []string { return []string{"*"} }

func (p policyRule) apply(ctx context.Context, q *heldRequest) bool {
	return p.guard.CheckURL(ctx, originOf(q.Request.URL)) == nil
}

// heldRequest is one hop of a request, which the browser holds until it is answered.
type heldRequest struct {
	RequestID fetch.RequestID `json:"requestId"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		Body    []struct {
			Bytes string `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`
	NetworkID    network.RequestID `json:"networkId"`
	FrameID      string            `json:"frameId"`
	ResourceType string            `json:"resourceType"`
	// One of these two is set if it is the response that is held.
	ResponseStatusCode  int                 `json:"responseStatusCode"`
	ResponseErrorReason string              `json:"responseErrorReason"`
	AuthChallenge       fetch.AuthChallenge `json:"authChallenge"`

	session *cdp.Session
	added   []*fetch.HeaderEntry
	// answer is given in the server's place. failure is the reason if it fails, and by default that we blocked it.
	answer  *fetch.FulfillRequestParams
	failure network.ErrorReason
	// keepsPage has a navigation that fails leave the page as it is.
	keepsPage bool
}

func (q *heldRequest) setHeader(name, value string) {
	q.added = append(q.added, &fetch.HeaderEntry{Name: name, Value: value})
}

func (q *heldRequest) adds(name string) bool {
	return slices.ContainsFunc(q.added, func(h *fetch.HeaderEntry) bool { return strings.EqualFold(h.Name, name) })
}

func (q *heldRequest) header(name string) string {
	for own, value := range q.Request.Headers {
		if strings.EqualFold(own, name) {
			return value
		}
	}
	return ""
}

func (q *heldRequest) hasHeader(name string) bool {
	for own := range q.Request.Headers {
		if strings.EqualFold(own, name) {
			return true
		}
	}
	return q.adds(name)
}

// size also reports whether the headers came whole: cdp cuts long ones, and those must not be sent back.
func (q *heldRequest) size() (size int, whole bool) {
	for name, value := range q.Request.Headers {
		size += len(name) + len(value)
	}
	whole = size < cdp.MaxEventText*3/4
	for _, part := range q.Request.Body {
		size += len(part.Bytes)
	}
	return size + len(q.Request.URL), whole
}

// continueParams lets the request go. The headers that were added do not follow a redirect, whose next hop is held anew.
func (q *heldRequest) continueParams() fetch.ContinueRequestParams {
	params := fetch.ContinueRequestParams{RequestID: q.RequestID, Headers: slices.Clone(q.added)}
	for name, value := range q.Request.Headers {
		if len(q.added) > 0 && !q.adds(name) {
			params.Headers = append(params.Headers, &fetch.HeaderEntry{Name: name, Value: value})
		}
	}
	return params
}

func (q *heldRequest) fail(s *cdp.Session) {
	reason := cmp.Or(q.failure, network.ErrorReasonBlockedByClient)
	if q.keepsPage {
		reason = network.ErrorReasonAborted
	}
	cdp.Post(s, fetch.FailRequest, fetch.FailRequestParams{RequestID: q.RequestID, ErrorReason: reason})
}

// watchHeldRequestsLocked puts the session's requests through the tab's rules. It returns nil if there are none.
func (a *attachment) watchHeldRequestsLocked(s *cdp.Session) *cdp.Pending {
	listen(a.tab.browser, s, fetch.RequestPaused.Method, func(q *heldRequest) { a.tab.applyRulesLocked(s, q) })
	a.watchChallengesLocked(s)
	if len(a.tab.rulesLocked()) == 0 {
		return nil
	}
	return a.interceptLocked(s)
}

// interceptLocked has the browser hold the requests that the tab's rules need to see, and no others.
func (a *attachment) interceptLocked(s *cdp.Session) *cdp.Pending {
	patterns := a.tab.limitPatternsLocked()
	for _, rule := range a.tab.rulesLocked() {
		for _, pattern := range rule.patterns() {
			patterns = append(patterns, &fetch.RequestPattern{URLPattern: pattern})
		}
	}
	// A service worker's requests are not the tab's, and would pass unseen.
	cdp.Post(s, network.SetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: len(patterns) > 0})
	// What the renderer has in memory is never held.
	cdp.Post(s, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: len(a.tab.emulation.mocks) > 0})
	life := a.tab.browser.life
	if len(patterns) == 0 {
		return s.Start(life, fetch.Disable.Method, nil)
	}
	// A challenge that we decline shows the server's 401 page.
	return s.Start(life, fetch.Enable.Method, fetch.EnableParams{Patterns: patterns, HandleAuthRequests: new(true)})
}

// changeRules makes a change to the rules of the run's tab, and returns once the browser follows it.
func (r Emulation) changeRules(ctx context.Context, changeLocked func(*emulationState) error) (err error) {
	var changes []*cdp.Pending
	r.browser.locked(func() {
		if err = changeLocked(&r.tab.emulation); err != nil {
			return
		}
		target.MarkStarted(r.Call)
		r.tab.saveLocked()
		for _, s := range r.attachment.sessionsLocked() {
			changes = append(changes, r.attachment.interceptLocked(s))
		}
	})
	if err != nil {
		return err
	}
	return changes[0].Wait(ctx, nil)
}

func (t *tab) applyRulesLocked(s *cdp.Session, q *heldRequest) {
	b, rules := t.browser, t.rulesLocked()
	q.session = s
	size, whole := q.size()
	weight := 1 + size/bytesPerCheck
	if len(b.checks)+weight > cap(b.checks) {
		q.fail(s)
		return
	}
	for range weight {
		b.checks <- struct{}{}
	}
	b.spawnLocked(func(ctx context.Context) {
		defer func() {
			for range weight {
				<-b.checks
			}
		}()
		for _, rule := range rules {
			if !rule.apply(ctx, q) {
				q.fail(s)
				return
			}
		}
		if q.answer != nil {
			if cdp.Run(ctx, s, fetch.FulfillRequest, *q.answer) != nil {
				q.fail(s)
			}
		} else if len(q.added) == 0 {
			cdp.Post(s, fetch.ContinueRequest, q.continueParams())
		} else if !whole || cdp.Run(ctx, s, fetch.ContinueRequest, q.continueParams()) != nil {
			q.fail(s) // With a header that the browser refuses, it would be held for good.
		}
	})
}

// checkGuarded refuses to drive a tab of a browser that would not let the guard see its requests.
func (r *run) checkGuarded(ctx context.Context) error {
	intercepting := r.attachment.intercepting
	if r.browser.options.Proxied {
		return nil
	}
	if err := answered(ctx, intercepting); err != nil {
		return err
	}
	if refusal, ok := errors.AsType[*cdp.Error](intercepting.Wait(ctx, nil)); ok {
		return action.Errorf(action.Unsupported, "this browser does not let us check a tab's requests against the network policy (%w); use a sandbox or a managed profile", refusal)
	}
	return nil
}
