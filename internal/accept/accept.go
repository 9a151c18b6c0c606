// Package accept is the accept loop of the servers that do not speak HTTP through package http.
package accept

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const retryAfter = 100 * time.Millisecond

// Each hands connections to take, one at a time, until ctx ends, and then returns nil. It closes the listener. Only a
// listener that someone else closed is an error.
func Each(ctx context.Context, listener net.Listener, take func(net.Conn)) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			take(conn)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Out of descriptors, most likely, and no event tells of a free one.
			select {
			case <-time.After(retryAfter):
			case <-ctx.Done():
			}
		}
	}
}

// Serve is Each with a goroutine for every connection that is admitted: admit, which must not block, returns its
// handler, or nil to hang up. Serve closes the connections, and waits for their handlers, before it returns.
func Serve(ctx context.Context, listener net.Listener, admit func(context.Context, net.Conn) (handle func())) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return Each(ctx, listener, func(conn net.Conn) {
		handle := admit(ctx, conn)
		if handle == nil {
			conn.Close()
			return
		}
		handlers.Go(func() {
			defer contain.Panic()
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			handle()
		})
	})
}
