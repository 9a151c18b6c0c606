package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const progressInterval = 5 * time.Second

// reportProgress tells a client that asked for it that its call is still under way. Nothing is sent once stop returns.
func reportProgress(ctx context.Context, call *sdk.CallToolRequest) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		defer contain.Panic()
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for passed := progressInterval; ; passed += progressInterval {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				// A client that has left cannot be told.
				_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
					ProgressToken: token, Progress: passed.Seconds(), Message: fmt.Sprintf("Still working, after %s", passed),
				})
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}
