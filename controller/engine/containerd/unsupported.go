//go:build !linux

package containerd

import (
	"context"
	"fmt"
	"net"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

const useAnother = `set sandbox.browser.engine to "docker" or "kubernetes"`

var errNotLinux = fmt.Errorf("%w: the containerd engine runs only on Linux; %s", engine.ErrUnavailable, useAnother)

type unsupported struct{}

func newEngine(config.Containerd) engine.Engine { return unsupported{} }

func (unsupported) Name() string { return engineName }
func (unsupported) Close() error { return nil }

func (unsupported) Check(context.Context, engine.Spec) []engine.Check {
	return []engine.Check{{ID: "engine", Status: engine.Fail, Summary: "the containerd engine runs only on Linux", Fix: useAnother}}
}

func (unsupported) Create(context.Context, engine.Spec) (engine.Container, error) {
	return engine.Container{}, errNotLinux
}

func (unsupported) List(context.Context, map[string]string) ([]engine.Container, error) {
	return nil, errNotLinux
}

func (unsupported) Wait(context.Context, engine.Container, engine.State) (engine.Container, error) {
	return engine.Container{}, errNotLinux
}

func (unsupported) Dial(context.Context, engine.Container, int) (net.Conn, error) {
	return nil, errNotLinux
}

func (unsupported) Image(context.Context, string) (engine.Image, error) {
	return engine.Image{}, errNotLinux
}

func (unsupported) Secrets(context.Context, engine.Container) (map[string]string, error) {
	return nil, errNotLinux
}

func (unsupported) Volumes(context.Context, map[string]string) ([]engine.Volume, error) {
	return nil, errNotLinux
}

func (unsupported) Remove(context.Context, engine.Container) error { return errNotLinux }
func (unsupported) Logs(context.Context, engine.Container, int) (string, error) {
	return "", errNotLinux
}
func (unsupported) Memory(context.Context, engine.Container) (int64, error) { return 0, errNotLinux }
func (unsupported) RemoveVolume(context.Context, string) error              { return errNotLinux }
