// Package controller gives an agent a browser: in a sandbox, on this machine, or on a node.
//
// A gateway calls [New] once, gives its model [action.Definition], and passes each tool call through
// [action.DecodeToolCall] to [Controller.Do]. It links only the engines that it passes to New.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/host"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/node"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/revocation"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/sandbox"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Options configure a [Controller]. Every field may be left out.
type Options struct {
	// Settings default to [config.Default]. Those from [config.Load] follow their files as these change.
	Settings *config.Settings
	// Engines run sandboxes, and the "engine" setting chooses among them. The controller closes them.
	Engines []engine.Engine
	// Log defaults to [slog.Default].
	Log *slog.Logger

	// PublicURL is where people and nodes reach [Controller.PublicHandler]. It defaults to service.public.baseUrl.
	PublicURL string
	// CertificatePin is the hex SHA-256 of the certificate at PublicURL, for nodes to trust in place of an authority.
	CertificatePin string
	// ProtectedPorts are the embedder's own listeners, which no page may reach whatever the policy allows.
	ProtectedPorts []int

	// Approve puts a held write to a person, beside the other ways to answer. It runs in a goroutine of its own, and its
	// context ends when the question does. The empty answer leaves the question to those other ways.
	Approve func(context.Context, action.Approval) action.Answer

	// Stages are the embedder's own, outermost first. They see each call that is permitted, and each step of a batch.
	Stages []Stage
	// Metrics gets the controller's, until it is closed.
	Metrics prometheus.Registerer
}

// Controller runs actions. It is safe for concurrent use.
type Controller struct {
	options    Options
	audit      *audit.Log
	host       *host.Host
	sandboxes  *sandbox.Target
	nodes      *node.Gateway
	revocation *revocation.Updater
	vault      *vault.Vault
	questions  *approvals.Queue

	targets map[action.Target]target.Target

	settings target.Settings
	// reconfiguring is held while settings are read and published, and never while a browser is waited for.
	reconfiguring sync.Mutex
	// allowancesRead is the state of their file when it was last read.
	allowancesRead atomic.Pointer[fs.FileInfo]
	ports          netpolicy.Ports

	admission admission
	handle    Handler
	metrics   *metrics

	// life ends with Close.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	close      func() error
}

// New makes a controller. It starts no browser, and adopts those that an earlier one with these settings left running.
func New(options Options) (*Controller, error) {
	options.Log = slog.New(callerHandler{cmp.Or(options.Log, slog.Default()).Handler()})
	c := &Controller{options: options, audit: audit.New(options.Log)}
	if err := c.publish(cmp.Or(options.Settings, config.Default())); err != nil {
		return nil, err
	}
	settings := c.settings.Load()
	publicURL := strings.TrimRight(cmp.Or(options.PublicURL, settings.Service.Public.BaseURL), "/")
	crlSource, err := crlset.ReadSource(os.Getenv)
	if err != nil {
		return nil, err
	}
	c.questions = approvals.New(approvals.Options{PublicURL: publicURL, Ask: options.Approve, Decided: c.audit.Approval})
	c.nodes, err = node.NewGateway(node.GatewayOptions{
		DataDir: settings.DataDir(), PublicURL: publicURL, CertificatePin: options.CertificatePin, Approvals: c.questions, Log: options.Log,
	})
	if err != nil {
		return nil, err
	}
	c.revocation, c.metrics = revocation.New(crlSource, settings.DataDir(), options.Log), newMetrics()
	c.vault = vault.New(settings.DataDir())
	c.life, c.end = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.release)

	env := target.Env{
		Log: options.Log, Settings: &c.settings, Ports: &c.ports, Revocation: c.revocation, Approvals: c.questions,
		PublicURL: func() string { return publicURL }, Refused: c.refused, Started: c.started,
	}
	env.Ports.Add(options.ProtectedPorts...)
	c.host, c.sandboxes = host.New(env), sandbox.New(env, options.Engines)
	c.targets = map[action.Target]target.Target{action.Host: c.host, action.Sandbox: c.sandboxes, action.Node: c.nodes}
	c.metrics.MustRegister(prometheus.CollectorFunc(c.collectGauges))
	c.handle = c.pipeline()
	c.loadAllowances()
	c.apply()
	c.background.Go(func() { contain.Loop(c.life, c.watchSettings) })
	c.background.Go(func() { contain.Loop(c.life, c.removeAbandoned) })
	if options.Metrics != nil {
		if err := options.Metrics.Register(c.metrics); err != nil {
			c.options.Metrics = nil // What has the names there is not ours to remove.
			return nil, errors.Join(fmt.Errorf("registering the metrics: %w; for a second controller, use prometheus.WrapRegistererWith", err), c.Close())
		}
	}
	return c, nil
}

func (c *Controller) refused(route action.Route, owner string, refusal netpolicy.Refusal) {
	if refusal.Blocked() {
		c.audit.Refusal(route, owner, refusal)
		c.metrics.refusals.WithLabelValues(string(route.Target), string(refusal.Reason)).Inc()
	}
}

func (c *Controller) started(where action.Target, took time.Duration) {
	if where == action.Sandbox {
		c.metrics.starts.Observe(took.Seconds())
	}
}

// PublicHandler serves viewer links under /view/, approvals under /approve/ and node links under /node/. It never serves
// actions, and checks its own credentials, so it can face the public. Off loopback, serve it over TLS.
func (c *Controller) PublicHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(viewer.Prefix, viewer.Front(c.findViewer))
	mux.Handle(approvals.Prefix, c.questions)
	mux.Handle(node.PathPrefix, c.nodes)
	return mux
}

// Shutdown refuses new calls, waits for those under way, stops the managed browsers and sandboxes that this controller
// has used, and closes it. If ctx ends first, the calls are cancelled; the browsers are stopped all the same, each
// within its own time limit, so that their logins are saved.
func (c *Controller) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.end)()
	c.admission.drain()
	ctx = context.WithoutCancel(ctx)
	return errors.Join(c.host.StopAll(ctx), c.sandboxes.StopAll(ctx), c.Close())
}

// Close cancels the calls under way and lets go of every browser. Sandboxes and managed browsers keep running, for
// the next controller to adopt.
func (c *Controller) Close() error { return c.close() }

func (c *Controller) release() error {
	c.end()
	c.admission.drain()
	c.background.Wait()
	if c.options.Metrics != nil {
		c.options.Metrics.Unregister(c.metrics)
	}
	err := errors.Join(c.nodes.Close(), c.sandboxes.Close(), c.host.Close())
	for _, engine := range c.options.Engines {
		err = errors.Join(err, engine.Close())
	}
	c.revocation.Close()
	c.audit.Close()
	return err
}
