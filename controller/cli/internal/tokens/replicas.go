package tokens

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	retryEvery    = 2 * time.Second
	pruneEvery    = time.Hour
	engineTimeout = 10 * time.Second
)

// Replicas are the services of one owner, whose engine keeps records for them all.
type Replicas struct {
	keeper engine.RecordKeeper
	owner  string
	// firstRead is closed when the first attempt to read the records has succeeded or failed.
	firstRead     chan struct{}
	firstReadDone func()
	// failure is guarded by the mutex of the Records.
	failure error
}

// NewReplicas returns the replicas of owner.
func NewReplicas(keeper engine.RecordKeeper, owner string) *Replicas {
	firstRead := make(chan struct{})
	return &Replicas{keeper: keeper, owner: owner, firstRead: firstRead, firstReadDone: sync.OnceFunc(func() { close(firstRead) })}
}

// Ready fails until the replicas' revocations have been read. No token is accepted before that.
func (r *Records) Ready(ctx context.Context) error {
	if r.replicas == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	select {
	case <-r.replicas.firstRead:
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared != nil {
		return nil
	}
	return action.Errorf(action.Unavailable, "no token is accepted until this replica has read which are revoked: %w", errors.Join(r.replicas.failure, ctx.Err()))
}

// Run watches the replicas' records, retries revocations that could not be stored, and removes the records of expired
// tokens, until ctx ends.
func (r *Records) Run(ctx context.Context, log *slog.Logger) {
	var watching sync.WaitGroup
	defer watching.Wait()
	if r.replicas != nil {
		watching.Go(func() { contain.Loop(ctx, func() { r.watchReplicas(ctx, log) }) })
	}
	r.prune(ctx, time.Now())
	retry, prune := time.Tick(retryEvery), time.Tick(pruneEvery)
	for {
		select {
		case <-retry:
			r.retryRevocations(ctx)
		case now := <-prune:
			r.prune(ctx, now)
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryEvery)
			defer cancel()
			if ids := r.retryRevocations(last); len(ids) > 0 {
				log.Error("these revocations could not be stored; revoke them again after the next start", "ids", ids)
			}
			return
		}
	}
}

// retryRevocations returns the ids of the revocations that a restart would still undo.
func (r *Records) retryRevocations(ctx context.Context) []string {
	pending := func(ids map[string]bool) []string {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Sorted(maps.Keys(ids))
	}
	for _, id := range pending(r.unsaved) {
		_ = r.save(id) // Whoever revoked it has been told why it fails.
	}
	if r.replicas == nil {
		return pending(r.unsaved)
	}
	for _, id := range pending(r.unpublished) {
		if r.publishRevocation(ctx, id) != nil {
			break
		}
	}
	return pending(r.unpublished)
}

func (r *Records) watchReplicas(ctx context.Context, log *slog.Logger) {
	defer r.replicas.firstReadDone()
	// This service may have revoked tokens before it became a replica, or while the engine was unreachable.
	ownRevocations := r.idsOnDisk(revokedSuffix)
	for {
		err := r.replicas.keeper.FollowRecords(ctx, r.replicas.owner, func(records map[string]string) {
			r.applyShared(records, ownRevocations)
			ownRevocations = nil
			r.replicas.firstReadDone()
		})
		if ctx.Err() != nil {
			return
		}
		r.mu.Lock()
		firstFailure := r.replicas.failure == nil
		r.replicas.failure = err
		r.mu.Unlock()
		r.replicas.firstReadDone()
		if firstFailure {
			log.Error("this replica hears of no other's revocations until it reaches the engine", "error", err)
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Records) applyShared(records map[string]string, ownRevocations []string) {
	isRevoked := func(id string) bool {
		_, revoked := records[id+revokedSuffix]
		return revoked
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shared, r.replicas.failure = records, nil
	r.cancelCallsLocked(isRevoked)
	for _, id := range ownRevocations {
		if !isRevoked(id) {
			r.unpublished[id] = true
		}
	}
}

func (r *Records) publishRevocation(ctx context.Context, id string) error {
	if err := r.publish(ctx, id+revokedSuffix, ""); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unpublished, id)
	return nil
}

func (r *Records) publish(ctx context.Context, name, text string) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	if err := r.replicas.keeper.AddRecord(ctx, r.replicas.owner, name, text); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared != nil { // The next call here must see it without waiting for the watch.
		r.shared[name] = text
	}
	return nil
}

func (r *Records) unpublish(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	return r.replicas.keeper.RemoveRecord(ctx, r.replicas.owner, name)
}
