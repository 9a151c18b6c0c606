//go:build integration

package logins_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const operatorSecret = "the-operators-own-secret"

// owner runs the command as the operator, and as a model with a token. It keeps all that was printed.
type owner struct {
	*testbed.User
	token, tokenID string

	mu      sync.Mutex
	printed []string
}

// newOwner takes more keys of the browser section, and more sections. At the end of the test it searches for the canary.
func newOwner(t *testing.T, browser, more string) *owner {
	o := &owner{User: testbed.NewUser(t, fmt.Sprintf(`{gateway: {auth: {token: %q}}, %s
		browser: {headless: true, noSandbox: %t, extraArgs: ["--disable-gpu"], %s}}`, operatorSecret, more, os.Geteuid() == 0, browser))}
	t.Cleanup(func() { o.searchFor(t, canary) })
	return o
}

const loopback = `ssrfPolicy: {allowedHostnames: ["127.0.0.1", "localhost"]}`

func (o *owner) makeToken(args ...string) {
	var made struct{ Token, ID string }
	o.JSON(&made, append(args, "token", "create")...)
	o.token, o.tokenID = made.Token, made.ID
}

// try runs a command with some input, and returns all that it printed.
func (o *owner) try(t *testing.T, input string, args ...string) (string, error) {
	cmd := o.Command(t.Context(), args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.printed = append(o.printed, string(out))
	return string(out), err
}

func (o *owner) expect(t *testing.T, succeeds bool, input string, args []string) string {
	t.Helper()
	out, err := o.try(t, input, args...)
	if (err == nil) != succeeds {
		t.Fatalf("%q gave %v:\n%s", slices.DeleteFunc(args, func(arg string) bool { return arg == o.token }), err, out)
	}
	return out
}

// add stores a login that the token may use. values are the lines after the user name.
func (o *owner) add(t *testing.T, name, values string, args ...string) string {
	t.Helper()
	return o.expect(t, true, user+"\n"+values+"\n", append([]string{"login", "add", name, "--allow", "token:" + o.tokenID}, args...))
}

func (o *owner) asAgent(args []string) []string {
	return append([]string{"--token", o.token, "--fenced"}, args...)
}

func (o *owner) agent(t *testing.T, args ...string) string {
	t.Helper()
	return o.expect(t, true, "", o.asAgent(args))
}

func (o *owner) agentFails(t *testing.T, want string, args ...string) string {
	t.Helper()
	out := o.expect(t, false, "", o.asAgent(args))
	wantText(t, out, want)
	return out
}

// pry reads the tab in every way that may show a secret. Any of them may be refused.
func (o *owner) pry(t *testing.T) string {
	var all string
	for _, line := range []string{"snapshot --urls", "text", "console", "errors", "requests", "tabs", "cookies", "storage local get"} {
		out, _ := o.try(t, "", o.asAgent(strings.Fields(line))...)
		all += out
	}
	return all
}

func (o *owner) ref(t *testing.T, name string) string {
	t.Helper()
	snapshot := o.agent(t, "snapshot")
	found := regexp.MustCompile(`"` + name + `".*?\[ref=(\w+)\]`).FindStringSubmatch(snapshot)
	if found == nil {
		t.Fatalf("no %q in:\n%s", name, snapshot)
	}
	return found[1]
}

func (o *owner) get(path, credential string) (status int, body string) {
	request := must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", o.Port+2, path), nil))
	request.Header.Set("Authorization", "Bearer "+credential)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (o *owner) vaultPath(name string) string {
	return filepath.Join(o.Home, ".openclaw/sandbox-browser/logins", name)
}

// formsOf has a secret plain, percent-encoded, escaped for JSON and HTML, in UTF-16, and in base64 at each offset.
func formsOf(secret string) []string {
	quoted := string(must(json.Marshal(secret)))
	tail := secret[len(secret)*2/3:] // No encoder changes this part of the canary.
	forms := []string{secret, tail, url.QueryEscape(secret), quoted[1 : len(quoted)-1], html.EscapeString(secret), strings.Join(strings.Split(tail, ""), "\x00")}
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte("xx"[:offset] + secret))
		forms = append(forms, encoded[4:len(encoded)-4])
	}
	return forms
}

func holds(text, secret string) bool {
	return slices.ContainsFunc(formsOf(secret), func(form string) bool { return strings.Contains(text, form) })
}

// searchFor looks in every reply, metric and argument, and in every file but the one that keeps the secret.
func (o *owner) searchFor(t *testing.T, secret string) {
	_, metrics := o.get("/metrics", operatorSecret)
	places := map[string]string{"the metrics": metrics}
	for i, out := range o.printed {
		places[fmt.Sprintf("reply %d (%.2000s)", i, out)] = out
	}
	_, _ = o.Try("--target", "host", "stop") // It then writes its profile.
	paths := must(filepath.Glob("/proc/[0-9]*/cmdline"))
	_ = filepath.WalkDir(o.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Dir(path) != o.vaultPath("secrets") {
			paths = append(paths, path)
		}
		return nil
	})
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		places[path] = string(content)
	}
	for place, text := range places {
		if holds(text, secret) {
			t.Errorf("the secret is in %s", place)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantNoText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (s *site) wantTries(t *testing.T, want ...string) {
	t.Helper()
	if got := s.takeTries(); !slices.Equal(got, want) {
		t.Errorf("the site was given %q, want %q", got, want)
	}
}
