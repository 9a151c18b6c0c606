package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/coder/websocket"
)

// Routes of the gate, which holds a browser's writes until a controller has judged them.
const (
	// RouteGate is a WebSocket, on which the gate sends each [HeldWrite] and takes a [Verdict].
	RouteGate = "GET /v1/gate"
	// RouteGateSocket asks about a WebSocket, for an egress proxy in another process.
	RouteGateSocket = "POST /v1/gate/socket"
)

// MethodWebSocket is the Method of a [HeldWrite] that opens one.
const MethodWebSocket = "WEBSOCKET"

// maxHeldWriteBytes is above all that package cdp keeps of an event.
const maxHeldWriteBytes = 8 << 20

// ErrGateOpen means that the gate holds nothing, and so needs no judge.
var ErrGateOpen = errors.New("the gate is open")

// HeldWrite is a request that is not GET, HEAD or OPTIONS. Of a WebSocket, only its host and port are known.
type HeldWrite struct {
	ID     uint64 `json:"id"`
	Method string `json:"method"`
	URL    string `json:"url"`
	// Type, FrameID and NetworkID are as in Fetch.requestPaused.
	Type        string `json:"type,omitempty"`
	FrameID     string `json:"frameId,omitempty"`
	NetworkID   string `json:"networkId,omitempty"`
	Origin      string `json:"origin,omitempty"`
	ContentType string `json:"contentType,omitempty"`
	Body        []byte `json:"body,omitempty"`
	// Partial means that Body lacks a file, or the end of a long text.
	Partial bool `json:"partial,omitempty"`
}

// Verdict answers a [HeldWrite], or opens the gate.
type Verdict struct {
	ID    uint64 `json:"id,omitempty"`
	Allow bool   `json:"allow,omitempty"`
	Open  bool   `json:"open,omitempty"`
}

// SocketVerdict says whether a WebSocket may open.
type SocketVerdict struct {
	Allow bool `json:"allow"`
	// UntilHandBack means that it is a person's, and must be cut when the agent has control again.
	UntilHandBack bool `json:"untilHandBack,omitempty"`
}

// JudgeWrites makes the caller the gate's judge, in place of any other. With shut it shuts a gate that is open, and
// without it fails with [ErrGateOpen].
func (c *Client) JudgeWrites(ctx context.Context, shut bool) (*websocket.Conn, error) {
	socket, response, err := websocket.Dial(ctx, "ws://"+placeholderHost+"/v1/gate?shut="+strconv.FormatBool(shut), &websocket.DialOptions{ //nolint:bodyclose // The library does.
		HTTPClient: &http.Client{Transport: c.transport}, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token()}},
	})
	switch {
	case err == nil:
		socket.SetReadLimit(maxHeldWriteBytes)
	case response != nil && response.StatusCode == http.StatusNoContent:
		err = ErrGateOpen
	}
	return socket, err
}

// AskGate asks whether a WebSocket to a host and port may open.
func (c *Client) AskGate(ctx context.Context, hostPort string) (SocketVerdict, error) {
	return call[SocketVerdict](ctx, c, RouteGateSocket, nil, hostPort)
}
