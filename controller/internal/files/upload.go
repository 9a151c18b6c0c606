package files

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// MaxUploadFiles bounds the files of one upload, those in its folders included.
	MaxUploadFiles = 1000
	maxFolderDepth = 32
)

// Upload is one file of an upload.
type Upload struct {
	// Index is that of the path which names the file or its folder.
	Index int
	// Path is for OpenUpload. Name is what the page sees: a.txt, or album/a.txt in a folder.
	Path, Name string
}

// ListUploads lists the files that paths name, and those in the folders that they name.
func (f *Folder) ListUploads(paths []string) ([]Upload, error) {
	root, err := f.root(uploads)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var listed []Upload
	for i, given := range paths {
		local, _ := f.relative(uploads, given)
		if info, err := root.Stat(local); err != nil || !info.IsDir() || local == "." {
			listed = append(listed, Upload{i, given, filepath.Base(given)}) // Opening it tells what is wrong with it.
			continue
		}
		top, before, entries := filepath.ToSlash(local), len(listed), 0
		err := fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
			inside := strings.TrimPrefix(name, top)
			switch entries++; {
			case err != nil:
				return action.Errorf(action.Failed, "cannot read %q: %w", given, err)
			case strings.Count(inside, "/") > maxFolderDepth || entries > 10*MaxUploadFiles || !entry.IsDir() && len(listed) >= MaxUploadFiles:
				return action.Errorf(action.TooLarge, "an upload holds at most %d files, %d folders deep; upload %q in parts, or as an archive", MaxUploadFiles, maxFolderDepth, given)
			case !entry.IsDir():
				listed = append(listed, Upload{i, filepath.FromSlash(name), path.Base(top) + inside})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(listed) == before {
			return nil, action.Errorf(action.InvalidRequest, "the folder %q holds no file", given)
		}
	}
	return listed, nil
}

// Dated is content that [Folder.SaveUpload] stores with its time of modification.
type Dated struct {
	io.Reader
	Modified time.Time
}

// SaveUpload stores a file that a caller on another machine sent. A plain relative name keeps its folders.
func (f *Folder) SaveUpload(name string, content io.Reader) (Saved, error) {
	local, err := filepath.Localize(name)
	if err != nil || !strings.Contains(name, "/") || strings.HasPrefix(name, ".") || strings.Count(name, "/") > maxFolderDepth+1 {
		local = SafeName(name)
	}
	saved, err := f.save(uploads, local, content, nil)
	if dated, ok := content.(Dated); ok && err == nil {
		if err := os.Chtimes(saved.Path, time.Time{}, dated.Modified); err != nil {
			return Saved{}, f.saveError(uploads, err)
		}
	}
	return saved, err
}
