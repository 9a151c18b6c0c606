//go:build integration && linux

package viewer_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const prefix = "/agents/one"

// proxy stands before the public listener with TLS and a path prefix, and has the faults of a network.
type proxy struct {
	url string
	// refusesSockets has it strip the upgrade, as a proxy that was not set up for one does.
	refusesSockets atomic.Bool
	// stalled is held to let no byte through.
	stalled sync.RWMutex

	mu    sync.Mutex
	conns []net.Conn
}

type stallable struct {
	net.Conn
	stalled *sync.RWMutex
}

func (c stallable) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.stalled.RLock()
	defer c.stalled.RUnlock()
	return n, err
}

func newProxy(t *testing.T, port int) *proxy {
	p := &proxy{}
	server := httptest.NewTLSServer(http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.SetURL(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)}); p.refusesSockets.Load() {
				r.Out.Header.Del("Upgrade")
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.conns = append(p.conns, conn)
			return stallable{conn, &p.stalled}, nil
		}},
	}))
	t.Cleanup(server.Close)
	p.url = server.URL + prefix
	return p
}

func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
}

// forge is a page that ignores who has control. It resolves once the viewer has dealt with its input.
const forge = `new Promise((resolve) => {
	const socket = new WebSocket(location.href.replace("http", "ws") + "screen", ["viewer", "session." + localStorage.getItem("viewer " + location.pathname)]);
	const inputs = [
		{ type: "hello", page: "forged" }, { type: "text", text: "x" }, { type: "paste", text: "x" }, { type: "key", key: "Enter", keyCode: 13 },
		{ type: "mouse", phase: "down", points: [{ x: 20, y: 20 }] }, { type: "touch", phase: "down", points: [{ x: 20, y: 20 }] },
		{ type: "fit", screen: { width: 200, height: 200 } }, { type: "reload" }, { type: "newTab" }, { type: "handBack" },
	];
	socket.onopen = () => inputs.forEach((input, seq) => socket.send(JSON.stringify({ ...input, seq })));
	socket.onmessage = ({ data }) => typeof data === "string" && JSON.parse(data).beat?.ack === inputs.length - 1 && resolve(socket.close());
})`

func TestEveryStateIsTrueBehindAProxy(t *testing.T) {
	a, v := newAgent(t), newVisitor(t)
	s, front := a.site, newProxy(t, a.Port+3)
	a.WriteSettings(fmt.Sprintf(hostSettings, true, fmt.Sprintf("service: {public: {baseUrl: %q}}", front.url)))
	a.load(t)

	t.Log("A watcher's input reaches nothing.")
	watcher := v.open(t, a.view(), desktop, true)
	watcher.seesForm()
	watcher.click("password")
	watcher.key("x", 0)
	watcher.sees("To type, take over first")
	evaluate[any](watcher, forge)
	a.do("press", "A")
	for _, event := range s.await(t, "name=A") {
		if !strings.HasPrefix(event, "size=") || event == "size=200x200" {
			t.Errorf("the site saw %q", event)
		}
	}

	t.Log("A watcher who has taken over is shown the agent's reason, as text.")
	watcher.press("Take over")
	watcher.hasControl()
	a.Fail("a person has control", "snapshot")
	const markup = "<b>Anybody</b> &amp; <script>"
	link := a.handoff("--reason", markup).Link
	watcher.sees(markup)
	if !strings.HasPrefix(link, front.url+"/view/") {
		t.Fatalf("the link is %s", link)
	}

	t.Log("One of two viewers has control, and both are told.")
	p := v.open(t, link, desktop, false)
	p.sees("Someone else has control")
	p.shoot("other")
	evaluate[any](p, forge)
	p.press("Take over")
	p.hasControl()
	watcher.sees("Someone else has taken control")
	watcher.insert("no")
	p.insert("1")
	s.await(t, "name=A1")

	t.Log("The link works again in its own browser, and in no other. Typing that is ahead of the connection arrives.")
	stranger := v.open(t, link, desktop, true)
	stranger.sees("This link has been used")
	stranger.shoot("spent")
	stranger.close()
	p.close()
	watcher.sees("The person in control has left")
	watcher.close()
	front.refusesSockets.Store(true)
	p = v.open(t, link, desktop, false)
	p.until(hasKeyboard)
	p.insert("2")
	p.sees("does not pass WebSockets")
	p.shoot("blocked")
	front.refusesSockets.Store(false)
	s.await(t, "name=A12")

	t.Log("What is typed as the connection drops arrives once.")
	p.hasControl()
	p.insert("3")
	front.drop()
	p.insert("4")
	s.await(t, "name=A1234")

	t.Log("A stalled connection says so.")
	p.hasControl()
	front.stalled.Lock()
	resume := sync.OnceFunc(front.stalled.Unlock)
	defer resume()
	p.sees("Not connected")
	p.sees("The connection has stalled")
	p.shoot("stalled")
	resume()
	p.hasControl()

	t.Log("The handoff and its secrets outlast the service.")
	p.key("Tab", 0)
	p.insert("hunter22")
	s.await(t, "password=hunter22")
	a.Run("service", "stop")
	p.sees("The service cannot be reached")
	p.shoot("unreachable")
	a.Fail("a person has control", "snapshot")
	p.hasControl()
	p.key("Enter", 0)
	s.await(t, "login=A1234:hunter22")
	p.sees("/login")
	p.handBack()
	contains(t, a.do("snapshot"), "Signed in with [hidden]")

	t.Log("A browser that is frozen says so.")
	var status action.StatusReply
	a.JSON(&status, "status")
	must(t, syscall.Kill(*status.PID, syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { _ = syscall.Kill(*status.PID, syscall.SIGCONT) })
	defer thaw()
	p.sees("The browser is not answering")
	p.shoot("frozen")
	thaw()
	p.until(`document.getElementById("trouble").hidden`)

	t.Log("A browser that has gone says so, after a reload too.")
	a.do("stop")
	p.sees("This browser has stopped")
	p.shoot("gone")
	evaluate[any](p, "void (window.old = true, location.reload())")
	p.until(`!window.old && document.body.innerText.includes("This browser has stopped")`)
}
