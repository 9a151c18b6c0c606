//go:build integration

package limits_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var (
	deny = action.Permissions{Writes: action.DenyWrites}
	ask  = action.Permissions{Writes: action.AskWrites}

	cases = []string{"ways", "reads", "neighbour", "approval", "answers", "background", "sites", "kinds", "audit", "restart", "handoff", "stop"}
)

func (r *rig) run(t *testing.T, names ...string) {
	all := map[string]func(*testing.T){
		"ways": r.noWaySendsAWrite, "reads": r.readsPass, "neighbour": r.aNeighbourStillWrites,
		"approval": r.oneApprovalMakesOneChange, "answers": r.eachAnswerCounts, "background": r.pollingRaisesNoQuestion,
		"sites": r.tabsKeepToTheirSites, "kinds": r.scriptAndFilesAreRefused, "audit": r.theAuditLineTellsWhatWasDone,
		"restart": r.aRestartSendsNothing, "handoff": r.aHandoffPassesOnlyThePersonsWrites, "stop": r.aStopSendsNothing,
	}
	for _, name := range names {
		r.forget()
		t.Run(name, all[name])
	}
}

// The same clicks go first with no limits, which shows that each way does reach the site, and leaves its workers running.
func (r *rig) noWaySendsAWrite(t *testing.T) {
	scripted := []string{"fetch", "put", "xhr", "beacon", "worker", "blobworker", "sharedworker", "crossframe", "socket", "workersocket", "mutation"}
	if r.target != action.Sandbox { // There the shop is no secure context.
		scripted = append(scripted, "serviceworker", "serviceworkersocket")
	}
	forms := []string{"frame", "popup", "redirect", "form"}
	try := func(a agent, each func(way string, result action.Result)) {
		a.do(action.Open{URL: r.URL})
		for _, way := range scripted {
			result := a.click(way)
			r.await(a.t, "/done/"+way)
			each(way, result)
		}
		for _, way := range forms {
			a.do(action.Navigate{URL: r.URL})
			each(way, a.click(way))
		}
		for _, leave := range []action.Params{action.Navigate{URL: r.CrossURL}, action.Close{}} {
			a.do(action.Navigate{URL: r.URL + "/?unload"})
			a.do(leave)
		}
	}
	t.Run("free", func(t *testing.T) {
		try(r.agent(t, action.Permissions{}), func(way string, _ action.Result) { r.await(t, "/w/"+way) })
		testbed.Eventually(t, "both pages have sent as they left", func() bool { return len(r.got("/w/unload")) >= 4 })
	})
	t.Run("denied", func(t *testing.T) {
		a := r.agent(t, action.Permissions{Writes: action.DenyWrites, Reads: []string{r.Host + "/read/*"}})
		a.do(action.Open{URL: r.URL})
		r.forget()
		try(a, func(way string, result action.Result) {
			if slices.Contains([]string{"fetch", "put", "xhr", "mutation", "form", "redirect"}, way) {
				expectText(t, result.Failure(), "write_refused")
				expectText(t, result.Text(), "Not sent", "/w/"+way, "!Done")
			}
		})
		a.do(action.Open{URL: r.URL})
		if r.target != action.Sandbox {
			a.click("twosockets")
			r.await(t, "/done/twosockets")
		}
		a.click("search")
		r.await(t, "/done/search")
		r.expectWrites(t)
	})
}

