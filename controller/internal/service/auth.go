package service

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokens"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

const maxTokenSeconds = 10 * 365 * 24 * 60 * 60

// keyring is the operator's secrets under one gateway.auth, and the tokens that follow from them.
type keyring struct {
	auth    config.Auth
	secrets []string
	tokens  *tokens.Authority
}

func (s *server) keyring() (*keyring, error) {
	auth := s.settings().Gateway.Auth
	s.keysMu.Lock()
	defer s.keysMu.Unlock()
	if s.keys != nil && s.keys.auth == auth {
		return s.keys, nil
	}
	secret := string(cmp.Or(auth.Token, auth.Password))
	switch {
	case secret != "":
	case s.exposed:
		return nil, errors.New("the control API is exposed only with a configured secret: set gateway.auth.token or OPENCLAW_GATEWAY_TOKEN")
	case auth.Mode == "password":
		return nil, errors.New(`gateway.auth.mode is "password", but there is none: set gateway.auth.password or OPENCLAW_GATEWAY_PASSWORD`)
	default:
		var err error
		if secret, err = s.home.generatedSecret(); err != nil {
			return nil, err
		}
		s.log.Info("no secret is configured, so the control API takes a generated one", "file", s.home.path(secretFile))
	}
	s.keys = &keyring{auth: auth, secrets: []string{secret, string(auth.Password)}, tokens: tokens.New(secret, s.home.path(tokensDir))}
	return s.keys, nil
}

func (h home) generatedSecret() (string, error) {
	path := h.path(secretFile)
	text, err := os.ReadFile(path)
	if secret := strings.TrimSpace(string(text)); secret != "" {
		return secret, os.Chmod(path, 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the generated secret: %w", err)
	}
	secret := rand.Text() + rand.Text()
	return secret, stored.Write(path, []byte(secret+"\n"))
}

// matches takes the same time whatever the secret's content and length.
func matches(credential, secret string) bool {
	given, wanted := sha256.Sum256([]byte(credential)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && secret != ""
}

func (s *server) authenticate(credential string) (action.Caller, bool) {
	if matches(credential, s.record.Key) {
		return action.Caller{Operator: true}, true
	}
	keys, err := s.keyring()
	if err != nil {
		s.log.Error("refused a request", "error", err)
		return action.Caller{}, false
	}
	for _, secret := range keys.secrets {
		if matches(credential, secret) {
			return action.Caller{Operator: true}, true
		}
	}
	return keys.tokens.Verify(credential)
}

// forOperator makes a route of a function that only the operator may reach.
func forOperator(serve func(*http.Request) (any, error)) func(http.ResponseWriter, *http.Request, action.Caller) {
	return func(w http.ResponseWriter, r *http.Request, caller action.Caller) {
		if !caller.Operator {
			wire.Fail(w, action.Errorf(action.Forbidden, "only the operator may use %s; that takes the service's secret, not a token", r.URL.Path))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, action.MaxRequestBytes)
		reply, err := serve(r)
		wire.Reply(w, reply, err)
	}
}

// readOrder is strict, because a misspelt field would make a token with more rights than was meant.
func readOrder(r *http.Request, into any, fields string) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return action.Errorf(action.InvalidRequest, "the body must be a JSON object of %s: %w", fields, err)
	}
	return nil
}

type tokenOrder struct {
	Session    string `json:"session"`
	Agent      string `json:"agent"`
	Sandboxed  bool   `json:"sandboxed"`
	TTLSeconds int64  `json:"ttlSeconds"`
}

func (s *server) createToken(r *http.Request) (any, error) {
	var order tokenOrder
	if err := readOrder(r, &order, "session, agent, sandboxed and ttlSeconds"); err != nil {
		return nil, err
	}
	if order.TTLSeconds < 0 || order.TTLSeconds > maxTokenSeconds {
		return nil, action.Errorf(action.InvalidRequest, "ttlSeconds must be from 0, for no end, up to %d", maxTokenSeconds)
	}
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	caller := action.Caller{Session: cmp.Or(order.Session, action.MainSession), Agent: order.Agent, Sandboxed: order.Sandboxed}
	token, info, err := keys.tokens.Create(caller, time.Duration(order.TTLSeconds)*time.Second)
	if err != nil {
		return nil, err
	}
	s.log.Info("made a token", "id", info.ID, "session", caller.Session)
	return NewToken{OK: true, Token: token, Info: info, Notes: reachOf(caller, s.settings())}, nil
}

func reachOf(caller action.Caller, settings *config.Settings) []string {
	var notes []string
	sandbox := settings.SandboxFor(strings.ToLower(caller.Agent))
	if !caller.Sandboxed && sandbox.Mode == config.ModeOff {
		notes = append(notes, "It can drive the host's browser, with its logins. A token made with --sandboxed keeps to a sandbox.")
	} else if sandbox.Scope != config.ScopeSession {
		notes = append(notes, fmt.Sprintf(`Other sessions share its sandbox, because agents.defaults.sandbox.scope is %q. With "session", each has its own.`, sandbox.Scope))
	}
	return notes
}

func (s *server) listTokens(*http.Request) (any, error) {
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	infos, err := keys.tokens.List()
	return TokenList{OK: true, Tokens: infos}, err
}

func (s *server) revokeToken(r *http.Request) (any, error) {
	var order struct {
		ID string `json:"id"`
	}
	if err := readOrder(r, &order, "id"); err != nil {
		return nil, err
	}
	keys, err := s.keyring()
	if err != nil {
		return nil, err
	}
	id, err := keys.tokens.Revoke(order.ID)
	if err != nil {
		return nil, err
	}
	s.log.Info("revoked a token", "id", id)
	return RevokedToken{OK: true, ID: id}, nil
}
