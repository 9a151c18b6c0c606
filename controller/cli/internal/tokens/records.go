package tokens

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	// recordVersion 2 added caller.ownSandbox. A record of version 1 reads as one without it.
	recordVersion = 2

	issuedSuffix = ".json"
	// Revocations and session markers need only a file name, so they can be stored on a disk with no free block.
	revokedSuffix, sessionSuffix = ".revoked", ".session"

	// keptAfterExpiry allows for a clock that is set back, which would revive a revoked token whose record has gone.
	keptAfterExpiry = 7 * 24 * time.Hour
)

type record struct {
	Version int `json:"version"`
	Info
}

func decodeRecord(name string, data []byte) (Info, error) {
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return Info{}, fmt.Errorf("%s is damaged (%w); restore it, or move it aside", name, err)
	}
	if r.Version < 1 || r.Version > recordVersion {
		return Info{}, fmt.Errorf("%s has format version %d, and this release reads up to version %d; use the release that wrote it, or a later one", name, r.Version, recordVersion)
	}
	return r.Info, nil
}

// Records knows which tokens have been made and which revoked, under any secret. It never holds a token.
type Records struct {
	dir string
	// replicas is nil for a service whose records are only in dir.
	replicas *Replicas

	mu sync.Mutex
	// unsaved and unpublished hold the ids of revocations that are not yet on disk, and not yet in the engine.
	unsaved, unpublished map[string]bool
	// shared holds the replicas' records by name. It is nil until they have been read.
	shared map[string]string
	calls  map[*call]bool
}

// call is a running call or viewer, which is cancelled when its token is revoked.
type call struct {
	id     string
	cancel context.CancelFunc
}

// NewRecords returns the records in dir, and those of replicas unless that is nil. [Records.Keep] must run too.
func NewRecords(dir string, replicas *Replicas) *Records {
	return &Records{dir: dir, replicas: replicas, unsaved: map[string]bool{}, unpublished: map[string]bool{}, calls: map[*call]bool{}}
}

func (r *Records) path(name string) string { return filepath.Join(r.dir, name) }

func (r *Records) add(ctx context.Context, info Info) error {
	issued := record{recordVersion, info}
	if r.replicas == nil {
		return stored.WriteJSON(r.path(info.ID+issuedSuffix), issued)
	}
	text, err := json.Marshal(issued)
	if err != nil {
		return err
	}
	return r.publish(ctx, info.ID+issuedSuffix, string(text))
}

// issued describes the tokens that have been made, by id.
func (r *Records) issued() (map[string]Info, error) {
	r.mu.Lock()
	texts := map[string]string{}
	maps.Copy(texts, r.shared)
	r.mu.Unlock()
	for _, id := range r.idsOnDisk(issuedSuffix) {
		data, err := os.ReadFile(r.path(id + issuedSuffix))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		texts[r.path(id+issuedSuffix)] = string(data)
	}
	infos := map[string]Info{}
	for name, text := range texts {
		if strings.HasSuffix(name, issuedSuffix) {
			info, err := decodeRecord(name, []byte(text))
			if err != nil {
				return nil, err
			}
			infos[info.ID] = info
		}
	}
	return infos, nil
}

