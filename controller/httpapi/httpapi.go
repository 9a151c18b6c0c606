// Package httpapi serves the browser's actions over HTTP, at the routes that package action declares.
package httpapi

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/guesses"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// Controller is the part of a *controller.Controller that the API uses.
type Controller interface {
	Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error)
	Tool(ctx context.Context, caller action.Caller) (action.Tool, error)
	OpenFile(ctx context.Context, caller action.Caller, path string) (io.ReadCloser, error)
	SaveUpload(ctx context.Context, caller action.Caller, name string, content io.Reader) (path string, err error)
}

// Options say who may use the API.
type Options struct {
	// Authenticate returns the caller that a credential stands for. It must compare secrets in constant time.
	// Nil refuses everyone. Another machine gets 10 wrong guesses a minute.
	Authenticate func(credential string) (caller action.Caller, ok bool)
	// AllowedHosts are the names that a request's Host may have, besides loopback and the address that it came to.
	AllowedHosts []string
}

// Handler is the control API.
type Handler struct {
	controller Controller
	options    Options
	mux        *http.ServeMux
	failures   guesses.Limiter
}

// New returns the control API of controller.
func New(controller Controller, options Options) *Handler {
	h := &Handler{controller: controller, options: options, mux: http.NewServeMux()}
	h.handleActions()
	h.Handle("GET /tool", func(w http.ResponseWriter, r *http.Request, caller action.Caller) {
		caller.Operator = false // As in its calls.
		tool, err := controller.Tool(r.Context(), caller)
		wire.Reply(w, tool, err)
	})
	h.Handle("POST /tool", h.callTool)
	h.Handle("GET /files", h.sendFile)
	h.Handle("POST /files", h.receiveFile)
	description := sync.OnceValue(buildOpenAPI)
	h.Handle("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request, _ action.Caller) {
		wire.Reply(w, description(), nil)
	})
	h.Handle("/", func(w http.ResponseWriter, r *http.Request, _ action.Caller) {
		wire.Fail(w, action.Errorf(action.NotFound, "there is no route %.20s %.100q; GET /openapi.json lists them", r.Method, r.URL.Path))
	})
	return h
}

// Handle adds a route behind the API's checks. The pattern is that of [http.ServeMux].
func (h *Handler) Handle(pattern string, serve func(http.ResponseWriter, *http.Request, action.Caller)) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, r.Context().Value(callerKey{}).(action.Caller))
	})
}

type callerKey struct{}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if caller, query, ok := h.authorize(w, r); ok {
		r = r.Clone(context.WithValue(r.Context(), callerKey{}, caller))
		r.URL.RawQuery = query.Encode()
		if r.URL.Path != "/" { // OpenClaw takes a route with a final slash too.
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		}
		h.mux.ServeHTTP(w, r)
	}
}
