// Package engine is what the controller needs of a container engine. The packages below it implement it for Docker,
// containerd and Kubernetes, and package enginetest holds the suite that each of them passes.
//
// A container is created running, runs once and is removed: none is ever restarted. An engine keeps no record of its
// own, so two processes that use one daemon see the same containers.
package engine

import (
	"context"
	"errors"
	"net"
)

// Engines wrap these errors, adding the cause and the next step in words that suit the engine.
var (
	// ErrUnavailable means that the daemon or cluster does not answer, or refuses us.
	ErrUnavailable = errors.New("the container engine is unavailable")
	// ErrImageMissing means that the engine does not have the image and cannot get it.
	ErrImageMissing = errors.New("the image is missing")
	// ErrNameTaken means that a container of that name exists, whoever owns it.
	ErrNameTaken = errors.New("the container's name is taken")
	// ErrNotFound means that the container no longer exists.
	ErrNotFound = errors.New("the container does not exist")
)

// Engine runs sandboxes. It is safe for concurrent use, and contacts nothing until a method that takes a context is
// called, so a program can construct every engine and let its settings choose one.
type Engine interface {
	// Name is the value of the "engine" setting that selects this engine.
	Name() string

	Runner
	Inspector
	VolumeStore

	// Close releases connections. Containers keep running.
	Close() error
}

// Runner creates, finds, reaches and removes containers. A Container argument stands for that very container: one
// that has since taken its name is never touched.
type Runner interface {
	// Create makes the container, and its network and volume if they are missing, and returns once it has been
	// started; it may have exited already. Of concurrent calls with one name, one wins and the rest get ErrNameTaken.
	// On any failure, a cancelled context included, it leaves no container behind.
	Create(ctx context.Context, spec Spec) (Container, error)

	// List returns the containers, in any state, that carry all of these labels.
	List(ctx context.Context, labels map[string]string) ([]Container, error)

	// Wait blocks until the container has reached state or a later one, and returns it as it then is, with Exit set
	// if it has exited. It returns ErrNotFound if the container is removed first.
	Wait(ctx context.Context, c Container, state State) (Container, error)

	// Dial connects to one of Spec.Ports of a running container. The context bounds the dial, not the connection.
	// Where a forwarder is in between, a closed port may show only as a connection that ends at once.
	Dial(ctx context.Context, c Container, port int) (net.Conn, error)

	// Remove stops the container with SIGTERM, kills it after StopGrace, and returns when it is gone and its name is
	// free. Its volume stays. Removing a container that is already gone succeeds.
	Remove(ctx context.Context, c Container) error
}

// Inspector answers questions that are asked rarely: on adoption, after a failure, or by the operator.
type Inspector interface {
	// Image describes a local image, or returns ErrImageMissing. An engine that cannot see images before it runs them
	// returns errors.ErrUnsupported.
	Image(ctx context.Context, ref string) (Image, error)

	// Secrets returns Spec.Secrets as the container was created with them.
	Secrets(ctx context.Context, c Container) (map[string]string, error)

	// Logs returns the last lines of the container's stdout and stderr, at most MaxLogBytes, also after it has exited.
	Logs(ctx context.Context, c Container, lines int) (string, error)

	// Memory returns the bytes that a running container uses, without reclaimable file cache, or
	// errors.ErrUnsupported where the engine has no such figure.
	Memory(ctx context.Context, c Container) (int64, error)

	// Check tests, without creating anything, that the engine answers and could run spec. The first check has the ID
	// "engine". The image is left to the caller.
	Check(ctx context.Context, spec Spec) []Check
}

// VolumeStore finds and removes the volumes that Create made.
type VolumeStore interface {
	// Volumes returns the volumes that carry all of these labels. Their Path is empty.
	Volumes(ctx context.Context, labels map[string]string) ([]Volume, error)

	// RemoveVolume deletes a volume that no container uses, with its data. Removing one that is gone succeeds.
	RemoveVolume(ctx context.Context, name string) error
}

// Local marks an engine whose containers share the controller's processors, so that only a few are started at once.
type Local interface {
	Local()
}
