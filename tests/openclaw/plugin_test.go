//go:build openclaw

// Package openclaw installs the plugin into a released OpenClaw, and runs agent turns through its gateway.
package openclaw

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// The owner's own chat goes to the agent home, on the host. Every other chat has a sandbox of its own, under the agent main.
const (
	firstGroup  = -1001
	secondGroup = -1002
)

type scene struct {
	*household
	// site takes every write, and shop none without approval.
	site, shop *site
	browser    string
}

// The settings have each trap: a profile that hides the tool, a list of allowed plugins, OpenClaw's own sandbox browser,
// Tool Search left on, a model with little context, and a files folder from which a sandboxed session may not send.
func newScene(t *testing.T) *scene {
	chromium, err := testbed.ChromiumPath()
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{site: startSite(t, 90), shop: startSite(t, 91)}
	s.browser = fmt.Sprintf(`"browser": {"headless": true, "noSandbox": true, "executablePath": %q, "ssrfPolicy": {"allowedHostnames": [%q, %q, "127.0.0.1"]}}`, chromium, s.site.host, s.shop.host)
	prefix := fmt.Sprint("openclaw-test-", os.Getpid(), "-")
	t.Cleanup(func() {
		for _, id := range containers(t, "name="+prefix) {
			_ = exec.Command("docker", "rm", "--force", id).Run()
		}
	})
	s.household = newHousehold(t, func(model, chat string) string {
		return fmt.Sprintf(`{
			"gateway": {"mode": "local", "bind": "loopback", "auth": {"mode": "token", "token": "the-gateways-secret"},
				"http": {"endpoints": {"chatCompletions": {"enabled": true}}}}, %s,
			"plugins": {"allow": ["telegram", "browser"], "slots": {"memory": "none"}},
			"tools": {"profile": "coding"},
			"commands": {"ownerAllowFrom": ["telegram:%d"]},
			"models": {"providers": {"test": {"baseUrl": %q, "apiKey": "none", "api": "openai-completions",
				"models": [{"id": "scripted", "name": "Scripted", "input": ["text", "image"], "contextWindow": 96000, "maxTokens": 1000}]}}},
			"channels": {"telegram": {"enabled": true, "botToken": "123456:test", "apiRoot": %q, "streaming": {"mode": "off"},
				"dmPolicy": "allowlist", "allowFrom": ["%[2]d", "%[7]d"], "groupPolicy": "open", "groups": {"*": {"requireMention": false}}}},
			"bindings": [{"agentId": "home", "match": {"channel": "telegram", "peer": {"kind": "direct", "id": "%[2]d"}}}, {"agentId": "main", "match": {"channel": "telegram"}}],
			"agents": {"ownership": "explicit", "entries": {"main": {}, "home": {"sandbox": {"mode": "off"}}},
				"defaults": {"model": {"primary": "test/scripted"}, "heartbeat": {"every": "0m"}, "skipBootstrap": true,
				"sandbox": {"mode": "non-main", "scope": "session", "docker": {"image": %[5]q, "containerPrefix": "%[6]sexec-", "env": {"SANDBOX_BROWSER_CRLSET_URL": "off"}},
					"browser": {"enabled": true, "headless": true, "image": %[5]q, "containerPrefix": "%[6]sbrowser-", "autoStartTimeoutMs": 50000}}}}
		}`, s.browser, owner, model, chat, os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"), prefix, stranger)
	})
	s.writeOwnSettings("{}")
	return s
}

func (s *scene) writeOwnSettings(permissions string) {
	// allowHostControl is here to show that it cannot open what OpenClaw has barred.
	s.Write(".openclaw/sandbox-browser.json5", fmt.Sprintf(`{service: {files: {dir: %q}},
		agents: {defaults: {permissions: %s, sandbox: {browser: {warmPool: 0, allowHostControl: true}}}}}`, s.FilesDir(), permissions))
}

func containers(t *testing.T, filters ...string) []string {
	args := []string{"ps", "--all", "--quiet"}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	return strings.Fields(must(t, exec.Command("docker", args...)))
}

func (s *scene) settingsText(t *testing.T) []byte {
	text, err := os.ReadFile(filepath.Join(s.Home, ".openclaw/openclaw.json"))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// settings leaves out what OpenClaw stamps on each write.
func (s *scene) settings(t *testing.T) (settings object) {
	if err := json.Unmarshal(s.settingsText(t), &settings); err != nil {
		t.Fatal(err)
	}
	delete(settings, "meta")
	return settings
}

func (s *scene) wantAsBefore(t *testing.T, before object) {
	t.Helper()
	if now := s.settings(t); !reflect.DeepEqual(now, before) {
		t.Errorf("the settings were\n%s\nand are\n%s", encoded(before), encoded(now))
	}
	for _, dir := range []string{"extensions/sandbox-browser", "sandbox-browser/openclaw"} {
		if _, err := os.Stat(filepath.Join(s.Home, ".openclaw", dir)); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%.4000s", want, text)
		}
	}
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("want %s in:\n%s", pattern, text[max(0, len(text)-3000):])
	}
	return match[len(match)-1]
}

