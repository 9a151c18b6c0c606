package images

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Podman has no BuildKit. Its own builder reads the same Dockerfile, through the API of Docker's older builder.

var builtImageLine = regexp.MustCompile(`^Successfully built ([0-9a-f]+)\n$`)

// buildOnPodman builds twice, because the labels come from a file in the image. Only the second image gets the tag.
func (b *builder) buildOnPodman(ctx context.Context, options Options, contextDir string) (Result, error) {
	base := cmp.Or(options.Base, defaultBase)
	request := client.ImageBuildOptions{
		Target:    options.Image,
		Platforms: []ocispec.Platform{{OS: "linux", Architecture: options.arch()}},
		BuildArgs: b.userConfig.ParseProxyConfig("default", map[string]*string{"BASE": &base}),
		NoCache:   options.Refresh,
		// A base that the user named may exist only on this engine. Its packages are upgraded all the same.
		PullParent: options.Refresh && options.Base == "" && !options.Bootstrap,
	}
	if options.Bootstrap {
		base = "bootstrap"
	} else if options.Base != "" {
		host, login, err := b.loginFor(ctx, options.Base)
		if err != nil {
			return Result{}, err
		}
		// Without one, Podman uses those of `podman login`.
		if login.Password != "" || login.IdentityToken != "" {
			request.AuthConfigs = map[string]registry.AuthConfig{host: login}
		}
	}
	unlabelled, err := b.runPodmanBuild(ctx, options, contextDir, request)
	if err != nil {
		return Result{}, err
	}

	labels, err := labelsFor(options, func(path string) ([]byte, error) { return b.readFromImage(ctx, unlabelled, path) })
	if err != nil {
		return Result{}, err
	}
	// Podman would write the request's labels in any order, and so make a new image each time.
	dockerfile := "FROM " + unlabelled + "\nLABEL"
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		dockerfile += fmt.Sprintf(" %s=%q", name, labels[name])
	}
	labelDir := contextDir + "-labels"
	if err := errors.Join(os.Mkdir(labelDir, 0o700), os.WriteFile(filepath.Join(labelDir, "Dockerfile"), []byte(dockerfile), 0o600)); err != nil {
		return Result{}, err
	}
	_, err = b.runPodmanBuild(ctx, options, labelDir, client.ImageBuildOptions{Tags: []string{options.Tag}, Platforms: request.Platforms})
	return resultOf(options, labels), err
}

// runPodmanBuild returns the image's ID.
func (b *builder) runPodmanBuild(ctx context.Context, options Options, dir string, request client.ImageBuildOptions) (id string, err error) {
	files, sender := io.Pipe()
	defer files.Close()
	go func() {
		archive := tar.NewWriter(sender)
		sender.CloseWithError(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	}()
	request.Dockerfile, request.Remove, request.ForceRemove = "Dockerfile", true, true
	// Through this API, Podman always builds in its machine's network.
	options.HostNetwork = true
	var hints failureHints
	response, err := b.docker.ImageBuild(ctx, files, request)
	if err == nil {
		defer response.Body.Close()
		err = jsonmessage.DisplayStream(response.Body, options.Progress, jsonmessage.WithMessagePrinter(func(m jsonstream.Message, out io.Writer) error {
			hints.observeOutput([]byte(m.Stream))
			if built := builtImageLine.FindStringSubmatch(m.Stream); built != nil {
				id = built[1]
			}
			return jsonmessage.Display(m, out, false, 0)
		}))
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		hints.pullFailed = strings.Contains(err.Error(), "creating build container")
		return "", hints.explain(options, errors.New(strings.TrimSpace(err.Error())))
	case id == "":
		return "", fmt.Errorf("building %s: Podman ended the build without an image", options.Tag)
	}
	return id, nil
}

// readFromImage reads a small file through a container that never runs.
func (b *builder) readFromImage(ctx context.Context, image, path string) (content []byte, err error) {
	const maxBytes = 1 << 20
	lasting := context.WithoutCancel(ctx) // Hanging up would leave the container behind.
	created, err := b.docker.ContainerCreate(lasting, client.ContainerCreateOptions{
		Config: &container.Config{Image: image}, HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		_, removal := b.docker.ContainerRemove(lasting, created.ID, client.ContainerRemoveOptions{Force: true})
		err = errors.Join(err, removal)
	}()
	copied, err := b.docker.CopyFromContainer(ctx, created.ID, client.CopyFromContainerOptions{SourcePath: path})
	if err != nil {
		return nil, err
	}
	defer copied.Content.Close()
	archive := tar.NewReader(copied.Content)
	if _, err := archive.Next(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(archive, maxBytes))
}
