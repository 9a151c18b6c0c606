package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/httpapi"
)

// terminal runs commands against the real API, with a recorder behind it. Package tests/faces has a real browser.
type terminal struct {
	httpapi.Controller
	stdin   string
	reply   action.Reply
	fail    error
	caller  action.Caller
	request action.Request
}

func newTerminal(t *testing.T) *terminal {
	term := &terminal{}
	server := httptest.NewServer(httpapi.New(term, httpapi.Options{Authenticate: func(credential string) (action.Caller, bool) {
		return action.Caller{Operator: true}, credential == "canary-secret"
	}}))
	t.Cleanup(server.Close)
	t.Setenv("SANDBOX_BROWSER_URL", server.URL)
	t.Setenv("SANDBOX_BROWSER_TOKEN", "canary-secret")
	t.Chdir(t.TempDir())
	return term
}

func (term *terminal) Do(_ context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	term.caller, term.request = caller, request
	reply := term.reply
	if reply == nil {
		reply = reflect.New(request.Spec().Reply).Interface().(action.Reply)
	}
	return action.Result{Reply: reply}, term.fail
}

// run splits a line at its spaces, except inside single quotes.
func (term *terminal) run(line string) (output string, status int) {
	var args []string
	for i, part := range strings.Split(line, "'") {
		if i%2 == 1 {
			args = append(args, part)
		} else {
			args = append(args, strings.Fields(part)...)
		}
	}
	term.request = action.Request{}
	var out bytes.Buffer
	status = Run(context.Background(), args, Options{Stdin: strings.NewReader(term.stdin), Stdout: &out, Stderr: &out})
	return out.String(), status
}

func TestCommandLinesAsPeopleTypeThem(t *testing.T) {
	term := newTerminal(t)
	term.stdin = `[{"kind":"press","key":"Tab"}]`
	utf16 := []byte{0xff, 0xfe}
	for _, b := range []byte(`[{"ref":"e1","value":true}]` + "\r\n") {
		utf16 = append(utf16, b, 0)
	}
	if err := os.WriteFile("fields.json", utf16, 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]action.Params{
		"click e5 --double":                          action.Click{Ref: "e5", DoubleClick: true},
		"click --button=right @e5":                   action.Click{Ref: "e5", Button: "right"},
		"click e5 --modifiers Shift,alt":             action.Click{Ref: "e5", Modifiers: []string{"Shift", "Alt"}},
		"click --ref e5":                             action.Click{Ref: "e5"},
		"type --selector #q hello --submit":          action.Type{Selector: "#q", Text: "hello", Submit: true},
		"type e3 ''":                                 action.Type{Ref: "e3"},
		"type e3 help":                               action.Type{Ref: "e3", Text: "help"},
		"type e3 '- milk'":                           action.Type{Ref: "e3", Text: "- milk"},
		"type e3 --slowly -- --help":                 action.Type{Ref: "e3", Text: "--help", Slowly: true},
		"select e7 'Red, dark' [1]":                  action.Select{Ref: "e7", Values: []string{"Red, dark", "[1]"}},
		"scrollIntoView e2":                          action.ScrollIntoView{Ref: "e2"},
		"set geo -33.9 151.2 --accuracy 5":           action.SetGeolocation{Latitude: new(-33.9), Longitude: new(151.2), Accuracy: 5},
		"set viewport 800 600":                       action.Resize{Width: 800, Height: 600},
		"set offline off":                            action.SetOffline{},
		`set headers --headers-json {"A":"1"}`:       action.SetHeaders{Headers: map[string]string{"A": "1"}},
		"wait #done --url **/end --load load":        action.Wait{Selector: "#done", URL: "**/end", LoadState: "load"},
		"wait 500":                                   action.Wait{TimeMs: 500},
		"wait --text --json":                         action.Wait{Text: "--json"},
		"evaluate document.title":                    action.Evaluate{Fn: "document.title"},
		"snapshot --efficient --depth 3":             action.Snapshot{Mode: "efficient", Depth: 3},
		"start --headless":                           action.Start{Headless: new(true)},
		"dialog --dismiss":                           action.Dialog{},
		"dialog --accept --prompt Ada":               action.Dialog{Accept: true, PromptText: "Ada"},
		"fill --fields-file fields.json":             action.Fill{Fields: []action.FillField{{Ref: "e1", Value: "true"}}},
		"batch --actions-file - --continue":          action.Batch{Actions: []action.Step{{Params: action.Press{Key: "Tab"}}}, StopOnError: new(false)},
		"tab":                                        action.TabAction{Action: "list"},
		"tab select 1":                               action.TabAction{Action: "select", Index: new(0)},
		"cookies set a b --url http://a.test":        action.SetCookie{Cookie: action.Cookie{Name: "a", Value: "b", URL: "http://a.test"}},
		"storage session set k v":                    action.SetStorage{Kind: "session", Key: "k", Value: "v"},
		"sandbox recreate --browser --all --force":   action.RemoveSandbox{All: true},
		"create-profile --name a --cdp-url ws://b.c": action.CreateProfile{Name: "a", CDPURL: "ws://b.c"},
	} {
		if output, status := term.run(line); status != 0 {
			t.Errorf("%s: %s", line, output)
		} else if diff := cmp.Diff(want, term.request.Params); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", line, diff)
		}
	}
}

