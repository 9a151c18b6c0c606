// Package revocation keeps one current CRLSet for all the browsers that a controller launches.
package revocation

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	// checkInterval is Chromium's own.
	checkInterval = 5 * time.Hour
	retryInterval = 10 * time.Minute
	// A start that has no list newer than staleAfter lets a check run for startWait, unless the last one hung.
	staleAfter = 24 * time.Hour
	startWait  = 2 * time.Second

	storeVersion = 1
)

// record is crlset.json. It is a cache: if it cannot be read or verified, the list is fetched again.
type record struct {
	Version int `json:"version"`
	// Package is as it was signed.
	Package   []byte    `json:"package,omitempty"`
	CurrentAt time.Time `json:"currentAt,omitzero"`
	// Failure is that of the last check.
	Failure string `json:"failure,omitempty"`
	// Hung means that it took longer to fail than a start would wait.
	Hung bool `json:"hung,omitempty"`
}

// Updater contacts nobody until a browser is launched, adopted or checked by the doctor. It is safe for concurrent use.
type Updater struct {
	source crlset.Source
	path   string
	log    *slog.Logger

	life     context.Context
	end      context.CancelFunc
	checking sync.WaitGroup
	load     func()

	mu     sync.Mutex
	record record
	set    crlset.Set
	// egress is that of the browser that asked last, under the settings of the moment.
	egress func() crlset.Egress
	// checked is closed when the check under way has ended, and nil between checks.
	checked   chan struct{}
	lastCheck time.Time
	timer     *time.Timer
	// changed is closed and replaced when there is a new list.
	changed chan struct{}
}

// New keeps the list in dataDir.
func New(source crlset.Source, dataDir string, log *slog.Logger) *Updater {
	u := &Updater{source: source, path: filepath.Join(dataDir, "crlset.json"), log: log, changed: make(chan struct{})}
	u.life, u.end = context.WithCancel(context.Background())
	u.load = sync.OnceFunc(func() {
		if !source.IsOff() && stored.ReadJSON(u.path, storeVersion, &u.record) == nil {
			u.set, _ = source.Unpack(u.record.Package, u.record.CurrentAt) // One that fails is no list.
		}
	})
	return u
}

// KeepCurrent has the list checked in the background, now if it is due and from then on, through a browser's egress.
func (u *Updater) KeepCurrent(egress func() crlset.Egress) {
	u.load()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.egress = egress
	u.scheduleLocked()
}

func (u *Updater) scheduleLocked() {
	if u.timer != nil {
		u.timer.Stop()
	}
	if u.source.IsOff() || u.life.Err() != nil || u.checked != nil {
		return
	}
	// A time to come was written by a wrong clock, and must not put checks off.
	age := time.Since(u.set.CurrentAt)
	if age < 0 {
		age = checkInterval
	}
	wait := max(checkInterval-age, retryInterval-time.Since(u.lastCheck))
	if wait <= 0 {
		u.checkLocked()
		return
	}
	// Timers stand still while a laptop sleeps, so this one looks at the clock now and then.
	u.timer = time.AfterFunc(min(wait, retryInterval), func() {
		defer contain.Panic()
		u.mu.Lock()
		defer u.mu.Unlock()
		u.scheduleLocked()
	})
}

func (u *Updater) checkLocked() {
	if u.source.IsOff() || u.life.Err() != nil || u.checked != nil {
		return
	}
	u.checked, u.lastCheck = make(chan struct{}), time.Now()
	egress, have, next, began := u.egress, u.set, u.record, u.lastCheck
	u.checking.Go(func() {
		defer contain.Panic(func(error) { u.finish(have, next) })
		set, crx, err := u.source.Fetch(u.life, egress(), have)
		next.Version, next.Failure, next.Hung = storeVersion, "", err != nil && time.Since(began) >= startWait
		if err != nil {
			set, next.Failure = have, err.Error()
		} else if next.CurrentAt = set.CurrentAt; crx != nil {
			next.Package = crx
			u.log.Info("fetched the list of revoked certificates", "sequence", set.Sequence)
		}
		if err != nil && u.life.Err() == nil {
			u.log.Warn("cannot update the list of revoked certificates", "error", err)
		}
		if err := stored.WriteJSON(u.path, next); err != nil {
			u.log.Warn("cannot store the list of revoked certificates", "error", err)
		}
		u.finish(set, next)
	})
}

func (u *Updater) finish(set crlset.Set, r record) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if set.Sequence != u.set.Sequence {
		close(u.changed)
		u.changed = make(chan struct{})
	}
	close(u.checked)
	u.set, u.record, u.checked = set, r, nil
	u.scheduleLocked()
}

// Newest returns the list at hand, which may be none, and a channel that is closed when there is a newer one.
func (u *Updater) Newest() (crlset.Set, <-chan struct{}) {
	u.load()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.set, u.changed
}

// Outdates reports whether a browser with this list should be restarted for the newest.
func (u *Updater) Outdates(has crlset.Edition) bool {
	newest, _ := u.Newest()
	return has.Sequence < newest.Sequence && time.Since(has.CurrentAt) > staleAfter
}

// ForStart returns the list for a browser that is starting, which may be none. Call KeepCurrent first, as early as can be.
// A browser keeps its list, so a first one is worth a short wait.
func (u *Updater) ForStart(ctx context.Context) crlset.Set {
	u.load()
	u.mu.Lock()
	worthWaiting := time.Since(u.set.CurrentAt) > staleAfter && !u.record.Hung
	checked, deadline := u.checked, u.lastCheck.Add(startWait)
	u.mu.Unlock()
	if worthWaiting {
		await(ctx, checked, deadline)
	}
	set, _ := u.Newest()
	if set.Sequence == 0 && !u.source.IsOff() {
		u.log.WarnContext(ctx, "a browser starts with no list of revoked certificates; `sandbox-browser doctor` says why")
	}
	return set
}

func await(ctx context.Context, checked <-chan struct{}, deadline time.Time) {
	if checked == nil {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-checked:
	case <-ctx.Done():
	}
}

// Close ends the checks.
func (u *Updater) Close() {
	u.mu.Lock()
	u.end()
	u.scheduleLocked()
	u.mu.Unlock()
	u.checking.Wait()
}
