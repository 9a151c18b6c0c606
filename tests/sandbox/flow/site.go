package flow

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
)

//go:embed pages
var pages embed.FS

// Password signs in to the Site.
const Password = "ab1ü"

// Site is a small web site with a login, on every address of the test's network namespace.
//
//	/pages/NAME.html  the embedded pages
//	/account          a link to a protected file once signed in, and before that the login form
//	/sign-in          signs in without the form
//	/file?size=N      the protected file, which is Content(N)
type Site struct {
	// URL is the site as a sandbox reaches it.
	URL  string
	Host string
	Port int

	connections atomic.Int64
	typed       atomic.Value
	uploaded    atomic.Value
}

// NewSite starts a site that sandboxes reach at host.
func NewSite(t testing.TB, host string) *Site {
	t.Helper()
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Site{Host: host, Port: listener.Addr().(*net.TCPAddr).Port}
	s.URL = "http://" + net.JoinHostPort(host, strconv.Itoa(s.Port))
	s.typed.Store("")
	s.uploaded.Store("")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s.routes(), ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}}}
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// Connections counts those that the site has accepted.
func (s *Site) Connections() int64 { return s.connections.Load() }

// Typed is what the login form's field last held.
func (s *Site) Typed() string { return s.typed.Load().(string) }

// Uploaded is the SHA-256 of the last file that upload.html sent.
func (s *Site) Uploaded() string { return s.uploaded.Load().(string) }

func (s *Site) routes() http.Handler {
	signedIn := func(r *http.Request) bool {
		_, lasting := r.Cookie("lasting")
		_, session := r.Cookie("session")
		return lasting == nil && session == nil
	}
	signIn := func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "lasting", Value: "yes", MaxAge: 3600, HttpOnly: true})
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "yes", HttpOnly: true})
		http.Redirect(w, r, "/account?welcome", http.StatusSeeOther)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /pages/", http.FileServerFS(pages))
	mux.HandleFunc("GET /sign-in", signIn)
	mux.HandleFunc("GET /account", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		page := "pages/login.html"
		if signedIn(r) {
			page = "pages/account.html"
		}
		http.ServeFileFS(w, r, pages, page)
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") != Password {
			http.Error(w, "wrong password", http.StatusForbidden)
			return
		}
		signIn(w, r)
	})
	mux.HandleFunc("GET /typed", func(_ http.ResponseWriter, r *http.Request) { s.typed.Store(r.FormValue("text")) })
	mux.HandleFunc("POST /upload", func(_ http.ResponseWriter, r *http.Request) { s.uploaded.Store(Hash(r.Body)) })
	mux.HandleFunc("GET /file", func(w http.ResponseWriter, r *http.Request) {
		size, err := strconv.ParseInt(r.FormValue("size"), 10, 64)
		if err != nil || !signedIn(r) {
			http.Error(w, "sign in, and give a size", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Disposition", `attachment; filename="statement.bin"`)
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.Copy(w, Content(size)) // The browser may give up.
	})
	return mux
}

// Content is the same bytes for the same size, and does not compress.
func Content(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// Hash is the SHA-256 of content in hex, or the text of the error that cut it short.
func Hash(content io.Reader) string {
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return err.Error()
	}
	return hex.EncodeToString(hash.Sum(nil))
}
