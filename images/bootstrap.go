package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// slimBookworm are mmdebstrap's options for a system like debian:bookworm-slim.
var slimBookworm = []string{
	"--variant=minbase",
	"--format=tar",
	// Rootless Docker may not make device files, and a container gets its own.
	"--skip=output/dev",
	// Without this hook, merging /usr installs 47 MB of Perl.
	"--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
	"--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-exclude=/usr/share/info/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*",
	"--dpkgopt=path-exclude=/usr/share/doc/*",
	"--dpkgopt=path-include=/usr/share/doc/*/copyright",
	// mmdebstrap copies these from the machine that it runs on.
	`--customize-hook=rm -f "$1/etc/resolv.conf" "$1/etc/hostname"`,
}

// writeRootFS writes a Debian system as a tar file. It is kept in the user's cache, because a new one would differ in
// its bytes and so rebuild every layer.
func writeRootFS(ctx context.Context, options Options, path string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return fmt.Errorf("--bootstrap keeps the base in your cache directory: %w", err)
	}
	cached := filepath.Join(cache, "sandbox-browser", "bookworm-v1-"+options.arch()+".tar")
	info, err := os.Stat(cached)
	if err != nil || options.Refresh {
		if err := bootstrap(ctx, options, cached); err != nil {
			return err
		}
		if info, err = os.Stat(cached); err != nil {
			return err
		}
	}
	if err := copyFile(path, cached); err != nil {
		return err
	}
	// BuildKit does not transfer a file again if its size and time are unchanged.
	return os.Chtimes(path, time.Time{}, info.ModTime())
}

func bootstrap(ctx context.Context, options Options, path string) error {
	mmdebstrap, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return errors.New("--bootstrap needs mmdebstrap, which runs on Linux only: apt-get install mmdebstrap")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := createPartialFile(path)
	if err != nil {
		return err
	}
	defer os.Remove(partial)

	options.printProgress("Making a Debian 12 base for %s with mmdebstrap", options.Platform)
	args := append([]string{"--architectures=" + options.arch()}, slimBookworm...)
	command := exec.CommandContext(ctx, mmdebstrap, append(args, "bookworm", partial)...)
	command.Stdout, command.Stderr = options.Progress, options.Progress
	// An interrupt lets it unmount and remove its work.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = 30 * time.Second
	if err := command.Run(); err != nil {
		return fmt.Errorf("mmdebstrap could not make the base: %w. It needs Debian's mirror, root or user namespaces, "+
			"and qemu-user-static for another architecture", err)
	}
	return os.Rename(partial, path)
}
