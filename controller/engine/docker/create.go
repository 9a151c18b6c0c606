package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/seccomp"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
)

// settleTimeout bounds the calls that must finish even though the caller has gone.
const settleTimeout = time.Minute

const seccompOption = "seccomp="

func (d *daemon) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	spec, err := d.withAppArmor(ctx, spec)
	if err != nil {
		return engine.Container{}, err
	}
	host, err := hostConfig(spec)
	if err != nil {
		return engine.Container{}, err
	}
	joined, err := d.ensureNetwork(ctx, spec.Network)
	if err != nil {
		return engine.Container{}, err
	}
	options := client.ContainerCreateOptions{Name: spec.Name, Config: containerConfig(spec), HostConfig: host}
	for _, port := range spec.Ports {
		if hasBridgeOf(joined) {
			options.Config.Labels[unpublishedLabel] += fmt.Sprint(port, " ")
		} else {
			host.PortBindings[tcpPort(port)] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1")}}
		}
	}
	if spec.Volume != nil {
		if err := d.ensureVolume(ctx, *spec.Volume); err != nil {
			return engine.Container{}, err
		}
	}

	// The daemon finishes a request whose client has hung up, so hanging up would lose a container.
	settle, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	created, err := d.create(settle, options)
	switch {
	case errdefs.IsConflict(err):
		return engine.Container{}, fmt.Errorf("%w: %s", engine.ErrNameTaken, spec.Name)
	case errdefs.IsNotFound(err):
		return engine.Container{}, fmt.Errorf("%w: %s has no image %s", engine.ErrImageMissing, d.product(), spec.Image)
	case err != nil:
		return engine.Container{}, d.explain("creating the container", err)
	}

	var started engine.Container
	if err = ctx.Err(); err == nil {
		_, err = d.ContainerStart(settle, created.ID, client.ContainerStartOptions{})
		err = d.explain("starting the container", err)
	}
	if err == nil {
		started, err = d.inspect(ctx, created.ID)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
		defer cancel()
		return engine.Container{}, errors.Join(err, d.delete(cleanup, created.ID))
	}
	return started, nil
}

func (d *daemon) create(ctx context.Context, options client.ContainerCreateOptions) (client.ContainerCreateResult, error) {
	if d.podman {
		return d.createOnPodman(ctx, options)
	}
	return d.ContainerCreate(ctx, options)
}

func containerConfig(spec engine.Spec) *container.Config {
	grace := int(engine.StopGrace.Seconds())
	config := &container.Config{
		Image:        spec.Image,
		Cmd:          spec.Command,
		User:         spec.User,
		Env:          specfield.Environment(spec),
		Labels:       joinLabels(spec.Labels, spec.Annotations),
		ExposedPorts: network.PortSet{},
		StopTimeout:  &grace,
		// The controller watches its sandboxes itself, and each probe would start a process in every one of them.
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	config.Labels[secretsLabel] = strings.Join(slices.Sorted(maps.Keys(spec.Secrets)), ",")
	for _, port := range spec.Ports {
		config.ExposedPorts[tcpPort(port)] = struct{}{}
	}
	return config
}

func hostConfig(spec engine.Spec) (*container.HostConfig, error) {
	security, err := securityOptions(spec)
	if err != nil {
		return nil, err
	}
	host := &container.HostConfig{
		NetworkMode:    container.NetworkMode(spec.Network),
		PortBindings:   network.PortMap{},
		ExtraHosts:     spec.ExtraHosts,
		ReadonlyRootfs: !spec.WritableRoot,
		Tmpfs:          map[string]string{},
		CapDrop:        []string{"ALL"},
		SecurityOpt:    security,
		Resources:      resources(spec.Limits),
		LogConfig:      container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "1m", "max-file": "2"}},
	}
	for _, server := range spec.DNS {
		address, err := netip.ParseAddr(server)
		if err != nil {
			return nil, fmt.Errorf("a DNS server must be an IP address: %w", err)
		}
		host.DNS = append(host.DNS, address)
	}
	for _, entry := range spec.Tmpfs {
		path, options, _ := strings.Cut(entry, ":")
		host.Tmpfs[path] = options
	}
	if spec.Volume != nil {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: spec.Volume.Name, Target: spec.Volume.Path}}
	}
	return host, nil
}

func securityOptions(spec engine.Spec) ([]string, error) {
	options := []string{"no-new-privileges"}
	if spec.AppArmorProfile != "" {
		options = append(options, "apparmor="+spec.AppArmorProfile)
	}
	profile, err := seccomp.Choose(spec.SeccompProfile, spec.ChromiumSandbox)
	return append(options, seccompOption+profile), err
}

func resources(limits engine.Limits) container.Resources {
	resources := container.Resources{
		Memory:     limits.MemoryBytes,
		MemorySwap: cmp.Or(limits.MemorySwapBytes, limits.MemoryBytes),
		NanoCPUs:   int64(limits.CPUs * 1e9),
	}
	if limits.Pids != 0 {
		resources.PidsLimit = &limits.Pids
	}
	for _, limit := range limits.Ulimits {
		resources.Ulimits = append(resources.Ulimits, &container.Ulimit{Name: limit.Name, Soft: limit.Soft, Hard: limit.Hard})
	}
	return resources
}

func tcpPort(number int) network.Port {
	port, _ := network.PortFrom(uint16(number), network.TCP) // It fails only with no protocol.
	return port
}
