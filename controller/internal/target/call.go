package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
)

// Handler takes a call the rest of its way.
type Handler func(ctx context.Context, call *Call) (action.Reply, error)

// Call is one request on its way through the controller's stages and a target.
type Call struct {
	// Caller has a Session and an Agent, and Sandboxed reflects sandbox.mode.
	Caller   action.Caller
	Request  action.Request
	Settings *config.Settings
	// Files is the only place that the call may read files from, or leave them in.
	Files *files.Folder
	// Route has its Target set. The target fills in the rest as soon as it knows it, so that errors name it too.
	Route action.Route
	// FromGateway is set on a node, for a call that came down its link. Caller.Client then begins with GatewayClient.
	FromGateway bool
	// Batch is the call that this one is a step of, or nil.
	Batch *Call

	// stages is what each step of this call passes, and serve ends the way of a step.
	stages, serve Handler
	started       atomic.Bool

	mu    sync.Mutex
	notes []string
}

// GatewayClient keeps a gateway's clients from sharing a current tab with a node's own.
const GatewayClient = "gateway/"

// OwnClient is the caller's Client as the controller that it called knows it.
func (c *Call) OwnClient() string {
	if c.FromGateway {
		return strings.TrimPrefix(c.Caller.Client, GatewayClient)
	}
	return c.Caller.Client
}

// SendStepsThrough has each step of the call, if it is a batch, pass stages, whose last must be [Serve].
func SendStepsThrough(stages Handler, call *Call) { call.stages = stages }

// Serve runs a step as its batch asked, and any other call with handler.
func Serve(ctx context.Context, call *Call, handler Handler) (action.Reply, error) {
	if call.serve != nil {
		handler = call.serve
	}
	return handler(ctx, call)
}

// RunStep takes one step of a batch through the stages, and then to serve.
func RunStep(ctx context.Context, batch *Call, request action.Request, serve Handler) (action.Reply, error) {
	request.ForModel = batch.Request.ForModel
	step := &Call{
		Caller: batch.Caller, Request: request, Settings: batch.Settings, Files: batch.Files, Route: batch.Route,
		Batch: batch, stages: batch.stages, serve: serve,
	}
	if step.stages == nil {
		return serve(ctx, step)
	}
	return step.stages(ctx, step)
}

// MarkStarted is called just before the call first asks for something that could change a page or a browser.
func MarkStarted(call *Call) {
	for ; call != nil; call = call.Batch {
		call.started.Store(true)
	}
}

// Outcome is what the call's failure would have now. Whatever repeats a call, or says that it may be, asks this.
func (c *Call) Outcome() action.Outcome {
	if c.started.Load() && c.Request.Traits().Changes {
		return action.MayHaveRun
	}
	return action.NotRun
}

// OutcomeText is the sentence on its outcome for the error of a call that was cut short.
func OutcomeText(call *Call) string {
	if call.Outcome() == action.NotRun {
		return "Nothing was done"
	}
	return "The action may have run, and was not repeated: look at the page before you repeat it"
}

// ErrCutOff is the cause of a call's context that we ended, or that lost its link: its caller still wants the result.
var ErrCutOff = fmt.Errorf("the call was cut off: %w", context.Canceled)

// Canceled reports whether a call's caller has withdrawn it. What the call began, such as a download, must then stop.
func Canceled(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) && !errors.Is(context.Cause(ctx), ErrCutOff)
}

const maxNotes = 20

// Note adds a remark to the result or the error. It must hold no page text.
func (c *Call) Note(format string, args ...any) {
	if c.Batch != nil {
		c.Batch.Note(format, args...)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if note := fmt.Sprintf(format, args...); len(c.notes) < maxNotes && !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// Notes returns the remarks so far.
func (c *Call) Notes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.notes)
}
