//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// fault is one way to break the world.
type fault struct {
	name string
	// begin breaks something, and says what. It returns nil if nothing needs undoing.
	begin func(random *rand.Rand) (victim string, undo func())
	// stays means that the callers must recover before it is undone.
	stays bool
	// restarts means that it ends the process whose growth is measured.
	restarts bool
}

func isRenderer(p process) bool { return strings.Contains(p.command, "--type=renderer") }
func isDisplay(p process) bool  { return strings.Contains(p.command, "Xvfb :") }
func isBrowser(p process) bool {
	return strings.Contains(p.command, "--remote-debugging-") && !strings.Contains(p.command, "--type=")
}
func isKeeper(p process) bool         { return strings.Contains(p.command, "browser-keeper") }
func isHostBrowser(p process) bool    { return isBrowser(p) && !p.contained }
func isSandboxBrowser(p process) bool { return isBrowser(p) && p.contained }

// signalling is a fault that signals some of the processes of a kind.
func signalling(sig syscall.Signal, count int, kind func(process) bool) func(*rand.Rand) (string, func()) {
	return func(random *rand.Rand) (string, func()) {
		candidates := slices.DeleteFunc(listProcesses(), func(p process) bool { return !kind(p) })
		random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
		var names []string
		var victims []*os.Process
		for _, p := range candidates[:min(count, len(candidates))] {
			// This holds the very process, even if its pid is later reused.
			if victim, err := os.FindProcess(p.pid); err == nil && victim.Signal(sig) == nil {
				victims, names = append(victims, victim), append(names, strconv.Itoa(p.pid))
			}
		}
		if sig != syscall.SIGSTOP {
			return strings.Join(names, ", "), nil
		}
		return strings.Join(names, ", "), func() {
			for _, victim := range victims {
				_ = victim.Signal(syscall.SIGCONT)
			}
		}
	}
}

// onContainer runs a docker command on one sandbox, and its opposite if any.
func onContainer(verb, opposite string) func(*rand.Rand) (string, func()) {
	return func(random *rand.Rand) (string, func()) {
		running, err := docker("ps", "--filter", "status=running", "--format", "{{.Names}}")
		if err != nil || len(running) == 0 {
			return "", nil
		}
		slices.Sort(running)
		name := running[random.IntN(len(running))]
		id, _ := docker("inspect", "--format", "{{.Id}}", name)
		if _, err := docker(append([]string{verb}, id...)...); err != nil {
			return "", nil
		} else if opposite == "" {
			return name, nil
		}
		// The service may have replaced it by then.
		return name, func() { _, _ = docker(opposite, id[0]) }
	}
}

// plain is a fault with no choice to make.
func plain(begin func() (undo func())) func(*rand.Rand) (string, func()) {
	return func(*rand.Rand) (string, func()) { return "the only one", begin() }
}

func (w *world) freeze(d *daemon) (thaw func()) {
	d.signal(syscall.SIGSTOP)
	testbed.AwaitFrozen(w.t, d.pid)
	return func() { d.signal(syscall.SIGCONT) }
}

