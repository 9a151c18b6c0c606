package node

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/guesses"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// These tests are of the link alone, and of faults that a real node does not have. tests/node has real processes.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

type scriptedMachine struct {
	settings *config.Settings
	do       func(context.Context, action.Request, *files.Folder) (action.Reply, error)
}

func (m scriptedMachine) Settings() (*config.Settings, error) { return m.settings, nil }
func (scriptedMachine) Viewer(string) (http.Handler, error)   { return http.NotFoundHandler(), nil }
func (scriptedMachine) Profiles(*config.Settings) []string    { return []string{"openclaw", "work"} }

func (m scriptedMachine) Do(ctx context.Context, _ action.Caller, request action.Request, folder *files.Folder) (action.Result, error) {
	reply, err := m.do(ctx, request, folder)
	return action.Result{Route: action.Route{Profile: request.Profile}, Reply: reply}, err
}

type rig struct {
	*Gateway
	t        testing.TB
	settings *config.Settings
}

func scratchSettings(t testing.TB) *config.Settings {
	settings := config.Default()
	settings.StateDir, settings.Service.Files = t.TempDir(), config.Files{Dir: t.TempDir(), MaxSize: 8 << 20}
	return settings
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, settings: scratchSettings(t)}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.ServeHTTP(w, req) }))
	web.Config.ErrorLog = slog.NewLogLogger(quiet.Handler(), slog.LevelDebug)
	web.StartTLS()
	var err error
	r.Gateway, err = NewGateway(GatewayOptions{DataDir: r.settings.DataDir(), PublicURL: web.URL, CertificatePin: digest(string(web.Certificate().Raw)), Log: quiet})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); web.Close() })
	return r
}

func (r *rig) call(request action.Request) *target.Call {
	caller := action.Caller{Session: "s", Operator: true}
	return &target.Call{Caller: caller, Request: request, Settings: r.settings, Files: files.For(r.settings.Service.Files, caller), Route: action.Route{Node: "laptop"}}
}

func (r *rig) do(params action.Params) (action.Reply, error) {
	return r.Do(r.t.Context(), r.call(action.Request{Params: params}))
}

func (r *rig) code(name string) joinCode {
	reply, err := r.do(action.InviteNode{Name: name})
	if err != nil {
		r.t.Fatal(err)
	}
	code, err := parseCode(reply.(*action.InviteReply).Code)
	if err != nil {
		r.t.Fatal(err)
	}
	return code
}

// attach joins a node that answers with handler.
func (r *rig) attach(name string, handler http.Handler) *socketConn {
	self, err := join(r.t.Context(), r.code(name))
	if err != nil {
		r.t.Fatal(err)
	}
	conn, err := self.dial(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { serveLink(conn, handler, quiet) })
	r.t.Cleanup(serving.Wait)
	testbed.Eventually(r.t, name+" is online", func() bool { return r.online(name) != nil })
	return conn
}

