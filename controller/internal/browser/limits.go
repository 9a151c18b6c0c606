package browser

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/fetch"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A tab takes its caller's limits before its first page loads, and keeps them for life, as do its popups. So no page of
// a limited caller's has a socket or a worker from a time when nothing watched. This file ties tabs to their limits and
// keeps them to their sites, judge.go decides their writes, and asking.go puts those to a person and reports them.

const (
	maxLimitSets    = 256
	maxLimitedSites = 2000
)

// limitList is the limits that a browser's tabs are under. Browser.mu guards all but joining.
type limitList struct {
	browser *Browser
	sets    *table[limits.Set] // by key
	// visited has the sites whose documents have loaded in tabs with limited writes.
	visited *table[bool]
	// idleRounds counts, by key, how often tendGate has found no tab under a set.
	idleRounds map[string]int

	// joining is held to join or open the gate. It is taken before Browser.mu.
	joining sync.Mutex
	link    *gateLink
	sockets []*announcedSocket
	// sharedWorkers are watched while there is a link.
	sharedWorkers []*cdp.Session
}

func newLimitList(b *Browser) *limitList {
	return &limitList{browser: b, sets: newTable[limits.Set](b.record, "limits"), visited: newTable[bool](b.record, "limitedSite"), idleRounds: map[string]int{}}
}

// callerLimits is what a caller's permissions ask of its tabs.
type callerLimits struct {
	set limits.Set
	key string
}

func limitsOf(caller action.Caller) callerLimits {
	set := limits.Of(caller).OnTabs()
	return callerLimits{set, set.Key()}
}

// limitsLocked denies every write for a tab whose set the record has lost.
func (t *tab) limitsLocked() limits.Set {
	set, known := t.browser.limits.sets.items[t.limitsKey]
	if !known && t.limitsKey != "" {
		return limits.Set{{Writes: action.DenyWrites}}
	}
	return set
}

// fitsLocked reports whether a tab is under the caller's limits, or can still take them. The operator may use any.
func (r *run) fitsLocked(t *tab) bool {
	return t.limitsKey == r.limits.key || t.limitsKey == "" && t.url == blankURL && !t.driven ||
		r.limits.key == "" && r.Call.Caller.Operator && !r.Call.Request.ForModel
}

// admitCaller refuses a caller whose limits this browser cannot keep, and sees that the gate has its judge.
func (r runner) admitCaller(ctx context.Context) error {
	l := r.browser.limits
	r.browser.mu.Lock()
	unlimited := r.limits.key == "" && len(l.sets.items) == 0
	r.browser.mu.Unlock()
	if unlimited {
		return nil
	}
	if r.limits.set.LimitsWrites() && !r.browser.options.HoldsWrites {
		return action.Errorf(action.Unsupported, "this caller's writes are limited, and that cannot be enforced in a browser that we did not launch: its pages would be free whenever the connection is lost. Use a sandbox or a managed profile")
	}
	l.joining.Lock()
	defer l.joining.Unlock()
	if err := read(r.browser, r.enterSetLocked); err != nil {
		return err
	}
	return l.join(ctx, r.conn)
}

func (r runner) enterSetLocked() error {
	l := r.browser.limits
	if recent := r.current().selectionLocked().Recent; len(recent) > 0 {
		if t := r.browser.tabs.openLocked(recent[0]); t != nil && !r.fitsLocked(t) {
			r.Call.Note("Tab %s was opened under other permissions than you now have, and is out of your reach. Open its URL again.", t.name())
		}
	}
	if r.limits.key == "" {
		return nil
	}
	if len(l.sets.items) >= maxLimitSets {
		for key, set := range l.sets.items {
			if !set.LimitsWrites() && !l.inUseLocked(key) {
				l.sets.dropLocked(key)
			}
		}
	}
	if _, known := l.sets.items[r.limits.key]; !known && len(l.sets.items) >= maxLimitSets {
		return action.Errorf(action.Exhausted, "the browser has tabs under %d sets of permissions, which is the limit; close some", maxLimitSets)
	}
	l.sets.putLocked(r.limits.key, r.limits.set)
	delete(l.idleRounds, r.limits.key)
	return nil
}

