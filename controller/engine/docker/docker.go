// Package docker runs sandboxes on a Docker engine of version 20.10.10 or later, or on Podman through the same API.
//
// A sandbox's ports are published on the host's loopback only. A controller that itself runs in a container of that
// engine cannot reach those, so it joins the sandbox's network and dials the container's own address.
package docker

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
	"github.com/sandboxbrowser/sandbox-browser/internal/dockerhost"
)

// Options configure the engine.
type Options struct {
	// Host is the engine's address, such as "unix:///var/run/docker.sock". Empty finds it as the docker command does.
	Host string
}

const connectionFix = "Start Docker, or set DOCKER_HOST; `docker info` must work for this user. " + dockerhost.PodmanFix + "."

// New returns the engine named "docker". It reads and contacts nothing until it is used.
func New(options Options) engine.Engine {
	return docker{lazy.New("docker", connectionFix, func(ctx context.Context) (*daemon, error) { return discover(ctx, options) })}
}

type docker struct{ *lazy.Engine[*daemon] }

// Local implements engine.Local.
func (docker) Local() {}

// daemon is a client for an engine that has answered.
type daemon struct {
	*client.Client
	endpoint dockerhost.Endpoint
	podman   bool
	// self is the ID of the engine's container that this process runs in, or "".
	self string
	// networking serialises the creating and joining of networks.
	networking sync.Mutex
}

func discover(ctx context.Context, options Options) (*daemon, error) {
	endpoint := dockerhost.Endpoint{Host: options.Host, Source: "as configured"}
	if options.Host == "" {
		var err error
		if endpoint, err = dockerhost.Find(); err != nil {
			return nil, fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
		}
	}
	api, err := endpoint.Client()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	found := &daemon{Client: api, endpoint: endpoint}
	if found.podman, err = dockerhost.IsPodman(ctx, api); err == nil {
		found.self, err = found.findSelf(ctx)
	}
	if err != nil {
		api.Close()
		return nil, found.explain("listing containers", err)
	}
	return found, nil
}

func (d *daemon) product() string {
	if d.podman {
		return "Podman"
	}
	return "Docker"
}

// explain says what was being done, and what to do if the engine could not be reached at all.
func (d *daemon) explain(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case client.IsErrConnectionFailed(err) && strings.Contains(err.Error(), "permission denied"): // The client drops the cause.
		return fmt.Errorf("%w: this user may not use Docker at %s. Add the user to the group that owns that socket, usually with `sudo usermod -aG docker $USER`, and log in again. "+
			"A container under SELinux also needs the security option label=disable",
			engine.ErrUnavailable, d.endpoint)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("%w: %s does not answer at %s. Install and start Docker, or set DOCKER_HOST to an engine that is running. %s",
			engine.ErrUnavailable, d.product(), d.endpoint, dockerhost.PodmanFix)
	}
	return fmt.Errorf("%s on %s: %w", doing, d.product(), err)
}

// Docker has only labels, so annotations are kept as labels under a prefix.
const (
	annotationPrefix = "sandbox-browser.annotation."
	// secretsLabel lists the environment variables that are secrets.
	secretsLabel = "sandbox-browser.secret-names"
	// unpublishedLabel lists the ports that are reached at the container's own address.
	unpublishedLabel = "sandbox-browser.unpublished-ports"
)

func joinLabels(labels, annotations map[string]string) map[string]string {
	joined := map[string]string{}
	maps.Copy(joined, labels)
	for key, value := range annotations {
		joined[annotationPrefix+key] = value
	}
	return joined
}

func splitLabels(joined map[string]string) (labels, annotations map[string]string) {
	labels, annotations = map[string]string{}, map[string]string{}
	for key, value := range joined {
		if name, ok := strings.CutPrefix(key, annotationPrefix); ok {
			annotations[name] = value
		} else if key != secretsLabel && key != unpublishedLabel {
			labels[key] = value
		}
	}
	return labels, annotations
}

func withLabels(labels map[string]string) client.Filters {
	filters := client.Filters{}
	for key, value := range labels {
		filters.Add("label", key+"="+value)
	}
	return filters
}
