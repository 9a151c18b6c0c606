package agent

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Object is a JSON object on its way to a tool.
type Object = map[string]any

// MCP sends calls to a tool's MCP server.
type MCP struct{ Session *mcp.ClientSession }

// Send implements a part of Tool.
func (m MCP) Send(ctx context.Context, call Call) (string, error) {
	result, err := m.Session.CallTool(ctx, &mcp.CallToolParams{Name: call.Name, Arguments: call.Args})
	if err != nil {
		return "", err
	}
	var reply string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			reply += text.Text
		}
	}
	if result.IsError {
		return reply, fmt.Errorf("%s: %s", call.Name, reply)
	}
	return reply, nil
}
