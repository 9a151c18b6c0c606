package containerd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

var errLocked = errors.New("the name is locked")

// lock holds a name against every process on this machine, until unlock or the death of its holder.
func (d *daemon) lock(ctx context.Context, name string) (unlock func(), err error) {
	type outcome struct {
		unlock func()
		err    error
	}
	done := make(chan outcome)
	go func() {
		defer contain.Panic()
		unlock, err := d.flock(name, unix.LOCK_EX)
		select {
		case done <- outcome{unlock, err}:
		case <-ctx.Done():
			if err == nil {
				unlock()
			}
		}
	}()
	select {
	case got := <-done:
		return got.unlock, got.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// tryLock is lock, but returns errLocked where that would wait.
func (d *daemon) tryLock(name string) (unlock func(), err error) {
	return d.flock(name, unix.LOCK_EX|unix.LOCK_NB)
}

func (d *daemon) flock(name string, how int) (unlock func(), err error) {
	path := filepath.Join(d.settings.StateDir, "locks", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("%w; run as root, or set sandbox.browser.containerd.stateDir", err)
	}
	for {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return nil, err
		}
		if err := unix.Flock(int(file.Fd()), how); err != nil {
			file.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return nil, errLocked
			}
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		// Each holder removes the file, so one that waited may now hold a file that is no longer the lock.
		held, heldErr := file.Stat()
		if current, err := os.Stat(path); heldErr == nil && err == nil && os.SameFile(held, current) {
			return func() {
				os.Remove(path)
				file.Close()
			}, nil
		}
		file.Close()
	}
}

func (d *daemon) containerLock(name string) string {
	return d.settings.Namespace + ".container." + name
}
func (d *daemon) volumeLock(name string) string { return d.settings.Namespace + ".volume." + name }
