package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// ValidateEngines returns an [*Error] if the settings choose an engine that is neither one of ours nor among offered.
// A program may leave ours out, since it needs none for host browsers: then only a call to a sandbox fails.
func (s *Settings) ValidateEngines(offered ...Engine) error {
	known := append([]Engine{EngineDocker, EngineContainerd, EngineKubernetes}, offered...)
	slices.Sort(known)
	known = slices.Compact(known)
	var c checker
	usual := s.Agents.Defaults.Sandbox.Browser.Engine
	oneOf(&c, "agents.defaults.sandbox.browser.engine", usual, known...)
	for _, id := range slices.Sorted(maps.Keys(s.Agents.Entries)) {
		if own := s.Agents.Entries[id].Sandbox.Browser.Engine; own != usual {
			oneOf(&c, joinKey("agents.entries", id)+".sandbox.browser.engine", own, known...)
		}
	}
	return c.err()
}

// An engine's keys are of two kinds. Those that shape one sandbox are read for each, so they may differ between agents
// and be edited. Those that say where the engine is are read once, because sandboxes elsewhere could not be found.

// Split separates the keys that say where the engine is from those that shape one Pod.
func (k Kubernetes) Split() (connection, shape Kubernetes) {
	connection = Kubernetes{Kubeconfig: k.Kubeconfig, Context: k.Context, Namespace: k.Namespace}
	k.Kubeconfig, k.Context, k.Namespace = "", "", ""
	return connection, k
}

// Split separates the keys that say where the engine is from those that shape one container.
func (c Containerd) Split() (connection, shape Containerd) {
	shape = Containerd{Snapshotter: c.Snapshotter, Subnet: c.Subnet}
	c.Snapshotter, c.Subnet = "", ""
	return c, shape
}

// ConnectionChanges lists the keys, such as "kubernetes.namespace", that put b's engine elsewhere than other's keys do.
func (b SandboxBrowser) ConnectionChanges(other SandboxBrowser) []string {
	connections := func(of SandboxBrowser) (only SandboxBrowser) {
		only.Kubernetes, _ = of.Kubernetes.Split()
		only.Containerd, _ = of.Containerd.Split()
		return only
	}
	return slices.DeleteFunc(differingKeys(connections(b), connections(other)), func(key string) bool {
		return !strings.HasPrefix(key, string(b.Engine)+".")
	})
}

// differingKeys lists the keys whose values differ between two sections.
func differingKeys[T any](a, b T) []string {
	return appendDiffering(nil, "", reflect.ValueOf(a), reflect.ValueOf(b))
}

func appendDiffering(keys []string, key string, a, b reflect.Value) []string {
	if a.Kind() == reflect.Struct && a.Type() != reflect.TypeFor[URL]() {
		for _, f := range fieldsOf(a.Type()) {
			keys = appendDiffering(keys, joinKey(key, f.key), a.Field(f.index), b.Field(f.index))
		}
	} else if !reflect.DeepEqual(a.Interface(), b.Interface()) {
		keys = append(keys, key)
	}
	return keys
}

// isIsolationKey reports whether a key of a sandbox section is one of ours that decides how an agent is isolated.
func isIsolationKey(key string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(key, "browser."), ".")
	return slices.Contains([]string{"engine", "kubernetes", "containerd", "chromiumSandbox", "confineNetwork", "upstreamProxy"}, name)
}

// agentOverrides refuses an agent's own isolation keys where they cannot be applied.
func (c *checker) agentOverrides(key string, own, effective, defaults Sandbox) {
	if own.Scope == ScopeShared {
		for _, unused := range differingKeys(own, effective) {
			if isIsolationKey(unused) {
				c.fail(key+"."+unused, "%s", sharedScopeMessage)
			}
		}
		return
	}
	for _, moved := range own.Browser.ConnectionChanges(defaults.Browser) {
		c.fail(key+".browser."+moved, "cannot differ between agents, because a controller has one connection to each engine; move it to agents.defaults.sandbox.browser.%s", moved)
	}
	for _, changed := range differingKeys(own.Browser, defaults.Browser) {
		if engine, _, inSection := strings.Cut(changed, "."); inSection && Engine(engine) != own.Browser.Engine {
			c.fail(key+".browser."+changed, "cannot apply, because this agent's engine is %q; set browser.engine to %q for it, or remove the key", own.Browser.Engine, engine)
		}
	}
}

const sharedScopeMessage = `cannot apply with scope "shared", whose one sandbox is made from agents.defaults; give this agent the scope "agent", or remove the key`
