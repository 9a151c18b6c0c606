package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// Podman has two states that Docker lacks.
const (
	podmanInitialized = "initialized"
	podmanStopping    = "stopping"
)

// isGone reports whether a call failed for want of its container. Podman answers 500 if that goes during the call.
func isGone(err error) bool {
	return errdefs.IsNotFound(err) ||
		err != nil && (strings.HasSuffix(err.Error(), "no such container") || strings.HasSuffix(err.Error(), "container has already been removed"))
}

// createOnPodman makes the container that Docker would make of these options.
func (d *daemon) createOnPodman(ctx context.Context, options client.ContainerCreateOptions) (created client.ContainerCreateResult, err error) {
	host := options.HostConfig
	for path, list := range host.Tmpfs {
		if set := strings.Split(list, ","); !slices.Contains(set, "exec") && !slices.Contains(set, "noexec") {
			host.Tmpfs[path] = strings.TrimSuffix("noexec,"+list, ",")
		}
	}

	// Podman takes the seccomp profile as a path, which it has read by the time that it answers.
	file, err := os.CreateTemp("", "sandbox-browser-seccomp-*.json")
	if err != nil {
		return created, err
	}
	defer os.Remove(file.Name())
	option := &host.SecurityOpt[slices.IndexFunc(host.SecurityOpt, func(o string) bool { return strings.HasPrefix(o, seccompOption) })]
	_, err = file.WriteString(strings.TrimPrefix(*option, seccompOption))
	if err := errors.Join(err, file.Close()); err != nil {
		return created, err
	}
	*option = seccompOption + file.Name()

	created, err = d.ContainerCreate(ctx, options)
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "name is already in use"): // Up to 5.8.2, its status is 500.
		err = errdefs.ErrConflict.WithMessage(err.Error())
	case strings.Contains(err.Error(), "opening seccomp profile failed"):
		err = fmt.Errorf("%w. Podman reads it from this process's temporary folder: set TMPDIR to one that both see under the same path", err)
	}
	return created, err
}