func TestOpenClawWithThePlugin(t *testing.T) {
	s := newScene(t)
	s.startGateway(t)
	t.Run("the bundled browser signs in", func(t *testing.T) {
		s.openclaw(t, "browser", "--timeout", "120000", "open", s.site.url+"/login?as=ada")
	})
	before := s.settings(t)
	if !t.Run("install", s.install) {
		return
	}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"host", s.hostSession}, {"upgrade", s.installAgain}, {"sandboxes", s.sandboxedSessions}, {"screenshot", s.screenshot},
		{"download", s.download}, {"attachments", s.attachments}, {"handoff", s.handoff}, {"console", s.console}, {"stop", s.stop},
		{"commands", s.commands}, {"restart", s.restart}, {"new", s.newSession}, {"long", s.longResults}, {"job", s.scheduledJob},
		{"approval", s.approval}, // It comes last, because it limits the agents.
	} {
		t.Run(step.name, step.run)
	}
	t.Run("uninstall", func(t *testing.T) {
		wantAll(t, s.ours(t, "openclaw", "uninstall"), "plugins.entries.browser.enabled: false -> unset")
		s.wantAsBefore(t, before)
		if s.serviceRuns() {
			t.Error("the service still runs")
		}
		s.openclaw(t, "browser", "--timeout", "120000", "open", s.site.url+"/whoami")
		wantAll(t, s.openclaw(t, "browser", "--json", "--timeout", "120000", "tabs"), "You are ada", "wsUrl")
	})
}

func (s *scene) install(t *testing.T) {
	changes := []string{
		"plugins.entries.browser.enabled: unset -> false", `plugins.allow: ["telegram","browser"] -> ["telegram","browser","sandbox-browser"]`,
		`tools.alsoAllow: unset -> ["browser"]`, `tools.sandbox.tools.alsoAllow: unset -> ["browser"]`, "agents.defaults.sandbox.browser.enabled: true -> unset",
	}
	text := s.settingsText(t)
	wantAll(t, s.ours(t, "openclaw", "install", "--dry-run"), changes...)
	if !bytes.Equal(text, s.settingsText(t)) {
		t.Error("a dry run changed the settings")
	}
	// As from npx, the program that installs is gone afterwards. It also differs from the one that the other steps run.
	passing := s.Command(t.Context(), "openclaw", "install")
	program := filepath.Join(t.TempDir(), "sandbox-browser")
	must(t, exec.Command("sh", "-c", `cp "$0" "$1" && echo >>"$1"`, passing.Path, program))
	passing.Path = program
	printed := must(t, passing)
	wantAll(t, printed, append(changes, "The gateway's browser tool is sandbox-browser.")...)
}

