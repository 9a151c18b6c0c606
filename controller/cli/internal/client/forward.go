package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// Forward sends any request of the HTTP API, and returns the body or the failure as the API gave it.
func (c *Client) Forward(ctx context.Context, method, path string, query url.Values, body []byte) ([]byte, *wire.Failure) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, new(wire.FailureOf(err))
	}
	defer conn.Close()
	request, err := conn.request(ctx, method, "/"+path, query, bytes.NewReader(body))
	if err != nil {
		return nil, new(wire.FailureOf(err))
	}
	request.Header.Set("Authorization", "Bearer "+conn.credential)
	response, err := conn.RoundTrip(request)
	if err != nil {
		return nil, new(wire.FailureOf(connectionLost(ctx, err)))
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, new(wire.FailureOf(connectionLost(ctx, err)))
	}
	if response.StatusCode == http.StatusOK {
		return reply, nil
	}
	var failure wire.Failure
	if json.Unmarshal(reply, &failure) != nil || failure.Reason == "" {
		response.Body = io.NopCloser(bytes.NewReader(reply))
		failure = wire.FailureOf(errorFromResponse(response))
	}
	return nil, &failure
}
