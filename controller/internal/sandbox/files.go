package sandbox

import (
	"context"
	"io"

	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

// pageFiles implements browser.Files through the admin API, so no directory is shared with the container.
type pageFiles struct{ inst *instance }

func (f pageFiles) Stage(ctx context.Context, copied staging.Copy, content io.Reader) (string, error) {
	file, err := f.inst.admin.Upload(ctx, copied, content)
	return file.Path, fromAdmin(err)
}

func (f pageFiles) Unstage(ctx context.Context, holder staging.Holder) error {
	return fromAdmin(f.inst.admin.RemoveUploads(ctx, holder))
}

func (f pageFiles) Inventory(ctx context.Context) (staging.Inventory, error) {
	found, err := f.inst.admin.Inventory(ctx)
	return found, fromAdmin(err)
}

func (f pageFiles) DownloadDir() string { return f.inst.status().DownloadDir }

func (f pageFiles) Collect(ctx context.Context, id, _ string) (io.ReadCloser, error) {
	content, err := f.inst.admin.OpenDownload(ctx, id)
	return content, fromAdmin(err)
}

func (f pageFiles) Discard(ctx context.Context, id string) error {
	return fromAdmin(f.inst.admin.DiscardDownload(ctx, id))
}
