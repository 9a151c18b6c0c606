// Package client calls a service over its HTTP API, and starts the local one if it is not running.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/rundir"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/tokens"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

const (
	dialTimeout   = 10 * time.Second
	maxReplyBytes = 512 << 20
	maxReconnects = 3
	// browserStartAllowance is added to an action's time, for a browser that must first be started or approved.
	browserStartAllowance = 10 * time.Minute
)

// Client uses a service. It holds connections itself, because an [http.Transport] may send a call twice.
type Client struct {
	connect func(context.Context) (*connection, error)
}

// connection is an HTTP connection to a service that is trusted with the credential.
type connection struct {
	*http.ClientConn
	base       *url.URL
	credential string
	// recorded is the record that a local service is verified against.
	recorded rundir.Record
	// putIdle, if set, takes the connection for reuse once a reply has been read to its end.
	putIdle func(*connection)
}

// replyBody releases its connection when it is closed.
type replyBody struct {
	body  io.Reader
	conn  atomic.Pointer[connection]
	atEOF bool
}

func (r *replyBody) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.atEOF = err == io.EOF
	return n, err
}

func (r *replyBody) Close() error {
	switch conn := r.conn.Swap(nil); {
	case conn == nil:
	case r.atEOF && conn.putIdle != nil:
		conn.putIdle(conn)
	default:
		return conn.Close()
	}
	return nil
}

func dial(ctx context.Context, base *url.URL, credential string, trust *tls.Config) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address := base.Host
	if base.Port() == "" {
		address = net.JoinHostPort(base.Hostname(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	}
	httpConn, err := (&http.Transport{DisableCompression: true, TLSClientConfig: trust}).NewClientConn(ctx, base.Scheme, address)
	if err != nil {
		return nil, err
	}
	return &connection{ClientConn: httpConn, base: base, credential: credential}, nil
}

func (conn *connection) request(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Request, error) {
	address := conn.base.JoinPath(path)
	address.RawQuery = query.Encode()
	return http.NewRequestWithContext(ctx, method, address.String(), body)
}

// send returns the body of a reply that reports success. A failure closes the connection.
func (conn *connection) send(ctx context.Context, method, path string, query url.Values, body io.Reader) (_ io.ReadCloser, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	request, err := conn.request(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+conn.credential)
	response, err := conn.RoundTrip(request)
	if err != nil {
		return nil, connectionLost(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, errorFromResponse(response)
	}
	reply := &replyBody{body: response.Body}
	reply.conn.Store(conn)
	return reply, nil
}

func connectionLost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return action.Errorf(action.AsError(ctx.Err()).Code, "gave up on the service's answer (%w); the action may have run", context.Cause(ctx)).WithOutcome(action.MayHaveRun)
	}
	return action.Errorf(action.Interrupted, "lost contact with the service (%w); the action may have run. See `sandbox-browser service logs`", err).WithOutcome(action.MayHaveRun)
}

func errorFromResponse(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	var failure wire.Failure
	switch {
	case json.Unmarshal(body, &failure) == nil && failure.Reason != "":
		return failure.Err()
	case response.StatusCode == http.StatusBadRequest && response.TLS == nil && bytes.Contains(body, []byte("HTTPS server")):
		return action.Errorf(action.Unavailable, "the service speaks TLS: begin its URL with https://. If its port is published on loopback only, set service.control.behindProxy there")
	case response.StatusCode == http.StatusUnauthorized:
		return action.Errorf(action.Forbidden, "the service refused the credential: it is wrong, expired or revoked; get another with `sandbox-browser token create`")
	}
	return action.Errorf(action.Unavailable, "the service answered %s: %.200s", response.Status, strings.TrimSpace(string(body)))
}

func (c *Client) open(ctx context.Context, method, path string, query url.Values, body io.Reader) (io.ReadCloser, error) {
	conn, err := c.connect(ctx)
	// On a busy machine net/http may give up a connection after a good handshake. Nothing has been sent on it yet.
	for tries := 0; err == nil && conn.Available() == 0 && tries < maxReconnects; tries++ {
		_ = conn.Close()
		conn, err = c.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	return conn.send(ctx, method, path, query, body)
}

func (c *Client) read(ctx context.Context, method, path string, query url.Values, body io.Reader) ([]byte, error) {
	reply, err := c.open(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	data, err := io.ReadAll(io.LimitReader(reply, maxReplyBytes))
	if err != nil {
		return nil, connectionLost(ctx, err)
	}
	return data, nil
}

func callJSON[T any](ctx context.Context, c *Client, method, path string, query url.Values, body io.Reader) (reply T, err error) {
	data, err := c.read(ctx, method, path, query, body)
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	return reply, err
}

// Do runs an action.
func (c *Client) Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Timeout()+browserStartAllowance)
	defer cancel()
	fields, err := request.Encode()
	if err != nil {
		return action.Result{}, err
	}
	query := wire.CallerQuery(caller)
	query["ignored"] = request.Ignored
	data, err := c.read(ctx, http.MethodPost, "/actions/"+request.Spec().Name, query, bytes.NewReader(fields))
	if err != nil {
		return action.Result{}, err
	}
	return request.Spec().DecodeResult(data)
}

// Tool fetches the tool's definition for a caller.
func (c *Client) Tool(ctx context.Context, caller action.Caller) (action.Tool, error) {
	return callJSON[action.Tool](ctx, c, http.MethodGet, "/tool", wire.CallerQuery(caller), nil)
}

// OpenFile fetches a file that a result named.
func (c *Client) OpenFile(ctx context.Context, caller action.Caller, path string) (io.ReadCloser, error) {
	query := wire.CallerQuery(caller)
	query.Set("path", path)
	return c.open(ctx, http.MethodGet, "/files", query, nil)
}

// SaveUpload sends a file, and returns its path on the service's machine.
func (c *Client) SaveUpload(ctx context.Context, caller action.Caller, name string, modified time.Time, content io.Reader) (string, error) {
	query := wire.CallerQuery(caller)
	query.Set("modified", modified.Format(time.RFC3339Nano))
	query.Set("name", name)
	saved, err := callJSON[wire.SavedFile](ctx, c, http.MethodPost, "/files", query, content)
	return saved.Path, err
}

// CreateToken makes a token for caller. With a lifetime of zero it never expires.
func (c *Client) CreateToken(ctx context.Context, caller action.Caller, lifetime time.Duration) (tokens.CreateReply, error) {
	body, err := json.Marshal(tokens.CreateRequest{Session: caller.Session, Agent: caller.Agent, Sandboxed: caller.Sandboxed, Permissions: caller.Permissions, TTLSeconds: int64(lifetime.Seconds())})
	if err != nil {
		return tokens.CreateReply{}, err
	}
	return callJSON[tokens.CreateReply](ctx, c, http.MethodPost, "/tokens", nil, bytes.NewReader(body))
}

// Tokens lists the tokens that are in force.
func (c *Client) Tokens(ctx context.Context) (tokens.ListReply, error) {
	return callJSON[tokens.ListReply](ctx, c, http.MethodGet, "/tokens", nil, nil)
}

// RevokeToken ends a token, given its id or itself.
func (c *Client) RevokeToken(ctx context.Context, idOrToken string) (tokens.RevokeReply, error) {
	return callJSON[tokens.RevokeReply](ctx, c, http.MethodPost, "/tokens/revoke", nil, bytes.NewReader(wire.Object(map[string]string{"id": idOrToken})))
}
