//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

// object is a JSON object on its way to another program.
type object = map[string]any

// secret guards the services that the benchmark starts.
const secret = "benchmark-only-0123456789abcdef"

// controlAPI is the base URL of OpenClaw's HTTP API, or ours.
type controlAPI string

// call decodes the reply into result unless that is nil.
func (api controlAPI) call(ctx context.Context, route string, body object, result any) error {
	method, path, _ := strings.Cut(route, " ")
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // It holds only strings, numbers and booleans.
	}
	request, err := http.NewRequestWithContext(ctx, method, string(api)+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", route, response.Status, reply)
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply, result)
}

// mcpServer is a tool's MCP server on standard input and output.
type mcpServer struct{ agent.MCP }

func startMCP(ctx context.Context, h *home, name string, args ...string) (mcpServer, error) {
	transport := &mcp.CommandTransport{Command: h.command(context.Background(), name, args...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(ctx, transport, nil)
	return mcpServer{agent.MCP{Session: session}}, err
}

// answer is what a model would get.
type answer struct {
	text  string
	image []byte
}

func (s mcpServer) call(ctx context.Context, tool string, arguments object) (answer, error) {
	result, err := s.Session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return answer{}, err
	}
	var a answer
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			a.text += content.Text
		case *mcp.ImageContent:
			a.image = content.Data
		}
	}
	if result.IsError {
		return a, fmt.Errorf("%s: %s", tool, a.text)
	}
	return a, nil
}

func (s mcpServer) close() { s.Session.Close() }
