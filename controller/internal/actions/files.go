package actions

import (
	"context"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

func init() {
	handle(browser.Acting, upload)
	handle(browser.Acting, download)
	handle(browser.Waiting, func(ctx context.Context, downloads browser.Downloads, p action.WaitForDownload) (*action.DownloadReply, error) {
		return downloads.Await(ctx, p.Path)
	})
}

func upload(ctx context.Context, page browser.Page, p action.Upload) (*action.InputReply, error) {
	files, err := page.Stage(ctx, p)
	if err != nil {
		return nil, err
	}
	return &action.InputReply{}, dom.Form{Input: page.Content().Input(page.Call)}.Upload(ctx, p, files)
}

func download(ctx context.Context, downloads browser.Downloads, p action.Download) (*action.DownloadReply, error) {
	if reply, err := downloads.SavePDF(ctx, p.Ref, p.Path); !errors.Is(err, dom.ErrNoPDF) {
		return reply, err
	}
	return downloads.Trigger(ctx, p.Path, func(page browser.Page) error {
		// The long deadline is for the file, not for an element that cannot be clicked.
		ctx, cancel := context.WithTimeout(ctx, action.Request{Params: action.Click{}}.Timeout())
		defer cancel()
		mouse := dom.Mouse{Input: page.Content().Input(page.Call)}
		defer mouse.Finish(ctx)
		return mouse.Click(ctx, action.Click{Ref: p.Ref})
	})
}
