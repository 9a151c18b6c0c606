package controller

import (
	"context"
	"io"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
)

// SaveUpload puts a file in the caller's uploads folder, and returns the path to give to [action.Upload].
func (c *Controller) SaveUpload(_ context.Context, caller action.Caller, name string, content io.Reader) (string, error) {
	folder, err := c.folderOf(caller)
	if err != nil {
		return "", err
	}
	saved, err := folder.SaveUpload(name, content)
	return saved.Path, err
}

// OpenFile opens a download, screenshot or PDF by the path that a result gave, if it is the caller's own.
func (c *Controller) OpenFile(_ context.Context, caller action.Caller, path string) (io.ReadCloser, error) {
	folder, err := c.folderOf(caller)
	if err != nil {
		return nil, err
	}
	file, err := folder.OpenProduced(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (c *Controller) folderOf(caller action.Caller) (*files.Folder, error) {
	settings, rights, err := c.rightsNow(caller)
	if err != nil {
		return nil, err
	}
	return files.For(settings.Service.Files, rights.caller), nil
}
