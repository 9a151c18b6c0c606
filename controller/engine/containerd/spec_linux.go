package containerd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/contrib/apparmor"
	"github.com/containerd/containerd/v2/core/containers"
	hostapparmor "github.com/containerd/containerd/v2/pkg/apparmor"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/typeurl/v2"
	moby "github.com/moby/profiles/seccomp"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/seccomp"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
)

// cpuPeriod is the kernel's default, in microseconds.
const cpuPeriod = 100_000

func (d *daemon) snapshotter(spec engine.Spec) string {
	return cmp.Or(spec.Containerd.Snapshotter, d.settings.Snapshotter)
}

func (d *daemon) subnet(spec engine.Spec) string {
	return cmp.Or(spec.Containerd.Subnet, d.settings.Subnet)
}

// runtimeSpec is containerd's default, which has namespaces of its own, masked paths and no devices, hardened as
// Docker's containers are.
func (d *daemon) runtimeSpec(ctx context.Context, c containers.Container, spec engine.Spec, image ocispec.ImageConfig) (typeurl.Any, error) {
	uid, gid, err := specfield.User(cmp.Or(spec.User, image.User))
	if err != nil {
		return nil, err
	}
	command := spec.Command
	if len(command) == 0 {
		command = image.Cmd
	}
	options := []oci.SpecOpts{
		oci.WithProcessArgs(slices.Concat(image.Entrypoint, command)...),
		oci.WithProcessCwd(cmp.Or(image.WorkingDir, "/")),
		oci.WithDefaultPathEnv, oci.WithEnv(image.Env), oci.WithEnv(specfield.Environment(spec)),
		oci.WithHostname(spec.Name),
		oci.WithCapabilities(nil), oci.WithNoNewPrivileges,
	}
	if spec.AppArmorProfile != "" {
		options = append(options, apparmor.WithProfile(spec.AppArmorProfile))
	} else if hostapparmor.HostSupports() {
		options = append(options, apparmor.WithDefaultProfile("sandbox-browser-default"))
	}
	s, err := oci.GenerateSpec(namespaces.WithNamespace(ctx, d.settings.Namespace), nil, &c, options...)
	if err != nil {
		return nil, err
	}
	s.Process.User = specs.User{UID: uid, GID: gid, AdditionalGids: []uint32{gid}}
	s.Root.Readonly = !spec.WritableRoot
	// The subnet is IPv4. A link-local address would settle a second after the start, and Chromium aborts every
	// request when an address changes.
	if _, err := os.Stat("/proc/sys/net/ipv6"); err == nil {
		s.Linux.Sysctl = map[string]string{"net.ipv6.conf.default.disable_ipv6": "1"}
	}
	d.addMounts(s, c.ID, spec)
	setLimits(s, spec.Limits)
	if s.Linux.Seccomp, err = seccompFilter(s, spec); err != nil {
		return nil, err
	}
	return typeurl.MarshalAny(s)
}

func (d *daemon) addMounts(s *oci.Spec, id string, spec engine.Spec) {
	// mount replaces what is at its destination: the default has a /run of its own.
	mount := func(kind, source, destination string, options ...string) {
		s.Mounts = slices.DeleteFunc(s.Mounts, func(m specs.Mount) bool { return m.Destination == destination })
		s.Mounts = append(s.Mounts, specs.Mount{Type: kind, Source: source, Destination: destination,
			Options: append([]string{"nosuid", "nodev", "noexec"}, options...)})
	}
	mount("cgroup", "cgroup", "/sys/fs/cgroup", "ro")
	s.Linux.Namespaces = append(s.Linux.Namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	for _, entry := range spec.Tmpfs {
		path, options := specfield.Tmpfs(entry)
		mount("tmpfs", "tmpfs", path, append([]string{"mode=1777"}, options...)...)
	}
	for _, name := range []string{hostsFile, resolverFile} {
		mount("bind", filepath.Join(d.containerDir(id), name), "/etc/"+name, "bind", "ro")
	}
	if spec.Volume != nil {
		mount("bind", d.path("volumes", spec.Volume.Name, volumeData), spec.Volume.Path, "bind", "rw")
	}
}

func setLimits(s *oci.Spec, limits engine.Limits) {
	// The default's 1,024 descriptors are too few for Chromium. With none set, it gets the daemon's, as on Docker.
	s.Process.Rlimits = nil
	for _, u := range limits.Ulimits {
		s.Process.Rlimits = append(s.Process.Rlimits, specs.POSIXRlimit{Type: "RLIMIT_" + strings.ToUpper(u.Name), Soft: uint64(u.Soft), Hard: uint64(u.Hard)})
	}
	resources := s.Linux.Resources
	if limits.MemoryBytes > 0 {
		resources.Memory = &specs.LinuxMemory{Limit: &limits.MemoryBytes}
		if canLimitSwap() {
			resources.Memory.Swap = new(cmp.Or(limits.MemorySwapBytes, limits.MemoryBytes))
		}
	}
	if limits.CPUs > 0 {
		resources.CPU = &specs.LinuxCPU{Period: new(uint64(cpuPeriod)), Quota: new(int64(limits.CPUs * cpuPeriod))}
	}
	if limits.Pids > 0 {
		resources.Pids = &specs.LinuxPids{Limit: &limits.Pids}
	}
}

// canLimitSwap is false on cgroup v1 with no swap accounting, where runc would refuse the container.
func canLimitSwap() bool {
	_, notV1 := os.Stat("/sys/fs/cgroup/memory")
	_, noAccounting := os.Stat("/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes")
	return notV1 != nil || noAccounting == nil
}

func seccompFilter(s *oci.Spec, spec engine.Spec) (*specs.LinuxSeccomp, error) {
	profile, err := seccomp.Choose(spec.SeccompProfile, spec.ChromiumSandbox)
	if err != nil {
		return nil, err
	}
	filter, err := moby.LoadProfile(profile, s)
	if err != nil {
		return nil, fmt.Errorf("sandbox.docker.seccompProfile, %s: %w", spec.SeccompProfile, err)
	}
	return filter, nil
}
