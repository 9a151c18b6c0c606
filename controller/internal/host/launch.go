package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/keeper"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	launchTimeout = 60 * time.Second
	firstBackoff  = 2 * time.Second
	maxBackoff    = 30 * time.Second
)

// launchBackoff keeps a caller who retries in a loop from launching a broken browser again and again.
type launchBackoff struct {
	count int
	until time.Time
	last  *action.Error
}

// add allows one retry at once, and then doubles the wait.
func (f *launchBackoff) add(err *action.Error) {
	if f.count, f.last = f.count+1, err; f.count > 1 {
		f.until = time.Now().Add(min(firstBackoff<<min(f.count-2, 8), maxBackoff))
	}
}

func (f *launchBackoff) waitError() error {
	wait := time.Until(f.until)
	if wait <= 0 {
		return nil
	}
	failure := action.Errorf(f.last.Code, "%s\nThat was failure %d in a row, so the next launch waits %s.", f.last.Message, f.count, wait.Truncate(time.Second)+time.Second)
	failure.Retryable = f.last.Retryable
	return failure
}

// launch starts the browser and stores its record. It needs the profile's lock.
func (m *managed) launch(ctx context.Context, p profile, headless *bool) (_ record, err error) {
	began := time.Now()
	pl, err := planLaunch(m.machine, p, headless)
	if err != nil {
		return record{}, err
	}
	attempt := fmt.Sprint(pl.browser.Path, pl.headless, launchSettings(p))
	if attempt != m.attempt {
		m.attempt, m.backoff = attempt, launchBackoff{}
	}
	if err := m.backoff.waitError(); err != nil {
		return record{}, err
	}
	r, args, err := m.prepare(ctx, p, pl)
	if err != nil {
		return record{}, err
	}
	awaitCRLSet := m.installCRLSet(ctx, pl.userDataDir)
	defer func() { awaitCRLSet(err == nil) }()
	c, err := m.start(pl, args, r.Port)
	if err != nil {
		m.egress.pause()
		return record{}, err
	}
	if r, err = m.awaitReady(ctx, p, r, c); err != nil {
		failure := explainFailure(m.machine, p, pl, err, c)
		m.egress.pause()
		_, _ = chromium.ClearStaleLock(pl.userDataDir)
		_ = os.Remove(p.recordPath()) // a record of a process that is gone does no harm
		if ctx.Err() != nil {
			return record{}, fmt.Errorf("the launch was given up: %w", ctx.Err())
		}
		m.backoff.add(failure)
		return record{}, failure
	}
	m.child, m.backoff = c, launchBackoff{}
	m.env.Started(action.Host, time.Since(began))
	m.env.Log.InfoContext(ctx, "launched a browser", "profile", p.name, "pid", r.PID, "port", r.Port, "executable", pl.browser.Path, "headless", pl.headless)
	return r, nil
}

func (m *managed) start(pl plan, args []string, port int) (*child, error) {
	reservation, err := m.egress.reserve()
	if err != nil {
		return nil, fmt.Errorf("cannot reserve the egress proxy's port: %w", err)
	}
	defer reservation.Close()
	c, err := startChild(pl.browser.Path, pl.userDataDir, args, port, reservation)
	if errors.Is(err, keeper.ErrFailed) {
		return nil, action.Errorf(action.Unavailable, "cannot run the browser: %w", err)
	} else if err != nil {
		return nil, action.Errorf(action.Unavailable, "cannot run the browser: %w. Fix: reinstall it, or set browser.executablePath to another", err)
	}
	return c, nil
}

// prepare readies the port, the data directory and the proxy, and returns the command line.
func (m *managed) prepare(ctx context.Context, p profile, pl plan) (record, []string, error) {
	port, err := p.port(ctx)
	if err != nil {
		return record{}, nil, err
	}
	if taken := portTaken(p, port); taken != nil {
		return record{}, nil, taken.err()
	}
	if _, err := chromium.ClearStaleLock(pl.userDataDir); err != nil {
		return record{}, nil, action.Errorf(action.Conflict, "%w", err)
	}
	authorities, err := p.settings.Browser.Authorities()
	if err != nil {
		return record{}, nil, action.Errorf(action.Unavailable, "%w", err)
	}
	extra, err := m.prepareData(p, pl)
	if err == nil {
		err = chromium.TrustAuthorities(pl.userDataDir, authorities)
	}
	if err != nil {
		return record{}, nil, unwritable(err)
	}
	if err := m.egress.listenForLaunch(port); err != nil {
		return record{}, nil, fmt.Errorf("cannot start the egress proxy: %w", err)
	}
	r := record{
		Version: storeVersion, UserDataDir: pl.userDataDir, Port: port, ProxyPort: m.egress.port(),
		Browser: pl.browser.Name, Headless: pl.headless, HeadlessSource: pl.headlessSource, NoSandbox: pl.noSandbox,
		Settings: launchSettings(p),
	}
	options := chromium.Options{
		UserDataDir: pl.userDataDir, Headless: pl.headless, NoSandbox: pl.noSandbox,
		Proxy: netip.MustParseAddrPort(loopback(r.ProxyPort)), KeepSessionCookies: true, Pipe: true,
		Extra: slices.Concat(extra, p.settings.Browser.ExtraArgs),
	}
	return r, options.Args(), nil
}

