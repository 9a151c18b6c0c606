package containerd

import (
	"context"
	"fmt"

	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

type localImage struct {
	client.Image
	config ocispec.Image
}

func (d *daemon) image(ctx context.Context, ref string) (localImage, error) {
	// containerd stores names in full, where Docker and the settings shorten them.
	name, err := reference.ParseDockerRef(ref)
	if err != nil {
		return localImage{}, fmt.Errorf("sandbox.browser.image is %q: %w", ref, err)
	}
	var found localImage
	if found.Image, err = d.GetImage(ctx, name.String()); err == nil {
		found.config, err = found.Spec(ctx)
	}
	if errdefs.IsNotFound(err) {
		return found, fmt.Errorf("%w: containerd's namespace %s has no %s for this platform; build it with sandbox-browser-setup --output image.tar, then run: ctr --address %s --namespace %s images import image.tar",
			engine.ErrImageMissing, d.settings.Namespace, ref, d.settings.Address, d.settings.Namespace)
	}
	return found, d.wrapError("reading the image "+ref, err)
}

func (d *daemon) unpackedImage(ctx context.Context, ref, snapshotter string) (localImage, error) {
	image, err := d.image(ctx, ref)
	if err != nil {
		return image, err
	}
	unpacked, err := image.IsUnpacked(ctx, snapshotter)
	if err == nil && !unpacked {
		err = image.Unpack(ctx, snapshotter)
	}
	return image, d.wrapError(fmt.Sprintf("unpacking %s for the snapshotter %s (sandbox.browser.containerd.snapshotter)", ref, snapshotter), err)
}

func (d *daemon) Image(ctx context.Context, ref string) (engine.Image, error) {
	image, err := d.image(ctx, ref)
	if err != nil {
		return engine.Image{}, err
	}
	described := engine.Image{ID: image.Target().Digest.String(), Labels: image.config.Config.Labels}
	if image.config.Created != nil {
		described.Created = *image.config.Created
	}
	return described, nil
}
