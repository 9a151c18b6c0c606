//go:build linux

package entrypoint

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/entrypoint/internal/confine"
)

const (
	// killDelay is the contract's time between TERM and KILL.
	killDelay = 2 * time.Second
	// tailLines of a child's output are kept, each cut to maxLineLength.
	tailLines     = 30
	maxLineLength = 2048
	// openFilesLimit is plenty for Chromium. x11vnc walks every possible
	// descriptor, which takes minutes under the limits that some hosts give.
	openFilesLimit = 16384
)

// supervisor starts every child of this process and is the only one to wait for
// any, so that reaping an orphan never steals a child's status.
type supervisor struct {
	env []string
	// confined holds for the display and VNC too, since Chromium can make them act for it: an X server connects to
	// whichever font server a client names.
	confined bool

	mu       sync.Mutex
	children map[int]*child
	stopping bool
}

// child is a process that leads a process group of its own.
type child struct {
	name string
	pid  int
	// exited is closed once status is set.
	exited chan struct{}
	status syscall.WaitStatus
	// stderrClosed is closed when nothing more can write to the child's stderr.
	stderrClosed chan struct{}

	mu   sync.Mutex
	tail []string
}

// command describes a child to start.
type command struct {
	path string
	args []string
	// stdio, if set, is the child's input and output.
	stdio *os.File
	// extra, if set, is the child's descriptor 3.
	extra *os.File
	// proxyPort, if set, is the one port that a confined child can reach. extra is then its handover.
	proxyPort int
	// onLine, if set, sees each line of stderr.
	onLine func(string)
}

// newSupervisor makes this process the reaper of its descendants, even under
// an init that the engine added. Children get env.
func newSupervisor(env []string, confined bool) (*supervisor, error) {
	// Some runtimes lack this. Orphans then go to PID 1, which is us or an init.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("read the limit on open files: %w", err)
	}
	limit.Cur = min(limit.Max, openFilesLimit)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("lower the limit on open files: %w", err)
	}
	s := &supervisor{env: env, confined: confined, children: map[int]*child{}}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			s.reap()
		}
	}()
	return s, nil
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if c, ours := s.children[pid]; ours {
			delete(s.children, pid)
			c.status = status
			close(c.exited)
		}
	}
}

func (s *supervisor) start(cmd command) (*child, error) {
	path, err := exec.LookPath(cmd.path)
	if err != nil {
		return nil, fmt.Errorf("the image is incomplete, so rebuild it with sandbox-browser-setup: %w", err)
	}
	argv, attributes := append([]string{path}, cmd.args...), &syscall.SysProcAttr{Setpgid: true}
	if s.confined {
		if argv, err = confine.Wrap(argv, cmd.proxyPort, attributes); err != nil {
			return nil, notConfined(err)
		}
	}
	output, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	files := []*os.File{os.Stdin, stderr, stderr, cmd.extra}
	if cmd.stdio != nil {
		files[0], files[1] = cmd.stdio, cmd.stdio
	}

	// The lock keeps reap away until the child is on record.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		output.Close()
		return nil, errors.New("the sandbox is stopping")
	}
	process, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: s.env, Files: files, Sys: attributes})
	if err != nil {
		output.Close()
		if s.confined && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.ENOMEM) {
			return nil, namespacesRefused(err)
		}
		return nil, fmt.Errorf("start %s: %w", cmd.path, err)
	}
	c := &child{name: filepath.Base(path), pid: process.Pid, exited: make(chan struct{}), stderrClosed: make(chan struct{})}
	_ = process.Release()
	s.children[c.pid] = c
	go c.follow(output, cmd.onLine)
	return c, nil
}

// stop ends one child, by force if it has not ended after killDelay.
func (s *supervisor) stop(c *child) {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		s.mu.Lock()
		// Once reaped, its pid may be another's.
		if s.children[c.pid] == c {
			_ = syscall.Kill(-c.pid, sig)
		}
		s.mu.Unlock()
		if closesWithin(c.exited, killDelay) {
			return
		}
	}
}

// stopAll ends every child, and lets no more start.
func (s *supervisor) stopAll() {
	var stops sync.WaitGroup
	s.mu.Lock()
	s.stopping = true
	for _, c := range s.children {
		stops.Go(func() { s.stop(c) })
	}
	s.mu.Unlock()
	stops.Wait()
}

func (c *child) follow(output io.ReadCloser, onLine func(string)) {
	defer close(c.stderrClosed)
	defer output.Close()
	reader := bufio.NewReaderSize(output, maxLineLength)
	for {
		raw, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		line := string(raw)
		if onLine != nil {
			onLine(line)
		}
		c.mu.Lock()
		c.tail = append(slices.Delete(c.tail, 0, max(0, len(c.tail)+1-tailLines)), line)
		c.mu.Unlock()
	}
}

// lastOutput returns the end of the child's stderr.
func (c *child) lastOutput() string {
	select {
	case <-c.exited:
		// Its last output may be in the pipe, which a descendant may hold open.
		closesWithin(c.stderrClosed, 500*time.Millisecond)
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.TrimSpace(strings.Join(c.tail, "\n"))
}

// exitCode is the status of a child that has exited, as a shell reports it.
func (c *child) exitCode() int {
	if c.status.Signaled() {
		return 128 + int(c.status.Signal())
	}
	return c.status.ExitStatus()
}

// exitError says how a child that has exited did so.
func (c *child) exitError() error {
	how := fmt.Sprintf("exited with status %d", c.status.ExitStatus())
	if c.status.Signaled() {
		how = "was ended by " + unix.SignalName(c.status.Signal())
	}
	return &childError{summary: c.name + " " + how, output: c.lastOutput()}
}

// childError is a failure that a child's last output helps to explain.
type childError struct{ summary, output string }

func (e *childError) Error() string { return strings.TrimSpace(e.summary + "\n" + e.output) }

func closesWithin(event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(limit):
		return false
	}
}
