// Package har writes requests as entries of the HTTP Archive format, 1.2.
package har

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
)

// Entry is one hop of a request.
type Entry struct {
	Started time.Time `json:"startedDateTime"`
	// Time is in milliseconds.
	Time     float64  `json:"time"`
	Request  Request  `json:"request"`
	Response Response `json:"response"`
	Cache    struct{} `json:"cache"`
	Timings  Timings  `json:"timings"`
	Type     string   `json:"_resourceType,omitempty"`
}

// Pair is a header, a cookie or a part of a query.
type Pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Message is what a request and a response have in common. A size of -1 is not known.
type Message struct {
	HTTPVersion string `json:"httpVersion"`
	Cookies     []Pair `json:"cookies"`
	Headers     []Pair `json:"headers"`
	HeadersSize int    `json:"headersSize"`
	BodySize    int    `json:"bodySize"`
}

// Request is what was sent.
type Request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Query  []Pair `json:"queryString"`
	Message
}

// Response has the status -1 if none came.
type Response struct {
	Status      int     `json:"status"`
	StatusText  string  `json:"statusText"`
	Content     Content `json:"content"`
	RedirectURL string  `json:"redirectURL"`
	Failure     string  `json:"_failureText,omitempty"`
	Message
}

// Content describes a response's body.
type Content struct {
	Size     int    `json:"size"`
	MIMEType string `json:"mimeType"`
}

// Timings are in milliseconds.
type Timings struct {
	Send    float64 `json:"send"`
	Wait    float64 `json:"wait"`
	Receive float64 `json:"receive"`
}

var secretHeader = regexp.MustCompile(`(?i)cookie|auth|token|secret|session|api-?key|[cx]srf|jwt|signature`)

// NewEntry leaves out cookies and the headers that carry credentials, and masks those in URLs.
func NewEntry(q action.NetworkRequest, responseHeaders map[string]string, took time.Duration) Entry {
	empty := Message{HTTPVersion: "HTTP/1.1", Cookies: []Pair{}, Headers: []Pair{}, HeadersSize: -1, BodySize: -1}
	ms := float64(took.Microseconds()) / 1000
	e := Entry{
		Started: q.Timestamp, Time: ms, Timings: Timings{Wait: ms}, Type: q.ResourceType,
		Request:  Request{Method: q.Method, URL: redact.String(q.URL), Query: []Pair{}, Message: empty},
		Response: Response{Status: q.Status, StatusText: http.StatusText(q.Status), Failure: q.FailureText, Content: Content{-1, responseHeaders["content-type"]}, Message: empty},
	}
	if q.Status == 0 {
		e.Response.Status = -1
	}
	for _, name := range slices.Sorted(maps.Keys(responseHeaders)) {
		if !secretHeader.MatchString(name) && name != "location" && name != "refresh" { // A redirect's URL is the next entry's.
			e.Response.Headers = append(e.Response.Headers, Pair{name, responseHeaders[name]})
		}
	}
	return e
}
