package node

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

// A node's viewer is reached through the gateway. HTTP/2 has no upgrade to a WebSocket, so each request of the page has
// a tunnel: one stream of the link, which carries HTTP/1.1.

var errNoTunnel = errors.New("the node is offline, or has too many viewers")

// view takes only the ticket from the node's link, so that a node cannot send a person anywhere else.
func (g *Gateway) view(ctx context.Context, link *link, call *target.Call) (action.Reply, error) {
	if g.options.PublicURL == "" {
		return nil, browser.ErrNoPublicURL()
	}
	reply, err := link.call(ctx, call)
	rebase := func(address string) string {
		if address == "" {
			return ""
		}
		_, secret, _ := strings.Cut(address, "#")
		name := viewer.Name{Node: link.name, Profile: call.Route.Profile, Sponsor: tokenid.FromClient(call.Caller.Client)}
		return admin.Ticket{Secret: plainWord(secret)}.Link(g.options.PublicURL + name.Path())
	}
	switch reply := reply.(type) {
	case *action.ViewReply:
		reply.Link = rebase(reply.Link)
	case *action.HandoffReply:
		reply.Link = rebase(reply.Link)
	}
	return reply, err
}

// Viewer returns what serves the page's calls for a link to a node's browser.
func (g *Gateway) Viewer(name viewer.Name) (http.Handler, error) {
	if !g.roster.has(name.Node) {
		return nil, viewer.ErrGone
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		client := admin.NewClient(func(context.Context) (net.Conn, error) {
			if link := g.online(name.Node); link != nil {
				return link.openTunnel(ctx, name.Profile)
			}
			return nil, errNoTunnel
		}, "")
		client.Viewer().ServeHTTP(w, r)
	}), nil
}

// openTunnel returns a connection that lasts until ctx ends.
func (l *link) openTunnel(ctx context.Context, profile string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	context.AfterFunc(ctx, func() {
		l.tunnels.Add(-1)
		_ = theirs.Close()
	})
	if l.tunnels.Add(1) > maxTunnels {
		return nil, errNoTunnel
	}
	answer, err := l.request(ctx, http.MethodPost, viewPath+url.PathEscape(profile), theirs)
	if err != nil {
		return nil, err
	}
	go func() {
		defer contain.Panic()
		defer answer.Close()
		defer theirs.Close()
		_, _ = io.Copy(theirs, answer)
	}()
	return ours, nil
}

// serveTunnel reaches the viewer of a profile that the node offers, and nothing else of its keeper.
func (s server) serveTunnel(w http.ResponseWriter, r *http.Request) {
	profile := r.PathValue("profile")
	ours, theirs := net.Pipe()
	defer theirs.Close()
	inner := &http.Server{
		ReadHeaderTimeout: dialTimeout, MaxHeaderBytes: maxSmallJSON, BaseContext: func(net.Listener) context.Context { return r.Context() },
		Handler: http.StripPrefix(strings.TrimSuffix(admin.ViewerPath, "/"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			settings, err := s.machine.Settings()
			if err == nil && !allows(settings, profile) {
				err = viewer.ErrGone
			}
			var next http.Handler
			if err == nil {
				next, err = s.machine.Viewer(profile)
			}
			if err != nil {
				viewer.Refuse(w, err)
				return
			}
			next.ServeHTTP(w, r)
		})),
	}
	_ = inner.Serve(&onceListener{Conn: ours}) // It returns at once, and the connection is still served.
	go func() {
		defer contain.Panic()
		defer theirs.Close()
		_, _ = io.Copy(theirs, r.Body)
	}()
	stream := http.NewResponseController(w)
	for buffer := make([]byte, 64<<10); stream.Flush() == nil; {
		n, err := theirs.Read(buffer)
		if _, lost := w.Write(buffer[:n]); err != nil || lost != nil {
			return
		}
	}
}

// onceListener yields one connection, and leaves it open.
type onceListener struct {
	net.Conn
	once sync.Once
}

func (l *onceListener) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.once.Do(func() { conn, err = l.Conn, nil })
	return conn, err
}

func (l *onceListener) Close() error { return nil }

func (l *onceListener) Addr() net.Addr { return l.LocalAddr() }