func (s *scene) installAgain(t *testing.T) {
	wantAll(t, s.ours(t, "doctor"), "the plugin is of another release")
	wantAll(t, s.ours(t, "openclaw", "install"), "plugins.entries.sandbox-browser: {", "The gateway's browser tool is sandbox-browser.")
	wantAll(t, s.ours(t, "doctor"), "pass  OpenClaw", "lost with the bundled plugin", "open only on this machine")
	text := s.settingsText(t)
	wantAll(t, s.ours(t, "openclaw", "install"), "nothing to change", "The gateway's browser tool is sandbox-browser.")
	if !bytes.Equal(text, s.settingsText(t)) {
		t.Error("the settings changed")
	}
}

func (s *scene) hostSession(t *testing.T) {
	u := s.begin(t, owner, owner)
	s.wantOurTool(t, u.prompt)
	wantAll(t, u.do("You are ada", `{"action": "open", "targetUrl": "%s/whoami"}`, s.site.url), "UNTRUSTED PAGE CONTENT", "host")
	u.do("Form", `{"action": "navigate", "url": "%s/form"}`, s.site.url)
	u.do("textbox", `{"action": "snapshot", "refs": "aria", "compact": true}`)
	u.do("", `{"action": "act", "request": {"kind": "type", "ref": "textbox \"Item\"", "text": "tea"}}`)
	u.do("Thanks", `{"action": "act", "kind": "click", "ref": "button \"Order\""}`)
	s.site.await(t, "order tea")
	u.do("Error", `{"action": "upload", "paths": [%q], "operator": true}`, filepath.Join(s.Home, ".openclaw/openclaw.json"))
	u.end("")
	wantAll(t, s.ours(t, "log", "--json"), `"session":"agent:home:main"`)
}

