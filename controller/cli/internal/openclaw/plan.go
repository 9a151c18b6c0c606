package openclaw

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
)

const (
	pluginID = "sandbox-browser"
	toolName = "browser"
)

var (
	entryPath   = []string{"plugins", "entries", pluginID}
	bundledPath = []string{"plugins", "entries", toolName, "enabled"}
)

// plan is what OpenClaw's settings lack for its agents to have our tool.
type plan struct {
	changes []change
	// withheld says which agents a setting keeps from the tool. Such a setting is somebody's choice, and stays.
	withheld []string
	// served is an agent that has the tool, if any has.
	served string
}

// agent is an entry of agents.entries, or the one agent of a file that lists none.
type agent struct {
	root   tree
	id     string
	listed bool
}

func agentsOf(root tree) (agents []agent) {
	entries, _ := at(root, "agents", "entries").(tree)
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		agents = append(agents, agent{root, id, true})
	}
	if agents == nil {
		return []agent{{root, "main", false}}
	}
	return agents
}

// withAgentEntries rewrites agents.list as agents.entries, as OpenClaw does whenever it writes the file.
func withAgentEntries(root tree) tree {
	list, _ := at(root, "agents", "list").([]any)
	for _, item := range list {
		entry, _ := item.(tree)
		if id, _ := entry["id"].(string); id != "" {
			root = with(root, []string{"agents", "entries", strings.ToLower(id)}, with(entry, []string{"id"}, nil))
		}
	}
	return with(root, []string{"agents", "list"}, nil)
}

func (a agent) ownPath(key string) []string {
	return append([]string{"agents", "entries", a.id}, strings.Split(key, ".")...)
}

func sharedPath(key string) []string {
	if strings.HasPrefix(key, "sandbox.") {
		key = "agents.defaults." + key
	}
	return strings.Split(key, ".")
}

func (a agent) own(key string) any    { return at(a.root, a.ownPath(key)...) }
func (a agent) shared(key string) any { return at(a.root, sharedPath(key)...) }

// setting is the agent's own value, or else the one that it inherits.
func (a agent) setting(key string) any {
	if own := a.own(key); own != nil {
		return own
	}
	return a.shared(key)
}

func (a agent) isSandboxed() bool {
	mode := a.setting("sandbox.mode")
	return mode != nil && mode != "off"
}

// namesTool reports whether a list of OpenClaw's tool policy covers the tool.
func namesTool(list any) bool {
	items, _ := list.([]any)
	return slices.ContainsFunc(items, func(item any) bool {
		pattern := strings.ToLower(strings.TrimSpace(fmt.Sprint(item)))
		matches, _ := path.Match(pattern, toolName)
		return matches || slices.Contains([]string{"group:ui", "group:openclaw", "group:plugins", pluginID}, pattern)
	})
}

func excludesTool(allow any) bool {
	items, _ := allow.([]any)
	return len(items) > 0 && !namesTool(allow)
}

// verdict is whether an agent gets past one of OpenClaw's two tool policies. The zero verdict is that it does.
type verdict struct {
	needsGrant bool
	barredBy   string
}

func (a agent) generalPolicy() verdict {
	profile := a.setting("tools.profile")
	switch {
	case namesTool(a.own("tools.deny")) || namesTool(a.shared("tools.deny")):
		return verdict{barredBy: "tools.deny"}
	case excludesTool(a.own("tools.allow")) || excludesTool(a.shared("tools.allow")):
		return verdict{barredBy: "tools.allow"}
	case profile == nil || profile == "full" || namesTool(a.setting("tools.alsoAllow")):
		return verdict{}
	case profile == "coding" && a.setting("tools.allow") == nil: // OpenClaw's setup has chosen it for many.
		return verdict{needsGrant: true}
	}
	return verdict{barredBy: "tools.profile"}
}

func (a agent) sandboxPolicy() verdict {
	switch {
	case !a.isSandboxed() || a.generalPolicy().barredBy != "":
		return verdict{}
	case namesTool(a.setting("tools.sandbox.tools.deny")):
		return verdict{barredBy: "tools.sandbox.tools.deny"}
	case namesTool(a.setting("tools.sandbox.tools.allow")) || namesTool(a.setting("tools.sandbox.tools.alsoAllow")):
		return verdict{}
	case a.setting("tools.sandbox.tools.allow") != nil:
		return verdict{barredBy: "tools.sandbox.tools.allow"}
	case a.setting("sandbox.browser.enabled") == false:
		return verdict{barredBy: "sandbox.browser.enabled"}
	}
	return verdict{needsGrant: true}
}

