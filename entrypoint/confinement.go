//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/entrypoint/internal/confine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// ConfineSubcommand is the first argument with which the entrypoint starts itself, to call [Confine].
const ConfineSubcommand = confine.Subcommand

// browserCheckPath serves the healthcheck command, which is outside a confined Chromium's network.
const browserCheckPath = "/v1/browser-check"

// Confine turns this process into a confined child of the entrypoint. It returns only if it cannot.
func Confine(args []string) error { return notConfined(confine.Enter(args)) }

func notConfined(cause error) error {
	return fmt.Errorf("%s: %w. To run without that confinement, set %s=0", admin.LogNotConfined, cause, admin.EnvConfineNetwork)
}

// namespacesRefused explains a child that could not be given its namespaces. Chromium's own sandbox needs the same.
func namespacesRefused(cause error) error {
	return fmt.Errorf("%w\nIf user namespaces are forbidden here, %s either, and %s=1 turns off both",
		notConfined(fmt.Errorf("the kernel refused a user and a network namespace: %w", cause)), admin.LogNoSandbox, admin.EnvNoSandbox)
}

// launchBrowser starts Chromium and, if there is one, the egress proxy that it must use.
func (c *container) launchBrowser(ctx, deadline context.Context, userDataDir string) (err error) {
	s := c.settings
	var proxy netip.AddrPort
	if s.managed() {
		proxy = netip.AddrPortFrom(s.chromiumAddress().Addr(), uint16(s.proxyPort()))
	}
	launch := command{path: chromiumPath, args: chromiumArgs(s, userDataDir, proxy)}
	if s.confined {
		return c.launchConfined(ctx, deadline, launch)
	}
	if s.managed() {
		if err := c.serve(ctx, loopback, s.proxyPort(), c.egress.serve); err != nil {
			return err
		}
	}
	return c.startBrowser(launch)
}

func (c *container) launchConfined(ctx, deadline context.Context, launch command) error {
	handover, err := confine.NewHandover()
	if err != nil {
		return notConfined(err)
	}
	defer handover.Close()
	launch.extra, launch.proxyPort = handover.Theirs, c.settings.proxyPort()
	if err := c.startBrowser(launch); err != nil {
		return err
	}
	proxy, err := handover.Receive(deadline, &c.network)
	if errors.Is(err, confine.ErrNotEntered) {
		return c.await(deadline, c.browser.child, nil)
	} else if err != nil {
		return notConfined(err)
	}
	c.serveOn(ctx, proxy, c.egress.serve)
	return nil
}

func (e *egress) serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { e.Close() })()
	return e.Serve(listener)
}

// dialBrowser connects to Chromium's debugging port.
func (c *container) dialBrowser(ctx context.Context) (net.Conn, error) {
	if c.settings.confined {
		return c.network.Dial(ctx, c.settings.chromiumPort)
	}
	return dialLoopback(c.settings.chromiumPort)(ctx)
}

func dialLoopback(port int) dialFunc {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	}
}

// checkThroughEntrypoint has the running entrypoint ask Chromium.
func checkThroughEntrypoint(ctx context.Context, s settings) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+loopback+browserCheckPath, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.adminToken)
	response, err := dialLoopback(s.adminPort).client().Do(request)
	if err != nil {
		return fmt.Errorf("no answer from the entrypoint: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		why, _ := io.ReadAll(io.LimitReader(response.Body, maxLineLength)) // The status alone will do.
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(why)))
	}
	return nil
}
