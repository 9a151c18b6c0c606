package action

import "time"

var personal = TimeoutBounds{DefaultMs: 120_000, MaxMs: 3_600_000}

var sandboxSpecs = []*Spec{
	declare[View, *ViewReply](Spec{Help: "Get a one-time link for a person to watch the sandbox", Tool: "view", HTTP: "POST /view", CLI: "view", Scope: ScopeBrowser, Target: Sandbox}),
	declare[Handoff, *HandoffReply](Spec{Help: "Give a person control of the sandbox, or wait to get it back", Tool: "handoff", HTTP: "POST /handoff", CLI: "handoff", Example: "--reason 'Please sign in'", Scope: ScopeBrowser, Timeout: personal, Target: Sandbox}),
	declare[ListSandboxes, *SandboxesReply](Spec{Help: "List the sandboxes", HTTP: "GET /sandboxes", CLI: "sandbox list", Scope: ScopeBrowser, Timeout: waiting, Target: Sandbox, ReadOnly: true, OperatorOnly: true}),
	declare[RemoveSandbox, *RemovedReply](Spec{Help: "Remove a sandbox", HTTP: "POST /sandboxes/remove", CLI: "sandbox rm [name]", Example: "--data", Scope: ScopeBrowser, Timeout: transfer, Target: Sandbox, OperatorOnly: true}),
	declare[PruneSandboxes, *RemovedReply](Spec{Help: "Remove dead, idle and old sandboxes", HTTP: "POST /sandboxes/prune", CLI: "sandbox prune", Scope: ScopeBrowser, Timeout: transfer, Target: Sandbox, OperatorOnly: true}),
}

// View makes a link to the caller's sandbox.
type View struct{}

// Handoff gives control to a person.
type Handoff struct {
	Reason string `json:"reason,omitempty" max:"1000" help:"What the person should do"`
	Wait   bool   `json:"wait,omitempty" help:"Wait until control comes back"`
}

// ListSandboxes lists this controller's sandboxes.
type ListSandboxes struct{}

// RemoveSandbox removes one sandbox, or all.
type RemoveSandbox struct {
	Name string `json:"name,omitempty" max:"256" help:"Its name or owner. Default: the session's"`
	All  bool   `json:"all,omitempty" help:"Remove every sandbox"`
	Data bool   `json:"data,omitempty" help:"Also remove the stored profile, with its logins"`
}

// PruneSandboxes applies the prune settings now.
type PruneSandboxes struct{}

func (View) action() string           { return "view" }
func (Handoff) action() string        { return "handoff" }
func (ListSandboxes) action() string  { return "listSandboxes" }
func (RemoveSandbox) action() string  { return "removeSandbox" }
func (PruneSandboxes) action() string { return "pruneSandboxes" }

// ViewReply holds a link that works once.
type ViewReply struct {
	Link      string    `json:"link"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (r *ViewReply) describe(p *prose) {
	p.say("%s\nThis link works once, until %s.", r.Link, r.ExpiresAt.Format(time.RFC3339))
}

// HandoffReply says who has control.
type HandoffReply struct {
	// Control is "person" or "agent".
	Control string `json:"control"`
	// Link is for the person, while they have control.
	Link      string    `json:"link,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// URL is the page that the person left open, once control is back.
	URL string `json:"url,omitempty"`
}

func (r *HandoffReply) describe(p *prose) {
	p.say("The %s has control.", r.Control)
	if r.Link != "" {
		p.say("Pass this link on. It works once, until %s:\n%s", r.ExpiresAt.Format(time.RFC3339), r.Link)
	}
	p.quote("%s", r.URL)
}

// SandboxInfo describes a sandbox.
type SandboxInfo struct {
	Name        string    `json:"name"`
	Owner       string    `json:"owner"`
	State       string    `json:"state"`
	Engine      string    `json:"engine"`
	Image       string    `json:"image"`
	CreatedAt   time.Time `json:"createdAt"`
	LastUsedAt  time.Time `json:"lastUsedAt,omitzero"`
	MemoryBytes int64     `json:"memoryBytes,omitempty"`
	Persist     bool      `json:"persist"`
}

// SandboxesReply lists sandboxes.
type SandboxesReply struct {
	Sandboxes []SandboxInfo `json:"sandboxes"`
}

func (r *SandboxesReply) describe(p *prose) {
	p.say("%d sandbox(es)", len(r.Sandboxes))
	for _, sandbox := range r.Sandboxes {
		p.say("%s: %s", sandbox.Name, inline(sandbox, "name"))
	}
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
