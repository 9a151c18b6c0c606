package enginetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func findsByLabel(f *fixture) {
	spec := f.spec("a", idle)
	spec.Labels["sandbox-browser.role"] = "wanted"
	spec.Annotations = map[string]string{"sandbox-browser.note": "agent:main:主要 / any text"}
	spec.Env = map[string]string{"PLAIN": "plain"}
	spec.Secrets = map[string]string{"HIDDEN": "canary=" + f.id}
	created := f.create(spec)
	f.create(f.spec("b", idle))

	if all := f.list(); len(all) != 2 {
		f.Fatalf("one label found %d containers, want 2", len(all))
	}
	found, err := f.Engine.List(f.ctx, spec.Labels)
	f.must(err)
	if len(found) != 1 {
		f.Fatalf("two labels found %d containers, want 1", len(found))
	}
	c := found[0]
	if c.ID != created.ID || c.Name != spec.Name || c.State != engine.Running || time.Since(c.Created).Abs() > patience ||
		c.Labels["sandbox-browser.role"] != "wanted" || c.Annotations["sandbox-browser.note"] != spec.Annotations["sandbox-browser.note"] {
		f.Errorf("listed %+v, created %+v", c, created)
	}
	if strings.Contains(fmt.Sprint(c), "canary") {
		f.Errorf("List returned a secret: %+v", c)
	}
	secrets, err := f.Engine.Secrets(f.ctx, c)
	f.must(err)
	if !maps.Equal(secrets, spec.Secrets) {
		f.Errorf("secrets are %v, want %v", secrets, spec.Secrets)
	}
}

func reachesTheBrowser(f *fixture) {
	const relayPort = 9222
	spec := f.spec("browser", "")
	spec.Ports, spec.ChromiumSandbox = []int{relayPort}, true
	spec.Env = map[string]string{"OPENCLAW_BROWSER_HEADLESS": "1", "OPENCLAW_BROWSER_AUTO_START_TIMEOUT_MS": "150000"}
	spec.Secrets = map[string]string{"OPENCLAW_BROWSER_CDP_AUTH_TOKEN": f.id}
	created := f.create(spec)

	// A controller that adopts a sandbox has only what List gives it.
	for _, c := range []engine.Container{created, f.list()[0]} {
		client := http.Client{Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return f.Engine.Dial(ctx, c, relayPort) },
		}}
		request, err := http.NewRequestWithContext(f.ctx, http.MethodGet, "http://sandbox/json/version", nil)
		f.must(err)
		request.Header.Set("Authorization", "Bearer "+f.id)
		f.eventually(func() error {
			response, err := client.Do(request)
			if err != nil {
				if f.list()[0].State == engine.Exited {
					f.Fatalf("the browser exited:\n%s", f.logs(c))
				}
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return errors.New(response.Status)
			}
			return nil
		})
	}
	used, err := f.Engine.Memory(f.ctx, created)
	if !f.NoLimits && !errors.Is(err, errors.ErrUnsupported) && (err != nil || used < 10<<20 || used > spec.Limits.MemoryBytes) {
		f.Errorf("a browser uses %d bytes, %v", used, err)
	}
}

func isHardenedAndLimited(f *fixture) {
	spec := f.spec("probe", `
		cat /proc/self/status
		echo "env $PLAIN $HIDDEN"
		grep ' / ' /proc/mounts | cut -d' ' -f4 | cut -d, -f1 | sed 's/^/root /'
		touch /tmp/a /var/tmp/b && echo tmpfs writable
		grep test-host /etc/hosts
		cd /sys/fs/cgroup
		echo memory $(cat memory.max memory/memory.limit_in_bytes 2>/dev/null)
		echo pids $(cat pids.max pids/pids.max 2>/dev/null)
		echo cpu $(cat cpu.max cpu/cpu.cfs_quota_us 2>/dev/null)`)
	spec.User, spec.ChromiumSandbox = "4321:4322", true
	spec.Env, spec.Secrets = map[string]string{"PLAIN": "one"}, map[string]string{"HIDDEN": "two"}
	spec.Tmpfs = []string{"/tmp", "/var/tmp:size=1m"}
	spec.ExtraHosts = []string{"test-host:127.0.0.9"}
	spec.Limits = engine.Limits{MemoryBytes: 128 << 20, Pids: 77, CPUs: 0.5}
	_, log := f.finish(spec)

	wanted := []string{`Uid:\s+4321\s`, `Gid:\s+4322\s`, `CapEff:\s+0+$`, `CapBnd:\s+0+$`, `NoNewPrivs:\s+1$`, `Seccomp:\s+2$`,
		`env one two$`, `root ro$`, `tmpfs writable$`, `127\.0\.0\.9\s+test-host`}
	if !f.NoLimits {
		wanted = append(wanted, `memory 134217728$`, `cpu 50000\b`)
	}
	if !f.NoLimits && !f.NoProcessLimit {
		wanted = append(wanted, `pids 77$`)
	}
	for _, pattern := range wanted {
		if !regexp.MustCompile(`(?m)^` + pattern).MatchString(log) {
			f.Errorf("no line matches %s", pattern)
		}
	}
	if f.Failed() {
		f.Log(log)
	}
}

