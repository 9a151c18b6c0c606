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
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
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
	// PublicURL is where [Queue.ServeHTTP] is reached.
	PublicURL string
	// Ask is the embedder's way to the person.
	Ask func(context.Context, action.Approval) action.Answer
	// Decided is told of the end of each question.
	Decided func(action.Approval, Decision)
}

// Queue is safe for concurrent use.
type Queue struct {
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

// New returns a queue with no questions.
func New(options Options) *Queue {
	return &Queue{options: options, grants: map[grantKey]grant{}, changed: make(chan struct{})}
}

// NewID returns an ID that is short enough to type.
func NewID() string { return strings.ToLower(rand.Text()[:8]) }

// Granted reports who has allowed a session all writes to a site, if anyone has.
func (queue *Queue) Granted(agent, session, site string) (by string, granted bool) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	g := queue.grants[grantKey{agent, session, site}]
	return g.by, time.Now().Before(g.until)
}

// Ask waits for the answer. The question is withdrawn when ctx ends.
func (queue *Queue) Ask(ctx context.Context, approval action.Approval) (decision Decision) {
	q := &question{Approval: approval, secret: linkMark + rand.Text(), decided: make(chan Decision, 1)}
	q.AskedAt = time.Now().UTC()
	q.ExpiresAt, q.Link = q.AskedAt.Add(Patience), ""
	if queue.options.PublicURL != "" {
		q.Link = queue.options.PublicURL + Prefix + q.secret
	}
	if !queue.add(q) {
		return Decision{State: action.Refused}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if ask := queue.options.Ask; ask != nil {
		go func() {
			defer contain.Panic()
			if answer := ask(ctx, q.Approval); answer != "" && ctx.Err() == nil {
				_ = queue.Answer(q.ID, answer, "callback") // Another way may have been quicker.
			}
		}()
	}
	select {
	case decision = <-q.decided:
	case <-ctx.Done():
		decision = queue.end(q, action.Withdrawn)
	case <-time.After(Patience):
		decision = queue.end(q, action.Unanswered)
	}
	if queue.options.Decided != nil {
		queue.options.Decided(q.Approval, decision)
	}
	return decision
}

func (queue *Queue) add(q *question) bool {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	ofSession := 0
	for _, other := range queue.questions {
		if other.ID == q.ID {
			return false
		}
		if other.Agent == q.Agent && other.Session == q.Session {
			ofSession++
		}
	}
	if len(queue.questions) >= maxQuestions || ofSession >= maxQuestionsOfSession {
		return false
	}
	queue.questions = append(queue.questions, q)
	queue.notifyLocked()
	return true
}

func (queue *Queue) notifyLocked() {
	close(queue.changed)
	queue.changed = make(chan struct{})
}

// end yields to an answer that came at the same moment, whose giver has been told that it counts.
func (queue *Queue) end(q *question, state action.WriteState) Decision {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.decideLocked(func(other *question) bool { return other == q }, Decision{State: state})
	return <-q.decided
}

func (queue *Queue) decideLocked(matches func(*question) bool, decision Decision) {
	queue.questions = slices.DeleteFunc(queue.questions, func(q *question) bool {
		if matches(q) {
			q.decided <- decision
		}
		return matches(q)
	})
	queue.notifyLocked()
}

// Answer ends a question. Allowing its site also ends the session's other questions about that site.
func (queue *Queue) Answer(id string, answer action.Answer, by string) error {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	i := slices.IndexFunc(queue.questions, func(q *question) bool { return q.ID == id })
	if i < 0 {
		return action.Errorf(action.NotFound, "no write waits under that id: it has been answered, has expired, or was given up by its page; approvals lists those that wait")
	}
	asked, decision := queue.questions[i], Decision{action.Sent, answer, by}
	key := grantKey{asked.Agent, asked.Session, asked.Site}
	switch answer {
	case action.AllowOnce:
	case action.AllowSite:
		if len(queue.grants) >= maxGrants {
			clear(queue.grants) // People are asked again.
		}
		queue.grants[key] = grant{by, time.Now().Add(grantLife)}
	default:
		decision.State, decision.Answer = action.Denied, action.Deny
	}
	queue.decideLocked(func(q *question) bool {
		return q == asked || answer == action.AllowSite && key == grantKey{q.Agent, q.Session, q.Site}
	}, decision)
	return nil
}

// Await lists the questions, oldest first, once enough says so of them or ctx has ended.
func (queue *Queue) Await(ctx context.Context, enough func([]action.Approval) bool) []action.Approval {
	for {
		list := []action.Approval{}
		queue.mu.Lock()
		for _, q := range queue.questions {
			list = append(list, q.Approval)
		}
		changed := queue.changed
		queue.mu.Unlock()
		if enough(list) || ctx.Err() != nil {
			return list
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Decide ends a question as another queue has. It does nothing if the question has ended.
func (queue *Queue) Decide(id string, decision Decision) {
	if decision.Answer != "" {
		_ = queue.Answer(id, decision.Answer, decision.By)
		return
	}
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.decideLocked(func(q *question) bool { return q.ID == id }, Decision{State: action.Unanswered})
}
