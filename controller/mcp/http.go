package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

const sessionHeader = "Mcp-Session-Id"

// ServeRequest answers one request of the streamable HTTP transport, for a caller that has been authenticated. The
// query's target, node and profile are the defaults of its calls.
//
// Nothing is kept between calls, so a client outlives a restart and may reach any replica. A session's id only tells
// apart the calls of clients that share a caller, so that each has its own current tab and cancels its own calls.
func (s *Server) ServeRequest(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	if r.Method == http.MethodDelete {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if err != nil {
		http.Error(w, fmt.Sprintf("a message must arrive whole, and be at most %d bytes", maxMessageBytes), http.StatusRequestEntityTooLarge)
		return
	}
	var message struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			RequestID json.RawMessage `json:"requestId"`
			// From version 2026-07-28 the protocol has no session, and only this tells one program from another.
			Meta struct {
				Client        struct{ Name string } `json:"io.modelcontextprotocol/clientInfo"`
				ProgressToken json.RawMessage       `json:"progressToken"`
			} `json:"_meta"`
		} `json:"params"`
	}
	_ = json.Unmarshal(body, &message) // The SDK reports what is wrong with a message.

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	session := r.Header.Get(sessionHeader)
	caller = wire.NameClient(caller, clientName(cmp.Or(session, message.Params.Meta.Client.Name)))
	identity := caller
	identity.Permissions = nil // Each request has a pointer of its own.
	switch message.Method {
	case "initialize":
		w.Header().Set(sessionHeader, rand.Text())
	case "tools/call":
		defer s.calls.add(callKey{identity, session, string(message.ID)}, cancel)()
	case "notifications/cancelled":
		if session != "" { // A client with no session cancels by hanging up.
			s.calls.cancel(callKey{identity, session, string(message.Params.RequestID)})
		}
	}
	query := r.URL.Query()
	r = r.WithContext(bind(ctx, Binding{Caller: caller, Default: action.Route{
		Target: action.Target(query.Get("target")), Node: query.Get("node"), Profile: query.Get("profile"),
	}}))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if message.Params.Meta.ProgressToken != nil {
		s.streaming.ServeHTTP(w, r)
	} else {
		s.plain.ServeHTTP(w, r)
	}
}

type callKey struct {
	caller      action.Caller
	session, id string
}

// runningCalls lets a cancellation, which arrives in another HTTP request, find its call.
type runningCalls struct {
	cancels sync.Map // callKey to context.CancelFunc
}

func (o *runningCalls) add(key callKey, cancel context.CancelFunc) (remove func()) {
	o.cancels.Store(key, cancel)
	return func() { o.cancels.Delete(key) }
}

func (o *runningCalls) cancel(key callKey) {
	if cancel, ok := o.cancels.Load(key); ok {
		cancel.(context.CancelFunc)()
	}
}