func isFilteredWithoutChromiumsSandbox(f *fixture) {
	spec := f.spec("filtered", `grep Seccomp: /proc/self/status; unshare --user true || echo no namespace`)
	spec.ChromiumSandbox = false
	if _, log := f.finish(spec); !regexp.MustCompile(`(?s)Seccomp:\s+2\b.*no namespace`).MatchString(log) {
		f.Errorf("want a filter that allows no namespace, got:\n%s", log)
	}
}

func keepsAVolume(f *fixture) {
	spec := f.spec("holder", `true`)
	spec.Volume = f.volume()
	f.must(f.Engine.Remove(f.ctx, f.create(spec)))
	volumes, err := f.Engine.Volumes(f.ctx, f.labels)
	f.must(err)
	if len(volumes) != 1 || volumes[0].Name != spec.Volume.Name || volumes[0].Annotations["sandbox-browser.note"] != "any text: 文" {
		f.Fatalf("volumes are %+v", volumes)
	}
	f.must(f.Engine.RemoveVolume(f.ctx, spec.Volume.Name))
	f.must(f.Engine.RemoveVolume(f.ctx, spec.Volume.Name))
	if volumes, err = f.Engine.Volumes(f.ctx, f.labels); err != nil || len(volumes) != 0 {
		f.Fatalf("after removal, volumes are %+v, %v", volumes, err)
	}
}

func keepsAVolumesData(f *fixture) {
	spec := f.spec("writer", `echo line >> /profile/file && wc -l < /profile/file`)
	spec.Volume = f.volume()
	appendLine := func() string {
		c, log := f.finish(spec)
		f.must(f.Engine.Remove(f.ctx, c))
		return strings.TrimSpace(log)
	}
	if first, second := appendLine(), appendLine(); first != "1" || second != "2" {
		f.Fatalf("two containers counted %q and %q lines, want 1 and 2", first, second)
	}
	f.must(f.Engine.RemoveVolume(f.ctx, spec.Volume.Name))
	if again := appendLine(); again != "1" {
		f.Errorf("a new volume of the same name has %q lines, want 1", again)
	}
}

// lingering takes a second to stop, and leaves a word in its volume as it does.
const lingering = `trap 'sleep 1; echo flushed > /profile/file; exit 0' TERM; cat /profile/file; echo ready; sleep 600 & wait`

// startLingering returns once the script has set its trap.
func startLingering(f *fixture) (c engine.Container, log string) {
	spec := f.spec("slow", lingering)
	spec.Volume = f.volume()
	c = f.create(spec)
	f.eventually(func() error {
		if log = f.logs(c); !f.NoProcesses && !strings.Contains(log, "ready") {
			return fmt.Errorf("the log is %q", log)
		}
		return nil
	})
	return c, log
}

func stopsGently(f *fixture) {
	first, _ := startLingering(f)
	f.must(f.Engine.Remove(f.ctx, first))
	if _, log := startLingering(f); !strings.Contains(log, "flushed") {
		f.Errorf("the first container had no time to write after SIGTERM: %q", log)
	}
}

func freesTheName(f *fixture) {
	first, _ := startLingering(f)
	waited := make(chan error, 1)
	go func() {
		_, err := f.Engine.Wait(f.ctx, first, engine.Exited)
		waited <- err
	}()
	removed := make(chan error, 1)
	go func() { removed <- f.Engine.Remove(f.ctx, first) }()
	f.must(f.Engine.Remove(f.ctx, first))
	if left := f.list(); len(left) != 0 {
		f.Fatalf("Remove left %+v", left)
	}
	f.must(<-removed)
	if err := <-waited; err != nil && !errors.Is(err, engine.ErrNotFound) {
		f.Errorf("Wait during the removal gave %v", err)
	}

	second, _ := startLingering(f)
	f.must(f.Engine.Remove(f.ctx, first))
	if left := f.list(); len(left) != 1 || left[0].ID != second.ID || left[0].State != engine.Running || second.ID == first.ID {
		f.Errorf("removing the first container again touched its successor: %+v", left)
	}
	if _, err := f.Engine.Wait(f.ctx, first, engine.Exited); !errors.Is(err, engine.ErrNotFound) {
		f.Errorf("Wait for a removed container gave %v", err)
	}
}

