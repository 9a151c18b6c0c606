package browser

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/har"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tracezip"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
)

const (
	maxTraces = 8
	// traceLife is how long a trace that nobody has stopped keeps its place from another session's.
	traceLife = time.Hour
)

// tracedParams are those that hold no typed text, script, cookie or header.
var tracedParams = []string{"ref", "selector", "startRef", "endRef", "url", "targetUrl", "name"}

// recording is a session's trace. It is fed from the tabs' logs after each action, so what those leave out, such as a
// handoff or a sign-in, never reaches it. Browser.mu guards its maps.
type recording struct {
	*tracezip.Trace
	consoleUpTo map[*tab]time.Time
	requestUpTo map[*tab]time.Time
}

// Traces is the view of the session's trace.
type Traces struct{ *run }

// traceKey keeps a caller from the trace of one with other permissions.
func (r *run) traceKey() string { return r.caller.Session + r.limits.key }

// Start begins it.
func (r Traces) Start(p action.StartTrace) error {
	b := r.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.traces[r.traceKey()] != nil {
		return action.Errorf(action.Conflict, "this session is being traced already; end that with trace stop")
	}
	if len(b.traces) >= maxTraces {
		maps.DeleteFunc(b.traces, func(_ string, other *recording) bool { return time.Since(other.Began) > traceLife })
	}
	if len(b.traces) >= maxTraces {
		return action.Errorf(action.Exhausted, "%d sessions are being traced in this browser, which is the limit; stop one", maxTraces)
	}
	options := tracezip.Options{Filmstrip: *cmp.Or(p.Screenshots, new(true)), Snapshots: *cmp.Or(p.Snapshots, new(true))}
	b.traces[r.traceKey()] = &recording{tracezip.New("Session "+r.Call.Caller.Session, options), map[*tab]time.Time{}, map[*tab]time.Time{}}
	return nil
}

// Stop saves it. If that fails, the recording goes on.
func (r Traces) Stop(path string) (*action.TraceReply, error) {
	b := r.browser
	trace := read(b, func() *recording { return b.traces[r.traceKey()] })
	if trace == nil {
		return nil, action.Errorf(action.Conflict, "this session is not being traced in this browser; begin with trace start. A trace ends with the service")
	}
	b.locked(func() {
		for t := range trace.consoleUpTo {
			trace.takeLogsLocked(t, true)
		}
	})
	file, actions, full := trace.Zip()
	save := func() (files.Saved, error) { return r.Call.Files.SaveMedia("zip", file) }
	if path != "" {
		save = func() (files.Saved, error) { return r.Call.Files.SaveDownload(path, "", file) }
	}
	saved, err := save()
	if err != nil {
		return nil, err
	}
	b.locked(func() { delete(b.traces, r.traceKey()) })
	if full {
		r.Call.Note("The trace reached its limit of %d MiB, and lacks what came after that.", tracezip.MaxBytes>>20)
	}
	return &action.TraceReply{Path: saved.Path, Actions: actions}, nil
}

// takeLogsLocked leaves a request that has only just begun, and those after it, until they may have been answered.
func (trace *recording) takeLogsLocked(t *tab, last bool) {
	mask := t.browser.secrets.mask
	if t.browser.signIns.guards[t] != nil {
		return
	}
	maps.DeleteFunc(trace.consoleUpTo, func(other *tab, _ time.Time) bool { return other.closed })
	maps.DeleteFunc(trace.requestUpTo, func(other *tab, _ time.Time) bool { return other.closed })
	if t.isBlockedLocked() || t.closed {
		return
	}
	since := cmp.Or(trace.consoleUpTo[t], trace.Began)
	trace.consoleUpTo[t] = since
	var messages []action.ConsoleMessage
	for _, m := range t.logs.console {
		messages = append(messages, m.ConsoleMessage)
	}
	for _, thrown := range t.logs.errors {
		messages = append(messages, action.ConsoleMessage{Type: "error", Text: cmp.Or(thrown.Stack, thrown.Message), Timestamp: thrown.Timestamp})
	}
	for _, m := range messages {
		if m.Timestamp.After(since) {
			m.Text, m.Location.URL = mask.Text(m.Text), shownURL(mask.Text(m.Location.URL))
			trace.AddConsole(t.name(), m)
			trace.consoleUpTo[t] = later(trace.consoleUpTo[t], m.Timestamp)
		}
	}
	since = cmp.Or(trace.requestUpTo[t], trace.Began)
	for _, q := range t.logs.requests {
		if !q.Timestamp.After(since) {
			continue
		}
		if !last && q.Status == 0 && q.FailureText == "" && time.Since(q.Timestamp) < aftermath {
			break
		}
		shown, headers := q.NetworkRequest, packedHeaders(mask.Text(string(q.headers))).all()
		shown.URL = mask.Text(shown.URL)
		trace.AddRequest(t.name(), har.Summary(shown, headers))
		trace.requestUpTo[t] = q.Timestamp
	}
}

