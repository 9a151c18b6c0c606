package controller

import (
	"cmp"
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

const sandboxKey = "agents.defaults.sandbox"

// route decides where a call runs, and whether its caller may go there. A step of a batch, and a call that a gateway
// has sent to this node, have their route already.
func (c *Controller) route(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		if call.Route.Target == "" {
			if err := c.chooseRoute(ctx, call); err != nil {
				return nil, err
			}
		}
		return next(ctx, call)
	}
}

func (c *Controller) chooseRoute(ctx context.Context, call *Call) error {
	rights, err := rightsOf(call.Settings, call.Caller)
	if err != nil {
		return err
	}
	call.Request = withNamedAgent(call.Request, call.Caller)
	if call.Caller = rights.caller; call.Request.Spec().Scope == action.ScopeStore {
		return nil
	}
	asked, err := askedTarget(call.Request)
	if err != nil {
		return err
	}
	ownProfile := call.Request.Profile == "" || call.Request.Profile == config.DefaultProfile
	if asked == action.Sandbox || asked == "" && (rights.hasSandbox && ownProfile || c.showsSandbox(ctx, call, rights)) {
		return routeToSandbox(call, rights, ownProfile)
	}
	// Every way to the host or to a node passes here.
	if !rights.mayLeaveSandbox {
		return errHostControl(rights, ownProfile)
	}
	if asked != action.Host {
		if call.Route.Node, err = c.chooseNode(call, asked == action.Node); err != nil {
			return err
		}
	}
	call.Route.Target = action.Host
	if asked == action.Node || call.Route.Node != "" {
		call.Route.Target = action.Node
	}
	return nil
}

// askedTarget is the target that the request or its action calls for, if any.
func askedTarget(request action.Request) (action.Target, error) {
	asked, spec := request.Target, request.Spec()
	if request.Node != "" {
		if asked != "" && asked != action.Node {
			return "", action.Errorf(action.InvalidRequest, "node goes only with target node, not %s; leave one of them out", asked)
		}
		asked = action.Node
	}
	switch {
	case asked == "" || spec.Target == "" || asked == spec.Target:
		return cmp.Or(asked, spec.Target), nil
	case asked == action.Node && spec.OperatorOnly:
		return "", action.Errorf(action.Forbidden, "%s never crosses a node link; run it on the node itself", spec.Name)
	default:
		return "", action.Errorf(action.InvalidRequest, "%s is only for target %s, not %s", spec.Name, spec.Target, asked)
	}
}

func routeToSandbox(call *Call, rights callerRights, ownProfile bool) error {
	spec := call.Request.Spec()
	// Sandboxes that were left when the browser was turned off can still be listed and removed.
	managesSandboxes := spec.OperatorOnly && spec.Target == action.Sandbox
	switch enabled := call.Settings.SandboxFor(call.Caller.Agent).Browser.Enabled; {
	case managesSandboxes:
	case enabled != nil && !*enabled:
		return action.Errorf(action.Forbidden, "the sandbox browser is turned off; set %s.browser.enabled to true", sandboxKey)
	case !rights.mayUseSandbox:
		return action.Errorf(action.Forbidden, "this session has no sandbox browser. The operator can give it one by marking the caller as sandboxed, or with %s: { mode: \"all\", browser: { enabled: true } }", sandboxKey)
	case !ownProfile:
		return action.Errorf(action.InvalidRequest, "a sandbox has one browser, so it has no profile %q; leave profile out, or give target host", call.Request.Profile)
	}
	call.Route.Target = action.Sandbox
	return nil
}

func errHostControl(rights callerRights, ownProfile bool) error {
	instead := "Leave out target and node to use its sandbox"
	if !rights.hasSandbox {
		instead = "It has no sandbox browser either, until " + sandboxKey + ".browser.enabled is true"
	} else if !ownProfile {
		instead = "Leave out target, node and profile to use its sandbox"
	}
	return action.Errorf(action.Forbidden, "this session is sandboxed, and %s.browser.allowHostControl is false, which bars the host and every node. %s", sandboxKey, instead)
}

// chooseNode returns the node that serves a call, or "" if the gateway itself does.
func (c *Controller) chooseNode(call *Call, explicit bool) (string, error) {
	routing := call.Settings.Gateway.Nodes.Browser
	switch {
	case call.Request.Spec().Target == action.Node:
		return "", nil
	case routing.Mode == config.NodesOff && explicit:
		return "", action.Errorf(action.Forbidden, "nodes are turned off; set gateway.nodes.browser.mode to auto or manual")
	case routing.Mode == config.NodesOff:
		return "", nil
	case explicit || c.nodes.Has(routing.Node):
		return c.nodes.Choose(call)
	case routing.Node != "":
		// The pin may be of a node that joined OpenClaw's gateway, not ours.
		call.Note("gateway.nodes.browser.node pins %q, which has not joined, so the host serves this.", routing.Node)
		return "", nil
	case routing.Mode == config.NodesAuto && c.nodes.Any() && !c.host.CanServe(call.Settings, call.Request.Profile):
		return c.nodes.Substitute(call)
	}
	return "", nil
}
