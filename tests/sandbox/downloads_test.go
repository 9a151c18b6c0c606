//go:build integration && linux

package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// depot serves a page that is one link, and files that hold their own names. A file whose name starts with "slow" ends
// when release is closed, and /gate answers then.
type depot struct {
	url     string
	asked   chan string
	release chan struct{}
}

func newDepot(w *world) *depot {
	listener, err := net.Listen("tcp4", net.JoinHostPort(w.Site.Host, "0"))
	must(w.t, err)
	d := &depot{url: "http://" + listener.Addr().String(), asked: make(chan string, 16), release: make(chan struct{})}
	hold := func(r *http.Request) {
		select {
		case <-d.release:
		case <-r.Context().Done():
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><a href="/file/statement?pin=1234" target=_blank style="position: fixed; inset: 0">get</a>`)
	})
	mux.HandleFunc("/gate", func(_ http.ResponseWriter, r *http.Request) { hold(r) })
	mux.HandleFunc("/file/{name}", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		w.Header().Set("Content-Type", "application/pdf")
		w.Header().Set("Content-Disposition", "attachment; filename="+name+".pdf")
		_, _ = io.WriteString(w, name)
		w.(http.Flusher).Flush()
		if d.asked <- name; strings.HasPrefix(name, "slow") {
			hold(r)
		}
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	w.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return d
}

func shared(_ *config.Settings, sandbox *config.Sandbox) { sandbox.Scope = config.ScopeShared }

func (w *world) briefly(c *flow.Controller, a flow.Actor, params action.Params) string {
	result, err := c.Do(w.t.Context(), a.Caller, action.Request{Params: params, TimeoutMs: 500})
	if err != nil {
		return action.AsError(err).Text()
	}
	return result.Text()
}

func (w *world) collect(a flow.Actor) action.DownloadedFile {
	w.t.Helper()
	file := flow.Reply[action.DownloadReply](a, action.WaitForDownload{}).Download
	if content, err := os.ReadFile(file.Path); err != nil || string(content)+".pdf" != file.SuggestedFilename {
		w.t.Fatalf("%+v holds %q: %v", file, content, err)
	}
	return file
}

func TestWhatAPersonDownloadsGoesToTheAgentThatAsked(t *testing.T) {
	w := newWorld(t)
	d, c := newDepot(w), w.Start(shared)
	asker, other := c.Agent("asker"), c.Agent("other")
	other.Do(action.Open{URL: d.url})
	asker.Do(action.Open{URL: d.url})

	person := w.NewPerson()
	person.Open(flow.Reply[action.HandoffReply](asker, action.Handoff{Reason: "Get the statement"}).Link, "You have control")
	person.ClickScreen()
	<-d.asked
	person.Do(action.Click{Selector: "#hand-back"})
	person.Do(action.Wait{Text: "Watching the agent"})

	flow.Contains(t, w.briefly(c, other, action.WaitForDownload{}), "no download began")
	if file := w.collect(asker); file.URL != d.url+"/file/statement" {
		t.Errorf("got %+v", file)
	}
}

func TestDownloadsOutlastTheController(t *testing.T) {
	w := newWorld(t)
	d, c := newDepot(w), w.Start(shared, headless)
	start := func(a flow.Actor, name string) {
		w.briefly(c, a, action.Evaluate{Fn: fmt.Sprintf("location = '/file/%s'", name)})
		<-d.asked
		testbed.Eventually(t, "it is under way", func() bool { return strings.Contains(w.briefly(c, a, action.WaitForDownload{}), "goes on") })
	}
	for _, session := range []string{"early", "late", "idle"} {
		c.Agent(session).Do(action.Open{URL: d.url})
	}
	start(c.Agent("early"), "slow")
	c.Agent("late").Do(action.Evaluate{Fn: "void fetch('/gate').then(() => location = '/file/unseen')"})
	must(t, c.Close())
	close(d.release)
	<-d.asked

	c = w.Start(shared, headless)
	flow.Contains(t, w.briefly(c, c.Agent("idle"), action.WaitForDownload{}), "no download began")
	if early, late := w.collect(c.Agent("early")), w.collect(c.Agent("late")); early.SuggestedFilename != "slow.pdf" || late.SuggestedFilename != "unseen.pdf" {
		t.Errorf("got %+v and %+v", early, late)
	}

	t.Log("one that ends with its sandbox is reported by the next")
	d = newDepot(w)
	agent := c.Agent("early")
	agent.Do(action.Open{URL: d.url})
	start(agent, "slow")
	w.kill(agent.Sandbox().Name)
	flow.Contains(t, notes(agent.Do(action.Open{URL: d.url})), "A download began, but", "its browser ended")
}

func TestTheCopyOfAnUploadLeavesTheSandboxWithItsTab(t *testing.T) {
	w := newWorld(t)
	c := w.Start(headless, func(_ *config.Settings, sandbox *config.Sandbox) {
		sandbox.Docker.Tmpfs = []string{"/var/tmp:size=60m"}
	})
	agent := c.Agent("a")
	path, err := c.SaveUpload(t.Context(), agent.Caller, "large", flow.Content(20<<20))
	must(t, err)
	upload := action.Upload{Paths: []string{path}, Element: "input"}
	w.open(agent, "/pages/upload.html")
	agent.Do(upload)
	agent.Refused(upload, action.Exhausted, "disk is full")
	agent.Do(action.Close{})
	w.open(agent, "/pages/upload.html")
	testbed.Eventually(t, "there is room again", func() bool { _, err := agent.Try(upload); return err == nil })
}
