package action

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

var pageSpecs = []*Spec{
	declare[Resize](Spec{Name: "resize", Help: "Set the viewport's size", Kind: "resize", CLI: "resize <width> <height>", Example: "1280 720"}),
	declare[Wait](Spec{Name: "wait", Help: "Wait until every given condition holds", Kind: "wait", CLI: "wait [selector]", Example: "--text Saved", Timeout: waiting}),
	declare[Evaluate](Spec{Name: "evaluate", Help: "Run JavaScript in the page", Kind: "evaluate", CLI: "evaluate", Example: "--fn '() => document.title'", Timeout: waiting}),
	declare[Batch](Spec{Name: "batch", Help: "Run several acts in order", Kind: "batch", CLI: "batch", Example: `--actions '[{"kind":"click","ref":"e5"}]'`, Timeout: transfer}),
	declare[Dialog](Spec{Name: "dialog", Help: "Answer the open dialog, or the next one", Tool: "dialog", HTTP: "POST /hooks/dialog", CLI: "dialog", Example: "--accept", Timeout: transfer}),
	declare[Dialogs](Spec{Name: "dialogs", Help: "List open and recent dialogs", HTTP: "GET /dialogs", CLI: "dialogs", readOnly: true}),
	declare[Download](Spec{Name: "download", Downloads: true, Help: "Click an element and save the file that it gives", Tool: "download", HTTP: "POST /download", CLI: "download <ref> [path]", Example: "e12 report.pdf", Timeout: transfer}),
	declare[WaitForDownload](Spec{Name: "waitForDownload", Downloads: true, Help: "Wait for a download and save it", Tool: "waitfordownload", HTTP: "POST /wait/download", CLI: "waitfordownload [path]", Timeout: transfer}),
	declare[PDF](Spec{Name: "pdf", Help: "Save the page as a PDF", Tool: "pdf", HTTP: "POST /pdf", CLI: "pdf", Timeout: transfer, readOnly: true}),
	declare[Console](Spec{Name: "console", Help: "Read the console", Tool: "console", HTTP: "GET /console", CLI: "console", Example: "--level error", readOnly: true}),
	declare[Errors](Spec{Name: "errors", Help: "Read uncaught exceptions", Tool: "errors", HTTP: "GET /errors", CLI: "errors", Example: "--clear"}),
	declare[Requests](Spec{Name: "requests", Help: "List network requests, blocked ones included", Tool: "requests", HTTP: "GET /requests", CLI: "requests", Example: "--filter api"}),
	declare[ReadRequest](Spec{Name: "readRequest", Help: "Read one request in full: its headers and both bodies", Tool: "request", HTTP: "GET /requests/{id}", CLI: "request <id>", Example: "r12", readOnly: true}),
	declare[SaveHAR](Spec{Name: "saveHar", Help: "Save the requests as a HAR file", Tool: "har", HTTP: "POST /har", CLI: "har", Example: "--out app.har", Timeout: waiting, readOnly: true}),
	declare[ResponseBody](Spec{Name: "responseBody", Help: "Wait for a response and read its body", HTTP: "POST /response/body", CLI: "responsebody <url>", Example: "'**/api/items'", Timeout: waiting, readOnly: true}),
}

// Resize sets the viewport, in CSS pixels.
type Resize struct {
	Returns[*PageReply]
	Width  int `json:"width" is:"required" min:"1" max:"8192" help:"CSS pixels"`
	Height int `json:"height" is:"required" min:"1" max:"8192" help:"CSS pixels"`
}

// Wait waits for all of the conditions that are set.
type Wait struct {
	Returns[*PageReply]
	TimeMs    int    `json:"timeMs,omitempty" flag:"time" min:"0" max:"30000" help:"Milliseconds to pass"`
	Text      string `json:"text,omitempty" help:"Text to appear"`
	TextGone  string `json:"textGone,omitempty" help:"Text to disappear"`
	Selector  string `json:"selector,omitempty" help:"CSS selector to become visible"`
	URL       string `json:"url,omitempty" max:"8192" help:"Glob for the tab's URL"`
	LoadState string `json:"loadState,omitempty" flag:"load" enum:"load,domcontentloaded,networkidle" help:"State to reach"`
	Fn        string `json:"fn,omitempty" help:"JavaScript to become truthy"`
	// Approval is waited for first.
	Approval bool `json:"approval,omitempty" help:"A person's answer to a held write"`
}

