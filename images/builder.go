package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	buildkit "github.com/moby/buildkit/client"
	docker "github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/internal/dockerhost"
)

const connectTimeout = 30 * time.Second

// builder is the BuildKit inside a Docker engine, a standalone one, or Podman.
type builder struct {
	// buildkit is nil for Podman.
	buildkit *buildkit.Client
	// docker is nil for a standalone buildkitd.
	docker   *docker.Client
	platform string
	// emulated are the other platforms whose programs it can run. Podman does not tell.
	emulated []string
	// userConfig is the docker command's configuration, for registry credentials and proxies.
	userConfig *configfile.ConfigFile
}

func connect(ctx context.Context, options Options) (*builder, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	b := &builder{userConfig: config.LoadDefaultConfigFile(options.Progress)}
	if options.BuildKit != "" {
		if err := b.dial(ctx, options.BuildKit); err != nil {
			return nil, fmt.Errorf("no buildkitd answers at %s: %w. Start it, or give --buildkit an address such as "+
				"unix:///run/buildkit/buildkitd.sock", options.BuildKit, err)
		}
		return b, nil
	}

	endpoint, err := dockerhost.Find()
	if err != nil {
		return nil, err
	}
	engine, err := endpoint.Client()
	if err != nil {
		return nil, err
	}
	podman, err := dockerhost.IsPodman(ctx, engine)
	if err != nil {
		engine.Close()
		return nil, fmt.Errorf("no Docker engine answers at %s: %w. Start it, set DOCKER_HOST, or build with --buildkit ADDRESS. %s",
			endpoint, err, dockerhost.PodmanFix)
	}
	b.docker = engine
	if podman {
		version, err := engine.ServerVersion(ctx, docker.ServerVersionOptions{})
		if err != nil {
			engine.Close()
			return nil, fmt.Errorf("asking Podman at %s for its architecture: %w", endpoint, err)
		}
		b.platform = "linux/" + version.Arch
		return b, nil
	}
	err = b.dial(ctx, "",
		buildkit.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return engine.DialHijack(ctx, "/grpc", "h2c", nil)
		}),
		buildkit.WithSessionDialer(func(ctx context.Context, protocol string, meta map[string][]string) (net.Conn, error) {
			return engine.DialHijack(ctx, "/session", protocol, meta)
		}))
	if err != nil && ctx.Err() == nil {
		// API 1.53 deprecates those two routes, and serves gRPC on the socket itself.
		direct := buildkit.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return engine.Dialer()(ctx) })
		if b.dial(ctx, "", direct) == nil {
			return b, nil
		}
	}
	if err != nil {
		engine.Close()
		return nil, fmt.Errorf("the engine at %s offers no BuildKit: %w. Use Docker 20.10.10 or later, or --buildkit ADDRESS", endpoint, err)
	}
	return b, nil
}

func (b *builder) dial(ctx context.Context, address string, options ...buildkit.ClientOpt) error {
	client, err := buildkit.New(ctx, address, options...)
	if err != nil {
		return err
	}
	workers, err := client.ListWorkers(ctx)
	if err == nil && (len(workers) == 0 || len(workers[0].Platforms) == 0) {
		err = errors.New("it has no worker")
	}
	if err != nil {
		client.Close()
		return err
	}
	b.buildkit, b.platform = client, "linux/"+workers[0].Platforms[0].Architecture
	for _, other := range workers[0].Platforms[1:] {
		b.emulated = append(b.emulated, "linux/"+other.Architecture)
	}
	return nil
}

func (b *builder) close() {
	if b.buildkit != nil {
		b.buildkit.Close()
	}
	if b.docker != nil {
		b.docker.Close()
	}
}

// build makes the image, pushes it if asked, and writes it to archive unless that is empty.
func (b *builder) build(ctx context.Context, options Options, contextDir, archive string) (Result, error) {
	if b.docker == nil {
		return b.solve(ctx, options, contextDir, standaloneExports(options, archive))
	}

	// An engine builds only into its own store, so it does the rest too.
	result, err := b.buildOnEngine(ctx, options, contextDir)
	if err == nil && archive != "" {
		err = b.save(ctx, options, archive)
	}
	if err == nil && options.Push {
		err = b.push(ctx, options)
	}
	return result, err
}

func (b *builder) buildOnEngine(ctx context.Context, options Options, contextDir string) (Result, error) {
	if b.buildkit == nil {
		return b.buildOnPodman(ctx, options, contextDir)
	}
	return b.solve(ctx, options, contextDir, []buildkit.ExportEntry{{Type: "moby", Attrs: map[string]string{"name": options.Tag}}})
}

func standaloneExports(options Options, archive string) []buildkit.ExportEntry {
	var exports []buildkit.ExportEntry
	name := options.name().String()
	if archive != "" {
		exports = append(exports, buildkit.ExportEntry{
			Type:   buildkit.ExporterDocker,
			Attrs:  map[string]string{"name": name},
			Output: func(map[string]string) (io.WriteCloser, error) { return os.Create(archive) },
		})
	}
	if options.Push {
		exports = append(exports, buildkit.ExportEntry{Type: buildkit.ExporterImage, Attrs: map[string]string{"name": name, "push": "true"}})
	}
	return exports
}

func (b *builder) save(ctx context.Context, options Options, archive string) error {
	options.printProgress("Saving %s", options.Tag)
	content, err := b.docker.ImageSave(ctx, []string{options.Tag})
	if err == nil {
		defer content.Close()
		err = writeFile(archive, content)
	}
	if err != nil {
		return fmt.Errorf("saving %s: %w", options.Tag, err)
	}
	return nil
}
