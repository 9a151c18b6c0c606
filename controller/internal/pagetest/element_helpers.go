package pagetest

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// soonMs is the timeout of an action that is expected to keep trying and then fail.
const soonMs = 2500

// snapshot is a snapshot's reply, with checks on its text.
type snapshot struct{ *action.SnapshotReply }

func look(t testing.TB, tab *Tab, params action.Snapshot) snapshot {
	t.Helper()
	return snapshot{Reply[*action.SnapshotReply](t, tab, params)}
}

var refInLine = regexp.MustCompile(` \[ref=(\w+)\]`)

// plain is the text without its refs, whose numbers depend on what ran before.
func (s snapshot) plain() string { return refInLine.ReplaceAllString(s.Snapshot, "") }

// ref returns the ref on the first line that has one and holds text.
func (s snapshot) ref(t testing.TB, text string) string {
	t.Helper()
	for line := range strings.Lines(s.Snapshot) {
		if match := refInLine.FindStringSubmatch(line); match != nil && strings.Contains(refInLine.ReplaceAllString(line, ""), text) {
			return match[1]
		}
	}
	t.Fatalf("no line with a ref holds %s:\n%s", text, s.Snapshot)
	return ""
}

func (s snapshot) has(t testing.TB, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(s.plain(), text) {
			t.Errorf("the snapshot lacks %s:\n%s", text, s.Snapshot)
		}
	}
}

func (s snapshot) lacks(t testing.TB, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(s.plain(), text) {
			t.Errorf("the snapshot holds %s:\n%s", text, s.Snapshot)
		}
	}
}

// openAndLook opens a page that is given in place, and takes a snapshot.
func openAndLook(t testing.TB, b *Browser, html string) (*Tab, snapshot) {
	t.Helper()
	tab := b.OpenHTML(t, html)
	return tab, look(t, tab, action.Snapshot{})
}

// Debian serves a folder that a Debian package installs under /usr/share, and returns its path on the site.
func (s *Site) Debian(t testing.TB, debianPackage, folder string) string {
	t.Helper()
	if _, err := os.Stat("/usr/share/" + folder); err != nil {
		t.Fatalf("%v: run apt-get install %s", err, debianPackage)
	}
	files := http.FileServer(http.Dir("/usr/share/" + folder))
	return s.Handle(func(w http.ResponseWriter, r *http.Request) {
		_, r.URL.Path, _ = strings.Cut(r.URL.Path[1:], "/")
		files.ServeHTTP(w, r)
	})
}

// libraries are the placeholders of fixtures that use real widgets: each one's Debian package and folder.
var libraries = map[string][2]string{
	"{{react}}":      {"node-react", "nodejs/react/umd"},
	"{{react-dom}}":  {"node-react-dom", "nodejs/react-dom/umd"},
	"{{codemirror}}": {"libjs-codemirror", "javascript/codemirror"},
	"{{jquery}}":     {"libjs-jquery", "javascript/jquery"},
	"{{jquery-ui}}":  {"libjs-jquery-ui", "javascript/jquery-ui"},
}

// WithLibraries serves a fixture that names libraries, and returns its path.
func (s *Site) WithLibraries(t testing.TB, name string) string {
	t.Helper()
	page, err := fixtures.ReadFile("fixtures/" + name)
	if err != nil {
		t.Fatal(err)
	}
	html := string(page)
	for placeholder, library := range libraries {
		if strings.Contains(html, placeholder) {
			html = strings.ReplaceAll(html, placeholder, s.Debian(t, library[0], library[1]))
		}
	}
	return s.Page(html)
}
