//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// The peers run as root, so with Chromium's own sandbox off. They have their defaults otherwise, but for longer timeouts.

func (b *bench) startAgentBrowser(context.Context) (*tool, error) {
	h, err := b.newHome("AGENT_BROWSER_EXECUTABLE_PATH="+b.chromium, "AGENT_BROWSER_ARGS=--no-sandbox", "AGENT_BROWSER_NO_VERSION_CHECK=1")
	if err != nil {
		return nil, err
	}
	// The native program, without the Node.js launcher. Its install script would have made it executable.
	program := filepath.Join(b.peers, "agent-browser/bin/agent-browser-linux-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1))
	if err := os.Chmod(program, 0o755); err != nil {
		return nil, err
	}
	command := func(args ...string) operation {
		return func(ctx context.Context) (answer, error) {
			text, err := h.run(ctx, program, args...)
			return answer{text: text}, err
		}
	}
	picture := filepath.Join(h.dir, "screenshot.png")
	return &tool{
		home: h, host: "127.0.0.1", player: agentBrowserPlayer{home: h, program: program},
		stop: func() { _, _ = command("close")(context.Background()) },
		navigate: func(ctx context.Context, url string) error {
			if err := only(command("open", url)(ctx)); err != nil {
				return err
			}
			return only(command("set", "viewport", fmt.Sprint(viewportWidth), fmt.Sprint(viewportHeight))(ctx))
		},
		full: command("snapshot"), usual: command("snapshot"), controls: command("snapshot", "-i"),
		listTabs: command("tab"),
		screenshot: func(ctx context.Context) (answer, error) {
			if err := only(command("screenshot", picture)(ctx)); err != nil {
				return answer{}, err
			}
			image, err := os.ReadFile(picture)
			return answer{image: image}, err
		},
		click: func(ctx context.Context, ref string) error { return only(command("click", "@"+ref)(ctx)) },
		fill:  func(ctx context.Context, ref, text string) error { return only(command("fill", "@"+ref, text)(ctx)) },
	}, nil
}

func (b *bench) startPlaywright(ctx context.Context) (*tool, error) {
	return b.startPlaywrightWith(ctx)
}

func (b *bench) startPlaywrightWith(ctx context.Context, options ...string) (*tool, error) {
	h, err := b.newHome()
	if err != nil {
		return nil, err
	}
	args := []string{filepath.Join(b.peers, "@playwright/mcp/cli.js"), "--headless", "--no-sandbox", "--isolated",
		"--timeout-action", "30000", "--executable-path", b.chromium, "--viewport-size", fmt.Sprintf("%dx%d", viewportWidth, viewportHeight)}
	server, err := startMCP(ctx, h, "node", append(args, options...)...)
	if err != nil {
		return nil, err
	}
	snapshot := func(ctx context.Context) (answer, error) { return server.call(ctx, "browser_snapshot", object{}) }
	return &tool{
		home: h, host: "127.0.0.1", stop: server.close, player: playwrightPlayer{MCP: server.MCP},
		navigate: func(ctx context.Context, url string) error {
			return only(server.call(ctx, "browser_navigate", object{"url": url}))
		},
		full: snapshot, usual: snapshot,
		screenshot: func(ctx context.Context) (answer, error) {
			return server.call(ctx, "browser_take_screenshot", object{"type": "png"})
		},
		click: func(ctx context.Context, ref string) error {
			return only(server.call(ctx, "browser_click", object{"target": ref}))
		},
		fill: func(ctx context.Context, ref, text string) error {
			return only(server.call(ctx, "browser_type", object{"target": ref, "text": text}))
		},
	}, nil
}

func (b *bench) startDevTools(ctx context.Context) (*tool, error) {
	h, err := b.newHome("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1")
	if err != nil {
		return nil, err
	}
	server, err := startMCP(ctx, h, "node", filepath.Join(b.peers, ".bin/chrome-devtools-mcp"), "--headless", "--isolated",
		"--executablePath", b.chromium, "--chromeArg=--no-sandbox", "--no-usage-statistics", "--no-performance-crux",
		"--viewport", fmt.Sprintf("%dx%d", viewportWidth, viewportHeight))
	if err != nil {
		return nil, err
	}
	call := func(ctx context.Context, name string, arguments object) (answer, error) {
		arguments["pageId"] = 1
		return server.call(ctx, name, arguments)
	}
	snapshot := func(ctx context.Context) (answer, error) { return call(ctx, "take_snapshot", object{}) }
	return &tool{
		home: h, host: "127.0.0.1", stop: server.close, player: devToolsPlayer{MCP: server.MCP},
		navigate: func(ctx context.Context, url string) error {
			return only(call(ctx, "navigate_page", object{"url": url}))
		},
		full: snapshot, usual: snapshot,
		screenshot: func(ctx context.Context) (answer, error) {
			return call(ctx, "take_screenshot", object{"format": "png"})
		},
		click: func(ctx context.Context, ref string) error { return only(call(ctx, "click", object{"uid": ref})) },
		fill: func(ctx context.Context, ref, text string) error {
			return only(call(ctx, "fill", object{"uid": ref, "value": text}))
		},
	}, nil
}

func (b *bench) startOpenClaw(ctx context.Context) (*tool, error) {
	h, err := b.newHome("OPENCLAW_EAGER_BROWSER_CONTROL_SERVER=1")
	if err != nil {
		return nil, err
	}
	port := portBlock()
	err = h.writeSettings(object{
		"gateway": object{"mode": "local", "port": port, "auth": object{"mode": "token", "token": secret}},
		"browser": object{
			"headless": true, "noSandbox": true, "executablePath": b.chromium,
			"ssrfPolicy": object{"allowedHostnames": []string{"127.0.0.1"}},
		},
	})
	if err != nil {
		return nil, err
	}
	gateway, err := h.start("node", filepath.Join(b.peers, "openclaw/openclaw.mjs"), "gateway", "run")
	if err != nil {
		return nil, err
	}
	if err := awaitPort(ctx, port+2); err != nil {
		gateway.stop()
		return nil, err
	}
	api := controlAPI("http://" + loopback(port+2))
	snapshot := func(query string) operation {
		return func(ctx context.Context) (answer, error) {
			var reply struct{ Snapshot string }
			err := api.call(ctx, "GET /snapshot?format=ai"+query, nil, &reply)
			return answer{text: reply.Snapshot}, err
		}
	}
	act := func(ctx context.Context, request object) error { return api.call(ctx, "POST /act", request, nil) }
	return &tool{
		home: h, host: "127.0.0.1",
		stop: func() { _ = api.call(context.Background(), "POST /stop", nil, nil); gateway.stop() },
		navigate: func(ctx context.Context, url string) error {
			var tab struct{ TargetID string }
			if err := api.call(ctx, "POST /navigate", object{"url": url}, &tab); err != nil {
				return err
			}
			// A tab that is not in front draws too seldom for a screenshot.
			if err := api.call(ctx, "POST /tabs/focus", object{"targetId": tab.TargetID}, nil); err != nil {
				return err
			}
			return act(ctx, object{"kind": "resize", "width": viewportWidth, "height": viewportHeight})
		},
		full: snapshot("&maxChars=20000000"), usual: snapshot(""), controls: snapshot("&interactive=true&maxChars=20000000"),
		screenshot: func(ctx context.Context) (answer, error) {
			var reply struct{ Path string }
			if err := api.call(ctx, "POST /screenshot", object{"type": "png"}, &reply); err != nil {
				return answer{}, err
			}
			image, err := os.ReadFile(reply.Path)
			return answer{image: image}, err
		},
		click: func(ctx context.Context, ref string) error { return act(ctx, object{"kind": "click", "ref": ref}) },
		fill: func(ctx context.Context, ref, text string) error {
			return act(ctx, object{"kind": "type", "ref": ref, "text": text})
		},
	}, nil
}
