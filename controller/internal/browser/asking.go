package browser

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const (
	// aftermath is how long after an action a write may still follow from it, as an autosave does.
	aftermath = 10 * time.Second
	// A write that has come pollRepeats times, the last within pollGap, is polling even while an action runs.
	pollRepeats, pollGap = 3, 5 * time.Second

	maxQuestionsOfAction = 5
	maxReportedWrites    = 20
	maxReadsToAdd        = 5
	maxRepeatedWrites    = 500

	pictureTimeout = 3 * time.Second
	rulingTimeout  = 3 * time.Second
)

// errHeld interrupts an action whose navigation is held, because the page takes no command meanwhile.
var errHeld = errors.New("the tab's navigation waits for a person's approval")

// cause is the last action that could set a tab's writes off.
type cause struct {
	run *run
	// isInput is false for a navigation. What a page sends as it loads is its own doing.
	isInput   bool
	began     time.Time
	ended     time.Time // zero while it runs
	questions int
}

// write is one that followed from an action, and was refused or put to a person.
type write struct {
	action.Write
	cause      *cause
	networkID  string
	navigates  bool
	decidedAt  time.Time
	readsToAdd []string
}

// repeats counts the writes that are alike but for their numbers, and that no action accounts for.
type repeats struct {
	count    int
	last     time.Time
	followed *cause
}

// homeLocked is the tab whose results tell of this one's writes: its opener, until an action has run in it.
func (t *tab) homeLocked() *tab {
	if t.acts.cause == nil && t.opener != nil && !t.opener.closed {
		return t.opener.homeLocked()
	}
	return t
}

// followsLocked reports whether a write of a tab follows from the last action.
func (t *tab) followsLocked(held *admin.HeldWrite) bool {
	acts, now := &t.homeLocked().acts, time.Now()
	c := acts.cause
	running := c != nil && c.ended.IsZero()
	recent := running || c != nil && now.Sub(c.ended) < aftermath
	if held.Type == "Document" && held.FrameID == string(t.id) {
		return recent
	}
	likeness := sha256.Sum256(bytes.Map(func(c rune) rune {
		if '0' <= c && c <= '9' {
			return -1
		}
		return c
	}, slices.Concat([]byte(held.Method+held.URL), held.Body)))
	if acts.repeated == nil || len(acts.repeated) >= maxRepeatedWrites {
		acts.repeated = map[[sha256.Size]byte]repeats{}
	}
	seen := acts.repeated[likeness]
	polls := seen.count > 0
	if running {
		polls = seen.count >= pollRepeats && now.Sub(seen.last) < pollGap
	}
	follows := recent && c.isInput && !polls && !isBeacon(held) && (t.attachment == nil || !t.attachment.document.committedAt.After(c.began))
	// One for each action is no polling, however many there are.
	if follows && seen.followed != c {
		seen.followed = c
	} else {
		seen.count, seen.last, follows = seen.count+1, now, follows && running
	}
	acts.repeated[likeness] = seen
	return follows
}

// refuseOrAsk settles a write that the limits do not simply allow.
func (t *tab) refuseOrAsk(ctx context.Context, r ruling) (allow bool) {
	b, site := t.browser, limits.SiteOf(r.URL).String()
	var w *write
	var question action.Approval
	b.locked(func() {
		home := t.homeLocked()
		acts, c := &home.acts, home.acts.cause
		asks := r.rule == action.AskWrites && c != nil
		if asks {
			if _, allow = b.options.Approvals.Granted(c.run.Call.Caller.Agent, c.run.Call.Caller.Session, site); allow {
				t.acts.passed = keepLast(t.acts.passed, r.NetworkID, maxReportedWrites)
				return
			}
		}
		if !t.followsLocked(r.HeldWrite) {
			acts.backgroundRefused++
			if !isBeacon(r.HeldWrite) {
				acts.addReads(r.readsToAdd)
			}
			return
		}
		w = &write{
			Write: action.Write{Method: clip(r.Method, 32), URL: limits.WithoutQuery(r.URL), State: action.Refused},
			cause: c, networkID: r.NetworkID, navigates: r.Type == "Document" && r.FrameID == string(home.id), readsToAdd: r.readsToAdd,
		}
		if asks && c.questions < maxQuestionsOfAction && (r.Method != admin.MethodWebSocket || r.socket != nil) {
			c.questions++
			w.State, w.Approval, w.readsToAdd = action.Held, approvals.NewID(), nil
			question = home.questionLocked(w, r, site)
		}
		if len(acts.writes) < maxReportedWrites || w.State == action.Held {
			acts.writes = append(acts.writes, w)
		} else {
			acts.backgroundRefused++
		}
		for run := range home.runs {
			if w.State == action.Held && w.navigates && run.mode.needsRenderer {
				run.interrupt(errHeld)
			}
		}
	})
	if question.ID == "" {
		return allow
	}
	decision := t.ask(ctx, r, question)
	b.locked(func() {
		w.State, w.By, w.decidedAt = decision.State, decision.By, time.Now()
		if allow = w.State == action.Sent; allow && !w.cause.ended.IsZero() { // What the page sends next follows from the action too.
			w.cause.began, w.cause.ended = w.decidedAt, w.decidedAt
		}
		if r.socket != nil {
			r.socket.asking, r.socket.approved = false, allow
		}
	})
	return allow
}

