package browser

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	maxRecentTabs = 8
	// Nobody says when a client has ended, so selections are dropped by age and by count.
	maxSelections     = 512
	selectionLifetime = 7 * 24 * time.Hour
)

// selection is the stored record of one caller's current tab.
type selection struct {
	// Recent lists the tabs that the caller has used, from its current one back. The current one stays first when it
	// has gone, until the caller knows.
	Recent []cdptarget.ID `json:"recent"`
	// Name and OutsideMain describe the current tab. OutsideMain means that it is outside the browser's main profile.
	Name        string `json:"name"`
	OutsideMain bool   `json:"apart,omitempty"`
	// Why is a sentence on how the current tab went, if that is known.
	Why    string    `json:"why,omitempty"`
	UsedAt time.Time `json:"usedAt"`
}

// currentTab keeps the selection of the run's caller.
type currentTab struct{ *run }

func (r currentTab) selectionLocked() selection {
	return r.browser.tabs.selections.items[r.caller.key()]
}

// useLocked notes a use of a tab, which makes it the caller's current one.
func (r currentTab) useLocked(t *tab) {
	if t.lostEmulation {
		t.lostEmulation = false
		r.Call.Note("The service has restarted, which ended the emulation, mocks, headers and credentials of tab %s. Set them again.", t.name())
	}
	t.lastUse = time.Now()
	t.saveLocked()
	if !r.keepsCurrent {
		r.selectLocked(slices.Concat([]cdptarget.ID{t.id}, slices.DeleteFunc(slices.Clone(r.selectionLocked().Recent), func(id cdptarget.ID) bool { return id == t.id })))
	}
}

// selectLocked makes the first of these tabs that is open current.
func (r currentTab) selectLocked(recent []cdptarget.ID) {
	recent = slices.DeleteFunc(slices.Clone(recent), func(id cdptarget.ID) bool { return r.browser.tabs.openLocked(id) == nil })
	if len(recent) == 0 {
		r.browser.tabs.selections.dropLocked(r.caller.key())
		return
	}
	if _, known := r.browser.tabs.selections.items[r.caller.key()]; !known {
		r.browser.tabs.trimSelectionsLocked()
	}
	current := r.browser.tabs.byID[recent[0]]
	r.browser.tabs.selections.putLocked(r.caller.key(), selection{
		Recent: recent[:min(len(recent), maxRecentTabs)], Name: current.name(), OutsideMain: r.browser.tabs.isOutsideMainLocked(current.context),
		UsedAt: time.Now().Truncate(lastUsePrecision).UTC(),
	})
}

func (l *tabList) trimSelectionsLocked() {
	selections := l.selections.items
	for _, key := range slices.SortedFunc(maps.Keys(selections), func(x, y string) int { return selections[x].UsedAt.Compare(selections[y].UsedAt) }) {
		if len(selections) >= maxSelections || time.Since(selections[key].UsedAt) > selectionLifetime {
			l.selections.dropLocked(key)
		}
	}
}

// acknowledgeClosedLocked moves the caller on from a tab that it closed, or that its reply says has closed.
func (r currentTab) acknowledgeClosedLocked(t *tab) {
	if recent := r.selectionLocked().Recent; len(recent) > 0 && recent[0] == t.id {
		r.selectLocked(recent[1:])
	}
}

