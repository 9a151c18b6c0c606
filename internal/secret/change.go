package secret

import "slices"

// Change is what a controller that enters a stored login tells the ledger, which another process keeps.
type Change struct {
	// Reloaded are the origins that [Reload] has cleared.
	Reloaded []string `json:"reloaded,omitempty"`
	Entries  []Entry  `json:"entries,omitempty"`
	// Suspects are origins whose pages may show a secret.
	Suspects   []string `json:"suspects,omitempty"`
	ReleasedAt Time     `json:"releasedAt,omitempty"`
}

// Entry is a secret that goes into a document of an origin.
type Entry struct {
	Origin string `json:"origin"`
	Value  string `json:"value"`
	At     Time   `json:"at"`
	// Hide has it masked even if it is [Guessable].
	Hide bool `json:"hide,omitempty"`
}

// Apply makes a change, and returns the record as it then is.
func (l *Ledger) Apply(change Change) Record {
	l.NoteReload(change.Reloaded)
	for _, e := range change.Entries {
		l.enter(e)
	}
	for _, origin := range change.Suspects {
		l.Suspect(origin)
	}
	if change.ReleasedAt != 0 {
		l.Release(change.ReleasedAt)
	}
	return l.Record()
}

// ScriptedAmong returns those of the origins that the agent's script may be in.
func (l *Ledger) ScriptedAmong(origins []string) []string {
	return slices.DeleteFunc(slices.Clone(origins), func(origin string) bool { return !l.Scripted(origin) })
}
