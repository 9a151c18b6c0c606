package action

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

var personal = TimeoutBounds{DefaultMs: 120_000, MaxMs: 3_600_000}

var sandboxSpecs = []*Spec{
	declare[View](Spec{Name: "view", Help: "Get a one-time link for a person to watch the browser", Tool: "view", HTTP: "POST /view", CLI: "view", Scope: ScopeBrowser}),
	declare[Handoff](Spec{Name: "handoff", Help: "Give a person control of the browser, or wait to get it back", Tool: "handoff", HTTP: "POST /handoff", CLI: "handoff", Example: "--reason 'Please sign in'", Scope: ScopeBrowser, Timeout: personal}),
	declare[ListSandboxes](Spec{Name: "listSandboxes", Help: "List the sandboxes", HTTP: "GET /sandboxes", CLI: "sandbox list", Scope: ScopeBrowser, Timeout: waiting, Target: Sandbox, readOnly: true, OperatorOnly: true}),
	declare[RemoveSandbox](Spec{Name: "removeSandbox", Help: "Remove a sandbox", HTTP: "POST /sandboxes/remove", CLI: "sandbox rm [name]", Example: "--data", Scope: ScopeBrowser, Timeout: transfer, Target: Sandbox, OperatorOnly: true}),
	declare[PruneSandboxes](Spec{Name: "pruneSandboxes", Help: "Remove dead, idle and old sandboxes", HTTP: "POST /sandboxes/prune", CLI: "sandbox prune", Scope: ScopeBrowser, Timeout: transfer, Target: Sandbox, OperatorOnly: true}),
}

// View makes a link to the caller's browser.
type View struct{ Returns[*ViewReply] }

// Handoff gives control to a person.
type Handoff struct {
	Returns[*HandoffReply]
	Reason string `json:"reason,omitempty" max:"1000" help:"What the person should do"`
	Wait   bool   `json:"wait,omitempty" help:"Wait until control comes back"`
}

// ListSandboxes lists this controller's sandboxes.
type ListSandboxes struct{ Returns[*SandboxesReply] }

// RemoveSandbox removes one sandbox, or all.
type RemoveSandbox struct {
	Returns[*RemovedReply]
	Name string `json:"name,omitempty" max:"256" help:"Its name or owner. Default: the session's"`
	All  bool   `json:"all,omitempty" help:"Remove every sandbox"`
	Data bool   `json:"data,omitempty" help:"Also remove the stored profile, with its logins"`
}

// PruneSandboxes applies the prune settings now.
type PruneSandboxes struct{ Returns[*RemovedReply] }

// ViewReply holds a link that works once.
type ViewReply struct {
	Link      string    `json:"link"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (r *ViewReply) describe(p *prose) {
	p.say("%s\nThis link works once, until %s.", r.Link, r.ExpiresAt.Format(time.RFC3339))
}

// Control says who may drive a browser.
type Control string

// The holders of control.
const (
	ControlAgent  Control = "agent"
	ControlPerson Control = "person"
)

// HandoffReply says who has control.
type HandoffReply struct {
	Control Control `json:"control" enum:"agent,person"`
	// Link is for the person, while they have control.
	Link      string    `json:"link,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Began is set if this call gave them control.
	Began bool `json:"began,omitempty"`
	// TimedOut is set when control came back because the person had left, and not because they gave it back.
	TimedOut bool `json:"timedOut,omitempty"`
	// TargetID and URL name the tab that the person left in front, once control is back.
	TargetID string `json:"targetId,omitempty"`
	URL      string `json:"url,omitempty"`
}

func (r *HandoffReply) describe(p *prose) {
	switch {
	case r.Control == ControlPerson:
		p.say("The person has control. If they are not watching yet, pass this link on. It works in one browser, until %s:", r.ExpiresAt.Format(time.RFC3339))
		p.say("%s\nThen use handoff with wait=true.", r.Link)
	case r.TimedOut:
		p.say("The handoff timed out, so the person may not have finished. The agent has control.")
	default:
		p.say("The agent has control.")
	}
	if r.URL != "" {
		p.say("The tab in front is %s:", r.TargetID)
		p.quote("%s", r.URL)
	}
}

// SandboxInfo describes a sandbox, or a lasting profile that has none at the moment.
type SandboxInfo struct {
	Name string `json:"name"`
	// Owner is "shared", "agent:AGENT", "session:AGENT/SESSION" or "pool".
	Owner       string    `json:"owner"`
	State       string    `json:"state" enum:"starting,warm,running,handoff,unreachable,exited,stored"`
	Engine      string    `json:"engine"`
	Image       string    `json:"image,omitempty"`
	CreatedAt   time.Time `json:"createdAt,omitzero"`
	LastUsedAt  time.Time `json:"lastUsedAt,omitzero"`
	MemoryBytes int64     `json:"memoryBytes,omitempty"`
	Viewers     int       `json:"viewers,omitempty"`
	Persist     bool      `json:"persist"`
	// Outdated is set when the image or the settings have changed since it started.
	Outdated bool `json:"outdated,omitempty"`
}

// SandboxesReply lists sandboxes.
type SandboxesReply struct {
	Sandboxes []SandboxInfo `json:"sandboxes"`
}

func (r *SandboxesReply) describe(p *prose) {
	if len(r.Sandboxes) == 0 {
		p.say("There are no sandboxes.")
		return
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "NAME\tOWNER\tSTATE\tAGE\tIDLE\tMEMORY\tPERSIST")
	for _, s := range r.Sandboxes {
		state, memory := s.State, "-"
		if s.Outdated {
			state += ", outdated"
		}
		if s.MemoryBytes > 0 {
			memory = fmt.Sprintf("%d MiB", s.MemoryBytes>>20)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\t%s\t%t\n", s.Name, s.Owner, state, timeSince(s.CreatedAt), timeSince(s.LastUsedAt), memory, s.Persist)
	}
	_ = columns.Flush() // A strings.Builder takes everything.
	p.say("%s", text.String())
}

func timeSince(then time.Time) string {
	if then.IsZero() {
		return "-"
	}
	return max(time.Since(then), 0).Round(time.Second).String()
}

// RemovedReply names what was removed.
type RemovedReply struct {
	Removed []string `json:"removed"`
}

func (r *RemovedReply) describe(p *prose) {
	if len(r.Removed) == 0 {
		p.say("Nothing to remove.")
	}
	for _, name := range r.Removed {
		p.say("Removed %s", name)
	}
}
