package action

import (
	"maps"
	"slices"
)

// ReadRequest reads one request of a tab's log in full.
type ReadRequest struct {
	Returns[*ExchangeReply]
	ID       string `json:"id" tool:"requestId" is:"required" max:"32" help:"Its id in requests, such as r12"`
	MaxChars int    `json:"maxChars,omitempty" min:"0" max:"20000000" help:"Most characters of each body"`
}

// toolBodyChars leaves room in a model's result for both bodies, and for the headers.
const toolBodyChars = 6000

func (p ReadRequest) forTool() Params {
	if p.MaxChars == 0 {
		p.MaxChars = toolBodyChars
	}
	return p
}

// SaveHAR saves a tab's log of requests as an HTTP Archive.
type SaveHAR struct {
	Returns[*HARReply]
	Filter string `json:"filter,omitempty" max:"8192" help:"Keep URLs that contain this"`
	Failed bool   `json:"failed,omitempty" help:"Keep those with no answer, or a status from 400"`
}

// HTTPMessage is what one side sent. A body is text in Body or, if it is binary, in the file at Path.
type HTTPMessage struct {
	// Headers have names in lower case. The values of a repeated one are on a line each.
	Headers   map[string]string `json:"headers"`
	Body      string            `json:"body,omitempty"`
	Truncated bool              `json:"truncated,omitempty"`
	Path      string            `json:"path,omitempty" is:"file"`
	// Missing says why the body, or its end, is not given.
	Missing string `json:"missing,omitempty"`
	// Binary is the body until it has been saved.
	Binary []byte `json:"-"`
}

// Exchange is one hop of a request, with its answer.
type Exchange struct {
	NetworkRequest
	// Protocol is such as http/1.1 or h2.
	Protocol string `json:"protocol,omitempty"`
	// WaitMs is the part of DurationMs before the answer began.
	WaitMs   float64     `json:"waitMs,omitempty"`
	Request  HTTPMessage `json:"request"`
	Response HTTPMessage `json:"response"`
}

// ExchangeReply holds a request in full.
type ExchangeReply struct {
	PageReply
	Exchange Exchange `json:"exchange"`
}

func (r *ExchangeReply) describe(p *prose) {
	p.quote("%s", inline(r.Exchange, "timestamp", "ok", "request", "response"))
	r.Exchange.Request.describe(p, "Request")
	r.Exchange.Response.describe(p, "Response")
	r.Exchange.Request.explain(p, "request")
	r.Exchange.Response.explain(p, "response")
}

func (m HTTPMessage) describe(p *prose, side string) {
	if len(m.Headers) > 0 {
		p.quote("%s headers:", side)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		p.quote("  %s: %s", name, m.Headers[name])
	}
	if m.Body != "" {
		p.quote("%s body:\n%s", side, m.Body)
	}
}

func (m HTTPMessage) explain(p *prose, side string) {
	if m.Path != "" {
		p.say("The %s's body is binary. Saved to %s", side, m.Path)
	}
	if m.Truncated {
		p.say("The %s's body was cut. Raise maxChars.", side)
	}
	if m.Missing != "" {
		p.say("The %s's body %s.", side, m.Missing)
	}
}

// HARReply names the saved archive.
type HARReply struct {
	PageReply
	Path    string `json:"path" is:"file"`
	Entries int    `json:"entries"`
}

func (r *HARReply) describe(p *prose) { p.say("Saved %d request(s) to %s", r.Entries, r.Path) }
