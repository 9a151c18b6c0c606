package browser

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/gate"
)

const (
	maxControls = 10
	// quickAnswer is how long an action waits for a callback or a person, before it says that its write is held.
	quickAnswer = time.Second
)

// acts is what has been done in a tab and what came of it, until a result or the audit log has it. Browser.mu guards it.
type acts struct {
	cause *cause
	// controls are the elements that the last input went to, each as its role and name.
	controls []string
	// inputAt is when the last input began that was no sign-in's.
	inputAt time.Time

	writes            []*write
	backgroundRefused int
	readsToAdd        []string
	repeated          map[[sha256.Size]byte]repeats
	// passed has the network IDs of the last writes that were let through.
	passed           []string
	offSite          string
	refusedDownloads int

	sockets   []action.Write
	auditedAt time.Time
}

func (a *acts) addReads(lines []string) {
	for _, line := range lines {
		if len(a.readsToAdd) < maxReadsToAdd && !slices.Contains(a.readsToAdd, line) {
			a.readsToAdd = append(a.readsToAdd, line)
		}
	}
}

func (q *request) isWrite() bool { return !gate.IsRead(q.Method) }

func (t *tab) noteControl(control string) {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	if len(t.acts.controls) < maxControls && !slices.Contains(t.acts.controls, control) {
		t.acts.controls = append(t.acts.controls, clip(control, 200))
	}
}

// runAccounted is runHandler within the tab's limits, with an account of it for the caller, the audit log and a trace.
func (r runner) runAccounted(ctx context.Context, h handler) (reply action.Reply, err error) {
	if err := r.confine(ctx); err != nil {
		return nil, err
	}
	r.mode = h.mode
	traced := r.beginTraced()
	c, err := r.beginCause()
	if err == nil {
		reply, err = r.runHandler(ctx, traced.around(r.afterAnswers(r.notingControls(h))))
	}
	var report action.WriteReport
	if read(r.browser, func() bool { return r.tab.limitsKey != "" }) {
		reply, report, err = r.accountForLimits(ctx, c, reply, err)
	}
	r.browser.locked(func() {
		if c != nil {
			c.ended = time.Now()
		}
		if note := r.tab.emulation.mockNote; note != "" { // It may be why the action failed.
			r.tab.emulation.mockNote = ""
			r.Call.Note("%s", note)
		}
		r.auditLocked(audit.FactsOf(ctx), c, report)
	})
	traced.end(ctx, reply, err)
	return reply, err
}

// beginCause returns nil for a run that sets nothing off.
func (r runner) beginCause() (*cause, error) {
	r.browser.mu.Lock()
	defer r.browser.mu.Unlock()
	acts := &r.tab.acts
	if r.mode.needsRenderer && !r.mode.leaves && !r.waitsForApproval() && slices.ContainsFunc(acts.writes, func(w *write) bool { return w.navigates && w.State == action.Held }) {
		return nil, action.Errorf(action.AwaitingApproval, "this did not run, because tab %s is sending a form that a person has yet to approve; wait with approval=true gives the answer", r.tab.name()).Passing()
	}
	_, answersDialog := r.Call.Request.Params.(action.Dialog)
	if !r.mode.settles && !answersDialog {
		return nil, nil
	}
	if !answersDialog { // The control that raised the dialog is the one that a person needs to see.
		acts.controls = nil
	}
	acts.cause, acts.offSite = &cause{run: r.run, isInput: !r.mode.leaves, began: time.Now()}, ""
	if _, signsIn := r.Call.Request.Params.(action.Login); acts.cause.isInput && !signsIn {
		acts.inputAt = acts.cause.began
	}
	return acts.cause, nil
}

func (r runner) notingControls(h handler) handler {
	if !h.mode.settles || !h.mode.takesTurn {
		return h
	}
	return handler{h.mode, func(ctx context.Context, run *run) (action.Reply, error) {
		r.pageView().Content().OnControl = r.tab.noteControl
		return h.serve(ctx, run)
	}}
}

// afterAnswers puts the wait for a person before a wait's other conditions.
func (r runner) afterAnswers(h handler) handler {
	if !r.waitsForApproval() {
		return h
	}
	return handler{h.mode, func(ctx context.Context, _ *run) (action.Reply, error) {
		if !read(r.browser, func() bool { return len(r.tab.acts.writes) > 0 }) {
			r.Call.Note("No write of this tab waits for approval.")
		}
		if err := r.awaitAnswers(ctx, forever); err != nil {
			return nil, err
		}
		if read(r.browser, r.tab.isHoldingLocked) {
			return nil, errHeld
		}
		return h.serve(ctx, r.run)
	}}
}

