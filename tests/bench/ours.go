//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

const nobody = 65534

// service is a running `sandbox-browser serve`.
type service struct {
	home    *home
	program string
	api     controlAPI
	daemon  daemon
	// sandboxed says whether it may own sandboxes.
	sandboxed bool
}

// startService serves sandboxes with these settings, or for nil a headless browser on the host.
func (b *bench) startService(ctx context.Context, sandbox object) (*service, error) {
	h, err := b.newHome("DOCKER_HOST=" + b.engine.client.DaemonHost())
	if err != nil {
		return nil, err
	}
	port := portBlock()
	s := &service{home: h, api: controlAPI("http://" + loopback(port+2)), sandboxed: sandbox != nil}
	if s.program, err = b.readableProgram(); err != nil {
		return nil, err
	}
	settings := object{
		"gateway": object{"port": port, "auth": object{"token": secret}},
		"service": object{"files": object{"dir": filepath.Join(h.dir, "files")}},
		"browser": object{
			"headless": true, "executablePath": b.chromium,
			"ssrfPolicy": object{"allowedHostnames": []string{"127.0.0.1", b.engine.gateway}},
		},
	}
	if s.sandboxed {
		sandbox["enabled"], sandbox["image"], sandbox["maxSandboxes"] = true, b.image, 64
		settings["agents"] = object{"defaults": object{"sandbox": object{"scope": "session", "browser": sandbox}}}
	} else if os.Geteuid() == 0 {
		// Chromium's own sandbox stays on, which it cannot for root.
		h.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(h.dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	if err := h.writeSettings(settings); err != nil {
		return nil, err
	}
	if s.daemon, err = h.start(s.program, "serve"); err != nil {
		return nil, err
	}
	if err := awaitPort(ctx, port+2); err != nil {
		s.daemon.stop()
		return nil, err
	}
	return s, nil
}

// writeSettings makes the settings file that both OpenClaw and we read.
func (h *home) writeSettings(settings object) error {
	content, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	path := filepath.Join(h.dir, "openclaw.json")
	h.env = append(h.env, "OPENCLAW_STATE_DIR="+h.dir, "OPENCLAW_CONFIG_PATH="+path)
	return os.WriteFile(path, content, 0o644)
}

// readableProgram copies sandbox-browser to where any user can run it.
func (b *bench) readableProgram() (string, error) {
	path := filepath.Join(b.work, "sandbox-browser")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	original, err := exec.LookPath("sandbox-browser")
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o755)
}

func (s *service) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), roundTimeout)
	defer cancel()
	// The scripts remove whatever this leaves.
	if s.sandboxed {
		_ = s.api.call(ctx, "POST /sandboxes/remove?target=sandbox", object{"all": true}, nil)
	} else {
		_ = s.api.call(ctx, "POST /stop", nil, nil)
	}
	s.daemon.stop()
}

func (b *bench) startOursOnHost(ctx context.Context) (*tool, error) {
	return b.startOurs(ctx, "host", "127.0.0.1", nil)
}

func (b *bench) startOursInSandbox(ctx context.Context) (*tool, error) {
	return b.startOurs(ctx, "sandbox", b.engine.gateway, object{})
}

// startOurs goes the longest way that we offer: `sandbox-browser mcp`, which is a client of the service.
func (b *bench) startOurs(ctx context.Context, target, host string, sandbox object) (*tool, error) {
	s, err := b.startService(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	server, err := startMCP(ctx, s.home, s.program, "--target", target, "mcp")
	if err != nil {
		s.stop()
		return nil, err
	}
	browser := func(arguments object) operation {
		return func(ctx context.Context) (answer, error) { return server.call(ctx, "browser", arguments) }
	}
	tabs := 1
	// On MCP every action tells its changes. This route leaves them out, as the peers do.
	act := func(ctx context.Context, request object) error {
		request["targetId"] = fmt.Sprint("t", tabs) // The route's caller has no current tab.
		return s.api.call(ctx, "POST /act?target="+target, request, nil)
	}
	// A model's snapshot has a limit that it cannot raise, so a larger page takes more than one call.
	whole := func(ctx context.Context) (all answer, err error) {
		for request := (object{"action": "snapshot", "mode": "full", "maxChars": 20_000_000}); ; {
			part, err := browser(request)(ctx)
			all.text += part.text
			_, rest, cut := strings.Cut(part.text, "Go on with cursor=")
			if err != nil || !cut {
				return all, err
			}
			request["cursor"], _, _ = strings.Cut(rest, ",")
		}
	}
	return &tool{
		home: s.home, host: host, player: agent.Ours{MCP: server.MCP},
		stop: func() { server.close(); s.stop() },
		navigate: func(ctx context.Context, url string) error {
			if err := only(browser(object{"action": "navigate", "targetUrl": url, "timeoutMs": 120_000})(ctx)); err != nil {
				return err
			}
			return only(browser(object{"action": "act", "kind": "resize", "width": viewportWidth, "height": viewportHeight})(ctx))
		},
		open: func(ctx context.Context, url string) error {
			tabs++
			return only(browser(object{"action": "open", "targetUrl": url})(ctx))
		},
		full:       whole,
		usual:      browser(object{"action": "snapshot"}),
		controls:   browser(object{"action": "snapshot", "mode": "full", "interactive": true, "maxChars": 20_000_000}),
		screenshot: browser(object{"action": "screenshot", "type": "png"}),
		listTabs: func(ctx context.Context) (answer, error) {
			text, err := s.home.run(ctx, s.program, "--target", target, "--session", "main", "tabs")
			return answer{text: text}, err
		},
		click: func(ctx context.Context, ref string) error {
			return act(ctx, object{"kind": "click", "ref": ref})
		},
		clickAndSee: func(ctx context.Context, ref string) (answer, error) {
			return browser(object{"action": "act", "kind": "click", "ref": ref})(ctx)
		},
		fill: func(ctx context.Context, ref, text string) error {
			return act(ctx, object{"kind": "type", "ref": ref, "text": text})
		},
	}, nil
}
