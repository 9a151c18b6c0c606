package target

import (
	"cmp"
	"sync/atomic"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Snapshot is one version of the settings, with what is compiled from them. It never changes.
type Snapshot struct {
	*config.Settings
	// Version grows with each change, from 1.
	Version uint64
	// Policy is what holds for every caller: the settings' own, with the allowances that name nobody.
	Policy     netpolicy.Policy
	Allowances []Allowance

	configured netpolicy.Policy
}

// Settings is the one place that says which settings hold. Other parts ask it each time, and keep no copy.
type Settings struct{ current atomic.Pointer[Snapshot] }

// Snapshot returns the settings in force. It is nil until the first Publish.
func (s *Settings) Snapshot() *Snapshot { return s.current.Load() }

// Load is Snapshot for a reader that needs only the values.
func (s *Settings) Load() *config.Settings { return s.Snapshot().Settings }

// Publish puts settings in force. Calls to it must not overlap.
func (s *Settings) Publish(settings *config.Settings) error {
	policy, err := netpolicy.NewPolicy(settings.Browser.SSRFPolicy.Rules())
	if err != nil {
		return err
	}
	next := *cmp.Or(s.Snapshot(), &Snapshot{})
	next.Settings, next.configured = settings, policy
	s.advance(next)
	return nil
}

// PublishAllowances replaces those in force. It comes after the first Publish, and must not overlap with one or itself.
func (s *Settings) PublishAllowances(allowances []Allowance) {
	next := *s.Snapshot()
	next.Allowances = allowances
	s.advance(next)
}

func (s *Settings) advance(next Snapshot) {
	next.Version++
	next.Policy = next.configured.WithPorts(next.Allowed(func(a Allowance) bool { return a.Agent == "" }))
	s.current.Store(&next)
}
