package config

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed starter.json5
var starter []byte

// Init writes a short commented settings file and returns its path. That is
// sandbox-browser.json5, or o.Path if it names a new file other than
// openclaw.json. It overwrites nothing: its error then wraps [fs.ErrExist].
func Init(o Options) (string, error) {
	p, err := locate(o)
	if err != nil {
		return "", err
	}
	path := p.own
	if _, err := os.Lstat(p.main); err != nil && o.Path != "" && filepath.Base(p.main) != openClawFile {
		path = p.main
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s: %w; edit it, or move it away to start again", path, fs.ErrExist)
	}
	if err != nil {
		return "", err
	}
	_, err = f.Write(starter)
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}
