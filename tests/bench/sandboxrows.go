//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	baseline = "baseline"
	// idleAfter is how long a sandbox rests before its memory is read.
	idleAfter = 5 * time.Second
)

// A launcher goes from nothing to a loaded page in a headed container.
type launcher func(ctx context.Context, url string) (launched, error)

type launched struct {
	container func(context.Context) (string, error)
	remove    func(context.Context) error
}

func (b *bench) compareSandboxes(ctx context.Context) error {
	compare := func(title, unit string, atMost float64, measured map[string]samples) {
		b.report.compare(comparison{title, unit, []string{baseline}, atMost, measured})
	}
	if b.wants("start", "memory") {
		s, err := b.startService(ctx, object{"warmPool": 0})
		if err != nil {
			return err
		}
		if title := "Nothing to first page loaded, headed"; b.wants("start") {
			compare(title, "ms", 0.65, b.interleave(ctx, title, 31, []turn{{ours, b.starting(s.launch)}, {baseline, b.starting(b.launchBaseline)}}))
		}
		if title := "Idle memory with one page"; b.wants("memory") {
			compare(title, "MiB", 0.6, b.interleave(ctx, title, 3, []turn{{ours, b.idling(s.launch)}, {baseline, b.idling(b.launchBaseline)}}))
		}
		s.stop()
	}
	if title := "First page loaded, from the warm pool"; b.wants("pool") {
		s, err := b.startService(ctx, object{"warmPool": 1})
		if err != nil {
			return err
		}
		// The baseline waits for the pool too, so that a refill does not slow it.
		afterRefill := func(launch launcher) func(context.Context) (float64, error) {
			return func(ctx context.Context) (float64, error) {
				if err := s.awaitPool(ctx); err != nil {
					return 0, err
				}
				return b.starting(launch)(ctx)
			}
		}
		compare(title, "ms", 0.1, b.interleave(ctx, title, 5, []turn{{ours, afterRefill(s.launch)}, {baseline, afterRefill(b.launchBaseline)}}))
		s.stop()
	}
	if b.wants("size") {
		sizes := map[string]samples{}
		for side, name := range map[string]string{ours: b.image, baseline: b.baselineImage} {
			image, err := b.engine.client.ImageInspect(ctx, name)
			if err != nil {
				return err
			}
			sizes[side] = samples{float64(image.Size) / 1e6}
		}
		compare("Image size", "MB", 0.6, sizes)
	}
	return nil
}

// withSandbox launches, checks that the page loaded, measures, and removes the container.
func (b *bench) withSandbox(ctx context.Context, launch launcher, measure func(l launched, took float64) (float64, error)) (float64, error) {
	v := b.site.visit(b.engine.gateway, b.article)
	var l launched
	value, err := timed(func() (err error) { l, err = launch(ctx, v.url); return err })
	if err == nil {
		err = v.loaded(ctx)
	}
	if err == nil {
		value, err = measure(l, value)
	}
	if l.remove != nil {
		err = errors.Join(err, l.remove(context.WithoutCancel(ctx)))
	}
	return value, err
}

func (b *bench) starting(launch launcher) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		return b.withSandbox(ctx, launch, func(_ launched, took float64) (float64, error) { return took, nil })
	}
}

func (b *bench) idling(launch launcher) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		return b.withSandbox(ctx, launch, func(l launched, _ float64) (float64, error) {
			name, err := l.container(ctx)
			if err := errors.Join(err, pause(ctx, idleAfter)); err != nil {
				return 0, err
			}
			return b.engine.memory(ctx, name)
		})
	}
}

// launchBaseline starts the conventional image as OpenClaw starts its own, but asks more often whether it is ready.
func (b *bench) launchBaseline(ctx context.Context, url string) (launched, error) {
	docker, withInit := b.engine.client, true
	cdpPort, viewerPort := network.MustParsePort("9222/tcp"), network.MustParsePort("6080/tcp")
	ports := network.PortMap{cdpPort: {{HostIP: netip.MustParseAddr("127.0.0.1")}}, viewerPort: {{HostIP: netip.MustParseAddr("127.0.0.1")}}}
	created, err := docker.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config: &container.Config{
			Image: b.baselineImage, ExposedPorts: network.PortSet{cdpPort: {}, viewerPort: {}},
			Env: []string{"OPENCLAW_BROWSER_CDP_SOURCE_RANGE=" + b.engine.gateway + "/32"},
		},
		HostConfig: &container.HostConfig{
			Init: &withInit, ReadonlyRootfs: true, CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
			Tmpfs:       map[string]string{"/tmp": "", "/var/tmp": "", "/run": ""},
			NetworkMode: container.NetworkMode(b.engine.network), PortBindings: ports,
		},
	})
	if err != nil {
		return launched{}, err
	}
	l := launched{
		container: func(context.Context) (string, error) { return created.ID, nil },
		remove: func(ctx context.Context) error {
			_, err := docker.ContainerRemove(ctx, created.ID, client.ContainerRemoveOptions{Force: true})
			return err
		},
	}
	if _, err := docker.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return l, err
	}
	details, err := docker.ContainerInspect(ctx, created.ID, client.ContainerInspectOptions{})
	if err != nil {
		return l, err
	}
	published := details.Container.NetworkSettings.Ports[cdpPort]
	if len(published) == 0 {
		return l, errors.New("the baseline ended as it started")
	}
	address := net.JoinHostPort("127.0.0.1", published[0].HostPort)
	err = poll(ctx, 20*time.Millisecond, func() error { return controlAPI("http://"+address).call(ctx, "GET /json/version", nil, nil) })
	if err != nil {
		return l, err
	}
	t, err := openTab(ctx, address)
	if err != nil {
		return l, err
	}
	defer t.close()
	return l, t.navigate(ctx, url)
}

var lastSession int

func newSession() string {
	lastSession++
	return fmt.Sprintf("bench-%03d", lastSession)
}

func inSandbox(route, session string) string { return route + "?target=sandbox&session=" + session }

// launch opens a page for a session that has no sandbox yet.
func (s *service) launch(ctx context.Context, url string) (launched, error) {
	session := newSession()
	return launched{
		container: func(ctx context.Context) (string, error) {
			sandboxes, err := s.sandboxes(ctx)
			if err != nil || len(sandboxes) != 1 {
				return "", errors.Join(err, fmt.Errorf("there are %d sandboxes, not one", len(sandboxes)))
			}
			return sandboxes[0].Name, nil
		},
		remove: func(ctx context.Context) error {
			return s.api.call(ctx, inSandbox("POST /sandboxes/remove", session), object{}, nil)
		},
	}, s.api.call(ctx, inSandbox("POST /tabs/open", session), object{"url": url}, nil)
}

func (s *service) sandboxes(ctx context.Context) ([]action.SandboxInfo, error) {
	var reply action.SandboxesReply
	err := s.api.call(ctx, "GET /sandboxes?target=sandbox", nil, &reply)
	return reply.Sandboxes, err
}

// awaitPool returns once a sandbox is ready for the taking and has come to rest.
func (s *service) awaitPool(ctx context.Context) error {
	err := poll(ctx, 200*time.Millisecond, func() error {
		sandboxes, err := s.sandboxes(ctx)
		if err == nil && !slices.ContainsFunc(sandboxes, func(s action.SandboxInfo) bool { return s.State == "warm" }) {
			err = fmt.Errorf("the pool has no warm sandbox: %+v", sandboxes)
		}
		return err
	})
	return errors.Join(err, pause(ctx, time.Second))
}