// accountForLimits makes the outcome of a run in a limited tab say what the limits stopped.
func (r runner) accountForLimits(ctx context.Context, c *cause, reply action.Reply, err error) (action.Reply, action.WriteReport, error) {
	t := r.tab
	if err == nil && c != nil && c.isInput {
		r.awaitRulings(ctx, c)
	}
	own := read(r.browser, func() bool { return slices.ContainsFunc(t.acts.writes, func(w *write) bool { return w.cause == c }) })
	// A write that is held or refused can fail a navigation, or keep the page from answering. That is the news.
	if errors.Is(err, errHeld) || own && (errors.Is(err, action.NavigationFailed) || errors.Is(err, context.DeadlineExceeded) && read(r.browser, t.isHoldingLocked)) {
		if c == nil && !r.waitsForApproval() {
			return nil, action.WriteReport{}, action.Errorf(action.AwaitingApproval, "%w; wait with approval=true gives the answer", errHeld).Passing()
		}
		reply, err = blankReply(r.Call.Request), nil
	}
	if err == nil && own {
		err = r.awaitAnswers(ctx, time.Now().Add(quickAnswer))
	}

	var report action.WriteReport
	r.browser.locked(func() {
		if t.acts.refusedDownloads > 0 {
			r.Call.Note("%d download(s) were stopped: your permissions allow none.", t.acts.refusedDownloads)
			t.acts.refusedDownloads = 0
		}
		if address := t.acts.offSite; address != "" && c != nil {
			t.acts.offSite, err = "", errOffSite(t.limitsLocked(), address).WithOutcome(action.Ran)
		}
		about, ok := reply.(interface{ Page() *action.PageReply })
		if err != nil || !ok {
			return
		}
		switch report = r.writeReportLocked(); {
		case r.Call.Batch == nil:
			about.Page().WriteReport = report
		case report.Stopped() != "":
			err = report.AsError()
		default: // It is left for the batch's own reply.
			report = action.WriteReport{}
			return
		}
		t.acts.writes = slices.DeleteFunc(t.acts.writes, func(w *write) bool { return w.State != action.Held })
		t.acts.backgroundRefused, t.acts.readsToAdd = 0, nil
	})
	if err != nil {
		reply = nil
	}
	return reply, report, err
}

func (r runner) writeReportLocked() action.WriteReport {
	var lines acts
	report := action.WriteReport{BackgroundRefused: r.tab.acts.backgroundRefused}
	for _, w := range r.tab.acts.writes {
		shown, from := w.Write, w.cause.run.Call
		shown.Earlier = from != r.Call && from.Batch != r.Call && !r.waitsForApproval()
		if q := r.tab.loggedLocked(w.networkID); q != nil && w.State == action.Sent {
			shown.Status = q.Status
		}
		report.Writes = append(report.Writes, shown)
		lines.addReads(w.readsToAdd)
	}
	lines.addReads(r.tab.acts.readsToAdd)
	report.ReadsToAdd = lines.readsToAdd
	return report
}

// auditLocked gives the audit log the tab's writes since its last line. It asks nothing of the browser.
func (r runner) auditLocked(facts *audit.Facts, c *cause, report action.WriteReport) {
	acts, mask := &r.tab.acts, r.browser.secrets.mask
	if facts == nil {
		return
	}
	facts.Tab, facts.BackgroundRefused = r.tab.name(), report.BackgroundRefused
	if c != nil {
		for _, control := range acts.controls {
			facts.Controls = append(facts.Controls, mask.Text(control))
		}
	}
	var sent []action.Write
	for _, q := range slices.Backward(r.tab.logs.requests) {
		if !q.Timestamp.After(acts.auditedAt) || len(sent) == maxReportedWrites {
			break
		}
		if !q.isWrite() || q.Mocked {
			continue
		}
		w := action.Write{Method: q.Method, URL: limits.WithoutQuery(q.URL), State: action.Sent, Status: q.Status}
		isJudged := func(other action.Write) bool { return other.Method == w.Method && other.URL == w.URL }
		stopped := r.tab.limitsLocked().LimitsWrites() && q.Status == 0 && !slices.Contains(acts.passed, string(q.id))
		if !stopped && !slices.ContainsFunc(report.Writes, isJudged) && !slices.ContainsFunc(acts.writes, func(w *write) bool { return isJudged(w.Write) }) {
			sent = append(sent, w)
		}
	}
	slices.Reverse(sent)
	facts.Writes = slices.Concat(sent, acts.sockets, report.Writes)
	for i := range facts.Writes {
		facts.Writes[i].URL = mask.Text(facts.Writes[i].URL)
	}
	acts.auditedAt, acts.sockets = time.Now(), nil
}
