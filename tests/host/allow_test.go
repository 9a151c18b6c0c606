//go:build integration

package host_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestAnAllowedPortIsForWhomItNames(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t, fmt.Sprintf(`{browser: {headless: true, noSandbox: %t, extraArgs: ["--disable-gpu"]}}`, os.Geteuid() == 0))
	var strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stray" {
			strays.Add(1)
		}
		shop(w, r)
	}))
	defer server.Close()
	everyones, coders, clients := startShop(t), server.URL, startShop(t)
	run := func(args ...string) string { return u.Run(append(args, "--timeout-ms", "120000")...) }

	var made struct{ Token string }
	u.JSON(&made, "--session", "guest", "token", "create")
	u.Fail("only the operator", "--token", made.Token, "allow", everyones)
	u.Fail("only the operator", "--token", made.Token, "mcp", "--allow", everyones)
	u.Fail("never for a model", "--fenced", "allow", everyones)
	u.Fail("own control", "allow", everyones, fmt.Sprint("localhost:", u.Port+2))
	u.Fail("one host and its port", "allow", "localhost")
	wantText(t, u.Run("allow"), "No port has been allowed")

	u.Run("allow", everyones)
	wantText(t, u.Run("--agent", "coder", "allow", coders), "for agent coder")
	wantText(t, run("--agent", "coder", "open", coders), "visitor")
	// The two agents share this browser, and so its proxy.
	u.Fail("sandbox-browser allow", "--agent", "other", "open", coders)
	run("--agent", "other", "open", everyones)
	stray := func(agent string) int32 {
		run("--agent", agent, "evaluate", "--fn", fmt.Sprintf(`async () => {
			const port = new URL(%q).port, open = (url) => new Promise((end) => (new WebSocket(url).onclose = end));
			await fetch("http://127.0.0.1:" + port + "/stray").catch(() => {});
			for (const host of ["127.0.0.1", "localhost", "app.localhost"]) await open("ws://" + host + ":" + port + "/stray");
			const worker = new Worker(URL.createObjectURL(new Blob(["(" + open + ")('ws://localhost:" + port + "/stray').then(() => postMessage(1))"])));
			await new Promise((end) => (worker.onmessage = end));
		}`, coders))
		return strays.Swap(0)
	}
	if got := stray("coder"); got != 5 {
		t.Errorf("%d of the agent's 5 requests reached its port", got)
	}
	for range 2 {
		if got := stray("other"); got != 0 {
			t.Errorf("another agent's page reached the port %d times", got)
		}
		run("--agent", "other", "set", "offline", "on")
		run("--agent", "other", "set", "offline", "off")
	}

	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: u.Command(t.Context(), "mcp", "--allow", clients)}, nil))
	open := func() {
		t.Helper()
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser", Arguments: json.RawMessage(fmt.Sprintf(`{"action": "open", "url": %q, "timeoutMs": 60000}`, clients))}))
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError {
			t.Errorf("the client cannot open its port: %s", text)
		}
	}
	open()
	u.Fail("sandbox-browser allow", "open", clients)
	u.Run("service", "stop")
	open()
	wantText(t, u.Run("allow"), "for every caller", "for agent coder", "while it runs")
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	testbed.Eventually(t, "the client's port closes", func() bool { return !strings.Contains(u.Run("allow"), "while it runs") })
	wantText(t, u.Run("log"), "allow +"+strings.TrimPrefix(coders, "http://")+" for agent coder")
}
