package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Ports are counted from gateway.port.
const (
	controlPortOffset  = 2
	publicPortOffset   = 3
	firstCDPPortOffset = 11
	lastCDPPortOffset  = 110
)

// DataDir is the directory for what sandbox-browser stores besides profiles'
// data. It may not exist yet; create it with mode 0700.
func (s *Settings) DataDir() string { return filepath.Join(s.StateDir, "sandbox-browser") }

// ControlPort is the default port of the control API.
func (s *Settings) ControlPort() int { return s.Gateway.Port + controlPortOffset }

// PublicAddress is the host:port of the listener for viewers and nodes.
func (s *Settings) PublicAddress() string {
	return cmp.Or(s.Service.Public.Listen, fmt.Sprintf("127.0.0.1:%d", s.Gateway.Port+publicPortOffset))
}

// CDPPortRange is the inclusive range from which managed profiles get ports.
func (s *Settings) CDPPortRange() (first, last int) {
	return s.Gateway.Port + firstCDPPortOffset, s.Gateway.Port + lastCDPPortOffset
}

// AuditPath is the audit log's file.
func (s *Settings) AuditPath() string {
	return cmp.Or(s.Service.Audit.Path, filepath.Join(s.DataDir(), "audit.jsonl"))
}

// Owner is the name that labels this controller's sandboxes. It is a valid
// label value on every engine.
func (s *Settings) Owner() string {
	if s.Service.Owner != "" {
		return s.Service.Owner
	}
	sum := sha256.Sum256([]byte(machineID() + "\x00" + s.StateDir))
	return fmt.Sprintf("local-%x", sum[:6])
}

// machineID is empty where the system has none. The host name would not do: a
// laptop's changes with its network, and its sandboxes would lose their owner.
var machineID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/etc/machine-id")
	return string(id)
})
