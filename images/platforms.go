package images

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Platforms are those that an image can be built for.
var Platforms = []string{"linux/amd64", "linux/arm64"}

// platformsFor returns those to build for, with the builder's own first.
func (b *builder) platformsFor(options Options) []string {
	wanted := options.platforms()
	if len(wanted) == 0 {
		wanted = []string{b.platform}
		if options.Push {
			wanted = append(wanted, b.emulated...)
		}
	}
	var ordered []string
	for _, platform := range slices.Concat([]string{b.platform}, Platforms) {
		if slices.Contains(wanted, platform) && !slices.Contains(ordered, platform) {
			ordered = append(ordered, platform)
		}
	}
	return ordered
}

// pushTogether pushes each platform's image as TAG-ARCH, since an engine pushes only what has a tag. The tag itself
// moves last, and so never names a part of them.
func (b *builder) pushTogether(ctx context.Context, options Options, platforms []string, build func(Options) (Result, error)) (Result, error) {
	var parts []Options
	var results []Result
	for _, platform := range platforms {
		part := options
		part.Platform = platform
		part.Tag += "-" + part.arch()
		result, err := build(part)
		if err != nil && len(parts) > 0 {
			return Result{}, fmt.Errorf("%w\n%s was not changed. To push one architecture alone, give --platform %s", err, options.Tag, platforms[0])
		} else if err != nil {
			return Result{}, err
		}
		parts, results = append(parts, part), append(results, result)
	}
	options.printProgress("Pushing %s for %s", options.Tag, strings.Join(platforms, " and "))
	if err := b.pushIndex(ctx, options, parts); err != nil {
		return Result{}, fmt.Errorf("joining %s and %s under %s: %w\nThis command does that itself, so it must reach and trust the registry too. "+
			"To have the builder push one architecture alone, give --platform %s", parts[0].Tag, parts[1].Tag, options.Tag, err, platforms[0])
	}
	results[0].Tag = options.Tag
	return results[0], nil
}

// checkArchitecture refuses a base of one architecture, which a builder would use for any platform and label as that.
func checkArchitecture(options Options, readFile func(path string) ([]byte, error)) error {
	if options.Base == "" {
		return nil
	}
	program, err := readFile("/usr/bin/dpkg")
	if err != nil {
		return err
	}
	var header elf.Header64
	if err := binary.Read(bytes.NewReader(program), binary.LittleEndian, &header); err != nil {
		return fmt.Errorf("reading /usr/bin/dpkg of %s: %w", options.Base, err)
	}
	if want, known := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[options.arch()]; known && elf.Machine(header.Machine) != want {
		return fmt.Errorf("--base %s has no image for %s", options.Base, options.Platform)
	}
	return nil
}
