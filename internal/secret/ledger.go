// Package secret keeps a password that goes into a page away from the agent that drives the browser.
//
// Whoever enters one takes three steps:
//
//  1. If [Ledger.Scripted] says that the agent's script may be in the origin, [Reload] it.
//  2. [Ledger.Enter] what goes in, which seals the origin.
//  3. Empty the fields and [Ledger.Release] them, before the agent has control again.
//
// The controller's page layer does the rest from the [Record]: it refuses script in a sealed origin until no document
// that could have seen the secret is left, and applies the [Mask] to pages and replies.
//
// The package is shared with the entrypoint, because a handoff goes on while no controller is connected.
package secret

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Opaque stands for every origin that has no name, such as that of a blank tab.
const Opaque = "null"

const (
	maxScriptedOrigins = 4096
	maxValues          = 64
	// MaxValueBytes bounds a secret that is masked. Of a longer one, the beginning is.
	MaxValueBytes = 512

	minMaskedChars  = 6
	minMaskedDigits = 10
)

// Record is what must be kept from the agent.
type Record struct {
	// Values are the secrets to mask.
	Values []string `json:"values,omitempty"`
	// Origins are those whose pages may show one.
	Origins []string `json:"origins,omitempty"`
	// Seals has the origins in which no script may run, each with the time at which a secret last went in.
	Seals map[string]Time `json:"seals,omitempty"`
	// ReleasedAt is when the fields were last emptied. No form that was sent later has a secret.
	ReleasedAt Time `json:"releasedAt,omitempty"`
}

// Time is a page's Date.now(), and so by the browser's clock.
type Time float64

// Ledger knows where one browser has run the agent's script, and where it has been given secrets. The zero value is
// empty. It is safe for concurrent use.
type Ledger struct {
	mu sync.Mutex
	// scripted is false for an origin that has been reloaded since.
	scripted map[string]bool
	record   Record
}

// NoteScript records that the agent's script is about to run in an origin. The mark outlasts the page, because
// script can too: in another tab, a worker, a cache or the tab's history.
func (l *Ledger) NoteScript(origin string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.scriptedLocked(origin) {
		l.markLocked(origin, true)
	}
}

// NoteReload records that [Reload] has cleared these origins.
func (l *Ledger) NoteReload(origins []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, origin := range origins {
		l.markLocked(origin, false)
	}
}

func (l *Ledger) markLocked(origin string, scripted bool) {
	if l.scripted == nil {
		l.scripted = map[string]bool{}
	}
	l.scripted[origin] = scripted
}

// Scripted reports whether the agent's script may be in an origin.
func (l *Ledger) Scripted(origin string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scriptedLocked(origin)
}

// scriptedLocked counts an unknown origin as scripted once the map is full.
func (l *Ledger) scriptedLocked(origin string) bool {
	scripted, known := l.scripted[origin]
	return scripted || !known && len(l.scripted) >= maxScriptedOrigins
}

// Marks returns what NoteScript and NoteReload have recorded, for a profile that outlasts the ledger.
func (l *Ledger) Marks() map[string]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.scripted)
}

// Restore takes on earlier Marks.
func (l *Ledger) Restore(marks map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scripted = marks
}

// Enter records that a secret went into a document of an origin.
func (l *Ledger) Enter(origin, value string, at Time) {
	l.enter(Entry{Origin: origin, Value: value, At: at})
}

func (l *Ledger) enter(e Entry) {
	l.Suspect(e.Origin)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record.Seals == nil {
		l.record.Seals = map[string]Time{}
	}
	l.record.Seals[e.Origin] = max(l.record.Seals[e.Origin], e.At)
	value := strings.ToValidUTF8(e.Value[:min(len(e.Value), MaxValueBytes)], "")
	if value != "" && (e.Hide || !Guessable(value)) {
		values := slices.DeleteFunc(l.record.Values, func(held string) bool { return held == value })
		l.record.Values = append(values[max(len(values)-maxValues+1, 0):], value)
	}
}

// Release records that the fields which were given secrets are empty again.
func (l *Ledger) Release(at Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record.ReleasedAt = at
}

// Suspect records that an origin's pages may show a secret that went in elsewhere, as the one that a sign-in leads to may.
func (l *Ledger) Suspect(origin string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if origin != "" && !slices.Contains(l.record.Origins, origin) {
		l.record.Origins = append(l.record.Origins, origin)
	}
}

// Guessable is true of what masking would give away: an agent could list every PIN, and see which one is hidden.
func Guessable(value string) bool {
	if strings.Trim(value, "0123456789 -") == "" {
		return len(value) < minMaskedDigits
	}
	return utf8.RuneCountInString(value) < minMaskedChars
}

// Lift ends an origin's seal, unless a secret has gone in since the time that the caller knew of.
func (l *Ledger) Lift(origin string, sealedAt Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record.Seals[origin] == sealedAt {
		delete(l.record.Seals, origin)
	}
}

// Record returns a copy.
func (l *Ledger) Record() Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.record
	r.Values, r.Origins, r.Seals = slices.Clone(r.Values), slices.Clone(r.Origins), maps.Clone(r.Seals)
	return r
}
