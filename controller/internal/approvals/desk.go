// Package approvals puts held writes to a person, and takes the answer by whichever way it comes first.
package approvals

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// Patience is how long a question waits before silence denies it.
	Patience = 5 * time.Minute
	// grantLife bounds "allow this site", because nobody says when a session has ended.
	grantLife = 8 * time.Hour

	maxQuestions          = 200
	maxQuestionsOfSession = 10
	maxGrants             = 10_000
)

// Decision is how a question ended. State is Sent if the write may go.
type Decision struct {
	State  action.WriteState `json:"state"`
	Answer action.Answer     `json:"answer,omitempty"`
	By     string            `json:"by,omitempty"`
}

// Options may each be left out.
type Options struct {
	// PublicURL is where [Desk.ServeHTTP] is reached.
	PublicURL string
	// Ask is the embedder's way to the person.
	Ask func(context.Context, action.Approval) action.Answer
	// Decided is told of the end of each question.
	Decided func(action.Approval, Decision)
}

// Desk is safe for concurrent use.
type Desk struct {
	options Options

	mu        sync.Mutex
	questions []*question
	grants    map[grantKey]grant
	changed   chan struct{}
}

type question struct {
	action.Approval
	// secret is in its link. Its ID is no secret: the agent is told that.
	secret  string
	decided chan Decision
}

type grantKey struct{ agent, session, site string }

type grant struct {
	by    string
	until time.Time
}

// New returns a desk with no questions.
func New(options Options) *Desk {
	return &Desk{options: options, grants: map[grantKey]grant{}, changed: make(chan struct{})}
}

// NewID returns an ID that is short enough to type.
func NewID() string { return strings.ToLower(rand.Text()[:8]) }

// Granted reports who has allowed a session all writes to a site, if anyone has.
func (d *Desk) Granted(agent, session, site string) (by string, granted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	g := d.grants[grantKey{agent, session, site}]
	return g.by, time.Now().Before(g.until)
}

// Ask waits for the answer. The question is withdrawn when ctx ends.
func (d *Desk) Ask(ctx context.Context, approval action.Approval) (decision Decision) {
	q := &question{Approval: approval, secret: linkMark + rand.Text(), decided: make(chan Decision, 1)}
	q.AskedAt = time.Now().UTC()
	q.ExpiresAt, q.Link = q.AskedAt.Add(Patience), ""
	if d.options.PublicURL != "" {
		q.Link = d.options.PublicURL + Prefix + q.secret
	}
	if !d.add(q) {
		return Decision{State: action.Refused}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if ask := d.options.Ask; ask != nil {
		go func() {
			if answer := ask(ctx, q.Approval); answer != "" && ctx.Err() == nil {
				_ = d.Answer(q.ID, answer, "callback") // Another way may have been quicker.
			}
		}()
	}
	select {
	case decision = <-q.decided:
	case <-ctx.Done():
		decision = d.end(q, action.Withdrawn)
	case <-time.After(Patience):
		decision = d.end(q, action.Unanswered)
	}
	if d.options.Decided != nil {
		d.options.Decided(q.Approval, decision)
	}
	return decision
}

func (d *Desk) add(q *question) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	ofSession := 0
	for _, other := range d.questions {
		if other.ID == q.ID {
			return false
		}
		if other.Agent == q.Agent && other.Session == q.Session {
			ofSession++
		}
	}
	if len(d.questions) >= maxQuestions || ofSession >= maxQuestionsOfSession {
		return false
	}
	d.questions = append(d.questions, q)
	d.notifyLocked()
	return true
}

func (d *Desk) notifyLocked() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// end yields to an answer that came at the same moment, whose giver has been told that it counts.
func (d *Desk) end(q *question, state action.WriteState) Decision {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decideLocked(func(other *question) bool { return other == q }, Decision{State: state})
	return <-q.decided
}

func (d *Desk) decideLocked(matches func(*question) bool, decision Decision) {
	d.questions = slices.DeleteFunc(d.questions, func(q *question) bool {
		if matches(q) {
			q.decided <- decision
		}
		return matches(q)
	})
	d.notifyLocked()
}

// Answer ends a question. Allowing its site also ends the session's other questions about that site.
func (d *Desk) Answer(id string, answer action.Answer, by string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.questions, func(q *question) bool { return q.ID == id })
	if i < 0 {
		return action.Errorf(action.NotFound, "no write waits under that id: it has been answered, has expired, or was given up by its page; approvals lists those that wait")
	}
	asked, decision := d.questions[i], Decision{action.Sent, answer, by}
	key := grantKey{asked.Agent, asked.Session, asked.Site}
	switch answer {
	case action.AllowOnce:
	case action.AllowSite:
		if len(d.grants) >= maxGrants {
			clear(d.grants) // People are asked again.
		}
		d.grants[key] = grant{by, time.Now().Add(grantLife)}
	default:
		decision.State, decision.Answer = action.Denied, action.Deny
	}
	d.decideLocked(func(q *question) bool {
		return q == asked || answer == action.AllowSite && key == grantKey{q.Agent, q.Session, q.Site}
	}, decision)
	return nil
}

// Await lists the questions, oldest first, once enough says so of them or ctx has ended.
func (d *Desk) Await(ctx context.Context, enough func([]action.Approval) bool) []action.Approval {
	for {
		list := []action.Approval{}
		d.mu.Lock()
		for _, q := range d.questions {
			list = append(list, q.Approval)
		}
		changed := d.changed
		d.mu.Unlock()
		if enough(list) || ctx.Err() != nil {
			return list
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Decide ends a question as another desk has. It does nothing if the question has ended.
func (d *Desk) Decide(id string, decision Decision) {
	if decision.Answer != "" {
		_ = d.Answer(id, decision.Answer, decision.By)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decideLocked(func(q *question) bool { return q.ID == id }, Decision{State: action.Unanswered})
}
