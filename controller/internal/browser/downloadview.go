package browser

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	// downloadTimeout is how long an action that did not ask for a download waits for it to finish.
	downloadTimeout = 10 * time.Second
	// inventoryTimeout is how long it waits to learn of those that began before its connection did.
	inventoryTimeout = 2 * time.Second
	// maxBytesSavedUnasked keeps large downloads that ended between two actions from holding up the second.
	maxBytesSavedUnasked    = 32 << 20
	maxDownloadsOfOneResult = 200
)

// Downloads is the view that hands downloads to a caller.
type Downloads struct{ *run }

// isInTabLocked reports whether a download began in the run's tab, or in a popup of it.
func (r Downloads) isInTabLocked(d *download) bool {
	return r.tab != nil && (d.Tab == r.tab.id || d.opener == r.tab.id || r.attachment != nil && r.attachment.frames[d.frame] != nil)
}

// isCallersLocked is the one rule for who gets a download: its own session, in its tab or, once that has closed, in any.
// One that is nobody's goes to whoever has its tab, or to the operator.
func (r Downloads) isCallersLocked(d *download) bool {
	if !r.limits.set.Download() {
		return false
	}
	inTab, tabClosed := r.isInTabLocked(d), r.browser.tabs.byID[d.Tab] == nil
	if d.Owner == nobody {
		return inTab || tabClosed && r.Call.Caller.Operator
	}
	return d.Owner.Session == r.caller.Session && (inTab || tabClosed)
}

// savesUnaskedLocked reports whether an action that did not ask for a download should save it. It should not if another
// call is more likely to be waiting for it.
func (r Downloads) savesUnaskedLocked(d *download) bool {
	if d.Delivered || d.deliveringCall != nil || d.onlyIfAsked || !r.isCallersLocked(d) {
		return false
	}
	if !r.isInTabLocked(d) {
		return d.Owner != nobody && (d.Owner.Client == "" || d.Owner.Client == r.caller.Client)
	}
	for other := range r.tab.runs {
		if _, waits := other.Call.Request.Params.(action.WaitForDownload); waits && other.caller.Session == r.caller.Session {
			return false
		}
	}
	return true
}

// collect saves up to limit of the caller's downloads into its folder, and notes those that failed. It waits
// for the tab's new ones, and leaves one that takes too long for waitfordownload.
func (r Downloads) collect(outer context.Context, since time.Time, limit int) (saved []action.DownloadedFile) {
	hasInventoryLocked := func() bool { return !r.browser.options.SharesFiles || r.browser.janitor.inventoried == r.conn }
	if read(r.browser, func() bool { return hasInventoryLocked() && len(r.browser.downloads.all) == 0 }) {
		return nil
	}
	ctx, cancel := WithMargin(outer)
	defer cancel()
	began := time.Now()
	_, _ = r.browser.awaitUntil(ctx, func() time.Time {
		if hasInventoryLocked() {
			return time.Time{}
		}
		return began.Add(inventoryTimeout)
	})
	// A node link bounds all the files of an answer, and the last one may have the full size.
	room, roomForOld := 2*r.Call.Files.MaxSize(), int64(maxBytesSavedUnasked)
	for len(saved) < limit && room > 0 && ctx.Err() == nil {
		var next *download
		_, _ = r.browser.awaitUntil(ctx, func() (until time.Time) {
			for _, d := range r.browser.downloads.all {
				isNew := !d.mentioned && r.isInTabLocked(d)
				switch {
				case !r.savesUnaskedLocked(d) || d.Began.Before(since):
				case d.ended && (isNew || d.Failure != "" || d.received <= roomForOld):
					if next, d.deliveringCall = d, r.Call; !isNew {
						roomForOld -= d.received
					}
					return time.Time{}
				case isNew && !r.tab.closed:
					until = began.Add(downloadTimeout)
				}
			}
			return until
		})
		if next == nil {
			break
		}
		file, err := r.save(ctx, next, "")
		if err == nil {
			saved, room = append(saved, file), room-file.Size
		} else if read(r.browser, func() bool { return next.Failure == "" }) {
			if ctx.Err() == nil {
				r.Call.Note("A download could not be saved: %s", action.AsError(err).Message)
			}
			break
		}
	}
	return saved
}

