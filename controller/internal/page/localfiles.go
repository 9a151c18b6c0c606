package page

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// LocalFiles is Files for a browser on this machine.
type LocalFiles struct {
	// Dir is a directory that the browser can use. The target removes it when the browser has stopped.
	Dir string
	// OwnDownloads leaves downloads where the browser's owner has them go, and copies them from there.
	OwnDownloads bool
}

// Stage implements Files.
func (f LocalFiles) Stage(_ context.Context, name string, _ int64, content io.Reader) (string, error) {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(f.Dir, "upload-")
	if err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, filepath.Base(name)))
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return file.Name(), nil
}

// DownloadDir implements Files.
func (f LocalFiles) DownloadDir() string {
	if f.OwnDownloads {
		return ""
	}
	return filepath.Join(f.Dir, "downloads")
}

// Collect implements Files.
func (f LocalFiles) Collect(_ context.Context, id string) (io.ReadCloser, error) {
	if f.OwnDownloads {
		return os.Open(id)
	}
	return os.OpenInRoot(f.DownloadDir(), id)
}

// Discard implements Files.
func (f LocalFiles) Discard(_ context.Context, id string) error {
	if f.OwnDownloads {
		return nil
	}
	return os.Remove(filepath.Join(f.DownloadDir(), filepath.Base(id)))
}
