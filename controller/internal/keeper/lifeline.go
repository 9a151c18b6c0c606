package keeper

import (
	"context"
	"fmt"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// lifeline is for the gate's connection. A browser that loses its pipe sends the writes that were held before it ends,
// so a keeper that is killed while the gate is shut must take the browser with it at once.
type lifeline struct {
	// browser is the PID that leads the browser's process group.
	browser int
	// tied must be waited for before the keeper exits, since a browser that is closing still has files to write.
	tied sync.WaitGroup
}

type dialer = func(context.Context) (*cdp.Conn, error)

// tieDuring keeps the browser's life tied to ours for as long as a connection of dial lasts.
func (l *lifeline) tieDuring(dial dialer) dialer {
	return func(ctx context.Context) (*cdp.Conn, error) {
		untie, err := killGroupAtExit(l.browser)
		if err != nil {
			return nil, fmt.Errorf("cannot make the browser end with its keeper: %w", err)
		}
		conn, err := dial(ctx)
		if err != nil {
			untie()
			return nil, err
		}
		l.tied.Go(func() {
			defer contain.Panic()
			<-conn.Done()
			untie()
		})
		return conn, nil
	}
}
