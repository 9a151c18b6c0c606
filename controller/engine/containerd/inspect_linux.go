package containerd

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	v1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	v2 "github.com/containerd/cgroups/v3/cgroup2/stats"
	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/typeurl/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

type memoryUse struct{ bytes, oomKills uint64 }

// memoryUse reads a task's cgroup, which lasts until the task is deleted. containerd's event for an out-of-memory
// kill reaches only a controller that was listening.
func (d *daemon) memoryUse(ctx context.Context, id string) (memoryUse, error) {
	response, err := d.TaskService().Metrics(ctx, &tasks.MetricsRequest{Filters: []string{fmt.Sprintf("id==%q", id)}})
	if err != nil {
		return memoryUse{}, d.wrapError("measuring "+id, err)
	}
	if len(response.Metrics) == 0 {
		return memoryUse{}, fmt.Errorf("%w: %s has no task", engine.ErrNotFound, id)
	}
	metrics, err := typeurl.UnmarshalAny(response.Metrics[0].Data)
	var total, cache, kills uint64
	switch m := metrics.(type) {
	case *v1.Metrics:
		total, cache, kills = m.GetMemory().GetUsage().GetUsage(), m.GetMemory().GetTotalInactiveFile(), m.GetMemoryOomControl().GetOomKill()
	case *v2.Metrics:
		total, cache, kills = m.GetMemory().GetUsage(), m.GetMemory().GetInactiveFile(), m.GetMemoryEvents().GetOomKill()
	}
	return memoryUse{bytes: total - min(cache, total), oomKills: kills}, d.wrapError("measuring "+id, err)
}

func (d *daemon) Memory(ctx context.Context, c engine.Container) (int64, error) {
	use, err := d.memoryUse(ctx, c.ID)
	return int64(use.bytes), err
}

func (d *daemon) Check(ctx context.Context, spec engine.Spec) []engine.Check {
	version, err := d.Version(ctx)
	if err != nil {
		return lazy.Unreachable(fmt.Errorf("containerd does not answer at %s: %w", d.settings.Address, err), connectionFix)
	}
	checks := []engine.Check{{ID: "engine", Status: engine.Pass, Summary: fmt.Sprintf("containerd %s at %s, namespace %s", version.Version, d.settings.Address, d.settings.Namespace)}}
	fail := func(id, summary, fix string) {
		checks = append(checks, engine.Check{ID: id, Status: engine.Fail, Summary: summary, Fix: fix})
	}
	if os.Geteuid() != 0 {
		fail("root", "only root can give a container its network", `run the service as root, or set sandbox.browser.engine to "docker"`)
	}
	if _, err := d.GetSnapshotterCapabilities(ctx, d.snapshotter(spec)); err != nil {
		fail("snapshotter", fmt.Sprintf("the snapshotter %s: %v", d.snapshotter(spec), err), "set sandbox.browser.containerd.snapshotter to one that `ctr plugins ls` shows as ok")
	}
	if _, err := d.pluginDir(); err != nil {
		fail("cni", err.Error(), pluginsFix)
	}
	if _, err := exec.LookPath("iptables"); err != nil {
		fail("iptables", "iptables is not on PATH, so sandboxes would have no route out", "install it (on Debian: apt-get install iptables)")
	}
	n, err := describeNetwork(d.subnet(spec))
	if err == nil {
		err = n.overlap()
	}
	if err != nil {
		fail("network", err.Error(), "set sandbox.browser.containerd.subnet")
	} else {
		checks = append(checks, engine.Check{ID: "network", Status: engine.Pass, Summary: fmt.Sprintf("the bridge %s, %s", n.bridge, n.subnet)})
	}
	if _, hasServer := resolverLines(spec.DNS); !hasServer {
		checks = append(checks, engine.Check{ID: "dns", Status: engine.Warn, Summary: "this machine has no name server that a sandbox can reach", Fix: "set sandbox.docker.dns"})
	}
	return checks
}