func TestGlobalOptionsStandAnywhere(t *testing.T) {
	term := newTerminal(t)
	term.run("--target node tab --session s label t2 --node laptop docs --browser-profile work --timeout 900")
	want := action.Request{Target: action.Node, Node: "laptop", Profile: "work", TargetID: "t2", TimeoutMs: 900, Params: action.TabAction{Action: "label", Label: "docs"}}
	if diff := cmp.Diff(want, term.request); diff != "" || term.caller != (action.Caller{Session: "s", Operator: true}) {
		t.Errorf("as %+v: %s", term.caller, diff)
	}
}

func TestTheEnvironmentsTargetYieldsToACommandThatHasItsOwn(t *testing.T) {
	term := newTerminal(t)
	t.Setenv("SANDBOX_BROWSER_TARGET", "sandbox")
	for line, want := range map[string]action.Target{"tabs": action.Sandbox, "tabs --target host": action.Host, "nodes": "", "nodes --target sandbox": action.Sandbox} {
		if output, status := term.run(line); status != 0 || term.request.Target != want {
			t.Errorf("%s went to %q: %s", line, term.request.Target, output)
		}
	}
}

func TestMistakesNameTheirFix(t *testing.T) {
	term := newTerminal(t)
	for line, want := range map[string]string{
		"snapshto":                          `Did you mean "snapshot"?`,
		"goto http://a.test":                `Did you mean "navigate"?`,
		"click":                             "ref is required\nUsage:   sandbox-browser click <ref>",
		"click e5 --dubble":                 "--double",
		"click e5 --button":                 "--button needs a value",
		"click e5 --button top":             "--button must be one of: left, right, middle",
		"click e5 --delay-ms soon":          "--delay-ms must be a number",
		"click e5 --target moon":            "--target must be one of: sandbox, host, node",
		"type e3 two words":                 "quotes",
		"wait":                              "--text-gone",
		"set":                               "offline",
		"cookies eat":                       "clear, set",
		"tab select t2":                     "from 1",
		"dialog":                            "--accept or --dismiss",
		"fill --fields [{":                  "--fields is not valid JSON",
		`fill --fields [{"value":1}]`:       "fields[0].ref is required",
		"system-profiles":                   "not offered",
		"snapshot --url http://127.0.0.1:9": "open or navigate",
		"screenshot page.png":               "--out FILE",
		"fill e3 hello":                     "type REF TEXT",
		"token revoke":                      "id is required",
		"token create --ttl soon":           "24h",
		"--token wrong tabs":                "refused the credential",
		"--json tabs --all":                 `"reason": "invalid_request"`,
	} {
		if output, status := term.run(line); status != 1 || !strings.Contains(output, want) || term.request.Params != nil {
			t.Errorf("%s: status %d, want %q in:\n%s", line, status, want, output)
		}
	}
}

