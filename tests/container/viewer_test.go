//go:build integration

package container

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

// showsLoginPage is true once a canvas has login.html's background.
const showsLoginPage = `[...document.querySelectorAll("canvas")].some((canvas) => {
	const [r, g, b] = canvas.getContext("2d").getImageData(100, 400, 1, 1).data;
	return Math.hypot(r - 32, g - 96, b - 160) < 12;
})`

// keepScreenshot saves one where `go test -artifacts` keeps it for a person to look at.
func keepScreenshot(t *testing.T, person tab, name string) {
	t.Helper()
	shot, err := chromedp.Run(person.ctx, chromedp.CaptureScreenshot())
	must(t, err)
	must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name+".png"), shot, 0o644))
}

func (s *sandbox) awaitOutcome(t *testing.T) admin.Handoff {
	t.Helper()
	var status admin.Status
	for status.Handoff == nil || status.Handoff.Active() {
		var err error
		status, err = s.admin.Watch(s.ctx, status)
		must(t, err)
	}
	return *status.Handoff
}

// TestViewer has what is the container's own. tests/viewer has the rest.
func TestViewer(t *testing.T) {
	b := newBed(t)
	site, visitor := b.newSite(t), b.newPerson(t)
	s := b.start(t, managed)
	s.allowGateway(t)
	public := b.serve(t, viewer.Front(func(context.Context, viewer.Name) (http.Handler, error) { return s.admin.Viewer(), nil })) + viewer.Prefix + "one"
	agent := s.open(t, site.url+"/login.html")
	for _, open := range s.tabs(t) {
		if strings.HasPrefix(open.URL, site.url) {
			must(t, s.admin.Show(b.ctx, open.ID))
		}
	}
	ticket, err := s.admin.Ticket(b.ctx)
	must(t, err)
	person := visitor.open(t, ticket.Link(public))
	person.do(t, chromedp.EmulateViewport(1280, 720))
	person.until(t, showsLoginPage)
	person.untilText(t, "Watching the agent")

	t.Log("The public address does not reach the admin API.")
	for _, path := range []string{"/v1/status", "/../../v1/status", "/%2e%2e/v1/status", "/session", "/screen"} {
		request, err := http.NewRequest(http.MethodGet, public+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+s.adminToken)
		response, err := direct.Do(request)
		must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusGone {
			t.Errorf("%s: %s", path, response.Status)
		}
	}

	t.Log("While a person has control, the agent reaches nothing, and the sandbox stays.")
	const reason = "Please sign in, so that I can renew your books."
	status, err := s.admin.Handoff(b.ctx, admin.HandoffRequest{Reason: reason})
	must(t, err)
	person.untilText(t, reason)
	if status := s.relay(t, http.MethodGet, "/json/list", s.bearer(), nil); status != http.StatusLocked {
		t.Errorf("the relay answers the agent with %d", status)
	}
	if _, err := chromedp.Run(agent.ctx, chromedp.Title()); err == nil {
		t.Error("the agent can still read the page")
	}
	_, err = s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "a", Size: 0}, nil)
	wantCode(t, err, admin.CodeHandoff)
	wantCode(t, s.admin.Retire(b.ctx, status), admin.CodeInUse)

	t.Log("In a fresh sandbox, typing goes to the field with autofocus, and not to the address bar.")
	for _, step := range []struct{ text, seen, key string }{{"Zoë 李雷", "name=Zoë 李雷", "\t"}, {"s3Cret!", "password=s3Cret!", "\r"}} {
		_, err = chromedp.Call(person.ctx, input.InsertText, input.InsertTextParams{Text: step.text})
		must(t, err)
		site.await(t, step.seen)
		person.untilText(t, "Typing goes to")
		keepScreenshot(t, person, "handoff")
		person.do(t, chromedp.KeyEvent(step.key))
	}
	person.untilText(t, "/sign-in")
	person.do(t, chromedp.Click(chromedp.ID("hand-back")))
	handoff := s.awaitOutcome(t)
	if handoff.Outcome != admin.OutcomeReturned || !strings.HasPrefix(handoff.URL, site.url+"/sign-in?name=Zo") || strings.Contains(handoff.URL, "s3Cret") {
		t.Errorf("handoff = %+v", handoff)
	}
	if !slices.ContainsFunc(s.tabs(t), func(open target) bool { return open.ID == handoff.TargetID }) {
		t.Errorf("the agent cannot find the tab %q", handoff.TargetID)
	}
	if strings.Contains(s.logs(t), "s3Cret") {
		t.Error("the log has what the person typed")
	}
	if kept := s.shell(t, `cd /tmp/openclaw-home/.chrome/Default && grep -l -e 李雷 -e s3Cret "Web Data"* "Login Data"*`); kept != "" {
		t.Errorf("Chromium remembers what the person typed: %s", kept)
	}

	t.Log("An abandoned handoff times out.")
	_, err = s.admin.Handoff(b.ctx, admin.HandoffRequest{Timeout: 300 * time.Millisecond})
	must(t, err)
	if handoff := s.awaitOutcome(t); handoff.Outcome != admin.OutcomeTimedOut {
		t.Errorf("handoff = %+v", handoff)
	}
	person.untilText(t, "control went back to the agent")

	person.do(t, chromedp.Navigate("about:blank"))
	eventually(t, func() error {
		status, err := s.admin.Status(b.ctx)
		must(t, err)
		if status.Viewers != 0 {
			return fmt.Errorf("with nobody watching, there are %d viewers", status.Viewers)
		}
		return nil
	})
}
