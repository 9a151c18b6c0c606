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
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
)

const (
	launchTimeout = 60 * time.Second
	firstBackoff  = 2 * time.Second
	maxBackoff    = 30 * time.Second
)

// failures keeps a caller who retries in a loop from launching a broken browser again and again.
type failures struct {
	count int
	until time.Time
	last  *action.Error
}

// add allows one retry at once, and then ever fewer.
func (f *failures) add(err *action.Error) {
	if f.count, f.last = f.count+1, err; f.count > 1 {
		f.until = time.Now().Add(min(firstBackoff<<min(f.count-2, 8), maxBackoff))
	}
}

func (f *failures) backingOff() error {
	wait := time.Until(f.until)
	if wait <= 0 {
		return nil
	}
	return action.Errorf(f.last.Code, "%s\nThat was failure %d in a row, so the next launch waits %s.", f.last.Message, f.count, wait.Truncate(time.Second)+time.Second)
}

// launch starts the browser and stores its record. It needs the profile's lock.
func (m *managed) launch(ctx context.Context, p profile, headless *bool) (record, error) {
	began := time.Now()
	pl, err := planLaunch(m.machine, p, headless)
	if err != nil {
		return record{}, err
	}
	attempt := fmt.Sprint(pl.browser.Path, pl.headless, launchSettings(p))
	if attempt != m.attempt {
		m.attempt, m.failures = attempt, failures{}
	}
	if err := m.failures.backingOff(); err != nil {
		return record{}, err
	}
	r, args, err := m.prepare(ctx, p, pl)
	if err != nil {
		return record{}, err
	}
	c, err := startChild(pl.browser.Path, args)
	if err != nil {
		m.egress.pause()
		return record{}, action.Errorf(action.Unavailable, "cannot run the browser: %w. Fix: reinstall it, or set browser.executablePath to another", err)
	}
	if r, err = m.awaitReady(ctx, p, r, c); err != nil {
		failure := explainFailure(p, pl, err, c)
		m.egress.pause()
		_, _ = chromium.ClearStaleLock(pl.userDataDir)
		_ = os.Remove(p.recordPath()) // a record of a process that is gone does no harm
		if ctx.Err() != nil {
			return record{}, fmt.Errorf("the launch was given up: %w", ctx.Err())
		}
		m.failures.add(failure)
		return record{}, failure
	}
	m.child, m.failures = c, failures{}
	m.env.Started(action.Host, time.Since(began))
	m.env.Log.Info("launched a browser", "profile", p.name, "pid", r.PID, "port", r.Port, "executable", pl.browser.Path, "headless", pl.headless)
	return r, nil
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
	extra, err := m.prepareData(p, pl)
	if err != nil {
		return record{}, nil, unwritable(err)
	}
	if err := m.egress.listenBeside(port); err != nil {
		return record{}, nil, fmt.Errorf("cannot start the egress proxy: %w", err)
	}
	r := record{
		Version: storeVersion, UserDataDir: pl.userDataDir, Port: port, ProxyPort: m.egress.port(),
		Browser: pl.browser.Name, Headless: pl.headless, HeadlessSource: pl.headlessSource, NoSandbox: pl.noSandbox,
		Settings: launchSettings(p),
	}
	options := chromium.Options{
		UserDataDir: pl.userDataDir, DebugPort: port, Headless: pl.headless, NoSandbox: pl.noSandbox,
		Proxy: netip.MustParseAddrPort(loopback(r.ProxyPort)), KeepSessionCookies: true,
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
	if err := errors.Join(decorate(dir, p), os.RemoveAll(transferDir(dir))); err != nil {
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
	ctx, cancel := context.WithTimeoutCause(ctx, launchTimeout, fmt.Errorf("gave up after %s", launchTimeout))
	defer cancel()
	r.PID = c.cmd.Process.Pid
	r.Started, _ = processStart(r.PID) // if it has ended already, awaitSocket says so
	// Stored at once, so that a service that is killed now leaves no browser that the next cannot end.
	if err := stored.WriteJSON(p.recordPath(), r); err != nil {
		return r, err
	}
	socket, err := c.awaitSocket(ctx)
	if err != nil {
		return r, err
	}
	if socket.Host != loopback(r.Port) {
		return r, fmt.Errorf("it listens on %s, because %s took port %d", socket.Host, holderOf(r.Port), r.Port)
	}
	r.SocketPath = socket.Path
	conn, err := r.dial(ctx)
	if err == nil {
		defer conn.Close()
		err = m.egress.verify(ctx, conn)
	}
	if err != nil {
		if !errors.Is(err, errBypassed) {
			select { // a browser that is going down has its reason still to give
			case <-c.exited:
			case <-time.After(time.Second):
			}
		}
		return r, err
	}
	return r, stored.WriteJSON(p.recordPath(), r)
}

// explainFailure ends the child, and finds the fix in what it said.
func explainFailure(p profile, pl plan, cause error, c *child) *action.Error {
	if ended := c.abandon(); ended != "" {
		cause = fmt.Errorf("it ended at once (%s)", ended)
	}
	said := c.output()
	mentions := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(said, part) })
	}
	code, fix := action.Unavailable, "check browser.executablePath and browser.extraArgs, and run "+p.command("doctor")
	switch {
	case errors.Is(cause, errBypassed):
		fix = "remove the proxy setting that overrides ours, from the wrapper script, an extension or the policies at chrome://policy; to go through that proxy, set " + p.key("upstreamProxy")
	case mentions("Missing X server", "Failed to connect to Wayland", "platform failed to initialize"):
		code, fix = action.NoDisplay, "the display does not answer; "+displayFix(p)
	case mentions("No usable sandbox", "SUID sandbox", "Failed to move to new namespace", "without --no-sandbox"):
		fix = "Chromium's own sandbox cannot start here. Allow unprivileged user namespaces, install the distribution's chromium-sandbox package, or give up that protection with browser.noSandbox: true"
	case mentions("Permission denied", "permission denied") && pl.browser.WritableDir != "":
		fix = "this is a snap or Flatpak, which could not use " + pl.userDataDir + "; install a native build, and name it in browser.executablePath"
	case mentions("Permission denied", "permission denied"):
		fix = "let it write to " + pl.userDataDir + ". A snap cannot write to a dot-directory: name a native build in browser.executablePath"
	case mentions("error while loading shared libraries"):
		fix = "install the library that is named below, or the distribution's own chromium package"
	}
	if said != "" {
		said = "\nThe browser said:\n" + said
	}
	return action.Errorf(code, "%s did not start for profile %q: %v. Fix: %s%s", pl.browser.Path, p.name, cause, fix, said)
}
