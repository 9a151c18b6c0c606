package keeper

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/target"
)

// protocolOutline names Chromium 156's commands and events, from which clients such as chrome-remote-interface build
// their methods. The pipe has no way to ask for them. To renew it, pass a plain Chromium's /json/protocol through:
//
//	jq -c '{version, domains: [.domains[] | {domain, commands: [.commands[]? | {name}], events: [.events[]? | {name}]}]}'
//
//go:embed protocol.json
var protocolOutline string

// httpError is an answer other than 200.
type httpError struct {
	status int
	text   string
}

func (r httpError) Error() string { return r.text }

// serveDiscovery serves /json, with Chromium's paths, fields and statuses.
func (p *port) serveDiscovery(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
	answer, err := p.answer(r)
	if err != nil {
		status := http.StatusInternalServerError
		if refused, ok := errors.AsType[httpError](err); ok {
			status = refused.status
		}
		http.Error(w, err.Error(), status)
		return
	}
	var body bytes.Buffer
	if text, isText := answer.(string); isText {
		body.WriteString(text)
	} else {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "   ")
		_ = encoder.Encode(answer) // only strings
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len())) // some clients read no chunks
	_, _ = body.WriteTo(w)
}

func (p *port) answer(r *http.Request) (any, error) {
	ctx := r.Context()
	name, targetID, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/json"), "/"), "/")
	query := strings.Split(r.URL.RawQuery, "&")
	forTab := slices.Contains(query, "for_tab")
	switch name {
	case "version":
		return p.version(ctx, r.Host)
	case "", "list":
		return p.list(ctx, r.Host, forTab)
	case "new":
		if r.Method != http.MethodPut {
			return nil, httpError{http.StatusMethodNotAllowed, fmt.Sprintf("Using unsafe HTTP verb %s to invoke /json/new. This action supports only PUT verb.", r.Method)}
		}
		return p.open(ctx, r.Host, query[0], forTab)
	case "activate":
		p.putFirst(targetID)
		return "Target activated", p.actOn(ctx, targetID, "Target.activateTarget")
	case "close":
		return "Target is closing", p.actOn(ctx, targetID, "Target.closeTarget")
	case "protocol":
		return protocolOutline, nil
	}
	return nil, httpError{http.StatusNotFound, "Unknown command: " + name}
}

func (p *port) version(ctx context.Context, host string) (map[string]string, error) {
	var v browser.GetVersionResult
	err := p.hub.call(ctx, "", "Browser.getVersion", nil, &v)
	pathStyle := "posix"
	if runtime.GOOS == "windows" {
		pathStyle = "windows"
	}
	return map[string]string{
		"File-Path-Style": pathStyle,
		"Browser":         v.Product, "Protocol-Version": v.ProtocolVersion, "User-Agent": v.UserAgent, "V8-Version": v.JsVersion,
		"WebKit-Version":       fmt.Sprintf("537.36 (%s)", v.Revision), // the number is frozen
		"webSocketDebuggerUrl": "ws://" + host + p.socketPath,
	}, err
}

type listedTarget struct {
	Description string `json:"description"`
	FrontendURL string `json:"devtoolsFrontendUrl"`
	ID          string `json:"id"`
	ParentID    string `json:"parentId,omitempty"`
	Title       string `json:"title"`
	Type        string `json:"type"`
	URL         string `json:"url"`
	SocketURL   string `json:"webSocketDebuggerUrl"`
}

var escapeTitle = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;").Replace

func listed(t *target.Info, host string) listedTarget {
	socket := host + pagePath + string(t.TargetID)
	return listedTarget{
		FrontendURL: "devtools://devtools/bundled/inspector.html?ws=" + socket, SocketURL: "ws://" + socket,
		ID: string(t.TargetID), ParentID: string(t.ParentID), Title: escapeTitle(t.Title), Type: t.Type, URL: t.URL,
	}
}

func (p *port) list(ctx context.Context, host string, forTab bool) ([]listedTarget, error) {
	hidden := "tab"
	if forTab {
		hidden = "page"
	}
	params := target.GetTargetsParams{Filter: target.Filter{{Type: "browser", Exclude: true}, {Type: hidden, Exclude: true}, {}}}
	var found target.GetTargetsResult
	if err := p.hub.call(ctx, "", "Target.getTargets", params, &found); err != nil {
		return nil, err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	all := []listedTarget{}
	for _, t := range found.TargetInfos {
		all = append(all, listed(t, host))
	}
	slices.SortStableFunc(all, func(a, b listedTarget) int { return slices.Index(p.order, a.ID) - slices.Index(p.order, b.ID) })
	p.order = nil
	for _, t := range all {
		p.order = append(p.order, t.ID)
	}
	return all, nil
}

func (p *port) putFirst(targetID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.order, targetID); i >= 0 {
		p.order = slices.Insert(slices.Delete(p.order, i, i+1), 0, targetID)
	}
}

var hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)

func (p *port) open(ctx context.Context, host, escapedURL string, forTab bool) (listedTarget, error) {
	params := target.CreateTargetParams{URL: escapedURL, ForTab: &forTab}
	if unescaped, err := url.PathUnescape(escapedURL); err == nil {
		params.URL = unescaped
	}
	if !hasScheme.MatchString(params.URL) {
		params.URL = "about:blank"
	}
	var created targetParams
	if err := p.hub.call(ctx, "", "Target.createTarget", params, &created); err != nil {
		return listedTarget{}, fmt.Errorf("could not create a new page: %w", err)
	}
	info, err := p.describe(ctx, created.TargetID)
	info.URL = cmp.Or(info.URL, params.URL)
	return listed(info, host), err
}

func (p *port) describe(ctx context.Context, targetID string) (*target.Info, error) {
	described := target.GetTargetInfoResult{TargetInfo: &target.Info{}}
	if p.hub.call(ctx, "", "Target.getTargetInfo", targetParams{TargetID: targetID}, &described) != nil {
		return described.TargetInfo, httpError{http.StatusNotFound, "No such target id: " + targetID}
	}
	return described.TargetInfo, nil
}

func (p *port) actOn(ctx context.Context, targetID, method string) error {
	if _, err := p.describe(ctx, targetID); err != nil {
		return err
	}
	return p.hub.call(ctx, "", method, targetParams{TargetID: targetID}, nil)
}
