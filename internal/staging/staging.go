// Package staging lays out the files that wait beside a browser, on the host and in a sandbox alike: the copies of
// uploads that pages may still read, and the downloads that nobody has collected.
package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Inventory is what waits beside a browser.
type Inventory struct {
	Downloads []Download `json:"downloads"`
	// Holders are those of the copies of uploads.
	Holders []Holder `json:"holders"`
}

// State is how far a download has come.
type State string

// The states. Partial is all that a file can tell: the browser may or may not be writing it still. Cut is a
// partial file whose connection is known to have ended.
const (
	Underway State = "underway"
	Partial  State = "partial"
	Cut      State = "cut"
	Done     State = "done"
	Failed   State = "failed"
)

// Download is what the browser's machine knows of one. Frame, URL and Name are empty unless it saw the start.
type Download struct {
	ID       string `json:"id"`
	State    State  `json:"state"`
	Received int64  `json:"received"`
	// Began is the time of the last write, if only the file tells.
	Began time.Time `json:"began"`
	Frame string    `json:"frame,omitempty"`
	URL   string    `json:"url,omitempty"`
	Name  string    `json:"name,omitempty"`
	// Shown lists the tabs, the last one shown first, if a person had control when it began.
	Shown []string `json:"shown,omitempty"`
}

// TooManyID is that of a failed download which stands for all that a sandbox stopped, having too many uncollected.
const TooManyID = "too-many"

const partialSuffix = ".crdownload"

var downloadID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Downloads lists the files that the browser has named by their ids.
func Downloads(dir string) ([]Download, error) {
	found := map[string]Download{}
	// One listing can miss a file that is renamed meanwhile, and the browser renames each only once.
	for range 2 {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			id, partial := strings.CutSuffix(entry.Name(), partialSuffix)
			info, err := entry.Info()
			if err != nil || !info.Mode().IsRegular() || !downloadID.MatchString(id) {
				continue
			}
			download := Download{ID: id, State: Done, Received: info.Size(), Began: info.ModTime()}
			if partial {
				download.State = Partial
			}
			found[id] = download
		}
	}
	return slices.SortedFunc(maps.Values(found), func(x, y Download) int { return x.Began.Compare(y.Began) }), nil
}

// RemoveDownload also removes what an unfinished download left. It is no error if there is neither.
func RemoveDownload(dir, id string) error {
	path := filepath.Join(dir, filepath.Base(id))
	_ = os.Remove(path + partialSuffix)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Holder names the tabs whose pages may read an upload. It is part of the name of the copy's directory, so the copy
// needs no other record.
type Holder string

// HeldBy names tabs by their ids.
func HeldBy(tabs ...string) Holder { return Holder(strings.Join(tabs, "_")) }

// Tabs undoes HeldBy.
func (h Holder) Tabs() []string { return strings.Split(string(h), "_") }

var (
	holderForm = regexp.MustCompile(`^\w*$`)
	uploadDir  = regexp.MustCompile(`^upload-(?:(\w*)-)?\d+$`)
)

// NewUploadDir makes a directory for one copy, in which it can keep its own name.
func NewUploadDir(dir string, holder Holder) (string, error) {
	if len(holder) > 200 || !holderForm.MatchString(string(holder)) {
		return "", fmt.Errorf("%.80q does not name tabs", holder)
	}
	return os.MkdirTemp(dir, "upload-"+string(holder)+"-")
}

func uploadDirs(dir string) map[Holder][]string {
	dirs := map[Holder][]string{}
	entries, _ := os.ReadDir(dir) // It is made by the first upload.
	for _, entry := range entries {
		if parts := uploadDir.FindStringSubmatch(entry.Name()); parts != nil {
			dirs[Holder(parts[1])] = append(dirs[Holder(parts[1])], filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

// Holders lists those that have copies in dir.
func Holders(dir string) []Holder { return slices.Collect(maps.Keys(uploadDirs(dir))) }

// RemoveUploads removes a holder's copies.
func RemoveUploads(dir string, holder Holder) (err error) {
	for _, path := range uploadDirs(dir)[holder] {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// A tab can stay open for good, so the oldest copies also go when newer ones pass one of these limits.
const (
	MaxUploads     = 1024
	maxUploadBytes = 4 << 30
)

// TrimUploads holds the copies to the limits, and never removes the newest, which is at the path given.
func TrimUploads(dir, newest string) {
	type upload struct {
		dir  string
		made time.Time
		size int64
	}
	var older []upload
	var total int64
	for _, dirs := range uploadDirs(dir) {
		for _, path := range dirs {
			each := upload{dir: path}
			// A file has the time of its original, so its directory tells when it was copied.
			_ = filepath.Walk(path, func(name string, info fs.FileInfo, err error) error {
				if err == nil && name == path {
					each.made = info.ModTime()
				} else if err == nil && !info.IsDir() {
					each.size += info.Size()
				}
				return err
			})
			if total += each.size; path != filepath.Dir(newest) {
				older = append(older, each)
			}
		}
	}
	slices.SortFunc(older, func(x, y upload) int { return x.made.Compare(y.made) })
	for ; len(older) >= MaxUploads || len(older) > 0 && total > maxUploadBytes; older = older[1:] {
		total -= older[0].size
		_ = os.RemoveAll(older[0].dir)
	}
}
