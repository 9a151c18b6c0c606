package browser

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	protocol "github.com/chromedp/cdproto/cdp"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A download has one record, from its start until its caller has the file or has been told why there is none. The
// record belongs to the browser, and outlasts the tab, the connection and the controller.
//
// This file follows the browser's events, janitor.go covers the time with no connection, and downloadview.go hands the
// outcome to the caller.

// These count the downloads whose caller has yet to hear of their end. Tests lower the first.
var maxDownloadsOfOneSession, maxDownloads = 500, 700

const (
	// downloadStartTimeout bounds the wait for a download that a page has announced.
	downloadStartTimeout = 5 * time.Second
	// maxDownloadsAtOnce is Chromium's own limit on the links with a download attribute that it follows in a second.
	maxDownloadsAtOnce = 10
)

// download is a file that the browser is receiving, or has received.
type download struct {
	storedDownload
	id string
	// frame began it, and identifies its tab if that was not known at the start.
	frame    protocol.FrameID
	opener   cdptarget.ID
	received int64
	grewAt   time.Time

	watched bool // the present connection saw it begin, and so reports its progress
	ended   bool
	stored  bool

	// deliveringCall is the call that is handing it over.
	deliveringCall *target.Call
	saved          *action.DownloadedFile
	mentioned      bool // a reply has said that it is under way
	// onlyIfAsked leaves it to waitfordownload, so that a file that cannot be handed over does not spoil every action.
	onlyIfAsked bool
	discarded   bool // the browser's copy is gone
}

// downloadList is a browser's downloads. Browser.mu guards it.
type downloadList struct {
	browser *Browser
	all     []*download            // the oldest first
	stored  *table[storedDownload] // by id
}

func (l *downloadList) watch(ctx context.Context, s *cdp.Session) *cdp.Pending {
	on(l.browser, s, cdpbrowser.DownloadWillBegin, func(e *cdpbrowser.EventDownloadWillBegin) { l.beginLocked(s, e) })
	on(l.browser, s, cdpbrowser.DownloadProgress, func(e *cdpbrowser.EventDownloadProgress) {
		d, isOver := l.findLocked(e.GUID), e.State != cdpbrowser.DownloadProgressStateInProgress
		switch {
		case d == nil || d.Failure != "":
			if isOver { // We stopped it, but it may have been quicker.
				l.browser.janitor.discardLocked(e.GUID)
			}
		case d.ended || !l.progressLocked(s, d, int64(e.ReceivedBytes), int64(e.TotalBytes)):
		case e.State == cdpbrowser.DownloadProgressStateCompleted:
			if d.ended = true; filepath.Base(e.FilePath) != d.id {
				d.Path = e.FilePath
				l.storeLocked(d)
			}
		case isOver:
			l.failLocked(d, failedByServer)
		}
	})
	behavior := cdpbrowser.SetDownloadBehaviorParams{Behavior: "default", EventsEnabled: new(true)}
	if l.browser.options.savesDownloads() {
		behavior.Behavior, behavior.DownloadPath = "allowAndName", l.browser.options.Files.DownloadDir()
	} else if dir := l.browser.options.RemoteDownloadDir; dir != "" {
		behavior.Behavior, behavior.DownloadPath = "allow", dir
	}
	return s.Start(ctx, cdpbrowser.SetDownloadBehavior.Method, behavior)
}

func (l *downloadList) findLocked(id string) *download {
	if i := slices.IndexFunc(l.all, func(d *download) bool { return d.id == id }); i >= 0 {
		return l.all[i]
	}
	return nil
}

func (l *downloadList) beginLocked(s *cdp.Session, e *cdpbrowser.EventDownloadWillBegin) {
	t := l.browser.tabs.ofFrameLocked(e.FrameID)
	if !l.browser.options.savesDownloads() && (t == nil || !t.driven) {
		return // It is a person's own, in a browser of theirs.
	}
	if t != nil && t.attachment != nil {
		a := t.attachment
		a.downloadDeadline = time.Time{}
		if f := a.frames[e.FrameID]; f != nil && f.phase <= started {
			f.enter(idle)
		}
		if a.downloadCanceled || t.refusesDownloadLocked() {
			a.downloadCanceled = false
			cdp.Post(s, cdpbrowser.CancelDownload, cdpbrowser.CancelDownloadParams{GUID: e.GUID})
			return
		}
		if t.opener != nil && !t.opener.closed && a.document.committedAt.IsZero() && !t.blankAtFirst {
			t.onlyDownloaded, t = true, t.opener
		}
	}
	if known := l.findLocked(e.GUID); known != nil { // An inventory, or another controller, was quicker.
		known.watched = true
		if known.Owner == nobody && t != nil {
			known.URL, known.Name = clip(e.URL, maxLoggedURLBytes), clip(e.SuggestedFilename, maxTitleBytes)
			known.assignLocked(t)
		}
		return
	}
	d := &download{id: e.GUID, frame: e.FrameID, watched: true, storedDownload: storedDownload{
		URL: clip(e.URL, maxLoggedURLBytes), Name: clip(e.SuggestedFilename, maxTitleBytes), Began: time.Now(),
	}}
	if t != nil {
		d.assignLocked(t)
	}
	if !l.browser.options.SharesFiles {
		d.ended, d.Failure = true, remoteBrowser
	}
	l.addLocked(s, d)
}

