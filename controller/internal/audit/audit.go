// Package audit keeps one JSON line for each action and each refusal. It is never given typed text or cookie values.
package audit

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	formatVersion = 1
	maxURLChars   = 1000

	// A page chooses how often it is refused, and must not be able to push the record of actions out of the log.
	refusalBurst      = 2000
	refusalsPerSecond = 2
)

type entry struct {
	Version int            `json:"version"`
	Time    time.Time      `json:"time"`
	Event   string         `json:"event"`
	Caller  *action.Caller `json:"caller,omitempty"`
	// Owner is the scope of the sandbox that was refused.
	Owner string `json:"owner,omitempty"`
	action.Route
	Action string `json:"action,omitempty"`
	// Name is that of a stored login or state.
	Name string `json:"name,omitempty"`
	// Step marks a step of the batch whose own line follows.
	Step    bool   `json:"step,omitempty"`
	URL     string `json:"url,omitempty"`
	Outcome string `json:"outcome"`
	TookMs  int64  `json:"tookMs,omitempty"`
	Host    string `json:"host,omitempty"`
	Port    uint16 `json:"port,omitempty"`
	// Skipped counts the refusals before this one that came too fast to be written.
	Skipped int `json:"skipped,omitempty"`
}

// Log is the audit log.
type Log struct {
	log      *slog.Logger
	refusals *rate.Limiter

	mu      sync.Mutex
	file    *stored.Log // nil while the log is off
	skipped int
	failing bool
}

// New returns a log that is off until [Log.Apply].
func New(log *slog.Logger) *Log {
	return &Log{log: log, refusals: rate.NewLimiter(refusalsPerSecond, refusalBurst)}
}

// Apply follows service.audit.
func (l *Log) Apply(settings *config.Settings) {
	var file *stored.Log
	if settings.Service.Audit.Enabled {
		file = stored.NewLog(settings.AuditPath(), int64(settings.Service.Audit.MaxSize))
	}
	l.switchTo(file)
}

// Close turns the log off.
func (l *Log) Close() { l.switchTo(nil) }

func (l *Log) switchTo(file *stored.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close() // Every write has already been reported on.
	}
	l.file = file
}

// Action is a finished request.
type Action struct {
	Caller action.Caller
	Route  action.Route
	Params action.Params
	Reply  action.Reply
	Step   bool
	// Failure is empty for a success.
	Failure action.Code
	Took    time.Duration
}

// Action records a request.
func (l *Log) Action(done Action) {
	line := entry{Event: "action", Caller: &done.Caller, Route: done.Route, Step: done.Step, Outcome: "ok", TookMs: done.Took.Milliseconds()}
	if spec := (action.Request{Params: done.Params}).Spec(); spec != nil {
		line.Action, line.Name = spec.Name, done.storedName()
	}
	if done.Failure != "" {
		line.Outcome = string(done.Failure)
	}
	if url := done.url(); url != "" {
		line.URL = fmt.Sprintf("%.*s", maxURLChars, redact.String(url))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(line)
}

func (a Action) storedName() (name string) {
	switch params := a.Params.(type) {
	case action.Login:
		name = params.Name
	case action.AddLogin:
		name = params.Name
	case action.UnlockLogin:
		name = params.Name
	case action.SaveState:
		name = params.Name
	case action.LoadState:
		name = params.Name
	case action.AllowStored:
		name = params.Name
	case action.RemoveStored:
		name = params.Name
	}
	return fmt.Sprintf("%.63s", name) // The request may have been refused for its length.
}

func (a Action) url() string {
	switch params := a.Params.(type) {
	case action.Open:
		return params.URL
	case action.Navigate:
		return params.URL
	}
	if reply, ok := a.Reply.(interface{ Page() *action.PageReply }); ok {
		return reply.Page().URL
	}
	return ""
}

// Refusal records a connection that the policy denied.
func (l *Log) Refusal(route action.Route, owner string, refusal netpolicy.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.refusals.Allow() {
		l.skipped++
		return
	}
	l.write(entry{Event: "refusal", Owner: owner, Route: route, Outcome: string(refusal.Reason), Host: refusal.Host, Port: refusal.Port, Skipped: l.skipped})
	l.skipped = 0
}

func (l *Log) write(line entry) {
	if l.file == nil {
		return
	}
	line.Version, line.Time = formatVersion, time.Now().UTC()
	err := json.NewEncoder(l.file).Encode(line)
	if err != nil && !l.failing {
		l.log.Error("the audit log cannot be written, and misses entries until it can; see service.audit.path", "error", err)
	}
	l.failing = err != nil
}
