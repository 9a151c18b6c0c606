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

func init() {
	handle(browser.Reading, snapshot)
	handle(browser.Reading, screenshot)
	handle(browser.Reading, func(ctx context.Context, page browser.Page, p action.Text) (*action.TextReply, error) {
		return page.Content().Text(ctx, p)
	})
}

func snapshot(ctx context.Context, page browser.Page, p action.Snapshot) (*action.SnapshotReply, error) {
	if p.Format != "aria" && p.Mode == "" && p.Query == "" {
		p.Mode = page.Call.Settings.Browser.SnapshotDefaults.Mode
	}
	reply, err := page.Content().Snapshot(ctx, p)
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

func screenshot(ctx context.Context, page browser.Page, p action.Screenshot) (*action.ScreenshotReply, error) {
	picture, err := page.Content().Screenshot(ctx, p, dom.PictureOptions{AwaitLoads: page.AwaitLoads})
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