func (l *limitList) inUseLocked(key string) bool {
	for _, t := range l.browser.tabs.byID {
		if t.limitsKey == key {
			return true
		}
	}
	return false
}

// confine gives the run's tab the caller's limits, and returns once those would outlast a kill.
func (r runner) confine(ctx context.Context) (err error) {
	if r.limits.key == "" {
		return nil
	}
	t, record := r.tab, r.browser.record
	r.browser.locked(func() {
		if !r.fitsLocked(t) {
			err = action.Errorf(action.Conflict, "another caller has just taken tab %s, so nothing was done; try again", t.name()).Passing()
		} else if t.limitsKey == "" {
			t.limitsKey = r.limits.key
			t.saveLocked()
		}
	})
	if err != nil {
		return err
	}
	record.awaitSaved(ctx, r.Call)
	if failure := read(r.browser, func() error { return record.failure }); failure != nil {
		return action.Errorf(action.Unavailable, "nothing was done, because the tab's limits could not be stored, and would end with the service: %w", failure).Passing()
	}
	return nil
}

func errOffSite(set limits.Set, address string) *action.Error {
	if approvals.IsLink(address) {
		return action.Errorf(action.NavigationBlocked, "that page is for a person, and no tab may open it")
	}
	return action.Errorf(action.NavigationBlocked, "your permissions do not include that site. They allow: %s. The owner can add this one to sites:", cmp.Or(set.Sites(), "none")).
		WithPageText(clip(limits.SiteOf(address).String(), 300))
}

func mayOpen(set limits.Set, address string) bool {
	return len(set) == 0 || originOf(address) == "" || set.AllowsSite(originOf(address)) && !approvals.IsLink(address)
}

// checkSite refuses a destination before the tab has left its page.
func (r *run) checkSite(address string) error {
	if !mayOpen(r.limits.set, address) {
		return errOffSite(r.limits.set, address)
	}
	return nil
}

// isOffSiteLocked is true of a tab that a person, or a page with no controller attached, took outside its sites.
func (t *tab) isOffSiteLocked() bool { return t.limitsKey != "" && !mayOpen(t.limitsLocked(), t.url) }

// limitPatternsLocked holds documents alone, so that the rest of a page's load costs nothing.
func (t *tab) limitPatternsLocked() []*fetch.RequestPattern {
	if t.limitsKey == "" {
		return nil
	}
	return []*fetch.RequestPattern{{URLPattern: "*", ResourceType: "Document"}}
}

// siteRule keeps a tab's main frame to its sites.
type siteRule struct {
	tab *tab
	set limits.Set
}

func (siteRule) patterns() []string { return nil }

func (s siteRule) apply(_ context.Context, q *heldRequest) bool {
	if q.ResourceType != "Document" {
		return true
	}
	t, address := s.tab, q.Request.URL
	allowed := mayOpen(s.set, address) || q.FrameID != string(t.id) && !approvals.IsLink(address)
	t.browser.locked(func() {
		if visited := t.browser.limits.visited; allowed && s.set.LimitsWrites() && len(visited.items) < maxLimitedSites {
			visited.putLocked(limits.SiteOf(address).String(), true)
		} else if !allowed {
			q.keepsPage, t.homeLocked().acts.offSite = true, address
		}
	})
	return allowed
}

// hasVisitedLocked reports whether a tab with limited writes may have had a document of a site.
func (l *limitList) hasVisitedLocked(site limits.Site) bool {
	return l.visited.items[site.String()] || len(l.visited.items) >= maxLimitedSites ||
		slices.ContainsFunc(l.browser.tabs.sortedLocked(), func(t *tab) bool { return t.limitsLocked().LimitsWrites() && site.Is(limits.SiteOf(t.url)) })
}

// refusesDownloadLocked also has the tab's next result say so.
func (t *tab) refusesDownloadLocked() bool {
	refused := !t.limitsLocked().Download()
	if refused {
		t.homeLocked().acts.refusedDownloads++
	}
	return refused
}
