package engine

import (
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

const (
	// StopGrace is how long a container has between SIGTERM and SIGKILL. Chromium writes its cookies in that time.
	StopGrace = 15 * time.Second
	// MaxLogBytes bounds what Inspector.Logs returns.
	MaxLogBytes = 64 << 10
)

// Spec describes a container. Whatever it says, the container has no capabilities, cannot gain privileges, runs under
// a seccomp filter that we name, mounts nothing of the host's, and has no port published beyond the host's loopback.
type Spec struct {
	// Name is a DNS label: at most 63 lower-case letters, digits and hyphens.
	Name  string
	Image string
	// Command replaces the image's command. Empty keeps it.
	Command []string

	// Labels find the container. Keys and values are valid as Kubernetes labels.
	Labels map[string]string
	// Annotations are kept and returned, but cannot be searched. Keys are as for Labels; values are any text.
	Annotations map[string]string

	Env map[string]string
	// Secrets are environment variables too, kept as privately as the engine can and never returned by List.
	Secrets map[string]string

	// Ports are the TCP ports that Dial can reach. An engine that probes readiness probes the first.
	Ports []int
	// Network names the bridge network to join, on engines that have such networks.
	Network string
	// DNS lists name servers. Empty keeps the engine's.
	DNS []string
	// ExtraHosts are entries for /etc/hosts, each "name:address".
	ExtraHosts []string

	// User is "uid" or "uid:gid". Empty keeps the image's user.
	User         string
	WritableRoot bool
	// Tmpfs lists in-memory file systems, each "path" or "path:mount options".
	Tmpfs []string
	// Volume is mounted if set.
	Volume *Volume
	Limits Limits

	// ChromiumSandbox widens our seccomp filter by the few calls that Chromium's own sandbox needs.
	ChromiumSandbox bool
	// SeccompProfile is the path of the operator's own filter, which then replaces ours.
	SeccompProfile string
	// AppArmorProfile names a loaded profile. Empty leaves the choice to the engine.
	AppArmorProfile string

	// Kubernetes and Containerd hold the keys that shape this container on that engine; see [config.Kubernetes.Split].
	// Each key that is set wins over the one that the engine was made with.
	Kubernetes config.Kubernetes `json:",omitzero"`
	Containerd config.Containerd `json:",omitzero"`
}

// Limits bound what a container can use. Zero means no limit of ours.
type Limits struct {
	MemoryBytes int64
	// MemorySwapBytes bounds memory and swap together. Zero allows no swap, and -1 any amount.
	MemorySwapBytes int64
	CPUs            float64
	// Pids bounds processes and threads.
	Pids    int64
	Ulimits []Ulimit
}

// Ulimit is a resource limit, named as the ulimit option of Docker names it, such as "nofile".
type Ulimit struct {
	Name       string
	Soft, Hard int64
}

// Volume is storage that outlives containers. The container's user can write to it.
type Volume struct {
	// Name is a DNS label.
	Name string
	// Path is where the container sees it.
	Path string
	// Labels and Annotations are as in Spec. They are set when the volume is made, and never changed.
	Labels      map[string]string
	Annotations map[string]string
}

// State is how far a container has come. It only ever grows.
type State int

// The states of a container, in order.
const (
	Starting State = iota
	Running
	// Exited also covers a container that is being removed.
	Exited
)

func (s State) String() string {
	return [...]string{"starting", "running", "exited"}[s]
}

// Container is a container as the engine last saw it.
type Container struct {
	// ID differs between two containers that have had the same name.
	ID          string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Created     time.Time
	State       State
	// Addresses says where Dial reaches each port of a running container, so that a dial need not ask the daemon.
	// Only the engine interprets them; others may show them in messages.
	Addresses map[int]string
	// Exit is set by Wait, once the container has exited.
	Exit *Exit
}

// NoExitCode is the code of a container that never ran, or whose end the engine has not seen.
const NoExitCode = -1

// Exit says why a container ended.
type Exit struct {
	// Code is the exit status, 128 plus the signal, or NoExitCode.
	Code int
	// OutOfMemory reports that the kernel killed one of its processes at the memory limit.
	OutOfMemory bool
	// Reason holds the engine's own words, if it has any, such as an eviction's.
	Reason string
}

// Image describes an image that the engine has.
type Image struct {
	// ID changes whenever the image's content does.
	ID      string
	Labels  map[string]string
	Created time.Time
	// Simulated means that it holds no real browser, so the controller downloads nothing for it.
	Simulated bool
}

// Check is one finding for the doctor command.
type Check struct {
	// ID is a stable, short name, such as "engine" or "network".
	ID      string
	Status  CheckStatus
	Summary string
	// Fix is the command or setting that mends a warning or failure.
	Fix string
}

// CheckStatus is the outcome of a Check.
type CheckStatus string

// The outcomes of a Check.
const (
	Pass CheckStatus = "pass"
	Warn CheckStatus = "warn"
	Fail CheckStatus = "fail"
)
