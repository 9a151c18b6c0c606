//go:build integration

package limits_test

import (
	"archive/zip"
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const hostSettings = `{browser: {headless: true, noSandbox: true, profiles: {other: {}}, ssrfPolicy: {allowedHostnames: ["127.0.0.1", "127.0.0.2"]}}}`

func TestThroughTheCommand(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, user := newShop(t, "127.0.0.1", "127.0.0.2"), testbed.NewUser(t, hostSettings)
	setAgents := func(agents string) {
		user.Write(".openclaw/sandbox-browser.json5", fmt.Sprintf(`{service: {files: {dir: %q}}, agents: %s}`, user.FilesDir(), agents))
	}
	setAgents(`{entries: {reader: {permissions: {write: "deny"}}}}`)
	user.Fail(`the nearest known one is "writes"`, "config", "check")
	setAgents(`{entries: {reader: {permissions: {writes: "deny"}}, clerk: {permissions: {writes: "ask"}}}}`)
	with := func(first ...string) func(...string) []string {
		return func(args ...string) []string { return append(first[:len(first):len(first)], args...) }
	}

	t.Run("token", func(t *testing.T) {
		user.Fail("--sites:", "token", "create", "--sites", "https://example.com/")
		token := user.Run("--agent", "reader", "--session", "tenant", "token", "create", "--browsers", "host:openclaw", "--writes", "allow", "--script", "allow")
		as := with("--url", fmt.Sprint("http://127.0.0.1:", user.Port+2), "--token", strings.TrimSpace(token))
		expectText(t, user.Run(as("profiles")...), "openclaw", "!other")
		user.Fail("do not include that browser", as("--browser-profile", "other", "tabs")...)
		user.Run(as("open", s.URL)...)
		user.Fail("do not allow script", as("evaluate", "--fn", "1")...)
		expectText(t, user.Fail("Not sent", as("click", "--selector", "#fetch")...), `agents.entries.reader.permissions.reads: ["`+s.Host+`/w/fetch"]`, "!Done")
		user.Fail("only the operator", as("approvals")...)
		s.expectWrites(t)
	})

	t.Run("elicitation", func(t *testing.T) {
		var asked []string
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				asked = append(asked, request.Params.Message)
				return &mcp.ElicitResult{Action: []string{"decline", "accept"}[len(asked)%2], Content: map[string]any{"answer": "once"}}, nil
			},
		})
		for _, protocol := range []string{"2025-06-18", ""} {
			s.forget()
			transport := &mcp.CommandTransport{Command: user.Command(context.Background(), "--session", "desk", "mcp", "--writes", "ask")}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			call := func(arguments string) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser", Arguments: json.RawMessage(arguments)})
				if err != nil {
					t.Fatal(err)
				}
				return result.Content[0].(*mcp.TextContent).Text
			}
			call(`{"action": "open", "targetUrl": "` + s.URL + `"}`)
			expectText(t, call(`{"action": "click", "selector": "#fetch"}`), "it was sent")
			expectText(t, call(`{"action": "click", "selector": "#xhr"}`), "a person denied")
			s.expectWrites(t, "/w/fetch x")
		}
		expectText(t, asked, `click button "fetch"`, "!/approve/")
	})

	t.Run("kill", func(t *testing.T) {
		s.forget()
		as := with("--agent", "clerk", "--session", "till")
		user.Run(as("open", s.URL+"/?retry")...)
		user.Run(as("open", s.URL)...)
		user.Fail("Not sent yet", as("click", "--selector", "#form")...)
		expectText(t, user.Run("approvals", "--wait"), `click button "Order"`, "/approve/")
		var service struct{ PID int }
		record, _ := os.ReadFile(filepath.Join(user.Home, ".openclaw/sandbox-browser/service.json"))
		if err := json.Unmarshal(record, &service); err != nil || service.PID == 0 || syscall.Kill(service.PID, syscall.SIGKILL) != nil {
			t.Fatalf("cannot kill the service of %s: %v", record, err)
		}
		letPagesTry()
		expectText(t, user.Run("approvals"), "0 write(s)")
		letPagesTry()
		user.Fail("Not sent yet", as("click", "--selector", "#fetch")...)
		var held action.ApprovalsReply
		user.JSON(&held, "approvals", "--wait")
		user.Run("approvals", "answer", held.Approvals[0].ID, "once", "--by", "ada")
		expectText(t, user.Run(as("wait", "--approval")...), "it was sent")
		s.expectWrites(t, "/w/fetch x")
	})

	t.Run("log", func(t *testing.T) {
		expectText(t, user.Run("--session", "till", "log", "--site", s.Host, "--since", "1h"), `session "till"`, `click button "fetch"`, "/w/fetch once (by ada)", "/w/fetch: 200", "!tenant")
		expectText(t, user.Run("log", "--site", "example.com")+user.Run("log", "--until", "2001-01-01"), "!session")
		follow := user.Command(t.Context(), "--session", "till", "log", "--follow", "--lines", "1")
		out, _ := follow.StdoutPipe()
		if err := follow.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = follow.Wait() })
		lines := bufio.NewScanner(out)
		lines.Scan()
		user.Run("--agent", "clerk", "--session", "till", "reload")
		for !strings.Contains(lines.Text(), "reload") {
			if !lines.Scan() {
				t.Fatal("the log ended")
			}
		}
	})

	t.Run("a browser that ends sends nothing that was held", func(t *testing.T) {
		s.forget()
		as := with("--agent", "clerk", "--session", "ending")
		var running struct {
			PID    int
			Keeper struct{ PID int }
		}
		for how, end := range map[string]func() error{
			"its keeper is killed": func() error { return syscall.Kill(running.Keeper.PID, syscall.SIGKILL) },
			"it is told to end":    func() error { return syscall.Kill(running.PID, syscall.SIGTERM) },
			"it is stopped":        func() error { user.Run("stop"); return nil },
		} {
			t.Log(how)
			user.Run(as("open", s.URL)...)
			user.Fail("Not sent yet", as("click", "--selector", "#form")...)
			record, _ := os.ReadFile(filepath.Join(user.Home, ".openclaw/sandbox-browser/browsers/openclaw.json"))
			if err := json.Unmarshal(record, &running); err != nil || running.PID == 0 || running.Keeper.PID == 0 || end() != nil {
				t.Fatalf("cannot end the browser of %s: %v", record, err)
			}
			letPagesTry()
			user.Run("stop")
			s.expectWrites(t)
		}
	})

	t.Run("trace", func(t *testing.T) {
		as, file := with("--session", "traced"), filepath.Join(user.Home, "trace.zip")
		user.Fail("not being traced", as("trace", "stop")...)
		user.Run(as("trace", "start")...)
		user.Run(as("navigate", s.URL)...)
		user.Run(as("type", "--selector", "[name=note]", "--text", "typed-canary")...)
		user.Run(as("click", "--selector", "#form")...)
		user.Run(as("trace", "stop", "--out", file)...)
		expectText(t, unzipped(t, file), "/w/form", "!canary")

		viewer := http.NewServeMux()
		viewer.Handle("/", http.FileServer(http.Dir(testbed.App(t, "node_modules/playwright-core/lib/vite/traceViewer"))))
		viewer.HandleFunc("/trace.zip", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
		server := httptest.NewServer(viewer)
		defer server.Close()
		user.Run("open", server.URL+"/?trace="+server.URL+"/trace.zip")
		user.Run("wait", "--text", `click button "Order"`, "--timeout-ms", "60000")
		user.Run("click", "--selector", `.action-title:has([title^="click"])`)
		user.Run("wait", "--fn", `[...document.querySelectorAll("iframe")].some((f) => f.contentDocument?.querySelector("img")?.naturalWidth > 100)`)
		for tab, want := range map[string]string{"Console": "shop is open", "Network": "POST"} {
			user.Run("click", "--selector", `[role=tab][title="`+tab+`"]`)
			user.Run("wait", "--text", want)
		}
	})
}

func unzipped(t *testing.T, file string) string {
	archive, err := zip.OpenReader(file)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var all strings.Builder
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err == nil {
			_, err = io.Copy(&all, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return all.String()
}
