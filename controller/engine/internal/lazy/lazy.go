// Package lazy makes an engine's client when a call first needs it, as engine.Engine asks.
package lazy

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// Client is an engine that has its connection.
type Client interface {
	engine.Runner
	engine.Inspector
	engine.VolumeStore
	io.Closer
}

// Engine implements [engine.Engine] by passing each call to its client.
type Engine[C Client] struct {
	name, fix string
	connect   func(context.Context) (C, error)
	client    atomic.Pointer[C]
}

// New takes the advice that doctor gives when connect fails.
func New[C Client](name, fix string, connect func(context.Context) (C, error)) *Engine[C] {
	return &Engine[C]{name: name, fix: fix, connect: connect}
}

// Call gives work the client. It does not remember a failure to connect, so an engine that is started later is found.
func Call[C Client, T any](ctx context.Context, e *Engine[C], work func(C) (T, error)) (result T, err error) {
	defer contain.Into(&err)
	for {
		if client := e.client.Load(); client != nil {
			return work(*client)
		}
		client, err := e.connect(ctx)
		if err != nil {
			return result, err
		}
		if !e.client.CompareAndSwap(nil, &client) {
			_ = client.Close() // Another call was quicker.
		}
	}
}

// Do is [Call] for work that has no result.
func (e *Engine[C]) Do(ctx context.Context, work func(C) error) error {
	_, err := Call(ctx, e, func(client C) (any, error) { return nil, work(client) })
	return err
}

func (e *Engine[C]) Name() string { return e.name }

func (e *Engine[C]) Close() error {
	if client := e.client.Swap(nil); client != nil {
		return (*client).Close()
	}
	return nil
}

func (e *Engine[C]) Check(ctx context.Context, spec engine.Spec) []engine.Check {
	checks, err := Call(ctx, e, func(client C) ([]engine.Check, error) { return client.Check(ctx, spec), nil })
	if err != nil {
		return Unreachable(err, e.fix)
	}
	return checks
}

// Unreachable is all that Check says of an engine that does not answer.
func Unreachable(err error, fix string) []engine.Check {
	return []engine.Check{{ID: "engine", Status: engine.Fail, Summary: strings.TrimSuffix(err.Error(), "; "+fix), Fix: fix}}
}

func (e *Engine[C]) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	return Call(ctx, e, func(client C) (engine.Container, error) { return client.Create(ctx, spec) })
}

func (e *Engine[C]) List(ctx context.Context, labels map[string]string) ([]engine.Container, error) {
	return Call(ctx, e, func(client C) ([]engine.Container, error) { return client.List(ctx, labels) })
}

func (e *Engine[C]) Wait(ctx context.Context, c engine.Container, state engine.State) (engine.Container, error) {
	return Call(ctx, e, func(client C) (engine.Container, error) { return client.Wait(ctx, c, state) })
}

func (e *Engine[C]) Dial(ctx context.Context, c engine.Container, port int) (net.Conn, error) {
	return Call(ctx, e, func(client C) (net.Conn, error) { return client.Dial(ctx, c, port) })
}

func (e *Engine[C]) Remove(ctx context.Context, c engine.Container) error {
	return e.Do(ctx, func(client C) error { return client.Remove(ctx, c) })
}

func (e *Engine[C]) Image(ctx context.Context, ref string) (engine.Image, error) {
	return Call(ctx, e, func(client C) (engine.Image, error) { return client.Image(ctx, ref) })
}

func (e *Engine[C]) Secrets(ctx context.Context, c engine.Container) (map[string]string, error) {
	return Call(ctx, e, func(client C) (map[string]string, error) { return client.Secrets(ctx, c) })
}

func (e *Engine[C]) Logs(ctx context.Context, c engine.Container, lines int) (string, error) {
	return Call(ctx, e, func(client C) (string, error) { return client.Logs(ctx, c, lines) })
}

func (e *Engine[C]) Memory(ctx context.Context, c engine.Container) (int64, error) {
	return Call(ctx, e, func(client C) (int64, error) { return client.Memory(ctx, c) })
}

func (e *Engine[C]) Volumes(ctx context.Context, labels map[string]string) ([]engine.Volume, error) {
	return Call(ctx, e, func(client C) ([]engine.Volume, error) { return client.Volumes(ctx, labels) })
}

func (e *Engine[C]) RemoveVolume(ctx context.Context, name string) error {
	return e.Do(ctx, func(client C) error { return client.RemoveVolume(ctx, name) })
}
