//go:build integration

package host

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// awaitOnDisk fails well before Chromium would write by itself: 30 seconds for a cookie, and a minute for a site's
// second change to localStorage.
func awaitOnDisk(t *testing.T, pattern, text string) {
	t.Helper()
	began := time.Now()
	testbed.Eventually(t, text+" is on disk", func() bool {
		if time.Since(began) > 20*time.Second {
			t.Fatalf("%s was left for Chromium to write", text)
		}
		// A journal that is not empty means that the write is still under way.
		written := slices.ContainsFunc(must(filepath.Glob(pattern)), func(path string) bool {
			content, _ := os.ReadFile(path)
			return bytes.Contains(content, []byte(text))
		})
		journal, _ := os.ReadFile(pattern + "-journal")
		return written && len(journal) == 0
	})
}

func (s *service) killBrowser() {
	r := s.record()
	if err := kill(r.PID); err != nil {
		s.t.Fatal(err)
	}
	testbed.Eventually(s.t, "the browser has ended", func() bool { return !r.exists() })
}

func TestALoginSurvivesAKill(t *testing.T) {
	s, site := newService(t), newSite(t, "127.0.0.1")
	cookies, storage := filepath.Join(s.dataDir(), "Default", "Cookies"), filepath.Join(s.dataDir(), "Default", "Local Storage", "*", "*.log")
	s.open(site.URL + "/login")
	awaitOnDisk(t, cookies, "lasting")
	s.killBrowser()
	s.wantTitle(site.URL, "visitor lasting session")

	// From here on there is no service, as when a person uses the window.
	port := *s.status().CDPURL
	s.host.Close()
	tabs := askJSON[[]listedTab](t, http.MethodGet, port+"/json")
	page := attachTool(t, tabs[slices.IndexFunc(tabs, func(tab listedTab) bool { return tab.Title == "visitor lasting session" })].SocketURL).Browser()
	for _, token := range []string{"signed-out", "signed-in"} {
		evaluate(t, page, "localStorage.token = '"+token+"'")
		awaitOnDisk(t, storage, token)
	}
	evaluate(t, page, "document.cookie = 'afterwards=1; max-age=3600'")
	for _, tab := range tabs {
		ask(t, http.MethodGet, port+"/json/close/"+tab.ID)
	}
	awaitOnDisk(t, cookies, "afterwards")
	s.killBrowser()

	s = startService(t, s.settings)
	s.open(site.URL)
	kept := s.do(action.Evaluate{Fn: "document.cookie + localStorage.token"})
	wantText(t, string(must(action.Result{Reply: kept}.MarshalJSON())), "lasting=", "session=", "afterwards=1", "signed-in")
}

// hasUnreadInput reports whether something waits to be read on a connection that a port has accepted.
func hasUnreadInput(port int) bool {
	// The local address, the remote one, the state "established", and the lengths of the two queues.
	row := regexp.MustCompile(fmt.Sprintf(`: \w+:%04X \S+ 01 \w+:0*[1-9A-F]`, port))
	return row.Match(must(os.ReadFile("/proc/net/tcp")))
}

func TestACallThatComesBeforeTheNewsOfAKillStartsTheBrowserAgain(t *testing.T) {
	s, site := newService(t), newSite(t, "127.0.0.1")
	s.open(site.URL)
	r := s.record()
	thaw := func() { _ = syscall.Kill(r.Keeper.PID, syscall.SIGCONT) }
	defer thaw()
	if err := syscall.Kill(r.Keeper.PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	testbed.AwaitFrozen(t, r.Keeper.PID)
	s.killBrowser()

	opened := make(chan error, 1)
	go func() {
		_, err := s.try(action.Open{URL: site.URL + "/beating"})
		opened <- err
	}()
	testbed.Eventually(t, "the call has used the old connection", func() bool { return hasUnreadInput(r.Port) })
	thaw()
	if err := <-opened; err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "the page runs", func() bool { return site.beats.Load() > 0 })
	if notes := s.takeNotes(); !strings.Contains(notes, "started again") || strings.Contains(notes, "made again") {
		t.Errorf("the notes are %q", notes)
	}
}
