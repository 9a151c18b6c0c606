package openclaw

import (
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const lostFeatures = "the Chrome extension, dashboard widgets, the Control UI's live browser view, the browsers of OpenClaw's own nodes, " +
	"the import of macOS profiles, and the browser's part of `openclaw security audit`"

// Checks reports on OpenClaw's use of us, from its files alone. There are none for someone who does not use it so.
func Checks(settings config.Options) (checks []action.Check) {
	add := func(id string, status action.CheckStatus, summary, fix string) {
		checks = append(checks, action.Check{ID: "openclaw-" + id, Label: "OpenClaw", Status: status, Summary: summary, FixHint: fix})
	}
	s, err := inspect(settings)
	if s == nil {
		return nil // The check of the settings says what is wrong.
	}
	servers, _ := at(s.root, "mcp", "servers").(tree)
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if line := fmt.Sprint(at(servers, name, "command"), at(servers, name, "args")); strings.Contains(line, pluginID) && strings.Contains(line, "mcp") {
			add("mcp", action.CheckWarn, fmt.Sprintf("through mcp.servers.%s all sessions are one caller, and a sandboxed one may reach the host's browser", name),
				"remove that server, and run: "+installCommand)
		}
	}
	if err == nil && len(s.record.Changes) == 0 && !s.hasExtension() {
		return checks
	}
	if err == nil {
		s.build, err = thisBuild(s.dataDir)
	}
	if err != nil {
		add("plugin", action.CheckFail, err.Error(), "")
		return checks
	}

	before := len(checks)
	installed := s.build
	if command := s.installedCommand(); command != "" {
		installed.dir = filepath.Dir(command)
	}
	switch why := refusal(s.root); {
	case why != "":
		add("plugin", action.CheckFail, why, "")
	case !s.hasExtension() || !installed.hasProgram():
		add("plugin", action.CheckFail, "the plugin, or the copy of this program that it runs, is missing", installCommand)
	case installed != s.build || !holdsPlugin(s.extensionDir()):
		add("plugin", action.CheckWarn, "the plugin is of another release than this command", installCommand)
	}
	plan := planFor(s.root, installed.command())
	for _, c := range plan.changes {
		add("settings", action.CheckFail, fmt.Sprintf("this is needed: %s (%s)", c, c.why), installCommand)
	}
	if len(checks) == before {
		add("plugin", action.CheckPass, "the plugin is installed and on, and the bundled one is off", "")
	}
	for _, line := range plan.withheld {
		add("policy", action.CheckInfo, line, "")
	}
	if channels, _ := at(s.root, "channels").(tree); len(channels) > 0 {
		if (turn{Owners: ownersOf(s.root)}).toOwner("") == nil {
			add("owner", action.CheckWarn, "no owner's chat is known, so handoff links and approvals may reach nobody", `set commands.ownerAllowFrom, as in ["telegram:ID"]`)
		}
		if loaded, err := config.Load(settings); err == nil && linksAreLocal(loaded) {
			add("links", action.CheckWarn, "the links that are sent to a chat open only on this machine", "set service.public in "+loaded.OwnFile())
		}
	}
	add("lost", action.CheckInfo, "lost with the bundled plugin: "+lostFeatures+". `openclaw browser --help` still prints its help; ours is `openclaw browser help`", "")
	return checks
}

func ownersOf(root tree) (owners []string) {
	written, _ := at(root, "commands", "ownerAllowFrom").([]any)
	for _, owner := range written {
		owners = append(owners, fmt.Sprint(owner))
	}
	return owners
}

func linksAreLocal(settings *config.Settings) bool {
	host, _, _ := net.SplitHostPort(settings.PublicAddress())
	return settings.Service.Public.BaseURL == "" && netpolicy.IsLoopback(host)
}
