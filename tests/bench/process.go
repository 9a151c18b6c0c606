//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A home is one side's HOME. It keeps the side's state apart, and tells its processes from all others.
type home struct {
	dir  string
	env  []string
	user *syscall.Credential
}

func (b *bench) newHome(env ...string) (*home, error) {
	dir, err := os.MkdirTemp(b.work, "")
	return &home{dir: dir, env: append([]string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH"), "SANDBOX_BROWSER_CRLSET_URL=off"}, env...)}, err
}

func (h *home) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.Dir, command.Env = h.dir, h.env
	command.SysProcAttr = &syscall.SysProcAttr{Credential: h.user}
	return command
}

// run returns what a command printed.
func (h *home) run(ctx context.Context, name string, args ...string) (string, error) {
	return h.runWith(ctx, nil, name, args...)
}

func (h *home) runWith(ctx context.Context, input []byte, name string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := h.command(ctx, name, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if input != nil {
		command.Stdin = bytes.NewReader(input)
	}
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%s %s: %w: %s%s", filepath.Base(name), strings.Join(args, " "), err, &stderr, &stdout)
	}
	return stdout.String(), nil
}

// A daemon is a process that runs until it is stopped.
type daemon struct{ command *exec.Cmd }

func (h *home) start(name string, args ...string) (daemon, error) {
	command := h.command(context.Background(), name, args...)
	return daemon{command}, command.Start()
}

func (d daemon) stop() {
	_ = d.command.Process.Signal(syscall.SIGTERM) // It may have ended already.
	defer time.AfterFunc(20*time.Second, func() { _ = d.command.Process.Kill() }).Stop()
	_ = d.command.Wait() // Its status after a signal says nothing.
}

var proportionalSize = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

// memory is the proportional set size of the side's processes, without the browser's, in MiB.
func (h *home) memory() (float64, error) {
	processes, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	for _, process := range processes {
		environ, _ := os.ReadFile(process + "/environ")
		program, _ := os.Readlink(process + "/exe")
		if !slices.Contains(strings.Split(string(environ), "\x00"), "HOME="+h.dir) || strings.HasPrefix(filepath.Base(program), "chrom") {
			continue
		}
		rollup, _ := os.ReadFile(process + "/smaps_rollup")
		if match := proportionalSize.FindSubmatch(rollup); match != nil {
			size, _ := strconv.ParseFloat(string(match[1]), 64)
			kilobytes += size
		}
	}
	if kilobytes == 0 {
		return 0, fmt.Errorf("no process has HOME=%s", h.dir)
	}
	return kilobytes / 1024, nil
}

var lastPortBlock = 20000

// portBlock returns the first of 200 ports, below the ephemeral range. A gateway derives its other ports from one.
func portBlock() int {
	lastPortBlock += 200
	return lastPortBlock
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func awaitPort(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	return poll(ctx, 50*time.Millisecond, func() error {
		conn, err := net.Dial("tcp", loopback(port))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
