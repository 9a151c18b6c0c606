//go:build integration

package faces

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// both returns what a command that must succeed prints on standard output, and on standard error.
func both(t *testing.T, u *testbed.User, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, remarks strings.Builder
	command := u.Command(t.Context(), args...)
	command.Stdout, command.Stderr = &out, &remarks
	if err := command.Run(); err != nil {
		t.Fatalf("%q: %v: %s", args, err, &remarks)
	}
	return out.String(), remarks.String()
}

func TestTokenCreateSaysWhatTheTokenReaches(t *testing.T) {
	const host, noHost = "every browser profile of the host", "no browser of the host"
	u := testbed.NewUser(t, `{}`)
	for _, tt := range []struct {
		agents, flags string
		says          []string
	}{
		{``, "", []string{host, `tabs and files of session "main"`}},
		{``, "--session a --sandboxed", []string{`"session:main/a"`, "no other session shares", noHost}},
		{``, "--session a --sandboxed --agent main", []string{`"agent:main"`, "other sessions of that agent share"}},
		{`defaults: {sandbox: {mode: "all", browser: {enabled: true}}}`, "--session agent:scout:a", []string{`"session:scout/agent:scout:a"`, noHost}},
		{`defaults: {sandbox: {mode: "non-main"}}`, "", []string{host}},
		{`defaults: {sandbox: {mode: "all"}}`, "", []string{"It reaches no browser:"}},
		{`defaults: {sandbox: {browser: {allowHostControl: true}}}`, "--sandboxed", []string{`"session:main/main"`, host}},
		{`defaults: {sandbox: {scope: "agent"}}`, "--session a --sandboxed", []string{`"agent:main"`}},
		{`defaults: {sandbox: {scope: "agent"}}, entries: {main: {sandbox: {mode: "off"}}}`, "--session a --sandboxed", []string{`"agent:main"`}},
		{`list: [{id: "Main", sandbox: {scope: "agent"}}]`, "--session a --sandboxed", []string{`"agent:main"`}},
		{`entries: {other: {sandbox: {scope: "agent"}}}`, "--session a --sandboxed", []string{`"session:main/a"`}},
		{`defaults: {sandbox: {scope: "shared"}}`, "--session a --sandboxed", []string{`"shared"`, "other agents share"}},
	} {
		u.WriteSettings("{agents: {" + tt.agents + "}}")
		token, said := both(t, u, strings.Fields("token create "+tt.flags)...)
		controlAPI(t, u, strings.TrimSpace(token)).expect(200, "GET /tool", "")
		for _, want := range tt.says {
			if !strings.Contains(said, want) {
				t.Errorf("with {%s} and %q, want %q in:\n%s", tt.agents, tt.flags, want, said)
			}
		}
	}
}

func TestEachSessionsTokensHaveASandboxOfTheirOwn(t *testing.T) {
	bed := dockerbed.New(t)
	u := testbed.NewUser(t, fmt.Sprintf(`{agents: {defaults: {sandbox: {browser: {image: %q, network: %q, headless: true, autoStartTimeoutMs: 90000}}}}}`, bed.Image, bed.Network))
	holder := func(flags string) []string {
		return []string{"--token", strings.TrimSpace(u.Run(strings.Fields("token create --sandboxed " + flags)...))}
	}
	signIn := func(who []string, name string) {
		u.Run(append(who, "cookies", "set", "login", name, "--url", "http://site.test/")...)
	}
	expect := func(who []string, want string) {
		t.Helper()
		var reply action.CookiesReply
		if u.JSON(&reply, append(who, "cookies")...); len(reply.Cookies) != 1 || reply.Cookies[0].Value != want {
			t.Errorf("want the login of %s, got %+v", want, reply.Cookies)
		}
	}
	operator := []string{"--target", "sandbox"}
	signIn(operator, "agent")
	first, second := holder("--session first"), holder("--session second")
	signIn(first, "first")
	signIn(second, "second")

	expect(first, "first")
	u.Run("service", "stop")
	expect(holder("--session first"), "first")
	expect(append(operator, "--session", "second"), "second")
	expect(holder("--session third --agent main"), "agent")
	expect(append(operator, "--session", "second", "--agent", "main"), "agent")
	expect(append(operator, "--session", "tokenless"), "agent")
	if cookies := controlAPI(t, u, strings.TrimSpace(readFile(t, dataDir(u), "secret"))).
		expect(200, "GET /cookies?session=second&sandboxed=true&client=editor", ""); !strings.Contains(cookies, `"agent"`) {
		t.Errorf("a client with the secret has lost its sandbox: %s", cookies)
	}
}

