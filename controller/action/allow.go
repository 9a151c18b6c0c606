package action

import "strings"

var allowSpecs = []*Spec{
	declare[Allow](Spec{Name: "allow", Help: "Let pages reach one port, such as a dev server's, for every caller or for --agent. Alone, list them", HTTP: "POST /allow", CLI: "allow [addresses...]", Example: "localhost:5173", Scope: ScopeStore, OperatorOnly: true}),
}

// Allow opens ports to pages, at once and for good, or takes them back. With no address it only lists them.
type Allow struct {
	Returns[*AllowReply]
	Addresses []string `json:"addresses,omitempty" max:"256" help:"Each as HOST:PORT"`
	Remove    bool     `json:"remove,omitempty" help:"Take them back"`
	Agent     string   `json:"agent,omitempty" flag:"-" max:"512" help:"The one agent that they are for. Default: the agent that the call names, or else every caller"`
}

func (p Allow) traits() Traits { return Traits{Changes: len(p.Addresses) > 0} }

// AllowedPort is one port that pages may reach.
type AllowedPort struct {
	Address string `json:"address"`
	Agent   string `json:"agent,omitempty" help:"Absent if it is for every caller"`
	Client  string `json:"client,omitempty" help:"The client that it is for, while that runs"`
}

func (a AllowedPort) holder() string {
	switch {
	case a.Client != "":
		return "one client of agent " + a.Agent + ", while it runs"
	case a.Agent != "":
		return "agent " + a.Agent
	}
	return "every caller"
}

// AllowReply says what has changed, and lists all that is allowed now.
type AllowReply struct {
	Added   []AllowedPort `json:"added,omitempty"`
	Removed []AllowedPort `json:"removed,omitempty"`
	Allowed []AllowedPort `json:"allowed"`
}

// Changes gives them on one line, for a log.
func (r *AllowReply) Changes() string {
	var changes []string
	for _, a := range r.Added {
		changes = append(changes, "+"+a.Address+" for "+a.holder())
	}
	for _, a := range r.Removed {
		changes = append(changes, "-"+a.Address+" for "+a.holder())
	}
	return strings.Join(changes, ", ")
}

func (r *AllowReply) describe(p *prose) {
	for _, a := range r.Added {
		p.say("Allowed %s for %s.", a.Address, a.holder())
	}
	for _, a := range r.Removed {
		p.say("Took back %s from %s.", a.Address, a.holder())
	}
	switch {
	case len(r.Added) > 0 && r.Added[0].Agent == "":
		p.say("With --agent NAME it would be for one agent alone. --remove takes it back.")
	case len(r.Added)+len(r.Removed) > 0:
	case len(r.Allowed) == 0:
		p.say("No port has been allowed. To open one: sandbox-browser allow localhost:5173")
	default:
		var lines []string
		for _, a := range r.Allowed {
			lines = append(lines, a.Address+" for "+a.holder())
		}
		p.say("%s", strings.Join(lines, "\n"))
	}
}
