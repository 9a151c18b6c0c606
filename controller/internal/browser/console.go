package browser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxLoggedMessages = 500
	maxLoggedErrors   = 200
	maxMessageBytes   = 4096
	maxFrames         = 10
	framePrefix       = "\n    at "
)

// message is a line of the console.
type message struct {
	action.ConsoleMessage
	loggedAt time.Time
	// completed is set once it has been read, which adds its nested values and maps its stack.
	completed bool
	// These are kept until then, if the page has more to tell of a value.
	values  []loggedValue
	session *cdp.Session
	page    documentAge
}

func (m *message) textBytes() int {
	size := len(m.Text) + len(m.Stack) + len(m.Location.URL)
	for _, v := range m.values {
		const valueBytes, memberBytes = 128, 40
		size += valueBytes + len(v.text) + len(v.open)
		for _, each := range v.members {
			size += memberBytes + len(each.Name) + len(each.Text)
		}
	}
	return size
}

// exception is one that the page did not catch.
type exception struct {
	action.PageError
	loggedAt time.Time
	mapped   bool
}

// faults counts what went wrong in a tab.
type faults struct{ errors, requests int }

// logs keeps the newest of what a tab's pages said and asked for, across navigations.
type logs struct {
	console  []*message
	errors   []*exception
	requests []*request
	// unreported are those that no result has counted, and no reading of the log has shown.
	unreported faults

	// mocked are the requests that a mock has ended, until the page has said so.
	mocked []network.RequestID

	lastRequest  int
	lastActionAt time.Time
	lastActor    callerID
	burst        burst
	// newestEntry is by the browser's clock. A new session replays the console, and must not record it twice.
	newestEntry time.Time
}

func (a *attachment) watchConsoleLocked(s *cdp.Session) {
	b, log := a.tab.browser, &a.tab.logs
	var replayedUpTo time.Time
	if s == a.session {
		replayedUpTo = log.newestEntry
	}
	admit := func(stamp runtime.Timestamp) (time.Time, bool) {
		at := time.UnixMicro(int64(stamp * 1000)).UTC()
		if b.paused || at.Before(b.resumedAt) || !at.After(replayedUpTo) {
			return at, false
		}
		log.newestEntry = later(log.newestEntry, at)
		return at, true
	}
	say := func(stamp runtime.Timestamp, kind string, values []loggedValue, where action.SourceLocation, frames string) {
		at, ok := admit(stamp)
		if !ok {
			return
		}
		where.URL, where.Line, where.Column = clip(where.URL, maxLoggedURLBytes), where.LineNumber, where.ColumnNumber
		text := joinValues(values)
		m := &message{ConsoleMessage: action.ConsoleMessage{Type: kind, Text: clip(text, maxMessageBytes), Timestamp: at, Location: where}, loggedAt: time.Now()}
		if !strings.Contains(text, framePrefix) {
			m.Stack = clip(strings.TrimPrefix(frames, "\n"), maxMessageBytes)
		}
		if len(text) < maxMessageBytes && slices.ContainsFunc(values, func(v loggedValue) bool { return v.object != "" }) {
			m.values, m.session, m.page = values, s, a.documentAgeLocked()
		}
		log.console = keepLast(log.console, m, maxLoggedMessages)
		b.tabs.countLoggedLocked(m.textBytes())
	}

	on(b, s, runtime.ConsoleAPICalled, func(e *runtime.EventConsoleAPICalled) {
		var frames string
		if e.Type == "error" || e.Type == "assert" || e.Type == "trace" {
			frames = framesOf(e.StackTrace)
		}
		say(e.Timestamp, string(e.Type), valuesOf(e.Args), locate(e.StackTrace), frames)
	})
	// What the browser itself says, such as that a script failed to load or that CORS refused a fetch.
	on(b, s, cdplog.EntryAdded, func(e *cdplog.EventEntryAdded) {
		if entry := e.Entry; entry != nil && entry.Source != "worker" && !a.isAboutOwnFetchLocked(entry) {
			kind := strings.Replace(string(entry.Level), "verbose", "debug", 1)
			say(entry.Timestamp, kind, []loggedValue{{text: entry.Text}}, action.SourceLocation{URL: entry.URL, LineNumber: int(entry.LineNumber)}, "")
		}
	})
	on(b, s, runtime.ExceptionThrown, func(e *runtime.EventExceptionThrown) {
		if at, ok := admit(e.Timestamp); ok && e.ExceptionDetails != nil {
			thrown := &exception{PageError: describeException(e.ExceptionDetails), loggedAt: time.Now()}
			thrown.Timestamp = at
			log.errors = keepLast(log.errors, thrown, maxLoggedErrors)
			log.unreported.errors++
			b.tabs.countLoggedLocked(len(thrown.Message) + len(thrown.Stack))
		}
	})
	cdp.Post(s, cdplog.Enable, cdp.Empty{})
}

func locate(trace *runtime.StackTrace) action.SourceLocation {
	if trace == nil || len(trace.CallFrames) == 0 || trace.CallFrames[0] == nil {
		return action.SourceLocation{}
	}
	top := trace.CallFrames[0]
	return action.SourceLocation{URL: top.URL, LineNumber: int(top.LineNumber), ColumnNumber: int(top.ColumnNumber)}
}

// framesOf writes a stack as V8 does an error's.
func framesOf(trace *runtime.StackTrace) string {
	var frames strings.Builder
	for i := 0; trace != nil && i < min(len(trace.CallFrames), maxFrames); i++ {
		if f := trace.CallFrames[i]; f != nil && f.URL != "" {
			fmt.Fprintf(&frames, "%s%s (%s:%d:%d)", framePrefix, cmp.Or(f.FunctionName, "<anonymous>"), f.URL, f.LineNumber+1, f.ColumnNumber+1)
		}
	}
	return frames.String()
}

func describeException(details *runtime.ExceptionDetails) action.PageError {
	// A syntax error, and a thrown value that is no Error, have no frames of their own.
	frames := framesOf(details.StackTrace)
	if frames == "" && details.URL != "" {
		frames = fmt.Sprintf("%s%s:%d:%d", framePrefix, details.URL, details.LineNumber+1, details.ColumnNumber+1)
	}
	thrown := details.Exception
	if thrown == nil || thrown.Subtype != "error" {
		described := action.PageError{Message: clip(cmp.Or(valueOf(thrown).String(), details.Text), maxMessageBytes)}
		if frames != "" {
			described.Stack = clip(described.Message+frames, maxMessageBytes)
		}
		return described
	}
	stack := thrown.Description
	if !strings.Contains(stack, framePrefix) {
		stack += frames
	}
	stack = clip(stack, maxMessageBytes)
	head, _, _ := strings.Cut(stack, framePrefix)
	name, message, _ := strings.Cut(head, ": ")
	return action.PageError{Name: name, Message: message, Stack: stack}
}