// smallDisk puts the user's data directory on a small tmpfs, which only the user's commands and the returned function see.
func smallDisk(t *testing.T, u *testbed.User) (shell func(script string)) {
	t.Helper()
	if err := os.MkdirAll(dataDir(u), 0o700); err != nil {
		t.Fatal(err)
	}
	holder := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=256k,nr_inodes=64 none "$0" && echo && exec cat`, dataDir(u))
	release, _ := holder.StdinPipe()
	mounted, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := mounted.Read(make([]byte, 1)); err != nil {
		t.Fatalf("no tmpfs could be mounted: %v", err)
	}
	u.Prefix = []string{"nsenter", fmt.Sprintf("--mount=/proc/%d/ns/mnt", holder.Process.Pid)}
	t.Cleanup(func() {
		_, _ = u.Try("service", "stop")
		release.Close()
		_ = holder.Wait()
	})
	return func(script string) {
		t.Helper()
		if output, err := exec.Command(u.Prefix[0], u.Prefix[1], "sh", "-c", `cd "$0" || exit; `+script, dataDir(u)).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, output)
		}
	}
}

func TestATokenEndsOnAFullDisk(t *testing.T) {
	u, replica := testbed.NewUser(t, settings(t, "")), testbed.NewUser(t, settings(t, ""))
	shell := smallDisk(t, u)
	type token struct{ ID, Token string }
	var own, foreign, last token
	u.JSON(&own, "token", "create")
	replica.JSON(&foreign, "token", "create")
	replica.JSON(&last, "token", "create")
	revoke := func(made token, wantWarning bool) {
		t.Helper()
		controlAPI(t, u, made.Token).expect(200, "GET /tool", "")
		if _, said := both(t, u, "token", "revoke", made.ID); strings.Contains(said, "will not outlast a restart") != wantWarning {
			t.Errorf("revoke said %q", said)
		}
		controlAPI(t, u, made.Token).expect(401, "GET /tool", "")
	}

	shell("mkdir filler; ! cat /dev/zero >filler/blocks")
	u.Fail("no space left", "token", "create")
	revoke(foreign, false)
	shell("i=0; while touch filler/$i; do i=$((i + 1)); done")
	revoke(own, false)
	revoke(last, true)
	u.WriteSettings(strings.Replace(settings(t, ""), "auth: {", `auth: {password: "added", `, 1))
	controlAPI(t, u, last.Token).expect(401, "GET /tool", "")

	shell("rm -r filler")
	u.Run("service", "stop")
	u.Run("token", "list")
	for _, made := range []token{own, foreign, last} {
		controlAPI(t, u, made.Token).expect(401, "GET /tool", "")
	}
}

func TestRevokingATokenEndsItsCalls(t *testing.T) {
	site := newLibrary(t)
	u := testbed.NewUser(t, settings(t, ""))
	var made struct{ ID, Token string }
	u.JSON(&made, "token", "create", "--session", "holder")
	holder := controlAPI(t, u, made.Token)
	holder.expect(200, "POST /tabs/open", fmt.Sprintf(`{"url": %q}`, site.URL))
	answered := make(chan string)
	go func() {
		_, reply, err := holder.try(t.Context(), "POST /act", `{"kind": "wait", "timeoutMs": 60000, "fn": "() => { window.told ??= fetch('/note?waiting'); return false }"}`)
		answered <- fmt.Sprint(reply, err)
	}()
	site.await(t, "/note?waiting")
	u.Run("token", "revoke", made.ID)
	if answer := <-answered; !strings.Contains(answer, `"reason":"canceled"`) {
		t.Errorf("the call ended with %s", answer)
	}
}

func TestRevokingATokenEndsItsViews(t *testing.T) {
	bed := dockerbed.New(t)
	u := testbed.NewUser(t, fmt.Sprintf(`{agents: {defaults: {sandbox: {browser: {image: %q, network: %q, autoStartTimeoutMs: 90000}}}}}`, bed.Image, bed.Network))
	var made struct{ ID, Token string }
	u.JSON(&made, "token", "create", "--session", "holder", "--sandboxed")
	openView := func(who ...string) (base, session string) {
		var view action.ViewReply
		u.JSON(&view, append(who, "view")...)
		base, ticket, _ := strings.Cut(view.Link, "/#")
		return base, decode[struct{ Session string }](t, api{t, base, ""}.expect(200, "POST /session", fmt.Sprintf(`{"ticket": %q}`, ticket))).Session
	}
	connect := func(base, session string) (*websocket.Conn, int) {
		screen, response, err := websocket.Dial(t.Context(), base+"/screen", &websocket.DialOptions{Subprotocols: []string{"viewer", "session." + session}})
		if response == nil {
			t.Fatal(err)
		}
		if screen != nil {
			t.Cleanup(func() { _ = screen.CloseNow() })
		}
		return screen, response.StatusCode
	}
	holders, holdersSession := openView("--token", made.Token)
	operators, operatorsSession := openView("--target", "sandbox", "--session", "holder")
	screen, status := connect(holders, holdersSession)
	if status != http.StatusSwitchingProtocols {
		t.Fatalf("the holder's screen gave %d", status)
	}
	hear := func(ctx context.Context) error {
		_, _, err := screen.Read(ctx)
		return cmp.Or(err, screen.Write(ctx, websocket.MessageText, []byte(`{"type": "pong"}`)))
	}
	screen.SetReadLimit(-1)
	if err := cmp.Or(screen.Write(t.Context(), websocket.MessageText, []byte(`{"type": "hello"}`)), hear(t.Context())); err != nil {
		t.Fatal(err)
	}

	u.Run("token", "revoke", made.ID)
	limit, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for hear(limit) == nil {
	}
	if limit.Err() != nil {
		t.Error("the holder's screen stayed open")
	}
	for _, base := range []string{holders, operators} {
		if _, status := connect(base, holdersSession); status != http.StatusGone {
			t.Errorf("the holder's session gave %d at %s", status, base)
		}
	}
	if _, status := connect(operators, operatorsSession); status != http.StatusSwitchingProtocols {
		t.Errorf("the operator's view of the same sandbox gave %d", status)
	}
}
