//go:build integration

package logins_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestAGatewayInGo(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, settings := newSite(t, "127.0.0.1"), config.Default()
	settings.StateDir, settings.Browser.NoSandbox = t.TempDir(), os.Geteuid() == 0
	settings.Browser.SSRFPolicy.AllowedHostnames = []string{"127.0.0.1"}
	var log, staged bytes.Buffer
	watch := func(next controller.Handler) controller.Handler {
		return func(ctx context.Context, call *controller.Call) (action.Reply, error) {
			reply, err := next(ctx, call)
			if !call.Caller.Operator {
				fmt.Fprintf(&staged, "%+v %+v %v %v\n", call.Request, reply, err, ctx)
			}
			return reply, err
		}
	}
	c := must(controller.New(controller.Options{
		Settings: settings, Stages: []controller.Stage{watch}, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}))
	defer func() { _ = c.Shutdown(context.Background()) }()
	spans := tracetest.NewSpanRecorder()
	ctx, _ := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("gateway").Start(t.Context(), "turn")
	tool := func(ctx context.Context, arguments string) (string, error) {
		result, err := c.Do(ctx, action.Caller{Agent: "shopper"}, must(action.DecodeToolCall([]byte(arguments))))
		return result.Text(), err
	}
	must(controller.Run(ctx, c, action.Caller{Operator: true}, action.AddLogin{
		Name: "shop", URLs: []string{s.URL}, Username: user, Password: canary, Store: "file", Allow: []string{"agent:shopper"},
	}))
	wantText(t, must(tool(ctx, `{"action": "logins"}`)), "login shop")

	t.Log("a sign-in that is cancelled leaves no password in the page")
	wantText(t, must(tool(ctx, fmt.Sprintf(`{"action": "open", "targetUrl": %q}`, s.page("plain", "then", "hang")))), hint)
	withdrawn, cancel := context.WithCancel(ctx)
	failed := make(chan error)
	go func() {
		_, err := tool(withdrawn, `{"action": "login", "name": "shop"}`)
		failed <- err
	}()
	testbed.Eventually(t, "the site has the form", func() bool { return s.takeTries() != nil })
	if cancel(); !errors.Is(<-failed, action.Canceled) {
		t.Error("it was not cancelled")
	}
	must(tool(ctx, `{"action": "act", "kind": "click", "selector": "#show"}`))
	must(tool(ctx, `{"action": "act", "kind": "click", "selector": "#go"}`))
	s.wantTries(t, "")

	must(tool(ctx, fmt.Sprintf(`{"action": "navigate", "targetUrl": %q}`, s.page("plain", "then", "echo"))))
	wantText(t, must(tool(ctx, `{"action": "login", "name": "shop"}`)), "Hello [hidden]")
	s.wantTries(t, canary)
	if err := c.Shutdown(ctx); err != nil {
		t.Error(err)
	}
	traced := fmt.Sprintf("%+v", tracetest.SpanStubsFromReadOnlySpans(spans.Ended()))
	wantText(t, traced, "browser login")
	for place, text := range map[string]string{"log": log.String(), "stage": staged.String(), "trace": traced} {
		if holds(text, canary) {
			t.Errorf("the %s has the password", place)
		}
	}
}