// Evaluate runs script in the page's own world.
type Evaluate struct {
	Returns[*EvaluateReply]
	Fn  string `json:"fn" is:"required" help:"JavaScript function, expression or body"`
	Ref string `json:"ref,omitempty" is:"ref" help:"Element to pass to the function"`
}

// Limits of a [Batch]. MaxBatchSteps counts the steps of nested batches too.
const (
	MaxBatchSteps = 100
	MaxBatchDepth = 5
)

// Step is one act of a [Batch]: a request whose action has a Kind, for the batch's own tab.
type Step Request

// MarshalJSON implements [json.Marshaler].
func (s Step) MarshalJSON() ([]byte, error) {
	var head struct {
		Kind string `json:"kind"`
	}
	if spec := Request(s).Spec(); spec != nil {
		head.Kind = spec.Kind
	}
	return joinObjects(head, Request(s), s.Params)
}

// Batch runs steps in order. It ends early when one closes the tab, or navigates and the next has no [Named] element.
type Batch struct {
	Returns[*BatchReply]
	Actions []Step `json:"actions" is:"required" help:"Acts, each with its kind and fields"`
	// StopOnError is true when nil.
	StopOnError *bool `json:"stopOnError,omitempty" flag:"-" help:"Default true"`
}

// Dialog answers the open dialog, or arms an answer for the next one.
type Dialog struct {
	Returns[*PageReply]
	Accept     bool   `json:"accept" is:"given" help:"OK, not Cancel"`
	PromptText string `json:"promptText,omitempty" flag:"prompt" help:"Answer to a prompt"`
	DialogID   string `json:"dialogId,omitempty" max:"64" help:"Answer only this dialog"`
}

// Dialogs lists a tab's dialogs.
type Dialogs struct{ Returns[*DialogsReply] }

// Download clicks an element and waits for the file.
type Download struct {
	Returns[*DownloadReply]
	Ref  string `json:"ref" is:"required,ref" help:"Element to click"`
	Path string `json:"path,omitempty" is:"saveAs" max:"4096" help:"Name to save under, in the downloads folder"`
}

// WaitForDownload waits for a download that something else starts.
type WaitForDownload struct {
	Returns[*DownloadReply]
	Path string `json:"path,omitempty" is:"saveAs" max:"4096" help:"Name to save under, in the downloads folder"`
}

// PDF prints the page.
type PDF struct{ Returns[*PDFReply] }

// Console reads a tab's console.
type Console struct {
	Returns[*ConsoleReply]
	Level string `json:"level,omitempty" enum:"debug,log,info,warn,warning,error" help:"Lowest level to show"`
	Limit int    `json:"limit,omitempty" min:"0" help:"Most entries to return"`
}

// Errors reads a tab's uncaught exceptions.
type Errors struct {
	Returns[*ErrorsReply]
	Limit int  `json:"limit,omitempty" min:"0" help:"Most entries to return"`
	Clear bool `json:"clear,omitempty" help:"Then empty the log"`
}

// Requests reads a tab's network log.
type Requests struct {
	Returns[*RequestsReply]
	Filter string `json:"filter,omitempty" max:"8192" help:"Keep URLs that contain this"`
	Failed bool   `json:"failed,omitempty" help:"Keep those with no answer, or a status from 400"`
	Limit  int    `json:"limit,omitempty" min:"0" help:"Most entries to return"`
	Clear  bool   `json:"clear,omitempty" help:"Then empty the log"`
}

// ResponseBody reads the body of a response.
type ResponseBody struct {
	Returns[*ResponseBodyReply]
	URL      string `json:"url" is:"required" max:"8192" help:"The URL, a part of it, or a glob"`
	MaxChars int    `json:"maxChars,omitempty" min:"0" max:"20000000" help:"Most characters to return"`
}

func (w Wait) check() error {
	if w == (Wait{}) {
		return Errorf(InvalidRequest, "give at least one of timeMs, text, textGone, selector, url, loadState and fn")
	}
	return nil
}

func (Evaluate) traits() Traits   { return Traits{Changes: true, RunsScript: true} }
func (p Wait) traits() Traits     { return Traits{Changes: p.Fn != "", RunsScript: p.Fn != ""} }
func (p Errors) traits() Traits   { return Traits{Changes: p.Clear} }
func (p Requests) traits() Traits { return Traits{Changes: p.Clear} }

func (p Batch) traits() (all Traits) {
	for _, step := range p.Actions {
		traits := Request(step).Traits()
		all = Traits{Changes: all.Changes || traits.Changes, RunsScript: all.RunsScript || traits.RunsScript}
	}
	return all
}

