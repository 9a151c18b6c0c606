package actions

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	handle(browser.Acting, func(ctx context.Context, page browser.Page, p action.Login) (*action.LoginReply, error) {
		return page.SignIn(ctx, p)
	})
	handle(browser.SettingUp, func(ctx context.Context, state browser.SavedState, p action.SaveState) (*action.StateReply, error) {
		return state.Save(ctx, p)
	})
	handle(browser.SettingUp, func(ctx context.Context, state browser.SavedState, p action.LoadState) (*action.StateReply, error) {
		return state.Load(ctx, p)
	})
}
