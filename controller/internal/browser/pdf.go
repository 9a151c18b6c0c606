package browser

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

// A link to a PDF often shows the file and downloads nothing. A caller who asked for a download gets it all the same.

// shownPDFLocked returns the run's tab, or one that it opened, if that has come to show a PDF since a time.
func (r Downloads) shownPDFLocked(since time.Time) *attachment {
	for _, t := range r.browser.tabs.byID {
		a := t.attachment
		if a == nil || t != r.tab && (t.opener != r.tab || t.openedAt.Before(since)) || !a.document.committedAt.After(since) {
			continue
		}
		if q := a.main.request; q != nil && q.loader == a.main.loader && strings.HasPrefix(strings.ToLower(q.headers.all()["content-type"]), "application/pdf") {
			return a
		}
	}
	return nil
}

// saveShownPDF reads through a Page of its own, since the run may not have that tab's turn.
func (r Downloads) saveShownPDF(ctx context.Context, a *attachment, path string) (*action.DownloadReply, error) {
	reply, err := r.savePDF(ctx, a, dom.New(a, &r.browser.refs), "", path)
	if errors.Is(err, dom.ErrNoPDF) {
		return nil, action.Errorf(action.Failed, "tab %s opened a PDF that its viewer cannot read; take a snapshot of it, since it may want a password", a.tab.name())
	}
	return reply, err
}

// SavePDF saves the PDF that a ref is in. If it is in none, the error is dom.ErrNoPDF.
func (r Downloads) SavePDF(ctx context.Context, ref, path string) (*action.DownloadReply, error) {
	return r.savePDF(ctx, r.attachment, r.pageView().Content(), ref, path)
}

func (r Downloads) savePDF(ctx context.Context, a *attachment, content *dom.Page, ref, path string) (*action.DownloadReply, error) {
	file, err := content.PDFFile(ctx, ref)
	if err != nil {
		return nil, err
	}
	name := file.Name
	if !strings.HasSuffix(strings.ToLower(name), ".pdf") {
		name += ".pdf"
	}
	saved, err := r.Call.Files.SaveDownload(path, name, file)
	url := read(r.browser, func() string { return a.tab.url })
	return &action.DownloadReply{Download: action.DownloadedFile{URL: url, SuggestedFilename: name, Path: saved.Path, Size: saved.Size, SHA256: saved.SHA256}}, err
}
