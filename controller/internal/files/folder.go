// Package files confines each caller's uploads, downloads and pictures to folders of its own.
package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// The kinds of file. Each is a directory under the configured one.
const (
	uploads   = "uploads"
	downloads = "downloads"
	media     = "media"
)

var kinds = []string{uploads, downloads, media}

// Folder is one caller's view of the file directories. Its errors are *action.Error.
type Folder struct {
	base    string
	own     string // the caller's subfolder of each kind; empty for the operator
	call    string // set by Scratch
	maxSize int64
	// deliveries wait for the end of a scratch folder's call.
	deliveries []func(delivered bool)
	hidden     map[string][]Span
}

// For returns the caller's folder. It touches no file.
func For(settings config.Files, caller action.Caller) *Folder {
	folder := &Folder{base: settings.Dir, maxSize: int64(settings.MaxSize)}
	if !caller.Operator || caller.Sandboxed {
		// The hash keeps apart sessions whose names differ only in what a file name cannot hold.
		sum := sha256.Sum256([]byte(caller.Agent + "\x00" + caller.Session))
		folder.own = fmt.Sprintf("%.32s-%x", SafeName(caller.Session), sum[:10])
	}
	return folder
}

// MaxSize is the limit on one file, in bytes.
func (f *Folder) MaxSize() int64 { return f.maxSize }

func (f *Folder) dir(kind string) string { return filepath.Join(f.base, kind, f.own, f.call) }

// root opens the caller's directory of one kind, and makes it if it is missing.
func (f *Folder) root(kind string) (*os.Root, error) {
	err := stored.MakeDir(f.base)
	if err == nil {
		err = checkOwner(f.base)
	}
	if err == nil {
		err = stored.MakeDir(f.dir(kind))
	}
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(f.dir(kind))
	}
	if err != nil {
		return nil, action.Errorf(action.Failed, "cannot use the folder for %s: %w. Mend it, or set service.files.dir to another", kind, err)
	}
	return root, nil
}

// relative turns a path that is absolute, or relative to the kind's directory, into one that is local to it.
func (f *Folder) relative(kind, path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return filepath.Clean(path), filepath.IsLocal(path)
	}
	dir := f.dir(kind)
	// The directory may itself be behind a link, as /tmp is on macOS, and the caller may use either spelling.
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, spelling := range []string{dir, resolved} {
		if local, err := filepath.Rel(spelling, path); err == nil && filepath.IsLocal(local) {
			return local, true
		}
	}
	return "", false
}

// OpenUpload opens a file of the uploads folder. The file's Name is its absolute path.
func (f *Folder) OpenUpload(path string) (*os.File, error) {
	if strings.HasPrefix(path, "media://") {
		return nil, action.Errorf(action.Unsupported, "media:// is not offered; copy the file into %s and give its name", f.dir(uploads))
	}
	return f.open(uploads, path)
}

// OpenProduced opens a download, picture or PDF, by the path that a result gave or by its name among the downloads.
func (f *Folder) OpenProduced(path string) (*os.File, error) {
	if _, isMedia := f.relative(media, path); isMedia && filepath.IsAbs(path) {
		return f.open(media, path)
	}
	return f.open(downloads, path)
}

func (f *Folder) open(kind, path string) (*os.File, error) {
	root, err := f.root(kind)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	local, inside := f.relative(kind, path)
	if !inside {
		return nil, f.outside(kind, path)
	}
	// Opening a pipe would block, so look first.
	info, err := root.Stat(local)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, action.Errorf(action.NotFound, "there is no file %q in %s", local, f.dir(kind))
	case errors.Is(err, fs.ErrPermission):
		return nil, action.Errorf(action.Failed, "cannot read %q: %w", path, err)
	case err != nil:
		return nil, f.outside(kind, path)
	case !info.Mode().IsRegular():
		return nil, action.Errorf(action.InvalidRequest, "%q is not a regular file; name each file", path)
	case info.Size() > f.maxSize:
		return nil, f.TooLarge()
	}
	file, err := root.Open(local)
	if err != nil {
		return nil, action.Errorf(action.Failed, "cannot read %q: %w", path, err)
	}
	return file, nil
}

func (f *Folder) outside(kind, path string) error {
	return action.Errorf(action.InvalidRequest, "%.200q leads outside the %s folder; use a path inside %s", path, kind, f.dir(kind))
}

// TooLarge is the error for a file over [Folder.MaxSize].
func (f *Folder) TooLarge() error {
	return action.Errorf(action.TooLarge, "the file is over the limit of %d bytes; raise service.files.maxSize to allow it", f.maxSize)
}