func (w *world) faults() []fault {
	const kill, freeze = syscall.SIGKILL, syscall.SIGSTOP
	return []fault{
		{name: "kill renderers", begin: signalling(kill, 6, isRenderer)},
		{name: "freeze renderers", begin: signalling(freeze, 6, isRenderer)},
		{name: "freeze renderers for good", begin: signalling(freeze, 6, isRenderer), stays: true},
		{name: "kill Chromium on host and node", begin: signalling(kill, 2, isHostBrowser)},
		{name: "kill Chromium in sandboxes", begin: signalling(kill, 2, isSandboxBrowser)},
		{name: "freeze Chromium", begin: signalling(freeze, 4, isBrowser)},
		{name: "freeze Chromium for good", begin: signalling(freeze, 4, isBrowser), stays: true},
		{name: "kill keepers", begin: signalling(kill, 2, isKeeper)},
		{name: "freeze keepers", begin: signalling(freeze, 2, isKeeper)},
		{name: "kill Xvfb", begin: signalling(kill, 2, isDisplay)},
		{name: "freeze Xvfb", begin: signalling(freeze, 2, isDisplay)},
		{name: "freeze Xvfb for good", begin: signalling(freeze, 2, isDisplay), stays: true},
		{name: "kill a container", begin: onContainer("kill", "")},
		{name: "freeze a container", begin: onContainer("pause", "unpause")},
		{name: "freeze a container for good", begin: onContainer("pause", "unpause"), stays: true},
		{name: "kill the engine", begin: plain(func() func() { w.engine.end(kill); return w.startEngine })},
		{name: "freeze the engine", begin: plain(func() func() { return w.freeze(w.engine) })},
		{name: "kill the node", restarts: true, begin: plain(func() func() {
			w.node.end(kill)
			w.checkStoredFiles("node")
			return func() { w.node.start(w.t) }
		})},
		{name: "freeze the node", begin: plain(func() func() { return w.freeze(w.node) })},
		{name: "kill the service", restarts: true, begin: plain(w.killService)},
		{name: "freeze the service", begin: plain(func() func() {
			end, thaw := w.beginOutage(), w.freeze(w.service)
			return func() { thaw(); end() }
		})},
		{name: "cut the node's link", begin: plain(func() func() { w.link.cut(); return nil })},
		{name: "silence the node's link", begin: plain(func() func() { w.link.flowing.Lock(); return w.link.flowing.Unlock })},
		{name: "cut the sandboxes' network", begin: plain(w.cutBridge)},
		{name: "fill the scratch disk", begin: plain(w.fillDisk)},
	}
}

func (w *world) killService() (restart func()) {
	end := w.beginOutage()
	w.service.end(syscall.SIGKILL)
	w.checkStoredFiles("gateway")
	return func() { w.startService(); end() }
}

func (w *world) cutBridge() (mend func()) {
	id, err := docker("network", "inspect", "--format", "{{.Id}}", "openclaw-sandbox-browser")
	must(w.t, err)
	bridge := "br-" + id[0][:12]
	run(w.t, "ip", "link", "set", bridge, "down")
	return func() { run(w.t, "ip", "link", "set", bridge, "up") }
}

func (w *world) fillDisk() (empty func()) {
	const filler = scratchDisk + "/filler"
	if err := os.WriteFile(filler, make([]byte, 65<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		w.t.Fatalf("the disk did not fill: %v", err)
	}
	// A little room lets a file begin, and fail halfway.
	info, err := os.Stat(filler)
	must(w.t, errors.Join(err, os.Truncate(filler, info.Size()-100<<10)))
	return func() { must(w.t, os.Remove(filler)) }
}

// torment has the callers work under one fault after another, in an order in
// which each comes once before any comes again.
func (w *world) torment(random *rand.Rand, faults []fault, duration time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	rested := make(chan struct{})
	go func() {
		defer close(rested)
		w.eachCaller(func(c *caller) {
			var stranger sync.WaitGroup
			stranger.Go(func() { c.keepTryingPort(ctx) })
			c.work(ctx)
			stranger.Wait()
		})
	}()
	defer func() { stop(); <-rested }()
	w.awaitRecovery("the start", patience)

	var order []int
	for end := time.Now().Add(duration); len(faults) > 0 && time.Now().Before(end); order = order[1:] {
		if len(order) == 0 {
			order = random.Perm(len(faults))
		}
		f := faults[order[0]]
		// Some outlast a call's timeout, and some do not.
		hold := time.Duration(1000+random.IntN(12_000)) * time.Millisecond
		// Its own source keeps the schedule the same whatever it finds running.
		victim, undo := f.begin(rand.New(rand.NewPCG(random.Uint64(), 0)))
		if victim == "" {
			w.verdict.say("%s: there is none just now", f.name)
			continue
		}
		w.verdict.say("%s: %s", f.name, victim)
		if undo != nil && !f.stays {
			time.Sleep(hold)
			undo()
		}
		w.awaitRecovery(f.name+": "+victim, patience)
		if undo != nil && f.stays {
			undo()
		}
	}
}
