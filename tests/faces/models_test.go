//go:build integration

package faces

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// fussyClient is an MCP client with the limits that many have.
type fussyClient struct {
	*mcp.ClientSession
	progress atomic.Int64
}

func connectFussily(t *testing.T, transport mcp.Transport) *fussyClient {
	t.Helper()
	c := &fussyClient{}
	var err error
	c.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "fussy"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { c.progress.Add(1) },
	}).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// call checks that the result has each of some words. It may be used from any goroutine.
func (c *fussyClient) call(t *testing.T, arguments string, words ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	params := &mcp.CallToolParams{Name: "browser", Arguments: json.RawMessage(arguments), Meta: mcp.Meta{"progressToken": arguments}}
	result, err := c.CallTool(ctx, params)
	if err != nil {
		t.Errorf("%s: %v", arguments, err)
		return
	}
	whole, _ := json.Marshal(result)
	text := result.Content[0].(*mcp.TextContent).Text
	if len(whole) > 1_000_000 || len([]rune(text)) > 16_000 {
		t.Errorf("%s gave %d bytes, and %d characters", arguments, len(whole), len([]rune(text)))
	}
	for _, word := range words {
		if !strings.Contains(text, word) && !bytes.Contains(whole, []byte(word)) {
			t.Errorf("%s: no %q in: %.1000s", arguments, word, text)
		}
	}
}

const heavyPage = `<!doctype html><canvas id=noise width=1200 height=1900></canvas><script>
	const pen = noise.getContext('2d'), dots = pen.createImageData(1200, 1900);
	dots.data.forEach((_, i) => dots.data[i] = i % 4 == 3 ? 255 : Math.random() * 256);
	pen.putImageData(dots, 0, 0);
	for (let i = 0; i < 1500; i++) { document.write('<div style="display:inline;font-size:2px">Paragraph ' + i + ' of a long story <a href=#' + i + '>more</a></div>'); console.log(String(i).repeat(300)) }
</script>`

func TestTheToolFitsItsClients(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t, settings(t, ""))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/heavy" {
			_, _ = io.WriteString(w, heavyPage)
		}
	}))
	defer site.Close()
	stdio := connectFussily(t, &mcp.CommandTransport{Command: u.Command(t.Context(), "mcp")})
	for _, label := range []string{"wait", "script", "file", "batch"} {
		stdio.call(t, fmt.Sprintf(`{"action": "open", "targetUrl": %q, "label": %q}`, site.URL, label), "Opened")
	}
	endpoint := controlAPI(t, u, "").base + "/mcp"
	overHTTP := connectFussily(t, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer(secret)}})

	var waits sync.WaitGroup
	waits.Go(func() {
		stdio.call(t, `{"action": "act", "kind": "wait", "targetId": "wait", "timeMs": 30000, "text": "never", "timeoutMs": 120000}`, "same call again")
	})
	waits.Go(func() {
		stdio.call(t, `{"action": "act", "kind": "evaluate", "targetId": "script", "fn": "new Promise(keep => window.kept = keep)", "timeoutMs": 120000}`, "wait's fn")
	})
	waits.Go(func() { overHTTP.call(t, `{"action": "waitfordownload", "targetId": "file"}`, "same call again") })
	waits.Go(func() {
		const pause = `{"kind": "wait", "timeMs": 30000}`
		overHTTP.call(t, `{"action": "act", "kind": "batch", "targetId": "batch", "actions": [`+pause+`,`+pause+`]}`, "1 step(s) did not run", "another batch")
	})

	stdio.call(t, fmt.Sprintf(`{"action": "open", "targetUrl": %q, "label": "heavy"}`, site.URL+"/heavy"), "Opened")
	for arguments, word := range map[string]string{
		`"action": "snapshot"`: "<<<END", `"action": "snapshot", "snapshotFormat": "aria"`: "cursor=", `"action": "text"`: "cursor=",
		`"action": "console"`: "14991499", `"action": "screenshot", "fullPage": true`: "image/jpeg",
		`"action": "act", "kind": "evaluate", "fn": "document.body.innerHTML"`: "characters left out",
	} {
		stdio.call(t, `{"targetId": "heavy", `+arguments+`}`, word)
	}
	t.Run("conformance", func(t *testing.T) { checkConformance(t, endpoint) })

	waits.Wait()
	if stdio.progress.Load() == 0 || overHTTP.progress.Load() == 0 {
		t.Errorf("progress came %d times on stdio, and %d over HTTP", stdio.progress.Load(), overHTTP.progress.Load())
	}
}

// checkConformance runs the official suite's scenarios for what we offer. The suite sends no credential, and calls tools
// of its own naming, so a proxy adds the one and turns the others into calls of ours.
func checkConformance(t *testing.T, endpoint string) {
	calls := map[string]string{
		"test_simple_text": `{"action": "status"}`, "test_image_content": `{"action": "screenshot"}`, "test_error_handling": `{"action": "dance"}`,
		"test_tool_with_progress": `{"action": "act", "kind": "wait", "timeMs": 16000}`,
	}
	service, _ := url.Parse(endpoint)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = service.Scheme, service.Host, "session=conformance"
		r.Out.Header.Set("Authorization", "Bearer "+secret)
		body, _ := io.ReadAll(r.In.Body)
		var message map[string]any
		if json.Unmarshal(body, &message) == nil && message["method"] == "tools/call" {
			params := message["params"].(map[string]any)
			params["name"], params["arguments"] = "browser", json.RawMessage(calls[params["name"].(string)])
			body, _ = json.Marshal(message)
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	defer proxy.Close()
	check := func(scenario string) {
		run := exec.CommandContext(t.Context(), "node", testbed.App(t, "node_modules/@modelcontextprotocol/conformance/dist/index.js"),
			"server", "--url", proxy.URL+"/mcp", "--scenario", scenario)
		run.Dir = t.TempDir()
		if output, err := run.CombinedOutput(); err != nil || !bytes.Contains(output, []byte(" 0 failed, 0 warnings")) {
			t.Errorf("%s: %v\n%s", scenario, err, output)
		}
	}
	var slow sync.WaitGroup
	defer slow.Wait()
	slow.Go(func() { check("tools-call-with-progress") })
	for scenario := range strings.FieldsSeq(`server-initialize ping tools-list tools-call-simple-text tools-call-image tools-call-error
		server-sse-multiple-streams dns-rebinding-protection`) {
		check(scenario)
	}
}

func TestEachCallerGetsItsOwnDefinition(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t, settings(t, "evaluateEnabled: false"))
	listed := func(args ...string) string {
		tools, err := connectFussily(t, &mcp.CommandTransport{Command: u.Command(t.Context(), append([]string{"mcp"}, args...)...)}).ListTools(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		whole, _ := json.Marshal(tools.Tools)
		return string(whole)
	}
	for name, c := range map[string]struct {
		definition  string
		hasProfiles bool
	}{
		"on the host": {listed(), true}, "in a sandbox": {listed("--target", "sandbox"), false},
		"over HTTP": {controlAPI(t, u, secret).expect(http.StatusOK, "GET /tool?sandboxed=true", ""), false},
	} {
		if strings.Contains(c.definition, "evaluate") || strings.Contains(c.definition, `"target"`) || strings.Contains(c.definition, `"profile"`) != c.hasProfiles {
			t.Errorf("a model %s is offered: %s", name, c.definition)
		}
	}
}