// wantOurTool takes the fields that OpenClaw's prompts use from its own skill.
func (s *scene) wantOurTool(t *testing.T, p *prompt) {
	skill, err := os.ReadFile(filepath.Join(os.Getenv("OPENCLAW"), "node_modules/openclaw/dist/extensions/browser/skills/browser-automation/SKILL.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range p.Tools {
		if tool.Function.Name != "browser" {
			continue
		}
		wantAll(t, tool.Function.Description, action.Definition().Description[:100])
		fields := tool.Function.Parameters.Properties
		for _, used := range regexp.MustCompile("`(\\w+)=\"?(\\w+)").FindAllStringSubmatch(string(skill), -1) {
			field, has := fields[used[1]]
			if !has || field.Enum != nil && !slices.Contains(field.Enum, used[2]) && used[2] != "importprofile" {
				t.Errorf("the schema lacks %s=%s", used[1], used[2])
			}
		}
		for _, name := range strings.Fields("targetId selector maxChars query ref element device colorScheme timezoneId locale filter limit timeoutMs interactive fn") {
			if _, has := fields[name]; !has {
				t.Errorf("the schema lacks %s", name)
			}
		}
		return
	}
	t.Fatal("the model is not offered the tool directly")
}

func (s *scene) sandboxedSessions(t *testing.T) {
	u := s.begin(t, owner, firstGroup)
	u.do("", `{"action": "start"}`)
	wantAll(t, u.do("You are nobody", `{"action": "open", "targetUrl": "%s/whoami"}`, s.site.url), "sandbox")
	u.do("Signed in", `{"action": "navigate", "targetUrl": "%s/login?as=first"}`, s.site.url)
	u.do("You are first", `{"action": "navigate", "targetUrl": "%s/whoami"}`, s.site.url)
	for _, where := range []string{`"target": "host"`, `"profile": "user"`, `"node": "laptop"`} {
		u.start(`{"action": "open", "targetUrl": "%s/order?item=host", %s}`, s.site.url, where)
		if text := u.result(); !regexp.MustCompile("forbidden|Validation failed").MatchString(text) || s.site.saw("order host") {
			t.Errorf("a sandboxed session was not denied %s: %s", where, text)
		}
	}
	u.end("")

	u = s.begin(t, stranger, secondGroup)
	u.do("", `{"action": "start"}`)
	u.do("You are nobody", `{"action": "open", "targetUrl": "%s/whoami"}`, s.site.url)
	if tabs := u.do("tab(s)", `{"action": "tabs"}`); strings.Contains(tabs, "first") {
		t.Errorf("one session sees another's tab: %s", tabs)
	}
	u.end("")
	name := fmt.Sprint("name=openclaw-test-", os.Getpid(), "-browser-")
	if all, ours := containers(t, name), containers(t, name, "label=sandbox-browser.owner"); len(all) != 2 || len(ours) != 2 {
		t.Errorf("there are %d browser containers, of which %d are ours; want 2 of 2", len(all), len(ours))
	}
}

func (s *scene) screenshot(t *testing.T) {
	for _, in := range []int{owner, firstGroup} {
		u := s.begin(t, owner, in)
		u.do("You are", `{"action": "navigate", "targetUrl": "%s/whoami"}`, s.site.url)
		u.do("", `{"action": "act", "kind": "resize", "width": 1500, "height": 800}`)
		path := find(t, `/\S+\.(?:png|jpg)`, u.do("1500x800", `{"action": "screenshot"}`))
		_, following := u.prompt.resultOf(u.call)
		seen, _, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(find(t, `data:image/\w+;base64,([^"]+)`, following))))
		if err != nil || seen.Width != 1500 { // Or its coordinates would miss.
			t.Errorf("the model sees a picture %d wide: %v", seen.Width, err)
		}
		if slices.ContainsFunc(s.chat.since(u.posts), func(p posted) bool { return p.file != nil }) {
			t.Error("the picture was sent unasked")
		}
		u.end("MEDIA:" + path)
		picture, _, err := image.Decode(bytes.NewReader(u.await("the picture", func(p posted) bool { return p.chat == in && p.file != nil }).file))
		if err != nil {
			t.Fatal(err)
		}
		if r, g, b, _ := picture.At(300, 300).RGBA(); r>>12 != 0xf || g>>12 != 0xc || b>>12 != 0 {
			t.Errorf("the picture is not of the yellow page: %x %x %x", r, g, b)
		}
	}
}

func (s *scene) download(t *testing.T) {
	u := s.begin(t, owner, firstGroup)
	u.do("Form", `{"action": "navigate", "targetUrl": "%s/form"}`, s.site.url)
	u.end("MEDIA:" + find(t, `/\S+/outbound/\S+\.csv`, u.do("", `{"action": "download", "ref": "link \"Prices\""}`)))
	u.await("the file", func(p posted) bool { return string(p.file) == prices })
}

// console makes a turn over the gateway's HTTP API, whose reply only the holder of its secret sees.
func (s *scene) console(t *testing.T) {
	replied := make(chan error, 1)
	u := s.beginWith(t, func() {
		go func() {
			request, _ := http.NewRequest(http.MethodPost, fmt.Sprint("http://127.0.0.1:", s.Port, "/v1/chat/completions"),
				strings.NewReader(`{"model": "openclaw/home", "messages": [{"role": "user", "content": "Let me watch."}]}`))
			request.Header = http.Header{"Authorization": {"Bearer the-gateways-secret"}, "Content-Type": {"application/json"}}
			response, err := http.DefaultClient.Do(request)
			if err == nil {
				err = response.Body.Close()
			}
			replied <- err
		}()
	})
	u.do("/view/", `{"action": "view"}`)
	u.reply("There it is.")
	if err := <-replied; err != nil || len(s.chat.since(u.posts)) > 0 {
		t.Errorf("%v; the chat got %+v", err, s.chat.since(u.posts))
	}
}

