package controller

import (
	"context"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
)

// Tool is [action.Definition] for one caller's model. It leaves out what the current settings do not let that caller do,
// and the targets that it does not have. It starts no browser.
func (c *Controller) Tool(_ context.Context, caller action.Caller) (action.Tool, error) {
	settings, err := c.Settings()
	if err != nil {
		return action.Tool{}, err
	}
	rights, err := rightsOf(settings, caller)
	if err != nil {
		return action.Tool{}, err
	}
	if caller, err = withPermissions(settings, caller); err != nil {
		return action.Tool{}, err
	}
	set := limits.Of(caller)
	offer := action.Offer{Script: settings.Browser.EvaluateEnabled && set.Script(), Asks: set.Asks(), NoUpload: !set.Upload(), NoDownload: !set.Download()}
	if rights.mayUseSandbox {
		offer.Targets = append(offer.Targets, action.Sandbox)
	}
	if rights.mayLeaveSandbox && settings.Browser.Enabled {
		offer.Targets = append(offer.Targets, action.Host)
	}
	if rights.mayLeaveSandbox && settings.Gateway.Nodes.Browser.Mode != config.NodesOff && c.nodes.Any() {
		offer.Targets = append(offer.Targets, action.Node)
	}
	offer.Targets = slices.DeleteFunc(offer.Targets, func(where action.Target) bool { return len(set.Browsers(action.Route{Target: where})) == 0 })
	return offer.Tool(), nil
}
