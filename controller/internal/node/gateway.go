package node

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/guesses"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// GatewayOptions configure a [Gateway].
type GatewayOptions struct {
	// DataDir holds the roster, and which node serves each caller.
	DataDir string
	// PublicURL is where nodes reach the handler, without [PathPrefix].
	PublicURL string
	// CertificatePin is the hex SHA-256 of the certificate there, if no authority vouches for it.
	CertificatePin string
	// Approvals is given the questions of nodes.
	Approvals *approvals.Queue
	Log       *slog.Logger
}

// Gateway is the node target: it accepts links, and sends calls down them.
type Gateway struct {
	options  GatewayOptions
	roster   *roster
	routes   *routes
	failures guesses.Limiter
	watchers sync.WaitGroup

	mu sync.Mutex
	// links holds each node's latest link, which may have ended.
	links  map[string]*link
	closed bool
}

// NewGateway reads the roster.
func NewGateway(options GatewayOptions) (*Gateway, error) {
	roster, err := loadRoster(filepath.Join(options.DataDir, "nodes.json"))
	if err != nil {
		return nil, err
	}
	routes, err := loadRoutes(filepath.Join(options.DataDir, "node-routes.json"))
	if err != nil {
		return nil, err
	}
	return &Gateway{options: options, roster: roster, routes: routes, links: map[string]*link{}}, nil
}

// Do answers the actions that manage nodes, and sends any other to the node that call.Route names.
func (g *Gateway) Do(ctx context.Context, call *target.Call) (action.Reply, error) {
	switch params := call.Request.Params.(type) {
	case action.ListNodes:
		return &action.NodesReply{Nodes: g.List()}, nil
	case action.InviteNode:
		return g.invite(params, call)
	case action.RevokeNode:
		return g.revoke(params.Name)
	}
	link := g.online(call.Route.Node)
	if link == nil {
		return nil, action.Errorf(action.Unavailable, "node %s is offline, so nothing was done; its tabs stay there. Check that `sandbox-browser node` runs on it, and try again", call.Route.Node).Passing()
	}
	g.routes.remember(call)
	switch call.Request.Params.(type) {
	case action.View, action.Handoff:
		return g.view(ctx, link, call)
	}
	if limits.Of(call.Caller).Asks() {
		link.following.Do(func() { go link.followQuestions(g.options.Approvals) })
	}
	return link.call(ctx, call)
}

// List describes every node that has joined.
func (g *Gateway) List() []action.NodeInfo {
	nodes := []action.NodeInfo{}
	for _, name := range g.roster.names() {
		if link := g.latest(name); link != nil {
			nodes = append(nodes, link.info())
		} else {
			nodes = append(nodes, action.NodeInfo{Name: name, State: offline, Profiles: []string{}})
		}
	}
	return nodes
}

func (g *Gateway) latest(name string) *link {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.links[name]
}

func (g *Gateway) online(name string) *link {
	if link := g.latest(name); link != nil && link.alive() {
		return link
	}
	return nil
}

func (g *Gateway) invite(params action.InviteNode, call *target.Call) (action.Reply, error) {
	base := strings.TrimRight(cmp.Or(params.URL, g.options.PublicURL), "/")
	if base == "" {
		return nil, action.Errorf(action.InvalidRequest, "this gateway has no public URL; give url, the address at which the node reaches it")
	}
	if err := checkGatewayURL(base); err != nil {
		return nil, action.Errorf(action.InvalidRequest, "%w", err)
	}
	secret, expiresAt, err := g.roster.invite(params.Name)
	if err != nil {
		return nil, err
	}
	if parsed, _ := url.Parse(base); netpolicy.IsLoopback(parsed.Hostname()) {
		call.Note("%s is on loopback, so only this machine or a tunnel to it can join. For others, set service.public.listen and give --url.", base)
	}
	code := joinCode{url: base, pin: g.options.CertificatePin, secret: secret}.String()
	return &action.InviteReply{Code: code, Command: "sandbox-browser node --join " + code, ExpiresAt: expiresAt}, nil
}

func (g *Gateway) revoke(name string) (action.Reply, error) {
	if err := g.roster.revoke(name); err != nil {
		return nil, err
	}
	g.mu.Lock()
	link := g.links[name]
	delete(g.links, name)
	g.mu.Unlock()
	if link != nil {
		link.close()
	}
	return &action.RemovedReply{Removed: []string{name}}, nil
}

// addLink makes a link its node's current one. It checks the credential again, which may have been revoked meanwhile.
func (g *Gateway) addLink(link *link, credential string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || !g.roster.admits(link.name, credential) {
		return false
	}
	previous := g.links[link.name]
	g.links[link.name] = link
	g.watchers.Go(func() {
		defer contain.Panic()
		if previous != nil {
			previous.close()
		}
		g.options.Log.Info("node is online", "node", link.name)
		link.watch()
		g.options.Log.Info("a node's link ended", "node", link.name)
	})
	return true
}

// Close drops every link.
func (g *Gateway) Close() error {
	g.mu.Lock()
	g.closed = true
	for _, link := range g.links {
		link.close()
	}
	g.mu.Unlock()
	g.watchers.Wait()
	return nil
}
