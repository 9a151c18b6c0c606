package containerd

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/identifiers"
	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

const connectionFix = "start containerd and run as root, or set sandbox.browser.containerd.address to its socket"

type containerd struct{ *lazy.Engine[*daemon] }

func newEngine(settings config.Containerd) engine.Engine {
	settings.Address = strings.TrimPrefix(settings.Address, "unix://")
	return containerd{lazy.New(engineName, connectionFix, func(context.Context) (*daemon, error) { return connect(settings) })}
}

// Local implements engine.Local.
func (containerd) Local() {}

type daemon struct {
	*client.Client
	settings config.Containerd
}

func connect(settings config.Containerd) (_ *daemon, err error) {
	d := &daemon{settings: settings}
	if err := identifiers.Validate(d.settings.Namespace); err != nil {
		return nil, fmt.Errorf("sandbox.browser.containerd.namespace: %w", err)
	}
	// The client's own dialer waits for a missing socket to appear, and is slow to notice a daemon that is back.
	retry := backoff.DefaultConfig
	retry.MaxDelay = retry.BaseDelay
	d.Client, err = client.New(d.settings.Address, client.WithDefaultNamespace(d.settings.Namespace), client.WithDialOpts([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: stepTimeout}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", d.settings.Address)
		}),
	}))
	return d, d.wrapError("connecting to containerd", err)
}

// wrapError says what failed, and marks a daemon that does not answer.
func (d *daemon) wrapError(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case errdefs.IsUnavailable(err) || errdefs.IsUnavailable(errgrpc.ToNative(err)):
		return fmt.Errorf("%w: containerd does not answer at %s (%w); %s", engine.ErrUnavailable, d.settings.Address, err, connectionFix)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// path is a place in our namespace's part of the state directory.
func (d *daemon) path(parts ...string) string {
	return filepath.Join(d.settings.StateDir, "namespaces", d.settings.Namespace, filepath.Join(parts...))
}

func (d *daemon) containerDir(id string) string { return d.path("containers", id) }

// checkName keeps a name that becomes part of a path from leaving its directory.
func checkName(name string) error {
	if err := identifiers.Validate(name); err != nil {
		return fmt.Errorf("%q cannot name a container or volume: %w", name, err)
	}
	return nil
}

func ignoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
