package cdpproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	maxHeadSize = 64 << 10
	headTimeout = 5 * time.Second
	// exchangeTimeout bounds the wait for Chromium's answer and its delivery.
	exchangeTimeout = time.Minute
	// maxResponseSize is above the largest file of the DevTools front end.
	maxResponseSize = 32 << 20
)

// handle serves one request: a discovery call, or a WebSocket to its end.
func (r *Relay) handle(ctx context.Context, client net.Conn) {
	_ = client.SetDeadline(time.Now().Add(headTimeout))
	request, extra, err := readRequest(client)
	if err != nil {
		return
	}
	if refusal := r.check(request); refusal != nil {
		_ = refusal.Write(client)
		return
	}
	if r.options.Ready != nil {
		select {
		case <-r.options.Ready:
		case <-ctx.Done():
			return
		}
	}
	deadline := time.Now().Add(exchangeTimeout)
	_ = client.SetDeadline(deadline)
	dialing, cancel := context.WithDeadline(ctx, deadline)
	browser, err := r.options.Dial(dialing)
	cancel()
	if err != nil {
		_ = textResponse(http.StatusBadGateway, "Chromium does not answer on its debugging port.\n").Write(client)
		return
	}
	defer browser.Close()
	defer context.AfterFunc(ctx, func() { browser.Close() })()
	_ = browser.SetDeadline(deadline)

	fromBrowser := bufio.NewReader(browser)
	response, err := r.forward(request, browser, fromBrowser)
	if err != nil {
		_ = textResponse(http.StatusBadGateway, "Chromium gave no usable answer.\n").Write(client)
		return
	}
	if err := response.Write(client); err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		return
	}
	_ = client.SetDeadline(time.Time{})
	_ = browser.SetDeadline(time.Time{})
	copyBothWays(client, extra, browser, buffered(fromBrowser))
}

// readRequest reads a request's head, and returns what was read beyond it.
func readRequest(client io.Reader) (request *http.Request, extra []byte, err error) {
	reader := bufio.NewReader(io.LimitReader(client, maxHeadSize))
	if request, err = http.ReadRequest(reader); err != nil {
		return nil, nil, err
	}
	// The host is copied into JSON, where a quote would end the string.
	if !httpguts.ValidHostHeader(request.Host) {
		return nil, nil, errors.New("invalid Host")
	}
	return request, buffered(reader), nil
}

func buffered(reader *bufio.Reader) []byte {
	rest, _ := reader.Peek(reader.Buffered())
	return rest
}

// check returns the answer that refuses a request, or nil.
func (r *Relay) check(request *http.Request) *http.Response {
	token := r.options.Token
	switch {
	case token != "" && !hasToken(request, token):
		refusal := textResponse(http.StatusUnauthorized, "")
		refusal.Header["WWW-Authenticate"] = []string{`Basic realm="OpenClaw CDP"`}
		return refusal
	case token == "" && request.Header.Get("Origin") != "":
		// Any Host is served, so a page open on an admitted machine could call.
		return textResponse(http.StatusForbidden, "A web page may not use the CDP relay.\n")
	case request.ContentLength != 0:
		return textResponse(http.StatusRequestEntityTooLarge, "A CDP request has no body.\n")
	case r.isSuspended():
		return textResponse(http.StatusLocked, "A person has control of this browser.\n")
	}
	return nil
}

func hasToken(request *http.Request, token string) bool {
	var given string
	if user, password, ok := request.BasicAuth(); ok && user == "openclaw" {
		given = password
	} else if scheme, rest, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(rest)
	}
	return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// forward asks Chromium under its own loopback address, the only Host that it
// accepts, and puts the caller's in its place in the answer.
func (r *Relay) forward(request *http.Request, browser io.Writer, fromBrowser *bufio.Reader) (*http.Response, error) {
	callerHost, upstream := request.Host, r.options.Upstream.String()
	request.Host = upstream
	request.Header.Del("Authorization")
	if err := request.Write(browser); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(fromBrowser, request)
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols {
		return response, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponseSize))
	if err != nil {
		return nil, err
	}
	if callerHost != "" && strings.HasPrefix(request.URL.Path, "/json") {
		for _, prefix := range []string{"ws://", "ws="} {
			body = bytes.ReplaceAll(body, []byte(prefix+upstream+"/devtools/"), []byte(prefix+callerHost+"/devtools/"))
		}
	}
	return newResponse(response.StatusCode, response.Header, body), nil
}

func textResponse(status int, text string) *http.Response {
	return newResponse(status, http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, []byte(text))
}

func newResponse(status int, header http.Header, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: header, Close: true,
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}