// planFor takes the path of the program that the plugin is to run.
func planFor(root tree, command string) (p plan) {
	entry, _ := at(root, entryPath...).(tree)
	if wanted := with(with(entry, []string{"enabled"}, true), []string{"config", "command"}, command); !reflect.DeepEqual(entry, wanted) {
		p.changes = append(p.changes, newChange(root, entryPath, wanted, "turns our plugin on"))
	}
	if allow, _ := at(root, "plugins", "allow").([]any); len(allow) > 0 && !slices.Contains(allow, any(pluginID)) {
		p.changes = append(p.changes, newAddition(root, []string{"plugins", "allow"}, allow, pluginID, "only the plugins in that list load"))
	}
	if at(root, bundledPath...) != false {
		p.changes = append(p.changes, newChange(root, bundledPath, false, "while the bundled plugin is on, its tool is the one that agents get"))
	}
	agents := agentsOf(root)
	p.grant(agents, "tools.alsoAllow", agent.generalPolicy, `the profile "coding" hides the tool`)
	p.grant(agents, "tools.sandbox.tools.alsoAllow", agent.sandboxPolicy, "gives sandboxed sessions the tool, with a browser in our container")
	p.keepOpenClawsContainerOff(agents)
	for _, a := range agents {
		if key := a.generalPolicy().barredBy; key != "" {
			p.withheld = append(p.withheld, fmt.Sprintf("%s keeps the tool from agent %q", key, a.id))
			continue
		}
		if key := a.sandboxPolicy().barredBy; key != "" {
			p.withheld = append(p.withheld, fmt.Sprintf("%s keeps the tool from the sandboxed sessions of agent %q", key, a.id))
			if a.setting("sandbox.mode") == "all" {
				continue
			}
		}
		p.served = cmp.Or(p.served, a.id)
	}
	return p
}

// grant adds the tool to the list that agents inherit, unless one that must not have it would get it that way.
func (p *plan) grant(agents []agent, key string, policy func(agent) verdict, why string) {
	mayShare := !slices.ContainsFunc(agents, func(a agent) bool { return a.own(key) == nil && policy(a).barredBy != "" })
	for _, a := range agents {
		path := a.ownPath(key)
		if !a.listed || mayShare && a.own(key) == nil {
			path = sharedPath(key)
		}
		if policy(a).needsGrant && !slices.ContainsFunc(p.changes, func(c change) bool { return slices.Equal(c.Path, path) }) {
			base, _ := a.setting(key).([]any)
			p.changes = append(p.changes, newAddition(a.root, path, base, toolName, why))
		}
	}
}

// keepOpenClawsContainerOff unsets sandbox.browser.enabled where it is true. Unset, it is off to OpenClaw and on to us.
func (p *plan) keepOpenClawsContainerOff(agents []agent) {
	const key = "sandbox.browser.enabled"
	const why = "with true, OpenClaw starts a browser container of its own, and every sandboxed turn fails"
	root, inherited := agents[0].root, agents[0].shared(key)
	overridden := inherited == false && slices.ContainsFunc(agents, func(a agent) bool { return a.own(key) == true })
	if inherited == true {
		p.changes = append(p.changes, newChange(root, sharedPath(key), nil, why))
	} else if overridden {
		p.changes = append(p.changes, newChange(root, sharedPath(key), nil, "an agent that has it on must not inherit false"))
	}
	for _, a := range agents {
		if a.own(key) == true {
			p.changes = append(p.changes, newChange(root, a.ownPath(key), nil, why))
		} else if overridden && a.own(key) == nil {
			p.changes = append(p.changes, newChange(root, a.ownPath(key), false, "it had that from the defaults"))
		}
	}
}

// refusal names a setting under which the plugin cannot run, if there is one.
func refusal(root tree) string {
	denied, _ := at(root, "plugins", "deny").([]any)
	switch {
	case at(root, "gateway", "mode") == "remote":
		return `gateway.mode is "remote": run this on the gateway's machine`
	case at(root, "plugins", "enabled") == false:
		return "plugins.enabled is false: set it to true"
	case slices.Contains(denied, any(pluginID)):
		return "plugins.deny names " + pluginID + ": take it out"
	}
	return ""
}
