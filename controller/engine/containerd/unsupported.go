//go:build !linux

package containerd

import (
	"context"
	"fmt"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

func newEngine(config.Containerd) engine.Engine {
	const useAnother = `set sandbox.browser.engine to "docker" or "kubernetes"`
	return lazy.New(engineName, useAnother, func(context.Context) (lazy.Client, error) {
		return nil, fmt.Errorf("%w: the containerd engine runs only on Linux; %s", engine.ErrUnavailable, useAnother)
	})
}
