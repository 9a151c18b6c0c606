package actions

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	handle(browser.Tabless, func(ctx context.Context, tabs browser.Tabs, _ action.Tabs) (*action.TabsReply, error) {
		list, err := tabs.List(ctx)
		return &action.TabsReply{Running: true, Tabs: list}, err
	})
	handle(browser.Tabless, func(ctx context.Context, tabs browser.Tabs, p action.Open) (*action.OpenReply, error) {
		return tabs.Open(ctx, p)
	})
	handle(browser.Tabless, func(ctx context.Context, tabs browser.Tabs, _ action.Focus) (*action.PageReply, error) {
		return tabs.Focus(ctx)
	})
	handle(browser.Tabless, func(ctx context.Context, tabs browser.Tabs, p action.Close) (*action.PageReply, error) {
		return tabs.Close(ctx, p.TargetIDMode == "raw")
	})
	handle(browser.Tabless, tabAction)
	handle(browser.Navigating, func(ctx context.Context, tab browser.Navigation, p action.Navigate) (*action.NavigateReply, error) {
		return tab.Navigate(ctx, p)
	})
	handle(browser.Navigating, func(ctx context.Context, tab browser.Navigation, _ action.Back) (*action.NavigateReply, error) {
		return tab.Back(ctx)
	})
	handle(browser.Navigating, func(ctx context.Context, tab browser.Navigation, _ action.Forward) (*action.NavigateReply, error) {
		return tab.Forward(ctx)
	})
	handle(browser.Navigating, func(ctx context.Context, tab browser.Navigation, _ action.Reload) (*action.NavigateReply, error) {
		return tab.Reload(ctx)
	})
	handle(browser.Direct, func(ctx context.Context, dialogs browser.Dialogs, p action.Dialog) (*action.PageReply, error) {
		return done(dialogs.Answer(ctx, p))
	})
	handle(browser.Observing, func(_ context.Context, dialogs browser.Dialogs, _ action.Dialogs) (*action.DialogsReply, error) {
		reply := &action.DialogsReply{}
		reply.BrowserState = dialogs.State()
		return reply, nil
	})
}

func tabAction(ctx context.Context, tabs browser.Tabs, p action.TabAction) (*action.TabActionReply, error) {
	switch {
	case p.Action == "list":
		list, err := tabs.List(ctx)
		return &action.TabActionReply{Tabs: list}, err
	case p.Action == "new":
		opened, err := tabs.Open(ctx, action.Open{URL: "about:blank", Label: p.Label})
		if err != nil {
			return nil, err
		}
		return &action.TabActionReply{Tab: &opened.Tab}, nil
	case p.Index != nil:
		if err := tabs.UseIndex(*p.Index); err != nil {
			return nil, err
		}
	case p.Action == "select" && tabs.Call.Request.TargetID == "":
		return nil, action.Errorf(action.InvalidRequest, "index is required to select a tab")
	}

	located := func(tab *action.PageReply, err error) (*action.TabActionReply, error) {
		if err != nil {
			return nil, err
		}
		return &action.TabActionReply{TargetID: tab.TargetID, TabID: tab.TabID}, nil
	}
	switch {
	case p.Action == "select":
		return located(tabs.Focus(ctx))
	case p.Action == "close":
		return located(tabs.Close(ctx, false))
	case p.Label == "":
		return nil, action.Errorf(action.InvalidRequest, "label is required to label a tab")
	}
	tab, err := tabs.Label(p.Label)
	return &action.TabActionReply{Tab: tab}, err
}
