package action

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

var mockSpecs = []*Spec{
	declare[Mock](Spec{Name: "mock", Help: "Answer, delay or fail the tab's requests that match", Tool: "mock", HTTP: "POST /mocks", CLI: "mock <url>", Example: `'**/api/cart' --status 503 --body '{"error":"down"}'`}),
	declare[Mocks](Spec{Name: "mocks", Help: "List or clear the tab's mocks", Tool: "mocks", HTTP: "GET /mocks", CLI: "mocks [url]", Example: "--clear"}),
}

// Mock adds a rule for a tab's requests. It replaces one with the same URL and Method, and the newest that matches wins.
// With only DelayMs, a request goes on to its server.
type Mock struct {
	Returns[*MocksReply]
	URL     string   `json:"url" is:"required" max:"2048" help:"A part of the URL, or a glob"`
	Method  string   `json:"method,omitempty" max:"32" help:"Default: any"`
	Status  int      `json:"status,omitempty" min:"200" max:"599" help:"Default 200"`
	Headers []string `json:"headers,omitempty" flag:"header" max:"64" help:"Each as Name: value"`
	Body    string   `json:"body,omitempty" max:"524288" help:"The answer's text"`
	DelayMs int      `json:"delayMs,omitempty" min:"0" max:"60000" help:"How long to hold each request first"`
	Fail    bool     `json:"fail,omitempty" help:"As a network error"`
}

// Mocks lists a tab's mocks.
type Mocks struct {
	Returns[*MocksReply]
	URL   string `json:"url,omitempty" max:"2048" help:"Clear only those of this url"`
	Clear bool   `json:"clear,omitempty" help:"Remove them"`
}

func (Mock) traits() Traits    { return Traits{Changes: true, RunsScript: true} }
func (p Mocks) traits() Traits { return Traits{Changes: p.Clear} }

// Answers reports whether the mock stands in for the server.
func (p Mock) Answers() bool { return p.Status != 0 || p.Body != "" || len(p.Headers) > 0 }

const maxMockHeaderBytes = 8192

func (p Mock) check() error {
	switch {
	case p.Fail && p.Answers():
		return Errorf(InvalidRequest, "a request that fails has no status, headers or body; leave out those, or fail")
	case !p.Fail && !p.Answers() && p.DelayMs == 0:
		return Errorf(InvalidRequest, "give at least one of status, headers, body, delayMs and fail")
	case p.Method != "" && !httpguts.ValidHeaderFieldName(p.Method):
		return mustBe("method", "one word, such as POST")
	}
	for _, header := range p.Headers {
		if name, value, ok := strings.Cut(header, ":"); !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || len(header) > maxMockHeaderBytes {
			return mustBe("headers", `lines of up to 8 KiB, such as "Retry-After: 5"`)
		}
	}
	return nil
}

// MockInfo describes a mock.
type MockInfo struct {
	URL       string `json:"url"`
	Method    string `json:"method,omitempty"`
	Status    int    `json:"status,omitempty"`
	BodyBytes int    `json:"bodyBytes,omitempty"`
	DelayMs   int    `json:"delayMs,omitempty"`
	Fail      bool   `json:"fail,omitempty"`
	// Matched counts the requests that it has had.
	Matched int `json:"matched"`
}

// MocksReply lists the mocks that the tab now has, oldest first.
type MocksReply struct {
	PageReply
	Mocks []MockInfo `json:"mocks"`
}

func (r *MocksReply) describe(p *prose) {
	quoteEach(p, "mock(s) in this tab", r.Mocks)
	r.describeEffects(p)
}
