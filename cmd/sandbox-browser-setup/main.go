// Command sandbox-browser-setup builds the container images. It needs no checkout and no docker command.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/images"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox-browser-setup:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	// The flag parser stops at the first argument, so an image's name before the flags is taken out for it.
	var names []string
	if len(args) > 1 && !strings.HasPrefix(args[1], "-") {
		names, args = []string{args[1]}, append([]string{args[0]}, args[2:]...)
	}
	return newApp(names).RunContext(ctx, args)
}

func newApp(names []string) *cli.App {
	options := images.Options{Progress: os.Stderr}
	return &cli.App{
		Name:      "sandbox-browser-setup",
		Usage:     "build the sandbox images",
		UsageText: "sandbox-browser-setup [browser|base|common|controller] [flags]",
		Description: "browser (the default) runs Chromium for an agent. base and common are sandboxes for an agent's commands.\n" +
			"controller runs the sandbox-browser service.",
		Version:         version.String(),
		HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "tag", Usage: "name the image `NAME` instead of its usual name", Destination: &options.Tag},
			&cli.StringFlag{Name: "base", Usage: "build on `IMAGE` instead of debian:bookworm-slim", Destination: &options.Base},
			&cli.BoolFlag{Name: "bootstrap", Usage: "make the base from Debian's packages, with no image registry", DisableDefaultText: true, Destination: &options.Bootstrap},
			&cli.BoolFlag{Name: "refresh", Usage: "pass the cache, to pick up security updates", DisableDefaultText: true, Destination: &options.Refresh},
			&cli.StringFlag{Name: "network", Value: "default", Usage: "`MODE` of the build's network: default or host"},
			&cli.StringFlag{Name: "platform", Usage: "build for `PLATFORM`: linux/amd64, linux/arm64, or with --push both, parted by a comma"},
			&cli.StringFlag{Name: "buildkit", Usage: "build on the buildkitd at `ADDRESS` instead of Docker", Destination: &options.BuildKit},
			&cli.StringFlag{Name: "output", Usage: "write the image to the archive `FILE`", Destination: &options.Output},
			&cli.StringFlag{Name: "containerd", Usage: "import the image into the containerd at `SOCKET`", Destination: &options.Containerd},
			&cli.StringFlag{Name: "containerd-namespace", Usage: "import into `NAMESPACE`; Kubernetes reads k8s.io", DefaultText: "sandbox-browser", Destination: &options.ContainerdNamespace},
			&cli.BoolFlag{Name: "push", Usage: "push to the registry in --tag, with your Docker credentials; for amd64 and arm64, if the builder can run both", DisableDefaultText: true, Destination: &options.Push},
			&cli.BoolFlag{Name: "print-apparmor", Usage: "build nothing, and print an AppArmor profile that lets sandboxes start", DisableDefaultText: true},
		},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return fmt.Errorf("%w; see --help", err) },
		Action: func(c *cli.Context) error {
			if c.Bool("print-apparmor") {
				_, err := io.WriteString(c.App.Writer, images.AppArmorProfile)
				return err
			}
			if names = append(names, c.Args().Slice()...); len(names) > 1 {
				return fmt.Errorf("name one image, before or after all flags; got %q", names)
			} else if len(names) == 1 {
				options.Image = names[0]
			}
			network := c.String("network")
			if network != "default" && network != "host" {
				return fmt.Errorf("--network %q is not offered: choose default or host", network)
			}
			options.HostNetwork = network == "host"
			var platforms []string
			for platform := range strings.FieldsSeq(strings.ReplaceAll(c.String("platform"), ",", " ")) {
				if !strings.Contains(platform, "/") {
					platform = "linux/" + platform
				}
				platforms = append(platforms, platform)
			}
			options.Platform = strings.Join(platforms, ",")
			result, err := images.Build(c.Context, options)
			if err != nil {
				return err
			}
			report(c.App.Writer, options, result)
			return nil
		},
	}
}

func report(out io.Writer, options images.Options, result images.Result) {
	fmt.Fprintf(out, "Built %s for %s", result.Tag, result.Platform)
	if result.Chromium != "" {
		fmt.Fprintf(out, ", with Chromium %s", result.Chromium)
	}
	fmt.Fprintln(out)
	if options.Output != "" {
		fmt.Fprintln(out, "Wrote", options.Output)
	}
	if options.Containerd != "" {
		fmt.Fprintln(out, "Imported it into containerd at", options.Containerd)
	}
	if options.Push {
		fmt.Fprintln(out, "Pushed", result.Tag, "for", strings.Join(result.Pushed, " and "))
		if options.Platform == "" && len(result.Pushed) < len(images.Platforms) {
			fmt.Fprintf(out, "No other architecture can run it, since this builder reports no emulator. "+
				"For both, install qemu-user-static on its machine, and give --platform %s\n", strings.Join(images.Platforms, ","))
		}
	}
}
