package browser

import (
	"slices"
	"strings"
	"time"
)

const (
	maxUnreportedAlerts = 5
	maxAlertBytes       = 400
	maxRememberedReads  = 4
	// A longer read is not kept, at the cost of an alert told twice.
	maxRememberedReadBytes = 64 << 10
	// scanLag is how long script/alerts.js may take to notice an alert that a read has already shown.
	scanLag = 400 * time.Millisecond
)

// alerts is the messages that a tab's pages showed in passing.
type alerts struct {
	unreported []alert
	// reads is what the latest results showed of the page.
	reads []shownText
}

type alert struct {
	text   string
	cameAt time.Time
	gone   bool
}

type shownText struct {
	text string
	at   time.Time
}

func (t *tab) noteAlertLocked(text string, stayed time.Duration) {
	if t.browser.paused || t.isBlockedLocked() {
		return
	}
	text = t.browser.secrets.mask.Text(text)
	t.alerts.unreported = slices.DeleteFunc(t.alerts.unreported, func(a alert) bool { return a.text == text })
	t.alerts.unreported = keepLast(t.alerts.unreported, alert{text, time.Now().Add(-stayed), stayed > 0}, maxUnreportedAlerts)
}

// take returns the alerts that no result has shown. shown is what this one shows of the page.
func (l *alerts) take(shown string) (texts []string) {
	for _, a := range l.unreported {
		wasRead := slices.ContainsFunc(l.reads, func(r shownText) bool {
			return a.gone && r.at.After(a.cameAt.Add(-scanLag)) && holdsWords(r.text, a.text)
		})
		if !wasRead && !holdsWords(shown, a.text) {
			texts = append(texts, clip(a.text, maxAlertBytes))
		}
	}
	l.unreported = nil
	if shown += strings.Join(texts, "\n"); shown != "" && len(shown) <= maxRememberedReadBytes {
		l.reads = keepLast(l.reads, shownText{shown, time.Now()}, maxRememberedReads)
	}
	return texts
}

// holdsWords reports whether text has the words of a message in order, and close together. A snapshot may have put
// roles and refs between them.
func holdsWords(text, message string) bool {
	const maxGap = 60
	words := strings.Fields(message)
	for len(words) > 0 {
		_, rest, found := strings.Cut(text, words[0])
		if !found {
			return false
		}
		text = rest
		if !slices.ContainsFunc(words[1:], func(word string) bool {
			var between string
			between, _, found = strings.Cut(rest[:min(len(rest), maxGap+len(word))], word)
			rest = rest[min(len(rest), len(between)+len(word)):]
			return !found
		}) {
			return true
		}
	}
	return false
}
