package docker

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func (d *daemon) ensureVolume(ctx context.Context, want engine.Volume) error {
	if _, err := d.VolumeCreate(ctx, client.VolumeCreateOptions{Name: want.Name, Labels: joinLabels(want.Labels, want.Annotations)}); err != nil {
		return d.explain("creating the volume "+want.Name, err)
	}
	// Docker answers that with the volume that is already there, but after a restart leaves out its labels.
	got, err := d.VolumeInspect(ctx, want.Name, client.VolumeInspectOptions{})
	if err != nil {
		return d.explain("inspecting the volume "+want.Name, err)
	}
	for key, value := range want.Labels {
		if got.Volume.Labels[key] != value {
			return fmt.Errorf("the Docker volume %s was not made for this sandbox (its label %s is %q, not %q); if its data is not needed, run `docker volume rm %[1]s`",
				want.Name, key, got.Volume.Labels[key], value)
		}
	}
	return nil
}

func (d *daemon) Volumes(ctx context.Context, labels map[string]string) ([]engine.Volume, error) {
	listed, err := d.VolumeList(ctx, client.VolumeListOptions{Filters: withLabels(labels)})
	if err != nil {
		return nil, d.explain("listing volumes", err)
	}
	volumes := make([]engine.Volume, len(listed.Items))
	for i, v := range listed.Items {
		volumes[i].Name = v.Name
		volumes[i].Labels, volumes[i].Annotations = splitLabels(v.Labels)
	}
	return volumes, nil
}

func (d *daemon) RemoveVolume(ctx context.Context, name string) error {
	if _, err := d.VolumeRemove(ctx, name, client.VolumeRemoveOptions{}); !errdefs.IsNotFound(err) {
		return d.explain("removing the volume "+name, err)
	}
	return nil
}
