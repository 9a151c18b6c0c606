//go:build linux

package entrypoint

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

const (
	// spareBytes stay free for Chromium, whose shared memory is on /tmp too.
	spareBytes    = 32 << 20
	maxNameLength = 255
)

// fileStore holds the files that cross the container's edge.
type fileStore struct {
	uploadDir, downloadDir string
	downloads              *downloadTracker
}

func newFileStore(dir string) *fileStore {
	dir = filepath.Join(dir, "sandbox-browser-files")
	downloads := filepath.Join(dir, "downloads")
	return &fileStore{uploadDir: filepath.Join(dir, "uploads"), downloadDir: downloads, downloads: &downloadTracker{dir: downloads, known: map[string]*staging.Download{}}}
}

// reset makes the store's directories, without the last start's files.
func (f *fileStore) reset() error {
	return errors.Join(os.RemoveAll(f.uploadDir), os.RemoveAll(f.downloadDir), makeWritable(f.uploadDir, f.downloadDir))
}

func checkName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxNameLength || strings.ContainsAny(name, "/\x00") {
		return adminserver.Errorf(admin.CodeInvalid, "%.80q is not a file's name: give 1 to %d bytes, with no slash", name, maxNameLength)
	}
	return nil
}

func checkSize(size int64) error {
	if size > admin.MaxFileSize {
		return adminserver.Errorf(admin.CodeTooLarge, "the file has %d bytes, and at most %d MiB can cross a sandbox's edge", size, admin.MaxFileSize>>20)
	}
	return nil
}

// upload stores exactly the size that copied gives. A failure leaves nothing.
func (f *fileStore) upload(copied staging.Copy, content io.Reader) (admin.File, error) {
	size := copied.Size
	if size < 0 {
		return admin.File{}, adminserver.Errorf(admin.CodeInvalid, "an upload needs a Content-Length")
	}
	for part := range strings.SplitSeq(copied.Name, "/") {
		if err := errors.Join(checkName(part), checkSize(size)); err != nil {
			return admin.File{}, err
		}
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(f.uploadDir, &disk); err != nil {
		return admin.File{}, err
	}
	// A tmpfs with no limit reports no blocks at all.
	if free := int64(disk.Bavail) * disk.Bsize; disk.Blocks > 0 && size > free-spareBytes {
		return admin.File{}, f.diskFull(size)
	}
	hash := sha256.New()
	path, err := staging.Store(f.uploadDir, copied, io.TeeReader(content, hash))
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return admin.File{}, f.diskFull(size)
	case errors.Is(err, staging.ErrBadName):
		return admin.File{}, adminserver.Errorf(admin.CodeInvalid, "%v", err)
	case err != nil:
		return admin.File{}, fmt.Errorf("store the upload: %w", err)
	}
	return admin.File{Path: path, Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, nil
}

func (f *fileStore) diskFull(size int64) error {
	return adminserver.Errorf(admin.CodeDiskFull, "the sandbox's disk is full: %s has no room for %d bytes. Close the tabs that have had uploads, or stop the sandbox, to empty it, or give it more room", f.uploadDir, size)
}

func (f *fileStore) inventory() (staging.Inventory, error) {
	downloads, err := f.downloads.list()
	return staging.Inventory{Downloads: downloads, Holders: staging.Holders(f.uploadDir)}, err
}

func (f *fileStore) openDownload(name string) (*os.File, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, opening a named pipe would never return.
	file, err := os.OpenFile(filepath.Join(f.downloadDir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, adminserver.Errorf(admin.CodeNotFound, "the sandbox has no download named %q: %v", name, errors.Unwrap(err))
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || isInProc(file)) {
		err = adminserver.Errorf(admin.CodeNotFound, "the download %q is not a plain file", name)
	} else if err == nil {
		err = checkSize(info.Size())
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// isInProc finds a file to which Chromium has led us by putting a link in the place of its folder. /proc holds all that
// we can read and it cannot.
func isInProc(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type == unix.PROC_SUPER_MAGIC
}

// discardDownload also removes what an unfinished download of that name left.
func (f *fileStore) discardDownload(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return f.downloads.discard(name)
}
