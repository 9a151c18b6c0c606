package host

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// storeVersion is the version of the registry's and the records' format.
const storeVersion = 1

// pollInterval paces the waits that have no portable event: for a file lock, and for the end of a process that is
// not our child.
const pollInterval = 10 * time.Millisecond

// lockFile takes the lock that guards a stored file against other goroutines and processes.
func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	if err := stored.MakeDir(filepath.Dir(path)); err != nil {
		return nil, unwritable(err)
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, pollInterval); ctx.Err() != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("gave up waiting for another start or stop to end: %w", ctx.Err())
	} else if err != nil {
		return nil, unwritable(err)
	}
	return func() { _ = lock.Close() }, nil
}

func unwritable(err error) error {
	return fmt.Errorf("cannot write to the state directory (%w); mend its owner and mode, or set OPENCLAW_STATE_DIR to another", err)
}
