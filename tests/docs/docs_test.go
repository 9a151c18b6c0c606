// Package docs_test runs the examples of the manual, and programs that follow the released one.
package docs_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// pages maps the path of each page of the manual to its text.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(testbed.Root(t), "docs", "*.md"))
	top, _ := filepath.Glob(filepath.Join(testbed.Root(t), "*.md"))
	texts := map[string]string{}
	for _, path := range append(paths, top...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func blocks(language, text string) []string { return captures("(?s)```"+language+"\n(.*?)```", text) }

func TestLinksLeadSomewhere(t *testing.T) {
	all, punctuation := pages(t), regexp.MustCompile(`[^\w -]`)
	for page, text := range all {
		for _, link := range captures(`\]\(([^):]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			hasAnchor := anchor == "" || slices.ContainsFunc(captures(`(?m)^#+ (.*)`, all[target]), func(heading string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			})
			if _, err := os.Stat(target); err != nil || !hasAnchor {
				t.Errorf("%s links to %s", filepath.Base(page), link)
			}
		}
	}
}

// released holds programs and settings that follow the first release's manual.
const released = "testdata/released"

func TestSettingsExamplesLoadWithNoWarning(t *testing.T) {
	for page, text := range pages(t) {
		for _, example := range blocks("json5", text) {
			t.Run(filepath.Base(page), func(t *testing.T) { loadSettings(t, example) })
		}
	}
}

func TestSettingsForTheReleasedManualStillLoad(t *testing.T) {
	files, err := os.ReadDir(filepath.Join(released, "settings"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			example, err := os.ReadFile(filepath.Join(released, "settings", file.Name()))
			if err != nil {
				t.Fatal(err)
			}
			loadSettings(t, string(example))
		})
	}
}

func loadSettings(t *testing.T, example string) {
	dir := t.TempDir()
	t.Setenv("OPENCLAW_STATE_DIR", dir)
	for _, name := range captures(`\$\{(\w+)\}`, example) {
		t.Setenv(name, "value")
	}
	if err := os.WriteFile(filepath.Join(dir, "sandbox-browser.json5"), []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(example, "rootCA.pem") {
		server := httptest.NewTLSServer(nil)
		server.Close()
		if err := os.WriteFile(filepath.Join(dir, "rootCA.pem"), server.Certificate().Raw, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if settings, err := config.Load(config.Options{}); err != nil {
		t.Error(err)
	} else if len(settings.Warnings) > 0 {
		t.Error(settings.Warnings)
	}
}
