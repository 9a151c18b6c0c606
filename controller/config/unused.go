package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// warnOfUnusedKeys names each key that was read and has no effect beside the others.
func (d *decoder) warnOfUnusedKeys(s *Settings) {
	d.warnOfUnusedProfileKeys(&s.Browser)

	const defaultsKey = "agents.defaults.sandbox."
	defaults := s.Agents.Defaults.Sandbox
	inherited, engines := unusedSandboxKeys(defaults), []Engine{defaults.Browser.Engine}
	for _, unused := range inherited {
		d.warn(defaultsKey+unused.key, "ignored: %s", unused.why)
	}
	for _, id := range slices.Sorted(maps.Keys(s.Agents.Entries)) {
		key, effective := joinKey("agents.entries", id)+".sandbox.", s.SandboxFor(id)
		engines = append(engines, effective.Browser.Engine)
		for _, unused := range unusedSandboxKeys(effective) {
			if !slices.Contains(inherited, unused) {
				d.warn(key+unused.key, "ignored: %s", unused.why)
			}
		}
		for _, unused := range differingKeys(s.Agents.Entries[id].Sandbox, effective) {
			d.warn(key+unused, "%s", sharedScopeMessage)
		}
	}
	sections := SandboxBrowser{Kubernetes: defaults.Browser.Kubernetes, Containerd: defaults.Browser.Containerd}
	for _, key := range differingKeys(sections, SandboxBrowser{}) {
		if engine, _, _ := strings.Cut(key, "."); !slices.Contains(engines, Engine(engine)) {
			d.warn(defaultsKey+"browser."+key, "ignored: no agent has browser.engine %q", engine)
		}
	}
}

func (d *decoder) warnOfUnusedProfileKeys(b *Browser) {
	if builtIn, _ := b.Profile(DefaultProfile); !b.CDPURL.IsZero() && builtIn.CDPURL != b.CDPURL {
		d.warn("browser.cdpUrl", "ignored: %s has its own driver, cdpPort or cdpUrl", profileKey(DefaultProfile))
	}
	for _, name := range b.ProfileNames() {
		written, ok := b.Profiles[name]
		if !ok {
			continue
		}
		p, _ := b.Profile(name)
		key := profileKey(name)
		launched := p.Driver == DriverOpenClaw && p.CDPURL.IsZero() && !*p.AttachOnly
		if p.Driver == DriverExtension {
			d.warn(key+".driver", `the extension driver is not offered; "existing-session" also drives your own browser`)
		}
		if p.UserDataDir != "" && p.Driver != DriverExistingSession {
			d.warn(key+".userDataDir", `ignored: it needs driver: "existing-session"`)
		}
		if !written.UpstreamProxy.IsZero() && !launched {
			d.warn(key+".upstreamProxy", "ignored: an attached browser keeps its own proxy settings")
		}
		if launched && p.CDPPort == 9222 {
			d.warn(key+".cdpPort", "other tools expect their own browser on 9222; remove the key to get a free port, or use cdpUrl to attach")
		}
	}
}

type unusedKey struct{ key, why string }

// reservedVariables are those that the controller sets in every sandbox, each with the key that it follows.
var reservedVariables = map[string]string{
	admin.EnvCDPPort: "cdpPort", admin.EnvVNCPort: "vncPort", admin.EnvNoVNCPort: "noVncPort", admin.EnvCDPSourceRange: "cdpSourceRange",
	admin.EnvStartTimeout: "autoStartTimeoutMs", admin.EnvHeadless: "headless", admin.EnvEnableNoVNC: "noVncEnabled",
	admin.EnvNoSandbox: "chromiumSandbox", admin.EnvConfineNetwork: "confineNetwork", admin.EnvProfileDir: "persist",
	admin.EnvPort: "", admin.EnvFilesDir: "", admin.EnvUnclaimedTimeout: "", admin.EnvToken: "", admin.EnvCDPToken: "",
}

func unusedSandboxKeys(s Sandbox) (keys []unusedKey) {
	unusedIf := func(unused bool, key, why string) {
		if unused {
			keys = append(keys, unusedKey{key, why})
		}
	}
	browser, docker := s.Browser, s.Docker
	unusedIf(!slices.ContainsFunc(docker.CapDrop, func(name string) bool { return strings.EqualFold(name, "ALL") }),
		"docker.capDrop", "a sandbox browser always drops every capability")
	for _, name := range slices.Sorted(maps.Keys(docker.Env)) {
		key, ours := reservedVariables[name]
		why := "the controller sets this variable"
		if key != "" {
			why += ", from browser." + key
		}
		unusedIf(ours, joinKey("docker.env", name), why)
	}
	unusedIf(browser.WarmPool > 0 && browser.Persist, "browser.warmPool", "with persist there is no pool, because a volume cannot be added to a running container")
	unusedIf((browser.Engine == EngineContainerd || browser.Engine == EngineKubernetes) && browser.Network != defaultNetwork,
		"browser.network", "this engine has no named networks")
	if browser.Engine == EngineKubernetes {
		unusedIf(docker.PidsLimit != 0, "docker.pidsLimit", "a Pod has no such limit of its own; set podPidsLimit in the kubelets' configuration")
		unusedIf(len(docker.Ulimits) > 0, "docker.ulimits", "a Pod has those of its node's runtime")
		unusedIf(docker.MemorySwap != 0, "docker.memorySwap", "the kubelet decides on swap")
		unusedIf(slices.ContainsFunc(docker.Tmpfs, hasOptionBesidesSize), "docker.tmpfs", "of the mount options, a Pod takes only size")
	}
	return keys
}

func hasOptionBesidesSize(tmpfs string) bool {
	_, options, _ := strings.Cut(tmpfs, ":")
	return slices.ContainsFunc(strings.Split(options, ","), func(option string) bool {
		return option != "" && !strings.HasPrefix(option, "size=")
	})
}
