package host

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/keeper"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// How much of a browser's stderr an error shows.
const (
	keptLines     = 12
	keptLineBytes = 400
)

// child is a browser process that this process started, with its keeper.
type child struct {
	cmd     *exec.Cmd
	stderr  *os.File
	keeper  *keeper.Process
	drained chan struct{}
	exited  chan struct{}

	// openedPort is set if something beyond our flags gave the browser a debugging port of its own.
	openedPort atomic.Bool

	mu         sync.Mutex
	stderrTail []string
}

func startChild(path, dataDir string, args []string, port int, reservation *os.File) (*child, error) {
	stderr, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	cmd := exec.Command(path, args...)
	cmd.Stderr, cmd.SysProcAttr = sink, detached()
	if cmd.Env, err = chromium.DropApplicationLinks(dataDir, browserEnvironment(dataDir)); err != nil {
		stderr.Close()
		return nil, err
	}
	k, err := keeper.Start(cmd, port, keeper.Profile{UserDataDir: dataDir, TransferDir: transferDir(dataDir)}, reservation)
	if err != nil {
		stderr.Close()
		return nil, err
	}
	c := &child{cmd: cmd, stderr: stderr, keeper: k, drained: make(chan struct{}), exited: make(chan struct{})}
	go c.read()
	go func() {
		defer contain.Panic()
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
		close(c.exited)
	}()
	return c, nil
}

// browserEnvironment is ours without our secrets. Service managers and MCP clients often set no locale, and Chromium on
// Linux then cannot open or save a file whose name is not ASCII.
func browserEnvironment(dataDir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "OPENCLAW_") })
	// Whatever its data directory, it would otherwise keep crash dumps and caches in the home directory.
	env = append(env, "BREAKPAD_DUMP_LOCATION="+filepath.Join(dataDir, "Crash Reports"), "XDG_CACHE_HOME="+filepath.Join(dataDir, "System Cache"))
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"), "C")
	if runtime.GOOS == "linux" && (locale == "C" || locale == "POSIX") {
		env = append(env, "LC_ALL=C.UTF-8")
	}
	return env
}

// read goes on for the browser's life, so that it never blocks on a full pipe. Chromium survives a closed one.
func (c *child) read() {
	defer contain.Panic()
	defer close(c.drained)
	defer c.stderr.Close()
	lines := bufio.NewReaderSize(c.stderr, keptLineBytes)
	for continued := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !continued {
			c.addLine(string(line))
		}
		continued = more
	}
}

func (c *child) addLine(line string) {
	if strings.HasPrefix(line, "DevTools listening on ") {
		c.openedPort.Store(true)
	}
	// Every machine with no desktop gets complaints about D-Bus, which mean nothing.
	if strings.TrimSpace(line) == "" || strings.Contains(line, ":ERROR:dbus/") {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stderrTail = append(c.stderrTail[max(0, len(c.stderrTail)+1-keptLines):], strings.ToValidUTF8(line, ""))
}

func (c *child) output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.stderrTail, "\n")
}

// awaitSocket returns the path of the browser's WebSocket, or fails as soon as the browser or its keeper ends.
func (c *child) awaitSocket(ctx context.Context) (string, error) {
	select {
	case outcome := <-c.keeper.Outcome:
		if outcome == (keeper.Outcome{}) {
			return "", errors.New("it closed its debugging pipe")
		}
		return outcome.SocketPath, outcome.Err
	case <-c.exited:
		return "", errors.New("it ended")
	case <-ctx.Done():
		return "", fmt.Errorf("it did not answer on its debugging pipe: %w", context.Cause(ctx))
	}
}

// abandon ends a launch that failed, with all that it started. It returns how the browser ended, if it did by itself.
func (c *child) abandon() (ended string) {
	select {
	case <-c.exited:
		ended = c.cmd.ProcessState.String()
	default:
	}
	_ = kill(c.cmd.Process.Pid) // the group may be empty by now
	<-c.exited
	c.keeper.Kill()
	select {
	case <-c.drained:
	case <-time.After(time.Second): // something that left the group holds the pipe
	}
	c.stderr.Close()
	return ended
}
