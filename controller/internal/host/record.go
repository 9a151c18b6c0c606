package host

import (
	"context"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
)

// record describes a browser that we launched, so that any later process can prove it ours and adopt or stop it.
type record struct {
	Version int `json:"version"`
	PID     int `json:"pid"`
	// Started tells the process from a later one with the same PID.
	Started     string `json:"started"`
	UserDataDir string `json:"userDataDir"`
	Port        int    `json:"port"`
	ProxyPort   int    `json:"proxyPort"`
	// SocketPath is known to this launch alone, so no other browser on Port answers to it. It is stored only once
	// the browser has been seen to use the proxy.
	SocketPath string `json:"socketPath,omitempty"`

	Browser        string            `json:"browser"`
	Headless       bool              `json:"headless"`
	HeadlessSource string            `json:"headlessSource"`
	NoSandbox      bool              `json:"noSandbox"`
	Settings       map[string]string `json:"settings"`
}

// loadRecord returns the zero record for one that is missing or unreadable: it proves nothing.
func loadRecord(path string) record {
	var r record
	if stored.ReadJSON(path, storeVersion, &r) != nil {
		return record{}
	}
	return r
}

// exists reports whether the very process that was launched has yet to end.
func (r record) exists() bool {
	if r.PID <= 1 {
		return false
	}
	started, err := processStart(r.PID)
	return err == nil && started == r.Started
}

// alive also checks the process's arguments for the profile, where the system shows them.
func (r record) alive() bool {
	if !r.exists() {
		return false
	}
	arguments, shown := processArguments(r.PID)
	return !shown || strings.Contains(strings.ReplaceAll(arguments, "\x00", " ")+" ", "--user-data-dir="+r.UserDataDir+" ")
}

// awaitEnd reports whether the process ended in time.
func (r record) awaitEnd(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for r.exists() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (r record) dial(ctx context.Context) (*cdp.Conn, error) {
	return cdp.Dial(ctx, cdp.Endpoint{URL: "ws://" + loopback(r.Port) + r.SocketPath})
}
