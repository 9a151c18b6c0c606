package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errgrpc"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// The engine's own labels, which callers never see.
const (
	ownLabels     = "containerd.sandbox-browser/"
	nameLabel     = ownLabels + "name"
	volumeLabel   = ownLabels + "volume"
	addressLabel  = ownLabels + "address"
	exitLabel     = ownLabels + "exit"
	removingLabel = ownLabels + "removing"
)

const (
	detailsExtension = "sandbox-browser"
	detailsVersion   = 1
)

// details is what a container's record holds beyond labels, which containerd limits to 4 KiB each.
type details struct {
	Version     int               `json:"version"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Secrets     map[string]string `json:"secrets,omitempty"`
	Ports       []int             `json:"ports,omitempty"`
	// Subnet is kept because the setting may change before the container is removed.
	Subnet string `json:"subnet"`
}

// record is a container as containerd stores it. It is made first and deleted last, so that whatever a crash leaves
// can be found from it.
type record struct {
	containers.Container
	details
}

func decode(stored containers.Container) (record, error) {
	r := record{Container: stored}
	extension := stored.Extensions[detailsExtension]
	if extension == nil || json.Unmarshal(extension.GetValue(), &r.details) != nil || r.Version != detailsVersion {
		return r, fmt.Errorf("the container %s was made by another version of sandbox-browser; remove it with that version", stored.ID)
	}
	return r, nil
}

func (d *daemon) load(ctx context.Context, id string) (record, error) {
	stored, err := d.ContainerService().Get(ctx, id)
	if errdefs.IsNotFound(err) {
		return record{}, fmt.Errorf("%w: %s", engine.ErrNotFound, id)
	} else if err != nil {
		return record{}, d.wrapError("reading the container "+id, err)
	}
	return decode(stored)
}

// find returns our containers that carry all of these labels.
func (d *daemon) find(ctx context.Context, labels map[string]string) ([]containers.Container, error) {
	conditions := []string{fmt.Sprintf("labels.%q", nameLabel)}
	for key, value := range labels {
		conditions = append(conditions, fmt.Sprintf("labels.%q==%q", key, value))
	}
	found, err := d.ContainerService().List(ctx, strings.Join(conditions, ","))
	return found, d.wrapError("listing containers", err)
}

func (d *daemon) setLabel(ctx context.Context, r record, key, value string) error {
	r.Labels[key] = value
	_, err := d.ContainerService().Update(ctx, r.Container, "labels."+key)
	return err
}

func (r record) container(state engine.State) engine.Container {
	c := engine.Container{ID: r.ID, Name: r.Labels[nameLabel], Labels: maps.Clone(r.Labels), Annotations: r.Annotations, Created: r.CreatedAt, State: state}
	maps.DeleteFunc(c.Labels, func(key, _ string) bool { return strings.HasPrefix(key, ownLabels) })
	if state == engine.Running {
		c.Addresses = map[int]string{}
		for _, port := range r.Ports {
			c.Addresses[port] = net.JoinHostPort(r.Labels[addressLabel], strconv.Itoa(port))
		}
	}
	return c
}

// state is Starting for a record with no started task, which may also be what a crash or a reboot left.
func (r record) state(process *task.Process) engine.State {
	switch status := process.GetStatus(); {
	case r.Labels[removingLabel] != "" || r.Labels[exitLabel] != "" || status == task.Status_STOPPED:
		return engine.Exited
	case status == task.Status_UNKNOWN || status == task.Status_CREATED || r.Labels[addressLabel] == "":
		return engine.Starting
	}
	return engine.Running
}

func (d *daemon) List(ctx context.Context, labels map[string]string) ([]engine.Container, error) {
	found, err := d.find(ctx, labels)
	if err != nil {
		return nil, err
	}
	var listed []engine.Container
	for _, stored := range found {
		r, err := decode(stored)
		if err != nil {
			return nil, err
		}
		c, err := d.observe(ctx, r)
		if err == nil && c.State == engine.Starting {
			if unlock, lockErr := d.tryLock(d.containerLock(c.Name)); lockErr == nil {
				c, err = d.observeLocked(ctx, c.ID)
				unlock()
			}
		}
		if err == nil {
			listed = append(listed, c)
		} else if !errors.Is(err, engine.ErrNotFound) {
			return nil, err
		}
	}
	return listed, nil
}

func (d *daemon) observe(ctx context.Context, r record) (engine.Container, error) {
	process, err := d.process(ctx, r.ID)
	return r.container(r.state(process)), d.wrapError("reading the task of "+r.ID, err)
}

// process is nil for a container that has no task.
func (d *daemon) process(ctx context.Context, id string) (*task.Process, error) {
	response, err := d.TaskService().Get(ctx, &tasks.GetRequest{ContainerID: id})
	return response.GetProcess(), ignoreNotFound(errgrpc.ToNative(err))
}

// observeLocked needs the lock on the container's name. Nobody is then starting it, so if it does not run it never will.
func (d *daemon) observeLocked(ctx context.Context, id string) (engine.Container, error) {
	r, err := d.load(ctx, id)
	if err != nil {
		return engine.Container{}, err
	}
	c, err := d.observe(ctx, r)
	if c.State == engine.Starting {
		c.State = engine.Exited
	}
	return c, err
}

func (d *daemon) Secrets(ctx context.Context, c engine.Container) (map[string]string, error) {
	r, err := d.load(ctx, c.ID)
	return r.Secrets, err
}