func (t *tab) questionLocked(w *write, r ruling, site string) action.Approval {
	mask, call := t.browser.secrets.mask, w.cause.run.Call
	if r.socket != nil {
		r.socket.asking = true
	}
	return action.Approval{
		ID: w.Approval, Session: call.Caller.Session, Agent: call.Caller.Agent, Site: site, Method: w.Method,
		URL: mask.Text(w.URL), PageURL: mask.Text(limits.WithoutQuery(t.url)),
		Did: mask.Text(strings.TrimSpace(call.Request.Spec().Name + " " + strings.Join(t.acts.controls, ", "))),
	}
}

// ask withdraws the question when the page no longer wants its answer.
func (t *tab) ask(outer context.Context, r ruling, question action.Approval) approvals.Decision {
	b, askedAt := t.browser, time.Now()
	ctx, withdraw := context.WithCancel(outer)
	defer withdraw()
	b.locked(func() {
		b.spawnLocked(func(context.Context) {
			_ = b.await(ctx, func() bool {
				q := t.loggedLocked(r.NetworkID)
				return t.attachment == nil || t.attachment.document.committedAt.After(askedAt) ||
					r.socket != nil && r.socket.ended || q != nil && q.FailureText != ""
			})
			withdraw()
		})
	})
	question.Fields, question.Partial = limits.Fields(r.HeldWrite, b.mask())
	question.Picture = read(b, t.homeLocked).picture(ctx)
	return b.options.Approvals.Ask(ctx, question)
}

// loggedLocked finds the last hop of a request that was a write.
func (t *tab) loggedLocked(networkID string) *request {
	for _, q := range slices.Backward(t.logs.requests) {
		if string(q.id) == networkID && q.isWrite() {
			return q
		}
	}
	return nil
}

// picture is a JPEG of the tab's viewport, or nil if the tab gives none in time.
func (t *tab) picture(ctx context.Context) []byte {
	a := read(t.browser, func() *attachment { return t.attachment })
	if a == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pictureTimeout)
	defer cancel()
	var shot struct {
		Data []byte `json:"data"`
	}
	_ = a.session.Call(ctx, cdppage.CaptureScreenshot.Method, struct {
		Format  string `json:"format"`
		Quality int    `json:"quality"`
	}{"jpeg", 60}, &shot)
	return shot.Data
}

// awaitRulings keeps an action from being called done while a write that it set off is on its way through the gate.
func (r runner) awaitRulings(ctx context.Context, c *cause) {
	ctx, cancel := WithMargin(ctx)
	defer cancel()
	t := r.tab
	_, _ = r.browser.awaitUntil(ctx, func() (until time.Time) {
		if t.attachment == nil || !t.limitsLocked().LimitsWrites() || slices.ContainsFunc(t.acts.writes, func(w *write) bool { return w.cause == c }) {
			return until
		}
		for _, q := range t.attachment.inFlight {
			if q.isFetch() && q.isWrite() && q.Status == 0 && q.Timestamp.After(c.began) && !slices.Contains(t.acts.passed, string(q.id)) {
				until = later(until, q.Timestamp.Add(rulingTimeout))
			}
		}
		for _, s := range r.browser.limits.sockets {
			if s.attachment == t.attachment && !s.ended && s.at.After(c.began) {
				until = later(until, s.at.Add(rulingTimeout))
			}
		}
		return earlier(until, c.began.Add(2*rulingTimeout))
	})
}

func (r *run) waitsForApproval() bool {
	wait, _ := r.Call.Request.Params.(action.Wait)
	return wait.Approval
}

func (t *tab) isHoldingLocked() bool {
	return slices.ContainsFunc(t.acts.writes, func(w *write) bool { return w.State == action.Held })
}

// awaitAnswers waits until a time for the tab's held writes to be answered, and then for what the approved ones bring.
func (r runner) awaitAnswers(outer context.Context, until time.Time) error {
	ctx, cancel := WithMargin(outer)
	defer cancel()
	t, sent := r.tab, false
	_, _ = r.browser.awaitUntil(ctx, func() (latest time.Time) {
		for _, w := range t.acts.writes {
			q := t.loggedLocked(w.networkID)
			if sent = sent || w.State == action.Sent; w.State == action.Held {
				latest = later(latest, until)
			} else if w.State == action.Sent && q != nil && q.Status == 0 && q.FailureText == "" {
				latest = later(latest, w.decidedAt.Add(aftermath))
			}
		}
		return latest
	})
	if sent && ctx.Err() == nil && read(r.browser, func() bool {
		return !t.isHoldingLocked() && r.attachment != nil && t.attachment == r.attachment && t.dialogHolderLocked() == nil
	}) {
		r.browser.locked(func() { r.began = t.acts.cause.run.began })
		return r.settler().settle(outer)
	}
	return r.conn.Err()
}