// toolLogLimit keeps a model's reading of a log short unless it asks for more.
const toolLogLimit = 50

func (p Console) forTool() Params {
	if p.Limit == 0 {
		p.Limit = toolLogLimit
	}
	return p
}

func (p Errors) forTool() Params {
	if p.Limit == 0 {
		p.Limit = toolLogLimit
	}
	return p
}

func (p Requests) forTool() Params {
	if p.Limit == 0 {
		p.Limit = toolLogLimit
	}
	return p
}

// EvaluateReply holds what the script returned. Result is empty for undefined.
type EvaluateReply struct {
	PageReply
	Result json.RawMessage `json:"result,omitempty"`
}

func (r *EvaluateReply) describe(p *prose) {
	if len(r.Result) == 0 {
		r.PageReply.describe(p)
		return
	}
	p.quote("%s", r.Result)
	r.describeEffects(p)
}

// StepResult is the outcome of one [Step].
type StepResult struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// Reason and Outcome are those of the step's [Error].
	Reason    Code            `json:"reason,omitempty"`
	Outcome   Outcome         `json:"outcome,omitempty"`
	Navigated bool            `json:"navigated,omitempty"`
	URL       string          `json:"url,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Changed   []ChangedValue  `json:"changed,omitempty"`
}

// BatchAbort says why a batch ended early.
type BatchAbort struct {
	Reason      string `json:"reason"`
	AfterAction int    `json:"afterAction"`
	URL         string `json:"url"`
	Skipped     int    `json:"skipped"`
}

// BatchReply has a result for each step that ran.
type BatchReply struct {
	PageReply
	Results []StepResult `json:"results"`
	Aborted *BatchAbort  `json:"aborted,omitempty"`
}

func (r *BatchReply) failure() Code {
	for _, step := range r.Results {
		if !step.OK {
			return cmp.Or(step.Reason, Failed)
		}
	}
	return r.PageReply.failure()
}

func (r *BatchReply) describe(p *prose) {
	// A model pays for each line, and for the fence round them.
	if r.Changes != nil && !slices.ContainsFunc(r.Results, func(step StepResult) bool { return !step.OK || step.Result != nil || step.Changed != nil }) {
		p.say("Done: %d step(s).", len(r.Results))
	} else {
		for i, step := range r.Results {
			outcome := "done"
			if !step.OK {
				outcome = "FAILED: " + step.Error
			}
			p.quote("%d. %s", i+1, strings.TrimSpace(outcome+" "+inline(step, "ok", "error", "reason", "outcome")))
		}
	}
	if r.Aborted != nil {
		p.say("The batch ended early (%s); %d step(s) did not run.", r.Aborted.Reason, r.Aborted.Skipped)
	}
	r.describeEffects(p)
}

// DialogsReply always has a BrowserState.
type DialogsReply struct{ PageReply }

func (r *DialogsReply) describe(p *prose) {
	if r.BrowserState != nil {
		quoteEach(p, "open dialog(s)", r.BrowserState.Dialogs.Pending)
		quoteEach(p, "recent dialog(s)", r.BrowserState.Dialogs.Recent)
	}
}

// DownloadReply describes the saved file.
type DownloadReply struct {
	PageReply
	Download DownloadedFile `json:"download,omitzero"`
}

func (r *DownloadReply) describe(p *prose) {
	if r.Download.Path != "" {
		r.Download.describe(p)
	}
	r.describeEffects(p)
}

// PDFReply names the saved file.
type PDFReply struct {
	PageReply
	Path string `json:"path" is:"file"`
}

func (r *PDFReply) describe(p *prose) {
	if r.Path != "" {
		p.say("Saved to %s", r.Path)
	}
	r.describeEffects(p)
}

// SourceLocation is a place in a script.
type SourceLocation struct {
	URL          string `json:"url"`
	LineNumber   int    `json:"lineNumber"`
	ColumnNumber int    `json:"columnNumber"`
	// Line and Column repeat those, under the other names that clients know them by.
	Line   int `json:"line"`
	Column int `json:"column"`
}

// ConsoleMessage is one line of the console.
type ConsoleMessage struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Timestamp time.Time      `json:"timestamp"`
	Location  SourceLocation `json:"location"`
	// Stack is where an error was logged, unless Text has a stack of its own. Source is as in [PageError].
	Stack  string `json:"stack,omitempty"`
	Source string `json:"source,omitempty"`
}

// ConsoleReply lists messages, oldest first.
type ConsoleReply struct {
	PageReply
	Messages []ConsoleMessage `json:"messages"`
}

func (r *ConsoleReply) describe(p *prose) {
	p.say("%d message(s)", len(r.Messages))
	for _, m := range r.Messages {
		var frames string
		m.Text, frames = cutFrames(m.Text)
		if strings.HasPrefix(m.Text, "Failed to load resource:") { // The browser names it only as the message's place.
			address, _, _ := strings.Cut(m.Location.URL, "?")
			m.Text += " " + address
		}
		p.quote("%s", inline(m, "timestamp", "location", "stack", "source"))
		quoteStack(p, frames+m.Stack, m.Source)
	}
}

func cutFrames(stack string) (head, frames string) {
	if at := strings.Index(stack, "\n    at "); at >= 0 {
		return stack[:at], stack[at+1:]
	}
	return stack, ""
}

func quoteStack(p *prose, frames, source string) {
	p.quote("%s", frames)
	if source != "" {
		p.quote("    source: %s", source)
	}
}

// PageError is an uncaught exception.
type PageError struct {
	Message string `json:"message"`
	Name    string `json:"name"`
	Stack   string `json:"stack"`
	// Source is the line of code of the first frame that has a source map and is not a dependency's.
	Source    string    `json:"source,omitempty"`
	Timestamp time.Time `json:"timestamp"`
}

// ErrorsReply lists exceptions, oldest first.
type ErrorsReply struct {
	PageReply
	Errors []PageError `json:"errors"`
}

func (r *ErrorsReply) describe(p *prose) {
	p.say("%d error(s)", len(r.Errors))
	for _, thrown := range r.Errors {
		_, frames := cutFrames(thrown.Stack)
		p.quote("%s", inline(thrown, "timestamp", "stack", "source"))
		quoteStack(p, frames, thrown.Source)
	}
}

// NetworkRequest is one request that a page made.
type NetworkRequest struct {
	ID           string    `json:"id"`
	Timestamp    time.Time `json:"timestamp"`
	Method       string    `json:"method"`
	URL          string    `json:"url"`
	ResourceType string    `json:"resourceType"`
	Status       int       `json:"status,omitempty"`
	OK           *bool     `json:"ok,omitempty"`
	FailureText  string    `json:"failureText,omitempty"`
	// Blocked gives the policy's reason for a request that it refused.
	Blocked string `json:"blocked,omitempty"`
	// Mocked means that a mock answered or failed it, and no server saw it.
	Mocked bool `json:"mocked,omitempty"`
	// DurationMs runs to the end of the answer or, until that comes, to its start.
	DurationMs float64 `json:"durationMs,omitempty"`
	// Size is that of the answer's body, in bytes.
	Size int64 `json:"size,omitempty"`
}

// Failed is true of a request that got no whole answer, or one with a status from 400. The browser's own search for an
// icon is no fault of the page's.
func (q NetworkRequest) Failed() bool {
	return (q.FailureText != "" || q.Status >= 400) && (q.ResourceType != "other" || !strings.HasSuffix(q.URL, "/favicon.ico"))
}

// RequestsReply lists requests, oldest first.
type RequestsReply struct {
	PageReply
	Requests []NetworkRequest `json:"requests"`
}

func (r *RequestsReply) describe(p *prose) {
	quoteEach(p, "request(s)", r.Requests, "timestamp", "ok")
}

// Response is a response with its body: as text in Body or, if it is binary, in the file at Path.
type Response struct {
	URL       string            `json:"url"`
	Status    int               `json:"status"`
	Headers   map[string]string `json:"headers"`
	Body      string            `json:"body"`
	Truncated bool              `json:"truncated,omitempty"`
	Path      string            `json:"path,omitempty" is:"file"`
	Size      int64             `json:"size,omitempty"`
	SHA256    string            `json:"sha256,omitempty"`
}

// ResponseBodyReply holds the response.
type ResponseBodyReply struct {
	PageReply
	Response Response `json:"response"`
}

func (r *ResponseBodyReply) describe(p *prose) {
	if r.Response.Path != "" {
		p.say("The body is binary: %d bytes, SHA-256 %s. Saved to %s", r.Response.Size, r.Response.SHA256, r.Response.Path)
	}
	if r.Response.Path == "" || r.Response.Body != "" {
		p.quote("%s", r.Response.Body)
	}
	if r.Response.Truncated {
		p.say("The body was cut. Raise maxChars.")
	}
}
