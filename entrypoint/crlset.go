//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
)

const (
	// crlPipePath is outside the profile, whose volume may not hold pipes.
	crlPipePath = homeDir + "/crl-set"
	// crlRetry is the time between a lone container's tries to fetch a list.
	crlRetry = 10 * time.Minute
)

// crlPipe gives Chromium its list of revoked certificates. Chromium reads that file once, as it starts, which is
// before a controller can have sent it. So the file is a pipe, on which one background thread waits. No start is held
// up, and a member of the pool gets the list of the day on which it is claimed.
type crlPipe struct {
	state *adminserver.State
	log   *slog.Logger
	// offered takes the first list. There is no use for a second.
	offered chan crlset.Set
	// read is closed when Chromium has it.
	read chan struct{}
}

func newCRLPipe(state *adminserver.State, log *slog.Logger) *crlPipe {
	return &crlPipe{state: state, log: log, offered: make(chan crlset.Set, 1), read: make(chan struct{})}
}

// open makes the pipe before Chromium starts. The pipe ends when either of us is closing, or Chromium would wait
// for that thread for ever.
func (p *crlPipe) open(ctx context.Context, s settings, tools devtools, userDataDir string) {
	path, err := crlset.Place(userDataDir, 1)
	if err == nil {
		err = errors.Join(os.RemoveAll(crlPipePath), unix.Mkfifo(crlPipePath, 0o600))
	}
	if err == nil {
		err = os.Symlink(crlPipePath, path)
	}
	if err != nil {
		p.log.Warn("Chromium will have no list of revoked certificates", "error", err)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		if p.state.Await(ctx, func(status admin.Status) bool { return status.Ready }).Ready {
			tools.awaitClosing(ctx)
		}
	}()
	go func() {
		defer cancel()
		if err := p.feed(ctx); err != nil && ctx.Err() == nil {
			p.log.Warn("Chromium may lack its list of revoked certificates", "error", err)
		}
	}()
	if !s.managed() && !s.crlSource.IsOff() {
		go p.fetch(ctx, s)
	}
}

func (p *crlPipe) feed(ctx context.Context) error {
	defer close(p.read)
	pipe, err := os.OpenFile(crlPipePath, os.O_WRONLY, 0) // This waits for Chromium to open its end.
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return pipe.Close()
	case set := <-p.offered:
		awaitRead := crlset.WatchRead(crlPipePath)
		_, err := pipe.Write(set.Data)
		if err = errors.Join(err, pipe.Close()); err == nil {
			p.state.Update(func(status *admin.Status) { status.CRLSet = set.Edition })
		}
		ctx, cancel := context.WithTimeout(ctx, crlset.ReadTimeout)
		defer cancel()
		return errors.Join(err, awaitRead(ctx))
	}
}

// receive serves the controller, which has verified the list. It answers once Chromium has one.
func (p *crlPipe) receive(r *http.Request) error {
	currentAt, timeErr := time.Parse(time.RFC3339, r.URL.Query().Get("currentAt"))
	data, readErr := io.ReadAll(http.MaxBytesReader(nil, r.Body, crlset.MaxSize))
	set, parseErr := crlset.Parse(data, currentAt)
	if err := errors.Join(timeErr, readErr, parseErr); err != nil {
		return adminserver.Errorf(admin.CodeInvalid, "the request must be a CRLSet of at most %d MiB, with its currentAt: %v", crlset.MaxSize>>20, err)
	}
	select {
	case p.offered <- set:
	default:
	}
	if !closesWithin(p.read, crlset.ReadTimeout) {
		return fmt.Errorf("the browser has not read the list after %s", crlset.ReadTimeout)
	}
	return nil
}

// fetch is for a container that no controller of ours looks after.
func (p *crlPipe) fetch(ctx context.Context, s settings) {
	for {
		set, _, err := s.crlSource.Fetch(ctx, s.crlEgress, crlset.Set{})
		if err == nil {
			p.offered <- set
			p.log.Info("fetched the list of revoked certificates", "sequence", set.Sequence)
			return
		}
		if ctx.Err() == nil {
			p.log.Warn("revoked certificates are accepted until their list can be fetched", "error", err)
		}
		if closesWithin(ctx.Done(), crlRetry) {
			return
		}
	}
}

// awaitClosing returns when Chromium has begun to close, as with its last window, or ctx ends. It drops its CDP
// connections before it waits for its threads.
func (d devtools) awaitClosing(ctx context.Context) {
	conn, err := d.dial(ctx, d.url())
	if err != nil {
		return
	}
	defer conn.Close()
	select {
	case <-conn.Done():
	case <-ctx.Done():
	}
}