// save copies a download that has ended into the caller's folder. The call holds it.
func (r Downloads) save(ctx context.Context, d *download, path string) (action.DownloadedFile, error) {
	state := read(r.browser, func() download { return *d })
	var content io.ReadCloser
	var err error
	switch {
	case state.Failure != "":
		return action.DownloadedFile{}, state.Failure.explain(r.Call.Files)
	case state.received > r.Call.Files.MaxSize():
		err = r.Call.Files.TooLarge()
	case state.saved != nil && (path == "" || path == state.saved.Path || path == filepath.Base(state.saved.Path)):
		return *state.saved, nil
	case state.discarded && state.saved != nil:
		content, err = r.Call.Files.OpenProduced(state.saved.Path)
	default:
		content, err = r.browser.options.Files.Collect(ctx, d.id, state.Path)
	}
	isGone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, action.NotFound)
	file := action.DownloadedFile{URL: state.URL, SuggestedFilename: cmp.Or(state.Name, "download")}
	if err == nil {
		kept, failed := r.Call.Files.SaveHiding(path, file.SuggestedFilename, content, files.FinderOf(r.browser.mask()))
		_ = content.Close() // It was only read.
		file.Path, file.Size, file.SHA256, err = kept.Path, kept.Size, kept.SHA256, failed
	}
	r.browser.locked(func() {
		switch {
		case err == nil:
			d.saved = &file
		case d.Delivered:
		case isGone:
			r.browser.downloads.failLocked(d, browserEnded)
			err = d.Failure.explain(r.Call.Files)
		case errors.Is(err, action.TooLarge):
			r.browser.downloads.failLocked(d, tooLarge)
		default:
			d.onlyIfAsked = true
		}
	})
	return file, err
}

// Await saves the next download. It also takes one that the tab's last action started, even if that action has saved
// it: a caller who makes one call at a time can only ask afterwards.
func (r Downloads) Await(ctx context.Context, path string) (*action.DownloadReply, error) {
	since := read(r.browser, func() time.Time { return r.tab.logs.lastActionAt })
	return r.receive(ctx, path, since, nil, func(d *download) bool { return !d.Delivered || r.isInTabLocked(d) && d.Began.After(since) })
}

// Trigger saves the download that start sets off.
func (r Downloads) Trigger(ctx context.Context, path string, start func(Page) error) (*action.DownloadReply, error) {
	return r.receive(ctx, path, r.began, start, func(d *download) bool { return r.isInTabLocked(d) && d.Began.After(r.began) })
}

// receive saves the first wanted download to end, after start, if there is one, has set it off. A PDF that has opened
// since a time counts as one.
func (r Downloads) receive(ctx context.Context, path string, since time.Time, start func(Page) error, wantedLocked func(*download) bool) (*action.DownloadReply, error) {
	if !r.browser.options.SharesFiles {
		return nil, remoteBrowser.explain(r.Call.Files)
	}
	err := r.Call.Files.CheckDownloadPath(path)
	if err == nil && start != nil {
		err = start(r.pageView())
	}
	if err != nil {
		return nil, err
	}
	// What the caller has not had comes before a repeat, and the tab's own before a closed tab's.
	rank := func(d *download) (rank int) {
		for _, later := range []bool{d.Delivered, !d.ended, !r.isInTabLocked(d)} {
			if rank *= 2; later {
				rank++
			}
		}
		return rank
	}
	var best *download
	var shown *attachment
	err = r.browser.await(ctx, func() bool {
		best = nil
		for _, d := range r.browser.downloads.all {
			if d.deliveringCall == nil && r.isCallersLocked(d) && wantedLocked(d) && (best == nil || rank(d) < rank(best)) {
				best = d
			}
		}
		if best == nil {
			shown = r.shownPDFLocked(since)
			return shown != nil
		}
		if !best.ended || best.Delivered && r.browser.janitor.inventoried != r.conn {
			return false
		}
		best.deliveringCall = r.Call
		return true
	})
	switch {
	case shown != nil:
		return r.saveShownPDF(ctx, shown, path)
	case errors.Is(err, context.DeadlineExceeded) && best == nil:
		return nil, action.Errorf(action.Timeout, "no download began in tab %s within %s; take a snapshot to see what the page did", r.tab.name(), r.Timeout)
	case errors.Is(err, context.DeadlineExceeded):
		received := read(r.browser, func() int64 { best.mentioned = true; return best.received })
		return nil, action.Errorf(action.Timeout, "the download had %d bytes after %s, and goes on. Do not start it again: waitfordownload gives the file", received, r.Timeout)
	case err != nil:
		return nil, err
	}
	target.MarkStarted(r.Call)
	file, err := r.save(ctx, best, path)
	r.requested = best
	return &action.DownloadReply{Download: file}, err
}

