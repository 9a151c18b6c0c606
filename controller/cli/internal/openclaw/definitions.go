package openclaw

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

type agentDefinitions struct {
	Plain     action.Tool `json:"plain"`
	Sandboxed action.Tool `json:"sandboxed"`
}

// definitions gives each agent's tool, for its sessions that are sandboxed and those that are not.
func (b Bridge) definitions(ctx context.Context, agents []string) (map[string]agentDefinitions, error) {
	byAgent := map[string]agentDefinitions{}
	if len(agents) == 0 {
		agents = []string{action.MainSession}
	}
	for _, agent := range agents {
		plain, err := b.Service.Tool(ctx, action.Caller{Agent: agent})
		if err != nil {
			return nil, err
		}
		sandboxed, err := b.Service.Tool(ctx, action.Caller{Agent: agent, Sandboxed: true})
		if err != nil {
			return nil, err
		}
		byAgent[agent] = agentDefinitions{forOpenClaw(plain), forOpenClaw(sandboxed)}
	}
	return byAgent, nil
}

// forOpenClaw adds the fields that instructions written for the bundled tool name, and our schema leaves out. Under a strict
// API, a model can give no others.
func forOpenClaw(tool action.Tool) action.Tool {
	var schema action.Schema
	if json.Unmarshal(tool.InputSchema, &schema) != nil {
		return tool
	}
	for name, field := range map[string]*action.Schema{
		"refs":    {Type: "string", Description: "No effect"},
		"compact": {Type: "boolean"},
	} {
		if schema.Properties[name] == nil {
			schema.Properties[name] = field
		}
	}
	if paths := schema.Properties["paths"]; paths != nil && slices.Contains(schema.Properties["action"].Enum, "upload") {
		paths.Description = "The chat's attachments, as their message names them, or files in the uploads folder"
	}
	tool.InputSchema, _ = json.Marshal(schema) // It was JSON a moment ago.
	return tool
}
