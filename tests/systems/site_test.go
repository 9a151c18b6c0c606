//go:build systems

package systems_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

const (
	allowLoopback = `browser: {ssrfPolicy: {allowedHostnames: ["127.0.0.1"]}}`
	password      = "pä55 \\word"
	report        = "one\r\ntwo\n\x1a\x00three"
)

// site notes what its forms are sent.
type site struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

func newSite(t *testing.T) *site {
	s, routes := &site{}, http.NewServeMux()
	page := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html><title>Shop</title>", body)
	}
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		name := "visitor"
		if cookie, err := r.Cookie("user"); err == nil {
			name = cookie.Value
		}
		page(w, `<h1>Hello `+name+`</h1><a href="/report">Report</a>
			<form method="post" action="/order" enctype="multipart/form-data">
			<input name="item" aria-label="Item"><input name="file" type="file" aria-label="Attachment"><button>Order</button></form>`)
	})
	routes.HandleFunc("POST /order", func(w http.ResponseWriter, r *http.Request) {
		order := r.FormValue("item")
		if file, header, err := r.FormFile("file"); err == nil {
			order += header.Filename + "=" + string(must(io.ReadAll(file)))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen = append(s.seen, order)
		page(w, "<h1>Thank you</h1>")
	})
	routes.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="aux.txt"`) // A device, on Windows.
		fmt.Fprint(w, report)
	})
	routes.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("user") == "" || r.PostFormValue("password") != password {
			page(w, `<form method="post"><input name="user" autocomplete="username" aria-label="User">
				<input name="password" type="password" aria-label="Password"><button>Sign in</button></form>`)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.PostFormValue("user"), MaxAge: 3600})
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
	s.Server = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

func (s *site) got(order string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.seen, order)
}

// order fills in and sends the form, and checks what arrives.
func (s *site) order(u *user, item string) {
	u.t.Helper()
	u.run("navigate", s.URL)
	u.run("type", u.ref("Item"), item)
	u.run("click", u.ref("Order"))
	eventually(u.t, "the site has the order "+item, func() bool { return s.got(item) })
}
