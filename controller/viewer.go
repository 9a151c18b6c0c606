package controller

import (
	"context"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

func (c *Controller) findViewer(ctx context.Context, name viewer.Name) (http.Handler, error) {
	switch {
	case name.Node != "":
		return c.nodes.Viewer(name)
	case name.Profile != "":
		return c.host.Viewer(name.Profile)
	}
	return c.sandboxes.Viewer(ctx, name.Sandbox)
}

// showsSandbox decides a view or a handoff that names no browser, for an operator whose other calls go to the host. It
// is for the sandbox, unless the caller's usual browser is the only one in use.
func (c *Controller) showsSandbox(ctx context.Context, call *Call, rights callerRights) bool {
	switch call.Request.Params.(type) {
	case action.View, action.Handoff:
	default:
		return false
	}
	if call.Request.Profile != "" || !rights.mayUseSandbox {
		return false
	}
	if node, err := c.chooseNode(call, false); !rights.mayLeaveSandbox || err == nil && node == "" && !c.host.Runs(call.Settings, "") {
		return true
	}
	both := c.sandboxes.Runs(ctx, call.Caller)
	if both {
		call.Note("This is for the sandbox. For another browser, give target host or node.")
	}
	return both
}
