package main

import (
	"context"
	"time"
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
			if err := pause(ctx, 150*time.Millisecond); err != nil { // The load before must be over, in both browsers.
				return 0, err
			}
			v := b.site.visit("127.0.0.1", b.article)
			took, err := timed(func() error {
				return only(server.call(ctx, "browser", object{"action": "navigate", "targetUrl": v.url}))
			})
			if err != nil {
				return 0, err
			}
			return took, v.loaded(ctx)
		}})
	}
	title := "Page load with limited writes"
	b.report.compare(comparison{title, "ms", []string{unlimited}, 1.15, b.interleave(ctx, title, 31, turns)})
	return nil
}
