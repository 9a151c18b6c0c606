package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const maxTabs = 500

func (r Tabs) reachableLocked() []*tab {
	return slices.DeleteFunc(r.browser.tabs.sortedLocked(), func(t *tab) bool { return !r.reachesLocked(t) })
}

// choose finds the request's tab. If it names none and the caller has none, it opens one.
func (r Tabs) choose(ctx context.Context) (*tab, error) {
	t, err := r.pick()
	if t != nil || err != nil {
		return t, err
	}
	return r.create(ctx)
}

// pick returns no tab and no error if the run needs a new one.
func (r Tabs) pick() (t *tab, err error) {
	r.browser.mu.Lock()
	defer r.browser.mu.Unlock()
	if r.tabName != "" {
		t, err = r.namedLocked(r.tabName)
	} else {
		t, err = r.current().chooseLocked()
	}
	switch unused := t == nil || t.url == blankURL && t.lastUse.IsZero(); {
	case err != nil:
		return nil, err
	case unused && r.sendsInput():
		return nil, action.Errorf(action.NotFound, "there is no page to act on, so nothing was done; open a URL first.%s", r.suggestOthersLocked())
	case unused && r.mode.readsPage && r.tabName == "" && r.suggestOthersLocked() != "":
		r.Call.Note("There was no current tab, so a blank one was used.%s", r.suggestOthersLocked())
	}
	if t != nil {
		// Under the lock of the choice, so that two callers never take the same tab.
		if r.mode.takesTurn && t.url == blankURL {
			r.current().ownLocked(t)
		}
		if r.tabName == "" && !t.isBlockedLocked() {
			r.current().useLocked(t)
		}
	}
	return t, nil
}

func (r Tabs) sendsInput() bool {
	return (r.mode == Batching || r.mode.settles && !r.mode.leaves) && !r.Call.Request.Traits().RunsScript
}

// suggestOthersLocked is a sentence that names the pages that the caller could ask for, if there are any.
func (r Tabs) suggestOthersLocked() string {
	others := slices.DeleteFunc(r.reachableLocked(), func(t *tab) bool { return t.url == blankURL })
	if len(others) == 0 {
		return ""
	}
	return " To use a tab that is open, give its targetId: " + r.namesLocked(others) + "."
}

// namedLocked answers alike for a tab that does not exist and one that is out of the caller's reach.
func (r Tabs) namedLocked(name string) (*tab, error) {
	name = strings.TrimSpace(name)
	reachable := r.reachableLocked()
	var labelled, prefixed []*tab
	for _, t := range reachable {
		switch {
		case name == t.name() || name == string(t.id) || name == t.label && t.owner.Session == r.caller.Session:
			return t, nil
		case name == t.label:
			labelled = append(labelled, t)
		case strings.HasPrefix(strings.ToLower(string(t.id)), strings.ToLower(name)):
			prefixed = append(prefixed, t)
		}
	}
	matches := prefixed
	if len(labelled) > 0 {
		matches = labelled
	}
	switch len(matches) {
	case 0:
		return nil, action.Errorf(action.NotFound, "there is no tab %q: it was closed, the browser was restarted, or it is another session's. Open now: %s", name, r.namesLocked(reachable))
	case 1:
		return matches[0], nil
	}
	return nil, action.Errorf(action.Conflict, "%q fits %d tabs; use one of: %s", name, len(matches), r.namesLocked(matches))
}

// bestNameLocked is a name that means this tab to the caller. Each session has labels of its own.
func (r Tabs) bestNameLocked(t *tab) string {
	if t.label != "" && t.owner.Session != r.caller.Session {
		for _, other := range r.browser.tabs.byID {
			if other != t && other.label == t.label && r.reachesLocked(other) {
				return t.name()
			}
		}
	}
	return cmp.Or(t.label, t.name())
}

func (r Tabs) namesLocked(tabs []*tab) string {
	const maxNames = 20
	var names []string
	for _, t := range tabs[:min(len(tabs), maxNames)] {
		names = append(names, r.bestNameLocked(t))
	}
	if len(tabs) > maxNames {
		names = append(names, "…")
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// create opens a blank tab that the caller owns.
func (r Tabs) create(ctx context.Context) (*tab, error) {
	if r.browser.TabCount() >= maxTabs {
		return nil, action.Errorf(action.Exhausted, "the browser has %d tabs, which is the limit; close some", maxTabs)
	}
	// A call that was cancelled meanwhile must still learn of the tab, to close it.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	r.browser.locked(func() { r.browser.tabs.creating++ })
	defer r.browser.locked(func() { r.browser.tabs.creating-- })
	created, err := cdp.Call(ctx, r.conn.Browser(), cdptarget.CreateTarget, cdptarget.CreateTargetParams{URL: blankURL})
	// The tab is what a tabless action is for. But a connection that gave no answer may have been dead before the
	// call, and trying again risks only a blank tab.
	if r.mode == Tabless && !errors.Is(err, cdp.ErrClosed) {
		target.MarkStarted(r.Call)
	}
	if err != nil {
		return nil, err
	}
	var t *tab
	if err := r.browser.await(ctx, func() bool { t = r.browser.tabs.byID[created.TargetID]; return t != nil || r.conn.Err() != nil }); err != nil || t == nil {
		return nil, cmp.Or(err, r.conn.Err())
	}
	r.browser.locked(func() {
		t.owner, r.browser.tabs.front = r.caller, t
		r.current().useLocked(t)
	})
	return t, nil
}

// claimFirst takes the blank tab that a browser of ours starts with. That saves a renderer, and the time to start it.
func (r Tabs) claimFirst() (claimed *tab) {
	r.browser.locked(func() {
		for _, t := range r.browser.tabs.byID {
			if r.browser.options.Launched && len(r.browser.tabs.byID) == 1 && t.url == blankURL && t.lastUse.IsZero() && t.label == "" && !t.closing && r.browser.tabs.creating == 0 {
				claimed = t
				r.current().ownLocked(t)
			}
		}
	})
	return claimed
}
