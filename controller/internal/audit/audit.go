// Package audit keeps one JSON line for each action and each refusal. It is never given typed text or cookie values.
package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	formatVersion = 1
	maxURLChars   = 1000
	maxFiles      = 50

	// A page chooses how often it is refused, and must not be able to push the record of actions out of the log.
	refusalBurst      = 2000
	refusalsPerSecond = 2
)

// Entry is one line of the log.
type Entry struct {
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
	// Ports are those that allow opened or took back.
	Ports string `json:"ports,omitempty"`
	// Step marks a step of the batch whose own line follows.
	Step    bool   `json:"step,omitempty"`
	URL     string `json:"url,omitempty"`
	Outcome string `json:"outcome"`
	TookMs  int64  `json:"tookMs,omitempty"`
	Host    string `json:"host,omitempty"`
	Port    uint16 `json:"port,omitempty"`
	Facts
	Uploads   []string `json:"uploads,omitempty"`
	Downloads []string `json:"downloads,omitempty"`
	// Approval is the ID of a question that has ended, and Did the action that raised it.
	Approval string `json:"approval,omitempty"`
	Did      string `json:"did,omitempty"`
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
	Facts  Facts
	// Failure is empty for a success.
	Failure action.Code
	// NotRun is set for a failure that left the page untouched.
	NotRun bool
	Took   time.Duration
}

// Action records a request.
func (l *Log) Action(done Action) {
	done.Caller.Permissions, done.Facts.Steps = nil, nil
	line := Entry{Event: "action", Caller: &done.Caller, Route: done.Route, Facts: done.Facts, Step: done.Step, Outcome: "ok", TookMs: done.Took.Milliseconds()}
	if spec := (action.Request{Params: done.Params}).Spec(); spec != nil {
		line.Action, line.Name = spec.Name, done.storedName()
		done.addMoved(&line)
	}
	if allowed, ok := done.Reply.(*action.AllowReply); ok {
		line.Ports = allowed.Changes()
	}
	if done.Failure != "" {
		line.Outcome = string(done.Failure)
	}
	if url := done.url(); url != "" && !approvals.IsLink(url) {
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

// addMoved names the files that went to a page, or came from one.
func (a Action) addMoved(line *Entry) {
	if params, uploads := a.Params.(action.Upload); uploads && !a.NotRun {
		paths, _ := action.Request{Params: params}.Files()
		if params.FileName != "" {
			paths = append([]string{params.FileName}, paths...)
		}
		for _, path := range paths[:min(len(paths), maxFiles)] {
			line.Uploads = append(line.Uploads, fmt.Sprintf("%.*s", maxURLChars, path))
		}
	}
	// Going through a large snapshot's reply would cost every reading.
	switch reply := a.Reply.(type) {
	case *action.DownloadReply, *action.NavigateReply, *action.OpenReply:
		for _, file := range (action.Result{Reply: reply}).Downloads() {
			if !slices.Contains(line.Downloads, file.Path) {
				line.Downloads = append(line.Downloads, file.Path)
			}
		}
	case interface{ Page() *action.PageReply }:
		for _, file := range reply.Page().Downloads {
			line.Downloads = append(line.Downloads, file.Path)
		}
	}
}

// Approval records the end of a question. It leaves out the fields, which hold typed text.
func (l *Log) Approval(asked action.Approval, decision approvals.Decision) {
	line := Entry{
		Event: "approval", Caller: &action.Caller{Session: asked.Session, Agent: asked.Agent}, Approval: asked.ID, Did: asked.Did, URL: asked.PageURL,
		Outcome: cmp.Or(string(decision.Answer), string(decision.State)),
		Facts:   Facts{Writes: []action.Write{{Method: asked.Method, URL: asked.URL, State: decision.State, By: decision.By}}},
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(line)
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
	l.write(Entry{Event: "refusal", Owner: owner, Route: route, Outcome: string(refusal.Reason), Host: refusal.Host, Port: refusal.Port, Skipped: l.skipped})
	l.skipped = 0
}

func (l *Log) write(line Entry) {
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
