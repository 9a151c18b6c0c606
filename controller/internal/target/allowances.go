package target

import (
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Allowance is a port that the operator has opened to pages, beyond the settings.
type Allowance struct {
	Address netpolicy.Address `json:"address"`
	// Agent is empty if it is for every caller.
	Agent string `json:"agent,omitempty"`
	// Session and Client are set if it is for one client, while that runs.
	Session string `json:"-"`
	Client  string `json:"-"`
	// Hold tells apart the times that one client has asked.
	Hold string `json:"-"`
	// UsedIn names the browsers in which its agent or client has made a call. It is closed in any other that they share.
	UsedIn []string `json:"-"`
}

// Place is a browser, as allowances know it.
type Place struct {
	Name string
	// Agent is set if no other agent uses the browser.
	Agent string
}

// HostPlace is the browser of a profile.
func HostPlace(profile string) Place { return Place{Name: "host:" + profile} }

// IsFor reports whether a caller, whose defaults have been filled in, may open the address.
func (a Allowance) IsFor(caller action.Caller) bool {
	return a.IsForTabsOf(caller) && (a.Client == "" || a.Client == caller.Client)
}

// IsForTabsOf is IsFor for the pages in a caller's tabs, which all the clients of its session share.
func (a Allowance) IsForTabsOf(caller action.Caller) bool {
	return a.Agent == "" || a.Agent == caller.Agent && (a.Client == "" || a.Session == caller.Session)
}

// IsOpenIn reports whether the browser's proxy, which cannot tell its callers apart, lets the address pass.
func (a Allowance) IsOpenIn(place Place) bool {
	return a.Agent == "" || a.Client == "" && a.Agent == place.Agent || slices.Contains(a.UsedIn, place.Name)
}

// Allowed lists the addresses of the allowances that match.
func (s *Snapshot) Allowed(match func(Allowance) bool) (addresses []netpolicy.Address) {
	for _, a := range s.Allowances {
		if match(a) {
			addresses = append(addresses, a.Address)
		}
	}
	return addresses
}

// PolicyWith is every caller's policy, with the other allowances that match.
func (s *Snapshot) PolicyWith(match func(Allowance) bool) netpolicy.Policy {
	return s.Policy.WithPorts(s.Allowed(func(a Allowance) bool { return a.Agent != "" && match(a) }))
}

// PolicyIn is the policy to enforce on all of a browser's connections.
func (s *Snapshot) PolicyIn(place Place) netpolicy.Policy {
	return s.PolicyWith(func(a Allowance) bool { return a.IsOpenIn(place) })
}

// PolicyFor is the policy on where a caller may take a tab.
func (s *Snapshot) PolicyFor(caller action.Caller) netpolicy.Policy {
	return s.PolicyWith(func(a Allowance) bool { return a.IsFor(caller) })
}

// PolicyForTabsOf is the policy on the pages in a caller's tabs.
func (s *Snapshot) PolicyForTabsOf(caller action.Caller) netpolicy.Policy {
	return s.PolicyWith(func(a Allowance) bool { return a.IsForTabsOf(caller) })
}
