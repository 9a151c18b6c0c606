// Package mcp offers the browser tool over the Model Context Protocol, on a pair of streams or on HTTP.
package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

const (
	// maxMessageBytes is well over the limit of a request, so that a call past that gets a tool error, not a hang-up.
	maxMessageBytes = 4 * action.MaxRequestBytes
	// maxImageBytes is passed only by a picture from a node of an earlier release.
	maxImageBytes = action.ModelPictureBytes
)

// Controller is the part of a *controller.Controller that the tool uses.
type Controller interface {
	Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error)
	Tool(ctx context.Context, caller action.Caller) (action.Tool, error)
	OpenFile(ctx context.Context, caller action.Caller, path string) (io.ReadCloser, error)
}

// Binding is the identity and the defaults of a client's calls, which its model cannot change.
type Binding struct {
	// Caller makes every call. It is never the operator, whatever is set here.
	Caller action.Caller
	// Default is where a call runs that names no target, node or profile of its own.
	Default action.Route
	// Elicit lets the person at the client answer for held writes, if the client can ask them. Set it only if that person
	// owns the logins. It needs a controller that grants the operator's rights.
	Elicit bool
}

// Server serves the one tool, browser.
type Server struct {
	controller Controller
	sdk        *sdk.Server
	// streaming answers the calls that want progress, and plain all else.
	plain, streaming http.Handler
	calls            runningCalls
	elicited         elicitations
}

// New returns a server whose tool drives controller.
func New(controller Controller) *Server {
	s := &Server{controller: controller}
	s.sdk = sdk.NewServer(&sdk.Implementation{Name: "sandbox-browser", Version: version.String()}, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	s.sdk.AddTool(sdkTool(action.Definition()), s.call)
	s.sdk.AddReceivingMiddleware(s.listForCaller)
	handler := func(plain bool) http.Handler {
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: plain, MaxRequestBodyBytes: maxMessageBytes,
			// ServeRequest's caller has already checked the request, and may allow a reverse proxy's Host.
			DisableLocalhostProtection: true,
		})
	}
	s.plain, s.streaming = handler(true), handler(false)
	return s
}

// listForCaller gives each caller its own definition. If that cannot be had the whole one stays, since a client would
// only drop the server, whereas a call tells the model what is wrong.
func (s *Server) listForCaller(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		if list, isList := result.(*sdk.ListToolsResult); isList && err == nil {
			from := ctx.Value(callSourceKey{}).(callSource)
			if tool, err := s.controller.Tool(from.ctx, from.Caller); err == nil {
				list.Tools = []*sdk.Tool{sdkTool(tool)}
			}
		}
		return result, err
	}
}

func sdkTool(tool action.Tool) *sdk.Tool {
	return &sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
}

// ServeStreams speaks with one client, as on standard input and output, until in ends or ctx does. Unless the binding
// names the client, it is a new one, with a current tab of its own.
func (s *Server) ServeStreams(ctx context.Context, in io.Reader, out io.Writer, binding Binding) error {
	binding.Caller.Client = cmp.Or(binding.Caller.Client, clientName(rand.Text()))
	return s.sdk.Run(bind(ctx, binding), &sdk.IOTransport{Reader: io.NopCloser(in), Writer: nopWriteCloser{out}, MaxLineLength: maxMessageBytes})
}

// clientName names the client of an MCP session. It is a digest, because the other side may send any text as its id.
func clientName(session string) string {
	sum := sha256.Sum256([]byte(session))
	return fmt.Sprintf("mcp-%x", sum[:8])
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// callSource reaches the tool as a context value, because the SDK passes on a context's values but not its cancellation.
type callSource struct {
	Binding
	ctx context.Context
}

type callSourceKey struct{}

func bind(ctx context.Context, binding Binding) context.Context {
	binding.Caller.Operator = false
	return context.WithValue(ctx, callSourceKey{}, callSource{binding, ctx})
}

func (s *Server) call(ctx context.Context, call *sdk.CallToolRequest) (answer *sdk.CallToolResult, _ error) {
	defer contain.Panic(func(err error) { answer = toolError(err) }) // The SDK calls this in a goroutine of its own.
	from := ctx.Value(callSourceKey{}).(callSource)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(from.ctx, func() { cancel(context.Cause(from.ctx)) })()

	request, err := action.DecodeToolCall(call.Params.Arguments)
	if call.Params.RequestState != "" {
		request, err = s.takeAnswers(ctx, call)
	}
	if err != nil {
		return toolError(err), nil
	}
	defer reportProgress(ctx, call)()
	result, err := s.controller.Do(ctx, from.Caller, from.applyDefaults(request))
	if err != nil {
		return toolError(err), nil
	}
	if asking := s.elicitation(ctx, from, call, result); asking != nil {
		return asking, nil
	}
	reply := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result.Text()}}, IsError: !result.OK()}
	if path := result.Image(); path != "" {
		image, err := s.readImage(ctx, from.Caller, path)
		if err != nil {
			reply.Content, reply.IsError = append(reply.Content, toolError(err).Content...), true
		} else {
			reply.Content = append(reply.Content, &sdk.ImageContent{Data: image, MIMEType: http.DetectContentType(image)})
		}
	}
	return reply, nil
}

// applyDefaults applies all of the default route or none: its profile or node means nothing on another target.
func (b Binding) applyDefaults(request action.Request) action.Request {
	sameTarget := request.Target == "" || request.Target == b.Default.Target
	sameNode := request.Node == "" || request.Node == b.Default.Node
	if sameTarget && sameNode && request.Spec().Target == "" {
		request.Target, request.Node, request.Profile = b.Default.Target, b.Default.Node, cmp.Or(request.Profile, b.Default.Profile)
	}
	return request
}

func toolError(err error) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: action.AsError(err).Text()}}, IsError: true}
}

func (s *Server) readImage(ctx context.Context, caller action.Caller, path string) ([]byte, error) {
	file, err := s.controller.OpenFile(ctx, caller, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	image, err := io.ReadAll(io.LimitReader(file, maxImageBytes+1))
	if len(image) > maxImageBytes {
		return nil, action.Errorf(action.TooLarge, "the picture is over %d bytes, too large to show; ask for type=jpeg or for one element", maxImageBytes)
	}
	return image, err
}
