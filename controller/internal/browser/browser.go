// Package browser drives the tabs of one browser, wherever it runs.
//
// The browser's events keep the state of each tab current, under one lock that is never held while waiting. An action
// sends its commands, waits for that state to settle, and reports what changed. Nothing is asked of a tab's renderer
// until an agent drives that tab, so a frozen one holds up nobody else.
//
// The handlers are in package actions. Each is given a [View], and reaches neither the lock nor the state.
package browser

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/record"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const defaultDialTimeout = 30 * time.Second

// Browser is safe for concurrent use. It connects on first use, and again after the connection is lost.
type Browser struct {
	options Options
	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	refs    dom.Refs
	checks  chan struct{} // one token for each request that is going through its rules

	// mu guards the rest, and all of every tab. A method whose name ends in Locked needs it.
	mu      sync.Mutex
	changed chan struct{} // closed by the next change, if anyone is waiting for one
	conn    *cdp.Conn
	dialing *dial
	probing bool

	record    *recordCache
	tabs      *tabList
	downloads *downloadList
	janitor   *janitor
	grants    *grantList
	authCache *authCache
	signIns   *signInList
	limits    *limitList
	traces    map[string]*recording // by traceKey

	lastDialog int
	secrets    connectionSecrets
	viewing    viewing
	paused     bool
	resumedAt  time.Time
}

type dial struct {
	done chan struct{}
	conn *cdp.Conn
	err  error
}

// New does no I/O.
func New(options Options) *Browser {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.DialTimeout = cmp.Or(options.DialTimeout, defaultDialTimeout)
	explain := options.Explain
	if explain == nil {
		explain = netpolicy.Refusal.Message
	}
	options.Explain = func(refusal netpolicy.Refusal) string {
		if file := options.Settings.Load().OwnFile(); file != "" {
			refusal.SettingsFile = filepath.Base(file)
		}
		return explain(refusal)
	}
	if !options.Proxied {
		options.Refusals = func(context.Context) ([]netpolicy.Refusal, error) { return options.Guard.Refusals(0), nil }
	}
	b := &Browser{options: options, checks: make(chan struct{}, maxPendingChecks)}
	b.life, b.stop = context.WithCancel(context.Background())
	b.record = &recordCache{browser: b, unsaved: record.Change{}}
	b.tabs = &tabList{
		browser: b, byID: map[cdptarget.ID]*tab{},
		numbers: newTable[int64](b.record, "number"), records: newTable[tabRecord](b.record, "claim"), selections: newTable[selection](b.record, "seat"),
	}
	b.downloads = &downloadList{browser: b, stored: newTable[storedDownload](b.record, "download")}
	b.record.fillers = append(b.record.fillers, b.downloads.restoreLocked)
	b.janitor = &janitor{browser: b, wake: make(chan struct{}, 1), discards: map[string]bool{}, holders: map[staging.Holder]bool{}}
	b.grants = &grantList{browser: b, stored: newTable[grant](b.record, "grant"), instance: rand.Text()}
	b.authCache = &authCache{browser: b, logins: newTable[cachedLogin](b.record, "cachedLogin")}
	b.signIns = newSignInList(b)
	b.limits, b.traces = newLimitList(b), map[string]*recording{}
	b.workers.Go(func() { contain.Loop(b.life, b.tabs.sweepRegularly) })
	b.workers.Go(func() { contain.Loop(b.life, b.janitor.run) })
	return b
}

// Close disconnects for good. The browser and its tabs stay as they are.
func (b *Browser) Close() error {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.workers.Wait()
	return nil
}

func (b *Browser) settings() *target.Snapshot { return b.options.Settings.Snapshot() }

// Connected reports whether there is a connection. It makes none.
func (b *Browser) Connected() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.conn != nil && b.conn.Err() == nil
}

// TabCount is the number of tabs, or zero while there is no connection.
func (b *Browser) TabCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn == nil {
		return 0
	}
	return len(b.tabs.byID)
}

