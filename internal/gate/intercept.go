package gate

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// writingTypes are the kinds of request whose method a page can choose. Pictures, scripts, styles and fonts, which are
// most of a page's load, are not held.
var writingTypes = []string{"Document", "XHR", "Fetch", "Ping", "CSPViolationReport", "Other"}

// wholeBodyBytes is below the size at which package cdp begins to drop the parts of a body.
const wholeBodyBytes = 256 << 10

// Fetch's messages are declared here, since the package that has them would add much of the protocol to the entrypoint.
type (
	requestPattern struct {
		Type string `json:"resourceType"`
	}
	enableParams struct {
		Patterns []requestPattern `json:"patterns"`
	}
	requestVerdict struct {
		RequestID string `json:"requestId"`
		Failure   string `json:"errorReason,omitempty"`
	}
)

type pausedRequest struct {
	RequestID string `json:"requestId"`
	FrameID   string `json:"frameId"`
	NetworkID string `json:"networkId"`
	Type      string `json:"resourceType"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
		Body    []struct {
			Bytes *string `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`
}

// intercept holds the writes of every document and worker that loads from now on.
func (g *Gate) intercept(ctx context.Context) (*cdp.Conn, error) {
	conn, err := g.options.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := conn.Browser()
	cdp.OnAs(s, "Fetch.requestPaused", func(q *pausedRequest) {
		end := func(allow bool) {
			if allow {
				s.Post("Fetch.continueRequest", requestVerdict{RequestID: q.RequestID})
			} else if q.Type == "Document" { // Any other reason would put an error page in place of the form.
				s.Post("Fetch.failRequest", requestVerdict{q.RequestID, "Aborted"})
			} else {
				s.Post("Fetch.failRequest", requestVerdict{q.RequestID, "BlockedByClient"})
			}
		}
		if IsRead(q.Request.Method) || g.personIsAtWork() {
			end(true)
		} else {
			g.hold(q.write(), end)
		}
	})
	var patterns []requestPattern
	for _, kind := range writingTypes {
		patterns = append(patterns, requestPattern{kind})
	}
	if err := s.Call(ctx, "Fetch.enable", enableParams{patterns}, nil); err != nil {
		conn.Close()
		return nil, err
	}
	if err := stopWorkers(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// IsRead reports whether a method is one that must change nothing.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// stopWorkers ends the workers that tabs share. One that began before the gate shut would send unseen for any tab, and
// one that outlasts it may still have a limited tab's work to do. The browser starts each again when it is needed.
func stopWorkers(ctx context.Context, conn *cdp.Conn) error {
	all, err := cdp.Call(ctx, conn.Browser(), target.GetTargets, target.GetTargetsParams{})
	for _, info := range all.TargetInfos {
		if info != nil && (info.Type == "service_worker" || info.Type == "shared_worker") && strings.HasPrefix(strings.TrimPrefix(info.URL, "blob:"), "http") {
			_ = cdp.Run(ctx, conn.Browser(), target.CloseTarget, target.CloseTargetParams{TargetID: info.TargetID}) // It may have ended.
		}
	}
	return err
}

func (q *pausedRequest) write() admin.HeldWrite {
	w := admin.HeldWrite{
		Method: q.Request.Method, URL: q.Request.URL, Type: q.Type, FrameID: q.FrameID, NetworkID: q.NetworkID,
		Partial: q.Request.HasBody && len(q.Request.Body) == 0 || len(q.Request.URL) >= cdp.MaxEventText/2,
	}
	if w.Method == admin.MethodWebSocket { // A page may make up any method.
		w.Method += "?"
	}
	for name, value := range q.Request.Headers {
		switch strings.ToLower(name) {
		case "origin":
			w.Origin = value
		case "content-type":
			w.ContentType = value
		}
	}
	for _, part := range q.Request.Body {
		if part.Bytes == nil {
			w.Partial = true
			continue
		}
		data, err := base64.StdEncoding.DecodeString(*part.Bytes) // Of one that was cut, the start is decoded.
		w.Body = append(w.Body, data...)
		if err != nil || len(*part.Bytes) >= cdp.MaxEventText-8 || len(w.Body) > wholeBodyBytes {
			w.Partial = true
			break
		}
	}
	return w
}
