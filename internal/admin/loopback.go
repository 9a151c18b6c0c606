package admin

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

// RouteLoopback is the WebSocket of package loopback.
const RouteLoopback = "GET /v1/loopback"

// OpenLoopback opens the link by which the sandbox reaches the controller's loopback. ctx bounds only the opening.
func (c *Client) OpenLoopback(ctx context.Context) (*websocket.Conn, error) {
	socket, _, err := websocket.Dial(ctx, "ws://"+placeholderHost+"/v1/loopback", &websocket.DialOptions{ //nolint:bodyclose // The library does.
		HTTPClient: &http.Client{Transport: c.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token()}},
	})
	return socket, err
}