// findLocked is the open tab that the caller used last. Failing that, it is one that the caller's actions opened,
// or one that is nobody's. It is never another caller's.
func (r currentTab) findLocked() *tab {
	for _, id := range r.selectionLocked().Recent {
		if t := r.browser.tabs.openLocked(id); t != nil && r.reachesLocked(t) {
			return t
		}
	}
	inUse := map[cdptarget.ID]bool{}
	for _, other := range r.browser.tabs.selections.items {
		for _, id := range other.Recent {
			inUse[id] = inUse[id] || time.Since(other.UsedAt) < tabIdleLimit
		}
	}
	tabs := slices.DeleteFunc(r.browser.tabs.sortedLocked(), func(t *tab) bool {
		// A blank tab may be the one that another call has asked for, and has yet to hear of.
		free := t.owner == nobody && !inUse[t.id] && (r.browser.tabs.creating == 0 || t.url != blankURL)
		return t.closing || t.owner != r.caller && !free || !r.fitsLocked(t)
	})
	if len(tabs) == 0 {
		return nil
	}
	rank := func(t *tab) int {
		switch {
		case t.owner == r.caller:
			return 3
		case t.isBlockedLocked():
			return 0
		case t.url == blankURL:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(tabs, func(x, y *tab) int { return cmp.Or(rank(x)-rank(y), x.lastUse.Compare(y.lastUse)) })
}

// lostTab is a current tab that has gone without its caller knowing.
type lostTab struct {
	selection
	// next is current in its place, and may be nil.
	next *tab
}

func (r currentTab) lostLocked() *lostTab {
	s := r.selectionLocked()
	if len(s.Recent) == 0 || r.browser.tabs.openLocked(s.Recent[0]) != nil {
		return nil
	}
	return &lostTab{s, r.findLocked()}
}

func (l *lostTab) nextText() string {
	switch {
	case l.next == nil:
		return "There is no current tab now; open a URL"
	case l.next.url == blankURL:
		return fmt.Sprintf("The current tab is now %s, which is blank; open a URL", l.next.name())
	}
	return fmt.Sprintf("The current tab is now %s; take a snapshot before you act on it", l.next.name())
}

// noteLostLocked tells the caller of a lost tab, if there is one, for a call that goes ahead in spite of it.
func (r currentTab) noteLostLocked() *lostTab {
	l := r.lostLocked()
	if l != nil {
		r.Call.Note("Tab %s, which was current, has gone.", l.Name)
		r.noteWhy(l)
	}
	return l
}

func (r currentTab) noteWhy(l *lostTab) {
	if l.Why != "" {
		r.Call.Note("%s", l.Why)
	}
}

// refuseLostLocked fails a call that was meant for a tab that has gone. It does so once.
func (r currentTab) refuseLostLocked(l *lostTab) error {
	r.noteWhy(l)
	recent := l.Recent
	if l.next != nil && l.next.url == blankURL {
		r.ownLocked(l.next)
		recent = []cdptarget.ID{l.next.id}
	}
	r.selectLocked(recent)
	return action.Errorf(action.NotFound, "tab %s, which was current, has gone: it was closed, or its browser ended. Nothing was done. %s", l.Name, l.nextText())
}

// ForgetCurrentTab is for a caller who is ending the browser, and so need not be told that its tab has gone.
func (b *Browser) ForgetCurrentTab(caller action.Caller) {
	b.locked(func() { b.tabs.selections.dropLocked(callerIDOf(caller).key()) })
}

func (r currentTab) chooseLocked() (*tab, error) {
	if l := r.lostLocked(); l != nil && r.wouldHitWrongTab(l) {
		return nil, r.refuseLostLocked(l)
	}
	t, l := r.findLocked(), r.noteLostLocked()
	// Only a look at the page, or a new page, shows the caller where its next input will go.
	r.keepsCurrent = l != nil && !r.mode.takesTurn
	if t == nil || t.url == blankURL {
		return t, nil
	}
	known := l == nil && (t.owner == r.caller || slices.Contains(r.selectionLocked().Recent, t.id))
	switch anyWillDo := !r.mode.leaves && !r.mode.readsPage; {
	case known:
	case r.mode.leaves: // Loading a page over one that the caller did not choose would lose what is in it.
		return nil, nil
	case anyWillDo && t.isBlockedLocked():
		return nil, nil
	}
	return t, nil
}

// wouldHitWrongTab reports whether the run would change something that it was not meant for.
func (r currentTab) wouldHitWrongTab(l *lostTab) bool {
	switch {
	case r.mode == Waiting && !r.Call.Request.Traits().RunsScript:
		return false
	case r.mode.leaves || !r.Call.Request.Traits().Changes:
		return false
	case r.mode.setsUp:
		return l.OutsideMain || l.next != nil && l.next.url != blankURL
	}
	return true
}

// ownLocked gives the caller a blank tab that is nobody's, since what it comes to show is the caller's doing.
func (r currentTab) ownLocked(t *tab) {
	if t.owner == nobody {
		t.owner = r.caller
	}
	r.useLocked(t)
}
