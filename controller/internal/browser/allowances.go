package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// A port that is allowed for one agent or client is open in the proxy of each browser that they use. This file keeps the
// tabs of that browser's other callers from it.

// tabAllowances is whose allowances a tab has.
type tabAllowances struct {
	// caller is nil until one has driven the tab.
	caller *action.Caller
	// othersPorts are the URL patterns of the ports that are open in this browser for others only.
	othersPorts []string
	// othersSockets cuts off the WebSockets to those ports, which Fetch does not see.
	othersSockets []string
}

func (b *Browser) place() target.Place {
	if b.options.Place == nil {
		return target.Place{}
	}
	return b.options.Place()
}

// policy is where the run's caller may take a tab.
func (r *run) policy() netpolicy.Policy { return r.browser.settings().PolicyFor(r.Call.Caller) }

// policyLocked is where the tab may be read.
func (t *tab) policyLocked() netpolicy.Policy {
	if t.allowances.caller == nil {
		return t.browser.settings().PolicyIn(t.browser.place())
	}
	return t.browser.settings().PolicyForTabsOf(*t.allowances.caller)
}

// takeAllowances gives the run's tab those of its caller, unless that is the operator in another's tab.
func (r runner) takeAllowances(ctx context.Context) error {
	t, caller, settings := r.tab, r.Call.Caller, r.browser.settings()
	var patterns, sockets []string
	for _, address := range settings.Allowed(func(a target.Allowance) bool { return !a.IsForTabsOf(caller) && a.IsOpenIn(r.browser.place()) }) {
		if port := address.Port(); port == 80 || port == 443 {
			patterns = append(patterns, "*")
		} else {
			patterns = append(patterns, fmt.Sprintf("*:%d/*", port))
		}
		if settings.PolicyForTabsOf(caller).CheckAddress(address) != nil {
			sockets = append(sockets, socketPatterns(address)...)
		}
	}
	var changes []*cdp.Pending
	r.browser.locked(func() {
		if t.owner != nobody && t.owner.Session != r.caller.Session {
			return
		}
		before := t.allowances
		t.allowances = tabAllowances{&caller, patterns, sockets}
		if t.attachment != nil && (!slices.Equal(before.othersPorts, patterns) || !slices.Equal(before.othersSockets, sockets)) {
			for _, s := range t.attachment.sessionsLocked() {
				t.cutOthersSocketsLocked(s)
				changes = append(changes, t.attachment.interceptLocked(s))
			}
		}
	})
	if len(changes) == 0 || !r.mode.needsRenderer || r.mode.leaves { // A renderer that is stuck must not hold these up.
		return nil
	}
	return answered(ctx, changes[0])
}

// socketPatterns are in the form of the URLPattern standard, in which a colon inside an IPv6 address would begin a name.
func socketPatterns(address netpolicy.Address) (patterns []string) {
	for _, spelling := range address.Spellings() {
		escaped := strings.Replace(spelling, ":", `\:`, strings.Count(spelling, ":")-1)
		patterns = append(patterns, "ws://"+escaped+"/*", "wss://"+escaped+"/*")
	}
	return patterns
}

// cutOthersSocketsLocked replaces the session's network conditions, so it leaves a tab alone that is offline.
func (t *tab) cutOthersSocketsLocked(s *cdp.Session) {
	if t.emulation.isOffline() {
		return
	}
	rules := []*network.Conditions{}
	for _, pattern := range t.allowances.othersSockets {
		rules = append(rules, &network.Conditions{URLPattern: pattern, Offline: true, DownloadThroughput: -1, UploadThroughput: -1})
	}
	cdp.Post(s, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{MatchedNetworkConditions: rules})
}

// othersPortsRule applies the tab's own policy to the ports that the proxy would let pass for another's sake.
type othersPortsRule struct {
	browser *Browser
	tabAllowances
}

func (o othersPortsRule) patterns() []string { return o.othersPorts }

func (o othersPortsRule) apply(ctx context.Context, q *heldRequest) bool {
	settings, origin := o.browser.settings(), originOf(q.Request.URL)
	address, err := netpolicy.ParseAddress(origin)
	isOthers := func(a target.Allowance) bool { return a.Address.Covers(address) && !a.IsForTabsOf(*o.caller) }
	policy := settings.PolicyForTabsOf(*o.caller)
	if err != nil || policy.AllowsPort(address) || !slices.ContainsFunc(settings.Allowances, isOthers) {
		return true // The proxy judges it.
	}
	guard := netpolicy.NewGuard(netpolicy.Options{})
	guard.SetPolicy(policy)
	return guard.CheckURL(ctx, origin) == nil
}
