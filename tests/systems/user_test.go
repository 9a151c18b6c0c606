//go:build systems

// Package systems_test does a user's jobs with the built command and the installed Chrome, on whichever system it runs.
// It uses no shell and no engine, so that it runs on Windows and macOS as it does on Linux.
package systems_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const (
	gatewayPort = 21000
	patience    = 3 * time.Minute
)

func TestMain(m *testing.M) {
	// The tests use this program as a password manager, which prints the file that it is given.
	if len(os.Args) == 3 && os.Args[1] == "print" {
		_, _ = os.Stdout.Write(must(os.ReadFile(os.Args[2])))
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A user has a state directory of their own, whose name has a space and is not ASCII. One runs at a time.
type user struct {
	t    *testing.T
	home string
	// dir is where commands run.
	dir string
	env []string
}

func newUser(t *testing.T, settings string) *user {
	if os.Getenv("SANDBOX_BROWSER_TEST_BINARY") == "" {
		t.Fatal("SANDBOX_BROWSER_TEST_BINARY must name the built command: run `make test-windows`, or see .github/workflows/ci.yml")
	}
	top := must(os.MkdirTemp("", "systems-"))
	u := &user{t: t, home: filepath.Join(top, "Zoë Example"), dir: top}
	u.env = append(os.Environ(), "OPENCLAW_HOME="+u.home, fmt.Sprint("OPENCLAW_GATEWAY_PORT=", gatewayPort),
		"OPENCLAW_BROWSER_HEADLESS=1", "SANDBOX_BROWSER_CRLSET_URL=off")
	u.write(".openclaw/openclaw.json", `{browser: {noSandbox: `+fmt.Sprint(os.Geteuid() == 0)+`}}`)
	u.configure(settings)
	t.Cleanup(func() {
		if u.dir = top; t.Failed() {
			logs, _ := u.try("service", "logs", "--lines", "30")
			t.Log(logs)
		}
		_, _ = u.try("stop") // There may be nothing to stop.
		_, _ = u.try("service", "stop")
		eventually(t, "no process holds the user's files", func() bool { return os.RemoveAll(top) == nil })
	})
	return u
}

// configure writes the settings, which are the keys of a JSON5 object. HOME/ in them is this user's directory.
func (u *user) configure(keys string) {
	if !strings.Contains(keys, "service:") {
		keys = `service: {files: {dir: "HOME/files"}}, ` + keys
	}
	u.write(".openclaw/sandbox-browser.json5", "{"+strings.ReplaceAll(keys, "HOME/", filepath.ToSlash(u.home)+"/")+"}")
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) write(name, content string) (path string) {
	u.t.Helper()
	path = u.path(name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // The write reports it.
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return path
}

// asPowerShellWrites encodes text as Windows PowerShell's > does: UTF-16 with a byte order mark, and CRLF.
func asPowerShellWrites(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text + "\r\n")) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func (u *user) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, os.Getenv("SANDBOX_BROWSER_TEST_BINARY"), args...)
	command.Dir, command.Env, command.WaitDelay = u.dir, u.env, 10*time.Second
	return command
}

func (u *user) try(args ...string) (string, error) { return u.tryWithInput("", args...) }

func (u *user) tryWithInput(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := u.command(ctx, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("sandbox-browser %s: %w: %s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	printed, err := u.try(args...)
	if err != nil {
		u.t.Fatal(err)
	}
	return printed
}

func (u *user) fail(want string, args ...string) {
	u.t.Helper()
	if printed, err := u.try(args...); err == nil || !strings.Contains(err.Error(), want) {
		u.t.Fatalf("%s: want a failure with %q, got %v\n%s", args, want, err, printed)
	}
}

// field returns the first value that a key has in a command's JSON, at any depth.
func (u *user) field(key string, args ...string) string {
	u.t.Helper()
	value := u.find(`"`+key+`": ?("(?:[^"\\]|\\.)*"|\w+)`, u.run(append([]string{"--json"}, args...)...))
	_ = json.Unmarshal([]byte(value), &value) // What is no string stays as it is.
	return value
}

func (u *user) find(pattern, text string) string {
	u.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		u.t.Fatalf("want %s in:\n%s", pattern, text)
	}
	return match[len(match)-1]
}

// ref finds a control of the current page by its name.
func (u *user) ref(name string) string {
	u.t.Helper()
	return u.find(`"`+name+`".*?\[ref=(\w+)`, u.run("snapshot"))
}

// as returns this user with a variable changed.
func (u *user) as(t *testing.T, env ...string) *user {
	return &user{t: t, home: u.home, dir: u.dir, env: append(u.env[:len(u.env):len(u.env)], env...)}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