// idsOnDisk ignores a directory that cannot be read, because revoked then refuses every token.
func (r *Records) idsOnDisk(suffix string) (ids []string) {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), suffix); ok && tokenid.Valid(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// revoked fails closed: it is also true when the answer is unknown.
func (r *Records) revoked(id string) bool {
	r.mu.Lock()
	_, shared := r.shared[id+revokedSuffix]
	ended := shared || r.unsaved[id] || r.replicas != nil && r.shared == nil
	r.mu.Unlock()
	if ended {
		return true
	}
	_, err := os.Lstat(r.path(id + revokedSuffix))
	return !errors.Is(err, fs.ErrNotExist)
}

// Revocation says how far a revocation has been stored. It always takes effect in this process.
type Revocation struct {
	ID string
	// Unsaved is why a restart would undo it, and Unpublished why other replicas do not know of it. [Records.Run] keeps
	// retrying.
	Unsaved, Unpublished error
}

func (r *Records) revoke(ctx context.Context, id string) Revocation {
	r.mu.Lock()
	r.unsaved[id] = true
	if r.replicas != nil {
		r.unpublished[id] = true
	}
	r.cancelCallsLocked(func(other string) bool { return other == id })
	r.mu.Unlock()
	done := Revocation{ID: id, Unsaved: r.save(id)}
	if r.replicas != nil {
		if done.Unpublished = r.publishRevocation(ctx, id); done.Unpublished == nil {
			done.Unsaved = nil
		}
	}
	return done
}

func (r *Records) save(id string) error {
	// A rename needs no free inode. A token that another service issued has no record to rename.
	err := stored.Rename(r.path(id+issuedSuffix), r.path(id+revokedSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		err = r.touch(id + revokedSuffix)
	}
	if err != nil {
		return err
	}
	if dir, err := os.Open(r.dir); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close()) // Against a power cut. Windows cannot sync a directory.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unsaved, id)
	return nil
}

func (r *Records) touch(name string) error {
	if err := stored.MakeDir(r.dir); err != nil {
		return err
	}
	file, err := os.OpenFile(r.path(name), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// UntilRevoked returns a context that is cancelled when the token with this id is revoked. Without a valid id it returns
// ctx.
func (r *Records) UntilRevoked(ctx context.Context, id string) (context.Context, context.CancelFunc) {
	if !tokenid.Valid(id) {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &call{id, cancel}
	r.mu.Lock()
	r.calls[c] = true
	r.mu.Unlock()
	if r.revoked(id) { // It may have been revoked since it was verified, which for a slow request is long ago.
		cancel()
	}
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, c)
	}
}

func (r *Records) cancelCallsLocked(revoked func(id string) bool) {
	for c := range r.calls {
		if revoked(c.id) {
			c.cancel()
		}
	}
}

func ownSandboxMarker(session string) string {
	sum := sha256.Sum256([]byte(session))
	return fmt.Sprintf("%x%s", sum[:16], sessionSuffix)
}

// MarkOwnSandbox notes that a token has given this session a sandbox of its own. That outlasts the token, as the
// sandbox's logins do.
func (r *Records) MarkOwnSandbox(ctx context.Context, session string) error {
	if r.replicas != nil {
		return r.publish(ctx, ownSandboxMarker(session), "")
	}
	return r.touch(ownSandboxMarker(session))
}

// HasOwnSandbox reports whether [Records.MarkOwnSandbox] was ever called for session.
func (r *Records) HasOwnSandbox(session string) bool {
	r.mu.Lock()
	_, shared := r.shared[ownSandboxMarker(session)]
	r.mu.Unlock()
	_, err := os.Lstat(r.path(ownSandboxMarker(session)))
	return shared || err == nil
}

func longExpired(data []byte, now time.Time) bool {
	info, err := decodeRecord("", data)
	return err == nil && !info.ExpiresAt.IsZero() && now.Sub(info.ExpiresAt) > keptAfterExpiry
}

// prune removes the records of tokens that expired long ago. Failures are retried on the next run.
func (r *Records) prune(ctx context.Context, now time.Time) {
	for _, suffix := range []string{issuedSuffix, revokedSuffix} {
		for _, id := range r.idsOnDisk(suffix) {
			if data, _ := os.ReadFile(r.path(id + suffix)); longExpired(data, now) {
				_ = os.Remove(r.path(id + suffix))
			}
		}
	}
	r.mu.Lock()
	shared := maps.Clone(r.shared)
	r.mu.Unlock()
	for name, text := range shared {
		if id, ok := strings.CutSuffix(name, issuedSuffix); ok && longExpired([]byte(text), now) && r.unpublish(ctx, id+revokedSuffix) == nil {
			_ = os.Remove(r.path(id + revokedSuffix))
			_ = r.unpublish(ctx, name)
		}
	}
}
