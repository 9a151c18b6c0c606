package page

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	cdpio "github.com/chromedp/cdproto/io"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

// maxBytesSavedInPassing keeps a large download that ended between two actions from holding up the second.
const maxBytesSavedInPassing = 32 << 20

func init() {
	handle(awaiting, waitForDownload)
	handle(reading, printPDF)
}

func errRemoteDownload() *action.Error {
	return action.Errorf(action.Unsupported, "this browser is remote and shares no files with us, so its downloads stay on its own machine; use a sandbox or a managed profile to get the file")
}

// collectDownloads saves the tab's new downloads into the caller's folder. One that takes too long is left for
// waitfordownload, and a note says so.
func (r *run) collectDownloads(outer context.Context) (saved []action.DownloadedFile) {
	var fresh []*download
	r.locked(func() {
		for _, d := range r.tab.downloads {
			if !d.taken && d.saved == nil && r.tab.downloadWaiters == 0 && (!d.mentioned || d.ended && d.received <= maxBytesSavedInPassing) {
				d.taken, fresh = true, append(fresh, d)
			}
		}
	})
	ctx, cancel := withMargin(outer)
	defer cancel()
	patient, cancel := context.WithTimeout(ctx, downloadPatience)
	defer cancel()
	for _, d := range fresh {
		err := r.await(patient, func() bool { return d.ended || r.options.Files == nil })
		var file action.DownloadedFile
		if err == nil {
			file, err = r.save(ctx, d, "")
		}
		r.locked(func() {
			d.taken, d.mentioned = false, true
			switch {
			case err == nil:
				saved = append(saved, file)
			case !d.ended && r.options.Files != nil || ctx.Err() != nil:
				r.call.Note("A download is under way. Do not start it again: waitfordownload gives the file.")
			default:
				r.call.Note("A download began, but %s", action.AsError(err).Message)
				r.dropDownloadLocked(d)
			}
		})
	}
	return saved
}

// save copies a download that has ended into the caller's folder. The caller has taken it.
func (r *run) save(ctx context.Context, d *download, path string) (action.DownloadedFile, error) {
	state := read(r.Browser, func() download { return *d })
	var content io.ReadCloser
	var err error
	switch {
	case r.options.Files == nil:
		err = errRemoteDownload()
	case state.received > r.call.Files.MaxSize():
		err = r.call.Files.TooLarge()
	case state.failure != "":
		err = action.Errorf(action.Failed, "the download failed: %s", state.failure)
	case state.saved != nil && (path == "" || path == state.saved.Path || path == filepath.Base(state.saved.Path)):
		return *state.saved, nil
	case state.saved != nil:
		content, err = r.call.Files.OpenProduced(state.saved.Path)
	default:
		content, err = r.options.Files.Collect(ctx, state.location)
	}
	if err != nil {
		return action.DownloadedFile{}, err
	}
	defer content.Close()
	kept, err := r.call.Files.SaveDownload(path, d.name, content)
	if err != nil {
		return action.DownloadedFile{}, err
	}
	file := action.DownloadedFile{URL: d.url, SuggestedFilename: d.name, Path: kept.Path, Size: kept.Size, SHA256: kept.SHA256}
	r.locked(func() {
		d.saved, d.savedFor = &file, r.call.Caller
		r.discardLocked(d)
	})
	return file, nil
}

// waitForDownload also takes a download that the tab's last action started, even if that action has saved it: a caller
// who makes one call at a time can only ask afterwards.
func waitForDownload(ctx context.Context, r *run, p action.WaitForDownload) (*action.DownloadReply, error) {
	since := read(r.Browser, func() time.Time { return r.tab.logs.lastActionAt })
	return r.receive(ctx, p.Path, nil, func(d *download) bool {
		return d.saved == nil || d.began.After(since) && d.savedFor == r.call.Caller
	})
}

// receive saves the first wanted download, after start, if there is one, has set it off.
func (r *run) receive(ctx context.Context, path string, start func() error, wantedLocked func(*download) bool) (*action.DownloadReply, error) {
	if r.options.Files == nil {
		return nil, errRemoteDownload()
	}
	if err := r.call.Files.CheckDownloadPath(path); err != nil {
		return nil, err
	}
	d, err := r.takeDownload(ctx, start, wantedLocked)
	if err != nil {
		return nil, err
	}
	var file action.DownloadedFile
	if err = r.await(ctx, func() bool { return d.ended }); err == nil {
		file, err = r.save(ctx, d, path)
	}
	r.locked(func() {
		if d.taken, d.mentioned = false, true; err == nil || d.failure != "" {
			r.dropDownloadLocked(d)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = action.Errorf(action.Timeout, "the download had %d bytes after %s, and goes on. Do not start it again: waitfordownload gives the file", d.received, r.timeout)
		}
	})
	return &action.DownloadReply{Download: file}, err
}

func (r *run) takeDownload(ctx context.Context, start func() error, wantedLocked func(*download) bool) (taken *download, err error) {
	r.locked(func() { r.tab.downloadWaiters++ })
	defer r.locked(func() { r.tab.downloadWaiters-- })
	if start != nil {
		if err := start(); err != nil {
			return nil, err
		}
	}
	err = r.await(ctx, func() bool {
		i := slices.IndexFunc(r.tab.downloads, func(d *download) bool { return !d.taken && wantedLocked(d) })
		if i >= 0 {
			taken = r.tab.downloads[i]
			taken.taken = true
		}
		return i >= 0
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = action.Errorf(action.Timeout, "no download began in tab %s within %s; take a snapshot to see what the page did", r.tab.name(), r.timeout)
	}
	return taken, err
}

// printPDF streams the file over CDP, so it works wherever the browser runs.
func printPDF(ctx context.Context, r *run, _ action.PDF) (*action.PDFReply, error) {
	s := r.page.session
	printed, err := cdp.Call(ctx, s, cdppage.PrintToPDF, cdppage.PrintToPDFParams{
		PrintBackground: new(true), PreferCSSPageSize: new(true), TransferMode: "ReturnAsStream",
	})
	if err != nil {
		return nil, err
	}
	defer cdp.Post(s, cdpio.Close, cdpio.CloseParams{Handle: printed.Stream})
	saved, err := r.call.Files.SaveMedia("pdf", &stream{read: func() (cdpio.ReadResult, error) {
		return cdp.Call(ctx, s, cdpio.Read, cdpio.ReadParams{Handle: printed.Stream, Size: 1 << 20})
	}})
	return &action.PDFReply{Path: saved.Path}, err
}

// stream reads one of the browser's streams.
type stream struct {
	read  func() (cdpio.ReadResult, error)
	chunk cdpio.ReadResult
}

func (s *stream) Read(p []byte) (n int, err error) {
	for len(s.chunk.Data) == 0 {
		if s.chunk.EOF {
			return 0, io.EOF
		}
		if s.chunk, err = s.read(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.chunk.Data)
	s.chunk.Data = s.chunk.Data[n:]
	return n, nil
}
