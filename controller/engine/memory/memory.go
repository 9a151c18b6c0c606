// Package memory is an engine for tests. Its sandboxes are goroutines, reached through in-memory pipes, so it needs no
// daemon, Chromium, network or root, and it works under [testing/synctest].
//
// A sandbox starts, is claimed, adopted, pooled, pruned, stopped and lost as a real one is, through the entrypoint's own
// code. It runs no process: its browser has no tabs and cannot open one, it has no screen and moves no files, a volume
// holds no data, and the limits and the network policy are accepted and confine nothing.
package memory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

// Name is the value of the "engine" setting that selects this engine.
const Name = "memory"

// Engine implements [engine.Engine]. It outlives Close, as a daemon would, so give the same one to several controllers
// to test replicas or a restart.
type Engine struct {
	mu sync.Mutex
	// containers and volumes are keyed by name, and images by reference.
	containers map[string]*container
	volumes    map[string]engine.Volume
	images     map[string]engine.Image
}

// New returns an engine that has the default image.
func New() *Engine {
	e := &Engine{containers: map[string]*container{}, volumes: map[string]engine.Volume{}, images: map[string]engine.Image{}}
	e.BuildImage(imageinfo.Browser)
	return e
}

// BuildImage adds an image, or replaces it with a newer one, which makes its sandboxes outdated.
func (e *Engine) BuildImage(ref string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.images[ref] = engine.Image{ID: rand.Text(), Created: time.Now(), Simulated: true,
		Labels: map[string]string{imageinfo.ContractLabel: imageinfo.Contract, imageinfo.AdminAPILabel: imageinfo.AdminAPI}}
}

// Kill ends the named sandbox as a crash would.
func (e *Engine) Kill(name string, exit engine.Exit) error {
	c, err := e.find(engine.Container{Name: name})
	if err == nil {
		c.stop(exit)
	}
	return err
}

// Pause has the named sandbox accept connections and answer nothing until resume is called, as `docker pause` does.
func (e *Engine) Pause(name string) (resume func(), err error) {
	c, err := e.find(engine.Container{Name: name})
	if err != nil {
		return nil, err
	}
	resumed := make(chan struct{})
	c.resumed.Store(&resumed)
	return sync.OnceFunc(func() { close(resumed) }), nil
}

// Reset removes every sandbox and volume, which ends the engine's goroutines.
func (e *Engine) Reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.containers {
		c.stop(terminated)
	}
	clear(e.containers)
	clear(e.volumes)
}

// find takes any container of that name if wanted has no ID.
func (e *Engine) find(wanted engine.Container) (*container, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.containers[wanted.Name]; c != nil && (wanted.ID == "" || wanted.ID == c.id) {
		return c, nil
	}
	return nil, fmt.Errorf("%w: %s", engine.ErrNotFound, wanted.Name)
}

// Name implements [engine.Engine].
func (e *Engine) Name() string { return Name }

// Close implements [engine.Engine].
func (e *Engine) Close() error { return nil }

// Create implements [engine.Runner]. It refuses a Command, since it runs none.
func (e *Engine) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	if len(spec.Command) > 0 {
		return engine.Container{}, fmt.Errorf("%w: the in-memory engine runs no commands", errors.ErrUnsupported)
	}
	if _, err := e.Image(ctx, spec.Image); err != nil {
		return engine.Container{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.containers[spec.Name] != nil {
		return engine.Container{}, fmt.Errorf("%w: %s", engine.ErrNameTaken, spec.Name)
	}
	if v := spec.Volume; v != nil && e.volumes[v.Name].Name == "" {
		e.volumes[v.Name] = engine.Volume{Name: v.Name, Labels: v.Labels, Annotations: v.Annotations}
	}
	e.containers[spec.Name] = start(spec)
	return e.containers[spec.Name].describe(), nil
}

// List implements [engine.Runner].
func (e *Engine) List(ctx context.Context, labels map[string]string) (found []engine.Container, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.containers {
		if specfield.HasLabels(c.spec.Labels, labels) {
			found = append(found, c.describe())
		}
	}
	return found, ctx.Err()
}

// Wait implements [engine.Runner].
func (e *Engine) Wait(ctx context.Context, wanted engine.Container, state engine.State) (engine.Container, error) {
	c, err := e.find(wanted)
	if err != nil {
		return engine.Container{}, err
	}
	if state == engine.Exited {
		select {
		case <-c.ctx.Done():
		case <-ctx.Done():
			return engine.Container{}, ctx.Err()
		}
	}
	return c.describe(), nil
}

// Dial implements [engine.Runner].
func (e *Engine) Dial(ctx context.Context, wanted engine.Container, port int) (net.Conn, error) {
	c, err := e.find(wanted)
	if err != nil {
		return nil, err
	}
	return c.dial(ctx, port)
}

// Remove implements [engine.Runner].
func (e *Engine) Remove(_ context.Context, wanted engine.Container) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.containers[wanted.Name]; c != nil && c.id == wanted.ID {
		c.stop(terminated)
		delete(e.containers, wanted.Name)
	}
	return nil
}

// Image implements [engine.Inspector].
func (e *Engine) Image(ctx context.Context, ref string) (engine.Image, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if image, ok := e.images[ref]; ok {
		return image, ctx.Err()
	}
	return engine.Image{}, fmt.Errorf("%w: %s", engine.ErrImageMissing, ref)
}

// Secrets implements [engine.Inspector].
func (e *Engine) Secrets(_ context.Context, wanted engine.Container) (map[string]string, error) {
	c, err := e.find(wanted)
	if err != nil {
		return nil, err
	}
	return maps.Clone(c.spec.Secrets), nil
}

// Logs implements [engine.Inspector]. A sandbox logs only why it could not start.
func (e *Engine) Logs(_ context.Context, wanted engine.Container, _ int) (string, error) {
	c, err := e.find(wanted)
	if err != nil {
		return "", err
	}
	return c.log, nil
}

// Memory implements [engine.Inspector].
func (e *Engine) Memory(context.Context, engine.Container) (int64, error) {
	return 0, errors.ErrUnsupported
}

// Check implements [engine.Inspector].
func (e *Engine) Check(context.Context, engine.Spec) []engine.Check {
	return []engine.Check{{ID: "engine", Status: engine.Warn, Summary: "in memory, with no real browser", Fix: "Outside tests, choose another engine."}}
}

// Volumes implements [engine.VolumeStore].
func (e *Engine) Volumes(_ context.Context, labels map[string]string) (found []engine.Volume, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range e.volumes {
		if specfield.HasLabels(v.Labels, labels) {
			found = append(found, v)
		}
	}
	return found, nil
}

// RemoveVolume implements [engine.VolumeStore].
func (e *Engine) RemoveVolume(_ context.Context, name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.containers {
		if v := c.spec.Volume; v != nil && v.Name == name {
			return fmt.Errorf("the volume %s is in use by %s", name, c.spec.Name)
		}
	}
	delete(e.volumes, name)
	return nil
}
