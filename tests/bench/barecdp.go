//go:build linux

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

//go:embed walk.js
var walkScript string

// tab is the least that can drive a page: one WebSocket, and one command at a time.
type tab struct {
	conn   *websocket.Conn
	lastID int
	loaded bool
}

// openTab makes a tab in the browser whose CDP port is at address.
func openTab(ctx context.Context, address string) (*tab, error) {
	var target struct{ ID string }
	if err := controlAPI("http://"+address).call(ctx, "PUT /json/new", nil, &target); err != nil {
		return nil, err
	}
	conn, _, err := websocket.Dial(ctx, "ws://"+address+"/devtools/page/"+target.ID, nil)
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	t := &tab{conn: conn}
	return t, t.call(ctx, "Page.enable", nil, nil)
}

type cdpMessage struct {
	ID     int
	Method string
	Result json.RawMessage
	Error  *struct{ Message string }
}

func (t *tab) read(ctx context.Context) (cdpMessage, error) {
	var message cdpMessage
	err := wsjson.Read(ctx, t.conn, &message)
	t.loaded = t.loaded || message.Method == "Page.loadEventFired"
	return message, err
}

func (t *tab) call(ctx context.Context, method string, params object, result any) error {
	t.lastID++
	command := object{"id": t.lastID, "method": method}
	if params != nil {
		command["params"] = params
	}
	if err := wsjson.Write(ctx, t.conn, command); err != nil {
		return err
	}
	for {
		switch message, err := t.read(ctx); {
		case err != nil:
			return err
		case message.ID != t.lastID:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

// navigate returns at the page's load event.
func (t *tab) navigate(ctx context.Context, url string) error {
	err := t.call(ctx, "Page.navigate", object{"url": url}, nil)
	for t.loaded = false; err == nil && !t.loaded; {
		_, err = t.read(ctx)
	}
	return err
}

func (t *tab) evaluate(ctx context.Context, script string) (string, error) {
	var reply struct{ Result struct{ Value string } }
	err := t.call(ctx, "Runtime.evaluate", object{"expression": script}, &reply)
	return reply.Result.Value, err
}

func (t *tab) close() { _ = t.conn.CloseNow() }

// startChromium returns a tab of a new headless browser.
func (b *bench) startChromium(ctx context.Context, flags ...string) (t *tab, stop func(), err error) {
	h, err := b.newHome()
	if err != nil {
		return nil, nil, err
	}
	port := portBlock()
	browser, err := h.start(b.chromium, append(flags, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--user-data-dir="+h.dir, fmt.Sprint("--remote-debugging-port=", port))...)
	if err != nil {
		return nil, nil, err
	}
	if err = awaitPort(ctx, port); err == nil {
		t, err = openTab(ctx, loopback(port))
	}
	if err != nil {
		browser.stop()
		return nil, nil, err
	}
	return t, func() { t.close(); browser.stop() }, nil
}

// startBareCDP is the floor: the commands alone, with no check before or after them.
func (b *bench) startBareCDP(ctx context.Context) (*tool, error) {
	t, stop, err := b.startChromium(ctx)
	if err != nil {
		return nil, err
	}
	return &tool{
		host: "127.0.0.1", stop: stop,
		navigate: func(ctx context.Context, url string) error {
			viewport := object{"width": viewportWidth, "height": viewportHeight, "deviceScaleFactor": 1, "mobile": false}
			if err := t.call(ctx, "Emulation.setDeviceMetricsOverride", viewport, nil); err != nil {
				return err
			}
			return t.navigate(ctx, url)
		},
		full: func(ctx context.Context) (answer, error) {
			text, err := t.evaluate(ctx, walkScript)
			return answer{text: text}, err
		},
		screenshot: func(ctx context.Context) (answer, error) {
			var reply struct{ Data []byte }
			err := t.call(ctx, "Page.captureScreenshot", object{"format": "png", "optimizeForSpeed": true}, &reply)
			return answer{image: reply.Data}, err
		},
		// A ref here is a point inside the control.
		find: func(ctx context.Context, control string) (string, error) {
			return t.evaluate(ctx, fmt.Sprintf(`(({x, y}) => [x + 5, y + 5].join(" "))(document.getElementById("probe-%s").getBoundingClientRect())`, control))
		},
		click: func(ctx context.Context, point string) error {
			var x, y float64
			_, err := fmt.Sscan(point, &x, &y)
			for _, kind := range []string{"mousePressed", "mouseReleased"} {
				if err == nil {
					err = t.call(ctx, "Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
				}
			}
			return err
		},
		fill: func(ctx context.Context, _, text string) error {
			if err := only(t.evaluate(ctx, `{ const field = document.getElementById("probe-field"); field.focus(); field.select(); }`)); err != nil {
				return err
			}
			return t.call(ctx, "Input.insertText", object{"text": text}, nil)
		},
	}, nil
}
