//go:build linux

package entrypoint

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	displayName   = ":1"
	displayLock   = "/tmp/.X1-lock"
	socketDir     = "/tmp/.X11-unix"
	displaySocket = socketDir + "/X1"

	screenWidth, screenHeight = 1280, 800
)

// display is a running Xvfb.
type display struct {
	*child
	// listening is closed once a client's connection would be queued, which is
	// long before it would be served. Chromium can load meanwhile.
	listening chan struct{}
	// ready is closed once clients are served.
	ready chan struct{}
}

func startDisplay(children *supervisor) (*display, error) {
	// Only this process starts a display here, so these are left from a kill.
	for _, path := range []string{displayLock, displaySocket} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("remove what the last display left: %w", err)
		}
	}
	announcement, announcer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer announcer.Close()
	d := &display{listening: make(chan struct{}), ready: make(chan struct{})}
	markListening := sync.OnceFunc(func() { close(d.listening) })
	// A host can run out of inotify instances. The start is then only slower.
	stopWatching := onCreation(socketDir, markListening)
	d.child, err = children.start(command{path: "Xvfb", extra: announcer, args: []string{
		displayName, "-screen", "0", fmt.Sprintf("%dx%dx24", screenWidth, screenHeight),
		"-displayfd", "3", "-nolisten", "tcp", "-noreset", "-extension", "GLX",
	}})
	if err != nil {
		stopWatching()
		announcement.Close()
		return nil, err
	}
	go func() {
		defer stopWatching()
		defer announcement.Close()
		// Xvfb dies if the pipe closes before it has written the whole line.
		var number int
		if _, err := fmt.Fscanln(announcement, &number); err == nil {
			markListening()
			close(d.ready)
		}
	}()
	return d, nil
}

// onCreation calls created when a file appears in dir, if the kernel can tell.
func onCreation(dir string, created func()) (stop func()) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return func() {}
	}
	events := os.NewFile(uintptr(fd), "inotify")
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE); err == nil {
		go func() {
			if _, err := events.Read(make([]byte, 4096)); err == nil {
				created()
			}
		}()
	}
	return func() { events.Close() }
}

// openScreen starts an x11vnc that serves one connection, and listens on no
// port. So VNC costs nothing until somebody watches, and nothing after.
func openScreen(children *supervisor, log *slog.Logger) (net.Conn, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("connect to x11vnc: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "screen"), os.NewFile(uintptr(pair[1]), "x11vnc")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, fmt.Errorf("connect to x11vnc: %w", err)
	}
	server, err := children.start(command{path: "x11vnc", stdio: theirs, args: []string{
		"-inetd", "-display", displayName, "-desktop", "sandbox-browser", "-nopw", "-norc", "-quiet",
		"-rfbport", "0", "-noipv6", "-nolookup", "-noremote", "-nocmds",
		// These guess at a window manager's moves, and there is none.
		"-nowireframe", "-noscrollcopyrect",
		// Shared memory would outlive a kill.
		"-noshm",
		"-xkb", "-wait", "10", "-defer", "10",
	}})
	if err != nil {
		conn.Close()
		return nil, err
	}
	screen := &screenConn{UnixConn: conn.(*net.UnixConn), closed: make(chan struct{})}
	go func() {
		<-screen.closed
		if !closesWithin(server.exited, killDelay) {
			children.stop(server)
		} else if server.exitCode() != 0 {
			log.Warn("a screen ended badly", "error", server.exitError())
		}
	}()
	return screen, nil
}

// screenConn tells when it has been closed.
type screenConn struct {
	*net.UnixConn
	once   sync.Once
	closed chan struct{}
}

func (c *screenConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.UnixConn.Close()
}
