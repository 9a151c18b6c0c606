package sandbox

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

// spareLife is how long a spare waits for a session, and how close two sessions must come for one to be started.
const spareLife = 5 * time.Minute

// spares decides when a sandbox is started ahead for agents that have no warm pool: while their sessions come one after
// another. Someone who uses a single sandbox never pays for a second.
type spares struct {
	wakePool wakeup

	mu          sync.Mutex
	lastSession time.Time
	wantedBy    map[string]bool
}

func wantsSpare(p *plan) bool { return p.Browser.WarmPool == config.WarmOnDemand && !p.Browser.Persist }

// noteStart is told of each scope that has got a new sandbox.
func (sp *spares) noteStart(p *plan, s scope) {
	if s.kind != config.ScopeSession || !wantsSpare(p) {
		return
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if time.Since(sp.lastSession) < spareLife {
		sp.wantedBy[s.agent] = true
		sp.wakePool.send()
	}
	sp.lastSession = time.Now()
}

// takeWanted returns the agents that are due a spare, and forgets them.
func (sp *spares) takeWanted() []string {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	defer clear(sp.wantedBy)
	return slices.Sorted(maps.Keys(sp.wantedBy))
}
