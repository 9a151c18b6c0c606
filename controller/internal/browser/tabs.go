package browser

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"unicode"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Tabs is the view of the tabs that the caller can reach. Where a method acts on one, that is the request's.
type Tabs struct{ *run }

// List lists them, oldest first.
func (r Tabs) List(ctx context.Context) ([]action.Tab, error) {
	if err := r.browser.tabs.refreshTitles(ctx, r.conn); err != nil {
		return nil, err
	}
	list := []action.Tab{}
	r.browser.locked(func() {
		r.current().noteLostLocked()
		current := r.current().findLocked()
		for _, t := range r.reachableLocked() {
			summary := t.summaryLocked()
			summary.Current, summary.SuggestedTargetID = t == current, r.bestNameLocked(t)
			summary.Own = t.owner.Session == r.caller.Session
			list = append(list, summary)
			if t.crashed {
				r.Call.Note("Tab %s has crashed; navigate to load it again, or close it.", t.name())
			} else if t.dialogs.open != nil {
				r.Call.Note("A dialog holds tab %s.", t.name())
			}
		}
	})
	return list, nil
}

// Open loads a URL in a new tab.
func (r Tabs) Open(ctx context.Context, p action.Open) (*action.OpenReply, error) {
	address, err := r.checkDestination(ctx, p.URL)
	if err = cmp.Or(err, r.label(nil, p.Label)); err != nil {
		return nil, err
	}
	r.browser.locked(func() { r.current().noteLostLocked() })
	if address != blankURL {
		r.tab = r.claimFirst()
	}
	if r.tab == nil {
		if r.tab, err = r.create(ctx); err != nil {
			return nil, err
		}
	}

	loaded := &action.NavigateReply{}
	if err = r.label(r.tab, p.Label); err == nil {
		_, err = r.runner().runOnTab(ctx, handler{Navigating, func(ctx context.Context, _ *run) (action.Reply, error) {
			if address == blankURL {
				return loaded, nil
			}
			return loaded, r.navigation().load(ctx, address, loaded)
		}})
	}
	if err != nil {
		return nil, r.explainOpen(err)
	}
	reply := &action.OpenReply{
		Tab: read(r.browser, r.tab.summaryLocked), Effects: loaded.Effects, Status: loaded.Status,
		ResolvedProfile: r.Call.Route.Profile,
	}
	reply.Navigated = false
	// To OpenClaw, "durable" means that it can keep a record of the tab itself, by fingerprints that we do not give.
	reply.Ownership = action.Ownership{Status: "non-durable", Reason: "tracked-by-controller"}
	if loaded.Download != nil {
		reply.Downloads = append(reply.Downloads, *loaded.Download)
	}
	return reply, nil
}

// explainOpen closes the tab of an open that failed, because the caller never learns its name.
func (r Tabs) explainOpen(err error) error {
	if errors.Is(err, cdp.ErrClosed) || errors.Is(err, action.HandedOff) {
		return err
	}
	failure := r.runner().explain(err)
	ctx, cancel := context.WithTimeout(r.browser.life, barrierTimeout)
	defer cancel()
	if r.close(ctx, r.tab) != nil {
		r.Call.Note("Tab %s was left open.", r.tab.name())
	}
	return failure
}

// UseIndex makes later calls act on the tab at a position of the list.
func (r Tabs) UseIndex(index int) error {
	tabs := read(r.browser, r.reachableLocked)
	if index >= len(tabs) {
		return action.Errorf(action.NotFound, "there is no tab at that position: the list has %d", len(tabs))
	}
	r.tabName = string(tabs[index].id)
	return nil
}

// Focus brings a tab to the front, and makes it current.
func (r Tabs) Focus(ctx context.Context) (*action.PageReply, error) {
	t, err := r.existing()
	if err != nil {
		return nil, err
	}
	target.MarkStarted(r.Call)
	r.browser.locked(func() {
		r.current().useLocked(t)
		r.browser.tabs.front = t
		r.browser.showLocked(t)
	})
	return t.pageReply(), cdp.Run(ctx, r.conn.Browser(), cdptarget.ActivateTarget, cdptarget.ActivateTargetParams{TargetID: t.id})
}

// Close waits for no other action, and needs nothing of the renderer. With byRawID, no other name of the tab will do.
func (r Tabs) Close(ctx context.Context, byRawID bool) (*action.PageReply, error) {
	t, err := r.existing()
	switch {
	case err != nil:
		return nil, err
	case byRawID && r.tabName != string(t.id):
		return nil, action.Errorf(action.NotFound, "no tab has the raw id %q", r.tabName)
	case r.tabName == "" && read(r.browser, func() bool { return !r.browser.options.Launched && t.owner == nobody }):
		return nil, action.Errorf(action.InvalidRequest, "tab %s was not opened by an agent; to close it all the same, give its targetId", t.name())
	}
	target.MarkStarted(r.Call)
	if err := r.close(ctx, t); err != nil {
		return nil, err
	}
	return t.pageReply(), nil
}

// Label names a tab.
func (r Tabs) Label(label string) (*action.Tab, error) {
	t, err := r.existing()
	if err != nil {
		return nil, err
	}
	err = r.label(t, label)
	return new(read(r.browser, t.summaryLocked)), err
}

// existing finds the request's tab, and opens none.
func (r Tabs) existing() (*tab, error) {
	r.browser.mu.Lock()
	defer r.browser.mu.Unlock()
	if r.tabName != "" {
		return r.namedLocked(r.tabName)
	}
	if l := r.current().lostLocked(); l != nil {
		return nil, r.current().refuseLostLocked(l)
	}
	if t := r.current().findLocked(); t != nil {
		return t, nil
	}
	return nil, action.Errorf(action.NotFound, "there is no current tab; open a URL.%s", r.suggestOthersLocked())
}

// close closes a tab at the caller's wish.
func (r Tabs) close(ctx context.Context, t *tab) error {
	err := r.browser.tabs.close(ctx, r.conn, t)
	if err == nil {
		r.browser.locked(func() { r.current().acknowledgeClosedLocked(t) })
	}
	return err
}

var tabNameForm = regexp.MustCompile(`^t\d+$`)

// isLabel uses no pattern, because compiling Unicode's classes would slow the start of every command.
func isLabel(text string) bool {
	for i, r := range text {
		if !unicode.In(r, unicode.L, unicode.N) && (i == 0 || !unicode.IsMark(r) && !strings.ContainsRune("_.: -", r)) {
			return false
		}
	}
	return !tabNameForm.MatchString(text)
}

// label names a tab. With no tab, it only checks that the name could be given.
func (r Tabs) label(t *tab, label string) error {
	if label = strings.TrimSpace(label); label == "" {
		return nil
	}
	if !isLabel(label) {
		return action.Errorf(action.InvalidRequest, "label must be letters, digits, spaces and _ . : - and not look like a tab's own name, such as t2")
	}
	r.browser.mu.Lock()
	defer r.browser.mu.Unlock()
	session := r.caller.Session
	if t != nil && t.owner != nobody {
		session = t.owner.Session
	}
	for _, other := range r.browser.tabs.byID {
		if other != t && other.label == label && (other.owner == nobody || other.owner.Session == session) {
			return action.Errorf(action.Conflict, "tab %s already has the label %q; navigate that tab, or choose another label", other.name(), label)
		}
	}
	if t != nil {
		t.label = label
		t.saveLocked()
	}
	return nil
}
