//go:build openclaw

package openclaw

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// patience ends a broken test. OpenClaw is slow to start on a busy machine.
const patience = 4 * time.Minute

func eventually(holds func() bool) bool {
	for limit := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(limit) {
			return false
		}
	}
	return true
}

// household is someone who runs a released OpenClaw, with stand-ins for the model and the chat.
type household struct {
	*testbed.User
	chat    *chat
	prompts chan *prompt
	gateway *exec.Cmd
}

func newHousehold(t *testing.T, settings func(model, chat string) string) *household {
	programs := filepath.Join(os.Getenv("OPENCLAW"), "node_modules", ".bin")
	if _, err := os.Stat(filepath.Join(programs, "openclaw")); err != nil {
		t.Fatal("this test needs OpenClaw installed under $OPENCLAW: run it with `make test-openclaw`")
	}
	model, prompts := startModel(t)
	h := &household{chat: startChat(t), prompts: prompts}
	h.User = testbed.NewUser(t, settings(model, h.chat.url))
	h.Port++ // The range's first port is held as the claim on it.
	h.Env = append(h.Env, fmt.Sprint("OPENCLAW_GATEWAY_PORT=", h.Port), "PATH="+programs+":"+os.Getenv("PATH"), "OPENCLAW_DISABLE_BONJOUR=1",
		"NODE_COMPILE_CACHE="+filepath.Join(os.Getenv("OPENCLAW"), "compiled"),
		"NODE_OPTIONS=--require="+filepath.Join(testbed.Root(t), "tests/openclaw/not-a-container.cjs"))
	t.Cleanup(func() {
		if h.stopGateway(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(h.Home, "gateway.log"))
			t.Logf("the gateway's log ends:\n%s", log[max(0, len(log)-12_000):])
		}
	})
	return h
}

func (h *household) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(os.Getenv("OPENCLAW"), "node_modules/.bin/openclaw"), args...)
	command.Dir, command.Env, command.WaitDelay = h.Home, h.Env, time.Second
	return command
}

// output returns what a command printed, and if it failed an error that holds all of that.
func output(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w: %s%s", strings.Join(command.Args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func must(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	out, err := output(command)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (h *household) openclaw(t *testing.T, args ...string) string {
	t.Helper()
	return must(t, h.command(t.Context(), args...))
}

// ours runs sandbox-browser, with no limit on its time.
func (h *household) ours(t *testing.T, args ...string) string {
	t.Helper()
	return must(t, h.Command(t.Context(), args...))
}

func answers(port int, path string) bool {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(fmt.Sprint("http://127.0.0.1:", port, path))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (h *household) serviceRuns() bool { return answers(h.Port+2, "/healthz") }

func (h *household) startGateway(t *testing.T) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(h.Home, "gateway.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	h.gateway = h.command(context.Background(), "gateway", "run")
	h.gateway.Stdout, h.gateway.Stderr, h.gateway.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := h.gateway.Start(); err != nil {
		t.Fatal(err)
	}
	if !eventually(func() bool { return answers(h.Port, "/readyz") }) {
		t.Fatal("the gateway did not come up")
	}
}

func (h *household) stopGateway() {
	if h.gateway == nil {
		return
	}
	group := -h.gateway.Process.Pid
	_ = h.gateway.Process.Signal(syscall.SIGTERM)
	insist := time.AfterFunc(time.Minute, func() { _ = syscall.Kill(group, syscall.SIGKILL) })
	_ = h.gateway.Wait()
	eventually(func() bool { return syscall.Kill(group, 0) != nil })
	insist.Stop()
	h.gateway = nil
}

// turn is one of the agent's, in which the test plays the model.
type turn struct {
	t      *testing.T
	h      *household
	prompt *prompt
	// posts is how many messages the bot had sent before.
	posts int
	call  string
}

// begin has a person write in a chat, and returns once the model has been asked.
func (h *household) begin(t *testing.T, from, in int) *turn {
	t.Helper()
	return h.beginWith(t, func() { h.chat.say(from, in, "Please use the browser.") })
}

func (h *household) beginWith(t *testing.T, write func()) *turn {
	t.Helper()
	u := &turn{t: t, h: h, posts: len(h.chat.since(0))}
	t.Cleanup(func() {
		if u.prompt != nil {
			u.reply("Giving up.")
		}
	})
	write()
	u.awaitPrompt()
	return u
}

func (u *turn) awaitPrompt() {
	u.t.Helper()
	select {
	case u.prompt = <-u.h.prompts:
	case <-time.After(patience):
		u.t.Fatalf("the model was not asked; the chat got %+v", u.h.chat.since(u.posts))
	}
}

// start has the model call the tool. The arguments are a format for JSON.
func (u *turn) start(arguments string, values ...any) {
	u.call = "call" + rand.Text()[:12]
	u.prompt.answer <- object{"tool_calls": []object{{"index": 0, "id": u.call, "type": "function", "function": object{"name": "browser", "arguments": fmt.Sprintf(arguments, values...)}}}}
	u.prompt = nil
}

// result is what the model is given for the call that it started.
func (u *turn) result() string {
	u.t.Helper()
	u.awaitPrompt()
	text, _ := u.prompt.resultOf(u.call)
	return text
}

// do makes a call, and expects its result to hold want.
func (u *turn) do(want, arguments string, values ...any) string {
	u.t.Helper()
	u.start(arguments, values...)
	text := u.result()
	if !strings.Contains(text, want) {
		u.t.Fatalf("%s: want %q in:\n%.3000s", fmt.Sprintf(arguments, values...), want, text)
	}
	return text
}

func (u *turn) reply(text string) {
	u.prompt.answer <- object{"content": text}
	u.prompt = nil
}

// end has the model reply, and waits until that is in the chat.
func (u *turn) end(more string) {
	u.t.Helper()
	mark := "Finished " + rand.Text()[:8]
	u.reply(mark + "\n" + more)
	u.await("the reply", func(p posted) bool { return strings.Contains(p.text, mark) })
}

func (u *turn) await(what string, matches func(posted) bool) posted {
	u.t.Helper()
	return u.h.chat.await(u.t, u.posts, what, matches)
}