func shownURL(address string) string {
	if originOf(address) == "" {
		return clip(address, 100)
	}
	return redact.String(address)
}

// tracedRun is an action on its way into a trace. Its methods do nothing on nil, which a session with no trace has.
type tracedRun struct {
	runner
	trace  *recording
	before tracezip.Moment
}

func (r runner) beginTraced() *tracedRun {
	trace := read(r.browser, func() *recording { return r.browser.traces[r.traceKey()] })
	if _, stops := r.Call.Request.Params.(action.StopTrace); trace == nil || stops || r.mode == Batching {
		return nil
	}
	return &tracedRun{r, trace, tracezip.Moment{At: time.Now()}}
}

// around takes the first picture once the tab is ready.
func (r *tracedRun) around(h handler) handler {
	if r == nil {
		return h
	}
	return handler{h.mode, func(ctx context.Context, run *run) (action.Reply, error) {
		r.before = r.moment(ctx)
		return h.serve(ctx, run)
	}}
}

// moment has a picture only if the caller could have taken a screenshot.
func (r *tracedRun) moment(ctx context.Context) (m tracezip.Moment) {
	t, shows := r.tab, false
	r.browser.locked(func() {
		m.URL = shownURL(r.browser.secrets.mask.Text(t.summaryLocked().URL))
		shows = r.attachment != nil && r.blockerLocked() == nil && t.dialogHolderLocked() == nil && !t.isBlockedLocked() && !t.unresponsive &&
			r.attachment.main.phase != started && r.browser.signIns.guards[t] == nil && (r.browser.secrets.mask == nil || r.hasTurn && r.mode.needsRenderer)
	})
	if shows && r.trace.WantsPictures() && r.pageView().conceal(ctx) == nil {
		m.Picture = t.picture(ctx)
	}
	if m.At = time.Now(); read(r.browser, func() bool { return r.browser.paused }) {
		m.Picture = nil
	}
	return m
}

func (r *tracedRun) end(ctx context.Context, reply action.Reply, err error) {
	if r == nil {
		return
	}
	request, mask := r.Call.Request, r.browser.mask()
	done := tracezip.Action{Tab: r.tab.name(), Name: request.Spec().Name, Params: map[string]string{}, Before: r.before, After: r.moment(ctx)}
	params := reflect.Indirect(reflect.ValueOf(request.Params))
	for _, field := range reflect.VisibleFields(params.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value := params.FieldByIndex(field.Index); slices.Contains(tracedParams, name) && value.Kind() == reflect.String && !value.IsZero() {
			done.Params[name] = clip(mask.Text(value.String()), maxLoggedURLBytes)
			if field.Name == "URL" {
				done.Params[name] = shownURL(done.Params[name])
			}
		}
	}
	if err != nil {
		done.Failure = string(r.explain(err).Code) // Its message may repeat what was typed.
	} else {
		done.Failure = string(action.Result{Reply: reply}.Failure())
	}
	r.browser.locked(func() {
		subject := done.Params["url"] + done.Params["targetUrl"]
		if c := r.tab.acts.cause; c != nil && c.run == r.run && c.isInput {
			subject = mask.Text(strings.Join(r.tab.acts.controls, ", "))
		}
		// The viewer takes braces in a title for a parameter's name.
		done.Title = strings.NewReplacer("{", "(", "}", ")").Replace(strings.TrimSpace(done.Name + " " + subject))
		r.trace.takeLogsLocked(r.tab, false)
	})
	r.trace.AddAction(done)
}
