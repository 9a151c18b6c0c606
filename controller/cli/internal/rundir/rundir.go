// Package rundir holds what the service and its local clients share: the files and locks by which clients find the
// service, and the handshake by which they verify it.
package rundir

import (
	"context"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// Dir is a service's directory.
type Dir string

// The files in a [Dir].
const (
	RecordFile = "service.json"
	LogFile    = "service.log"
	CrashFile  = "service.stderr"
	SecretFile = "secret"
	TokensDir  = "tokens"
	// ControlCertificateFile has no private key, so that it can be given to clients.
	ControlCertificateFile = "control.crt"
	// RunLock is held while a service runs. The system releases it however the process ends.
	RunLock = "service.lock"
	// StartLock is held while a service starts, so that concurrent commands start only one.
	StartLock = "start.lock"
)

const (
	// DrainTimeout is how long running calls may continue after a request to stop.
	DrainTimeout = 20 * time.Second
	// StartTimeout leaves time for the previous service to drain.
	StartTimeout = DrainTimeout + 35*time.Second

	lockRetry = 5 * time.Millisecond
)

// Path is that of a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Lock waits for one of the locks until ctx ends.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := stored.MakeDir(string(d)); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(name))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// ServiceRunning reports whether a service holds the run lock. The caller must hold the start lock.
func (d Dir) ServiceRunning() (bool, error) {
	lock := flock.New(d.Path(RunLock))
	defer lock.Close()
	free, err := lock.TryLock()
	return !free, err
}

// RecordVersion is the version of the format of a [Record].
const RecordVersion = 1

// Record is the file that says where the running service listens. Only its user can read it.
type Record struct {
	Version int    `json:"version"`
	PID     int    `json:"pid"`
	Address string `json:"address"`
	TLS     bool   `json:"tls,omitempty"`
	// Key is an operator's credential that is valid until the process exits. Clients send it instead of the lasting secret.
	Key string `json:"key"`
}

// ReadRecord fails with [fs.ErrNotExist] if no service has written one.
func (d Dir) ReadRecord() (Record, error) {
	var r Record
	err := stored.ReadJSON(d.Path(RecordFile), RecordVersion, &r)
	if err == nil && r.Address == "" {
		err = fs.ErrNotExist
	}
	return r, err
}

// StartReport is the one line that a background service writes to the command that started it.
type StartReport struct {
	Error string `json:"error,omitempty"`
}
