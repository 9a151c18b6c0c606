//go:build integration

package dom_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// widgets drives a page by the refs that its snapshots show.
type widgets struct {
	*testing.T
	tab *pagetest.Tab
}

// ref returns the ref on the first line of a new snapshot that has some text.
func (w widgets) ref(text string) string {
	w.Helper()
	snapshot := pagetest.Reply[*action.SnapshotReply](w, w.tab, action.Snapshot{}).Snapshot
	refs := regexp.MustCompile(` \[ref=(\w+)\]`)
	for line := range strings.Lines(snapshot) {
		if match := refs.FindStringSubmatch(line); match != nil && strings.Contains(refs.ReplaceAllString(line, ""), text) {
			return match[1]
		}
	}
	w.Fatalf("no line with a ref has %s:\n%s", text, snapshot)
	return ""
}

// do runs an action that must have nothing to remark, and then checks the value of a script.
func (w widgets) do(params action.Params, script, want string) {
	w.Helper()
	result, err := w.tab.Within(20_000).Try(w, params)
	if err != nil {
		w.Errorf("%T%.100v: %v", params, fmt.Sprint(params), err)
		return
	}
	if reply, setsFields := result.Reply.(*action.InputReply); len(result.Notes) > 0 || setsFields && len(reply.Changed) > 0 {
		w.Errorf("%T%.100v answered %s", params, fmt.Sprint(params), result.Text())
	}
	if got := w.tab.Eval(w, script); got != want {
		w.Errorf("%T%.100v: %s = %.200q, want %.200q", params, fmt.Sprint(params), script, got, want)
	}
}

func (w widgets) choose(name, want string, values ...string) {
	w.Helper()
	w.do(action.Select{Ref: w.ref(`combobox "` + name), Values: append([]string{}, values...)}, "String(state."+name+" ?? '')", want)
}

