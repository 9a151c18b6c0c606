package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const defaultPermissionsKey = "agents.defaults.permissions"

// PermissionsFor returns the permissions of an agent, whose ID ignores case.
func (s *Settings) PermissionsFor(agentID string) action.Permissions {
	for id, agent := range s.Agents.Entries {
		if strings.EqualFold(id, agentID) {
			agent.Permissions.Setting = joinKey("agents.entries", id) + ".permissions"
			return agent.Permissions
		}
	}
	permissions := s.Agents.Defaults.Permissions
	permissions.Setting = defaultPermissionsKey
	return permissions
}

func (c *checker) permissions(agents Agents) {
	check := func(key string, p action.Permissions) (ok bool) {
		err := p.Check()
		if err != nil {
			field, problem, _ := strings.Cut(err.Error(), ": ")
			c.fail(key+"."+field, "%s", problem)
		}
		return err == nil
	}
	if check(defaultPermissionsKey, agents.Defaults.Permissions) { // or every agent would repeat the fault
		for _, id := range slices.Sorted(maps.Keys(agents.Entries)) {
			check(joinKey("agents.entries", id)+".permissions", agents.Entries[id].Permissions)
		}
	}
}
