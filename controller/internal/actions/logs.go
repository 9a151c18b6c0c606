package actions

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	handle(browser.Observing, func(ctx context.Context, logs browser.Logs, p action.Console) (*action.ConsoleReply, error) {
		return &action.ConsoleReply{Messages: logs.Console(ctx, func(kind string) bool { return severity(kind) >= severity(p.Level) }, p.Limit)}, nil
	})
	handle(browser.Observing, func(ctx context.Context, logs browser.Logs, p action.Errors) (*action.ErrorsReply, error) {
		return &action.ErrorsReply{Errors: logs.Errors(ctx, p.Clear, p.Limit)}, nil
	})
}

func severity(kind string) int {
	switch kind {
	case "error", "assert":
		return 3
	case "warn", "warning":
		return 2
	case "debug", "":
		return 0
	}
	return 1
}
