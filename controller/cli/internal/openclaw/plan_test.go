package openclaw

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// home has openclaw.json, and returns the options that find it.
func home(t *testing.T, settings string) (dir string, options config.Options) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "openclaw.json"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, config.Options{Getenv: func(name string) string { return map[string]string{"OPENCLAW_STATE_DIR": dir}[name] }}
}

func parsed(t *testing.T, settings string) tree {
	t.Helper()
	_, options := home(t, settings)
	_, root, err := read(options)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestPlans(t *testing.T) {
	for _, c := range []struct{ name, settings, changes, withheld string }{
		{"nothing set", `{}`, ``, ``},
		{"a list of plugins", "\ufeff{plugins: {allow: ['a']}} // mine\r\n", `plugins.allow: ["a"] -> ["a","sandbox-browser"]`, ``},
		{"an empty one allows all", `{plugins: {allow: []}}`, ``, ``},
		{"coding", `{tools: {profile: "coding", alsoAllow: ["x"]}}`, `tools.alsoAllow: ["x"] -> ["x","browser"]`, ``},
		{"granted by group", `{tools: {profile: "coding", alsoAllow: ["group:ui"]}}`, ``, ``},
		{"denied", `{tools: {profile: "coding", deny: ["Brow*"]}, agents: {defaults: {sandbox: {mode: "all"}}}}`, ``, `tools.deny`},
		{"a list of tools", `{tools: {allow: ["read"]}}`, ``, `tools.allow`},
		{
			"a limited agent gains nothing", `{tools: {profile: "coding", alsoAllow: ["x"]}, agents: {list: [{id: "Main"}, {id: "public", tools: {profile: "minimal"}}]}}`,
			`agents.entries.main.tools.alsoAllow: unset -> ["x","browser"]`, `tools.profile keeps the tool from agent "public"`,
		},
		{
			"a sandbox browser", `{agents: {defaults: {sandbox: {mode: "all", browser: {enabled: true}}}, entries: {a: {}, b: {}}}}`,
			`tools.sandbox.tools.alsoAllow: unset -> ["browser"]; agents.defaults.sandbox.browser.enabled: true -> unset`, ``,
		},
		{
			"on for one agent", `{agents: {defaults: {sandbox: {mode: "all", browser: {enabled: false}}}, entries: {a: {sandbox: {browser: {enabled: true}}}, b: {}}}}`,
			`agents.entries.a.tools.sandbox.tools.alsoAllow: unset -> ["browser"]; agents.defaults.sandbox.browser.enabled: false -> unset; ` +
				`agents.entries.a.sandbox.browser.enabled: true -> unset; agents.entries.b.sandbox.browser.enabled: unset -> false`, `sandboxed sessions of agent "b"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := parsed(t, c.settings)
			plan := planFor(before, "/ours")
			var changes []string
			for _, each := range plan.changes {
				if !strings.HasPrefix(each.key(), "plugins.entries.") {
					changes = append(changes, each.String())
				}
			}
			withheld := strings.Join(plan.withheld, "; ")
			if got := strings.Join(changes, "; "); got != c.changes || !strings.Contains(withheld, c.withheld) || c.withheld == "" && withheld != "" {
				t.Errorf("changes: %s\nwithheld: %s", got, withheld)
			}
			after := applied(before, plan.changes)
			if again := planFor(after, "/ours").changes; len(again) > 0 || at(after, bundledPath...) != false {
				t.Errorf("a second install would change %v", again)
			}
			upgrade := planFor(after, "/newer").changes
			var recorded []change
			if text, err := json.Marshal(slices.Concat(plan.changes, upgrade)); err != nil || json.Unmarshal(text, &recorded) != nil {
				t.Fatal(err)
			}
			if back, kept := undone(applied(after, upgrade), recorded); !reflect.DeepEqual(back, before) || kept != nil {
				t.Errorf("uninstall gives %v, and leaves %v; want %v", back, kept, before)
			}
		})
	}
}

// The record is a sample of its format. Never edit it.
func TestUninstallKeepsLaterEdits(t *testing.T) {
	var r record
	if err := stored.ReadJSON("testdata/install-1.json", recordVersion, &r); err != nil {
		t.Fatal(err)
	}
	now := parsed(t, `{tools: {profile: "coding", alsoAllow: ["browser", "mine"]}, agents: {defaults: {sandbox: {browser: {enabled: false}}}},
		plugins: {entries: {browser: {enabled: false}, "sandbox-browser": {enabled: false}}}}`)
	back, kept := undone(now, r.Changes)
	want := parsed(t, `{tools: {profile: "coding", alsoAllow: ["mine"]}, agents: {defaults: {sandbox: {browser: {enabled: false}}}}}`)
	if !reflect.DeepEqual(back, want) || !slices.Equal(kept, []string{"agents.defaults.sandbox.browser.enabled"}) {
		t.Errorf("got %v, and kept %v", back, kept)
	}
	if patch, _ := json.Marshal(patchBetween(now, back)); string(patch) != `{"plugins":null,"tools":{"alsoAllow":["mine"]}}` {
		t.Errorf("the patch is %s", patch)
	}
}

func TestDoctorKnowsTheTraps(t *testing.T) {
	const traps = `{tools: {profile: "coding"}, plugins: {allow: ["telegram"]}, channels: {telegram: {allowFrom: ["1"]}},
		mcp: {servers: {web: {command: "npx", args: ["sandbox-browser", "mcp"]}}}, agents: {defaults: {sandbox: {mode: "all", browser: {enabled: true}}}}}`
	dir, options := home(t, traps)
	if checks := Checks(options); len(checks) != 1 || checks[0].ID != "openclaw-mcp" {
		t.Errorf("with no plugin, want only the warning about MCP: %v", checks)
	}
	if err := os.MkdirAll(filepath.Join(dir, "extensions", pluginID), 0o700); err != nil {
		t.Fatal(err)
	}
	var report string
	for _, check := range Checks(options) {
		report += string(check.Status) + " " + check.Summary + " " + check.FixHint + "\n"
	}
	for _, want := range []string{
		"fail the plugin, or the copy", "plugins.entries.browser.enabled", "plugins.allow", "tools.alsoAllow", "tools.sandbox.tools.alsoAllow",
		"sandbox.browser.enabled: true -> unset", "commands.ownerAllowFrom", "service.public", "mcp.servers.web", "Chrome extension", "--help",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("want %q in:\n%s", want, report)
		}
	}
}
