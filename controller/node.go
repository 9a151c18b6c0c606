package controller

import (
	"context"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/node"
)

// NodeOptions configure [RunNode].
type NodeOptions struct {
	// JoinCode comes from [action.InviteNode] on the gateway. It is needed the first time only.
	JoinCode string
}

// RunNode offers c's host browsers to a gateway, within nodeHost.browserProxy, and dials again whenever the link is
// lost. It logs each change of state. It returns nil when ctx ends or c is closed, and an error if this machine
// cannot join or has been revoked.
func RunNode(ctx context.Context, c *Controller, options NodeOptions) error {
	settings, err := c.Settings()
	if err != nil {
		return err
	}
	if !settings.NodeHost.BrowserProxy.Enabled {
		c.options.Log.Warn("this node offers no browser while nodeHost.browserProxy.enabled is false")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	return node.Run(ctx, node.Options{Machine: machine{c}, Approvals: c.questions, DataDir: settings.DataDir(), JoinCode: options.JoinCode, Log: c.options.Log})
}

// machine is a controller as its node link sees it.
type machine struct{ *Controller }

func (m machine) Profiles(settings *config.Settings) []string { return m.host.Offered(settings) }

func (m machine) Viewer(profile string) (http.Handler, error) { return m.host.Viewer(profile) }

// Do skips routing: the gateway has judged the caller, and a node never passes a call on.
func (m machine) Do(ctx context.Context, caller action.Caller, request action.Request, folder *files.Folder) (action.Result, error) {
	return m.run(ctx, &Call{Caller: caller, Request: request, Files: folder, FromGateway: true, Route: action.Route{Target: action.Host}})
}