// conclude ends every call. It tells of the downloads that failed or are left, and lets go of a record only
// when the answer that carries its outcome has reached the caller.
func (r Downloads) conclude(ctx context.Context, reply action.Reply) {
	if read(r.browser, func() bool { return len(r.browser.downloads.all) == 0 }) {
		return
	}
	if about, ok := reply.(interface{ Page() *action.PageReply }); ok && r.tab == nil && about.Page().TabClosed {
		brief, cancel := context.WithTimeout(ctx, r.Timeout)
		about.Page().Downloads = r.collect(brief, time.Time{}, maxDownloadsOfOneResult)
		cancel()
	}
	var reported []*action.DownloadedFile
	if reply != nil {
		reported = action.Result{Reply: reply}.Downloads()
	}
	var carried []*download
	r.browser.locked(func() {
		for _, d := range r.browser.downloads.all {
			switch isReported := func(f *action.DownloadedFile) bool { return d.saved != nil && f.Path == d.saved.Path }; {
			case d.deliveringCall != r.Call:
			case ctx.Err() == nil && (d.Failure != "" || slices.ContainsFunc(reported, isReported)):
				carried = append(carried, d)
			default:
				r.releaseLocked(d)
			}
		}
		r.noteLocked(carried)
		if r.tab != nil {
			r.noteBurstLocked()
		}
	})
	if len(carried) == 0 {
		return
	}
	r.Call.Files.AfterDelivery(func(delivered bool) {
		r.browser.locked(func() {
			for _, d := range carried {
				switch r.releaseLocked(d); {
				case !delivered:
					d.onlyIfAsked = d.Failure == ""
				case d.Failure != "" || d == r.requested:
					r.browser.downloads.forgetLocked(d)
				case d.saved == nil: // Its copy stays, to be given again.
					d.Delivered, d.Owner, d.grewAt = true, r.caller, time.Now()
					r.browser.downloads.storeLocked(d)
				default:
					d.Delivered, d.Owner = true, r.caller
					r.browser.downloads.unstoreLocked(d)
					r.browser.downloads.discardCopyLocked(d)
				}
			}
			r.browser.janitor.wakeLocked()
		})
	})
}

func (r Downloads) releaseLocked(d *download) {
	if d.deliveringCall = nil; r.Call.Files.IsScratch() {
		d.saved = nil
	}
}

func (r Downloads) noteLocked(carried []*download) {
	failed := map[downloadFailure]int{}
	for _, d := range carried {
		if d.Failure != "" && (d != r.requested || d.Others > 0) {
			failed[d.Failure] += 1 + d.Others
		}
	}
	for _, why := range slices.Sorted(maps.Keys(failed)) {
		if message := why.explain(r.Call.Files).Message; failed[why] == 1 {
			r.Call.Note("A download began, but %s", message)
		} else {
			r.Call.Note("%d downloads began, but for each %s", failed[why], message)
		}
	}
	waiting, how := 0, "waitfordownload"
	for _, d := range r.browser.downloads.all {
		if d.Delivered || d.deliveringCall != nil || !r.isCallersLocked(d) {
			continue
		}
		if !r.isInTabLocked(d) {
			how = "waitfordownload, with no targetId,"
		}
		if d.ended {
			waiting++
		} else if !d.mentioned && r.mode.takesTurn || r.tab == nil && r.browser.tabs.byID[d.Tab] == nil {
			d.mentioned = true
			r.Call.Note("A download is under way. Do not start it again: waitfordownload gives the file.")
		}
	}
	if waiting > 0 {
		r.Call.Note("%d download(s) have ended and wait to be collected. Do not start them again: %s gives each.", waiting, how)
	}
}
