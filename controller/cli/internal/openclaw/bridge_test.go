package openclaw

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

func TestOnlyTheOwnerIsWrittenTo(t *testing.T) {
	owners := []string{"*", "7", "discord:8", "telegram:1"}
	for _, c := range []struct {
		name    string
		turn    turn
		to      string
		buttons bool
	}{
		{"their own chat", turn{Channel: "telegram", To: "telegram:1", Sender: "1", SenderIsOwner: true}, "telegram telegram:1", true},
		{"the owner in a group", turn{Channel: "telegram", To: "telegram:-1001", Sender: "1", SenderIsOwner: true}, "telegram 1", false},
		{"the owner in a channel", turn{Channel: "slack", To: "channel:C1", Sender: "U1", SenderIsOwner: true}, "slack user:U1", false},
		{"a stranger's own chat", turn{Channel: "telegram", To: "telegram:2", Sender: "2", Owners: owners}, "telegram 1", false},
		{"a stranger elsewhere", turn{Channel: "signal", To: "7", Sender: "7", Owners: owners}, "discord user:8", false},
		{"a scheduled turn", turn{Channel: "telegram", To: "-1001", SenderIsOwner: true, Owners: owners}, "telegram 1", false},
		{"no owner", turn{Channel: "telegram", To: "telegram:2", Sender: "2", Owners: owners[:2]}, "", false},
		{"a guest at the console", turn{Channel: consoleChannel}, "", false},
	} {
		var to string
		if m := c.turn.toOwner(""); m != nil {
			to = m.Channel + " " + m.To
		}
		if to != c.to || c.turn.ownerIsAlone() != c.buttons {
			t.Errorf("%s: goes to %q, with buttons %t", c.name, to, c.turn.ownerIsAlone())
		}
		for _, request := range []action.Request{{Params: action.Handoff{}}, {Params: action.View{}}} {
			if err := refuseLinkForNobody(c.turn, request); (err != nil) != (to == "") {
				t.Errorf("%s: %v", c.name, err)
			}
		}
		for _, reply := range []action.Reply{&action.ViewReply{Link: "http://secret"}, &action.HandoffReply{Control: action.ControlPerson, Link: "http://secret"}} {
			result := action.Result{Reply: reply}
			m := divertLink(c.turn, action.Request{Params: action.Handoff{}}, &result)
			if strings.Contains(result.Text(), "secret") || to != "" && !strings.Contains(m.Text, "http://secret") {
				t.Errorf("%s: the model gets %q, and the owner %v", c.name, result.Text(), m)
			}
		}
	}
}

func TestCallers(t *testing.T) {
	for _, c := range []struct {
		turn     turn
		session  string
		confined bool
	}{
		{turn{Session: "agent:a:home", Agent: "a", MainKey: "home"}, "agent:a:main", false},
		{turn{Session: "agent:a:group", Agent: "a", Sandboxed: true}, "agent:a:group", true},
		{turn{Session: "agent:a:main", Agent: "a", Sandboxed: true, Channel: "signal", Sender: "7"}, "agent:a:signal:default:direct:7", true},
		{turn{Session: "s", Sandboxed: true, AllowHostControl: new(true)}, "s", false},
		{turn{Session: "s", AllowHostControl: new(false)}, "s", true},
	} {
		if got := c.turn.caller(); got.Operator || got.Session != c.session || got.Sandboxed != c.turn.Sandboxed || (got.Permissions != nil) != c.confined {
			t.Errorf("%+v is the caller %+v", c.turn, got)
		}
	}
}

func TestAttachmentsStayInTheirFolders(t *testing.T) {
	const id = "a b---01234567-89ab-cdef-0123-456789abcdef.txt"
	inbound := filepath.Join("media", "inbound")
	for given, want := range map[string]string{
		"media://inbound/" + strings.ReplaceAll(id, " ", "%20"): inbound + " a b.txt",
		"/state/media/inbound/" + id:                            inbound + " a b.txt",
		"media/inbound/openclaw-staged-1/input-" + id:           "workspace a b.txt",
		"/agent/media/inbound/openclaw-staged-1/input-" + id:    "/agent a b.txt",
		"/agent/media/inbound/other/a":                          "refused",
		"report.pdf":                                            " ",
		"multimedia/inbound/a":                                  " ",
		"media://inbound/..%2F..%2Fsecret":                      "refused",
		"media://inbound/a/b":                                   "refused",
		"media/inbound/../../openclaw.json":                     "refused",
		"media/inbound/a/../../../secret.txt":                   "refused",
	} {
		root, local, err := turn{Workspace: "workspace", AgentWorkspace: "/agent"}.attachment(given, "media")
		got := root + " "
		if err != nil {
			got = "refused"
		} else if root != "" {
			got += sendersName(local)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", given, got, want)
		}
	}

	outside, workspace := t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(outside, "secret"), nil, 0o600), os.Symlink(outside, filepath.Join(workspace, "link"))); err != nil {
		t.Fatal(err)
	}
	if _, err := (Bridge{}).takeAttachment(t.Context(), action.Caller{}, workspace, "link/secret"); !errors.Is(err, action.NotFound) {
		t.Errorf("a link out of the workspace gives %v", err)
	}
}

func TestEveryResultFitsWithItsMarkers(t *testing.T) {
	for _, word := range []string{"word ", "漢字", "𠀀😀"} {
		long := strings.Repeat(word, 50_000)
		for _, text := range []string{fitted(action.Result{Reply: &action.TextReply{Text: long}}), fitted(action.Errorf(action.Failed, "it threw").WithPageText(long))} {
			if weight(text) > maxResultWeight || weight(text) < maxResultWeight/4 || !strings.Contains(text, "<<<END ") {
				t.Errorf("%s: the weight is %d of %.100s", word, weight(text), text)
			}
		}
	}
}

func TestAQuestionFitsAndSaysWhatItLeavesOut(t *testing.T) {
	owner := turn{Channel: "telegram", To: "1", Sender: "1", SenderIsOwner: true}
	approval := action.Approval{Site: strings.Repeat("bank.", 20) + "example", Link: "http://secret", ExpiresAt: time.Now().Add(time.Minute),
		Fields: []action.SentField{{Name: "note", Value: strings.Repeat("😀", 300) + "```"}, {Name: "amount", Value: "900"}}}
	reply := withButtons(owner, approval)
	q := reply.Question
	if len(q.Title) > maxTitleUnits || len(utf16.Encode([]rune(q.Description))) > maxDescriptionUnits || !strings.Contains(q.Description, "Cut here") {
		t.Errorf("the question is %+v", q)
	}
	if text := reply.Message.Text; !strings.Contains(text, "900") || strings.Count(text, "```") != 2 || strings.Contains(text+q.Description, "secret") {
		t.Errorf("the message is %s", text)
	}
}

func TestAStoredSessionIsRead(t *testing.T) {
	var used usedBrowser
	if err := stored.ReadVolatile("testdata/session-1.json", usedBrowserVersion, &used); err != nil || used.Caller.Session != "agent:main:main" || used.Route.Target != action.Host {
		t.Errorf("got %+v, %v", used, err)
	}
}
