//go:build integration

package dom_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
)

func TestWhatIsReadIsWhatChromiumPaints(t *testing.T) {
	d := pagetest.NewDirect(t)
	conn, err := cdp.Dial(t.Context(), cdp.Endpoint{URL: d.Chromium.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	judge := func(t *testing.T, tab *pagetest.Tab, awaited string) {
		t.Helper()
		tab.Do(t, action.Wait{Text: awaited})
		session, err := conn.Attach(t.Context(), target.ID(tab.ID))
		if err != nil {
			t.Fatal(err)
		}
		// An app may still be drawing, so only a reading between two like captures counts.
		for range 20 {
			painted := capturePaint(t, session)
			text := pagetest.Reply[*action.TextReply](t, tab, action.Text{MaxChars: 5_000_000}).Text
			snapshot := pagetest.Reply[*action.SnapshotReply](t, tab, action.Snapshot{MaxChars: 5_000_000}).Snapshot
			if maps.Equal(painted.maybe, capturePaint(t, session).maybe) {
				if err := painted.compare(text, snapshot); err != nil {
					t.Errorf("at %q: %v", awaited, err)
				}
				return
			}
		}
		t.Fatalf("the page with %q never came to rest", awaited)
	}

	t.Run("documents", func(t *testing.T) {
		python := d.Site.Debian(t, "python3.11-doc", "doc/python3.11/html")
		reference := d.Site.Debian(t, "debian-reference-zh-cn debian-reference-ja", "debian-reference")
		for path, awaited := range map[string]string{
			python + "/":                            "Tutorial",
			python + "/library/json.html":           "JSONDecoder",
			python + "/reference/expressions.html":  "Operator precedence",
			reference + "/ch03.zh-cn.html":          "systemd",
			reference + "/ch08.ja.html":             "UTF-8",
			d.Site.WithLibraries(t, "widgets.html"): "a",
		} {
			judge(t, d.Open(t, path), awaited)
		}
	})
	t.Run("Gitea", func(t *testing.T) {
		gitea, err := apps.StartGitea(t.Context(), apps.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(gitea.Stop)
		tab := d.Open(t, gitea.URL+"/user/login")
		judge(t, tab, "Password")
		tab.Do(t, action.Type{Selector: "#user_name", Text: apps.GiteaUser})
		tab.Do(t, action.Type{Selector: "#password", Text: apps.GiteaPassword, Submit: true})
		judge(t, tab, "contributions")
		for path, awaited := range map[string]string{"": "settings.py", "/issues": "Open", "/issues/3": "Labels", "/pulls/25/files": "changed", "/src/branch/main/prices.csv": "Blame"} {
			tab.Do(t, action.Navigate{URL: gitea.URL + apps.GiteaRepository + path})
			judge(t, tab, awaited)
		}
	})
	t.Run("JupyterLab", func(t *testing.T) {
		jupyter, err := apps.StartJupyter(t.Context(), apps.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(jupyter.Stop)
		tab := d.Open(t, jupyter.URL+"/lab?token="+apps.JupyterToken)
		judge(t, tab, "Markdown File")
		tab.Do(t, action.Click{Selector: `text="notes.md"`, DoubleClick: true})
		judge(t, tab, "Ln 1")
		tab.Do(t, action.Click{Selector: `text="File"`})
		judge(t, tab, "New Launcher")
	})
	t.Run("Node-RED", func(t *testing.T) {
		red, err := apps.StartNodeRED(t.Context(), apps.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(red.Stop)
		if err := red.Reset(t.Context(), apps.Node{ID: "f1", Flow: "flow", Outputs: 1, Type: "function", Name: "Add tax", X: 300, Y: 100, Func: "msg.payload *= 1.2;\nreturn msg;"}); err != nil {
			t.Fatal(err)
		}
		tab := d.Open(t, red.URL)
		judge(t, tab, "Add tax")
		tab.Do(t, action.Click{Selector: "g#f1", DoubleClick: true})
		judge(t, tab, "return msg;")
	})
}

var (
	markedText   = regexp.MustCompile(`\[invisible: .*\]`)
	quoted       = `"(?:[^"\\]|\\.)*"`
	snapshotLine = regexp.MustCompile(`^ *- \S+?( ` + quoted + `)?((?: \[(?:` + quoted + `|[^\]"])*\])*)(?: value=(` + quoted + `))?(?::(?: (.*))?)?$`)
)

func (p paintedWords) compare(text, snapshot string) error {
	// Names and values come from ARIA too. The text of a line is only what is drawn.
	var all, unmarked strings.Builder
	for line := range strings.SplitSeq(snapshot, "\n") {
		parts := snapshotLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		for _, i := range []int{1, 3, 4} {
			part := strings.TrimSpace(parts[i])
			if plain, err := strconv.Unquote(part); err == nil && part[0] == '"' {
				part = plain
			}
			all.WriteString(part + " ")
			if i == 4 && !strings.Contains(parts[2], "[invisible]") {
				unmarked.WriteString(part + " ")
			}
		}
	}
	if len(p.sure) < 10 {
		return fmt.Errorf("only %v is painted", p.sure)
	}
	return errors.Join(
		lacking("painted, and not as often in the text", p.sure, countWords(text), true),
		lacking("painted, and not in the snapshot", p.sure, countWords(all.String()), false),
		lacking("in the text, and not painted", countWords(markedText.ReplaceAllString(text, " ")), p.maybe, false),
		lacking("in the snapshot, and not painted", countWords(unmarked.String()), p.maybe, false),
	)
}

// lacking names the words of want that are not in got.
func lacking(fault string, want, got map[string]int, asOften bool) error {
	words := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(word string) bool { return got[word] >= want[word] || !asOften && got[word] > 0 })
	if len(words) == 0 {
		return nil
	}
	return fmt.Errorf("\n%d words are %s: %q", len(words), fault, words[:min(len(words), 40)])
}
