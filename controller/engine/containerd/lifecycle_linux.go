package containerd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/image-spec/identity"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// stepTimeout bounds work that must not stop halfway when its caller gives up.
const stepTimeout = 2 * time.Minute

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
}

func (d *daemon) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	if err := checkName(spec.Name); err != nil {
		return engine.Container{}, err
	}
	image, err := d.unpackedImage(ctx, spec.Image, d.snapshotter(spec))
	if err != nil {
		return engine.Container{}, err
	}
	unlock, err := d.lock(ctx, d.containerLock(spec.Name))
	if err != nil {
		return engine.Container{}, err
	}
	defer unlock()
	if holders, err := d.find(ctx, map[string]string{nameLabel: spec.Name}); err != nil {
		return engine.Container{}, err
	} else if len(holders) > 0 {
		return engine.Container{}, fmt.Errorf("%w: %s", engine.ErrNameTaken, spec.Name)
	}

	work, cancel := uninterrupted(ctx)
	defer cancel()
	r, err := d.store(work, spec, image)
	if err != nil {
		return engine.Container{}, err
	}
	if err = d.start(work, r, spec, image); err == nil && ctx.Err() == nil {
		return r.container(engine.Running), nil
	}
	cleanup, cancel := uninterrupted(ctx)
	defer cancel()
	return engine.Container{}, errors.Join(ctx.Err(), d.wrapError("starting "+spec.Name, err), d.destroy(cleanup, r, 0))
}

// store makes the container's record, and its volume if that is missing.
func (d *daemon) store(ctx context.Context, spec engine.Spec, image localImage) (record, error) {
	// The ID is never used twice, so no call can mistake a successor for this container.
	id := spec.Name + "." + strings.ToLower(rand.Text()[:12])
	r := record{
		Container: containers.Container{
			ID: id, Image: image.Name(), Labels: map[string]string{nameLabel: spec.Name},
			Runtime: containers.RuntimeInfo{Name: plugins.RuntimeRuncV2}, Snapshotter: d.snapshotter(spec), SnapshotKey: id,
		},
		details: details{Version: detailsVersion, Annotations: spec.Annotations, Secrets: spec.Secrets, Ports: spec.Ports, Subnet: d.subnet(spec)},
	}
	maps.Copy(r.Labels, spec.Labels)
	encoded, err := json.Marshal(r.details)
	if err != nil {
		return r, err
	}
	r.Extensions = map[string]typeurl.Any{detailsExtension: &anypb.Any{TypeUrl: detailsExtension, Value: encoded}}
	if r.Spec, err = d.runtimeSpec(ctx, r.Container, spec, image.config.Config); err != nil {
		return r, err
	}
	if spec.Volume != nil {
		// Held until the record shows that the volume is in use.
		unlock, err := d.ensureVolume(ctx, *spec.Volume)
		if err != nil {
			return r, err
		}
		defer unlock()
		r.Labels[volumeLabel] = spec.Volume.Name
	}
	r.Container, err = d.ContainerService().Create(ctx, r.Container)
	return r, d.wrapError("creating "+spec.Name, err)
}

func (d *daemon) start(ctx context.Context, r record, spec engine.Spec, image localImage) error {
	network, err := d.network(r.Subnet)
	if err != nil {
		return err
	}
	dir := d.containerDir(r.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := writeHostsAndResolver(dir, spec, network.gateway); err != nil {
		return err
	}
	logger, err := prepareLogger(dir)
	if err != nil {
		return err
	}
	if _, err := d.SnapshotService(r.Snapshotter).Prepare(ctx, r.SnapshotKey, identity.ChainID(image.config.RootFS.DiffIDs).String()); err != nil {
		return err
	}
	container, err := d.LoadContainer(ctx, r.ID)
	if err != nil {
		return err
	}
	task, err := container.NewTask(ctx, cio.LogURI(logger))
	if err != nil {
		return err
	}
	address, err := d.attach(ctx, network, r.ID, task.Pid())
	if err != nil {
		return err
	}
	if err := d.setLabel(ctx, r, addressLabel, address); err != nil {
		return err
	}
	return task.Start(ctx)
}

func (d *daemon) Remove(ctx context.Context, c engine.Container) error {
	unlock, err := d.lock(ctx, d.containerLock(c.Name))
	if err != nil {
		return err
	}
	defer unlock()
	r, err := d.load(ctx, c.ID)
	if errors.Is(err, engine.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	if err := d.setLabel(ctx, r, removingLabel, "true"); err != nil {
		return d.wrapError("removing "+c.Name, err)
	}
	return d.destroy(ctx, r, engine.StopGrace)
}

// destroy removes whichever parts of a container exist. If it fails, the record stays for the next attempt.
func (d *daemon) destroy(ctx context.Context, r record, grace time.Duration) error {
	for _, step := range []func() error{
		func() error {
			if r.Labels[addressLabel] == "" {
				return d.deleteUnfinishedTask(ctx, r.ID)
			}
			return d.deleteTask(ctx, r.ID, grace)
		},
		func() error { return d.detach(ctx, r) },
		func() error { return d.SnapshotService(r.Snapshotter).Remove(ctx, r.SnapshotKey) },
		func() error { return os.RemoveAll(d.containerDir(r.ID)) },
		func() error { return d.ContainerService().Delete(ctx, r.ID) },
	} {
		if err := ignoreNotFound(step()); err != nil {
			return d.wrapError("removing "+r.Labels[nameLabel], err)
		}
	}
	return nil
}

func (d *daemon) deleteTask(ctx context.Context, id string, grace time.Duration) error {
	container, err := d.LoadContainer(ctx, id)
	if err != nil {
		return err
	}
	task, err := container.Task(ctx, nil)
	if err != nil {
		return err
	}
	if status, err := task.Status(ctx); err == nil && status.Status == client.Running && grace > 0 {
		patience, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if exited, err := task.Wait(patience); err == nil && task.Kill(ctx, syscall.SIGTERM) == nil {
			<-exited
		}
	}
	_, err = task.Delete(ctx, client.WithProcessKill)
	return err
}