func (s *scene) scheduledJob(t *testing.T) {
	u := s.beginWith(t, func() {
		s.openclaw(t, "cron", "add", "--name", "watch", "--at", "5s", "--agent", "home", "--session", "isolated", "--message", "Look at the page.", "--no-deliver", "--timeout", "120000")
	})
	u.do("Opened", `{"action": "open", "targetUrl": "%s/form", "label": "of the job"}`, s.site.url)
	u.do("owner has been sent a link", `{"action": "view"}`)
	s.linkForOwner(u, "/view/")
	wantAll(t, s.ours(t, "--target", "host", "tabs"), "of the job")
	u.reply("Seen.")
	if !eventually(func() bool { return !strings.Contains(s.ours(t, "--target", "host", "tabs"), "of the job") }) {
		t.Errorf("the job's tab outlived it:\n%s", s.ours(t, "log", "--agent", "home"))
	}
}

func (s *scene) attachments(t *testing.T) {
	for in, from := range map[int]int{owner: owner, firstGroup: owner, stranger: stranger} {
		u := s.beginWith(t, func() { s.chat.attach(from, in, "Upload this.") })
		paths := regexp.MustCompile(`\[media attached: (\S+notes\S+)`).FindAllStringSubmatch(u.prompt.body, -1)
		if paths == nil {
			t.Fatalf("the model is told of no attachment: %s", u.prompt.body[:min(len(u.prompt.body), 60_000)])
		}
		u.do("Form", `{"action": "open", "targetUrl": "%s/form"}`, s.site.url)
		if text := u.do("", `{"action": "upload", "element": "#file", "paths": [%q]}`, paths[len(paths)-1][1]); strings.HasPrefix(text, "Error") {
			t.Fatalf("%s: %s", paths[len(paths)-1][1], text)
		}
		u.do("Thanks", `{"action": "act", "kind": "type", "ref": "textbox \"Item\"", "text": "%d ", "submit": true}`, in)
		s.site.await(t, fmt.Sprint("order ", in, " notes.txt: ", attachedText))
		u.end("")
	}
	// The stranger's direct chat is the main session, which must not share its sandbox with other people's.
	wantAll(t, s.ours(t, "sandbox", "list"), fmt.Sprint("agent:main:telegram:default:direct:", stranger))
}

// linkForOwner returns a link that the owner has got in their own chat, and that neither a group nor the model has.
func (s *scene) linkForOwner(u *turn, path string) string {
	u.t.Helper()
	post := u.await("a link", func(p posted) bool { return p.chat == owner && strings.Contains(p.text, path) })
	for _, other := range s.chat.since(u.posts) {
		if other.chat != owner && strings.Contains(other.text, path) {
			u.t.Errorf("the link went to chat %d", other.chat)
		}
	}
	link := html.UnescapeString(find(u.t, `http://[^\s"<]+`+path+`[^\s"<]+`, post.text))
	if strings.Contains(u.prompt.body, link[len(link)-16:]) {
		u.t.Error("the model was given the link")
	}
	return link
}

func (s *scene) handoff(t *testing.T) {
	phone := testbed.NewUser(t, "{"+s.browser+"}")
	for _, asker := range []struct{ from, in int }{{owner, owner}, {stranger, secondGroup}} {
		u := s.begin(t, asker.from, asker.in)
		u.do("owner has been sent the link", `{"action": "handoff", "reason": "Please sign in"}`)
		link := s.linkForOwner(u, "/view/")
		u.do("handed_off", `{"action": "snapshot"}`)
		sent := len(s.chat.since(0))
		u.do("still has control", `{"action": "handoff", "wait": true, "timeoutMs": 500}`)
		if more := s.chat.since(sent); len(more) > 0 {
			t.Errorf("waiting sent %+v", more)
		}
		for _, args := range [][]string{{"open", link}, {"wait", "--text", "Hand back", "--timeout-ms", "120000"}, {"click", `button "Hand back"`, "--timeout-ms", "60000"}} {
			must(t, phone.Command(t.Context(), args...))
		}
		u.do("The agent has control", `{"action": "handoff", "wait": true}`)
		u.end("")
	}
}

