package browser

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/internal/record"
)

const (
	// maxStoredDownloadBytes keeps maxDownloads of them within half of the browser's record.
	maxStoredDownloadBytes = 480

	// uncollectedLife is how long a file waits for its caller, and undeliveredLife how long the report of its failure does.
	uncollectedLife = 24 * time.Hour
	undeliveredLife = 7 * 24 * time.Hour
	// A download that was handed over can be asked for again until the tab's next action, within these limits. The
	// first is for one whose copy is kept for that alone.
	repeatableCopyLife = 10 * time.Minute
	maxRepeatable      = maxDownloadsOfOneResult
)

// storedDownload is what cannot be learnt again from the browser's machine.
type storedDownload struct {
	Owner callerID     `json:"owner,omitzero"`
	Tab   cdptarget.ID `json:"tab,omitempty"`
	Began time.Time    `json:"began"`
	URL   string       `json:"url,omitempty"`
	Name  string       `json:"name,omitempty"`
	// Path is where the browser put the file, if that is not under its id in our directory.
	Path    string          `json:"path,omitempty"`
	Failure downloadFailure `json:"failure,omitempty"`
	// Others counts more downloads that failed in the same way, and have no record of their own.
	Others int `json:"others,omitempty"`
	// Delivered means that the caller has the file.
	Delivered bool `json:"told,omitempty"`
}

// downloadFailure is why a download has no file.
type downloadFailure string

const (
	failedByServer          downloadFailure = "broken-off"
	failedWhileDisconnected downloadFailure = "broken-unseen"
	stalled                 downloadFailure = "stalled"
	browserEnded            downloadFailure = "browser-ended"
	tooLarge                downloadFailure = "too-large"
	tooMany                 downloadFailure = "too-many"
	uncollected             downloadFailure = "uncollected"
	savedByOwner            downloadFailure = "left-to-person"
	remoteBrowser           downloadFailure = "remote"
)

func (f downloadFailure) explain(folder *files.Folder) *action.Error {
	failed := func(format string, args ...any) *action.Error {
		return action.Errorf(action.Failed, "the download failed: "+format, args...)
	}
	switch f {
	case failedWhileDisconnected:
		return failed("it broke off while we had no connection to the browser, as a restart of the service or of the browser makes one do. Start it again")
	case stalled:
		return failed("it got no data for %s after the connection to the browser was lost, and was stopped. Start it again", stallTimeout)
	case browserEnded:
		return failed("its browser ended, or its file was removed, before it was collected. Start it again")
	case tooLarge:
		return action.AsError(folder.TooLarge())
	case tooMany:
		return failed("it was stopped, because a session may have %d waiting and a browser %d. Collect those with waitfordownload, and start fewer at once", maxDownloadsOfOneSession, maxDownloads)
	case uncollected:
		return failed("nobody collected it for a day, so it was removed. Start it again")
	case savedByOwner:
		return action.Errorf(action.Interrupted, "the connection to the browser was lost while it ran, so it cannot be copied. The browser goes on to save it in its owner's own downloads folder")
	case remoteBrowser:
		return action.Errorf(action.Unsupported, "this browser is remote and shares no files with us, so its downloads stay on its own machine, where a provider may discard them unless the profile has a cdpDownloadDir. A click starts one; to get the file, use a sandbox or a managed profile")
	}
	return failed("the server broke off or refused it, the network policy blocked it, or the browser's disk is full")
}

func (l *downloadList) storeLocked(d *download) {
	kept := d.storedDownload
	kept.Began = kept.Began.Truncate(time.Millisecond).UTC()
	// A query often holds a key, and a data: URL the file itself.
	if kept.URL, _, _ = strings.Cut(kept.URL, "?"); !strings.HasPrefix(kept.URL, "http") || strings.ContainsAny(kept.URL, "@#") {
		kept.URL = originOf(d.URL)
	}
	for _, text := range []*string{&kept.URL, &kept.Name, &kept.Path} {
		if encoded, _ := json.Marshal(kept); len(encoded) > maxStoredDownloadBytes {
			*text = ""
		}
	}
	d.stored = true
	l.stored.putLocked(d.id, kept)
}

func (l *downloadList) unstoreLocked(d *download) {
	if d.stored {
		d.stored = false
		l.stored.dropLocked(d.id)
	}
}

// restoreLocked loads the downloads that an earlier controller or another replica has recorded.
func (l *downloadList) restoreLocked(record.Entries) {
	l.all = slices.DeleteFunc(l.all, func(d *download) bool {
		_, kept := l.stored.items[d.id]
		return d.stored && !kept && d.deliveringCall == nil
	})
	for id, kept := range l.stored.items {
		if l.findLocked(id) == nil {
			l.all = append(l.all, &download{
				storedDownload: kept, id: id, stored: true, grewAt: time.Now(), ended: kept.Failure != "" || kept.Path != "" || kept.Delivered,
			})
		}
	}
	slices.SortStableFunc(l.all, func(x, y *download) int { return x.Began.Compare(y.Began) })
	l.browser.janitor.wakeLocked()
}

// undeliveredLocked is what callers must hear from the browser that replaces this one.
func (l *downloadList) undeliveredLocked() (lost []*download) {
	for _, d := range l.all {
		if !d.Delivered {
			carried := &download{storedDownload: d.storedDownload, id: d.id, ended: true, discarded: true}
			if carried.Failure == "" {
				carried.Failure = browserEnded
			}
			lost = append(lost, carried)
		}
	}
	return lost
}

func (l *downloadList) inheritLocked(lost []*download) {
	for _, d := range lost {
		l.all = append(l.all, d)
		l.storeLocked(d)
	}
}

func (l *downloadList) expireLocked(now time.Time) {
	repeatable := 0
	for _, d := range slices.Backward(slices.Clone(l.all)) {
		t, age := l.browser.tabs.byID[d.Tab], now.Sub(later(d.Began, d.grewAt))
		switch {
		case d.deliveringCall != nil:
		case d.Delivered:
			repeatable++
			if t == nil || t.logs.lastActionAt.After(d.Began) || repeatable > maxRepeatable || !d.discarded && age > repeatableCopyLife {
				l.forgetLocked(d)
			}
		case age > undeliveredLife:
			l.forgetLocked(d)
		case age > uncollectedLife && d.ended && d.Failure == "":
			l.failLocked(d, uncollected)
		}
	}
}
