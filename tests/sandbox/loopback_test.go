//go:build integration && linux

package sandbox_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

// startDevServer listens on one loopback address alone. Its page shows the Host and cookies that came, and what a
// WebSocket then says.
func startDevServer(t *testing.T, host string) (port int) {
	listener, err := net.Listen("tcp", host+":0")
	must(t, err)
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

func TestAnAllowedPortIsTheControllersLoopback(t *testing.T) {
	o := newOperator(t)
	o.configure("", "")
	port, port6 := startDevServer(t, "127.0.0.1"), startDevServer(t, "[::1]")
	visit := func(host string, port int) string {
		t.Helper()
		o.patiently("navigate", fmt.Sprintf("http://%s:%d/", host, port))
		o.patiently("wait", "--text", "reloaded secure=true")
		page := o.patiently("text")
		flow.Contains(t, page, fmt.Sprintf("Host %s:%d", host, port))
		return page
	}

	refusal := o.Fail("blocked", "open", fmt.Sprint("http://localhost:", port))
	command := regexp.MustCompile(`sandbox-browser (allow .*)`).FindStringSubmatch(refusal)
	if command == nil {
		t.Fatalf("the refusal gives no command:\n%s", refusal)
	}
	flow.Contains(t, o.Run(strings.Fields(command[1])...), "every caller")
	for _, host := range []string{"localhost", "127.0.0.1", "app.localhost"} {
		visit(host, port)
	}
	o.patiently("evaluate", "--fn", fmt.Sprintf("fetch('http://localhost:%d/').catch(() => {})", o.site.Port))

	o.Run("service", "stop")
	flow.Contains(t, visit("localhost", port), "seen=before")
	flow.Contains(t, o.Run("cookies"), "seen")
	o.Run("allow", fmt.Sprint("localhost:", port6))
	visit("localhost", port6)
	visit("[::1]", port6)
	o.Fail("connection refused", "navigate", fmt.Sprint("http://127.0.0.1:", port6))

	o.Run("allow", "--remove", fmt.Sprint("localhost:", port))
	o.Fail("sandbox-browser allow", "navigate", fmt.Sprint("http://localhost:", port))

	// This setting is for the host's browser, and must not give a sandbox every local service.
	o.configure(`browser: {ssrfPolicy: {allowedHostnames: ["localhost"]}},`, "")
	o.Fail(fmt.Sprint("sandbox-browser allow localhost:", o.site.Port), "navigate", fmt.Sprint("http://localhost:", o.site.Port))
	if n := o.site.Connections(); n != 0 {
		t.Errorf("a port that was never allowed saw %d connections", n)
	}
}
