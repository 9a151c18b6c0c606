//go:build integration && linux

package sandbox_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// startShop serves a copy of testdata/shop with Vite, over https from a private authority, whose certificate is rootCA.pem.
func startShop(t *testing.T) (dir, url string) {
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/shop")))
	must(t, os.Symlink(testbed.App(t, "node_modules"), filepath.Join(dir, "node_modules")))
	for _, args := range []string{
		"-subj /CN=Shop -keyout rootCA.key -out rootCA.pem",
		"-subj /CN=localhost -keyout site.key -out site.pem -CA rootCA.pem -CAkey rootCA.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
	} {
		issue := exec.Command("openssl", strings.Fields("req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "+args)...)
		issue.Dir = dir
		if printed, err := issue.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, printed)
		}
	}
	vite := exec.CommandContext(t.Context(), "node", "serve.mjs", "site.key", "site.pem")
	vite.Dir, vite.Stderr = dir, t.Output()
	printed, err := vite.StdoutPipe()
	must(t, err)
	must(t, vite.Start())
	t.Cleanup(func() { _ = vite.Wait() }) // The end of the test has killed it.
	url, err = bufio.NewReader(printed).ReadString('\n')
	must(t, err)
	return dir, strings.TrimSpace(url)
}

// It is the job of docs/dev-server.md. Each step takes what it needs from what the tool has shown.
func TestAnAgentMendsAViteApp(t *testing.T) {
	o := newOperator(t)
	dir, url := startShop(t)
	o.configure("", "")
	o.Write(".openclaw/sandbox-browser.json5", fmt.Sprintf(`{service: {files: {dir: %q}}, browser: {certificateAuthorities: [%q]}}`, o.FilesDir(), filepath.Join(dir, "rootCA.pem")))
	server := o.Command(t.Context(), "mcp", "--target", "sandbox", "--allow", strings.TrimPrefix(url, "https://"))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	must(t, err)
	defer session.Close()
	do := func(format string, args ...any) string {
		t.Helper()
		call, arguments := fmt.Sprintf(format, args...), agent.Object{"timeoutMs": 50_000}
		must(t, json.Unmarshal([]byte(call), &arguments))
		shown, err := agent.MCP{Session: session}.Send(t.Context(), agent.Call{Name: "browser", Args: arguments})
		t.Logf("> %s\n%s", call, shown)
		must(t, err)
		return shown
	}
	find := func(pattern, shown string) string {
		t.Helper()
		found := regexp.MustCompile(pattern).FindStringSubmatch(shown)
		if found == nil {
			t.Fatalf("want %s in:\n%s", pattern, shown)
		}
		return found[1]
	}
	const click, waitFor = `{"action": "act", "kind": "click", "ref": "button \"Show cart\""}`, `{"action": "act", "kind": "wait", "text": %q}`

	// On a loaded machine a sandbox can take longer to start than a model's call may last.
	o.patiently("start")
	do(`{"action": "navigate", "targetUrl": %q}`, url)
	do(waitFor, "Show cart")
	shown := do(click)
	testbed.Eventually(t, "a result has counted the error", func() bool {
		if !strings.Contains(shown, "1 uncaught error") {
			shown += do(`{"action": "snapshot"}`)
		}
		return strings.Contains(shown, "1 uncaught error")
	})
	flow.Contains(t, shown, "1 failed request")

	id := find(`id="(\w+)" method="POST".*status=500`, do(`{"action": "requests", "failed": true}`))
	exchange := do(`{"action": "request", "requestId": %q}`, id)
	sent, wanted := find(`\{"currency":"(\w+)"\}`, exchange), find(`try (\w+)`, exchange)
	var thrown string
	testbed.Eventually(t, "the error has its line of code", func() bool {
		thrown = do(`{"action": "errors"}`)
		return strings.Contains(thrown, "source: ")
	})
	file, line := filepath.Join(dir, find(`at load \(https://[^/]+/(\S+):11:`, thrown)), find(`source: (.*)`, thrown)

	testbed.Eventually(t, "hot reload is connected", func() bool { return strings.Contains(do(`{"action": "console"}`), "[vite] connected") })
	source, err := os.ReadFile(file)
	must(t, err)
	mended := strings.NewReplacer(sent, wanted, "<h1>Cart", "<h1>Your cart",
		line, `if (!response.ok) return setView(<p role="alert">The cart is unavailable: {cart.error}</p>); `+line).Replace(string(source))
	must(t, os.WriteFile(file+".new", []byte(mended), 0o600))
	must(t, os.Rename(file+".new", file))
	do(waitFor, "Your cart, asked for 1 time") // A load of the page would have lost the count.

	do(`{"action": "mock", "url": "/api/cart", "status": 503, "body": "{\"error\": \"closed for stocktaking\"}"}`)
	do(click)
	do(waitFor, "The cart is unavailable: closed for stocktaking")
	do(`{"action": "mocks", "clear": true}`)
	if shown := do(click) + do(waitFor, "2 items"); strings.Contains(shown, "uncaught error") {
		t.Errorf("the mended app still fails:\n%s", shown)
	}
}
