//go:build integration

package dom_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// bundle builds a script with the packages of tests/apps, and returns the HTML that loads it and its styles.
func bundle(t *testing.T, site *pagetest.Site, script string) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), testbed.App(t, "node_modules/.bin/esbuild"), "--bundle", "--minify", "--log-level=error",
		"--loader:.ttf=dataurl", "--outfile="+filepath.Join(dir, "app.js"))
	build.Dir, build.Stdin = testbed.App(t, "."), strings.NewReader(script)
	if err := os.WriteFile(filepath.Join(dir, "app.css"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	path := site.Handle(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(dir, filepath.Base(r.URL.Path)))
	})
	return fmt.Sprintf(`<link rel=stylesheet href=%s/app.css><script src=%[1]s/app.js></script>`, path)
}

func TestCodeEditorsAreReadWhole(t *testing.T) {
	d := pagetest.NewDirect(t)
	var code strings.Builder
	for i := range 400 {
		fmt.Fprintf(&code, "def step_%d():\n\treturn  %[1]d\n\n", i)
	}
	code.WriteString("# the end")
	// As in a bundled app, no global leads to the editors.
	libraries := bundle(t, d.Site, `
		import * as monaco from './node_modules/monaco-editor/esm/vs/editor/editor.api.js';
		import {EditorView, basicSetup} from 'codemirror';
		window.startMonaco = (value, editContext) => void monaco.editor.create(box, {value, editContext});
		window.startCodeMirror = (doc) => void new EditorView({doc, parent: box, extensions: [basicSetup, EditorView.theme({'&': {height: '200px'}})]});`)
	for name, start := range map[string]string{
		"Monaco with EditContext": "startMonaco(%q, true)", "Monaco with a textarea": "startMonaco(%q, false)", "CodeMirror 6": "startCodeMirror(%q)",
	} {
		t.Run(name, func(t *testing.T) {
			tab := d.OpenHTML(t, `<p>Before</p><div id=box style="height:200px"></div><p>After</p>`+libraries)
			tab.Eval(t, fmt.Sprintf(start, code.String()))
			tab.Expect(t, "box.textContent.includes('step_399')", "false")
			if text := pagetest.Reply[*action.TextReply](t, tab, action.Text{}).Text; text != "Before\n\n"+code.String()+"\n\nAfter" {
				t.Errorf("the text is:\n%.300s\n…\n%s", text, text[max(0, len(text)-300):])
			}
			snapshot := pagetest.Reply[*action.SnapshotReply](t, tab, action.Snapshot{}).Snapshot
			if !strings.Contains(snapshot, `def step_0():\n\treturn  0\n\n`) || !strings.Contains(snapshot, "# the end") || strings.Count(snapshot, "step_1()") != 1 {
				t.Errorf("the snapshot has:\n%s", snapshot)
			}
		})
	}
}
