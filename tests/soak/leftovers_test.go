//go:build soak && linux

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// usage is what the service and the node hold while no browser runs.
type usage struct{ goroutines, descriptors, nodeDescriptors, heapKiB int }

func countDescriptors(d *daemon) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.pid))
	return len(entries)
}

func (w *world) measure() usage {
	metrics, err := w.operator.exchange(http.MethodGet, "/metrics", nil)
	must(w.t, err)
	gauge := func(name string) int {
		_, rest, _ := strings.Cut(string(metrics), "\n"+name+" ")
		line, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(line, 64)
		must(w.t, err)
		return int(value)
	}
	// The collector aims for twice what was live when it last ran.
	return usage{gauge("go_goroutines"), countDescriptors(w.service), countDescriptors(w.node), gauge("go_memstats_next_gc_bytes") / 2 >> 10}
}

// rest stops every browser, and returns the least that is then held.
func (w *world) rest() usage {
	w.eachCaller(func(c *caller) {
		if err := within(patience, c.stop); err != nil {
			w.verdict.fail(recovery, "%s cannot stop its browser: %v", c.who, err)
		}
		c.settleClaims()
	})
	w.checkNoQuestions(patience)
	least := w.measure()
	// Each measurement also makes garbage, which brings the next collection on.
	for range 150 {
		time.Sleep(20 * time.Millisecond)
		now := w.measure()
		least = usage{min(least.goroutines, now.goroutines), min(least.descriptors, now.descriptors), min(least.nodeDescriptors, now.nodeDescriptors), min(least.heapKiB, now.heapKiB)}
	}
	return least
}

// checkGrowth allows for connections that are kept for reuse, for work that begins at first use, and for bounded
// logs that fill, but not for one descriptor or two goroutines for each caller.
func (w *world) checkGrowth(before usage, measure func() usage, limit time.Duration) (flat bool) {
	err := within(limit, func() error {
		now := measure()
		if now.goroutines > before.goroutines+15 || now.descriptors > before.descriptors+3 ||
			now.nodeDescriptors > before.nodeDescriptors+2 || now.heapKiB > before.heapKiB+2048 {
			return fmt.Errorf("from %+v to %+v", before, now)
		}
		w.verdict.say("at rest: from %+v to %+v", before, now)
		return nil
	})
	if err != nil {
		w.verdict.fail(growth, "%v", err)
	}
	return err == nil
}

// awaitSweep gives the service and the node the minute after which they remove
// what a kill left half written.
func awaitSweep() {
	_ = within(70*time.Second, func() error {
		if left, _ := strayFiles(); len(left) > 0 {
			return fs.ErrExist
		}
		return nil
	})
}

// removeSandboxes does what an operator would before leaving for good.
func (w *world) removeSandboxes() {
	w.configure(0, allowedHost)
	must(w.t, w.operator.act("", action.RemoveSandbox{All: true, Data: true}))
}

// checkLeftovers runs when the service and the node have been stopped.
func (w *world) checkLeftovers(limit time.Duration) {
	for what, find := range map[check]func() ([]string, error){
		containers: func() ([]string, error) { return docker("ps", "--all", "--format", "{{.Names}}") },
		volumes:    func() ([]string, error) { return docker("volume", "ls", "--quiet") },
		processes:  strayProcesses,
		ports:      strayPorts,
		temporary:  strayFiles,
	} {
		err := within(limit, func() error {
			left, err := find()
			if len(left) > 0 {
				err = errors.Join(err, fmt.Errorf("%d: %q", len(left), left[:min(len(left), 12)]))
			}
			return err
		})
		if err != nil {
			w.verdict.fail(what, "%v", err)
		}
	}
}

func strayProcesses() (left []string, _ error) {
	for _, p := range listProcesses() {
		if name, _, _ := strings.Cut(p.command, " "); name != "dockerd" && name != "containerd" {
			left = append(left, p.String())
		}
	}
	return left, nil
}

func strayPorts() (left []string, _ error) {
	table, err := output("ss", "--no-header", "--listening", "--tcp", "--numeric")
	for line := range strings.Lines(table) {
		if address := strings.Fields(line)[3]; !slices.Contains([]string{linkAddress, devAddress, closedAddress}, address) && "http://"+address != siteURL && "http://"+address != deniedURL {
			left = append(left, address)
		}
	}
	return left, err
}

// strayFiles finds what is in the temporary directory, and the hidden files that
// our own writes pass through.
func strayFiles() ([]string, error) {
	left, err := filepath.Glob(tempDir + "/*")
	for _, dir := range []string{scratchDisk, dataDir("gateway"), dataDir("node")} {
		err = errors.Join(err, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(path, ".crdownload")) {
				left = append(left, path)
			}
			return err
		}))
	}
	slices.Sort(left)
	return left, err
}

// checkLogs finds the race detector's reports, panics that were recovered from, and passwords.
func (w *world) checkLogs() {
	reports, _ := filepath.Glob(filepath.Join(*logDir, "race-*"))
	for _, report := range reports {
		w.verdict.fail(stability, "a data race: see %s", report)
	}
	for _, d := range []*daemon{w.service, w.node} {
		w.checkForPasswords(d.log)
		w.checkForPasswords(dataDir(d.name) + "/audit.jsonl")
		if log, err := os.ReadFile(d.log); err != nil || strings.Contains(string(log), "panic") {
			w.verdict.fail(stability, "a panic in %s, or it cannot be read (%v)", d.log, err)
		}
	}
}
