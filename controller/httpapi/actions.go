package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// unsupportedRoutes maps the routes of OpenClaw's API that we lack to advice on what to use instead.
var unsupportedRoutes = map[string]string{
	"/screencast":                    "POST /view gives a live view of a sandbox",
	"/system-profiles":               importAdvice,
	"POST /profiles/import":          importAdvice,
	"/system-profile-import/status":  importAdvice,
	"/system-profile-import/dismiss": importAdvice,
}

const importAdvice = "sign in by hand, or attach to your own browser with profile=user"

func (h *Handler) handleActions() {
	for _, spec := range action.Specs() {
		if spec.HTTP == "" {
			continue
		}
		pattern := spec.HTTP
		if strings.HasSuffix(pattern, "/") {
			pattern += "{$}"
		}
		h.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller action.Caller) {
			result, err := h.run(w, r, caller, pathFields(spec.HTTP), func(data []byte) (action.Request, error) {
				return action.Decode(spec.Name, data)
			})
			wire.Reply(w, result, err)
		})
	}
	h.Handle("POST /act", h.act)
	h.Handle("POST /actions/{action}", h.callByName)
	for pattern, advice := range unsupportedRoutes {
		h.Handle(pattern, func(w http.ResponseWriter, r *http.Request, _ action.Caller) {
			wire.Fail(w, action.Errorf(action.Unsupported, "%s is not offered; %s", r.URL.Path, advice))
		})
	}
}

var pathField = regexp.MustCompile(`\{(\w+)\}`)

func pathFields(route string) []string {
	var names []string
	for _, match := range pathField.FindAllStringSubmatch(route, -1) {
		names = append(names, match[1])
	}
	return names
}

func (h *Handler) act(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	result, err := h.run(w, r, caller, nil, action.DecodeAct)
	if err == nil {
		wire.Reply(w, result, nil)
		return
	}
	failure := wire.FailureOf(err)
	failure.Code = actCode(failure.Reason)
	wire.WriteJSON(w, failure.Reason.HTTPStatus(), failure)
}

func actCode(reason action.Code) string {
	switch reason {
	case action.KindRequired, action.InvalidRequest, action.SelectorUnsupported, action.EvaluateDisabled, action.TargetIDMismatch:
		return "ACT_" + strings.ToUpper(string(reason))
	}
	if reason.HTTPStatus() == http.StatusInternalServerError {
		return "ACT_OPERATION_FAILED"
	}
	return ""
}

// callByName serves any action at one route, for clients that already have a typed request.
func (h *Handler) callByName(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	query := r.URL.Query()
	ignored := query["ignored"] // What the client dropped when it decoded its own input.
	query.Del("ignored")
	r.URL.RawQuery = query.Encode()
	result, err := h.run(w, r, caller, nil, func(data []byte) (action.Request, error) {
		request, err := action.Decode(r.PathValue("action"), data)
		request.Ignored = append(request.Ignored, ignored...)
		return request, err
	})
	wire.Reply(w, result, err)
}

// toolReply is a result or an error, formatted for a model.
type toolReply struct {
	OK        bool   `json:"ok"`
	Text      string `json:"text" help:"The result or the error, with page content marked as untrusted"`
	ImagePath string `json:"imagePath,omitempty" help:"A picture to show too; GET /files returns it"`
}

func (h *Handler) callTool(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	caller.Operator = false // A model wrote the arguments, whoever holds the credential.
	result, err := h.run(w, r, caller, nil, action.DecodeToolCall)
	if err != nil {
		wire.Reply(w, toolReply{Text: action.AsError(err).Text()}, nil)
		return
	}
	wire.Reply(w, toolReply{OK: result.OK(), Text: result.Text(), ImagePath: result.Image()}, nil)
}

func (h *Handler) run(w http.ResponseWriter, r *http.Request, caller action.Caller, inPath []string, decode func([]byte) (action.Request, error)) (action.Result, error) {
	data, err := mergeFields(w, r, inPath)
	if err != nil {
		return action.Result{}, err
	}
	request, err := decode(data)
	if err != nil {
		return action.Result{}, err
	}
	return h.controller.Do(r.Context(), caller, request)
}

// mergeFields merges the body, the query and the path into one JSON object. Later sources override earlier ones.
func mergeFields(w http.ResponseWriter, r *http.Request, inPath []string) ([]byte, error) {
	errTooLarge := action.Errorf(action.TooLarge, "the body is over %d bytes; send less at once, and files to POST /files", action.MaxRequestBytes)
	if r.ContentLength > action.MaxRequestBytes {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, action.MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, action.Errorf(action.InvalidRequest, "the body did not arrive whole: %w", err)
	}
	fields := map[string]json.RawMessage{}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); len(body) > 0 {
		if body[0] != '{' {
			return nil, action.Errorf(action.InvalidRequest, "the body must be a JSON object")
		}
		if err := json.Unmarshal(body, &fields); err != nil {
			return nil, action.Errorf(action.InvalidRequest, "the body is not valid JSON: %w", err)
		}
	}
	if fields["session"] != nil {
		return nil, action.Errorf(action.InvalidRequest, "session belongs in the query, not in the body")
	}
	for name, values := range r.URL.Query() {
		if len(values) > 1 {
			fields[name], _ = json.Marshal(values)
		} else if values[0] != "" {
			fields[name], _ = json.Marshal(values[0])
		}
	}
	for _, name := range inPath {
		fields[name], _ = json.Marshal(r.PathValue(name))
	}
	return wire.Object(fields), nil
}
