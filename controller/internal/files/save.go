package files

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// partialPrefix hides a file until it is whole.
	partialPrefix = ".partial-"
	// numberedTries is how many names of the form "a (2).txt" are tried before a random one.
	numberedTries = 100
)

// Saved is a whole file, on this machine.
type Saved struct {
	Path   string
	Size   int64
	SHA256 string
}

// CheckDownloadPath refuses a path that SaveDownload would refuse, so that nothing is clicked in vain.
func (f *Folder) CheckDownloadPath(path string) error {
	_, err := f.downloadName(path, "")
	return err
}

func (f *Folder) downloadName(path, suggested string) (string, error) {
	if path == "" {
		return SafeName(suggested), nil
	}
	local, inside := f.relative(downloads, path)
	if !inside || local == "." {
		return "", f.outside(downloads, path)
	}
	return filepath.Join(filepath.Dir(local), SafeName(local)), nil
}

// SaveDownload stores content under the path that the caller asked for or, if that is empty, the name that the page
// suggested. Like every Save, it replaces no file and leaves none that is partial.
func (f *Folder) SaveDownload(path, suggested string, content io.Reader) (Saved, error) {
	return f.SaveHiding(path, suggested, content, nil)
}

// SaveHiding is SaveDownload for a file in which [Folder.ReadText] must hide what find, if there is one, finds.
func (f *Folder) SaveHiding(path, suggested string, content io.Reader, find Finder) (Saved, error) {
	name, err := f.downloadName(path, suggested)
	if err != nil {
		return Saved{}, err
	}
	return f.save(downloads, name, content, find)
}

// SaveMedia stores a picture, a PDF or a response's body under a new name. The extension has no dot.
func (f *Folder) SaveMedia(extension string, content io.Reader) (Saved, error) {
	name := time.Now().UTC().Format("20060102-150405.000-") + strings.ToLower(rand.Text()[:6]) + "." + extension
	saved, err := f.save(media, SafeName(name), content, nil)
	if err == nil && f.call == "" && trimIsDue(f.dir(media), saved.Size) {
		trimMedia(f.dir(media))
	}
	return saved, err
}

func (f *Folder) save(kind, name string, content io.Reader, find Finder) (Saved, error) {
	root, err := f.root(kind)
	if err != nil {
		return Saved{}, err
	}
	defer root.Close()
	partial := partialPrefix + rand.Text()
	saved, err := f.write(root, partial, content)
	if err == nil {
		err = root.MkdirAll(filepath.Dir(name), 0o700)
	}
	if err == nil {
		err = f.hide(root, partial, filepath.Dir(name), saved, find)
	}
	if err == nil {
		name, err = publish(root, partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
		return Saved{}, f.saveError(kind, err)
	}
	saved.Path = filepath.Join(f.dir(kind), name)
	return saved, nil
}

func (f *Folder) write(root *os.Root, name string, content io.Reader) (Saved, error) {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Saved{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(content, f.maxSize+1))
	if err = errors.Join(err, file.Close()); err == nil && size > f.maxSize {
		err = f.TooLarge()
	}
	return Saved{Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// publish moves a whole file to the first free form of name. Creating the name first wins it from other writers.
func publish(root *os.Root, partial, name string) (string, error) {
	stem, extension := splitExtension(name)
	for try := 2; ; try++ {
		claim, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		switch {
		case err == nil:
			if err = errors.Join(claim.Close(), root.Rename(partial, name)); err != nil {
				_ = root.Remove(name)
			}
			return name, err
		case !errors.Is(err, fs.ErrExist):
			return "", err
		case try <= numberedTries:
			name = fmt.Sprintf("%s (%d)%s", stem, try, extension)
		default:
			name = fmt.Sprintf("%s (%s)%s", stem, rand.Text()[:8], extension)
		}
	}
}

func (f *Folder) saveError(kind string, err error) error {
	if slices.ContainsFunc(diskFull, func(full error) bool { return errors.Is(err, full) }) {
		return action.Errorf(action.Exhausted, "the disk that holds %s is full, and the file was not kept; free some space, or set service.files.dir", f.dir(kind))
	}
	if _, described := errors.AsType[*action.Error](err); described {
		return err
	}
	return action.AsError(fmt.Errorf("the file was not kept: %w", err))
}
