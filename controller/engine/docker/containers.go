package docker

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func (d *daemon) List(ctx context.Context, labels map[string]string) ([]engine.Container, error) {
	summaries, err := d.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: withLabels(labels)})
	if err != nil {
		return nil, d.explain("listing containers", err)
	}
	containers := make([]engine.Container, 0, len(summaries.Items))
	for _, summary := range summaries.Items {
		if len(summary.Names) == 0 {
			continue // Its removal has released the name already.
		}
		c := describe(summary.ID, summary.Names[0], time.Unix(summary.Created, 0), summary.State, summary.Labels)
		published := map[int]string{}
		for _, port := range summary.Ports {
			if port.PublicPort != 0 {
				published[int(port.PrivatePort)] = strconv.Itoa(int(port.PublicPort))
			}
		}
		if summary.NetworkSettings != nil {
			c.Addresses = d.addresses(summary.Labels, published, summary.NetworkSettings.Networks)
		}
		containers = append(containers, c)
	}
	return containers, nil
}

// details returns all that Docker knows of a container.
func (d *daemon) details(ctx context.Context, id string) (container.InspectResponse, error) {
	details, err := d.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	return details.Container, d.explainMissing("inspecting the container", err)
}

// explainMissing is explain for a call on one container, which may be gone.
func (d *daemon) explainMissing(doing string, err error) error {
	if isGone(err) {
		return engine.ErrNotFound
	}
	return d.explain(doing, err)
}

func (d *daemon) inspect(ctx context.Context, id string) (engine.Container, error) {
	details, err := d.details(ctx, id)
	if err != nil {
		return engine.Container{}, err
	}
	created, err := time.Parse(time.RFC3339Nano, details.Created)
	if err != nil {
		return engine.Container{}, d.explain("reading the container's age", err)
	}
	c := describe(details.ID, details.Name, created, details.State.Status, details.Config.Labels)
	published := map[int]string{}
	for port, bindings := range details.NetworkSettings.Ports {
		if len(bindings) > 0 {
			published[int(port.Num())] = bindings[0].HostPort
		}
	}
	c.Addresses = d.addresses(details.Config.Labels, published, details.NetworkSettings.Networks)
	if c.State == engine.Exited {
		c.Exit = &engine.Exit{Code: details.State.ExitCode, OutOfMemory: details.State.OOMKilled, Reason: details.State.Error}
	}
	return c, nil
}

func describe(id, name string, created time.Time, status container.ContainerState, labels map[string]string) engine.Container {
	c := engine.Container{ID: id, Name: strings.TrimPrefix(name, "/"), Created: created, State: engine.Exited}
	c.Labels, c.Annotations = splitLabels(labels)
	switch status {
	case container.StateCreated, container.StateRestarting, podmanInitialized:
		c.State = engine.Starting
	case container.StateRunning, container.StatePaused, podmanStopping:
		c.State = engine.Running
	}
	return c
}

// onlyNetwork returns the network that a sandbox is attached to.
func onlyNetwork(networks map[string]*network.EndpointSettings) (string, *network.EndpointSettings) {
	for name, endpoint := range networks {
		return name, endpoint
	}
	return "", &network.EndpointSettings{}
}

func (d *daemon) Wait(ctx context.Context, c engine.Container, state engine.State) (engine.Container, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The daemon answers before it has subscribed, so it is asked for past events too. Each only prompts a new look.
	events := d.Events(ctx, client.EventsListOptions{
		Since:   strconv.FormatInt(c.Created.Unix(), 10),
		Filters: client.Filters{}.Add("type", "container").Add("container", c.ID).Add("event", "start", "die", "destroy", "remove"), // The last is Podman's.
	})
	for {
		now, err := d.inspect(ctx, c.ID)
		if err != nil || now.State >= state {
			return now, err
		}
		if now.State == engine.Starting {
			// Its creator may have died between the two calls. If not, one of the two starts does nothing.
			if _, err := d.ContainerStart(ctx, c.ID, client.ContainerStartOptions{}); err != nil && !isGone(err) && !errdefs.IsConflict(err) {
				return engine.Container{}, d.explain("starting the container", err)
			}
		}
		select {
		case <-events.Messages:
		case err := <-events.Err:
			if ctx.Err() != nil {
				return engine.Container{}, ctx.Err()
			}
			return engine.Container{}, fmt.Errorf("%w: %s at %s stopped reporting events: %w", engine.ErrUnavailable, d.product(), d.endpoint, err)
		}
	}
}

func (d *daemon) Remove(ctx context.Context, c engine.Container) error {
	grace := int(engine.StopGrace.Seconds())
	_, err := d.ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: &grace})
	if isGone(err) {
		return nil
	}
	// A container that would not stop is killed by its deletion.
	return d.delete(ctx, c.ID)
}

func (d *daemon) delete(ctx context.Context, id string) error {
	_, err := d.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) {
		// Someone else is removing it.
		removal := d.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionRemoved})
		select {
		case <-removal.Result:
			return nil
		case err = <-removal.Error:
		}
	}
	if isGone(err) {
		return nil
	}
	return d.explain("removing the container", err)
}
