package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// busyTimeout is how long another program, such as a virus scanner, may keep a file from us.
	busyTimeout = 2 * time.Second
	busyRetry   = 10 * time.Millisecond

	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
)

// private admits only this user and the system, whatever the directory above allows. Windows ignores a file's mode.
var private = sync.OnceValues(func() (*windows.SecurityAttributes, error) {
	self, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	list, err := windows.SecurityDescriptorFromString(fmt.Sprintf("D:P(A;OICI;FA;;;%s)(A;OICI;FA;;;SY)", self.User.Sid))
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: list}, err
})

// systemPath is a path in the form that the system's calls take at any length.
func systemPath(path string) (*uint16, error) {
	const longestPlain = 247
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	switch {
	case len(path) <= longestPlain || path[:4] == `\\?\`:
	case path[:2] == `\\`:
		path = `\\?\UNC` + path[1:]
	default:
		path = `\\?\` + path
	}
	return windows.UTF16PtrFromString(path)
}

// MakeDir makes a directory and any missing above it, for this user alone.
func MakeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return os.MkdirAll(path, 0) // It makes nothing, and says what is in the way.
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	name, nameErr := systemPath(path)
	security, err := private()
	if err = errors.Join(nameErr, err); err == nil {
		err = windows.CreateDirectory(name, security)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

// create opens a file with these flags, and makes it for this user alone if it is missing.
func create(path string, flags int) (*os.File, error) {
	security, err := private()
	if err != nil {
		return nil, err
	}
	if made, err := openShared(path, windows.GENERIC_WRITE, windows.CREATE_NEW, security); err == nil {
		made.Close()
	} else if flags&os.O_EXCL != 0 || !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenFile(path, flags&^os.O_EXCL, 0)
}

// Open opens a file for reading. It may be renamed meanwhile, which [os.Open] forbids.
func Open(path string) (file *os.File, err error) {
	err = whileBusy(func() error {
		file, err = openShared(path, windows.GENERIC_READ, windows.OPEN_EXISTING, nil)
		return err
	})
	return file, err
}

func openShared(path string, access, disposition uint32, security *windows.SecurityAttributes) (*os.File, error) {
	var handle windows.Handle
	name, err := systemPath(path)
	if err == nil {
		handle, err = windows.CreateFile(name, access, shareAll, security, disposition, windows.FILE_ATTRIBUTE_NORMAL, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// Rename moves a file or a directory that other programs may be reading. Windows refuses until they have finished.
func Rename(from, to string) error { return whileBusy(func() error { return os.Rename(from, to) }) }

func whileBusy(try func() error) error {
	for limit := time.Now().Add(busyTimeout); ; time.Sleep(busyRetry) {
		err := try()
		if busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED); !busy || time.Now().After(limit) {
			return err
		}
	}
}
