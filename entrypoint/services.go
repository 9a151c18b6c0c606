//go:build linux

package entrypoint

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/sandboxbrowser/sandbox-browser/cdpproxy"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/gate"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
	"github.com/sandboxbrowser/sandbox-browser/vnc"
)

const (
	noVNCDir = "/usr/share/novnc"

	anyAddress = ""
	loopback   = "127.0.0.1"
)

// serve listens now and serves until ctx ends.
func (c *container) serve(ctx context.Context, host string, port int, run func(context.Context, net.Listener) error) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		c.serveOn(ctx, listener, run)
	}
	return err
}

// serveOn ends the container if the server fails.
func (c *container) serveOn(ctx context.Context, listener net.Listener, run func(context.Context, net.Listener) error) {
	go func() {
		if err := run(ctx, listener); err != nil {
			c.end(exitReason{code: 1, err: fmt.Errorf("serve %s: %w", listener.Addr(), err)})
		}
	}()
}

func (c *container) serveRelay(ctx context.Context) error {
	s := c.settings
	if s.cdpToken == "" && s.cdpSources.IsZero() {
		c.log.Warn("the CDP relay stays closed: set " + admin.EnvCDPToken + ", " + admin.EnvCDPSourceRange + " or both")
		return nil
	}
	var err error
	c.relay, err = cdpproxy.New(cdpproxy.Options{
		Upstream: s.chromiumAddress(), Dial: c.tools.connect, Token: s.cdpToken, Sources: s.cdpSources, Ready: c.ready, Log: c.log,
	})
	if err == nil {
		err = c.serve(ctx, anyAddress, s.cdpPort, c.relay.Serve)
	}
	return err
}

// screen holds a viewer back until there is something to see.
func (c *container) screen(ctx context.Context) vnc.Screen {
	return func() (net.Conn, error) {
		select {
		case <-c.ready:
			return openScreen(c.children, c.log)
		case <-ctx.Done():
			return nil, errors.New("the sandbox is stopping")
		}
	}
}

func (c *container) servePasswordVNC(ctx context.Context) error {
	password := c.settings.vncPassword
	if password == "" {
		// VNC reads eight characters, so each should carry all that it can.
		random := make([]byte, 6)
		_, _ = rand.Read(random)
		password = base64.RawURLEncoding.EncodeToString(random)
		if err := os.WriteFile(passwordFile, []byte(password+"\n"), 0o600); err != nil {
			return fmt.Errorf("store the VNC password: %w", err)
		}
		c.log.Info("made a random VNC password", "file", passwordFile)
	}
	server := vnc.NewServer(c.screen(ctx), password, os.DirFS(noVNCDir), c.log)
	if err := c.serve(ctx, loopback, c.settings.vncPort, server.Serve); err != nil {
		return err
	}
	return c.serve(ctx, anyAddress, c.settings.noVNCPort, func(ctx context.Context, listener net.Listener) error {
		return serveHTTP(ctx, listener, server, c.log)
	})
}

// serveAdmin starts what only our own controller uses. The egress proxy gets its
// listener with the browser.
func (c *container) serveAdmin(ctx context.Context) error {
	if err := c.files.reset(); err != nil {
		return err
	}
	go c.trackDownloads(ctx)
	c.egress = newEgress(c.settings, c.state)
	a := &api{
		token: c.settings.adminToken, state: c.state, files: c.files, crls: c.crls, egress: c.egress,
		secrets: c.secrets, tools: c.tools, refusedSource: c.refusedSource,
	}
	a.gate = gate.New(gate.Options{
		State: c.state,
		Dial:  c.tools.dialBrowser,
		// The browser has usually ended, which ends the container with its own reason.
		Lost: func() { a.egress.Close() },
	})
	a.egress.GuardSockets(a.gate.AdmitSocket)
	if c.settings.hasViewer {
		a.viewer = c.newViewer(ctx)
	}
	err := c.serve(ctx, anyAddress, c.settings.adminPort, func(ctx context.Context, listener net.Listener) error {
		return serveHTTP(ctx, listener, a.handler(), c.log)
	})
	if err != nil {
		return err
	}
	if timeout := c.settings.unclaimedTimeout; timeout > 0 {
		go func() {
			if c.state.AwaitAbandoned(ctx, timeout) {
				c.end(exitReason{code: 0, why: "nobody claimed or renewed this sandbox for " + timeout.String()})
			}
		}()
	}
	return nil
}

func (c *container) newViewer(ctx context.Context) *viewer.Viewer {
	return viewer.New(ctx, viewer.Options{
		State: c.state, Secrets: c.secrets, Suspend: c.suspendRelay, SaveLogins: c.saveLogins, Log: c.log,
		Dial: c.tools.dialBrowser,
		Stage: func(holder staging.Holder, name string, size int64, content io.Reader) (string, error) {
			file, err := c.files.upload(staging.Copy{Holder: holder, Name: name, Size: size}, content)
			return file.Path, err
		},
	})
}

func (c *container) suspendRelay(shut bool) {
	switch {
	case c.relay == nil:
	case shut:
		c.relay.Suspend()
	default:
		c.relay.Resume()
	}
}

func (c *container) refusedSource() string {
	if c.relay == nil || !c.relay.RefusedSource().IsValid() {
		return ""
	}
	return c.relay.RefusedSource().String()
}
