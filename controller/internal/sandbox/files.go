package sandbox

import (
	"context"
	"io"
)

// boxFiles implements page.Files through the admin API, so no directory is shared with the container.
type boxFiles struct{ b *box }

func (f boxFiles) Stage(ctx context.Context, name string, size int64, content io.Reader) (string, error) {
	file, err := f.b.admin.Upload(ctx, name, size, content)
	return file.Path, fromAdmin(err)
}

func (f boxFiles) DownloadDir() string { return f.b.status().DownloadDir }

func (f boxFiles) Collect(ctx context.Context, id string) (io.ReadCloser, error) {
	content, err := f.b.admin.OpenDownload(ctx, id)
	return content, fromAdmin(err)
}

func (f boxFiles) Discard(ctx context.Context, id string) error {
	return fromAdmin(f.b.admin.DiscardDownload(ctx, id))
}
