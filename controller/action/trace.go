package action

var traceSpecs = []*Spec{
	declare[StartTrace](Spec{Name: "startTrace", Help: "Record the session's actions, for Playwright's trace viewer", HTTP: "POST /trace/start", CLI: "trace start"}),
	declare[StopTrace](Spec{Name: "stopTrace", Help: "End the recording, and save it as a zip", HTTP: "POST /trace/stop", CLI: "trace stop", Example: "--out trace.zip", Timeout: transfer}),
}

// StartTrace records what the session does in one browser, in any of its tabs.
type StartTrace struct {
	Returns[*PageReply]
	Screenshots *bool `json:"screenshots,omitempty" flag:"-" help:"Show pictures on the timeline. Default: true"`
	Snapshots   *bool `json:"snapshots,omitempty" flag:"-" help:"Show a picture before and after each action. Default: true"`
	Sources     bool  `json:"sources,omitempty" help:"Changes nothing: actions have no source files"`
}

// StopTrace ends the session's trace.
type StopTrace struct {
	Returns[*TraceReply]
	Path string `json:"path,omitempty" flag:"-" max:"4096" is:"saveAs" help:"Where to save it, in the downloads folder"`
}

// TraceReply names a trace's file.
type TraceReply struct {
	PageReply
	Path    string `json:"path" is:"file"`
	Actions int    `json:"actions"`
}

func (r *TraceReply) describe(p *prose) {
	p.say("Saved a trace of %d action(s). Open it with: npx playwright show-trace %s", r.Actions, r.Path)
}