// Connect returns the lasting connection, and dials if there is none. The caller does not close it.
func (b *Browser) Connect(ctx context.Context) (*cdp.Conn, error) {
	// A connection that has ended is forgotten by its own goroutine, before the next one may touch the tabs.
	err := b.await(ctx, func() bool { return b.conn == nil || b.conn.Err() == nil })
	if err != nil {
		return nil, action.AsError(err)
	}
	b.mu.Lock()
	conn, attempt := b.conn, b.dialing
	if conn == nil && attempt == nil && b.life.Err() == nil {
		attempt = &dial{done: make(chan struct{})}
		b.dialing = attempt
		b.workers.Go(func() {
			defer contain.Panic()
			b.keepConnection(attempt)
		})
	}
	b.mu.Unlock()
	switch {
	case conn != nil:
		return conn, nil
	case attempt == nil:
		return nil, action.Errorf(action.Unavailable, "the browser was stopped, so nothing was done; try again").Passing()
	}
	select {
	case <-attempt.done:
		return attempt.conn, attempt.err
	case <-ctx.Done():
		return nil, action.AsError(fmt.Errorf("the browser has not accepted the connection yet: %w", context.Cause(ctx)))
	}
}

// keepConnection owns one connection from its dial to its end.
func (b *Browser) keepConnection(attempt *dial) {
	conn, err := b.dial()
	if _, described := errors.AsType[*action.Error](err); err != nil && !described {
		err = action.Errorf(action.Unavailable, "%w. Nothing was done; check that the browser is running, or run doctor", err).Passing()
	}
	b.mu.Lock()
	attempt.conn, attempt.err = conn, err
	b.conn, b.dialing = conn, nil
	b.mu.Unlock()
	close(attempt.done)
	if err != nil {
		return
	}

	select {
	case <-conn.Done():
		b.options.Log.Info("lost the connection to a browser", "error", conn.Err())
	case <-b.life.Done():
	}
	b.disconnect(conn)
}

func (b *Browser) dial() (_ *cdp.Conn, err error) {
	defer contain.Into(&err)
	ctx, cancel := context.WithTimeout(b.life, b.options.DialTimeout)
	defer cancel()
	conn, err := b.options.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer contain.Panic(func(fault error) {
		b.disconnect(conn)
		err = fault
	})
	if err = b.record.load(ctx); err == nil {
		err = b.tabs.watch(ctx, conn.Browser())
	}
	if err != nil {
		b.disconnect(conn)
		return nil, err
	}
	b.locked(func() { b.downloads.reconnectedLocked(conn) })
	b.grants.grantAgain(ctx, conn.Browser())
	b.limits.rejoin(ctx, conn)
	return conn, nil
}

// disconnect keeps what an agent knows of each tab, such as its number, in case the same browser answers again.
func (b *Browser) disconnect(conn *cdp.Conn) {
	conn.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.conn, b.tabs.front = nil, nil
	for _, t := range b.tabs.byID {
		t.listed, t.crashed = false, false
		t.detachLocked(cdp.ErrClosed)
	}
	b.downloads.disconnectedLocked()
	b.notifyLocked()
}

// probeConnection drops a connection that has gone silent, so that the next action dials again.
func (b *Browser) probeConnection(conn *cdp.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probing {
		return
	}
	b.probing = true
	b.spawnLocked(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if err := cdp.Run(ctx, conn.Browser(), cdpbrowser.GetVersion, cdp.Empty{}); errors.Is(err, context.DeadlineExceeded) {
			conn.Close()
		}
		b.locked(func() { b.probing = false })
	})
}

const probeTimeout = 10 * time.Second

// spawnLocked runs work in the background, unless the Browser is closed.
func (b *Browser) spawnLocked(work func(context.Context)) {
	if b.life.Err() == nil {
		b.workers.Go(func() {
			defer contain.Panic()
			work(b.life)
		})
	}
}