func givesANameToOne(f *fixture) {
	const rivals = 4
	results := make(chan error, rivals)
	for range rivals {
		go func() {
			_, err := f.Engine.Create(f.ctx, f.spec("contested", idle))
			results <- err
		}()
	}
	won := 0
	for range rivals {
		if err := <-results; err == nil {
			won++
		} else if !errors.Is(err, engine.ErrNameTaken) {
			f.Errorf("a loser got %v", err)
		}
	}
	left := f.list()
	if won != 1 || len(left) != 1 {
		f.Fatalf("%d calls won, and left %+v", won, left)
	}
	if c, err := f.Engine.Wait(f.ctx, left[0], engine.Running); err != nil || c.State != engine.Running {
		f.Errorf("the winner is %+v, %v", c, err)
	}
}

func reportsAMissingImage(f *fixture) {
	spec := f.spec("absent", idle)
	// An engine that pulls is sent to a port of its own loopback.
	spec.Image = "localhost:1/absent:" + f.id
	if _, err := f.Engine.Create(f.ctx, spec); !errors.Is(err, engine.ErrImageMissing) || !strings.Contains(err.Error(), spec.Image) {
		f.Errorf("Create gave %v", err)
	}
	if left := f.list(); len(left) != 0 {
		f.Errorf("the failure left %+v", left)
	}
	image, err := f.Engine.Image(f.ctx, f.Image)
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	if err != nil || image.ID == "" || image.Labels["org.openclaw.sandbox-browser.contract"] == "" {
		f.Errorf("the image is %+v, %v", image, err)
	}
	if _, err := f.Engine.Image(f.ctx, spec.Image); !errors.Is(err, engine.ErrImageMissing) {
		f.Errorf("Image gave %v", err)
	}
}

func reportsAFailedStart(f *fixture) {
	const variable = "OPENCLAW_BROWSER_CDP_PORT"
	spec := f.spec("misconfigured", "")
	spec.Env = map[string]string{variable: "no number"}
	if c, log := f.finish(spec); c.Exit.Code != 1 || !strings.Contains(log, variable) || f.list()[0].State != engine.Exited {
		f.Errorf("the exit is %+v, and the log %q", c.Exit, log)
	}
}

func reportsADeath(f *fixture) {
	c, log := f.finish(f.spec("dies", `seq 1 500; sleep 0.5; echo last words >&2; exit 7`))
	if c.Exit.Code != 7 || c.Exit.OutOfMemory {
		f.Errorf("the exit is %+v", c.Exit)
	}
	if lines := strings.Split(strings.TrimSpace(log), "\n"); len(lines) != 100 || !strings.Contains(log, "500\n") || !strings.Contains(log, "last words") {
		f.Errorf("the last 100 lines are %q", log)
	}
	if listed := f.list(); len(listed) != 1 || listed[0].State != engine.Exited {
		f.Errorf("listed %+v", listed)
	}
}

func reportsOutOfMemory(f *fixture) {
	// The pause lets the runtime subscribe to the kernel's notice first.
	spec := f.spec("greedy", `sleep 1; text=x; while true; do text=$text$text; done`)
	spec.Limits.MemoryBytes = 32 << 20
	if c, _ := f.finish(spec); !c.Exit.OutOfMemory {
		f.Errorf("the exit is %+v", c.Exit)
	}
}

func leavesNothingWhenCancelled(f *fixture) {
	for _, delay := range []time.Duration{0, 10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond} {
		ctx, cancel := context.WithTimeout(f.ctx, delay)
		c, err := f.Engine.Create(ctx, f.spec("cancelled", `true`))
		cancel()
		if err == nil {
			f.must(f.Engine.Remove(f.ctx, c))
		}
		if left := f.list(); len(left) != 0 {
			f.Fatalf("cancelling after %s (%v) left %+v", delay, err, left)
		}
	}
}

func passesItsChecks(f *fixture) {
	spec := f.spec("checked", "")
	spec.ChromiumSandbox = true
	checks := f.Engine.Check(f.ctx, spec)
	if len(checks) == 0 || checks[0].ID != "engine" {
		f.Fatalf("the checks are %+v", checks)
	}
	if f.NoLimits && !slices.ContainsFunc(checks, func(c engine.Check) bool {
		return c.Status == engine.Warn && strings.Contains(c.Summary, "memory limits")
	}) {
		f.Errorf("no check warns that memory is not limited: %+v", checks)
	}
	for _, check := range checks {
		if check.Status == engine.Fail || check.Summary == "" || (check.Status == engine.Warn && check.Fix == "") {
			f.Errorf("%+v", check)
		}
	}
}
