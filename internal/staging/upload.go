package staging

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Copy describes the copy of one file of an upload.
type Copy struct {
	Holder Holder
	// Name is that of the file, or its path with slashes from the name of a folder that is uploaded.
	Name     string
	Size     int64
	Modified time.Time
	// Into is the path that was returned for an earlier file of the same folder.
	Into string
}

// ErrBadName refuses a name or an Into that leads out of the copy's own directory.
var ErrBadName = errors.New("not the name of a file, or its path in a folder")

// Store writes a copy under parent, in a directory of its own so that it keeps its name. It returns the path of the
// file or of its folder. A failure leaves nothing of either.
func Store(parent string, c Copy, content io.Reader) (string, error) {
	local, err := filepath.Localize(c.Name)
	own := filepath.Base(filepath.Dir(c.Into))
	if err != nil || local == "." || c.Into != "" && !uploadDir.MatchString(own) {
		return "", fmt.Errorf("%.80q is %w", c.Name, ErrBadName)
	}
	dir := filepath.Join(parent, own)
	if c.Into == "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", err
		}
		if dir, err = NewUploadDir(parent, c.Holder); err != nil {
			return "", err
		}
	}
	if err := write(filepath.Join(dir, local), c, content); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	top, _, _ := strings.Cut(c.Name, "/")
	if c.Into == "" {
		TrimUploads(parent, filepath.Join(dir, top))
	}
	return filepath.Join(dir, top), nil
}

func write(path string, c Copy, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, c.Size)
	return errors.Join(err, file.Close(), os.Chtimes(path, time.Time{}, c.Modified))
}
