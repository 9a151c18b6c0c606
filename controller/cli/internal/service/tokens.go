package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/rundir"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/tokens"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

const maxTokenSeconds = 10 * 365 * 24 * 60 * 60

// clusterOwner is the name under which replicas keep the records of tokens in a cluster, or empty if there are none.
func clusterOwner(settings *config.Settings) string {
	if settings.Agents.Defaults.Sandbox.Browser.Engine != config.EngineKubernetes {
		return ""
	}
	return settings.Service.Owner
}

// startTokenRecords runs the token records' background work until stop is called.
func (s *server) startTokenRecords(ctx context.Context) (stop func()) {
	var (
		replicas *tokens.Replicas
		engines  []engine.Engine
	)
	if owner := clusterOwner(s.initial); owner != "" {
		engines = s.options.Engines(s.initial)
		for _, e := range engines {
			if keeper, ok := e.(engine.RecordKeeper); ok && e.Name() == string(config.EngineKubernetes) {
				replicas = tokens.NewReplicas(keeper, owner)
			}
		}
	}
	s.records = tokens.NewRecords(s.dir.Path(rundir.TokensDir), replicas)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // A token can be revoked during the drain too.
	var running sync.WaitGroup
	running.Go(func() { contain.Loop(ctx, func() { s.records.Run(ctx, s.log) }) })
	return func() {
		cancel()
		running.Wait()
		for _, e := range engines {
			_ = e.Close() // The process is ending.
		}
	}
}

// requireRevocationsLoaded answers a token with "unavailable" until the revocations are known. A 401 would make its holder discard a
// good token.
func (s *server) requireRevocationsLoaded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, credential, _ := strings.Cut(r.Header.Get("Authorization"), " "); tokenid.IsToken(credential) && s.records.Ready(r.Context()) != nil {
			wire.Fail(w, errRevocationsUnknown)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// closeViewersOnRevoke keeps the holder of a revoked token from using its browser through a viewer that is still open.
func (s *server) closeViewersOnRevoke(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := s.records.UntilRevoked(r.Context(), viewer.NameOf(r.URL.Path).Sponsor)
		defer cancel()
		if ctx.Err() != nil && r.Context().Err() == nil {
			w.Header().Set("Cache-Control", "no-store")
			http.Error(w, "This view has ended, because the agent's token was revoked.", http.StatusGone)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// errRevocationsUnknown leaves the cause to the log, since it goes to those who have not been authenticated.
var errRevocationsUnknown = action.Errorf(action.Unavailable, "this replica accepts no token until it has read from the cluster which are revoked; `sandbox-browser token list` and its log say why it has not")

// decodeStrict is strict, because a misspelt field would make a token with more rights than was meant.
func decodeStrict(r *http.Request, into any, fields string) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return action.Errorf(action.InvalidRequest, "the body must be a JSON object of %s: %w", fields, err)
	}
	return nil
}

func (s *server) createToken(r *http.Request) (any, error) {
	var request tokens.CreateRequest
	if err := decodeStrict(r, &request, "session, agent, sandboxed, permissions and ttlSeconds"); err != nil {
		return nil, err
	}
	if request.TTLSeconds < 0 || request.TTLSeconds > maxTokenSeconds {
		return nil, action.Errorf(action.InvalidRequest, "ttlSeconds must be from 0, for no end, up to %d", maxTokenSeconds)
	}
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	caller := action.Caller{Session: cmp.Or(request.Session, action.MainSession), Agent: request.Agent, Sandboxed: request.Sandboxed, Permissions: request.Permissions}
	usual, err := s.controller.Reach(caller)
	if err != nil {
		return nil, err
	}
	caller.OwnSandbox = request.Agent == ""
	reach, err := s.controller.Reach(caller)
	if err != nil {
		return nil, err
	}
	token, info, err := keys.tokens.Create(r.Context(), caller, time.Duration(request.TTLSeconds)*time.Second)
	if err == nil && reach.Sandbox != usual.Sandbox {
		err = s.records.MarkOwnSandbox(r.Context(), caller.Session)
	}
	if err != nil {
		return nil, err
	}
	s.log.Info("made a token", "id", info.ID, "session", caller.Session)
	return tokens.CreateReply{OK: true, Token: token, Info: info, Notes: describeReach(caller, reach)}, nil
}

// useTokenSandbox routes an operator's command for a session to the sandbox of that session's tokens, so that the operator
// can watch it, sign in there and remove it. Other clients, such as an mcp process, keep their own sandbox.
func (s *server) useTokenSandbox(caller action.Caller) action.Caller {
	if caller.Client == "" && caller.Session != "" && caller.Agent == "" {
		caller.OwnSandbox = s.records.HasOwnSandbox(caller.Session)
	}
	return caller
}

func describeReach(caller action.Caller, reach controller.Reach) (notes []string) {
	switch {
	case reach.Sandbox == "":
	case reach.Scope == config.ScopeSession:
		notes = append(notes, fmt.Sprintf("It reaches the sandbox %q and its logins, which no other session shares. Your commands reach it with the same --session.", reach.Sandbox))
	case reach.Scope == config.ScopeAgent:
		notes = append(notes, fmt.Sprintf("It reaches the sandbox %q and its logins, which the other sessions of that agent share.", reach.Sandbox))
	default:
		notes = append(notes, fmt.Sprintf("It reaches the sandbox %q and its logins, which other agents share.", reach.Sandbox))
	}
	switch {
	case reach.Host && reach.Narrowed:
		notes = append(notes, "It reaches the profiles that its permissions name, with their logins.")
	case reach.Host && caller.Sandboxed:
		notes = append(notes, "It reaches every browser profile of the host and of each node too, with their logins, because allowHostControl is set.")
	case reach.Host:
		notes = append(notes, "It reaches every browser profile of the host and of each node, with their logins. With --sandboxed it would have only a sandbox.")
	case reach.Sandbox != "":
		notes = append(notes, "It reaches no browser of the host or of a node.")
	default:
		return []string{"It reaches no browser: it is sandboxed, and agents.defaults.sandbox.browser.enabled is not true."}
	}
	return append(notes, fmt.Sprintf("It reaches the tabs and files of session %q, and tabs that no session owns, such as those opened by hand.", caller.Session))
}

func (s *server) listTokens(r *http.Request) (any, error) {
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	infos, err := keys.tokens.List(r.Context())
	return tokens.ListReply{OK: true, Tokens: infos}, err
}

func (s *server) revokeToken(r *http.Request) (any, error) {
	var request struct {
		ID string `json:"id"`
	}
	if err := decodeStrict(r, &request, "id"); err != nil {
		return nil, err
	}
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	done, err := keys.tokens.Revoke(r.Context(), request.ID)
	if err != nil {
		return nil, err
	}
	s.log.Info("revoked a token", "id", done.ID, "saved", done.Unsaved == nil && done.Unpublished == nil)
	if done.Unpublished != nil {
		return nil, action.Errorf(action.Unavailable, "token %s has ended on this replica, but still works on the others: %w. This replica tries again while it runs; revoke it again until that succeeds", done.ID, done.Unpublished)
	}
	reply := tokens.RevokeReply{OK: true, ID: done.ID}
	if done.Unsaved != nil {
		reply.Warning = fmt.Sprintf("the token has ended, but that will not outlast a restart of the service until it can be stored (%v). The service keeps trying; mend the cause, and revoke it again to be sure", done.Unsaved)
	}
	return reply, nil
}
