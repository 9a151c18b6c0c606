package stored

import (
	"os"
	"path/filepath"
	"sync"
)

// Log is a file that grows to a limit, and then becomes PATH.1 in place of the previous one. Each Write stays whole.
type Log struct {
	path    string
	maxSize int64

	mu   sync.Mutex
	file *os.File
	size int64
	// stream is set for a pipe or a device, such as a container's /dev/stdout, which is never rotated.
	stream bool
}

// NewLog opens nothing until the first Write.
func NewLog(path string, maxSize int64) *Log { return &Log{path: path, maxSize: maxSize} }

func (l *Log) Write(entry []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.open(); err != nil {
		return 0, err
	}
	if !l.stream && l.size > 0 && l.size+int64(len(entry)) > l.maxSize {
		_ = l.release()
		// Windows renames no file that an editor or a pager has open. The log then grows on, to twice its limit.
		if err := os.Rename(l.path, l.path+".1"); err != nil && !os.IsNotExist(err) && l.size/2 > l.maxSize {
			return 0, err
		}
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	if n, err := l.file.Write(entry); err != nil {
		_ = l.file.Truncate(l.size) // Half a line would spoil the next one too.
		return n, err
	}
	l.size += int64(len(entry))
	return len(entry), nil
}

func (l *Log) open() error {
	if l.file != nil {
		return nil
	}
	if err := MakeDir(filepath.Dir(l.path)); err != nil {
		return err
	}
	file, err := create(l.path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return err
	}
	l.file, l.size, l.stream = file, info.Size(), !info.Mode().IsRegular()
	return nil
}

func (l *Log) release() error {
	if l.file == nil {
		return nil
	}
	file := l.file
	l.file = nil
	return file.Close()
}

// Close closes the file. A later Write opens it again.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.release()
}
