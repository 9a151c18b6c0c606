package controller

import (
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/sandbox"
)

// Reach is which browsers a caller may use.
type Reach struct {
	// Host stands for the profiles of this machine and of every node.
	Host bool
	// Narrowed means that its permissions name which of those.
	Narrowed bool
	// Sandbox is the owner of its sandbox, as [action.SandboxInfo] names it, or empty if it has none.
	Sandbox string
	// Scope says who shares that sandbox.
	Scope config.SandboxScope
}

// Reach reports which browsers the current settings give a caller. It starts none.
func (c *Controller) Reach(caller action.Caller) (Reach, error) {
	settings, rights, err := c.rightsNow(caller)
	if err != nil {
		return Reach{}, err
	}
	if caller, err = withPermissions(settings, caller); err != nil {
		return Reach{}, err
	}
	may := func(where action.Target) bool {
		return len(limits.Of(caller).Browsers(action.Route{Target: where})) > 0
	}
	reach := Reach{Host: rights.mayLeaveSandbox && (may(action.Host) || may(action.Node)), Narrowed: limits.Of(caller).LimitsBrowsers()}
	if rights.mayUseSandbox && may(action.Sandbox) {
		reach.Scope, reach.Sandbox = sandbox.ScopeOf(settings, rights.caller)
	}
	return reach, nil
}
