package browser

import "slices"

// Each tab's logs have limits of their own, but pages can open tabs, so all of a browser's logs share a budget too.
const (
	maxLogBytes = 12 << 20
	// logBytesBetweenChecks spares each entry a count of all the others.
	logBytesBetweenChecks = 1 << 20
	// entryBytes is about what an entry costs apart from its text.
	entryBytes = 256
)

// sizedLog is a tab's console, errors or requests, with its size.
type sizedLog struct {
	entries, bytes int
	bytesOf        func(entry int) int
	drop           func(oldest int)
}

func (l *logs) each() []*sizedLog {
	return []*sizedLog{{
		entries: len(l.console),
		bytesOf: func(i int) int { return l.console[i].textBytes() },
		drop:    func(n int) { l.console = slices.Delete(l.console, 0, n) },
	}, {
		entries: len(l.errors),
		bytesOf: func(i int) int { return max(len(l.errors[i].Message), len(l.errors[i].Stack)) },
		drop:    func(n int) { l.errors = slices.Delete(l.errors, 0, n) },
	}, {
		entries: len(l.requests),
		bytesOf: func(i int) int { return l.requests[i].textBytes() },
		drop:    l.dropRequests,
	}}
}

func (l *sizedLog) bytesOfOldest(count int) (size int) {
	for i := range count {
		size += entryBytes + l.bytesOf(i)
	}
	return size
}

// countLoggedLocked counts an entry's text. Past the budget, the largest log loses its oldest quarter.
func (l *tabList) countLoggedLocked(textBytes int) {
	if l.loggedSinceCheck += textBytes + entryBytes; l.loggedSinceCheck < logBytesBetweenChecks {
		return
	}
	l.loggedSinceCheck = 0
	var all []*sizedLog
	total := 0
	for _, t := range l.byID {
		for _, log := range t.logs.each() {
			log.bytes = log.bytesOfOldest(log.entries)
			all, total = append(all, log), total+log.bytes
		}
	}
	for total > maxLogBytes {
		largest := slices.MaxFunc(all, func(x, y *sizedLog) int { return x.bytes - y.bytes })
		count := (largest.entries + 3) / 4
		freed := largest.bytesOfOldest(count)
		largest.drop(count)
		largest.entries, largest.bytes, total = largest.entries-count, largest.bytes-freed, total-freed
	}
}

// dropRequests forgets the oldest. One that is still in flight lives on, but with no text, which only the log shows.
func (l *logs) dropRequests(count int) {
	for _, q := range l.requests[:count] {
		q.unlisted, q.headers, q.sentHeaders, q.sentBody = true, "", "", nil
		if q.ResourceType != "document" {
			q.URL = ""
		}
	}
	l.requests = slices.Delete(l.requests, 0, count)
}
