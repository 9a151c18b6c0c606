package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// placeholderHost stands in URLs, because the dial function alone knows the way.
const placeholderHost = "sandbox"

// Client calls one sandbox's entrypoint. It is safe for concurrent use, and
// sets no deadline: each call lasts as long as its context allows.
type Client struct {
	token     func() string
	transport *http.Transport
}

// NewClient returns a client that reaches the admin port through dial, never
// through a proxy from the environment.
func NewClient(dial func(context.Context) (net.Conn, error), token string) *Client {
	return NewClientFor(dial, func() string { return token })
}

// NewClientFor is NewClient for a browser that may be launched again, with another token.
func NewClientFor(dial func(context.Context) (net.Conn, error), token func() string) *Client {
	return &Client{token: token, transport: &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: 4,
		// Below the server's, so that no request meets a closing connection.
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  5 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}}
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Status returns the state now.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, RouteStatus, nil, nil)
}

// Ready waits until Chromium answers on CDP. No engine tells when a process has
// begun to listen, so a failed connection is tried again until ctx ends: cancel
// it when the container dies.
func (c *Client) Ready(ctx context.Context) (Status, error) {
	// slowestFailure is how long a forwarder may take to say that a port is closed.
	const slowestFailure = 3 * time.Second
	var failure error
	for pause := 2 * time.Millisecond; ; pause = min(pause*2, 100*time.Millisecond) {
		began := time.Now()
		status, err := call[Status](ctx, c, RouteReady, nil, nil)
		if err == nil || CodeOf(err) != "" {
			return status, err
		}
		// An attempt that was cut off early has learnt nothing, and would hide the cause.
		if failure == nil || ctx.Err() == nil || time.Since(began) > slowestFailure {
			failure = err
		}
		select {
		case <-ctx.Done():
			return Status{}, fmt.Errorf("%w (last attempt: %w)", context.Cause(ctx), failure)
		case <-time.After(pause):
		}
	}
}

// Watch waits until the sandbox's BootID or Revision differs from seen's.
func (c *Client) Watch(ctx context.Context, seen Status) (Status, error) {
	query := url.Values{"boot": {seen.BootID}, "revision": {strconv.FormatUint(seen.Revision, 10)}}
	return call[Status](ctx, c, RouteWatch, query, nil)
}

// Claim takes the sandbox unless it has been taken, and returns the claim that
// holds. The caller has won if that has its key.
func (c *Client) Claim(ctx context.Context, claim Claim) (Claim, error) {
	return call[Claim](ctx, c, RouteClaim, nil, claim)
}

// Touch records a use, which also keeps an unclaimed sandbox alive.
func (c *Client) Touch(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, RouteTouch, nil, nil)
}

// Retire marks the sandbox for removal, unless it has been used or claimed since
// seen, or somebody watches or has control: then it fails with CodeInUse. Once
// retired, whatever would use the sandbox fails with CodeRetired.
func (c *Client) Retire(ctx context.Context, seen Status) error {
	_, err := call[struct{}](ctx, c, RouteRetire, nil, RetireRequest{LastUse: seen.LastUse})
	return err
}

// SetPolicy replaces the policy, and closes the connections that it denies.
func (c *Client) SetPolicy(ctx context.Context, policy Policy) error {
	_, err := call[struct{}](ctx, c, RoutePolicy, nil, policy)
	return err
}

// Refusals returns the egress proxy's recent refusals whose Seq is above after.
func (c *Client) Refusals(ctx context.Context, after uint64) ([]netpolicy.Refusal, error) {
	return call[[]netpolicy.Refusal](ctx, c, RouteRefusals, url.Values{"after": {strconv.FormatUint(after, 10)}}, nil)
}

// Ticket returns a new ticket for the viewer.
func (c *Client) Ticket(ctx context.Context) (Ticket, error) { return c.SponsoredTicket(ctx, "") }

// SponsoredTicket returns one whose view works only with sponsor as its [SponsorHeader].
func (c *Client) SponsoredTicket(ctx context.Context, sponsor string) (Ticket, error) {
	return call[Ticket](ctx, c, RouteTicket, url.Values{"sponsor": {sponsor}}, nil)
}

// Handoff gives control to whoever watches, now or later, and closes every CDP
// connection. If a person has control already, that handoff goes on, with this reason.
func (c *Client) Handoff(ctx context.Context, request HandoffRequest) (Status, error) {
	return call[Status](ctx, c, RouteHandoff, nil, request)
}

// Show has the viewer show a tab, unless a person has control.
func (c *Client) Show(ctx context.Context, targetID string) error {
	_, err := call[struct{}](ctx, c, RouteShow, nil, Show{targetID})
	return err
}

// call sends a message as JSON, unless it is a reader.
func call[T any](ctx context.Context, c *Client, route string, query url.Values, message any) (answer T, err error) {
	body, isRaw := message.(io.Reader)
	if message != nil && !isRaw {
		encoded, err := json.Marshal(message)
		if err != nil {
			return answer, err
		}
		body = bytes.NewReader(encoded)
	}
	response, err := c.open(ctx, route, query, body)
	if err != nil {
		return answer, err
	}
	err = decode(response, &answer)
	return answer, err
}

func (c *Client) open(ctx context.Context, route string, query url.Values, body io.Reader) (*http.Response, error) {
	request, err := c.newRequest(ctx, route, query, body)
	if err != nil {
		return nil, err
	}
	return c.send(request)
}

func (c *Client) newRequest(ctx context.Context, route string, query url.Values, body io.Reader) (*http.Request, error) {
	method, path, _ := strings.Cut(route, " ")
	address := url.URL{Scheme: "http", Host: placeholderHost, Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+c.token())
	}
	return request, err
}

// send returns a response only if it is a success.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the sandbox's admin API: %w", err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	var refusal Error
	if decode(response, &refusal) != nil || refusal.Code == "" {
		refusal = Error{Code: CodeInternal, Message: "the sandbox's admin API answered " + response.Status + "; rebuild the image with this version of sandbox-browser-setup"}
	}
	return nil, &refusal
}

func decode(response *http.Response, into any) error {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxMessageSize))
	if err = errors.Join(err, json.Unmarshal(body, into)); err != nil {
		return fmt.Errorf("read the sandbox's answer: %w", err)
	}
	return nil
}