func wantError(t *testing.T, err error, code action.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func TestACodeWorksOnceAndExpires(t *testing.T) {
	r := newRig(t)
	code, late := r.code("laptop"), r.code("late")
	self, err := join(t.Context(), code)
	if err != nil || self.Name != "laptop" {
		t.Fatalf("got %q, %v", self.Name, err)
	}
	invite := r.roster.file.Invites["late"]
	invite.ExpiresAt = time.Now().Add(-time.Second)
	r.roster.file.Invites["late"] = invite
	for _, spent := range []joinCode{code, late} {
		if _, err := join(t.Context(), spent); err == nil || !strings.Contains(err.Error(), "used or has expired") {
			t.Errorf("got %v", err)
		}
	}
	if stored, _ := os.ReadFile(r.roster.path); strings.Contains(string(stored), self.Credential) || !strings.Contains(string(stored), "laptop") {
		t.Errorf("the roster holds:\n%s", stored)
	}
}

func TestANodeCannotTakeAnothersName(t *testing.T) {
	r := newRig(t)
	r.attach("laptop", server{machine: scriptedMachine{settings: scratchSettings(t)}}.handler())
	_, err := r.do(action.InviteNode{Name: "laptop"})
	wantError(t, err, action.Conflict, "nodes revoke laptop")
	other, err := join(t.Context(), r.code("other"))
	if err != nil {
		t.Fatal(err)
	}
	other.Name = "laptop"
	if _, err := other.dial(t.Context()); !errors.Is(err, errRevoked) || r.online("laptop") == nil {
		t.Errorf("got %v", err)
	}
}

func TestFailedJoinsAreRateLimited(t *testing.T) {
	code := newRig(t).code("laptop")
	code.secret = "wrong"
	for try := range guesses.Max + 1 {
		_, err := join(t.Context(), code)
		if limited := strings.Contains(fmt.Sprint(err), "too many"); limited != (try == guesses.Max) {
			t.Fatalf("try %d: %v", try, err)
		}
	}
}

func TestTheLinkNeedsTLSOffLoopbackAndThePinnedCertificate(t *testing.T) {
	r := newRig(t)
	_, err := r.do(action.InviteNode{Name: "a", URL: "http://gateway.test:18792"})
	wantError(t, err, action.InvalidRequest, "needs https")
	if _, err := parseCode(joinCode{url: "http://gateway.test", secret: "s"}.String()); err == nil {
		t.Error("a node would join in the clear")
	}
	code := r.code("laptop")
	if whole := code.String(); !strings.Contains(fmt.Sprint(second(parseCode(whole[:len(whole)-4]))), "not a whole join code") {
		t.Error("a code that was cut short was taken")
	}
	code.pin = digest("another certificate")
	if _, err := join(t.Context(), code); err == nil || !strings.Contains(err.Error(), "pins") {
		t.Errorf("got %v", err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestTheNodeEnforcesItsOwnRules(t *testing.T) {
	r, settings := newRig(t), scratchSettings(t)
	settings.NodeHost.BrowserProxy.AllowProfiles = []string{"work"}
	r.attach("laptop", server{machine: scriptedMachine{settings, func(_ context.Context, request action.Request, _ *files.Folder) (action.Reply, error) {
		if request.Spec().Name != "profiles" && request.Profile != "work" || request.Spec().OperatorOnly {
			t.Errorf("the node ran %+v", request)
		}
		return &action.ProfilesReply{Profiles: []action.ProfileInfo{{Name: "openclaw"}, {Name: "work"}}}, nil
	}}}.handler())
	// The gateway's routing is left out, as if it were faulty.
	for _, request := range []action.Request{
		{Params: action.Tabs{}}, {Profile: "user", Params: action.Tabs{}}, {Profile: "Work", Params: action.Tabs{}},
		{Profile: "work", Params: action.ResetProfile{}}, {Profile: "work", Params: action.DeleteProfile{Name: "work"}}, {Profile: "user", Params: action.View{}},
	} {
		wantError(t, second(r.Do(t.Context(), r.call(request))), action.Forbidden, "")
	}
	reply, err := r.do(action.Profiles{})
	if err != nil || len(reply.(*action.ProfilesReply).Profiles) != 1 || fmt.Sprint(r.List()[0].Profiles) != "[work]" {
		t.Errorf("got %+v, %v, and the offer %v", reply, err, r.List())
	}
}

func TestCancellationAndLossReachTheOtherEnd(t *testing.T) {
	r := newRig(t)
	began, ended := make(chan struct{}), make(chan struct{})
	conn := r.attach("laptop", server{machine: scriptedMachine{scratchSettings(t), func(ctx context.Context, _ action.Request, _ *files.Folder) (action.Reply, error) {
		began <- struct{}{}
		<-ctx.Done()
		ended <- struct{}{}
		return nil, ctx.Err()
	}}}.handler())
	click := action.Click{Ref: "e1"}

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-began; cancel() }()
	wantError(t, second(r.Do(ctx, r.call(action.Request{Params: click}))), action.Canceled, "may have run")
	<-ended

	go func() { <-began; conn.Close() }()
	wantError(t, second(r.do(click)), action.Interrupted, "may have run")
	<-ended
	testbed.Eventually(t, "the node is offline", func() bool { return r.online("laptop") == nil })
	wantError(t, second(r.do(click)), action.Unavailable, "nothing was done")
}

// faultyNode answers every call with a head, and then with files of these names.
func faultyNode(t testing.TB, head string, size int64, names ...string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(offerPath, server{machine: scriptedMachine{settings: scratchSettings(t)}}.handler())
	mux.HandleFunc(callPath, func(w http.ResponseWriter, _ *http.Request) {
		archive := tar.NewWriter(w)
		_ = writeEntry(archive, "head", int64(len(head)), strings.NewReader(head))
		for _, name := range names {
			_ = writeEntry(archive, name, size, strings.NewReader("abc"))
		}
	})
	return mux
}

func TestAFaultyNodeIsContained(t *testing.T) {
	for name, test := range map[string]struct {
		node http.Handler
		code action.Code
		want string
	}{
		"a path of ours":    {faultyNode(t, `{"result":{"downloads":[{"path":"/etc/hostname"}]}}`, 0), action.Interrupted, "does not carry"},
		"a file too large":  {faultyNode(t, `{"result":{"downloads":[{"path":"0"}]}}`, 1<<32, "a"), action.TooLarge, "maxSize"},
		"half a file":       {faultyNode(t, `{"result":{"downloads":[{"path":"0"}]}}`, 9, "a"), action.Interrupted, "the action ran"},
		"one of two files":  {faultyNode(t, `{"result":{"downloads":[{"path":"0"},{"path":"1"}]}}`, 3, "a"), action.Interrupted, "the action ran"},
		"a huge answer":     {faultyNode(t, strings.Repeat(" ", baseAnswerBytes+1), 0), action.Interrupted, "the limit is"},
		"a million structs": {faultyNode(t, `{"result":{"newTabs":[`+strings.Repeat("{},", 1e6)+`{}]}}`, 0), action.Interrupted, "list items"},
		"nonsense":          {faultyNode(t, `{"result":[]}`, 0), action.Interrupted, "invalid message"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.attach("laptop", test.node)
			wantError(t, second(r.do(action.Click{Ref: "e1"})), test.code, test.want)
			if left, _ := filepath.Glob(filepath.Join(r.settings.Service.Files.Dir, "*", "*")); left != nil {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestANodeChoosesNeitherWhereAFileGoesNorItsHash(t *testing.T) {
	r := newRig(t)
	r.attach("laptop", faultyNode(t, `{"result":{"downloads":[{"path":"0","suggestedFilename":"../../x.sh","sha256":"00"}]}}`, 3, "../../y"))
	reply, err := r.do(action.Click{Ref: "e1"})
	if err != nil {
		t.Fatal(err)
	}
	if got := reply.(*action.PageReply).Downloads[0]; got.Path != filepath.Join(r.settings.Service.Files.Dir, "downloads", "x.sh") || !strings.HasPrefix(got.SHA256, "ba7816bf") {
		t.Errorf("got %+v", got)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"result":{"download":{"path":"0"},"downloads":[{"path":"0"},{"path":"1","suggestedFilename":"\\"}]}}`, "a")
	base := f.TempDir()
	folder := files.For(config.Files{Dir: base, MaxSize: 10}, action.Caller{})
	f.Fuzz(func(t *testing.T, head, name string) {
		reader, writer := io.Pipe()
		defer reader.Close()
		go func() {
			archive := tar.NewWriter(writer)
			writer.CloseWithError(errors.Join(
				writeEntry(archive, "head", int64(len(head)), strings.NewReader(head)),
				writeEntry(archive, name, 1, strings.NewReader("a")), writeEntry(archive, name, 1, strings.NewReader("b"))))
		}()
		archive := tar.NewReader(reader)
		var answer answerHead
		if readHead(archive, baseAnswerBytes, &answer) != nil {
			return
		}
		result, err := action.Lookup("download").DecodeResult(answer.Result)
		if err != nil || receiveFiles(archive, result, answer.Hidden, folder, "") != nil {
			return
		}
		for _, path := range result.Files() {
			if !strings.HasPrefix(filepath.Clean(*path), base+"/downloads/") {
				t.Fatalf("the result names %q", *path)
			}
			_ = os.Remove(*path)
		}
	})
}
