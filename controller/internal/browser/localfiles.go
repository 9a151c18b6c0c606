package browser

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

// resumeTimeout is how long the browser has to take up a download that an earlier proxy carried.
const resumeTimeout = 2 * time.Second

// LocalFiles is Files for a browser on this machine.
type LocalFiles struct {
	// Dir is a directory that the browser can use. The target removes it when the browser has stopped.
	Dir string
	// OwnDownloads leaves downloads where the browser's owner has them go, and copies them from there.
	OwnDownloads bool
	// ProxyStarted is when the proxy started that all of the browser's connections go through, if there is one.
	ProxyStarted time.Time
}

// Stage implements Files.
func (f LocalFiles) Stage(_ context.Context, copied staging.Copy, content io.Reader) (string, error) {
	return staging.Store(f.Dir, copied, content)
}

// Unstage implements Files.
func (f LocalFiles) Unstage(_ context.Context, holder staging.Holder) error {
	return staging.RemoveUploads(f.Dir, holder)
}

// DownloadDir implements Files.
func (f LocalFiles) DownloadDir() string {
	return filepath.Join(f.Dir, "downloads")
}

// Inventory implements Files.
func (f LocalFiles) Inventory(context.Context) (found staging.Inventory, err error) {
	if found.Holders = staging.Holders(f.Dir); !f.OwnDownloads {
		found.Downloads, err = staging.Downloads(f.DownloadDir())
	}
	for i, d := range found.Downloads {
		// The browser keeps the part of a file that it could resume, but only a person's click resumes it.
		if d.State == staging.Partial && d.Began.Before(f.ProxyStarted) && time.Since(f.ProxyStarted) > resumeTimeout {
			found.Downloads[i].State = staging.Cut
		}
	}
	return found, err
}

// Collect implements Files. A file is elsewhere in a person's own browser, or when another tool that attached to ours
// has changed where its downloads go.
func (f LocalFiles) Collect(_ context.Context, id, elsewhere string) (io.ReadCloser, error) {
	if f.OwnDownloads || elsewhere != "" {
		return os.Open(elsewhere)
	}
	return os.OpenInRoot(f.DownloadDir(), id)
}

// Discard implements Files.
func (f LocalFiles) Discard(_ context.Context, id string) error {
	return staging.RemoveDownload(f.DownloadDir(), id)
}