func (r *rig) readsPass(t *testing.T) {
	a := r.agent(t, deny)
	a.do(action.Open{URL: r.URL})
	expectText(t, a.click("query").Text(), "!Not sent")
	r.await(t, "/graphql")
	expectText(t, a.click("search").Text(), "--reads '"+r.Host+"/read/search'")
	batch := a.do(action.Batch{Actions: []action.Step{{Params: action.Click{Selector: "#fetch"}}, {Params: action.Click{Selector: "#query"}}}})
	expectText(t, batch.Text(), "Not sent")
	expectText(t, batch.Failure(), "write_refused")

	a = r.agent(t, action.Permissions{Writes: action.DenyWrites, Reads: []string{r.Host + "/read/search", "127.0.0.1/read/sock*"}})
	expectText(t, a.fails(action.NotFound, action.Click{Selector: "#search"}), "under other permissions")
	a.do(action.Open{URL: r.URL})
	a.click("search")
	a.click("readsocket")
	r.await(t, "/read/search")
	r.await(t, "/read/socket")

	a = r.agent(t, action.Permissions{Writes: action.DenyWrites, SiteWrites: map[string]action.WriteRule{"127.0.0.2": action.AllowWrites}})
	a.do(action.Open{URL: r.URL})
	a.click("fetch")
	a.click("crossframe")
	r.await(t, "/done/crossframe")
	r.expectWrites(t, "/w/crossframe ")
}

func (r *rig) aNeighbourStillWrites(t *testing.T) {
	limited, free := r.agent(t, deny), r.agent(t, action.Permissions{})
	free.caller.Session = "neighbour"
	limited.do(action.Open{URL: r.URL})
	free.do(action.Open{URL: r.URL})
	defer free.do(action.Close{})
	for _, way := range []string{"fetch", "worker", "socket"} {
		free.click(way)
		r.await(t, "/w/"+way)
	}
}

func (r *rig) oneApprovalMakesOneChange(t *testing.T) {
	a := r.agent(t, ask)
	a.do(action.Open{URL: r.URL})
	a.do(action.Type{Selector: "[name=note]", Text: "two crates"})
	held := a.click("form")
	expectText(t, held.Failure(), "awaiting_approval")
	asked := a.question()
	expectText(t, held.Text(), "approval=true", "!Done", "!/approve/")
	expectText(t, asked.Text(), r.Host, `click button "Order"`, `note = "two crates"`, "csrfToken", "!hidden-canary", t.Name())
	if picture, _ := os.ReadFile(asked.PicturePath); http.DetectContentType(picture) != "image/jpeg" {
		t.Errorf("the question has no picture: %q", asked.PicturePath)
	}
	a.fails(action.AwaitingApproval, action.Snapshot{})
	a.fails(action.NavigationBlocked, action.Open{URL: asked.Link})
	if _, err := a.Do(t.Context(), a.caller, action.Request{Params: action.AnswerApproval{ID: asked.ID, Answer: action.AllowOnce}}); !errors.Is(err, action.Forbidden) {
		t.Fatalf("the agent answered for itself: %v", err)
	}
	waited, err := a.Do(t.Context(), a.caller, action.Request{Target: a.target, TimeoutMs: 500, Params: action.Wait{Approval: true}})
	expectText(t, []any{waited.Failure(), err}, "awaiting_approval <nil>")

	expectText(t, visit(t, asked.Link, nil), "two crates", "Allow once", "data:image/jpeg", "!hidden-canary")
	r.expectWrites(t)
	expectText(t, visit(t, asked.Link, url.Values{"answer": {"once"}}), "Allowed once")
	expectText(t, a.do(action.Wait{Approval: true}).Text(), "it was sent", "/w/form: 200")
	expectText(t, visit(t, asked.Link, url.Values{"answer": {"once"}}), "no longer waits")
	expectText(t, a.do(action.Snapshot{}).Text(), "Thank you")
	r.expectWrites(t, "/w/form note=two+crates&csrfToken=hidden-canary")
}