func TestABatchWithAFailedStepExitsOne(t *testing.T) {
	term := newTerminal(t)
	term.reply = &action.BatchReply{Results: []action.StepResult{{OK: true}, {Error: "it is covered"}}}
	if output, status := term.run(`batch [{"kind":"press","key":"a"}]`); status != 1 || !strings.Contains(output, "it is covered") {
		t.Errorf("status %d: %s", status, output)
	}
}

func TestEveryCommandHasHelpAndEveryActionsExampleRuns(t *testing.T) {
	term := newTerminal(t)
	for _, c := range (&program{}).commands() {
		words, _ := parseUsage(c.usage)
		output, status := term.run(strings.Join(words, " ") + " --help")
		if c.section != "" && (status != 0 || !strings.Contains(output, c.exampleLine())) {
			t.Errorf("%s --help: %s", c.usage, output)
		}
		if c.section == pageSection || c.section == browserSection {
			if output, _ := term.run(strings.TrimPrefix(c.exampleLine(), programName)); term.request.Params == nil {
				t.Errorf("%s: %s", c.exampleLine(), output)
			}
		}
	}
	for _, line := range []string{"", "help", "-h"} {
		if output, status := term.run(line); status != 0 || !strings.Contains(output, "snapshot") || strings.Contains(output, "canary-secret") {
			t.Errorf("%q: %s", line, output)
		}
	}
}

func TestAPagesControlCharactersAreShownNotObeyed(t *testing.T) {
	const hostile = "a\x1b]0;title\x07\u009b2J\r\x7f\u202eb"
	term := newTerminal(t)
	term.reply = &action.TextReply{Text: hostile}
	for _, term.fail = range []error{nil, action.Errorf(action.ScriptFailed, "it threw:").WithPageText(hostile)} {
		for _, line := range []string{"text", "text --json", "text --fenced"} {
			if output, _ := term.run(line); strings.ContainsAny(output, "\x1b\x07\u009b\r\x7f\u202e") || !strings.Contains(output, `\u001b]0;title`) {
				t.Errorf("%s printed %q", line, output)
			}
		}
	}
	term.fail = nil
	output, _ := term.run("text --json")
	var reply action.TextReply
	if err := json.Unmarshal([]byte(output), &reply); err != nil || reply.Text != hostile {
		t.Errorf("--json changed the text to %q (%v)", reply.Text, err)
	}
}

func TestCompletionOffersWhatMayFollowAndRunsNothing(t *testing.T) {
	term := newTerminal(t)
	for line, want := range map[string][]string{
		"sn":                      {"snapshot"},
		"--json storage local ''": {"clear", "get", "set"},
		"click e5 --dou":          {"--double"},
		"tabs --target ''":        {"host", "node", "sandbox"},
		"click -- e5 ''":          nil,
	} {
		if output, _ := term.run(completeWord + " " + line); !slices.Equal(strings.Fields(output), want) || term.request.Params != nil {
			t.Errorf("%s: %q", line, output)
		}
	}
	script, _ := term.run("completion bash")
	path := filepath.Join(t.TempDir(), "complete.bash")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	// With echo as the program, the candidates are the arguments that the script passes.
	output, err := exec.Command("bash", "-c", `. "$0"; COMP_WORDS=(echo click --d later); COMP_CWORD=2; _sandbox_browser; echo "${COMPREPLY[@]}"`, path).CombinedOutput()
	if want := completeWord + " click --d\n"; err != nil || string(output) != want {
		t.Errorf("bash asked for %q (%v)", output, err)
	}
}
