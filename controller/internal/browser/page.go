package browser

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

// Page is the view of a tab's content.
type Page struct{ *run }

// Hide takes secrets out of text that is going to a file, which the masking of replies does not reach.
func (r Page) Hide(text string) string { return r.browser.mask().Text(text) }

// Content is for the run that has the tab's turn. It ends with the connection, and its refs with it.
func (r Page) Content() *dom.Page {
	if r.attachment.content == nil {
		r.attachment.content = dom.New(r.attachment, &r.browser.refs)
	}
	return r.attachment.content
}

// Stage puts the files of an upload where the browser can read them, if there is such a place.
func (r Page) Stage(ctx context.Context, p action.Upload) ([]dom.File, error) {
	listed, err := r.Call.Files.ListUploads(p.Paths)
	if err != nil {
		return nil, err
	}
	holder := read(r.browser, r.tab.holderLocked)
	if r.browser.options.SharesFiles {
		defer r.browser.locked(func() {
			r.browser.janitor.holders[holder] = true
			r.browser.janitor.wakeLocked() // The tab may have closed meanwhile.
		})
	}
	staged := make([]dom.File, len(listed))
	for i, each := range listed {
		copied := staging.Copy{Holder: holder, Name: each.Name}
		if i > 0 && listed[i-1].Index == each.Index {
			copied.Into = staged[i-1].BrowserPath
		}
		if staged[i], err = r.stageFile(ctx, each.Path, copied); err != nil {
			return nil, err
		}
	}
	if p.FileName == "" {
		return staged, nil
	}
	given, err := r.stageContent(ctx, p, holder)
	return append(staged, given), err
}

// stageContent stages a file that came in the call. It is not put in the uploads folder, which nothing empties.
func (r Page) stageContent(ctx context.Context, p action.Upload, holder staging.Holder) (dom.File, error) {
	content, err := p.Bytes()
	if err != nil {
		return dom.File{}, err
	}
	if int64(len(content)) > r.Call.Files.MaxSize() {
		return dom.File{}, r.Call.Files.TooLarge()
	}
	copied := staging.Copy{Holder: holder, Name: files.SafeName(p.FileName), Size: int64(len(content)), Modified: time.Now()}
	if copied.Name != p.FileName {
		r.Call.Note("The page sees the file as %q, a name that every system can hold.", copied.Name)
	}
	file := dom.File{Name: copied.Name, Size: copied.Size, Modified: copied.Modified, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }}
	if r.browser.options.SharesFiles {
		file.BrowserPath, err = r.browser.options.Files.Stage(ctx, copied, bytes.NewReader(content))
	}
	return file, err
}

func (r Page) stageFile(ctx context.Context, path string, copied staging.Copy) (dom.File, error) {
	folder := r.Call.Files
	source, err := folder.OpenUpload(path)
	if err != nil {
		return dom.File{}, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return dom.File{}, err
	}
	copied.Size, copied.Modified = info.Size(), info.ModTime()
	file := dom.File{Name: copied.Name, Size: copied.Size, Modified: copied.Modified, Open: func() (io.ReadCloser, error) { return folder.OpenUpload(path) }}
	if r.browser.options.SharesFiles {
		file.BrowserPath, err = r.browser.options.Files.Stage(ctx, copied, source)
	}
	return file, err
}

// holderLocked names the opener too, since a popup that picks files hands them to it and closes.
func (t *tab) holderLocked() staging.Holder {
	if t.opener != nil && t.sharesOpenersProcess {
		return staging.HeldBy(string(t.id), string(t.opener.id))
	}
	return staging.HeldBy(string(t.id))
}

// Input begins an input action. finished is called once the page has settled, and the fields have been read back.
func (r Page) Input(finished func(*dom.Input)) *dom.Input {
	in := r.Content().Input(r.Call)
	r.finish = func(ctx context.Context) {
		in.Finish(ctx)
		finished(in)
	}
	return in
}

// Session takes any command for the tab, so the call counts as started from here on. Check the request first.
func (r Page) Session() *cdp.Session {
	target.MarkStarted(r.Call)
	return r.attachment.session
}

// RunIsolated evaluates a script of ours in the main frame, in a world that the page cannot reach.
func (r Page) RunIsolated(ctx context.Context, script string) (runtime.EvaluateResult, error) {
	return r.attachment.evaluateIsolated(ctx, r.Session(), r.attachment.mainFrameID(), script)
}

// AllowsHost reports whether the network policy lets a page have any port of a host, as far as can be told without DNS.
func (r Page) AllowsHost(hostname string) bool {
	return r.browser.settings().PolicyForTabsOf(r.Call.Caller).AllowsHost(hostname)
}
