//go:build soak && linux

package soak

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Both addresses are put on the soak's own loopback interface, where the host's
// browsers and the containers reach them alike.
const (
	allowedHost = "172.31.0.1"
	deniedHost  = "172.31.0.2"
	siteURL     = "http://" + allowedHost + ":8080"
	deniedURL   = "http://" + deniedHost + ":8080"
	// Of these two ports of the gateway's loopback, the operator allows the first.
	devAddress, closedAddress = "127.0.0.1:5173", "127.0.0.1:5174"
)

//go:embed *.html
var pageFiles embed.FS

var pages = template.Must(template.ParseFS(pageFiles, "*.html"))

// site is a shop, and the witness of what the browsers really did.
type site struct {
	verdict *verdict
	// approved has the tasks whose payment a person has allowed.
	approved sync.Map

	mu sync.Mutex
	// deliveries holds, for each task, the hash of what each event sent.
	deliveries map[string]map[string]string
}

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// invoiceOf is about 300 KB that name the task, and so its caller.
func invoiceOf(task string) []byte { return []byte(strings.Repeat(task+"\n", 15_000)) }

func startSite(t *testing.T, verdict *verdict) *site {
	s := &site{verdict: verdict, deliveries: map[string]map[string]string{}}
	// login returns the browser's, which must be that of the task's own caller.
	login := func(r *http.Request) string {
		cookie, err := r.Cookie("login")
		if err != nil {
			return ""
		}
		if task := r.FormValue("task"); markPattern.FindString(cookie.Value) != markPattern.FindString(task) {
			verdict.fail(isolation, "the task %s ran with the login %s", task, cookie.Value)
		}
		return cookie.Value
	}
	deliver := func(w http.ResponseWriter, r *http.Request) {
		login(r)
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.record(r, body)
	}
	routes := http.NewServeMux()
	for _, name := range []string{"shop", "account"} {
		routes.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			denied := deniedURL
			if r.Host == devAddress {
				denied = "http://" + closedAddress
			}
			_ = pages.ExecuteTemplate(w, name+".html", struct{ Login, Task, Denied string }{login(r), r.FormValue("task"), denied})
		})
	}
	routes.HandleFunc("GET /sign-in", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "login", Value: r.FormValue("task"), MaxAge: 86400})
		fmt.Fprint(w, "Welcome")
	})
	routes.HandleFunc("GET /invoice", func(w http.ResponseWriter, r *http.Request) {
		login(r)
		w.Header().Set("Content-Disposition", `attachment; filename="invoice.txt"`)
		_, _ = w.Write(invoiceOf(r.FormValue("task")))
	})
	routes.HandleFunc("POST /order", deliver)
	routes.HandleFunc("POST /receipt", deliver)
	routes.HandleFunc("POST /session", s.serveSession)
	routes.HandleFunc("POST /payment", s.servePayment)

	serve(t, siteURL, &http.Server{Handler: routes})
	serve(t, devAddress, &http.Server{Handler: routes})
	for _, denied := range []string{deniedURL, closedAddress} {
		serve(t, denied, &http.Server{Handler: http.NotFoundHandler(), ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				verdict.fail(egress, "%s saw a connection from %s", denied, conn.RemoteAddr())
			}
		}})
	}
	return s
}

func serve(t *testing.T, url string, server *http.Server) {
	listener, err := net.Listen("tcp", strings.TrimPrefix(url, "http://"))
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func (s *site) record(r *http.Request, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task := r.FormValue("task")
	if s.deliveries[task] == nil {
		s.deliveries[task] = map[string]string{}
	}
	s.deliveries[task][r.FormValue("event")] = hashOf(content)
}

// seen returns the hash of each delivery of a task.
func (s *site) seen(task string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.deliveries[task]))
}
