// Package dockerbed gives a test the Docker engine and the image that `make test` has prepared.
package dockerbed

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
	"github.com/sandboxbrowser/sandbox-browser/internal/dockerhost"
)

// Bed is one test's share of the engine.
type Bed struct {
	Host   string
	Image  string
	Engine engine.Engine
	// API is for what the product never does, such as killing a container.
	API *client.Client
	// Network is a name that no other test has. The network, and every container on it, is removed after the test.
	Network string
}

// New fails the test if no engine has been named to it.
func New(t testing.TB) *Bed {
	t.Helper()
	bed := &Bed{
		Host:    os.Getenv("SANDBOX_BROWSER_TEST_DOCKER"),
		Image:   os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"),
		Network: "test-" + strings.ToLower(rand.Text()[:10]),
	}
	if bed.Host == "" || bed.Image == "" {
		t.Fatal("this test needs a Docker engine and the sandbox image: run `make test`, or set SANDBOX_BROWSER_TEST_DOCKER and SANDBOX_BROWSER_TEST_IMAGE")
	}
	var err error
	if bed.API, err = (dockerhost.Endpoint{Host: bed.Host}).Client(); err != nil {
		t.Fatal(err)
	}
	bed.Engine = docker.New(docker.Options{Host: bed.Host})
	t.Cleanup(func() {
		if err := bed.removeNetwork(context.Background()); err != nil {
			t.Error(err)
		}
		bed.Engine.Close()
		bed.API.Close()
	})
	return bed
}

func (b *Bed) removeNetwork(ctx context.Context) error {
	left, err := b.API.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("network", b.Network))})
	if err != nil {
		return err
	}
	for _, c := range left {
		if err := b.API.ContainerRemove(ctx, c.ID, container.RemoveOptions{Force: true}); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
	}
	if err := b.API.NetworkRemove(ctx, b.Network); !errdefs.IsNotFound(err) {
		return err
	}
	return nil
}
