package page

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

const maxTabs = 500

func (b *Browser) sortedTabsLocked() []*tab {
	return slices.SortedFunc(maps.Values(b.tabs), func(x, y *tab) int { return x.number - y.number })
}

// chooseTab finds the request's tab. If it names none and the caller has none, it opens one.
func (r *run) chooseTab(ctx context.Context) (*tab, error) {
	r.mu.Lock()
	t, err := r.findTabLocked(r.request.TargetID)
	if t != nil && r.request.TargetID == "" && !t.driven {
		// Loading another page over a person's own would lose what they have in it.
		persons := r.mode.leaves && r.options.Guard != nil && t.url != blankURL
		anyWillDo := !r.mode.leaves && !r.mode.readsPage
		if persons || anyWillDo && t.hiddenLocked() {
			t = nil
		}
	}
	r.mu.Unlock()
	if t != nil || err != nil {
		return t, err
	}
	return r.createTab(ctx)
}

// findTabLocked returns no tab and no error only for an empty name.
func (r *run) findTabLocked(name string) (*tab, error) {
	if name = strings.TrimSpace(name); name == "" {
		return r.defaultTabLocked(r.call.Caller), nil
	}
	var prefixed []*tab
	for _, t := range r.tabs {
		switch {
		case name == t.label || name == t.name() || name == string(t.id):
			return t, nil
		case strings.HasPrefix(strings.ToLower(string(t.id)), strings.ToLower(name)):
			prefixed = append(prefixed, t)
		}
	}
	switch len(prefixed) {
	case 0:
		return nil, action.Errorf(action.NotFound, "there is no tab %q: it was closed, or the browser was restarted. Open now: %s", name, namesLocked(r.sortedTabsLocked()))
	case 1:
		return prefixed[0], nil
	}
	return nil, action.Errorf(action.Conflict, "the ids of %d tabs start with %q; use one of: %s", len(prefixed), name, namesLocked(prefixed))
}

func namesLocked(tabs []*tab) string {
	const shown = 20
	var names []string
	for _, t := range tabs[:min(len(tabs), shown)] {
		names = append(names, cmp.Or(t.label, t.name()))
	}
	if len(tabs) > shown {
		names = append(names, "…")
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// defaultTabLocked prefers the tab that the session used last, and never takes another session's for an agent.
func (b *Browser) defaultTabLocked(caller action.Caller) *tab {
	tabs := slices.DeleteFunc(b.sortedTabsLocked(), func(t *tab) bool {
		_, used := t.usedAt[caller.Session]
		return t.closing || !used && !caller.Operator && t.owner != caller.Session && (t.owner != "" || len(t.usedAt) > 0)
	})
	if len(tabs) == 0 {
		return nil
	}
	worth := func(t *tab) int {
		switch {
		case t.hiddenLocked():
			return 0
		case t.url == blankURL:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(tabs, func(x, y *tab) int {
		return cmp.Or(x.usedAt[caller.Session].Compare(y.usedAt[caller.Session]), x.lastUse.Compare(y.lastUse), worth(x)-worth(y))
	})
}

// createTab opens a blank tab that the caller owns.
func (r *run) createTab(ctx context.Context) (*tab, error) {
	if r.TabCount() >= maxTabs {
		return nil, action.Errorf(action.Exhausted, "the browser has %d tabs, which is the limit; close some", maxTabs)
	}
	created, err := cdp.Call(ctx, r.link.Browser(), cdptarget.CreateTarget, cdptarget.CreateTargetParams{URL: blankURL})
	if err != nil {
		return nil, err
	}
	var t *tab
	if err := r.await(ctx, func() bool { t = r.tabs[created.TargetID]; return t != nil || r.link.Err() != nil }); err != nil || t == nil {
		return nil, cmp.Or(err, r.link.Err())
	}
	r.locked(func() {
		t.owner, r.front = r.call.Caller.Session, t
		t.touchLocked(t.owner)
	})
	return t, nil
}

// claimFirstTab takes the blank tab that a browser of ours starts with. That saves a renderer, and the time to start it.
func (r *run) claimFirstTab() (claimed *tab) {
	r.locked(func() {
		for _, t := range r.tabs {
			if r.options.Guard == nil && len(r.tabs) == 1 && t.url == blankURL && t.lastUse.IsZero() && t.label == "" && !t.closing {
				claimed, t.owner = t, r.call.Caller.Session
				t.touchLocked(t.owner)
			}
		}
	})
	return claimed
}
