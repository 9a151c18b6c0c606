package controller

import (
	"cmp"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

const maxCallerBytes = 512

// callerRights is what the settings make of a caller.
type callerRights struct {
	// caller has its defaults filled in. It is Sandboxed if allowHostControl applies to it.
	caller action.Caller
	// hasSandbox means that a sandbox is its default browser, and mayUseSandbox that it may ask for one.
	hasSandbox, mayUseSandbox bool
	mayLeaveSandbox           bool
}

// rightsNow is rightsOf under the settings in force.
func (c *Controller) rightsNow(caller action.Caller) (*config.Settings, callerRights, error) {
	settings, err := c.Settings()
	if err != nil {
		return nil, callerRights{}, err
	}
	rights, err := rightsOf(settings, caller)
	return settings, rights, err
}

func rightsOf(settings *config.Settings, given action.Caller) (callerRights, error) {
	if max(len(given.Session), len(given.Agent), len(given.Client)) > maxCallerBytes {
		return callerRights{}, action.Errorf(action.InvalidRequest, "session, agent and client must each be at most %d bytes long", maxCallerBytes)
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
	return callerRights{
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