func (s *scene) stop(t *testing.T) {
	u := s.begin(t, owner, owner)
	u.start(`{"action": "navigate", "targetUrl": "%s/never", "timeoutMs": 50000}`, s.site.url)
	s.site.await(t, "asked")
	s.chat.say(owner, owner, "/stop")
	var log string
	if !eventually(func() bool { log = s.ours(t, "log", "--json"); return strings.Contains(log, "/never") }) {
		t.Fatal("the action did not end")
	}
	wantAll(t, find(t, `.*/never.*`, log), string(action.Canceled))
	u.await("word of the stop", func(posted) bool { return true })
}

func (s *scene) commands(t *testing.T) {
	wantAll(t, s.openclaw(t, "browser", "--json", "open", s.site.url+"/whoami", "--label", "from the shell"), `"title": "You are ada"`, `"target": "host"`)
	wantAll(t, s.openclaw(t, "gateway", "call", "browser.request", "--json", "--timeout", "120000", "--params",
		`{"method": "GET", "path": "/snapshot", "query": {"targetId": "from the shell", "maxChars": 500, "format": "ai"}}`), "You are ada")
	_, err := output(s.command(t.Context(), "gateway", "call", "browser.request", "--json", "--timeout", "120000", "--params", `{"method": "POST", "path": "/act", "body": {"kind": "click"}}`))
	wantAll(t, fmt.Sprint(err), "INVALID_REQUEST", "ref")
	_, err = output(s.command(t.Context(), "browser", "focus", "nowhere"))
	wantAll(t, fmt.Sprint(err), "exit status 1", "nowhere")
}

func (s *scene) restart(t *testing.T) {
	u := s.begin(t, owner, owner)
	u.do("Signed in", `{"action": "open", "targetUrl": "%s/login?as=ada", "label": "kept"}`, s.site.url)
	u.end("")
	if s.stopGateway(); s.serviceRuns() {
		t.Error("the service outlived the gateway")
	}
	if s.startGateway(t); !eventually(s.serviceRuns) {
		t.Error("the service did not start with the gateway")
	}
	u = s.begin(t, owner, owner)
	u.do("You are ada", `{"action": "navigate", "targetId": "kept", "targetUrl": "%s/whoami"}`, s.site.url)
	u.end("")
}

func (s *scene) newSession(t *testing.T) {
	s.ours(t, "--target", "host", "open", s.site.url+"/form", "--label", "the operators")
	wantAll(t, s.ours(t, "--target", "host", "tabs"), "kept")
	posts := len(s.chat.since(0))
	s.chat.say(owner, owner, "/new")
	var tabs string
	if !eventually(func() bool { tabs = s.ours(t, "--target", "host", "tabs"); return !strings.Contains(tabs, "kept") }) {
		t.Errorf("the session's tab outlived it: %s", tabs)
	}
	wantAll(t, tabs, "the operators")
	s.chat.await(t, posts, "word of the new session", func(posted) bool { return true })
}

func (s *scene) longResults(t *testing.T) {
	u := s.begin(t, owner, owner)
	for _, word := range []string{"word ", "漢字の文"} {
		u.do("Opened", `{"action": "open", "targetUrl": "%s/long?word=%s"}`, s.site.url, url.QueryEscape(word))
		text := u.do("<<<END", `{"action": "text", "maxChars": 100000}`)
		if strings.Contains(text, "left out") || strings.Contains(text, "more characters truncated") {
			t.Errorf("the result was cut: %s", text[len(text)-600:])
		}
		lines := regexp.MustCompile(`Line (\d+)\.`).FindAllStringSubmatch(text, -1)
		next := u.do("<<<END", `{"action": "text", "maxChars": 1000, "cursor": %q}`, find(t, `cursor\W+([\w.:-]*\d[\w-]*)`, text))
		// The cut may fall in the label of the next line, but not beyond it.
		if first := find(t, `Line (\d+)\.`, next); first != fmt.Sprint(len(lines)) && first != fmt.Sprint(len(lines)+1) {
			t.Errorf("after %d lines, the cursor goes on at line %s", len(lines), first)
		}
	}
	u.end("")
}

