package audit

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

func open(t *testing.T, maxSize config.Size) (*Log, string) {
	settings := config.Default()
	settings.StateDir, settings.Service.Audit.MaxSize = t.TempDir(), maxSize
	log := New(slog.New(slog.DiscardHandler))
	log.Apply(settings)
	t.Cleanup(log.Close)
	return log, settings.AuditPath()
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		if !json.Valid(line) {
			t.Fatalf("not a JSON line: %s", line)
		}
	}
	return data
}

func TestLinesSayWhoDidWhatAndHoldNoSecret(t *testing.T) {
	log, path := open(t, 1<<20)
	route := action.Route{Target: action.Host, Profile: "work"}
	log.Action(Action{
		Caller: action.Caller{Session: "s1"}, Route: route, Params: action.Type{Text: "CANARY"},
		Reply: &action.InputReply{PageReply: action.PageReply{URL: "https://a.test/find?q=CANARY#CANARY"}},
	})
	log.Action(Action{Route: route, Params: action.Open{URL: "http://u:CANARY@b.test/"}, Failure: action.NavigationBlocked})
	log.Action(Action{Route: route, Params: action.Open{URL: "http://c.test/approve/sbq1-CANARY"}, Failure: action.NavigationBlocked})
	log.Action(Action{Route: route, Params: action.Upload{Paths: []string{"CANARY, which never moved"}}, Failure: action.Forbidden, NotRun: true})
	log.Refusal(route, "", netpolicy.Refusal{Host: "b.test", Port: 80, Reason: "blocked-hostname"})
	text := string(read(t, path))
	for _, want := range []string{`"session":"s1"`, `"target":"host","profile":"work","action":"type","url":"https://a.test/find?q=`, `"outcome":"navigation_blocked"`, `"outcome":"blocked-hostname","host":"b.test","port":80`} {
		if !strings.Contains(text, want) || strings.Contains(text, "CANARY") {
			t.Errorf("want %s and no canary in:\n%s", want, text)
		}
	}
}

func TestTheLogIsBounded(t *testing.T) {
	log, path := open(t, 4096)
	for range 500 {
		log.Action(Action{Params: action.Tabs{}})
	}
	if current, previous := len(read(t, path)), len(read(t, path+".1")); current > 4096 || previous > 4096 || previous < 3800 {
		t.Errorf("the files hold %d and %d bytes", current, previous)
	}
}

func TestAFloodOfRefusalsDoesNotPushActionsOut(t *testing.T) {
	log, path := open(t, 1<<20)
	log.Action(Action{Params: action.Tabs{}})
	for range 100_000 {
		log.Refusal(action.Route{}, "", netpolicy.Refusal{Host: "b.test", Reason: "blocked-hostname"})
	}
	if !bytes.Contains(read(t, path), []byte(`"action":"tabs"`)) {
		t.Error("the action is gone")
	}
}
