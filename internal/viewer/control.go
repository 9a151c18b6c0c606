package viewer

import (
	"cmp"
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// maxURLLength keeps a data: URL from filling the status.
const maxURLLength = 8 << 10

// control is the latest handoff, of which the State has what controllers need.
type control struct {
	// number counts the handoffs.
	number int
	// active lasts until the agent has control again. ending is its last part, in which nobody has.
	active, ending bool
	timeout        time.Duration
	timer          *time.Timer

	// holder is the one page whose input counts. It keeps its place while it reconnects.
	holder seat
	// acted is set once the holder has given input, and applied is the Seq of its last.
	acted   bool
	applied uint64
	// copied is what the holder last copied, for a page that may not write to their clipboard.
	copied string
	// screen is the holder's, and zero until there has been one.
	screen Screen
}

// seat names an open page, whichever socket it has.
type seat struct {
	session *pass
	page    string
}

func (c *control) heldBy(client *client) bool {
	return c.active && !c.ending && c.holder == client.seat
}

func (c *control) giveTo(client *client) {
	if c.holder != client.seat {
		c.holder, c.acted, c.applied, c.copied = client.seat, false, 0, ""
	}
	c.screen = client.screen
}

// handOff gives control to whoever watches, or comes next. If a person has it already, they are shown the reason.
func (v *Viewer) handOff(request admin.HandoffRequest) (err error) {
	if utf8.RuneCountInString(request.Reason) > admin.MaxReasonLength || request.Timeout < 0 {
		return adminserver.Errorf(admin.CodeInvalid, "a handoff takes a reason of at most %d characters, and a timeout that is not negative", admin.MaxReasonLength)
	}
	v.await(v.life, func() bool { return !v.control.ending })
	v.update(func() {
		if request.OnlyReason && !v.control.active {
			return
		}
		if err = v.beginLocked(request, false); err == nil && v.control.holder == (seat{}) && len(v.clients) > 0 {
			v.control.giveTo(v.clients[len(v.clients)-1])
		}
	})
	return err
}

// takeOver gives a page control, from the agent or from another page.
func (v *Viewer) takeOver(c *client) (err error) {
	v.update(func() {
		if v.control.ending {
			return
		}
		if err = v.beginLocked(admin.HandoffRequest{}, true); err == nil {
			v.control.giveTo(c)
			v.control.acted = true
		}
	})
	return err
}

// seatLocked gives a page that has just connected the control that waits for it. A link that was only now opened
// wins over a page that is gone or unused, or is the same browser's, but never over another person at work.
func (v *Viewer) seatLocked(c *client, justOpened bool) {
	control := &v.control
	inUse := control.acted && control.holder.session != c.session && v.holderConnectedLocked()
	if control.active && (control.holder == seat{} || control.holder == c.seat || justOpened && !inUse) {
		control.giveTo(c)
	}
}

func (v *Viewer) holderConnectedLocked() bool {
	return slices.ContainsFunc(v.clients, func(c *client) bool { return c.seat == v.control.holder })
}

func (v *Viewer) beginLocked(request admin.HandoffRequest, unasked bool) error {
	return v.options.State.Use(func(status *admin.Status) bool {
		if v.control.active {
			renewed := *status.Handoff
			renewed.Reason = cmp.Or(request.Reason, renewed.Reason)
			status.Handoff = &renewed
			return true
		}
		var claimed time.Duration
		if status.Claim != nil {
			claimed = status.Claim.HandoffTimeout
		}
		v.options.Suspend(true)
		now, timeout := time.Now(), cmp.Or(request.Timeout, claimed, admin.DefaultHandoffTimeout)
		status.Handoff = &admin.Handoff{Reason: request.Reason, Unasked: unasked, StartedAt: now, ExpiresAt: now.Add(timeout)}
		v.control = control{number: v.control.number + 1, active: true, timeout: timeout, timer: time.AfterFunc(timeout, func() {
			defer contain.Panic()
			v.turn.Lock()
			defer v.turn.Unlock()
			v.end(admin.OutcomeTimedOut)
		})}
		return true
	})
}

// noteInputLocked puts the handoff's timeout off.
func (v *Viewer) noteInputLocked() {
	v.control.acted = true
	v.options.State.Locked(func(status *admin.Status) {
		extended := *status.Handoff
		extended.ExpiresAt, extended.Touched = time.Now().Add(v.control.timeout), true
		status.Handoff = &extended
	})
}

// end gives control back to the agent, with the address that the person left. It needs the turn.
func (v *Viewer) end(outcome admin.Outcome) {
	if !v.stopInput(outcome) {
		return
	}
	ctx, cancel := context.WithTimeout(v.life, browserTimeout)
	defer cancel()
	var front Tab // With no tab, or no browser that answers, the agent learns no address.
	var sealed bool
	if s := v.awaitStage(ctx); s != nil {
		sealed = s.clearAway()
		v.update(func() {
			front = s.frontLocked()
			v.agentTab = front.ID
		})
		// The browser undoes the fit and the interception as the stage's sessions end.
		s.close()
	}
	ctx, cancel = context.WithTimeout(v.life, browserTimeout)
	defer cancel()
	v.options.SaveLogins(ctx)
	address := secret.NewMask(v.options.Secrets.Record().Values).Text(front.URL)
	v.update(func() {
		v.control = control{number: v.control.number}
		v.options.State.Update(func(status *admin.Status) {
			ended := *status.Handoff
			ended.Outcome, ended.TargetID, ended.URL, ended.Sealed = outcome, front.ID, clip(address, maxURLLength), sealed
			status.Handoff, status.LastUse = &ended, time.Now()
			v.options.Suspend(false)
		})
	})
}

// stopInput reports whether the caller is the one to end the handoff.
func (v *Viewer) stopInput(outcome admin.Outcome) (stopped bool) {
	v.update(func() {
		if !v.control.active || v.control.ending {
			return
		}
		if left := time.Until(v.options.State.Status().Handoff.ExpiresAt); outcome == admin.OutcomeTimedOut && left > 0 {
			v.control.timer.Reset(left)
			return
		}
		v.control.timer.Stop()
		v.control.ending, stopped = true, true
	})
	return stopped
}
