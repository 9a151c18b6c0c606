package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Why a key of OpenClaw's has no effect here. The reason is empty for a key
// that configures something other than browsers, and needs no warning.
const (
	noMounts    = "a sandbox browser mounts nothing from the host; files cross by upload and download"
	noMCPServer = "existing sessions are attached directly, with no MCP server"
)

var ignoredKeys = map[reflect.Type]map[string]string{
	reflect.TypeFor[Browser](): {
		"allowSystemProfileImport": "importing system profiles is not offered",
		"extensionRelay":           "the extension driver is not offered",
	},
	reflect.TypeFor[Profile](): {"mcpCommand": noMCPServer, "mcpArgs": noMCPServer},
	reflect.TypeFor[Sandbox](): {
		"backend":         "browser.engine in this section chooses the engine",
		"workspaceAccess": noMounts, "workspaceRoot": noMounts,
		"sessionToolsVisibility": "", "ssh": "",
	},
	reflect.TypeFor[SandboxBrowser](): {"binds": noMounts},
	reflect.TypeFor[Docker](): {
		"binds": noMounts,
		"gpus":  "a sandbox browser uses no GPU",
		"image": "", "containerPrefix": "", "workdir": "", "network": "", "setupCommand": "",
		"dangerouslyAllowReservedContainerTargets": "",
		"dangerouslyAllowExternalBindSources":      "",
		"dangerouslyAllowContainerNamespaceJoin":   "",
	},
}

// renamedKeys restricted where pages go, so to ignore one would widen the policy.
var renamedKeys = map[string]string{
	"browser.ssrfPolicy.allowPrivateNetwork": "dangerouslyAllowPrivateNetwork",
	"browser.ssrfPolicy.hostnameAllowlist":   "allowedHostnames",
}

// keysWithoutField lists the keys that are read, but not into a field.
var keysWithoutField = map[reflect.Type][]string{
	reflect.TypeFor[Settings](): {"env", "$schema"},
	reflect.TypeFor[Agents]():   {"list"},
	reflect.TypeFor[Agent]():    {"id"},
}

// unknown warns of a key that no field takes. In a section that we share with
// OpenClaw, only what looks like a typo of one of our keys gets a warning.
// OpenClaw never reads our own file, so no section of that one is shared.
func (d *decoder) unknown(n node, section reflect.Type, parent, name string, known []string, shared bool) {
	key := joinKey(parent, name)
	if successor, ok := renamedKeys[key]; ok {
		d.problems.add(n.file, key, "is no longer read; move its value to %s", successor)
		return
	}
	if reason, ok := ignoredKeys[section][name]; ok {
		matchesOurBehaviour := name == "backend" && n.value == "docker" || name == "workspaceAccess" && n.value == "none"
		if reason != "" && !matchesOurBehaviour {
			d.warnings.add(n.file, key, "ignored: %s", reason)
		}
		return
	}
	if slices.Contains(keysWithoutField[section], name) {
		return
	}
	shared = shared && n.file != d.ownFile
	const longestCompared = 64
	typed := strings.ToLower(name[:min(len(name), longestCompared)])
	// An added or missing letter costs 1; a wrong one, or two that are swapped, 2.
	distance := func(candidate string) int { return smetrics.WagnerFischer(typed, strings.ToLower(candidate), 1, 1, 2) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	// To ignore a misspelt limit would allow more than was meant.
	if section == reflect.TypeFor[action.Permissions]() || nearest == "permissions" && distance(nearest) <= 2 {
		d.problems.add(n.file, key, "is an unknown key; the nearest known one is %q", nearest)
		return
	}
	if !shared || distance(nearest) == 0 || distance(nearest) <= 2 && len(nearest) > len("nodes") {
		d.warnings.add(n.file, key, "unknown key, ignored; the nearest known one is %q", nearest)
	}
}
