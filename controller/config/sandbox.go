package config

import (
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Agents holds the sandbox settings of all agents.
type Agents struct {
	Defaults Agent `key:"defaults,shared"`
	// Entries holds whole settings, not differences, for the agents that have
	// their own. To add one in Go, start from a copy of Defaults.
	Entries map[string]Agent `key:"entries,shared"`
}

// Agent is the part of an agent's section that concerns browsers.
type Agent struct {
	Sandbox Sandbox `key:"sandbox"`
	// Permissions hold for every caller that is this agent. OpenClaw does not know the key.
	Permissions action.Permissions `key:"permissions"`
}

// Sandbox configures an agent's sandboxes.
type Sandbox struct {
	Mode    SandboxMode    `key:"mode"`
	Scope   SandboxScope   `key:"scope"`
	Browser SandboxBrowser `key:"browser"`
	Docker  Docker         `key:"docker"`
	Prune   Prune          `key:"prune"`

	// ScopeWritten says that Scope was chosen, so that it holds for a caller
	// who would otherwise have a sandbox of its own.
	ScopeWritten bool
}

// SandboxMode says which sessions are sandboxed.
type SandboxMode string

// The sandbox modes.
const (
	ModeOff     SandboxMode = "off"
	ModeNonMain SandboxMode = "non-main"
	ModeAll     SandboxMode = "all"
)

// SandboxScope says who shares one sandbox.
type SandboxScope string

// The sandbox scopes.
const (
	ScopeSession SandboxScope = "session"
	ScopeAgent   SandboxScope = "agent"
	ScopeShared  SandboxScope = "shared"
)

// Engine names what runs sandboxes: one of ours, or any other that the controller is given.
type Engine string

// The engines.
const (
	EngineDocker     Engine = "docker"
	EngineContainerd Engine = "containerd"
	EngineKubernetes Engine = "kubernetes"
)

// SandboxBrowser configures the browser in a sandbox.
type SandboxBrowser struct {
	// Enabled is nil when not written: sessions then get no sandbox browser by
	// themselves, but the operator may still ask for one.
	Enabled         *bool  `key:"enabled"`
	Image           string `key:"image"`
	ContainerPrefix string `key:"containerPrefix"`
	Network         string `key:"network"`
	CDPPort         int    `key:"cdpPort"`
	VNCPort         int    `key:"vncPort"`
	NoVNCPort       int    `key:"noVncPort"`
	// CDPSourceRange is a comma-separated list of addresses and CIDR ranges.
	CDPSourceRange     string `key:"cdpSourceRange"`
	Headless           bool   `key:"headless"`
	NoVNCEnabled       bool   `key:"noVncEnabled" was:"enableNoVnc"`
	AllowHostControl   bool   `key:"allowHostControl"`
	AutoStart          bool   `key:"autoStart"`
	AutoStartTimeoutMs int    `key:"autoStartTimeoutMs"`

	// OpenClaw does not know the keys below.

	Engine          Engine `key:"engine"`
	ChromiumSandbox bool   `key:"chromiumSandbox"`
	// ConfineNetwork leaves Chromium the egress proxy as its only way out. It applies only with ChromiumSandbox.
	ConfineNetwork bool `key:"confineNetwork"`
	Persist        bool `key:"persist"`
	// WarmPool is the number of sandboxes to keep started, or WarmOnDemand.
	WarmPool     int `key:"warmPool"`
	MaxSandboxes int `key:"maxSandboxes"`
	// HandoffTimeoutMs is how long an abandoned handoff lasts.
	HandoffTimeoutMs int        `key:"handoffTimeoutMs"`
	UpstreamProxy    URL        `key:"upstreamProxy"`
	Containerd       Containerd `key:"containerd"`
	Kubernetes       Kubernetes `key:"kubernetes"`
}

// WarmOnDemand keeps one sandbox started, only while new sessions come one after another.
const WarmOnDemand = -1

// Containerd configures that engine. Empty fields take the engine's defaults.
type Containerd struct {
	// Address is the path of containerd's socket.
	Address     string `key:"address"`
	Namespace   string `key:"namespace"`
	Snapshotter string `key:"snapshotter"`
	// CNIBinDir holds the CNI plugins.
	CNIBinDir string `key:"cniBinDir,path"`
	// Subnet is the CIDR range of the sandboxes' bridge.
	Subnet string `key:"subnet"`
	// StateDir holds logs, volumes and network namespaces.
	StateDir string `key:"stateDir,path"`
}

// Kubernetes configures that engine. Empty fields take the engine's defaults.
type Kubernetes struct {
	Kubeconfig       string            `key:"kubeconfig,path"`
	Context          string            `key:"context"`
	Namespace        string            `key:"namespace"`
	RuntimeClass     string            `key:"runtimeClass"`
	NodeSelector     map[string]string `key:"nodeSelector"`
	Tolerations      []Toleration      `key:"tolerations"`
	ImagePullSecrets []string          `key:"imagePullSecrets"`
	// Annotations go on each Pod, for an autoscaler or a service mesh. Unset, they are no part of a sandbox's hash.
	Annotations map[string]string `key:"annotations" json:",omitempty"`
	// SeccompProfile is the profile's path under the kubelet's seccomp directory,
	// or "RuntimeDefault" for whichever filter the node's runtime has.
	SeccompProfile string `key:"seccompProfile"`
	// StorageClass and VolumeSize describe the claim behind persist.
	StorageClass string `key:"storageClass"`
	VolumeSize   Size   `key:"volumeSize"`
}

// Toleration is a Kubernetes toleration.
type Toleration struct {
	Key               string `key:"key"`
	Operator          string `key:"operator"`
	Value             string `key:"value"`
	Effect            string `key:"effect"`
	TolerationSeconds *int64 `key:"tolerationSeconds"`
}

// Docker holds a container's limits and hardening, on any engine. A zero limit
// leaves the controller's own default.
type Docker struct {
	ReadOnlyRoot bool              `key:"readOnlyRoot"`
	Tmpfs        []string          `key:"tmpfs"`
	CapDrop      []string          `key:"capDrop"`
	Env          map[string]string `key:"env,secret"`
	User         string            `key:"user"`
	PidsLimit    int64             `key:"pidsLimit"`
	Memory       Size              `key:"memory"`
	// MemorySwap is memory plus swap, or -1 for no limit on swap.
	MemorySwap      Size              `key:"memorySwap"`
	CPUs            float64           `key:"cpus"`
	Ulimits         map[string]Ulimit `key:"ulimits"`
	SeccompProfile  string            `key:"seccompProfile,path"`
	ApparmorProfile string            `key:"apparmorProfile"`
	DNS             []string          `key:"dns"`
	ExtraHosts      []string          `key:"extraHosts"`
}

// Ulimit is one resource limit. A file may also give a number or "soft:hard".
type Ulimit struct {
	Soft int64 `key:"soft"`
	Hard int64 `key:"hard"`
}

// Prune says when sandboxes are removed. Zero turns a rule off.
type Prune struct {
	IdleHours  float64 `key:"idleHours"`
	MaxAgeDays float64 `key:"maxAgeDays"`
}

const defaultNetwork = "openclaw-sandbox-browser"

func defaultSandbox() Sandbox {
	return Sandbox{
		Mode:  ModeOff,
		Scope: ScopeAgent,
		Browser: SandboxBrowser{
			Image:              "openclaw-sandbox-browser:bookworm-slim",
			ContainerPrefix:    "openclaw-sbx-browser-",
			Network:            defaultNetwork,
			CDPPort:            9222,
			VNCPort:            5900,
			NoVNCPort:          6080,
			NoVNCEnabled:       true,
			AutoStart:          true,
			AutoStartTimeoutMs: 12_000,
			Engine:             EngineDocker,
			ChromiumSandbox:    true,
			ConfineNetwork:     true,
			WarmPool:           WarmOnDemand,
			MaxSandboxes:       32,
			HandoffTimeoutMs:   600_000,
		},
		Docker: Docker{
			ReadOnlyRoot: true,
			Tmpfs:        []string{"/tmp", "/var/tmp", "/run"},
			CapDrop:      []string{"ALL"},
			Env:          map[string]string{"LANG": "C.UTF-8"},
		},
		Prune: Prune{IdleHours: 24, MaxAgeDays: 7},
	}
}

// SandboxFor returns the sandbox settings of an agent, whose ID ignores case.
// A shared sandbox serves many agents, so it is built from the defaults; of
// such an agent's own browser keys, only enabled and allowHostControl count.
func (s *Settings) SandboxFor(agentID string) Sandbox {
	defaults := s.Agents.Defaults.Sandbox
	for id, agent := range s.Agents.Entries {
		if !strings.EqualFold(id, agentID) {
			continue
		}
		own := agent.Sandbox
		if own.Scope != ScopeShared {
			return own
		}
		defaults.Mode, defaults.Scope = own.Mode, own.Scope
		defaults.Browser.Enabled = own.Browser.Enabled
		defaults.Browser.AllowHostControl = own.Browser.AllowHostControl
		break
	}
	return defaults
}