func TestRealWidgetsTakeInput(t *testing.T) {
	d := pagetest.NewDirect(t)
	script, err := os.ReadFile("testdata/widgets.js")
	if err != nil {
		t.Fatal(err)
	}
	libraries := bundle(t, d.Site, string(script))
	start := func(t *testing.T, group string) widgets {
		tab := d.OpenHTML(t, `<meta charset=utf-8><body>`+libraries+`<script>start('`+group+`')</script>`)
		tab.Do(t, action.Wait{Selector: "input, [contenteditable]"})
		return widgets{t, tab}
	}

	t.Run("Ant Design", func(t *testing.T) {
		w := start(t, "antd")
		w.choose("single", "v120", "Item 120")
		w.choose("single", "v2", "Item 2")
		w.choose("single", "")
		w.choose("searched", "v19876", "Item 19876")
		w.choose("several", "v1,v30", "Item 1", "Item 30")
		w.choose("several", "")
		w.choose("tree", "pear", "Pear")
		w.choose("cascade", "fruit,pear", "Fruit", "Pear")
		w.do(action.Type{Ref: w.ref(`combobox "suggested"`), Text: "Ite"}, "state.suggested", "Ite")
		w.do(action.Type{Ref: w.ref(`"day"`), Text: "2024-02-29", Submit: true}, "state.day", "2024-02-29")
		w.do(action.Type{Ref: w.ref("Character 1"), Text: "482913"}, "state.code", "482913")
		w.do(action.Fill{Fields: []action.FillField{
			{Ref: w.ref(`spinbutton "amount"`), Value: "1.5"}, {Ref: w.ref(`switch "on"`), Value: "true"}, {Ref: w.ref(`checkbox "agree"`), Value: "true"},
			{Ref: w.ref(`radio "Paid"`), Value: "true"}, {Ref: w.ref(`slider "level"`), Value: "4"}, {Ref: w.ref(`combobox "single`), Value: "Item 5"},
		}}, "[state.amount, state.on, state.agree, state.plan, state.level, state.single].join()", "1.5,true,true,Paid,4,v5")
	})

	t.Run("react-select", func(t *testing.T) {
		w := start(t, "reactSelect")
		w.choose("single", "v40", "Item 40")
		w.choose("single", "")
		w.choose("fixed", "v4", "Item 4")
		w.choose("several", "v1,v7,v9", "Item 1", "Item 7", "Item 9")
		w.choose("several", "")
		w.choose("remote", "v33", "Item 33")
		w.do(action.Fill{Fields: []action.FillField{{Ref: w.ref(`combobox "single`), Value: "Item 3"}}}, "state.single", "v3")
	})

	t.Run("AG Grid", func(t *testing.T) {
		w := start(t, "grid")
		w.tab.Do(t, action.Wait{Text: "Item 2"})
		const row = "Object.values(grid.getDisplayedRowAtIndex(0).data).join()"
		w.tab.Do(t, action.Click{Ref: w.ref(`gridcell "Item 0"`), DoubleClick: true})
		w.do(action.Type{Ref: w.ref(`textbox "Input Editor"`), Text: "First", Submit: true}, row, "First,Small")
		w.tab.Do(t, action.Click{Ref: w.ref(`gridcell "Small"`), DoubleClick: true})
		w.do(action.Select{Ref: w.ref("combobox"), Values: []string{"Large"}}, row, "First,Large")
		w.do(action.Fill{Fields: []action.FillField{{Ref: w.ref(`checkbox "Press Space to toggle row`), Value: "true"}}}, "grid.getSelectedRows()[0].name", "First")
		gone := w.ref(`gridcell "Item 1"`)
		w.tab.Do(t, action.Scroll{Ref: gone, DeltaY: 4000})
		w.tab.FailWith(t, action.Click{Ref: gone}, action.StaleRef)
		w.tab.Do(t, action.Type{Ref: w.ref(`"Name Filter Input"`), Text: "Item 499"})
		w.tab.Do(t, action.Wait{Fn: "grid.getDisplayedRowCount() === 1"})
	})

	t.Run("Lexical and Quill", func(t *testing.T) {
		w := start(t, "richText")
		for _, name := range []string{"Lexical", "Quill"} {
			ref := w.ref(`textbox "` + name)
			for _, text := range []string{"héllo 世界", "one\n\nthree <b>", strings.Repeat("a line\n", 300) + "end", "x", ""} {
				w.do(action.Type{Ref: ref, Text: text}, "state."+name, text)
			}
			w.do(action.Type{Ref: ref, Text: "key by key", Slowly: true}, "state."+name, "key by key")
		}
	})

	t.Run("jquery.maskedinput", func(t *testing.T) {
		mask, err := os.ReadFile(testbed.App(t, "node_modules/jquery.maskedinput/src/jquery.maskedinput.js"))
		if err != nil {
			t.Fatal(err)
		}
		tab := d.OpenHTML(t, `<input id=phone><input id=other><script src=`+d.Site.Debian(t, "libjs-jquery", "javascript/jquery")+`/jquery.js></script>
			<script>`+string(mask)+`;$('#phone').mask('(999) 999-9999')</script>`)
		for i, slowly := range []bool{false, true, true, false} {
			want := fmt.Sprintf("(555) 010-447%d", i)
			reply := pagetest.Reply[*action.InputReply](t, tab, action.Type{Selector: "#phone", Text: fmt.Sprint("555010447", i), Slowly: slowly})
			if len(reply.Changed) != 1 || reply.Changed[0].Value != want {
				t.Errorf("slowly=%v read back %+v", slowly, reply.Changed)
			}
			tab.Do(t, action.Click{Selector: "#other"})
			tab.Expect(t, "phone.value", want)
		}
	})
}

func TestCodeEditorsAreReplacedExactly(t *testing.T) {
	d := pagetest.NewDirect(t)
	libraries := bundle(t, d.Site, `
		import * as monaco from 'monaco-editor';
		import {EditorView, basicSetup} from 'codemirror';
		import {python} from '@codemirror/lang-python';
		window.startMonaco = (editContext) => {
			const editor = monaco.editor.create(box, {value: 'old\n'.repeat(99), language: 'python', editContext});
			window.code = () => editor.getValue();
		};
		window.startCodeMirror = () => {
			const view = new EditorView({doc: 'old\n'.repeat(99), parent: box, extensions: [basicSetup, python(), EditorView.theme({'&': {height: '200px'}})]});
			window.code = () => view.state.doc.toString();
		};`)
	for name, start := range map[string]string{
		"Monaco with EditContext": "startMonaco(true)", "Monaco with a textarea": "startMonaco(false)", "CodeMirror 6": "startCodeMirror()",
	} {
		t.Run(name, func(t *testing.T) {
			w := widgets{t, d.OpenHTML(t, `<div id=box style="height:200px"></div>`+libraries)}
			w.tab.Eval(t, start)
			w.do(action.Type{Selector: "#box", Text: "first = ["}, "code()", "first = [")
			ref := w.ref("textbox")
			for _, text := range []string{"if x:\n    a(\"b\")\n\tc({\nd()\n", strings.Repeat("def f():\n    pass\n", 1000), "(", "", "  else:"} {
				w.do(action.Type{Ref: ref, Text: text}, "code()", text)
			}
			w.do(action.InsertText{Text: "\n  a\nb"}, "code()", "  else:\n  a\nb")
		})
	}
}
