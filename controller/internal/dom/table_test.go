//go:build integration

package dom_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
)

func TestRealGridsAreSavedWhole(t *testing.T) {
	d := pagetest.NewDirect(t)
	const rows, columns = 90, 9
	libraries := bundle(t, d.Site, fmt.Sprintf(`
		import {createGrid, ModuleRegistry, AllCommunityModule} from 'ag-grid-community';
		import Table from 'antd/es/table';
		import {createElement} from 'react';
		import {createRoot} from 'react-dom/client';
		const fields = Array.from({length: %d}, (_, c) => 'C' + c);
		const data = Array.from({length: %d}, (_, r) => Object.fromEntries([['key', r], ...fields.map(field => [field, 'r' + r + field])]));
		ModuleRegistry.registerModules([AllCommunityModule]);
		window.agGrid = () => void createGrid(box, {rowData: data, columnDefs: fields.map((field, c) => ({field, headerName: field, pinned: c === 0}))});
		window.antDesign = () => createRoot(box).render(createElement(Table, {
			dataSource: data, pagination: false, scroll: {x: 1800, y: 300}, columns: fields.map(field => ({title: field, dataIndex: field})),
		}));`, columns, rows))
	want := make([][]string, rows+1)
	for r := range want {
		for c := range columns {
			want[r] = append(want[r], strings.TrimPrefix(fmt.Sprintf("r%dC%d", r-1, c), "r-1"))
		}
	}
	for _, start := range []string{"agGrid", "antDesign"} {
		t.Run(start, func(t *testing.T) {
			tab := d.OpenHTML(t, `<div id=box style="width:900px; height:600px"></div>`+libraries)
			tab.Eval(t, start+"()")
			tab.Do(t, action.Wait{Text: "r2C1"})
			if text := pagetest.Reply[*action.TextReply](t, tab, action.Text{}).Text; !strings.Contains(text, "\nr1C0\tr1C1\tr1C2\t") {
				t.Errorf("the text is:\n%.600s", text)
			}
			got, notes := pagetest.SavedTable(t, tab, "")
			if diff := cmp.Diff(want, got); diff != "" || notes != "[]" {
				t.Errorf("%.1500s\nnotes: %s", diff, notes)
			}
		})
	}
}
