// Package release_test holds each release to what earlier ones promised: their surface, and what they stored.
package release_test

import (
	"encoding/json"
	"flag"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var update = flag.Bool("update", false, "add what is new to testdata/surface.txt")

func TestTheSurfaceOnlyGrows(t *testing.T) {
	const path = "testdata/surface.txt"
	user := testbed.NewUser(t, `{gateway: {auth: {token: "`+operatorSecret+`"}}, `+sandboxSettings(false)+`}`)
	now := slices.Concat(goAPI(t), actions(t), commands(user, nil), setupFlags(t), routes(t, user), variables(t, user))
	content, err := os.ReadFile(path)
	must(t, err)
	recorded := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })

	for _, line := range without(recorded, now) {
		t.Errorf("a release promised this, and it has gone or changed: %s", line)
	}
	added := without(now, recorded)
	if *update {
		all := slices.Sorted(slices.Values(append(recorded, added...)))
		must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("if these are to be kept for good, run make test ARGS='./tests/release -run Surface -update':\n%s", strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	left := map[string]bool{}
	for _, line := range lines {
		left[line] = true
	}
	for _, line := range others {
		delete(left, line)
	}
	return slices.Sorted(maps.Keys(left))
}

// actions lists what the Go types do not show of each action.
func actions(t *testing.T) (lines []string) {
	for _, spec := range action.Specs() {
		about := "action " + spec.Name
		for face, name := range map[string]string{"tool": spec.Tool, "kind": spec.Kind, "route": spec.HTTP} {
			if name != "" {
				lines = append(lines, about+" "+face+" "+name)
			}
		}
		for _, field := range action.FieldsOf(spec.Params) {
			if !field.Required {
				lines = append(lines, about+" may lack "+field.Name)
			}
			for _, value := range field.Enum {
				lines = append(lines, about+" takes "+field.Name+"="+value)
			}
		}
	}
	var schema struct{ Properties map[string]json.RawMessage }
	must(t, json.Unmarshal(action.Definition().InputSchema, &schema))
	for name := range schema.Properties {
		lines = append(lines, "tool field "+name)
	}
	return lines
}

// commands walks the command line as a shell's completion does.
func commands(user *testbed.User, words []string) (lines []string) {
	complete := func(words ...string) []string {
		return strings.Fields(user.Run(append([]string{"__complete"}, words...)...))
	}
	flags := complete(append(words, "--")...)
	if len(words) > 0 {
		flags = without(flags, complete("--"))
	}
	name := strings.Join(append([]string{"command sandbox-browser"}, words...), " ")
	lines = append(lines, name)
	for _, flag := range flags {
		lines = append(lines, name+" "+flag)
	}
	for _, word := range complete(append(words, "")...) {
		lines = append(lines, commands(user, append(slices.Clip(words), word))...)
	}
	return lines
}

func setupFlags(t *testing.T) []string {
	help, err := exec.Command(testbed.Binary(t, "sandbox-browser-setup"), "--help").Output()
	must(t, err)
	return each("command sandbox-browser-setup ", `(?m)^\s+(--[\w-]+)`, string(help))
}

// routes lists those that are no action's, if the service has them, and the metrics of a service that has been used.
func routes(t *testing.T, user *testbed.User) (lines []string) {
	user.Run("--target", "sandbox", "start")
	user.Fail("blocked", "--json", "--target", "sandbox", "open", "http://localhost:8080")
	user.Run("--target", "sandbox", "open", "about:blank")
	user.Fail("blocked", "--json", "--target", "sandbox", "evaluate", "--fn", "() => { location = 'http://localhost:8080' }")
	for _, route := range []string{
		"POST /act", "POST /actions/tabs", "GET /tool", "POST /tool", "GET /files", "POST /files", "GET /openapi.json", "POST /mcp",
		"GET /tokens", "POST /tokens", "POST /tokens/revoke", "GET /healthz", "GET /readyz", "GET /metrics",
	} {
		if status, _ := call(t, user, operatorSecret, route); status != http.StatusNotFound {
			lines = append(lines, "route "+route)
		}
	}
	var metrics string
	for _, used := range []string{`sandboxes\{state="running"\}`, "sandbox_start_seconds_count", `refusals_total\{.*\}`} {
		testbed.Eventually(t, used+" is above zero", func() bool {
			_, metrics = call(t, user, operatorSecret, "GET /metrics")
			return regexp.MustCompile(`(?m)^sandbox_browser_` + used + ` [1-9]`).MatchString(metrics)
		})
	}
	return append(lines, each("metric ", `(?m)^# TYPE (sandbox_browser_.*)`, metrics)...)
}

// variables lists those that the source or the help names.
func variables(t *testing.T, user *testbed.User) []string {
	const name = `((?:OPENCLAW|SANDBOX_BROWSER)_[A-Z_]*[A-Z])`
	grep := exec.Command("grep", "-rhoE", "--include=*.go", "--exclude=*_test.go", `"(OPENCLAW|SANDBOX_BROWSER)_[A-Z_]+"`,
		filepath.Join(testbed.Root(t), "controller"), filepath.Join(testbed.Root(t), "internal"))
	literals, err := grep.Output()
	must(t, err)
	return slices.DeleteFunc(each("variable ", name, string(literals)+user.Run("--help")), func(line string) bool {
		return strings.Contains(line, "_TEST_")
	})
}

// each makes a line of every match's first group.
func each(prefix, pattern, text string) (lines []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		lines = append(lines, prefix+match[1])
	}
	return lines
}

const operatorSecret = "for-tests-only-0123456789abcdef"

func call(t *testing.T, user *testbed.User, credential, route string) (status int, body string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:"+strconv.Itoa(user.Port+2)+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+credential)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
