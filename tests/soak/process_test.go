//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience ends a wait for what should have happened long before.
const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// within polls until holds returns nil, and returns its last complaint.
func within(limit time.Duration, holds func() error) error {
	for end := time.Now().Add(limit); ; time.Sleep(100 * time.Millisecond) {
		if err := holds(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

func output(args ...string) (string, error) {
	printed, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, printed)
	}
	return strings.TrimSpace(string(printed)), err
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	printed, err := output(args...)
	must(t, err)
	return printed
}

// process is one in the soak's own PID namespace, and so one that it started.
type process struct {
	pid       int
	command   string
	contained bool
}

func (p process) String() string { return fmt.Sprintf("%d %.60s", p.pid, p.command) }

// listProcesses leaves out the namespace's init and this process.
func listProcesses() (found []process) {
	entries, _ := os.ReadDir("/proc")
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 || pid == os.Getpid() {
			continue
		}
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if mounts, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", pid)); err == nil {
			found = append(found, process{pid, strings.ReplaceAll(string(command), "\x00", " "), mounts != ours})
		}
	}
	slices.SortFunc(found, func(a, b process) int { return a.pid - b.pid })
	return found
}

// daemon is a program that is started again after a kill, as systemd would.
type daemon struct {
	name, log string
	env       []string
	args      []string
	verdict   *verdict

	mu     sync.Mutex
	pid    int
	exited chan struct{}
	// doomed is true once the soak itself has chosen to end this run of it.
	doomed bool
}

func (d *daemon) start(t *testing.T, extraArgs ...string) {
	t.Helper()
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	cmd := exec.Command(d.args[0], slices.Concat(d.args[1:], extraArgs)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.Dir = d.env, log, log, "/"
	must(t, cmd.Start())
	exited := make(chan struct{})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pid, d.exited, d.doomed = cmd.Process.Pid, exited, false
	go func() {
		defer close(exited)
		err := cmd.Wait()
		d.mu.Lock()
		defer d.mu.Unlock()
		if !d.doomed {
			d.verdict.fail(stability, "%s ended by itself (%v); see %s", d.name, err, d.log)
		}
	}()
}

func (d *daemon) signal(sig syscall.Signal) {
	select {
	case <-d.exited:
	default:
		_ = syscall.Kill(d.pid, sig)
	}
}

// end signals it, and waits for it.
func (d *daemon) end(sig syscall.Signal) {
	d.mu.Lock()
	d.doomed = true
	d.mu.Unlock()
	d.signal(sig)
	select {
	case <-d.exited:
	case <-time.After(patience):
		d.verdict.fail(processes, "%s does not end when %s", d.name, sig)
		d.end(syscall.SIGKILL)
	}
}
