//go:build integration

package docs_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// Every shell example runs against the built binary, except what these patterns match. Of that, the commands, flags,
// make targets and files must exist.
var (
	blocksNotRun = regexp.MustCompile(strings.Join([]string{
		`docker compose`,          // tests/sandbox runs the Compose file.
		`kubectl|apt-get`,         // tests/engines sets up containerd and Kubernetes.
		`git\.example\.com|gitea`, // tests/logins signs in to Gitea, and carries states.
		`browser.internal`,        // tests/faces reaches a service on another machine.
	}, "|"))
	commandsNotRun = regexp.MustCompile(`^(` + strings.Join([]string{
		`(go run ./cmd/)?sandbox-browser-setup`, // It would replace the image under other tests. tests/images builds with it.
		`go (install|test|vet) `,                // They would change the machine or the checkout, or run this test again.
		`(\w+=\S+ )?make `,
		`\.ci/run`,
		`np[mx] `,                      // `make test-install` installs the packed files.
		`(sandbox-browser )?openclaw `, // `make test-openclaw` has an OpenClaw to install into.
	}, "|") + `)`)
)

// printedBy is what the examples of a page must print between them.
var printedBy = map[string][]string{
	"README.md":          {`link "Learn more" [ref=e2]`, "/more", "/view/"},
	"container.md":       {"webSocketDebuggerUrl"},
	"getting-started.md": {"- heading \"Example Domain\" [ref=e1] [level=1]\n- paragraph:\n  - link \"Learn more\" [ref=e2]", `"tabs":`},
	"nodes.md":           {"online", "[node laptop openclaw]"},
	"sandboxes.md":       {"agent:main"},
	"service.md":         {`"tabs":`, "research"},
	"viewer.md":          {"/view/"},
	"troubleshooting.md": {"pass  Relay", "allowedHostnames"},
}

// commandsOf splits a block into its commands, without comments.
func commandsOf(block string) (commands []string) {
	for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", "")) {
		if command := strings.TrimSpace(regexp.MustCompile(`(^|\s)#.*`).ReplaceAllString(line, "")); command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}

func TestShellExamples(t *testing.T) {
	for path, text := range pages(t) {
		page := filepath.Base(path)
		if len(blocks("sh", text)) == 0 && printedBy[page] == nil {
			continue
		}
		t.Run(page, func(t *testing.T) {
			r, printed := newReader(t), ""
			for _, block := range blocks("sh", text) {
				for _, command := range commandsOf(block) {
					if blocksNotRun.MatchString(block) || commandsNotRun.MatchString(command) {
						r.checkNames(command)
					} else {
						printed += r.follow(command, printed)
					}
				}
			}
			wantAll(t, printed, printedBy[page]...)
		})
	}
}

// follow runs a command at the top of the checkout. It first does what the page's text asks of a reader: it puts in
// their own addresses and names, and what earlier commands printed.
func (r reader) follow(command, earlier string) (printed string) {
	r.t.Helper()
	command = strings.NewReplacer(
		"https://example.com", r.site,
		"http://127.0.0.1:18791", r.api(),
		"https://gateway.example:18792", fmt.Sprint("http://127.0.0.1:", r.Port+3),
		"127.0.0.1:9222", fmt.Sprint("127.0.0.1:", r.Port+5),
		"openclaw-sandbox-browser:bookworm-slim", os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"),
		"my-browser", fmt.Sprint("docs-", r.Port),
	).Replace(command)
	if strings.HasSuffix(command, "token revoke ID") {
		command = strings.TrimSuffix(command, "ID") + r.first(`(?m)^([0-9a-f]{20}):`, earlier)
	}
	if strings.HasPrefix(command, "docker run") {
		r.Env = append(r.Env, "TOKEN="+rand.Text())
		remove := exec.Command("docker", "rm", "--force", fmt.Sprint("docs-", r.Port))
		remove.Env = r.Env
		r.t.Cleanup(func() { _ = remove.Run() }) // The page's last command has removed it, unless one before failed.
	}
	printed = r.run(testbed.Root(r.t), "bash", "-euo", "pipefail", "-c", command)
	if strings.Contains(command, "nodes invite") {
		r.joinNode(r.first(`node --join (\S+)`, printed))
	}
	return printed
}

func (r reader) first(pattern, text string) string {
	r.t.Helper()
	found := captures(pattern, text)
	if len(found) == 0 {
		r.t.Fatalf("want %s in:\n%s", pattern, text)
	}
	return found[0]
}

func (r reader) joinNode(code string) {
	node := newReader(r.t).Command(r.t.Context(), "node", "--join", code)
	if err := node.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = node.Wait() })
	testbed.Eventually(r.t, "the node is online", func() bool { return strings.Contains(r.Run("nodes"), "online") })
}

// checkNames checks a command without running it.
func (r reader) checkNames(command string) {
	r.t.Helper()
	root := testbed.Root(r.t)
	for _, call := range captures(`(?:^|&& )(sandbox-browser[^&|]*)`, command) {
		words := strings.Fields(call)
		r.run(root, testbed.Binary(r.t, words[0]), append(words[1:], "--help")...)
	}
	for _, target := range captures(`\bmake (\S+)`, command) {
		r.run(root, "make", "--dry-run", target)
	}
	for _, path := range captures(`[ '](deploy/[\w./-]+|\./[\w/-]+)`, command) {
		if _, err := os.Stat(filepath.Join(root, path)); err != nil {
			r.t.Errorf("%s: %v", command, err)
		}
	}
}

func TestMCPExamplesGiveAClientTheTool(t *testing.T) {
	for page, text := range pages(t) {
		for _, example := range blocks("json", text) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				var file struct {
					MCPServers map[string]struct {
						Command string
						Args    []string
					}
				}
				if err := json.Unmarshal([]byte(example), &file); err != nil {
					t.Fatal(err)
				}
				server, r := file.MCPServers["browser"], newReader(t)
				command := exec.Command(testbed.Binary(t, server.Command), server.Args...)
				command.Env = r.Env
				session, err := mcp.NewClient(&mcp.Implementation{Name: "reader"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
				if err != nil {
					t.Fatal(err)
				}
				defer session.Close()
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{
					Name: "browser", Arguments: map[string]string{"action": "navigate", "targetUrl": r.site},
				})
				if err != nil {
					t.Fatal(err)
				}
				wantAll(t, result.Content[0].(*mcp.TextContent).Text, `link "Learn more"`)
			})
		}
	}
}

// The reference is left out: it is generated from the table that also gives the routes.
func TestRoutesThatThePagesNameAreServed(t *testing.T) {
	r := newReader(t)
	r.Run("profiles")
	secret, err := os.ReadFile(filepath.Join(r.Home, ".openclaw/sandbox-browser/secret"))
	if err != nil {
		t.Fatal(err)
	}
	served := func(route string) bool {
		method, path, _ := strings.Cut(strings.ReplaceAll(route, "NAME", "profiles"), " ")
		request, err := http.NewRequestWithContext(t.Context(), method, r.api()+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.SetBasicAuth("", strings.TrimSpace(string(secret)))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusMethodNotAllowed
	}
	if served("GET /no-such-route") {
		t.Fatal("a missing route cannot be told from one that is served")
	}
	for page, text := range pages(t) {
		if filepath.Base(page) == "reference.md" {
			continue
		}
		for _, route := range captures("`((?:GET|POST|DELETE) /[^`?]*)", text) {
			if !served(route) {
				t.Errorf("%s names %s, which is not served", filepath.Base(page), route)
			}
		}
	}
}