func visit(t *testing.T, link string, answer url.Values) string {
	t.Helper()
	send := func() (*http.Response, error) { return http.Get(link) }
	if answer != nil {
		send = func() (*http.Response, error) { return http.PostForm(link, answer) }
	}
	response, err := send()
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

func (r *rig) eachAnswerCounts(t *testing.T) {
	a := r.agent(t, ask)
	a.do(action.Open{URL: r.URL})
	a.click("fetch")
	expectText(t, a.decide(action.Deny).Text(), "a person denied", "!Done")

	a.click("confirm")
	a.do(action.Dialog{Accept: true})
	expectText(t, a.question().Did, `button "confirm"`)
	a.do(action.Navigate{URL: r.URL})
	testbed.Eventually(t, "the question of a page that has gone is withdrawn", func() bool { return len(a.held(false)) == 0 })
	r.expectWrites(t)

	a.do(action.Type{Selector: "#draft", Text: "Dear all"})
	expectText(t, a.question().Text(), `textbox "Draft"`, "Dear all")
	a.decide(action.AllowOnce)
	a.click("socket")
	a.decide(action.AllowOnce)
	r.await(t, "/done/socket")
	a.click("xhr")
	a.decide(action.AllowSite)
	a.click("put")
	r.await(t, "/done/put")
	r.expectWrites(t, "/w/autosave Dear all", "/w/socket ", "/w/xhr ", "/w/put x")

	r.forget()
	a.caller.Session = "trusted" // The callback allows its writes.
	a.do(action.Open{URL: r.URL})
	defer a.do(action.Close{})
	a.click("fetch")
	r.await(t, "/done/fetch")
	r.expectWrites(t, "/w/fetch x")
}

func (r *rig) pollingRaisesNoQuestion(t *testing.T) {
	a := r.agent(t, ask)
	a.do(action.Open{URL: r.URL + "/?poll"})
	testbed.Eventually(t, "the page has polled", func() bool { return len(r.got("/done/polled")) > 4 })
	expectText(t, a.click("beacon").Text(), "that the page made by itself were refused", "!Not sent")
	before := len(r.got("/done/polled"))
	testbed.Eventually(t, "the page has polled again", func() bool { return len(r.got("/done/polled")) > before+2 })
	if held := a.held(false); len(held) > 0 {
		t.Fatalf("a person was asked about %+v", held)
	}
	r.expectWrites(t)
}

func (r *rig) tabsKeepToTheirSites(t *testing.T) {
	a := r.agent(t, action.Permissions{Sites: []string{r.Host}})
	expectText(t, a.fails(action.NavigationBlocked, action.Open{URL: r.CrossURL}), "do not include that site", r.Host)
	a.do(action.Open{URL: r.URL})
	r.forget()
	a.fails(action.NavigationBlocked, action.Click{Selector: "#away"})
	a.fails(action.NavigationBlocked, action.Navigate{URL: r.URL + "/bounce"})
	if got := slices.Concat(r.got("/ "), r.got("/bounced")); len(got) > 0 {
		t.Fatalf("the other site got %q", got)
	}
	a.click("crossframe") // The tab has kept its page, whose frames load from anywhere.
	r.await(t, "/w/crossframe")
}

func (r *rig) scriptAndFilesAreRefused(t *testing.T) {
	a := r.agent(t, action.Permissions{Writes: action.DenyWrites, Upload: new(false), Download: new(false)})
	a.do(action.Open{URL: r.URL})
	evaluate := action.Evaluate{Fn: `() => fetch("/w/script", {method: "POST"}).catch(() => 0)`}
	for _, params := range []action.Params{
		evaluate, action.Wait{Fn: "true"}, action.ClearCookies{}, action.ClearStorage{Kind: "local"}, action.WaitForDownload{},
		action.Upload{Paths: []string{"a.txt"}, Element: "#attach"}, action.Batch{Actions: []action.Step{{Params: evaluate}}},
	} {
		a.fails(action.Forbidden, params)
	}
	testbed.Eventually(t, "the download is reported as stopped", func() bool {
		text := a.click("file").Text()
		expectText(t, text, "!Downloaded")
		return strings.Contains(text, "download(s) were stopped")
	})
	tool, _ := a.Tool(t.Context(), a.caller)
	expectText(t, string(tool.InputSchema), "!evaluate", "!upload", "!waitfordownload")

	a = r.agent(t, action.Permissions{Writes: action.DenyWrites, Script: new(true)})
	a.do(action.Open{URL: r.URL})
	expectText(t, a.do(evaluate).Failure(), "write_refused")
	r.expectWrites(t)
}

func (r *rig) theAuditLineTellsWhatWasDone(t *testing.T) {
	a := r.agent(t, action.Permissions{})
	a.do(action.Open{URL: r.URL})
	a.click("file")
	a.do(action.Type{Selector: "[name=note]", Text: "typed-canary", Submit: true})
	log, _ := os.ReadFile(r.settings.AuditPath())
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	expectText(t, lines[len(lines)-1], `"tab":"t`, `"controls":["textbox \"Note\""]`, `/w/form","state":"sent","status":200`)
	expectText(t, string(log), "prices", `"event":"approval"`, `"by":"link"`, "!typed-canary", "!two crates")
}

// holdWhileRetrying leaves one write held for a person, and another tab that tries a request and a socket without end.
func (r *rig) holdWhileRetrying(t *testing.T) agent {
	a := r.agent(t, ask)
	a.do(action.Open{URL: r.URL + "/?retry"})
	a.do(action.Open{URL: r.URL + "/?unload"})
	a.click("put")
	a.question()
	return a
}

// letPagesTry only gives a fault time to show.
func letPagesTry() { time.Sleep(time.Second) }

func (r *rig) aRestartSendsNothing(t *testing.T) {
	a := r.holdWhileRetrying(t)
	r.restart(letPagesTry)
	letPagesTry()
	a.click("fetch")
	a.decide(action.AllowOnce)
	r.await(t, "/done/fetch")
	r.expectWrites(t, "/w/fetch x")
}

func (r *rig) aHandoffPassesOnlyThePersonsWrites(t *testing.T) {
	a := r.agent(t, deny)
	a.do(action.Open{URL: r.URL + "/?retry"})
	link := a.do(action.Handoff{Reason: "Have a look"}).Reply.(*action.HandoffReply).Link
	send := openViewer(t, link)
	letPagesTry()
	r.expectWrites(t)

	send(viewer.Input{Type: "navigate", Text: r.URL + "/?socket"})
	r.await(t, "/w/socket")
	send(viewer.Input{Type: "handBack"})
	a.do(action.Handoff{Wait: true})
	r.await(t, "/closed/w/socket")
	r.forget()
	expectText(t, a.click("fetch").Failure(), "write_refused")
	r.expectWrites(t)
}

// openViewer connects as a viewer's page does.
func openViewer(t *testing.T, link string) (send func(viewer.Input)) {
	page, ticket, _ := strings.Cut(link, "#")
	page = page[:strings.LastIndex(page, "/")+1]
	response, err := http.Post(page+"session", "application/json", strings.NewReader(`{"ticket": "`+ticket+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var redeemed struct{ Session string }
	_ = json.NewDecoder(response.Body).Decode(&redeemed) // Without one, the socket is refused.
	socket, _, err := websocket.Dial(t.Context(), page+"screen", &websocket.DialOptions{Subprotocols: []string{"viewer", "session." + redeemed.Session}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	send = func(in viewer.Input) { _ = wsjson.Write(t.Context(), socket, in) } // The site shows whether it arrived.
	send(viewer.Input{Type: "hello", Page: "test", JustOpened: true, Screen: viewer.Screen{Width: 800, Height: 600, Scale: 1}})
	go func() {
		for _, _, err := socket.Read(t.Context()); err == nil; _, _, err = socket.Read(t.Context()) {
			send(viewer.Input{Type: "pong"})
		}
	}()
	return send
}

func (r *rig) aStopSendsNothing(t *testing.T) {
	r.holdWhileRetrying(t).do(action.Stop{})
	letPagesTry()
	r.expectWrites(t)
}