// prepareData returns the flags that the data directory and this system call for.
func (m *managed) prepareData(p profile, pl plan) (flags []string, err error) {
	dir := pl.userDataDir
	if err := chromium.PrepareProfile(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(applyProfileColor(dir, p), os.RemoveAll(transferDir(dir))); err != nil {
		return nil, err
	}
	if pl.headless {
		flags = append(flags, "--window-size=1280,800")
	}
	switch m.machine.OS {
	case "linux":
		flags = append(flags, "--disable-dev-shm-usage") // in a container it is too small for a large page
	case "darwin":
		var mock bool
		if mock, err = usesMockKeychain(dir, pl.headless); mock {
			flags = append(flags, "--use-mock-keychain")
		}
	}
	return flags, err
}

// transferDir holds uploads and downloads on their way. It is beside the profile, where even a snap may write.
func transferDir(userDataDir string) string {
	return filepath.Join(filepath.Dir(userDataDir), "transfers")
}

func (m *managed) awaitReady(ctx context.Context, p profile, r record, c *child) (record, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, launchTimeout, errLaunchTimeout)
	defer cancel()
	r.process, r.Keeper = identify(c.cmd.Process.Pid), identify(c.keeper.PID) // if one has ended already, awaitSocket says so
	// Stored at once, so that a service that is killed now leaves no browser that the next cannot end.
	if err := stored.WriteJSON(p.recordPath(), r); err != nil {
		return r, err
	}
	var err error
	if r.SocketPath, err = c.awaitSocket(ctx); err == nil {
		err = m.verify(ctx, r, c)
	}
	if err != nil {
		if !errors.Is(err, errProxyBypassed) && !errors.Is(err, errOwnPort) {
			select { // a browser that is exiting has yet to print its reason
			case <-c.exited:
			case <-time.After(time.Second):
			}
		}
		return r, err
	}
	return r, stored.WriteJSON(p.recordPath(), r)
}

var errLaunchTimeout = fmt.Errorf("gave up after %s", launchTimeout)

var errOwnPort = errors.New("it opened a debugging port of its own, which would serve every account on this machine")

// verify checks that nothing has overridden the flags that protect the browser.
func (m *managed) verify(ctx context.Context, r record, c *child) error {
	conn, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := m.egress.verify(ctx, conn); err != nil {
		return err
	}
	if c.openedPort.Load() { // a browser opens its port before its first tab
		return errOwnPort
	}
	return nil
}

// explainFailure ends the child, and finds the fix in its stderr.
func explainFailure(machine installed.Machine, p profile, pl plan, cause error, c *child) *action.Error {
	if ended := c.abandon(); ended != "" && !errors.Is(cause, keeper.ErrFailed) {
		cause = fmt.Errorf("it ended at once (%s)", ended)
	}
	stderrTail := c.output()
	mentions := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(stderrTail, part) })
	}
	code, fix := action.Unavailable, "check browser.executablePath and browser.extraArgs, and run "+p.command("doctor")
	switch {
	case errors.Is(cause, errProxyBypassed):
		fix = "remove the proxy setting that overrides ours, from the wrapper script, an extension or the policies at chrome://policy; to go through that proxy, set " + p.key("upstreamProxy")
	case errors.Is(cause, errOwnPort):
		fix = "remove --remote-debugging-port from the wrapper script or the browser's file of flags; tools attach to " + p.key("cdpPort")
	case mentions("pipe file descriptors are not open"):
		fix = "have the wrapper script pass descriptors 3 and 4 on, which sudo does not; or name the browser itself in browser.executablePath"
	case mentions("Missing X server", "Failed to connect to Wayland", "platform failed to initialize"):
		code, fix = action.NoDisplay, "the display does not answer; "+displayFix(p)
	case mentions("No usable sandbox", "SUID sandbox", "Failed to move to new namespace", "without --no-sandbox"):
		fix = sandboxFix(machine, pl.browser.Path)
	case mentions("Permission denied", "permission denied") && pl.browser.WritableDir != "":
		fix = "this is a snap or Flatpak, which could not use " + pl.userDataDir + "; install a native build, and name it in browser.executablePath"
	case mentions("Permission denied", "permission denied"):
		fix = "let it write to " + pl.userDataDir + ". A snap cannot write to a dot-directory: name a native build in browser.executablePath"
	case mentions("error while loading shared libraries"):
		fix = "install the library that is named below, or the distribution's own chromium package"
	}
	if stderrTail != "" {
		stderrTail = "\nThe browser said:\n" + stderrTail
	}
	failure := action.Errorf(code, "%s did not start for profile %q: %v. Fix: %s%s", pl.browser.Path, p.name, cause, fix, stderrTail)
	failure.Retryable = errors.Is(cause, errLaunchTimeout)
	return failure
}

func sandboxFix(machine installed.Machine, path string) string {
	const lastResort = ", or give up that protection with browser.noSandbox: true"
	if machine.AppArmorRestrictsNamespaces() {
		return "AppArmor keeps this browser from the user namespaces that its own sandbox needs. Install Google Chrome or the chromium snap, " +
			"which have an AppArmor profile; give " + path + " one with the rule `userns,`, as /etc/apparmor.d/chrome has" + lastResort
	}
	return "Chromium's own sandbox cannot start here. Allow unprivileged user namespaces, install the distribution's chromium-sandbox package" + lastResort
}
