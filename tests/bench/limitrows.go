//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/coder/websocket"
)

// compareLimits gives each side a browser of its own, since the gate is shut for a whole one.
func (b *bench) compareLimits(ctx context.Context) error {
	const unlimited = "no limits"
	var turns []turn
	for side, flags := range map[string][]string{ours: {"--writes", "deny", "--sites", "127.0.0.1", "--reads", "127.0.0.1/*"}, unlimited: nil} {
		s, err := b.startService(ctx, nil)
		if err != nil {
			return err
		}
		defer s.stop()
		server, err := startMCP(ctx, s.home, s.program, append([]string{"--target", "host", "mcp"}, flags...)...)
		if err != nil {
			return err
		}
		defer server.close()
		turns = append(turns, turn{side, func(ctx context.Context) (float64, error) {
			return b.timeLoad(ctx, func(url string) error {
				return only(server.call(ctx, "browser", object{"action": "navigate", "targetUrl": url}))
			})
		}})
	}
	title := "Page load with limited writes"
	b.report.compare(comparison{title, "ms", []string{unlimited}, 1.15, b.interleave(ctx, title, 31, turns)})
	return nil
}

// timeLoad stops the clock when the page reports its load. The call goes on to wait for the page to rest, which takes
// both sides equally long and would hide what the limits cost.
func (b *bench) timeLoad(ctx context.Context, navigate func(url string) error) (float64, error) {
	if err := pause(ctx, 150*time.Millisecond); err != nil { // The load before must be over, in both browsers.
		return 0, err
	}
	v, navigated := b.site.visit("127.0.0.1", b.article), make(chan error, 1)
	took, err := timed(func() error {
		go func() { navigated <- navigate(v.url) }()
		return v.loaded(ctx)
	})
	if err == nil {
		err = v.conn.Close(websocket.StatusNormalClosure, "") // Or the call would wait for an answer to the report.
	}
	return took, errors.Join(<-navigated, err)
}
