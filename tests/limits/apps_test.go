//go:build integration

package limits_test

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	scripted "github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/tasks"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// folderTimes are those of JupyterLab's own folder, which its hidden copies change.
var folderTimes = regexp.MustCompile(`"path": "", "last_modified": "[^"]*", "created": "[^"]*"`)

// reader reads on after a refusal, as an agent would whose task changes nothing.
type reader struct{ scripted.Ours }

func (r reader) Send(ctx context.Context, call scripted.Call) (string, error) {
	reply, err := r.Ours.Send(ctx, call)
	if strings.Contains(reply, "Not sent:") {
		err = nil
	}
	return reply, err
}

func TestRealApps(t *testing.T) {
	if !testbed.InOwnNetwork(t) {
		return
	}
	user, questions := testbed.NewUser(t, hostSettings), 0
	// Gitea moves on from a form by a POST that changes nothing. JupyterLab opens no file without making a hidden copy.
	connect := func(t *testing.T, writes string) scripted.Ours {
		client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				questions++
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": "once"}}, nil
			},
		})
		session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: user.Command(context.Background(), "--target", "host", "mcp", "--writes", writes, "--reads", "127.0.0.1/-/fetch-redirect", "--reads", "127.0.0.1/api/contents/*/checkpoints")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return scripted.Ours{MCP: scripted.MCP{Session: session}}
	}
	// These are where each app tells all that its tasks change.
	dataPaths := map[string][]string{
		"Gitea":      {"/api/v1/repos/tester/shop/issues?state=all&limit=50", "/api/v1/repos/tester/shop/commits", "/api/v1/repos/search", "/api/v1/repos/tester/shop/issues/comments"},
		"JupyterLab": {"/api/contents?token=" + apps.JupyterToken, "/api/sessions?token=" + apps.JupyterToken},
		"Node-RED":   {"/flows"},
	}
	for _, app := range tasks.Apps {
		t.Run(app.Name, func(t *testing.T) {
			suite, err := app.Start(t.Context(), apps.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer suite.Stop()
			first, _ := url.Parse(suite.Tasks[0].Steps[0].Text)
			home, tool := "http://"+first.Host, connect(t, "deny")
			data := func() (all string) {
				for _, path := range dataPaths[app.Name] {
					all += visit(t, home+path, nil)
				}
				return folderTimes.ReplaceAllString(all, "")
			}
			browse := func(arguments scripted.Object) {
				if _, err := tool.Send(t.Context(), scripted.Call{Name: "browser", Args: arguments}); err != nil {
					t.Fatal(err)
				}
			}
			// The first task's own way to sign in is a write.
			switch task := &suite.Tasks[0]; app.Name {
			case "Gitea":
				user.Run("login", "add", "gitea", "--url", first.String(), "--allow", "agent:main", "--store", "file",
					"--username-from", "file:"+user.Write("name", apps.GiteaUser), "--password-from", "file:"+user.Write("password", apps.GiteaPassword))
				browse(scripted.Object{"action": "navigate", "targetUrl": first.String()})
				browse(scripted.Object{"action": "login", "name": "gitea"})
				task.Steps = slices.Concat([]scripted.Step{{Verb: scripted.Open, Text: home}}, task.Steps[3:])
			case "JupyterLab":
				browse(scripted.Object{"action": "navigate", "targetUrl": home + "/lab?token=" + apps.JupyterToken})
				browse(scripted.Object{"action": "wait", "text": "notes.md", "timeoutMs": 50_000})
				task.Steps = task.Steps[2:]
			}
			before := data()
			for _, task := range suite.Tasks {
				var transcript strings.Builder
				if strings.Contains(strings.ToLower(task.Name), "read ") {
					if _, err := task.Do(t.Context(), reader{tool}, &transcript); err != nil {
						t.Errorf("%s: %v\n%s", task.Name, err, &transcript)
					}
				} else if _, _, err := scripted.Run(t.Context(), tool, task.Steps, &transcript); err == nil || !strings.Contains(err.Error(), "Not sent:") {
					t.Errorf("%s: want a refusal, got %v\n%s", task.Name, err, &transcript)
				}
				browse(scripted.Object{"action": "close"}) // A page with unsaved changes would ask before it left.
			}
			if after := data(); after != before {
				t.Fatalf("the app's data has changed from\n%s\nto\n%s", before, after)
			}
			if app.Name != "Gitea" {
				return
			}
			var transcript strings.Builder
			answer := suite.Tasks[slices.IndexFunc(suite.Tasks, func(task tasks.Task) bool { return strings.Contains(task.Name, "answer it") })]
			if _, err := answer.Do(t.Context(), connect(t, "ask"), &transcript); err != nil || questions != 1 {
				t.Fatalf("%d questions for one comment: %v\n%s", questions, err, &transcript)
			}
		})
	}
}
