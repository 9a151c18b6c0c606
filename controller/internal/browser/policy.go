package browser

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

var (
	hasScheme    = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:($|\D|\d+[^\d/?#])`)
	webAddress   = regexp.MustCompile(`^(?i)(https?):[/\\]*([^/\\?#]*)(.*)$`)
	looksLocal   = regexp.MustCompile(`^(?i)(localhost|[\d.]+|\[.*\])($|[:/?#])`)
	droppedInURL = strings.NewReplacer("\t", "", "\n", "", "\r", "")
)

const maxDestinationBytes = 2 << 20 // the browser's own limit

// parseDestination returns a URL in a form in which the browser and the policy find the same scheme and host.
func parseDestination(given string) (string, error) {
	address := droppedInURL.Replace(strings.TrimSpace(given))
	if strings.EqualFold(address, blankURL) {
		return blankURL, nil
	}
	if !hasScheme.MatchString(address) && strings.IndexAny(address, `/\.~`) != 0 {
		if looksLocal.MatchString(address) {
			address = "http://" + address
		} else {
			address = "https://" + address
		}
	}
	parts := webAddress.FindStringSubmatch(address)
	switch {
	case len(address) > maxDestinationBytes:
		return "", action.Errorf(action.InvalidRequest, "url must be at most %d bytes long", maxDestinationBytes)
	case parts == nil:
		return "", action.Errorf(action.NavigationBlocked, "only http, https and about:blank can be opened; to show a local file, serve it over http")
	case parts[2] == "" || strings.ContainsFunc(parts[2], func(c rune) bool { return c <= ' ' }):
		return "", action.Errorf(action.InvalidRequest, "url must be a whole http or https address, such as https://example.com")
	case strings.Contains(parts[2], "@"):
		return "", action.Errorf(action.NavigationBlocked, "a URL may not hold credentials; remove them, and use set credentials")
	}
	return strings.ToLower(parts[1]) + "://" + parts[2] + parts[3], nil
}

// originOf is the scheme and authority of a URL that parseDestination or the browser wrote. It is empty for other schemes.
func originOf(address string) string {
	parts := webAddress.FindStringSubmatch(strings.TrimPrefix(address, "blob:"))
	if parts == nil {
		return ""
	}
	return parts[1] + "://" + parts[2][strings.LastIndex(parts[2], "@")+1:]
}

// checkDestination refuses early what would be refused anyway, so that the tab keeps its page.
func (r *run) checkDestination(ctx context.Context, given string) (string, error) {
	address, err := parseDestination(given)
	if err != nil || address == blankURL {
		return address, err
	}
	if err := r.checkSite(address); err != nil {
		return "", err
	}
	refusal := r.policy().CheckURL(originOf(address))
	if !r.browser.options.Proxied {
		refusal = cmp.Or(r.browser.options.Guard.CheckURL(ctx, originOf(address)), refusal)
	}
	if refusal != nil {
		return "", r.browser.refused(*refusal)
	}
	return address, nil
}

func (b *Browser) refused(refusal netpolicy.Refusal) *action.Error {
	if !refusal.Blocked() {
		return action.Errorf(action.NavigationFailed, "the page did not load: %s", b.options.Explain(refusal))
	}
	return action.Errorf(action.NavigationBlocked, "%s", b.options.Explain(refusal))
}

// originCheck caches the guard's decision on a tab's origin, which needs DNS, for one version of the settings.
type originCheck struct {
	origin   string
	settings uint64 // their version
	refusal  *netpolicy.Refusal
}

func (t *tab) refusalLocked() *netpolicy.Refusal {
	origin := originOf(t.url)
	if t.originCheck.refusal != nil && t.originCheck.origin == origin && t.originCheck.settings == t.browser.settings().Version {
		return t.originCheck.refusal
	}
	return t.policyLocked().CheckURL(origin)
}

// isBlockedLocked reports whether the tab is at a URL that an agent could not have opened.
func (t *tab) isBlockedLocked() bool {
	if originOf(t.url) == "" {
		return t.url != blankURL && !strings.HasPrefix(t.url, blankURL+"#") && !strings.HasPrefix(t.url, blankURL+"?")
	}
	return t.refusalLocked() != nil || t.isOffSiteLocked()
}

// checkReadable refuses a tab that a person, or an earlier policy, took where an agent may not go.
func (r *run) checkReadable(ctx context.Context) error {
	t := r.tab
	r.browser.mu.Lock()
	known, current := t.originCheck, originCheck{origin: originOf(t.url), settings: r.browser.settings().Version}
	r.browser.mu.Unlock()
	if !r.browser.options.Proxied && current.origin != "" && (known.origin != current.origin || known.settings != current.settings) {
		if refusal := r.browser.options.Guard.CheckURL(ctx, current.origin); refusal != nil && refusal.Blocked() {
			current.refusal = refusal
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.browser.locked(func() { t.originCheck = current })
	}

	r.browser.mu.Lock()
	hidden, refusal, unreachable := t.isBlockedLocked(), t.refusalLocked(), r.attachment != nil && r.attachment.document.unreachable
	r.browser.mu.Unlock()
	switch {
	case !hidden:
		return nil
	case !r.mode.needsRenderer && unreachable:
		return nil // The browser's error page holds nothing of that site's, and the logs say why it is there.
	case read(r.browser, t.isOffSiteLocked):
		return action.Errorf(action.NavigationBlocked, "tab %s is at a site that your permissions do not include, so it cannot be read or driven; navigate it, or use another tab", t.name())
	case refusal == nil:
		return action.Errorf(action.NavigationBlocked, "tab %s is not at an http or https address, so it cannot be read or driven; navigate it, or use another tab", t.name())
	}
	return action.Errorf(action.NavigationBlocked, "tab %s cannot be read or driven where it is: %s", t.name(), r.browser.options.Explain(*refusal))
}

// clockSlack allows for the clock of a proxy on another machine.
const clockSlack = 5 * time.Second

// refusalFinder returns a function that finds the refusal behind a request's failure. The browser has no error of its
// own for one. The proxy is asked once, and only if a failure could be its doing.
func (r Navigation) refusalFinder(ctx context.Context) func(address, failure string, sent time.Time) *netpolicy.Refusal {
	refusals := sync.OnceValue(func() []netpolicy.Refusal {
		refusals, err := r.browser.options.Refusals(ctx)
		if err != nil {
			r.browser.options.Log.WarnContext(ctx, "could not read the egress proxy's refusals", "error", err)
		}
		return refusals
	})
	return func(address, failure string, sent time.Time) *netpolicy.Refusal {
		switch strings.TrimPrefix(failure, "net::ERR_") {
		case "SOCKS_CONNECTION_FAILED", "SOCKS_CONNECTION_HOST_UNREACHABLE", "BLOCKED_BY_CLIENT", "BLOCKED_BY_CLIENT.Inspector", unseenFailure:
			sent = time.Time{}
		case "EMPTY_RESPONSE", "CONNECTION_CLOSED", "CONNECTION_RESET": // Servers cause these too.
			sent = sent.Add(-clockSlack)
		default:
			return nil
		}
		for _, refusal := range slices.Backward(refusals()) {
			if refusal.Time.After(sent) && refusal.Matches(originOf(address)) {
				return &refusal
			}
		}
		// The proxy remembers only its latest refusals.
		return r.browser.settings().PolicyForTabsOf(r.Call.Caller).CheckURL(originOf(address))
	}
}
