package flow

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
)

// StartDevServer listens on one loopback address alone. Its page shows the Host and cookies that came, and what a
// WebSocket then says.
func StartDevServer(t testing.TB, host string) (port int) {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hot" {
			http.SetCookie(w, &http.Cookie{Name: "seen", Value: "before"})
			fmt.Fprintf(w, `<!doctype html><p>Host %s, cookies %s</p><script>
				new WebSocket("/hot").onmessage = (e) => document.body.append(e.data + " secure=" + isSecureContext)</script>`, r.Host, r.Header.Get("Cookie"))
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			defer func() { _ = socket.CloseNow() }()
			_ = socket.Write(r.Context(), websocket.MessageText, []byte("reloaded"))
			_, _, _ = socket.Read(r.Context())
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().(*net.TCPAddr).Port
}
