package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

// privateLoopbackSince is the first Docker that keeps neighbours from ports on 127.0.0.1, also after firewalld reloads.
const privateLoopbackSince = "28.3.3"

// oldestDocker is the first to pass on a seccomp rule's error number. Without that, glibc can start no thread.
const oldestDocker = "20.10.10"

// isDockerBefore passes over a packager's suffix, as in 20.10.24+dfsg1, which would make its number count as 0.
func (d *daemon) isDockerBefore(info system.Info, version string) bool {
	own, _, _ := strings.Cut(strings.NewReplacer("-", "+", "~", "+").Replace(info.ServerVersion), "+")
	return !d.podman && versions.LessThan(own, version)
}

func (d *daemon) Check(ctx context.Context, spec engine.Spec) []engine.Check {
	result, err := d.Info(ctx, client.InfoOptions{})
	if err != nil {
		return lazy.Unreachable(d.explain("asking about the engine", err), connectionFix)
	}
	if spec, err = d.withAppArmor(ctx, spec); err != nil {
		return lazy.Unreachable(err, connectionFix)
	}
	info := result.Info
	running := engine.Check{ID: "engine", Status: engine.Pass, Summary: fmt.Sprintf("%s %s at %s", d.product(), info.ServerVersion, d.endpoint)}
	if info.OSType != "linux" {
		running.Status, running.Fix = engine.Fail, "Switch Docker to Linux containers."
		running.Summary += " runs " + info.OSType + " containers"
	} else if d.isDockerBefore(info, oldestDocker) {
		running.Status, running.Fix = engine.Warn, "Upgrade Docker to "+oldestDocker+" or later."
		running.Summary += " drops a part of our seccomp filter, unless its packager has mended that, and Chromium then ends as it starts"
	}
	checks := []engine.Check{running, checkHardening(info, spec), d.checkNetwork(ctx, spec.Network)}
	old := d.isDockerBefore(info, privateLoopbackSince)
	if networks, _ := d.networksNamed(ctx, spec.Network); old && len(networks) > 0 && !hasBridgeOf(networks[0]) {
		checks = append(checks, engine.Check{ID: "ports", Status: engine.Warn,
			Summary: "machines on this one's network segment may reach ports that Docker " + info.ServerVersion + " publishes on loopback, so only a sandbox's tokens guard them",
			Fix:     "Upgrade Docker to " + privateLoopbackSince + " or later."})
	}
	return checks
}

func checkHardening(info system.Info, spec engine.Spec) engine.Check {
	if _, err := securityOptions(spec); err != nil {
		return engine.Check{ID: "hardening", Status: engine.Fail, Summary: err.Error(),
			Fix: "Correct or remove agents.defaults.sandbox.docker.seccompProfile."}
	}
	var missing []string
	if !slices.ContainsFunc(info.SecurityOptions, func(option string) bool { return strings.HasPrefix(option, "name=seccomp") }) {
		missing = append(missing, "seccomp filters")
	}
	// Rootless Podman reports what the kernel has, but only root may use version 1.
	hasCgroups := info.CgroupVersion != "1" || !slices.Contains(info.SecurityOptions, "name=rootless")
	if !info.MemoryLimit || !hasCgroups {
		missing = append(missing, "memory limits")
	}
	if !info.PidsLimit || !hasCgroups {
		missing = append(missing, "process limits")
	}
	if len(missing) > 0 {
		return engine.Check{ID: "hardening", Status: engine.Warn, Summary: "this engine does not enforce " + strings.Join(missing, " or "),
			Fix: "Enable seccomp and the memory and pids cgroup controllers; `docker info` lists what is missing. A rootless engine needs cgroup v2."}
	}
	summary := "seccomp filters, memory limits and process limits are enforced"
	if spec.AppArmorProfile != "" && appliesAppArmor(info) {
		summary += ", with the AppArmor profile " + spec.AppArmorProfile
	}
	return engine.Check{ID: "hardening", Status: engine.Pass, Summary: summary}
}

func (d *daemon) checkNetwork(ctx context.Context, name string) engine.Check {
	networks, err := d.networksNamed(ctx, name)
	if err == nil && len(networks) > 0 {
		err = usable(networks[0])
	}
	check := engine.Check{ID: "network", Status: engine.Pass}
	switch {
	case err != nil:
		check.Status, check.Summary = engine.Fail, err.Error()
		check.Fix = "Set agents.defaults.sandbox.browser.network to a bridge network, or to a new name."
		return check
	case len(networks) > 1:
		check.Status, check.Summary = engine.Fail, fmt.Sprintf("%d networks are named %s", len(networks), name)
		check.Fix = "docker network rm " + networks[1].ID
		return check
	case len(networks) == 0:
		check.Summary = name + " is made with the first sandbox"
	default:
		check.Summary = fmt.Sprintf("%s (%s)", name, networks[0].Driver)
	}
	if d.self != "" {
		check.Summary += "; this controller runs in a container, and joins it"
	}
	return check
}
