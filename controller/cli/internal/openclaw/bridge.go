// Package openclaw makes the service the browser tool of OpenClaw. It installs the plugin in the folder plugin, and
// makes that plugin's decisions.
package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

// maxOperationBytes is well over the limit of a request, so that a call past that gets the service's own refusal.
const maxOperationBytes = 4 * action.MaxRequestBytes

var operator = action.Caller{Operator: true}

// Bridge serves one operation of the plugin, which starts a process for each. So the plugin holds no credential and no
// connection, and cancels by ending the process. plugin/types.d.ts has the messages.
type Bridge struct {
	Service  *client.Client
	Settings config.Options
}

type operation struct {
	Op       string          `json:"op"`
	Agents   []string        `json:"agents"`
	Turn     turn            `json:"turn"`
	Args     json.RawMessage `json:"args"`
	ID       string          `json:"id"`
	Decision string          `json:"decision"`
	Request  gatewayRequest  `json:"request"`
}

// Serve reads an operation, and writes its reply.
func (b Bridge) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var op operation
	if err := json.NewDecoder(io.LimitReader(in, maxOperationBytes)).Decode(&op); err != nil {
		return action.Errorf(action.InvalidRequest, "the call is malformed, or over %d bytes: %w", maxOperationBytes, err)
	}
	reply, err := b.perform(ctx, op)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(reply)
}

func (b Bridge) perform(ctx context.Context, op operation) (any, error) {
	switch op.Op {
	case "start":
		return b.start(ctx, op.Agents)
	case "definitions":
		return b.definitions(ctx, op.Agents)
	case "stop":
		return struct{}{}, b.stop(ctx)
	case "call":
		return b.call(ctx, op.Turn, op.Args), nil
	case "question":
		return b.question(ctx, op.Turn, op.ID)
	case "answer":
		return b.answer(ctx, op.Turn, op.ID, op.Decision)
	case "end":
		return struct{}{}, b.endSession(ctx, op.Turn.Session)
	case "request":
		return b.forward(ctx, op.Request), nil
	}
	return nil, action.Errorf(action.InvalidRequest, "the plugin asked for %.32q, which this release lacks; run: %s", op.Op, installCommand)
}

// start replaces a service that has another version or environment than the gateway.
func (b Bridge) start(ctx context.Context, agents []string) (map[string]agentDefinitions, error) {
	definitions, err := b.definitions(ctx, agents)
	if !errors.Is(err, action.Conflict) {
		return definitions, err
	}
	if err := b.stop(ctx); err != nil {
		return nil, err
	}
	return b.definitions(ctx, agents)
}

func (b Bridge) stop(ctx context.Context) error {
	dataDir, err := config.DataDir(b.Settings)
	if err == nil {
		_, err = client.Stop(ctx, dataDir)
	}
	return err
}
