//go:build unix

package stored

import "os"

// MakeDir makes a directory and any missing above it, for this user alone.
func MakeDir(path string) error { return os.MkdirAll(path, 0o700) }

// create opens a file with these flags, and makes it for this user alone if it is missing.
func create(path string, flags int) (*os.File, error) {
	return os.OpenFile(path, flags|os.O_CREATE, 0o600)
}

// Open opens a file for reading. It may be renamed meanwhile.
func Open(path string) (*os.File, error) { return os.Open(path) }

// Rename moves a file or a directory that other programs may be reading.
func Rename(from, to string) error { return os.Rename(from, to) }
