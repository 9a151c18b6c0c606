package page

import (
	"context"
	"fmt"
	"slices"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	protocol "github.com/chromedp/cdproto/cdp"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

const (
	maxDownloadsOfOneTab = 100
	// downloadStartPatience bounds the wait for a download that a page has announced.
	downloadStartPatience = 5 * time.Second
	// downloadPatience is how long an action that did not ask for a download waits for it to finish.
	downloadPatience = 10 * time.Second
)

// download is a file that a tab is receiving, or has received.
type download struct {
	id, url, name string
	tab           *tab
	began         time.Time
	received      int64

	ended    bool
	failure  string // why it ended with no file
	location string // what Files knows the file by

	// taken is set while an action saves it.
	taken     bool
	mentioned bool // a reply has said that it is under way
	saved     *action.DownloadedFile
	savedFor  action.Caller
}

func (b *Browser) watchDownloads(ctx context.Context, s *cdp.Session) *cdp.Pending {
	on(b, s, cdpbrowser.DownloadWillBegin, b.beginDownloadLocked)
	on(b, s, cdpbrowser.DownloadProgress, func(e *cdpbrowser.EventDownloadProgress) {
		d := b.downloads[e.GUID]
		if d == nil {
			return
		}
		d.received = int64(e.ReceivedBytes)
		switch limit := int64(b.settings.Service.Files.MaxSize); {
		case b.savesDownloads() && int64(max(e.ReceivedBytes, e.TotalBytes)) > limit:
			cdp.Post(s, cdpbrowser.CancelDownload, cdpbrowser.CancelDownloadParams{GUID: d.id})
			d.location, d.received = d.id, limit+1
			b.endDownloadLocked(d, fmt.Sprintf("it is over the limit of %d bytes; raise service.files.maxSize to allow it", limit))
			b.discardLocked(d)
		case e.State == cdpbrowser.DownloadProgressStateCompleted:
			if d.location = e.FilePath; b.savesDownloads() {
				d.location = d.id
			}
			b.endDownloadLocked(d, "")
		case e.State == cdpbrowser.DownloadProgressStateCanceled:
			b.endDownloadLocked(d, "the server broke off or refused it, the network policy blocked it, or the browser's disk is full")
		}
	})
	behavior := cdpbrowser.SetDownloadBehaviorParams{Behavior: "default", EventsEnabled: new(true)}
	if b.savesDownloads() {
		behavior.Behavior, behavior.DownloadPath = "allowAndName", b.options.Files.DownloadDir()
	}
	return s.Start(ctx, cdpbrowser.SetDownloadBehavior.Method, behavior)
}

// savesDownloads reports whether downloads go to a directory of ours, and not where the browser's owner has them go.
func (b *Browser) savesDownloads() bool {
	return b.options.Files != nil && b.options.Files.DownloadDir() != ""
}

func (b *Browser) beginDownloadLocked(e *cdpbrowser.EventDownloadWillBegin) {
	t := b.tabOfFrameLocked(e.FrameID)
	if t == nil || b.settings == nil {
		return
	}
	if a := t.attachment; a != nil {
		a.downloadDueBy = time.Time{}
		if f := a.frames[e.FrameID]; f != nil && f.phase <= started {
			f.enter(idle)
		}
		if t.opener != nil && !t.opener.closed && a.document.committedAt.IsZero() && !t.blankAtFirst {
			t.onlyDownloaded, t = true, t.opener
		}
	}
	if len(t.downloads) >= maxDownloadsOfOneTab {
		b.dropDownloadLocked(t.downloads[0])
	}
	d := &download{id: e.GUID, url: clip(e.URL, maxLoggedURLBytes), name: clip(e.SuggestedFilename, maxTitleBytes), tab: t, began: time.Now()}
	t.downloads, b.downloads[d.id] = append(t.downloads, d), d
}

// tabOfFrameLocked does not find a person's own tabs in a browser of theirs.
func (b *Browser) tabOfFrameLocked(id protocol.FrameID) *tab {
	if t := b.tabs[cdptarget.ID(id)]; t != nil && (t.driven || b.savesDownloads()) {
		return t
	}
	for _, t := range b.tabs {
		if t.attachment != nil && t.attachment.frames[id] != nil {
			return t
		}
	}
	return nil
}

func (a *attachment) expectDownloadLocked() { a.downloadDueBy = time.Now().Add(downloadStartPatience) }

func (t *tab) downloadedSinceLocked(since time.Time) bool {
	return t.onlyDownloaded || slices.ContainsFunc(t.downloads, func(d *download) bool { return d.began.After(since) })
}

func (b *Browser) endDownloadLocked(d *download, failure string) {
	d.ended, d.failure = true, failure
	delete(b.downloads, d.id)
}

// discardLocked frees the browser's copy.
func (b *Browser) discardLocked(d *download) {
	location := d.location
	if d.location = ""; location == "" || b.options.Files == nil {
		return
	}
	b.spawnLocked(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, cdp.DefaultTimeout)
		defer cancel()
		if err := b.options.Files.Discard(ctx, location); err != nil {
			b.options.Log.Debug("could not remove the browser's copy of a download", "error", err)
		}
	})
}

// dropDownloadLocked forgets a download that nobody will ask for.
func (b *Browser) dropDownloadLocked(d *download) {
	d.tab.downloads = slices.DeleteFunc(d.tab.downloads, func(other *download) bool { return other == d })
	if !d.ended {
		if b.savesDownloads() && b.conn != nil {
			cdp.Post(b.conn.Browser(), cdpbrowser.CancelDownload, cdpbrowser.CancelDownloadParams{GUID: d.id})
		}
		b.endDownloadLocked(d, "its tab was closed, or started too many others")
	}
	if !d.taken {
		b.discardLocked(d)
	}
}

// passOnDownloadsLocked gives a closed tab's downloads to its opener: a popup often closes once it has started one.
func (t *tab) passOnDownloadsLocked() {
	for _, d := range slices.Clone(t.downloads) {
		if heir := t.opener; heir != nil && !heir.closed && d.saved == nil && len(heir.downloads) < maxDownloadsOfOneTab {
			d.tab, heir.downloads = heir, append(heir.downloads, d)
		} else {
			t.browser.dropDownloadLocked(d)
		}
	}
	t.downloads = nil
}
