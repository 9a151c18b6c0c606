package client

import (
	"context"
	"io"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// Allowing is a client that has ports opened to its calls while it lives.
type Allowing struct {
	*Client
	life      context.Context
	caller    action.Caller
	addresses []string

	// turn guards lost, which is closed when the service has let go of the ports.
	turn chan struct{}
	lost chan struct{}
}

// Allow opens ports to a caller, which must name its client, until ctx ends. The result is usable even with an error.
func (c *Client) Allow(ctx context.Context, caller action.Caller, addresses []string) (*Allowing, error) {
	a := &Allowing{Client: c, life: ctx, addresses: addresses, turn: make(chan struct{}, 1), lost: make(chan struct{})}
	a.caller = action.Caller{Session: caller.Session, Agent: caller.Agent, Client: caller.Client, Operator: true}
	close(a.lost)
	return a, a.hold(ctx)
}

// Do first asks for the ports again if the service is a new one.
func (a *Allowing) Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	if err := a.hold(ctx); err != nil {
		return action.Result{}, action.AsError(err).WithOutcome(action.NotRun)
	}
	return a.Client.Do(ctx, caller, request)
}

func (a *Allowing) hold(ctx context.Context) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-a.lost:
	default:
		return nil
	}
	holding, end := context.WithCancel(a.life)
	defer context.AfterFunc(ctx, end)()
	query := wire.CallerQuery(a.caller)
	query["address"] = a.addresses
	held, err := a.open(holding, http.MethodPost, "/allow/held", query, nil)
	if err != nil {
		end()
		return err
	}
	lost := make(chan struct{})
	a.lost = lost
	go func() {
		defer contain.Panic()
		defer end()
		defer held.Close()
		defer close(lost)
		_, _ = io.Copy(io.Discard, held) // However it ends, the next call asks again.
	}()
	return nil
}
