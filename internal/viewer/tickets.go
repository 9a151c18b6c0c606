package viewer

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
)

const (
	ticketLifetime = time.Minute
	// sessionIdle is how long a page may be closed or asleep and still come back.
	sessionIdle = 15 * time.Minute
	// maxPasses bounds the live tickets, and the live sessions.
	maxPasses = 1024
)

var errTooManyPasses = adminserver.Errorf(admin.CodeBusy, "too many viewer links are in use; wait a minute")

// pass is a ticket, which a link carries and which works once, or the session that a page trades it for.
type pass struct {
	expires time.Time
	// handoff is the number of the one during which it was issued or used, if any. It outlasts expires until that ends.
	handoff int
}

// passes are found by their hashes, so the time of a look-up tells nothing about them. Each is live only together with
// the sponsor that it was issued under.
type passes map[[sha256.Size]byte]*pass

func keyOf(sponsor, secret string) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", sponsor, secret))
}

func (v *Viewer) liveLocked(p *pass) bool {
	return p != nil && (time.Now().Before(p.expires) || v.control.active && p.handoff == v.control.number)
}

func (v *Viewer) renewLocked(p *pass, lifetime time.Duration) {
	if p.expires = time.Now().Add(lifetime); v.control.active {
		p.handoff = v.control.number
	}
}

func (v *Viewer) issueLocked(set passes, sponsor string, lifetime time.Duration) (secret string, err error) {
	maps.DeleteFunc(set, func(_ [sha256.Size]byte, p *pass) bool { return !v.liveLocked(p) })
	if len(set) >= maxPasses {
		return "", errTooManyPasses
	}
	secret, p := rand.Text(), &pass{}
	v.renewLocked(p, lifetime)
	set[keyOf(sponsor, secret)] = p
	return secret, nil
}

// ticket opens the viewer once, for requests that have sponsor as their [admin.SponsorHeader]. A proxy that sets the
// header thus knows whose view each request belongs to, and can end it.
func (v *Viewer) ticket(sponsor string) (ticket admin.Ticket, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	ticket.ExpiresAt = time.Now().Add(ticketLifetime)
	err = v.options.State.Use(func(status *admin.Status) (isFirst bool) {
		if status.Handoff.Active() && status.Handoff.ExpiresAt.After(ticket.ExpiresAt) {
			ticket.ExpiresAt = status.Handoff.ExpiresAt
		}
		isFirst, status.Linked = !status.Linked, true
		return isFirst
	})
	if err == nil {
		ticket.Secret, err = v.issueLocked(v.tickets, sponsor, ticketLifetime)
	}
	return ticket, err
}

// openSession spends a ticket. The session is empty if the ticket is not live.
func (v *Viewer) openSession(sponsor, ticket string) (session string, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	key := keyOf(sponsor, ticket)
	if !v.liveLocked(v.tickets[key]) {
		return "", nil
	}
	if session, err = v.issueLocked(v.sessions, sponsor, sessionIdle); err == nil {
		delete(v.tickets, key)
	}
	return session, err
}

// findSession renews a session that is live, and returns nil for any other.
func (v *Viewer) findSession(sponsor, secret string) *pass {
	v.mu.Lock()
	defer v.mu.Unlock()
	session := v.sessions[keyOf(sponsor, secret)]
	if !v.liveLocked(session) {
		return nil
	}
	v.renewLocked(session, sessionIdle)
	return session
}
