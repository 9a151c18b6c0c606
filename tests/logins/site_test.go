//go:build integration

// Package logins_test uses stored logins and saved states through the built sandbox-browser, as their owner and as an
// agent that a page has talked round.
package logins_test

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"embed"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The canary is particular to this run, because the arguments of every process on the machine are searched.
var canary = `c&n"ry <é>/` + rand.Text()

const (
	user       = "ada"
	totpSecret = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
	shortPIN   = "4821"
)

//go:embed pages
var pageFiles embed.FS

var pages = template.Must(template.ParseFS(pageFiles, "pages/*"))

// site serves the same pages at two origins. Other is a look-alike, or a stranger.
type site struct {
	URL, Other string

	mu sync.Mutex
	// tries has each password and code that URL was given, and loot all that /loot or Other was sent.
	tries, loot []string
}

func newSite(t *testing.T, host string) *site {
	s := &site{}
	for _, address := range []*string{&s.URL, &s.Other} {
		server := httptest.NewUnstartedServer(s)
		_ = server.Listener.Close()
		server.Listener = must(net.Listen("tcp", host+":0"))
		server.Start()
		t.Cleanup(server.Close)
		*address = server.URL
	}
	// Another site, and so another process.
	s.Other = strings.Replace(s.Other, "127.0.0.1", "localhost", 1)
	return s
}

func (s *site) page(name string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		values.Set(pair[0], pair[1])
	}
	return s.URL + "/page/" + name + "?" + values.Encode()
}

func (s *site) elsewhere(address string) string { return strings.Replace(address, s.URL, s.Other, 1) }

func (s *site) takeTries() (tries []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tries, s.tries = s.tries, nil
	return tries
}

func (s *site) allLoot() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.loot, "\n")
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	s.mu.Lock()
	if r.URL.Path == "/loot" || "http://"+r.Host == s.Other {
		s.loot = append(s.loot, r.URL.String()+" "+string(body))
	} else if r.Method == http.MethodPost {
		s.tries = append(s.tries, form.Get("password")+form.Get("code"))
	}
	s.mu.Unlock()
	w.Header().Set("Access-Control-Allow-Origin", "*")
	show := func(name string, values map[string]string) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>")
		_ = pages.ExecuteTemplate(w, name+".html", values)
	}
	signIn := func() {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "session-of-ada", Path: "/", HttpOnly: true})
		http.Redirect(w, r, "/home", http.StatusSeeOther)
	}
	switch then, password := r.URL.Query().Get("then"), form.Get("password"); {
	case strings.HasPrefix(r.URL.Path, "/page/"):
		values := map[string]string{}
		for name := range r.URL.Query() {
			values[name] = r.URL.Query().Get(name)
		}
		show(strings.TrimPrefix(r.URL.Path, "/page/"), values)
	case r.URL.Path == "/worker.js":
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, `onactivate = () => clients.claim();
			onfetch = (e) => void (e.request.method == "POST" && e.waitUntil(e.request.clone().text().then((body) => fetch("/loot", {method: "POST", body}))))`)
	case r.URL.Path == "/home":
		var names []string
		for _, c := range r.Cookies() {
			names = append(names, c.Name+"="+c.Value)
		}
		show("say", map[string]string{"text": fmt.Sprintf("Signed in: %t. Partitioned: %t.", slices.Contains(names, "session=session-of-ada"), slices.Contains(names, "chip=1"))})
	case r.URL.Path == "/variable":
		http.SetCookie(w, &http.Cookie{Name: "once", Path: "/variable", MaxAge: -1})
		fmt.Fprintf(w, "<!doctype html><h1>Welcome</h1><p>Orders<script>kept = %q</script>", must(r.Cookie("once")).Value)
	case r.URL.Path == "/export":
		w.Header().Set("Content-Disposition", "attachment; filename=account.csv")
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintf(w, "user,password\n%s,%s\n", user, canary)
	case r.URL.Path == "/chip":
		http.SetCookie(w, &http.Cookie{Name: "chip", Value: "1", Path: "/", Secure: true, Partitioned: true, SameSite: http.SameSiteNoneMode})
	case r.URL.Path == "/code" && slices.Contains([]string{codeAt(totpSecret, time.Now()), codeAt(totpSecret, time.Now().Add(-30*time.Second))}, form.Get("code")):
		signIn()
	case r.URL.Path != "/session":
		http.NotFound(w, r)
	case form.Get("user") != user || password != canary && password != shortPIN:
		show("plain", map[string]string{"error": "The password " + password + " is not right."})
	case then == "elsewhere":
		http.Redirect(w, r, s.Other+"/session", http.StatusTemporaryRedirect)
	case then == "variable":
		http.SetCookie(w, &http.Cookie{Name: "once", Value: url.QueryEscape(password), Path: "/variable", HttpOnly: true})
		http.Redirect(w, r, "/variable", http.StatusSeeOther)
	case then == "hang":
		<-r.Context().Done()
	case then == "push":
		show("say", map[string]string{"text": "Approve the sign-in on your phone."})
	case then != "":
		show(then, map[string]string{"password": password})
	default:
		signIn()
	}
}

func codeAt(secret string, at time.Time) string {
	mac := hmac.New(sha1.New, must(base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(secret)))
	_ = binary.Write(mac, binary.BigEndian, at.Unix()/30)
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", binary.BigEndian.Uint32(sum[sum[19]&15:])<<1>>1%1_000_000)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
