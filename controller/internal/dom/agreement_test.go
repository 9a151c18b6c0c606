//go:build integration

package dom_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/target"
	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func TestMain(m *testing.M) {
	testbed.MoveToOwnNetwork()
	m.Run()
}

// comparedRoles are the controls, the named content and the landmarks. Plain containers are left out on purpose.
var comparedRoles = strings.Fields(`alert article banner button cell checkbox columnheader combobox complementary contentinfo dialog
	gridcell heading image link listbox main menu menuitem menuitemcheckbox navigation option progressbar radio region rowheader search
	searchbox slider spinbutton switch tab tablist tabpanel term textbox tree treeitem doc-backlink doc-noteref`)

// Chromium's private roles, and what a snapshot calls them. It also guesses which tables are only for layout.
var privateRoles = map[string]string{"DisclosureTriangle": "button", "ToggleButton": "button", "LayoutTableCell": "cell"}

var comparedStates = []string{"checked", "disabled", "expanded", "level", "pressed", "selected"}

func TestSnapshotsAgreeWithChromiumsAccessibilityTree(t *testing.T) {
	d := pagetest.NewDirect(t)
	conn, err := cdp.Dial(t.Context(), cdp.Endpoint{URL: d.Chromium.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	python := d.Site.Debian(t, "python3.11-doc", "doc/python3.11/html")
	reference := d.Site.Debian(t, "debian-reference-zh-cn debian-reference-ja", "debian-reference")
	for name, path := range map[string]string{
		"fixture":      "/roles.html",
		"CSS text":     "/generated.html",
		"nested CSS":   "/generated.html?nested",
		"React":        d.Site.WithLibraries(t, "react.html"),
		"jQuery UI":    d.Site.WithLibraries(t, "widgets.html"),
		"CodeMirror":   d.Site.WithLibraries(t, "editors.html"),
		"Python index": python + "/",
		"Python json":  python + "/library/json.html",
		"Chinese":      reference + "/ch03.zh-cn.html",
		"Japanese":     reference + "/ch08.ja.html",
	} {
		t.Run(name, func(t *testing.T) {
			tab := d.Open(t, path)
			session, err := conn.Attach(t.Context(), target.ID(tab.ID))
			if err != nil {
				t.Fatal(err)
			}
			want, got := chromiumsNodes(t, session), ourNodes(t, tab)
			if len(want) < 3 {
				t.Fatalf("Chromium lists only %q", want)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-Chromium +ours:\n%s", diff)
			}
			t.Logf("%d nodes", len(want))
		})
	}
}

// summary is what is compared of a node. Snapshots cut names at 300 characters.
func summary(role, name string, states []string) string {
	slices.Sort(states)
	return fmt.Sprintf("%s %.200q %v", role, strings.Join(strings.Fields(name), " "), states)
}

var statePattern = regexp.MustCompile(`\[(` + strings.Join(comparedStates, "|") + `)(=\w+)?\]`)

func ourNodes(t *testing.T, tab *pagetest.Tab) (nodes []string) {
	for cursor, more := "", true; more; {
		reply := pagetest.Reply[*action.SnapshotReply](t, tab, action.Snapshot{Format: "aria", Limit: 2000, Cursor: cursor})
		cursor, more = reply.Cursor, reply.Truncated
		for _, node := range reply.Nodes {
			// What is drawn is listed, though Chromium's tree leaves it out.
			outOfTree := strings.Contains(node.States, "[aria-hidden]") || strings.Contains(node.States, "[inert]")
			if slices.Contains(comparedRoles, node.Role) && !outOfTree && !strings.Contains(node.States, "[type=date]") && !strings.Contains(node.States, "[type=time]") {
				nodes = append(nodes, summary(node.Role, node.Name, statePattern.FindAllString(node.States, -1)))
			}
		}
	}
	return nodes
}

type axValue struct {
	Value any `json:"value"`
}

func (v axValue) String() string {
	if v.Value == nil {
		return ""
	}
	return fmt.Sprint(v.Value)
}

type axNode struct {
	ID         string       `json:"nodeId"`
	Ignored    bool         `json:"ignored"`
	Role       axValue      `json:"role"`
	Name       axValue      `json:"name"`
	Children   []string     `json:"childIds"`
	Properties []axProperty `json:"properties"`
}

type axProperty struct {
	Name  string  `json:"name"`
	Value axValue `json:"value"`
}

func (n axNode) has(name string) bool {
	return slices.ContainsFunc(n.Properties, func(p axProperty) bool { return p.Name == name })
}

func chromiumsNodes(t *testing.T, session *cdp.Session) (nodes []string) {
	var tree struct {
		Nodes []axNode `json:"nodes"`
	}
	if err := session.Call(t.Context(), "Accessibility.getFullAXTree", cdp.Empty{}, &tree); err != nil {
		t.Fatal(err)
	}
	byID := map[string]axNode{}
	for _, node := range tree.Nodes {
		byID[node.ID] = node
	}
	var visit func(axNode)
	visit = func(node axNode) {
		role := node.Role.String()
		if role == "Date" || role == "InputTime" {
			return // A snapshot lists one textbox in place of the parts that the browser draws.
		}
		if public, ok := privateRoles[role]; ok {
			role = public
		}
		if role == "generic" && node.has("editable") && node.has("focusable") {
			role = "textbox" // An editable element with no role is listed as what it is to an agent.
		}
		if !node.Ignored && slices.Contains(comparedRoles, role) {
			var states []string
			for _, property := range node.Properties {
				switch value := property.Value.String(); {
				case !slices.Contains(comparedStates, property.Name), value == "false", property.Name == "level" && role != "heading":
				case value == "true":
					states = append(states, "["+property.Name+"]")
				default:
					states = append(states, "["+property.Name+"="+value+"]")
				}
			}
			nodes = append(nodes, summary(role, node.Name.String(), states))
		}
		for _, id := range node.Children {
			visit(byID[id])
		}
	}
	visit(tree.Nodes[0])
	return nodes
}
