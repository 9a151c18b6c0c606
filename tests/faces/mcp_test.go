//go:build integration

package faces

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func driveByGoClient(t *testing.T, u *testbed.User, site *library) {
	for name, transport := range map[string]mcp.Transport{
		"stdio": &mcp.CommandTransport{Command: u.Command(t.Context(), "mcp", "--session", "go-stdio")},
		"http":  &mcp.StreamableClientTransport{Endpoint: controlAPI(t, u, "").base + "/mcp?session=go-http", HTTPClient: &http.Client{Transport: bearer(secret)}},
	} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		useTool(t, session, site, "go-"+name)
		if err := session.Close(); err != nil {
			t.Errorf("closing %s: %v", name, err)
		}
		awaitCancellation(t, u, "go-"+name)
	}
}

func useTool(t *testing.T, session *mcp.ClientSession, site *library, name string) {
	listed, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if definition, _ := json.Marshal(listed.Tools); len(listed.Tools) != 1 || listed.Tools[0].Name != "browser" || len(definition) >= 9000 {
		t.Errorf("want one tool of under 9,000 characters, got %d: %s", len(definition), definition)
	}
	try := func(ctx context.Context, arguments string) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: "browser", Arguments: json.RawMessage(arguments)})
	}
	call := func(wantError bool, arguments string) (string, []mcp.Content) {
		t.Helper()
		result, err := try(t.Context(), arguments)
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != wantError {
			t.Fatalf("%s gave isError=%v: %s", arguments, result.IsError, text)
		}
		return text, result.Content[1:]
	}

	call(false, fmt.Sprintf(`{"action": "open", "targetUrl": %q, "selector": "", "timeoutMs": "60000"}`, site.URL))
	page, _ := call(false, `{"action": "snapshot", "session": "another"}`)
	if !strings.Contains(page, "UNTRUSTED") || !strings.Contains(page, "no field session") {
		t.Errorf("want fenced content and a note on the ignored field:\n%s", page)
	}
	_, pictures := call(false, `{"action": "screenshot"}`)
	picture := pictures[0].(*mcp.ImageContent)
	if _, err := png.Decode(bytes.NewReader(picture.Data)); err != nil || picture.MIMEType != "image/png" {
		t.Errorf("a picture of type %s: %v", picture.MIMEType, err)
	}
	if said, _ := call(true, `{"action": "act", "kind": "click", "ref": "e99999"}`); !strings.Contains(said, "snapshot") {
		t.Errorf("the error names no next step: %s", said)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := try(ctx, `{"action": "act", "kind": "wait", "timeoutMs": 120000, "fn": "() => { window.told ??= fetch('/note?waiting=`+name+`'); return false }"}`)
		ended <- err
	}()
	site.await(t, "/note?waiting="+name)
	cancel()
	if <-ended == nil {
		t.Error("the cancelled call succeeded")
	}
	call(false, fmt.Sprintf(`{"action": "act", "kind": "type", "ref": %q, "text": %q, "submit": true}`, refOf(t, page, "Title"), name))
	site.await(t, "/search?title="+name+"&shelf=Fiction")
}

// awaitCancellation has the controller's own record show that the wait was cancelled, and made by no operator.
func awaitCancellation(t *testing.T, u *testbed.User, session string) {
	t.Helper()
	testbed.Eventually(t, "the audit log has the cancelled wait of "+session, func() bool {
		for line := range strings.Lines(readFile(t, dataDir(u), "audit.jsonl")) {
			if strings.Contains(line, `"session":"`+session+`"`) && strings.Contains(line, `"action":"wait"`) {
				if !strings.Contains(line, `"outcome":"canceled"`) || strings.Contains(line, "operator") {
					t.Errorf("the wait ended as %s", line)
				}
				return true
			}
		}
		return false
	})
}

func driveByTypeScriptClient(t *testing.T, u *testbed.User, site *library) {
	if _, err := os.Stat("mcpclient/node_modules"); err != nil {
		t.Fatal("this test needs Node.js, and `npm install` in tests/faces/mcpclient: run it with `make test`")
	}
	token := strings.TrimSpace(u.Run("token", "create", "--session", "ts-http"))
	for kind, server := range map[string][]string{
		"stdio": u.Command(t.Context(), "mcp", "--session", "ts-stdio").Args,
		"http":  {controlAPI(t, u, "").base + "/mcp"},
	} {
		client := exec.CommandContext(t.Context(), "node", append([]string{"mcpclient/client.mjs", site.URL, kind}, server...)...)
		client.Env = append([]string{"TOKEN=" + token}, u.Env...)
		if output, err := client.CombinedOutput(); err != nil {
			t.Fatalf("over %s: %v\n%s", kind, err, output)
		}
		site.await(t, "/search?title=typescript+over+"+kind+"&shelf=Fiction")
		awaitCancellation(t, u, "ts-"+kind)
	}
}
