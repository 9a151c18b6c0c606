package actions

import (
	"context"
	"errors"
	"io"

	cdpio "github.com/chromedp/cdproto/io"
	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

func init() { handle(browser.Reading, printPDF) }

// printPDF streams the file over CDP, so it works wherever the browser runs. A tab that shows a PDF gives that.
func printPDF(ctx context.Context, page browser.Page, _ action.PDF) (*action.PDFReply, error) {
	if file, err := page.Content().PDFFile(ctx, ""); err == nil {
		if !limits.Of(page.Call.Caller).Download() {
			return nil, action.Errorf(action.Forbidden, "this tab shows a file, and your permissions allow no download; text reads it")
		}
		saved, err := page.Call.Files.SaveMedia("pdf", file)
		return &action.PDFReply{Path: saved.Path}, err
	} else if !errors.Is(err, dom.ErrNoPDF) {
		return nil, err
	}
	s := page.Session()
	var printed cdppage.PrintToPDFResult
	notes, err := page.Content().Print(ctx, page.AwaitLoads, func() (err error) {
		printed, err = cdp.Call(ctx, s, cdppage.PrintToPDF, cdppage.PrintToPDFParams{
			PrintBackground: new(true), PreferCSSPageSize: new(true), TransferMode: "ReturnAsStream",
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		page.Call.Note("%s", note)
	}
	defer cdp.Post(s, cdpio.Close, cdpio.CloseParams{Handle: printed.Stream})
	saved, err := page.Call.Files.SaveMedia("pdf", &stream{read: func() (cdpio.ReadResult, error) {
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
