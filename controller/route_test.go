package controller

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

func newController(t *testing.T, settingsFile string) (c *Controller, path string) {
	t.Helper()
	dir := t.TempDir()
	path = filepath.Join(dir, "openclaw.json")
	writeFile(t, path, settingsFile)
	t.Setenv("OPENCLAW_STATE_DIR", dir)
	settings, err := config.Load(config.Options{Path: path})
	if err == nil {
		c, err = New(Options{Settings: settings, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c, path
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRouting(t *testing.T) {
	const (
		none     = ``
		all      = `mode: "all", browser: {enabled: true}`
		nonMain  = `mode: "non-main", browser: {enabled: true}`
		trusted  = `mode: "all", browser: {enabled: true, allowHostControl: true}`
		bare     = `mode: "all"`
		disabled = `browser: {enabled: false}`
	)
	var (
		agent, sandboxed = action.Caller{Session: "s1"}, action.Caller{Session: "s1", Sandboxed: true}
		operator, asked  = action.Caller{Operator: true}, action.Caller{Operator: true, Session: "s1"}
	)
	for _, test := range []struct {
		sandbox string
		caller  action.Caller
		request action.Request
		// want is the target, or a part of the error.
		want string
	}{
		{none, agent, action.Request{}, "host"},
		{none, agent, action.Request{Target: action.Sandbox}, "has no sandbox browser"},
		{none, agent, action.Request{Params: action.View{}}, "host"},
		{all, agent, action.Request{Params: action.Handoff{}}, "sandbox"},
		{none, operator, action.Request{Params: action.View{}}, "sandbox"},
		{none, agent, action.Request{Params: action.DeleteProfile{}}, "only the operator"},
		{none, agent, action.Request{Params: action.InviteNode{}}, "only the operator"},
		{none, sandboxed, action.Request{}, "sandbox"},
		{none, sandboxed, action.Request{Target: action.Host}, "allowHostControl"},
		{none, operator, action.Request{Target: action.Sandbox}, "sandbox"},
		{none, operator, action.Request{Target: action.Sandbox, Profile: "user"}, `no profile "user"`},
		{none, operator, action.Request{Target: action.Host, Node: "a"}, "only with target node"},
		{none, operator, action.Request{Node: "a"}, `there is no node "a"`},
		{none, operator, action.Request{Target: action.Host, Params: action.View{}}, "host"},
		{none, operator, action.Request{Target: action.Host, Params: action.ListSandboxes{}}, "only for target sandbox"},
		{disabled, operator, action.Request{Target: action.Sandbox}, "browser.enabled"},
		{disabled, operator, action.Request{Params: action.ListSandboxes{}}, "sandbox"},
		{all, agent, action.Request{}, "sandbox"},
		{all, agent, action.Request{Target: action.Host}, "allowHostControl"},
		{all, agent, action.Request{Target: action.Node}, "allowHostControl"},
		{all, agent, action.Request{Node: "a"}, "allowHostControl"},
		{all, agent, action.Request{Profile: "user"}, "allowHostControl"},
		{all, asked, action.Request{Target: action.Host}, "allowHostControl"},
		{all, operator, action.Request{}, "sandbox"},
		{all, operator, action.Request{Target: action.Host}, "host"},
		{bare, agent, action.Request{}, "no sandbox browser either"},
		{trusted, agent, action.Request{}, "sandbox"},
		{trusted, agent, action.Request{Profile: "user"}, "host"},
		{nonMain, agent, action.Request{}, "sandbox"},
		{nonMain, action.Caller{}, action.Request{}, "host"},
		{nonMain, action.Caller{Session: "agent:ops:main"}, action.Request{}, "host"},
		{nonMain, action.Caller{Session: "agent:ops:main", Agent: "other"}, action.Request{}, "sandbox"},
		{none, action.Caller{Session: "agent:Locked:x"}, action.Request{Target: action.Host}, "allowHostControl"},
	} {
		c, _ := newController(t, `{agents: {defaults: {sandbox: {`+test.sandbox+`}}, entries: {locked: {sandbox: {mode: "all"}}}}}`)
		if test.request.Params == nil {
			test.request.Params = action.Tabs{}
		}
		call := &target.Call{Caller: test.caller, Request: test.request, Settings: c.settings.Load()}
		_, err := c.route(permit(func(context.Context, *Call) (action.Reply, error) { return &action.TabsReply{}, nil }))(t.Context(), call)
		isTarget := test.want == "host" || test.want == "sandbox"
		if isTarget && (err != nil || string(call.Route.Target) != test.want) || !isTarget && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("{%s} %+v %+v: got %q and %v, want %q", test.sandbox, test.caller, test.request, call.Route.Target, err, test.want)
		}
	}
}

func TestChangedSettingsAreNeverIgnored(t *testing.T) {
	c, path := newController(t, `{}`)
	script := action.Request{Params: action.Batch{Actions: []action.Step{{Params: action.Wait{Fn: "1"}}}}}

	writeFile(t, path, `{browser: {evaluateEnabled: "no"`)
	if _, err := c.Do(t.Context(), action.Caller{}, script); !errors.Is(err, action.Unavailable) || !strings.Contains(err.Error(), path) {
		t.Errorf("with a broken file: %v", err)
	}
	writeFile(t, path, `{browser: {evaluateEnabled: false}}`)
	if _, err := c.Do(t.Context(), action.Caller{}, script); !errors.Is(err, action.EvaluateDisabled) {
		t.Errorf("with script turned off: %v", err)
	}
	log, _ := os.ReadFile(c.settings.Load().AuditPath())
	if !strings.Contains(string(log), `"action":"batch","outcome":"evaluate_disabled"`) {
		t.Errorf("the audit log holds:\n%s", log)
	}
}

func TestThePromptSaysWhereTheBrowserIs(t *testing.T) {
	c, _ := newController(t, `{}`)
	got, err := c.Prompt(t.Context(), action.Caller{})
	if err != nil || !strings.Contains(got, "target=host") || !strings.Contains(got, "control is allowed") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAClosedControllerSaysSo(t *testing.T) {
	c, _ := newController(t, `{}`)
	if err := errors.Join(c.Close(), c.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Do(t.Context(), action.Caller{}, action.Request{Params: action.Tabs{}}); !errors.Is(err, action.Unavailable) {
		t.Errorf("got %v", err)
	}
}
