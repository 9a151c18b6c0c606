package controller

import (
	"cmp"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

const (
	maxCallerBytes = 512
	sandboxKey     = "agents.defaults.sandbox"
)

// standing is what the settings make of a caller.
type standing struct {
	// caller has its defaults filled in. It is Sandboxed if allowHostControl applies to it.
	caller action.Caller
	// hasSandbox means that a sandbox is its default browser, and mayUseSandbox that it may ask for one.
	hasSandbox, mayUseSandbox bool
	mayLeaveSandbox           bool
}

func standingOf(settings *config.Settings, given action.Caller) (standing, error) {
	if len(given.Session) > maxCallerBytes || len(given.Agent) > maxCallerBytes {
		return standing{}, action.Errorf(action.InvalidRequest, "session and agent must each be at most %d bytes long", maxCallerBytes)
	}
	caller := given
	caller.Session = cmp.Or(given.Session, action.MainSession)
	caller.Agent = strings.ToLower(cmp.Or(given.Agent, agentOf(caller.Session)))
	sandbox := settings.SandboxFor(caller.Agent)
	isMain := caller.Session == action.MainSession || strings.EqualFold(caller.Session, "agent:"+caller.Agent+":main")
	byMode := sandbox.Mode == config.ModeAll || sandbox.Mode == config.ModeNonMain && !isMain
	// An operator who names no session speaks for itself, and could edit the settings that would bar it.
	caller.Sandboxed = given.Sandboxed || byMode && (!given.Operator || given.Session != "")

	written := sandbox.Browser.Enabled
	turnedOn, turnedOff := written != nil && *written, written != nil && !*written
	hasSandbox := byMode && turnedOn || given.Sandboxed && !turnedOff
	return standing{
		caller: caller, hasSandbox: hasSandbox, mayUseSandbox: hasSandbox || given.Operator && !turnedOff,
		mayLeaveSandbox: !caller.Sandboxed || sandbox.Browser.AllowHostControl,
	}, nil
}

// agentOf reads the agent from a session key of OpenClaw's form, agent:ID:REST.
func agentOf(session string) string {
	if parts := strings.SplitN(session, ":", 3); len(parts) == 3 && parts[0] == "agent" && parts[1] != "" {
		return parts[1]
	}
	return action.MainSession
}

// route decides where a call runs, and whether its caller may go there.
func (c *Controller) route(call *target.Call) error {
	standing, err := standingOf(call.Settings, call.Caller)
	if err != nil {
		return err
	}
	call.Caller = standing.caller
	spec := call.Request.Spec()
	if spec.OperatorOnly && !call.Caller.Operator {
		return action.Errorf(action.Forbidden, "only the operator may run %s", spec.Name)
	}
	asked, err := askedTarget(call.Request)
	if err != nil {
		return err
	}
	ownProfile := call.Request.Profile == "" || call.Request.Profile == config.DefaultProfile
	if asked == action.Sandbox || asked == "" && standing.hasSandbox && ownProfile {
		return routeToSandbox(call, standing, ownProfile)
	}
	// Every way to the host or to a node passes here.
	if !standing.mayLeaveSandbox {
		return errHostControl(standing, ownProfile)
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
	if spec.OperatorOnly && call.Route.Node != "" {
		return action.Errorf(action.Forbidden, "%s never crosses a node link; run it on node %s itself, or give target host for this machine", spec.Name, call.Route.Node)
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

func routeToSandbox(call *target.Call, standing standing, ownProfile bool) error {
	spec := call.Request.Spec()
	// Sandboxes that were left when the browser was turned off can still be listed and removed.
	managesSandboxes := spec.OperatorOnly && spec.Target == action.Sandbox
	switch enabled := call.Settings.SandboxFor(call.Caller.Agent).Browser.Enabled; {
	case managesSandboxes:
	case enabled != nil && !*enabled:
		return action.Errorf(action.Forbidden, "the sandbox browser is turned off; set %s.browser.enabled to true", sandboxKey)
	case !standing.mayUseSandbox:
		return action.Errorf(action.Forbidden, "this session has no sandbox browser. The operator can give it one by marking the caller as sandboxed, or with %s: { mode: \"all\", browser: { enabled: true } }", sandboxKey)
	case !ownProfile:
		return action.Errorf(action.InvalidRequest, "a sandbox has one browser, so it has no profile %q; leave profile out, or give target host", call.Request.Profile)
	}
	call.Route.Target = action.Sandbox
	return nil
}

func errHostControl(standing standing, ownProfile bool) error {
	instead := "Leave out target and node to use its sandbox"
	if !standing.hasSandbox {
		instead = "It has no sandbox browser either, until " + sandboxKey + ".browser.enabled is true"
	} else if !ownProfile {
		instead = "Leave out target, node and profile to use its sandbox"
	}
	return action.Errorf(action.Forbidden, "this session is sandboxed, and %s.browser.allowHostControl is false, which bars the host and every node. %s", sandboxKey, instead)
}

// chooseNode returns the node that serves a call, or "" if the gateway itself does.
func (c *Controller) chooseNode(call *target.Call, explicit bool) (string, error) {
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
