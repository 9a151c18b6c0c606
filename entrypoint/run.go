//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/cdpproxy"
	"github.com/sandboxbrowser/sandbox-browser/entrypoint/internal/confine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
)

const healthTimeout = 5 * time.Second

// container is one run of the entrypoint.
type container struct {
	settings settings
	log      *slog.Logger
	tools    devtools
	state    *adminserver.State
	files    *fileStore
	crls     *crlPipe
	secrets  *adminserver.Secrets
	// network leads to a confined Chromium.
	network confine.Network
	// ready is closed when Chromium has answered on CDP.
	ready chan struct{}
	// cancel takes the first exitReason, and ignores the rest.
	cancel context.CancelCauseFunc

	// Each of these is nil until it has started, and relay and egress may never.
	children *supervisor
	relay    *cdpproxy.Relay
	egress   *egress
	browser  *browser
}

// exitReason is why the container ends: a failure, or else a plain reason.
type exitReason struct {
	code int
	err  error
	why  string
}

func (e exitReason) Error() string { return fmt.Sprint("exit status ", e.code) }

func (c *container) end(e exitReason) { c.cancel(e) }

// Run runs the sandbox that the environment describes, and returns the status
// with which to exit: 1 if it cannot start, 128 plus the number of a signal that
// stopped it, and otherwise the status of Chromium or Xvfb, whichever ended first.
//
// It takes over the process's signals and waits for all its children, so it
// must be all that the process does.
func Run(log *slog.Logger) int {
	// PID 1 is not sent a signal for which it has no handler yet.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// Chromium has our uid, and whoever drives it could open /proc/1/environ.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	s, err := readSettings(os.Getenv)
	if err != nil {
		logLines(log, err)
		return 1
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	files := newFileStore(s.filesDir)
	c := &container{
		settings: s, log: log,
		state: adminserver.NewState(admin.Status{
			Headless: s.headless, ChromiumSandbox: !s.noSandbox, NetworkConfined: s.confined, Persistent: s.profileVolume != "", DownloadDir: files.downloadDir,
		}),
		files: files, ready: make(chan struct{}), cancel: cancel,
	}
	c.tools = devtools{s.chromiumAddress(), c.dialBrowser}
	c.secrets = &adminserver.Secrets{Dir: s.profileVolume}
	c.crls = newCRLPipe(c.state, log)
	go func() {
		sig := (<-signals).(syscall.Signal)
		c.end(exitReason{code: 128 + int(sig), why: "received " + unix.SignalName(sig)})
	}()

	if err := c.start(ctx); err != nil {
		c.end(exitReason{code: 1, err: err})
	}
	<-ctx.Done()
	end, _ := errors.AsType[exitReason](context.Cause(ctx))
	if end.err != nil {
		logLines(log, explainStart(end.err))
	} else {
		log.Info("stopping", "reason", end.why)
	}
	c.stop()
	return end.code
}

// CheckHealth returns nil if the sandbox's Chromium answers on CDP.
func CheckHealth(ctx context.Context) error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	if s.confined {
		return checkThroughEntrypoint(ctx, s)
	}
	_, err = devtools{s.chromiumAddress(), dialLoopback(s.chromiumPort)}.version(ctx)
	return err
}

// start returns when Chromium answers, the container ends, or the time is up.
func (c *container) start(ctx context.Context) (err error) {
	s := c.settings
	deadline, cancel := context.WithTimeout(ctx, s.startTimeout)
	defer cancel()
	if err := makeWritable(homeDir, configDir, cacheDir, socketDir); err != nil {
		return err
	}
	env, err := chromium.DropApplicationLinks(homeDir, childEnvironment(os.Environ()))
	if err != nil {
		return err
	}
	if c.children, err = newSupervisor(env, s.confined); err != nil {
		return err
	}
	var screen *display
	if !s.headless {
		if screen, err = startDisplay(c.children); err != nil {
			return err
		}
		go c.endWith(screen.child)
	}
	if err := c.startServices(ctx); err != nil {
		return err
	}
	userDataDir, err := openProfile(deadline, s, c.log)
	if err == nil {
		err = c.secrets.Load()
	}
	if err != nil {
		return err
	}
	c.crls.open(ctx, s, c.tools, userDataDir)
	if screen != nil {
		if err := c.await(deadline, screen.child, screen.listening); err != nil {
			return err
		}
	}
	if err := c.launchBrowser(ctx, deadline, userDataDir); err != nil {
		return err
	}
	if limit := memoryLimit(cgroupFS); limit > 0 {
		go killMemoryHogs(c.browser.child, limit, c.log)
		go forestallGroupKill(c.browser.child, limit, c.log)
	}
	if screen != nil {
		if err := c.await(deadline, screen.child, screen.ready); err != nil {
			return err
		}
	}
	if err := c.await(deadline, c.browser.child, c.browser.listening); err != nil {
		return err
	}
	// Chromium answers this from its main loop, which runs once the first tab is there.
	info, err := c.tools.version(deadline)
	if err != nil {
		// It is dying or hung, and the wait tells which.
		return c.await(deadline, c.browser.child, nil)
	}
	close(c.ready)
	if s.profileVolume != "" {
		go c.tools.keepCookiesSaved(ctx)
	}
	c.state.Update(func(status *admin.Status) { status.Ready, status.Browser = true, info.Browser })
	c.log.Info("ready", "browser", info.Browser, "chromiumSandbox", !s.noSandbox, "networkConfined", s.confined, "headless", s.headless,
		"took", time.Since(c.state.Status().StartedAt).Round(time.Millisecond))
	return nil
}

// startServices opens every port, so that callers wait on a connection instead
// of polling.
func (c *container) startServices(ctx context.Context) error {
	if err := c.serveRelay(ctx); err != nil {
		return err
	}
	if c.settings.servesPasswordVNC() {
		if err := c.servePasswordVNC(ctx); err != nil {
			return err
		}
	}
	if c.settings.managed() {
		return c.serveAdmin(ctx)
	}
	return nil
}

// await waits for one step of a child's start.
func (c *container) await(deadline context.Context, from *child, step <-chan struct{}) error {
	select {
	case <-step:
		return nil
	case <-deadline.Done():
		return &childError{
			summary: fmt.Sprintf("%s was not ready after %s; on a slow machine, raise %s", from.name, c.settings.startTimeout, admin.EnvStartTimeout),
			output:  from.lastOutput(),
		}
	}
}

// endWith ends the container when a child that it needs ends.
func (c *container) endWith(needed *child) {
	<-needed.exited
	switch {
	case !c.state.Status().Ready:
		c.end(exitReason{code: 1, err: needed.exitError()})
	case needed.exitCode() == 0:
		c.end(exitReason{why: needed.name + " exited"})
	default:
		c.end(exitReason{code: needed.exitCode(), err: needed.exitError()})
	}
}

// stop closes Chromium cleanly if it can, and then ends the rest.
func (c *container) stop() {
	if c.state.Status().Ready {
		c.browser.close(c.tools, c.settings.profileVolume != "")
	}
	if c.children != nil {
		c.children.stopAll()
	}
}

// logLines gives each line of an error a record, so that all stay readable.
func logLines(log *slog.Logger, err error) {
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			log.Error(line)
		}
	}
}
