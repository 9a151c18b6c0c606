package actions

import (
	"bytes"
	"context"
	"path/filepath"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

// modelChars bounds a model's snapshot or text, unless it asks for more: many clients cut a result at 16,000 characters.
const modelChars = 12_000

func init() {
	handle(browser.Reading, snapshot)
	handle(browser.Reading, screenshot)
}

func snapshot(ctx context.Context, page browser.Page, p action.Snapshot) (*action.SnapshotReply, error) {
	if p.Format != "aria" && p.Mode == "" && p.Query == "" {
		p.Mode = page.Call.Settings.Browser.SnapshotDefaults.Mode
	}
	if page.Call.Request.ForModel {
		p = forModel(p)
	}
	reply, compared, err := page.Reader().Snapshot(ctx, p, page.Call.Request.ForModel)
	if err == nil && p.Changes && !compared {
		page.Call.Note("This is a whole snapshot, since your last was not of this page with these options.")
	}
	if err != nil || !p.Labels {
		return reply, err
	}
	picture, err := screenshot(ctx, page, action.Screenshot{Labels: true})
	if err != nil {
		return nil, err
	}
	reply.ImagePath, reply.ImageType, reply.Labelling = picture.Path, strings.TrimPrefix(filepath.Ext(picture.Path), "."), picture.Labelling
	return reply, nil
}

// forModel fills in a model's defaults. It gets the lean form, unless it asks for another or for more than that could hold.
func forModel(p action.Snapshot) action.Snapshot {
	shaped := p.Format == "aria" || p.Interactive || p.Compact || p.Depth > 0 || p.Query != "" || p.Labels
	if p.Mode == "" && !shaped && p.MaxChars <= modelChars {
		p.Mode = "lean"
	}
	if p.MaxChars == 0 && (p.Mode == "" || p.Mode == "full") {
		p.MaxChars = modelChars
	}
	return p
}

func screenshot(ctx context.Context, page browser.Page, p action.Screenshot) (*action.ScreenshotReply, error) {
	options := dom.PictureOptions{AwaitLoads: page.AwaitLoads}
	if page.Call.Request.ForModel {
		options.MaxBytes = action.ModelPictureBytes
	}
	picture, err := page.Content().Screenshot(ctx, p, options)
	if err != nil {
		return nil, err
	}
	for _, note := range picture.Notes {
		page.Call.Note("%s", note)
	}
	saved, err := page.Call.Files.SaveMedia(strings.TrimPrefix(picture.Extension, "."), bytes.NewReader(picture.Data))
	picture.Reply.Path = saved.Path
	return picture.Reply, err
}