// assignLocked gives a download to the caller whose action is its likeliest cause.
func (d *download) assignLocked(t *tab) {
	d.Tab, d.Owner = t.id, t.lastActorLocked()
	if t.opener != nil {
		d.opener = t.opener.id
	}
}

// lastActorLocked is who last acted in the tab, or else in the tab that opened it, or else its owner.
func (t *tab) lastActorLocked() callerID {
	if t.logs.lastActor == nobody && t.opener != nil && t.opener.logs.lastActionAt.Before(t.openedAt) {
		return cmp.Or(t.opener.logs.lastActor, t.owner)
	}
	return cmp.Or(t.logs.lastActor, t.owner)
}

// addLocked stops a download that is past the limits. One record counts all of a session's that were stopped.
func (l *downloadList) addLocked(s *cdp.Session, d *download) {
	l.expireLocked(time.Now())
	var all, own int
	var refused *download
	for _, other := range l.all {
		isOwn := other.Owner.Session == d.Owner.Session
		switch {
		case other.Delivered:
		case other.Failure != tooMany:
			if all++; isOwn {
				own++
			}
		case isOwn && other.deliveringCall == nil:
			refused = other
		}
	}
	if all >= maxDownloads || own >= maxDownloadsOfOneSession {
		l.cancelLocked(s, d)
		if refused != nil {
			refused.Others++
			l.storeLocked(refused)
			return
		}
		d.ended, d.Failure, d.Tab = true, tooMany, ""
	}
	d.grewAt, l.all = time.Now(), append(l.all, d)
	l.storeLocked(d)
}

// progressLocked stops a download that is over the limit, and reports whether it may go on.
func (l *downloadList) progressLocked(s *cdp.Session, d *download, received, total int64) bool {
	if received != d.received {
		d.received, d.grewAt = received, time.Now()
	}
	if !l.browser.options.savesDownloads() || max(received, total) <= int64(l.browser.settings().Service.Files.MaxSize) {
		return true
	}
	l.cancelLocked(s, d)
	l.failLocked(d, tooLarge)
	return false
}

// cancelLocked never stops one that goes to a person's own folder.
func (l *downloadList) cancelLocked(s *cdp.Session, d *download) {
	if l.browser.options.savesDownloads() {
		cdp.Post(s, cdpbrowser.CancelDownload, cdpbrowser.CancelDownloadParams{GUID: d.id})
		l.discardCopyLocked(d)
	}
}

func (l *downloadList) failLocked(d *download, why downloadFailure) {
	d.ended, d.Failure, d.onlyIfAsked = true, why, false
	l.storeLocked(d)
	l.discardCopyLocked(d)
}

func (l *downloadList) forgetLocked(d *download) {
	l.all = slices.DeleteFunc(l.all, func(other *download) bool { return other == d })
	l.unstoreLocked(d)
	l.discardCopyLocked(d)
}

func (l *downloadList) discardCopyLocked(d *download) {
	if !d.discarded {
		d.discarded = true
		l.browser.janitor.discardLocked(d.id)
	}
}

// burst counts the downloads that a page has asked for with no pause.
type burst struct {
	first, last time.Time
	asked       int
}

func (a *attachment) expectDownloadLocked() {
	now, asking := time.Now(), &a.tab.logs.burst
	if now.Sub(asking.last) > time.Second {
		*asking = burst{first: now}
	}
	asking.last, asking.asked = now, asking.asked+1
	a.downloadDeadline, a.downloadCanceled = now.Add(downloadStartTimeout), false
}

// noteBurstLocked tells of the downloads that never began, of which the browser says nothing.
func (r Downloads) noteBurstLocked() {
	asking := &r.tab.logs.burst
	if asking.asked <= maxDownloadsAtOnce || r.tab.lastActorLocked().Session != r.caller.Session {
		return
	}
	begun := 0
	for _, d := range r.browser.downloads.all {
		if r.isInTabLocked(d) && d.Began.After(asking.first) {
			begun++
		}
	}
	if begun < asking.asked {
		r.Call.Note("The page asked for %d downloads at once, and %d have begun. The browser drops those past %d in a second, so have the page start the rest more slowly.", asking.asked, begun, maxDownloadsAtOnce)
	}
	*asking = burst{}
}

func (l *downloadList) beganSinceLocked(t *tab, since time.Time) bool {
	return t.onlyDownloaded || slices.ContainsFunc(l.all, func(d *download) bool { return d.Tab == t.id && d.Began.After(since) })
}

func (l *downloadList) isActiveInLocked(t *tab) bool {
	return slices.ContainsFunc(l.all, func(d *download) bool { return d.Tab == t.id && !d.ended })
}
