// Package har writes requests in the HTTP Archive format, 1.2.
package har

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/censor"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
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
	Method   string `json:"method"`
	URL      string `json:"url"`
	Query    []Pair `json:"queryString"`
	PostData *Body  `json:"postData,omitempty"`
	Message
}

// Response has the status 0 if none came.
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
	Size int64 `json:"size"`
	Body
}

// Body is that of a request or a response.
type Body struct {
	MIMEType string `json:"mimeType"`
	Text     string `json:"text,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	Comment  string `json:"comment,omitempty"`
}

// Timings are in milliseconds.
type Timings struct {
	Send    float64 `json:"send"`
	Wait    float64 `json:"wait"`
	Receive float64 `json:"receive"`
}

// Summary is an entry for a trace. It has no bodies, no headers that carry credentials, and no values in its query.
func Summary(q action.NetworkRequest, responseHeaders map[string]string) Entry {
	maps.DeleteFunc(responseHeaders, func(name, _ string) bool {
		return censor.IsSecretHeader(name) || name == "location" || name == "refresh" // A redirect's URL is the next entry's.
	})
	q.URL = redact.String(q.URL)
	e := NewEntry(&action.Exchange{NetworkRequest: q, WaitMs: q.DurationMs, Response: action.HTTPMessage{Headers: responseHeaders}})
	if q.Status == 0 { // As Playwright's viewer expects.
		e.Response.Status = -1
	}
	return e
}

// NewEntry writes all of an exchange. It hides nothing.
func NewEntry(x *action.Exchange) Entry {
	e := Entry{
		Started: x.Timestamp, Time: x.DurationMs, Timings: Timings{Wait: x.WaitMs, Receive: x.DurationMs - x.WaitMs}, Type: x.ResourceType,
		Request: Request{Method: x.Method, URL: x.URL, Query: queryOf(x.URL), Message: messageOf(x.Protocol, x.Request)},
		Response: Response{
			Status: x.Status, StatusText: http.StatusText(x.Status), Failure: cmp.Or(x.Blocked, x.FailureText), RedirectURL: x.Response.Headers["location"],
			Content: Content{Size: x.Size, Body: bodyOf(x.Response)}, Message: messageOf(x.Protocol, x.Response),
		},
	}
	if sent := bodyOf(x.Request); sent.Text != "" || sent.Comment != "" {
		e.Request.PostData = &sent
	}
	return e
}

func messageOf(protocol string, m action.HTTPMessage) Message {
	message := Message{HTTPVersion: cmp.Or(protocol, "http/1.1"), Cookies: []Pair{}, Headers: []Pair{}, HeadersSize: -1, BodySize: -1}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		for value := range strings.SplitSeq(m.Headers[name], "\n") {
			message.Headers = append(message.Headers, Pair{name, value})
		}
	}
	cookies, _ := http.ParseCookie(m.Headers["cookie"]) // The header is there even if this fails.
	for line := range strings.SplitSeq(m.Headers["set-cookie"], "\n") {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			cookies = append(cookies, cookie)
		}
	}
	for _, cookie := range cookies {
		message.Cookies = append(message.Cookies, Pair{cookie.Name, cookie.Value})
	}
	return message
}

func bodyOf(m action.HTTPMessage) Body {
	body := Body{MIMEType: m.Headers["content-type"], Text: m.Body}
	if len(m.Binary) > 0 {
		body.Text, body.Encoding = base64.StdEncoding.EncodeToString(m.Binary), "base64"
	}
	if m.Missing != "" {
		body.Comment = "The body " + m.Missing + "."
	}
	return body
}

func queryOf(address string) []Pair {
	pairs := []Pair{}
	if parsed, err := url.Parse(address); err == nil {
		query := parsed.Query()
		for _, name := range slices.Sorted(maps.Keys(query)) {
			for _, value := range query[name] {
				pairs = append(pairs, Pair{name, value})
			}
		}
	}
	return pairs
}

// Archive is a whole file.
type Archive struct {
	Log struct {
		Version string `json:"version"`
		Creator struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"creator"`
		Entries []Entry `json:"entries"`
	} `json:"log"`
}

// NewArchive has no entries yet.
func NewArchive() *Archive {
	var a Archive
	a.Log.Version, a.Log.Creator.Name, a.Log.Creator.Version, a.Log.Entries = "1.2", "sandbox-browser", version.String(), []Entry{}
	return &a
}
