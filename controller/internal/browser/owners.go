package browser

import (
	"cmp"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// lastUsePrecision is how exactly the record knows a time of last use. Finer would cost a write for each action.
const lastUsePrecision = time.Minute

// callerID identifies a caller. Its parts are digests, so that the record stays small and names nobody.
type callerID struct {
	// Session stands for the agent and the session, which own tabs.
	Session string `json:"session"`
	// Client stands for one of the programs in that session, each of which has a current tab.
	Client string `json:"client,omitempty"`
}

var nobody callerID

func callerIDOf(caller action.Caller) callerID {
	w := callerID{Session: stored.Digest(caller.Agent, caller.Session)}
	if caller.Client != "" {
		w.Client = stored.Digest(caller.Client)
	}
	return w
}

func (w callerID) key() string { return w.Session + w.Client }

// reachesLocked is the one rule for which tabs a caller may list, name and drive.
func (r *run) reachesLocked(t *tab) bool {
	return r.fitsLocked(t) && (r.Call.Caller.Operator || t.owner == nobody || t.owner.Session == r.caller.Session)
}

// tabRecord is a tab's stored owner and label. It is apart from the tab's number, which a replica that has only
// seen the tab appear also writes.
type tabRecord struct {
	Owner   callerID  `json:"owner,omitzero"`
	Label   string    `json:"label,omitempty"`
	LastUse time.Time `json:"lastUse,omitzero"`
	// Emulated means that the tab had emulation, headers or credentials, which end with the controller.
	Emulated bool `json:"emulated,omitempty"`
	// Limits is the key of those that it is under.
	Limits string `json:"limits,omitempty"`
}

// lastNumberKey is in the table of numbers, beside the tabs' ids. No short name is ever given twice.
const lastNumberKey = "last"

// numberLocked gives a tab its short name, unless it has one. It reports whether the tab is new to the record.
func (t *tab) numberLocked() (isNew bool) {
	numbers := t.browser.tabs.numbers
	number, known := numbers.items[string(t.id)]
	if !known {
		number = numbers.items[lastNumberKey] + 1
		numbers.putLocked(lastNumberKey, number)
		numbers.putLocked(string(t.id), number)
	}
	t.number.Store(number)
	return !known
}

func (t *tab) saveLocked() {
	if !t.closed {
		t.browser.tabs.records.putLocked(string(t.id), tabRecord{t.owner, t.label, t.lastUse.Truncate(lastUsePrecision).UTC(), t.emulation.isSet(), t.limitsKey})
	}
}

func (t *tab) restoreLocked() {
	if number, known := t.browser.tabs.numbers.items[string(t.id)]; known {
		t.number.Store(number)
	}
	if c, known := t.browser.tabs.records.items[string(t.id)]; known {
		t.owner, t.label, t.lastUse = c.Owner, c.Label, later(t.lastUse, c.LastUse)
		t.limitsKey = cmp.Or(t.limitsKey, c.Limits)
	}
}

func (l *tabList) dropRecordOfLocked(id cdptarget.ID) {
	l.numbers.dropLocked(string(id))
	l.records.dropLocked(string(id))
}

// dropUnlistedLocked forgets the tabs that went while there was no connection, or no controller.
func (l *tabList) dropUnlistedLocked() {
	for _, t := range l.byID {
		if !t.listed {
			t.removeLocked()
		}
	}
	for id := range l.numbers.items {
		if id != lastNumberKey && l.byID[cdptarget.ID(id)] == nil {
			l.dropRecordOfLocked(cdptarget.ID(id))
		}
	}
}
