package vnc

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"

	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"golang.org/x/time/rate"

	"github.com/sandboxbrowser/sandbox-browser/internal/accept"
)

const (
	// maxClients includes those that have yet to give the password.
	maxClients = 64
	// A password has only eight characters, so guesses are rate-limited: this many
	// at once, and then one a second.
	guessBurst = 10
)

var (
	errWrongPassword  = errors.New("wrong password")
	errTooManyGuesses = errors.New("too many wrong passwords; wait a few seconds")
)

// Server gives the screen, with full control, to whoever has the password.
type Server struct {
	screen   Screen
	password string
	files    http.Handler
	log      *slog.Logger
	clients  *semaphore.Weighted
	screens  *semaphore.Weighted

	mu      sync.Mutex
	guesses *rate.Limiter
}

// NewServer returns a server. VNC uses the first eight bytes of password. noVNC
// holds that program's files, with vnc.html at the top.
func NewServer(screen Screen, password string, noVNC fs.FS, log *slog.Logger) *Server {
	return &Server{
		screen: screen, password: password, files: http.FileServerFS(noVNC), log: log,
		clients: semaphore.NewWeighted(maxClients), screens: semaphore.NewWeighted(maxScreens),
		guesses: rate.NewLimiter(1, guessBurst),
	}
}

// Serve accepts VNC clients until ctx ends, and then returns nil. It closes the
// listener and its connections before it returns.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return accept.Serve(ctx, listener, func(_ context.Context, client net.Conn) func() {
		return func() { s.serveClient(client) }
	})
}

// ServeHTTP serves noVNC's files, and VNC over a WebSocket at any path.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		serveWebSocket(w, r, s.serveClient)
	case r.URL.Path == "/":
		http.Redirect(w, r, "vnc.html", http.StatusFound)
	default:
		s.files.ServeHTTP(w, r)
	}
}

func (s *Server) serveClient(client net.Conn) {
	if !s.clients.TryAcquire(1) {
		return
	}
	defer s.clients.Release(1)
	admitted := false
	defer func() {
		if admitted {
			s.screens.Release(1)
		}
	}()
	_ = client.SetDeadline(time.Now().Add(handshakeTimeout))
	err := handshakeAsServer(client, func(challenge, response []byte) error {
		if err := s.verify(challenge, response); err != nil {
			return err
		}
		if admitted = s.screens.TryAcquire(1); !admitted {
			return errTooManyScreens
		}
		return nil
	})
	if err != nil {
		return
	}
	if err := s.screen.bridge(client); err != nil {
		s.log.Error("cannot show the screen", "error", err)
	}
}

func (s *Server) verify(challenge, response []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.guesses.Tokens() < 1 {
		return errTooManyGuesses
	}
	if !answersChallenge(s.password, challenge, response) {
		s.guesses.Allow()
		return errWrongPassword
	}
	return nil
}
