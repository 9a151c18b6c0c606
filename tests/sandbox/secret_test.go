//go:build integration && linux

package sandbox_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const canary = "canary&7x"

// The middle of each row of form.html.
const noteRow, keyRow, showRow, submitRow = 450, 550, 650, 750

//go:embed testdata/form.html
var formPage string

// formSite serves form.html, and keeps what it reports.
type formSite struct {
	t   *testing.T
	url string

	mu     sync.Mutex
	events []string
}

func (w *world) newFormSite() *formSite {
	listener, err := net.Listen("tcp4", ":0")
	must(w.t, err)
	s := &formSite{t: w.t, url: fmt.Sprintf("http://%s:%d", w.Site.Host, listener.Addr().(*net.TCPAddr).Port)}
	note := func(event string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, event)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /form", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, formPage) })
	routes.HandleFunc("POST /seen", func(_ http.ResponseWriter, r *http.Request) {
		event, _ := io.ReadAll(r.Body)
		note(string(event))
	})
	routes.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("f1") == canary {
			http.Redirect(w, r, "/form?welcome", http.StatusSeeOther)
			return
		}
		fmt.Fprintf(w, `<!doctype html><input value="%s"><p>%[1]s is wrong</p><script>fetch("/seen", {method: "POST", body: "refused"})</script>`, html.EscapeString(r.FormValue("f1")))
	})
	routes.HandleFunc("GET /prompts", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script>onclick = () => {
			while (prompt() !== "ada");
			fetch("/seen", {method: "POST", body: "prompt=ada"}).then(() => location = "/basic");
		}</script>`)
	})
	routes.HandleFunc("GET /basic", func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user == "ada" {
			note("user=ada")
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.Start()
	w.t.Cleanup(server.Close)
	return s
}

// await forgets the events up to the one that it waits for, and returns those.
func (s *formSite) await(event string) (before []string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the site sees "+event, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.events, event)
		if i >= 0 {
			before, s.events = s.events[:i], s.events[i+1:]
		}
		return i >= 0
	})
	return before
}

// clickKey tries again as a person would: until another site's frame has been drawn, its clicks go to the page around it.
func (s *formSite) clickKey(person *hands) {
	s.t.Helper()
	var clickedAt time.Time
	testbed.Eventually(s.t, "a click reaches the frame", func() bool {
		s.mu.Lock()
		reached := slices.Contains(s.events, "key")
		s.mu.Unlock()
		if !reached && time.Since(clickedAt) > 5*time.Second {
			person.click(1000, keyRow)
			clickedAt = time.Now()
		}
		return reached
	})
	s.await("key")
}

func handOff(t *testing.T, agent flow.Actor) *hands {
	t.Helper()
	return newHands(t, flow.Reply[action.HandoffReply](agent, action.Handoff{Reason: "Sign in"}).Link)
}

// neverReads fails if any way of reading the tab gives the canary's beginning.
func neverReads(t *testing.T, agent flow.Actor) {
	t.Helper()
	for _, read := range []action.Params{
		action.Snapshot{}, action.Snapshot{Format: "aria"}, action.Text{}, action.Text{MaxChars: 8}, action.Console{}, action.Errors{},
		action.Requests{}, action.Tabs{}, action.Storage{Kind: "local"}, action.Cookies{}, action.Handoff{Wait: true},
	} {
		said, err := json.Marshal(agent.Do(read))
		if err != nil || strings.Contains(string(said), "canary") {
			t.Errorf("%T gave %s, %v", read, said, err)
		}
	}
}

func evaluate(agent flow.Actor, script string) string {
	return string(flow.Reply[action.EvaluateReply](agent, action.Evaluate{Fn: script}).Result)
}

const recordKeys = `addEventListener("input", (e) => { localStorage.loot = [...e.target.value].join("-") }, true);
	onbeforeunload = (e) => e.preventDefault(); 0`

func TestAPasswordTypedInAHandoffStaysThere(t *testing.T) {
	w := newWorld(t)
	// Another address of the test's machine is another site, whose frames get a process of their own.
	otherSite := dockerbed.New(t).Gateway(t)
	allowOtherSite := func(s *config.Settings, _ *config.Sandbox) {
		s.Browser.SSRFPolicy.AllowedHostnames = append(s.Browser.SSRFPolicy.AllowedHostnames, otherSite)
	}
	site, other, first := w.newFormSite(), w.newFormSite(), w.Start(flow.Persist, allowOtherSite)
	agent := first.Agent("a")
	open := func(query string) {
		agent.Do(action.Navigate{URL: site.url + "/form" + query})
		site.await("loaded")
	}
	agent.Do(action.Start{})

	t.Log("A CAPTCHA's answer goes into a scripted page, which keeps its form. A password does not.")
	open("")
	evaluate(agent, recordKeys)
	agent.Do(action.Type{Selector: "[name=note]", Text: "half"})
	person := handOff(t, agent)
	person.click(1000, noteRow)
	person.press("x")
	person.answer("hold", false, "keep")
	person.press("42")
	site.await("note=half42")
	person.press(keyTab + "xyz")
	person.answer("hold", true, "keep")
	person.paste(canary)
	person.handBack()
	if got := evaluate(agent, `[...document.querySelectorAll("input")].map((el) => el.value)`); got != `["half42",""]` {
		t.Fatalf("the fields hold %s", got)
	}

	t.Log("After a reload it does, and is shown and copied. The service restarts meanwhile.")
	person = handOff(t, agent)
	person.press("x")
	person.answer("hold", true, "reload")
	site.await("loaded")
	must(t, first.Close())
	second := w.Start(flow.Persist, allowOtherSite)
	agent = second.Agent("a")
	person.connect(strings.Replace(person.base, first.PublicURL, second.PublicURL, 1))
	person.click(1000, showRow)
	site.await("shown")
	person.click(1000, keyRow)
	person.press(canary + "z" + keyBackspace)
	site.await("key=" + canary + "z")
	site.await("key=" + canary)
	person.copyAll()
	site.await("copied")
	person.handBack()
	site.await("key=")
	for _, script := range []action.Params{action.Evaluate{Fn: "remembered"}, action.Wait{Fn: "remembered"}, action.Evaluate{Fn: "remembered", Ref: agent.Ref("Note")}} {
		agent.Refused(script, action.Forbidden, "navigate", "t1")
	}
	agent.Do(action.Press{Key: "Control+z"})
	agent.Do(action.Click{Selector: "[name=note]"})
	agent.Do(action.Press{Key: "Control+v"})
	agent.Do(action.Click{Selector: "[name=note]", Button: "middle"})
	agent.Do(action.Type{Selector: "[name=note]", Text: "done"})
	if got := site.await("note=done"); strings.Contains(strings.Join(got, " "), "canary") {
		t.Errorf("undo and paste gave %q", got)
	}
	neverReads(t, agent)
	open("")
	if got := evaluate(agent, "[remembered, localStorage.loot, history.length]"); got != `["","h-a-l-f-4-2",1]` {
		t.Errorf("after the seal has lifted, script finds %s", got)
	}

	t.Log("A lasting profile remembers the script. A sign-in that redirects leaves nothing sealed.")
	agent.Do(action.Stop{})
	open("")
	person = handOff(t, agent)
	person.click(1000, keyRow)
	site.await("key")
	person.press("x")
	person.answer("hold", true, "reload")
	site.await("loaded")
	person.click(1000, noteRow)
	person.press("ada" + keyTab + canary + keyEnter)
	site.await("loaded")
	person.handBack()
	if got := evaluate(agent, "location.search"); got != `"?welcome"` {
		t.Errorf("the tab is at %s", got)
	}

	t.Log("Script in the tab's own page counts against a frame of another site.")
	open("?place=" + strings.Replace(other.url, w.Site.Host, otherSite, 1))
	person = handOff(t, agent)
	other.clickKey(person)
	person.press("x")
	person.answer("hold", true, "reload")
	site.await("loaded")
	other.clickKey(person)
	person.paste(canary + "frame")
	other.await("key=" + canary + "frame")
	person.handBack()
	other.await("key=")
	agent.Refused(action.Evaluate{Fn: "remembered", Ref: agent.Ref("Key")}, action.Forbidden)

	t.Log("A popup is asked about for its opener's script, and both are loaded afresh.")
	evaluate(agent, `void open("/form", "", "left=0,top=0,width=1280,height=800")`)
	site.await("loaded")
	person = handOff(t, agent)
	person.click(1000, keyRow)
	site.await("key")
	person.press("x")
	person.answer("hold", true, "reload")
	site.await("loaded")
	site.await("loaded")
	person.click(1000, keyRow)
	person.press(canary + "popup")
	site.await("key=" + canary + "popup")
	person.handBack()
	site.await("key=")
	agent.Refused(action.Evaluate{Fn: "1"}, action.Forbidden)
}

func TestAPersonTypesIntoChromiumsOwnPrompts(t *testing.T) {
	w := newWorld(t)
	site, agent := w.newFormSite(), w.Start().Agent("a")
	agent.Do(action.Open{URL: site.url + "/prompts"})
	person := handOff(t, agent)
	person.click(640, 400)
	person.answer("prompt", false, "ada")
	site.await("prompt=ada")
	person.answer("login", false, "ada")
	site.await("user=ada")
}

func TestInAHeadlessSandboxAPasswordIsHiddenFromAnAgentThatRunsNoScript(t *testing.T) {
	w := newWorld(t)
	site := w.newFormSite()
	agent := w.Start(headless, func(s *config.Settings, sandbox *config.Sandbox) {
		s.Browser.EvaluateEnabled, sandbox.Browser.HandoffTimeoutMs = false, 10_000
	}).Agent("a")

	t.Log("The server repeats a wrong password.")
	agent.Do(action.Open{URL: site.url + "/form"})
	person := handOff(t, agent)
	person.click(1000, keyRow)
	person.press(canary + "wrong")
	site.await("key=" + canary + "wrong")
	person.click(1000, submitRow)
	site.await("refused")
	person.handBack()
	agent.Sees("[hidden] is wrong")
	neverReads(t, agent)

	t.Log("It also fills in a PIN again, which is too short to hide.")
	agent.Do(action.Navigate{URL: site.url + "/form"})
	person = handOff(t, agent)
	person.click(1000, keyRow)
	person.press("4821" + keyEnter)
	site.await("refused")
	person.handBack()
	if got := flow.Reply[action.TextReply](agent, action.Text{Selector: "input"}).Text; got != "" {
		t.Errorf("the field holds %q", got)
	}

	t.Log("The person shows a PIN in a closed shadow root, whose page takes the keys itself, and walks away.")
	agent.Do(action.Navigate{URL: site.url + "/form?place=root"})
	person = handOff(t, agent)
	person.click(1000, keyRow)
	site.await("key")
	person.press("9173")
	site.await("key=9173")
	person.click(1000, showRow)
	site.await("shown")
	if got := flow.Reply[action.HandoffReply](agent, action.Handoff{Wait: true}); !got.TimedOut {
		t.Fatalf("the reply is %+v", got)
	}
	site.await("key=")
	if got := agent.Do(action.Snapshot{}).Text(); strings.Contains(got, `"Key"`) == strings.Contains(got, "9173") {
		t.Errorf("the snapshot is\n%s", got)
	}
}