func (s *scene) approval(t *testing.T) {
	s.writeOwnSettings(fmt.Sprintf(`{siteWrites: {%q: "ask"}}`, s.shop.host))
	order := func(u *turn, item string) {
		u.do("Opened", `{"action": "open", "targetUrl": "%s/form"}`, s.shop.url)
		u.do("Not sent yet", `{"action": "act", "kind": "type", "ref": "textbox \"Item\"", "text": %q, "submit": true}`, item)
	}
	const wait = `{"action": "act", "kind": "wait", "approval": true}`

	u := s.begin(t, owner, owner)
	for _, answer := range []struct{ item, button, result string }{{"[caviar](http://hidden.test)", "Deny", "Denied"}, {"bread", "Allow Once", "it was sent"}} {
		order(u, answer.item)
		u.start(wait)
		question := u.await("buttons", func(p posted) bool {
			return p.chat == owner && p.buttons != nil && strings.Contains(p.text, answer.item)
		})
		if s.shop.saw("order " + answer.item) {
			t.Error("the write went before the answer")
		}
		s.chat.press(t, owner, question, answer.button)
		wantAll(t, u.result(), answer.result)
	}
	s.shop.await(t, "order bread")
	if s.shop.saw("order [caviar](http://hidden.test)") {
		t.Error("a write that was denied went")
	}
	u.end("")

	// A stranger gets no buttons. The owner gets the question, once, in their own chat.
	u = s.begin(t, stranger, secondGroup)
	order(u, "cake")
	u.do("", `{"action": "act", "kind": "wait", "approval": true, "timeoutMs": 500}`)
	link := s.linkForOwner(u, "/approve/")
	if posts := s.chat.since(u.posts); len(posts) != 1 || posts[0].buttons != nil {
		t.Errorf("want one message with no buttons, got %+v", posts)
	}
	response, err := http.PostForm(link, url.Values{"answer": {"once"}})
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	u.do("it was sent", wait)
	s.shop.await(t, "order cake")
	u.end("")
	wantAll(t, s.ours(t, "log"), "(by openclaw)", "(by link)")
}

// With no gateway running, a write of the settings fails after the plugin has gone in. Then the same install succeeds.
func TestOpenClawIsLeftAsItWasByAFailedInstall(t *testing.T) {
	const written = "// My settings\r\n{gateway: {mode: 'local'}}"
	s := &scene{household: newHousehold(t, func(string, string) string { return written })}
	before := object{"gateway": object{"mode": "local"}}
	script := s.Write("faulty/openclaw", fmt.Sprintf(`#!/bin/sh
		if [ "$2" = patch ] && mkdir "$HOME/failed" 2>/dev/null; then echo "no space left" >&2; exit 1; fi
		exec %q "$@"`, s.command(t.Context()).Path))
	if err := os.Chmod(script, 0o700); err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "PATH="+filepath.Dir(script)+":"+os.Getenv("PATH"))
	_, err := output(s.Command(t.Context(), "openclaw", "install"))
	wantAll(t, fmt.Sprint(err), "no space left", "OpenClaw is as it was")
	s.wantAsBefore(t, before)
	wantAll(t, s.ours(t, "openclaw", "install"), "OpenClaw loads the plugin. Its gateway is not running")
	if kept, err := os.ReadFile(filepath.Join(s.Home, ".openclaw/openclaw.json.before-sandbox-browser")); string(kept) != written {
		t.Errorf("the file with its comment is kept as %q: %v", kept, err)
	}
	s.ours(t, "openclaw", "uninstall")
	s.wantAsBefore(t, before)
}
