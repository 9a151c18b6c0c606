package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
)

// withPermissions puts the agent's permissions under the caller's own.
func withPermissions(settings *config.Settings, caller action.Caller) (action.Caller, error) {
	if err := caller.Permissions.Check(); err != nil {
		return caller, action.Errorf(action.InvalidRequest, "the caller's permissions.%w", err)
	}
	own := caller.Permissions
	caller.Permissions = nil
	caller = caller.Narrow(settings.PermissionsFor(cmp.Or(caller.Agent, agentOf(caller.Session))))
	if own != nil {
		// Whoever gives a caller permissions does not mean it to have the operator's.
		caller.Operator = false
		caller = caller.Narrow(*own)
	}
	return caller, nil
}

// limit gives a call its caller's permissions, and points it at a browser that those allow.
func limit(next Handler) Handler {
	return func(ctx context.Context, call *Call) (reply action.Reply, err error) {
		if call.Batch != nil {
			return next(ctx, call)
		}
		if call.Caller, err = withPermissions(call.Settings, call.Caller); err != nil {
			return nil, err
		}
		set, spec := limits.Of(call.Caller), call.Request.Spec()
		if !set.LimitsBrowsers() || spec.OperatorOnly || spec.Scope == action.ScopeStore {
			return next(ctx, call)
		}
		if err := chooseAllowedBrowser(call, set); err != nil {
			return nil, err
		}
		reply, err = next(ctx, call)
		if listed, ok := reply.(*action.ProfilesReply); ok {
			listed.Profiles = slices.DeleteFunc(listed.Profiles, func(p action.ProfileInfo) bool {
				return len(set.Browsers(action.Route{Target: call.Route.Target, Node: call.Route.Node, Profile: p.Name})) == 0
			})
		}
		return reply, err
	}
}

// chooseAllowedBrowser fills in all that the permissions say of the browser, so that routing has no choice outside them.
// It answers alike for a browser that is another's and one that does not exist.
func chooseAllowedBrowser(call *Call, set limits.Set) error {
	request := &call.Request
	named, err := askedTarget(*request)
	if err != nil {
		return err
	}
	asked := action.Route{Target: cmp.Or(call.Route.Target, named), Node: request.Node, Profile: request.Profile}
	fitting := slices.DeleteFunc(set.Browsers(asked), func(route action.Route) bool {
		return route.Target == action.Sandbox && route.Profile != "" && route.Profile != config.DefaultProfile
	})
	if len(fitting) == 0 {
		var names []string
		for _, route := range set.Browsers(action.Route{}) {
			names = append(names, strings.Join(strings.Fields(strings.Join([]string{"target=" + string(route.Target), labelled("node", route.Node), labelled("profile", route.Profile)}, " ")), " "))
		}
		return action.Errorf(action.Forbidden, "your permissions do not include that browser. They allow: %s", cmp.Or(strings.Join(names, "; "), "none"))
	}
	request.Target, request.Node, request.Profile = fitting[0].Target, fitting[0].Node, fitting[0].Profile
	return nil
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + "=" + value
}

// refuseBeyondLimits judges an action by its kind. What its page then does is judged in the browser.
func refuseBeyondLimits(set limits.Set, request action.Request) error {
	if len(set) == 0 {
		return nil
	}
	spec := request.Spec()
	login, _ := request.Params.(action.Login)
	switch _, uploads := request.Params.(action.Upload); {
	case (request.Traits().RunsScript || spec.Tampers) && !set.Script():
		return action.Errorf(action.Forbidden, "your permissions do not allow script, nor setting cookies, storage, headers or mocks; use snapshot, text and input. The owner can allow it with script: true")
	case uploads && !set.Upload():
		return action.Errorf(action.Forbidden, "your permissions allow no upload")
	case spec.Downloads && !set.Download():
		return action.Errorf(action.Forbidden, "your permissions allow no download")
	case set.LimitsWrites() && login.UsernameRef+login.CodeRef+login.SubmitRef != "":
		return action.Errorf(action.Forbidden, "while your writes are limited, login takes no ref but passwordRef, since it could press any button; leave them out, or use handoff")
	}
	batch, _ := request.Params.(action.Batch)
	for _, step := range batch.Actions {
		if err := refuseBeyondLimits(set, action.Request(step)); err != nil {
			return err
		}
	}
	return nil
}
