package images

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/progress/progressui"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/tonistiigi/fsutil"

	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

const (
	defaultBase = "debian:bookworm-slim"
	// chromiumInfoPath is written by definitions/scripts/chromium.sh.
	chromiumInfoPath = "/usr/share/sandbox-browser/chromium.json"
)

func (b *builder) solve(ctx context.Context, options Options, contextDir string, exports []buildkit.ExportEntry) (Result, error) {
	files, err := fsutil.NewFS(contextDir)
	if err != nil {
		return Result{}, err
	}
	request := buildkit.SolveOpt{
		Exports:     exports,
		LocalMounts: map[string]fsutil.FS{"context": files, "dockerfile": files},
		SharedKey:   "sandbox-browser-" + options.arch(),
		Session: []session.Attachable{
			authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: authprovider.LoadAuthConfig(b.userConfig)}),
		},
	}
	if options.HostNetwork {
		request.AllowedEntitlements = []string{"network.host"}
	}
	display, err := progressui.NewDisplay(options.Progress, progressui.AutoMode)
	if err != nil {
		return Result{}, err
	}

	statuses, shown, displayed := make(chan *buildkit.SolveStatus), make(chan *buildkit.SolveStatus), make(chan struct{})
	var hints failureHints
	go func() {
		defer close(shown)
		for status := range statuses {
			hints.observe(status)
			shown <- status
		}
	}()
	go func() {
		defer close(displayed)
		// It fails only when cancelled, and must outlast a cancelled build to drain the statuses.
		_, _ = display.UpdateFrom(context.WithoutCancel(ctx), shown)
	}()

	var labels map[string]string
	_, err = b.buildkit.Build(ctx, request, "sandbox-browser", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		// An older daemon would run the first exporter alone, and report success.
		if len(exports) > 1 && new(c.BuildOpts().LLBCaps).Supports(pb.CapMultipleExporters) != nil {
			return nil, errors.New("this buildkitd exports to one place at a time; use BuildKit 0.13 or later, or build once with --push and once without")
		}
		built, err := c.Solve(ctx, gateway.SolveRequest{Frontend: "dockerfile.v0", FrontendOpt: b.frontendOptions(options)})
		if err != nil {
			return nil, err
		}
		labels, err = labelsFor(options, func(path string) ([]byte, error) {
			root, err := built.SingleRef()
			if err != nil {
				return nil, err
			}
			return root.ReadFile(ctx, gateway.ReadRequest{Filename: path})
		})
		if err != nil {
			return nil, err
		}
		return built, addLabels(built, labels)
	}, statuses)
	<-displayed
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if err != nil {
		return Result{}, hints.explain(options, err)
	}
	return resultOf(options, labels), nil
}

func resultOf(options Options, labels map[string]string) Result {
	return Result{Tag: options.Tag, Platform: options.Platform, Chromium: labels[imageinfo.ChromiumVersionLabel]}
}

func (b *builder) frontendOptions(options Options) map[string]string {
	attrs := map[string]string{
		"target":         options.Image,
		"platform":       options.Platform,
		"build-arg:BASE": cmp.Or(options.Base, defaultBase),
	}
	for name, proxy := range b.userConfig.ParseProxyConfig("default", nil) {
		attrs["build-arg:"+name] = *proxy
	}
	if options.Bootstrap {
		attrs["build-arg:BASE"] = "bootstrap"
	}
	if options.HostNetwork {
		attrs["force-network-mode"] = "host"
	}
	if options.Refresh {
		attrs["no-cache"] = ""
		// A base that the user named may exist only on this engine. Its packages are upgraded all the same.
		if options.Base == "" {
			attrs["image-resolve-mode"] = "pull"
		}
	}
	return attrs
}

// labelsFor reads what a Dockerfile cannot put in a label: which Chromium it installed. An image that is not for
// its platform gets none.
func labelsFor(options Options, readFile func(path string) ([]byte, error)) (map[string]string, error) {
	if err := checkArchitecture(options, readFile); err != nil {
		return nil, err
	}
	image := options.Image
	labels := map[string]string{
		"org.opencontainers.image.title":       "sandbox-browser " + image,
		"org.opencontainers.image.description": imageSpecs[image].description,
		"org.opencontainers.image.source":      "https://" + modulePath,
		imageinfo.VersionLabel:                 version.String(),
	}
	if image != browserImage {
		return labels, nil
	}
	record, err := readFile(chromiumInfoPath)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", chromiumInfoPath, err)
	}
	var chromium struct{ Version, Date string }
	if err := json.Unmarshal(record, &chromium); err != nil {
		return nil, fmt.Errorf("reading %s: %w", chromiumInfoPath, err)
	}
	labels["org.opencontainers.image.description"] += " (Chromium " + chromium.Version + ")"
	labels[imageinfo.ContractLabel] = imageinfo.Contract
	labels[imageinfo.AdminAPILabel] = imageinfo.AdminAPI
	labels[imageinfo.ChromiumVersionLabel] = chromium.Version
	labels[imageinfo.ChromiumDateLabel] = chromium.Date
	return labels, nil
}

func addLabels(built *gateway.Result, labels map[string]string) error {
	var image dockerspec.DockerOCIImage
	if err := json.Unmarshal(built.Metadata[exptypes.ExporterImageConfigKey], &image); err != nil {
		return fmt.Errorf("reading the image's configuration: %w", err)
	}
	if image.Config.Labels == nil {
		image.Config.Labels = map[string]string{}
	}
	maps.Copy(image.Config.Labels, labels)
	config, err := json.Marshal(image)
	if err != nil {
		return err
	}
	built.AddMeta(exptypes.ExporterImageConfigKey, config)
	return nil
}
