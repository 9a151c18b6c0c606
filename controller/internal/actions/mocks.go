package actions

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	handle(browser.Configuring, func(ctx context.Context, tab browser.Emulation, p action.Mock) (*action.MocksReply, error) {
		err := tab.AddMock(ctx, p, urlMatcher(p.URL))
		return &action.MocksReply{Mocks: tab.Mocks()}, err
	})
	handle(browser.Direct, func(ctx context.Context, tab browser.Emulation, p action.Mocks) (reply *action.MocksReply, err error) {
		if p.Clear {
			err = tab.ClearMocks(ctx, p.URL)
		}
		return &action.MocksReply{Mocks: tab.Mocks()}, err
	})
}
