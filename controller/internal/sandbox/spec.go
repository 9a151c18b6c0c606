package sandbox

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	defaultMemoryBytes = 2 << 30
	// defaultPids counts threads, of which a tab has about fifteen.
	defaultPids = 4096

	profileDir = "/profile"
	// filesDir is apart from /tmp, which Chromium needs, so that a large download fails and tabs do not.
	filesDir = "/var/tmp"

	// poolLease is how long a member of the warm pool lives once no controller looks after it.
	poolLease = 5 * time.Minute
)

func specOf(sandbox config.Sandbox) engine.Spec {
	browser, docker := sandbox.Browser, sandbox.Docker
	adminPort := admin.DefaultPort
	for slices.Contains([]int{browser.CDPPort, browser.CDPPort + 1, browser.VNCPort, browser.NoVNCPort}, adminPort) {
		adminPort++
	}
	spec := engine.Spec{
		Image: browser.Image,
		Env: map[string]string{
			admin.EnvCDPPort:        strconv.Itoa(browser.CDPPort),
			admin.EnvVNCPort:        strconv.Itoa(browser.VNCPort),
			admin.EnvNoVNCPort:      strconv.Itoa(browser.NoVNCPort),
			admin.EnvPort:           strconv.Itoa(adminPort),
			admin.EnvCDPSourceRange: browser.CDPSourceRange,
			admin.EnvStartTimeout:   strconv.Itoa(browser.AutoStartTimeoutMs),
			admin.EnvHeadless:       bit(browser.Headless),
			admin.EnvEnableNoVNC:    bit(browser.NoVNCEnabled),
			admin.EnvNoSandbox:      bit(!browser.ChromiumSandbox),
			admin.EnvConfineNetwork: bit(confinesNetwork(browser)),
			admin.EnvScratchDir:     profileDir,
			admin.EnvFilesDir:       filesDir,
			// A limit would make unrelated sites share a renderer, and hang together.
			admin.EnvRendererProcessLimit: cmp.Or(docker.Env[admin.EnvRendererProcessLimit], "0"),
			admin.EnvUnclaimedTimeout:     strconv.FormatInt(poolLease.Milliseconds(), 10),
			admin.EnvProfileDir:           "",
		},
		// The operator's own variables may hold anything.
		Secrets:         map[string]string{},
		Ports:           []int{adminPort, browser.CDPPort},
		Network:         browser.Network,
		DNS:             docker.DNS,
		ExtraHosts:      docker.ExtraHosts,
		User:            docker.User,
		WritableRoot:    !docker.ReadOnlyRoot,
		ChromiumSandbox: browser.ChromiumSandbox,
		SeccompProfile:  docker.SeccompProfile,
		AppArmorProfile: docker.ApparmorProfile,
		Limits: engine.Limits{
			MemoryBytes:     cmp.Or(int64(docker.Memory), defaultMemoryBytes),
			MemorySwapBytes: int64(docker.MemorySwap),
			CPUs:            docker.CPUs,
			Pids:            cmp.Or(docker.PidsLimit, defaultPids),
		},
	}
	switch browser.Engine {
	case config.EngineKubernetes:
		_, spec.Kubernetes = browser.Kubernetes.Split()
	case config.EngineContainerd:
		_, spec.Containerd = browser.Containerd.Split()
	}
	if browser.Persist {
		spec.Env[admin.EnvProfileDir] = profileDir
	} else { // An edit to these must not replace a sandbox that has no claim.
		spec.Kubernetes.StorageClass, spec.Kubernetes.VolumeSize = "", 0
	}
	for name, value := range docker.Env {
		if _, ours := spec.Env[name]; !ours {
			spec.Secrets[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(docker.Ulimits)) {
		limit := docker.Ulimits[name]
		spec.Limits.Ulimits = append(spec.Limits.Ulimits, engine.Ulimit{Name: name, Soft: limit.Soft, Hard: limit.Hard})
	}
	spec.Tmpfs = tmpfsOf(docker.Tmpfs, spec.Limits.MemoryBytes, browser.Persist)
	return spec
}

// confinesNetwork is false without Chromium's own sandbox, because the seccomp filter then allows no namespaces.
func confinesNetwork(browser config.SandboxBrowser) bool {
	return browser.ChromiumSandbox && browser.ConfineNetwork
}

// tmpfsOf adds those that the browser writes to. They count as the container's memory, so files get half of it, and a
// profile that has no volume a quarter: what is too large then meets a full disk, and not the kernel's killer.
func tmpfsOf(configured []string, memoryBytes int64, persist bool) []string {
	mounts := slices.DeleteFunc(slices.Clone(configured), func(entry string) bool {
		return entry == filesDir || entry == profileDir || persist && strings.HasPrefix(entry, profileDir+":")
	})
	all := []string{"/tmp", fmt.Sprintf("%s:size=%d", filesDir, memoryBytes/2)}
	if !persist {
		all = append(all, fmt.Sprintf("%s:size=%d", profileDir, memoryBytes/4))
	}
	for _, needed := range all {
		path, _, _ := strings.Cut(needed, ":")
		if !slices.ContainsFunc(mounts, func(entry string) bool { return entry == path || strings.HasPrefix(entry, path+":") }) {
			mounts = append(mounts, needed)
		}
	}
	return mounts
}

func bit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// specFor describes one new sandbox, with tokens of its own.
func (p *plan) specFor(s scope) engine.Spec {
	spec := p.spec
	spec.Secrets = maps.Clone(spec.Secrets)
	spec.Secrets[admin.EnvToken], spec.Secrets[admin.EnvCDPToken] = rand.Text(), rand.Text()
	spec.Labels = map[string]string{ownerLabel: p.owner, planLabel: p.hash}
	spec.Annotations = s.annotations()
	spec.Annotations[imageAnnotation] = spec.Image
	spec.Annotations[adminPortAnnotation] = spec.Env[admin.EnvPort]
	spec.Annotations[relayPortAnnotation] = spec.Env[admin.EnvCDPPort]
	if s.isPool() {
		spec.Name = dnsLabel(p.Browser.ContainerPrefix, stored.Digest(rand.Text()))
		return spec
	}
	spec.Name, spec.Labels[scopeLabel] = containerName(p.Browser.ContainerPrefix, p.owner, s), s.key()
	if p.Browser.Persist {
		spec.Volume = &engine.Volume{
			Name: volumeName(p.owner, s), Path: profileDir, Annotations: s.annotations(),
			Labels: map[string]string{ownerLabel: p.owner, scopeLabel: s.key(), formatLabel: profileFormat},
		}
	}
	return spec
}
