// Package images builds the container images with BuildKit, on a Docker engine or a standalone buildkitd. It is
// the body of sandbox-browser-setup, and its API may change in any release.
package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

const browserImage = "browser"

// imageSpec is what the builder knows of an image beyond its target in the Dockerfile.
type imageSpec struct {
	tag, description string
	// program is the directory under cmd/ whose binary the image holds, if any.
	program string
}

var imageSpecs = map[string]imageSpec{
	browserImage: {imageinfo.Browser, "Chromium for AI agents, with a guarded CDP relay and a viewer", entrypointProgram},
	"base":       {"openclaw-sandbox:bookworm-slim", "A sandbox for an agent's commands", ""},
	"common":     {"openclaw-sandbox-common:bookworm-slim", "A sandbox for an agent's commands, with compilers", ""},
	"controller": {"sandbox-browser-controller:latest", "The sandbox-browser service", controllerProgram},
}

// Options say what to build and where to put it. The zero value builds the browser image on the user's Docker engine.
type Options struct {
	// Image is "browser", which is the default, "base", "common" or "controller".
	Image string
	// Tag is the image's usual name if empty.
	Tag string
	// Base is debian:bookworm-slim if empty. It must be made from Debian 12.
	Base string
	// Bootstrap makes the base from Debian's packages with mmdebstrap, so that no image registry is needed.
	Bootstrap bool
	// Platform is one of [Platforms], or with Push several, parted by commas. Empty means the builder's own, and with
	// Push also those that it emulates.
	Platform string
	// HostNetwork runs the build's steps in the builder's network.
	HostNetwork bool
	// Refresh bypasses every cache, to pick up security updates.
	Refresh bool

	// BuildKit is the address of a standalone buildkitd. Empty means the Docker engine, which also keeps the image.
	BuildKit string
	// Output is a file to write the image to, as an archive that docker load and ctr import read.
	Output string
	// Containerd is the socket of a containerd to import the image into.
	Containerd string
	// ContainerdNamespace is the namespace of that import. Empty means the one that the containerd engine uses.
	ContainerdNamespace string
	// Push sends the image to the registry in Tag, with the user's Docker credentials.
	Push bool

	// Progress shows the build: live on a terminal, as plain lines elsewhere. Nil shows nothing.
	Progress io.Writer
}

// Result describes a built image.
type Result struct {
	Tag string
	// Platform is that of the image which the engine keeps, and which the archive or containerd gets.
	Platform string
	// Pushed lists the platforms that the tag has in its registry.
	Pushed []string
	// Chromium is the browser's version, in the browser image.
	Chromium string
}

// Build builds one image and delivers it wherever the options say.
func Build(ctx context.Context, options Options) (Result, error) {
	if err := options.applyDefaults(); err != nil {
		return Result{}, err
	}
	work, err := os.MkdirTemp("", "sandbox-browser-setup-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(work)

	exporter, err := newExporter(ctx, options, work)
	if err != nil {
		return Result{}, err
	}
	defer exporter.close()

	builder, err := connect(ctx, options)
	if err != nil {
		return Result{}, err
	}
	defer builder.close()

	platforms := builder.platformsFor(options)
	options.Platform = platforms[0]
	written := map[string]bool{}
	build := func(options Options, archive string) (Result, error) {
		dir := filepath.Join(work, "context-"+options.arch())
		if !written[dir] {
			if err := writeContext(ctx, options, dir); err != nil {
				return Result{}, err
			}
			written[dir] = true
		}
		return builder.build(ctx, options, dir, archive)
	}
	var result Result
	if len(platforms) == 1 {
		result, err = build(options, exporter.archive)
	} else {
		result, err = builder.pushTogether(ctx, options, platforms, func(part Options) (Result, error) { return build(part, "") })
		if err == nil && (builder.docker != nil || exporter.archive != "") {
			// This comes from the cache.
			kept := options
			kept.Push, kept.Refresh = false, false
			result, err = build(kept, exporter.archive)
		}
	}
	if err != nil {
		return Result{}, err
	}
	if options.Push {
		result.Pushed = platforms
	}
	return result, exporter.finish(ctx, result)
}

// applyDefaults fills in the defaults, and refuses options that are malformed or conflict.
func (o *Options) applyDefaults() error {
	o.Image = cmp.Or(o.Image, browserImage)
	spec, known := imageSpecs[o.Image]
	if !known {
		return fmt.Errorf("there is no image %q: choose browser, base, common or controller", o.Image)
	}
	if o.Progress == nil {
		o.Progress = io.Discard
	}

	var problems []error
	refuse := func(when bool, message string) {
		if when {
			problems = append(problems, errors.New(message))
		}
	}
	refuse(o.Push && o.Tag == "", "--push needs a --tag that names your registry, as in registry.example/team/browser:1")
	refuse(o.Bootstrap && o.Base != "", "--bootstrap and --base each choose the base image: give one of them")
	refuse(o.BuildKit != "" && o.Output == "" && o.Containerd == "" && !o.Push,
		"buildkitd keeps no images: add --output FILE, --containerd SOCKET or --push")
	refuse(o.ContainerdNamespace != "" && o.Containerd == "", "--containerd-namespace needs --containerd SOCKET")
	refuse(len(o.platforms()) > 1 && !o.Push, "only a registry keeps two platforms under one tag: add --push, or build once for each")
	for _, platform := range o.platforms() {
		refuse(!slices.Contains(Platforms, platform), fmt.Sprintf("--platform %q is not offered: choose linux/amd64 or linux/arm64", platform))
	}

	tag, err := reference.ParseNormalizedNamed(cmp.Or(o.Tag, spec.tag))
	if err != nil {
		problems = append(problems, fmt.Errorf("--tag %q is not an image name such as %s: %w", o.Tag, spec.tag, err))
	} else {
		_, pinned := tag.(reference.Digested)
		refuse(pinned, "--tag cannot hold a digest: the build decides it")
		o.Tag = reference.FamiliarString(reference.TagNameOnly(tag))
	}
	if _, err := reference.ParseNormalizedNamed(o.Base); o.Base != "" && err != nil {
		problems = append(problems, fmt.Errorf("--base %q is not an image name such as %s: %w", o.Base, defaultBase, err))
	}
	return errors.Join(problems...)
}

// name is the tag with its registry spelled out, which is how containerd and Kubernetes look an image up.
func (o Options) name() reference.Named {
	name, _ := reference.ParseNormalizedNamed(o.Tag) // applyDefaults has checked it
	return name
}

func (o Options) platforms() []string {
	return strings.Fields(strings.ReplaceAll(o.Platform, ",", " "))
}

// arch is the platform's architecture, which Go and Debian name alike.
func (o Options) arch() string { return strings.TrimPrefix(o.Platform, "linux/") }

func (o Options) printProgress(format string, args ...any) {
	fmt.Fprintf(o.Progress, format+"\n", args...)
}
