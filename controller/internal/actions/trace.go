package actions

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	handle(browser.Direct, func(_ context.Context, traces browser.Traces, p action.StartTrace) (*action.PageReply, error) {
		return done(traces.Start(p))
	})
	handle(browser.Direct, func(_ context.Context, traces browser.Traces, p action.StopTrace) (*action.TraceReply, error) {
		return traces.Stop(p.Path)
	})
}
