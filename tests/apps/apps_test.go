//go:build integration

package apps_test

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/tasks"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// The agent works through `sandbox-browser mcp`, where it may run no script.
func TestRealWorkInRealApps(t *testing.T) {
	user := testbed.NewUser(t, `{browser: {headless: true, noSandbox: true, evaluateEnabled: false, ssrfPolicy: {allowedHostnames: ["127.0.0.1"]}}}`)
	transport := &mcp.CommandTransport{Command: user.Command(context.Background(), "--target", "host", "mcp")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	tool := agent.Ours{MCP: agent.MCP{Session: session}}

	for _, app := range tasks.Apps {
		t.Run(app.Name, func(t *testing.T) {
			suite, err := app.Start(t.Context(), apps.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer suite.Stop()
			for _, task := range suite.Tasks {
				t.Run(task.Name, func(t *testing.T) {
					var transcript strings.Builder
					cost, err := task.Do(t.Context(), tool, &transcript)
					if err != nil {
						t.Fatalf("%v\n%s", err, &transcript)
					}
					if strings.Contains(transcript.String(), "nothing moved") {
						t.Errorf("a drag that worked was doubted:\n%s", &transcript)
					}
					t.Logf("%d calls, %d characters", cost.Calls, cost.Characters)
				})
			}
		})
	}
}
