// Package service is the daemon: a controller with its listeners, credentials and log.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/rundir"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/tokens"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/httpapi"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/controller/mcp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

const (
	// cancelTimeout is how long the calls that outlast the drain get to report that they were cancelled. The two together
	// are within the 30 seconds that Kubernetes allows.
	cancelTimeout = 3 * time.Second
	maxLogBytes   = 5 << 20
)

// Options describe a service.
type Options struct {
	Settings config.Options
	Engines  func(*config.Settings) []engine.Engine
	// Listen is the control API's address. Empty means loopback, at the port of the settings.
	Listen       string
	AllowedHosts []string
	// Log gets the JSON lines too, besides the file.
	Log io.Writer
	// StartReport is set if a command started this process. That command holds the start lock, and waits to read the outcome
	// here.
	StartReport io.Writer
}

type server struct {
	options Options
	dir     rundir.Dir
	log     *slog.Logger
	initial *config.Settings
	record  rundir.Record
	// exposed is set if other machines may reach the control API.
	exposed bool
	stop    context.CancelFunc

	controller *controller.Controller
	metrics    *prometheus.Registry
	// toldOutdated is the last key that was said to need a restart.
	toldOutdated atomic.Value

	hashedSettings   atomic.Pointer[rundir.HashedSettings]
	reportedWarnings atomic.Pointer[[]string]
	keysMu           sync.Mutex
	keys             *keyring
	records          *tokens.Records
}

// Serve runs the service until ctx ends or it is asked to stop, and then drains it.
func Serve(ctx context.Context, options Options) (err error) {
	report := sync.OnceFunc(func() {
		var outcome rundir.StartReport
		if err != nil {
			outcome.Error = err.Error()
		}
		_ = json.NewEncoder(cmp.Or(options.StartReport, io.Discard)).Encode(outcome)
	})
	defer report()
	settings, err := config.Load(options.Settings)
	if err != nil {
		return err
	}
	s := &server{options: options, dir: rundir.Dir(settings.DataDir()), initial: settings}
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()

	started, release, err := s.acquireLocks(ctx)
	if err != nil {
		return err
	}
	defer release()
	file := stored.NewLog(s.dir.Path(rundir.LogFile), maxLogBytes)
	defer file.Close()
	s.log = slog.New(slog.NewMultiHandler(slog.NewJSONHandler(file, nil), slog.NewJSONHandler(cmp.Or(options.Log, io.Discard), nil)))
	contain.LogTo(s.log)
	err = s.run(ctx, func() {
		started()
		report()
	})
	if err != nil {
		s.log.Error("the service failed", "error", err)
	} else {
		s.log.Info("stopped")
	}
	return err
}

// acquireLocks makes this the only service of its directory. Clients wait until started is called.
func (s *server) acquireLocks(ctx context.Context) (started, release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, rundir.StartTimeout)
	defer cancel()
	started = func() {}
	if s.options.StartReport == nil {
		if started, err = s.dir.Lock(ctx, rundir.StartLock); err != nil {
			return nil, nil, err
		}
		if running, _ := s.dir.ServiceRunning(); running {
			started()
			return nil, nil, fmt.Errorf("a service already runs from %s; end it with `sandbox-browser service stop`", s.dir)
		}
	}
	unlock, err := s.dir.Lock(ctx, rundir.RunLock)
	if err != nil {
		started()
		return nil, nil, err
	}
	return started, func() {
		_ = os.Remove(s.dir.Path(rundir.RecordFile)) // A stale record only fails the next handshake.
		unlock()
		started()
	}, nil
}

func (s *server) run(ctx context.Context, ready func()) error {
	defer s.startTokenRecords(ctx)()
	control, err := s.listenForControl()
	if err != nil {
		return err
	}
	defer control.Close()
	controlTLS, err := s.controlTLSConfig(control.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	s.record.TLS = controlTLS != nil
	public, err := net.Listen("tcp", s.initial.PublicAddress())
	if err != nil {
		return fmt.Errorf("%w; choose another address for viewers and nodes with service.public.listen, or another gateway.port", err)
	}
	defer public.Close()
	endpoint, err := newPublicEndpoint(s.dir, s.initial.Service.Public, public.Addr().(*net.TCPAddr), s.log)
	if err != nil {
		return err
	}
	if err := s.openController(endpoint, control.Addr(), public.Addr()); err != nil {
		return err
	}
	defer s.controller.Close()
	if err := stored.WriteJSON(s.dir.Path(rundir.RecordFile), s.record); err != nil {
		return err
	}

	calls, cutOff := context.WithCancelCause(context.WithoutCancel(ctx))
	cancelCalls := func() { cutOff(target.ErrCutOff) }
	defer cancelCalls()
	controlServer, publicServer := controlLimits.Server(calls, s.routes(ctx), s.log), publicLimits.Server(calls, s.closeViewersOnRevoke(s.controller.PublicHandler()), s.log)
	defer controlServer.Close()
	defer publicServer.Close() // Not before the drain, because calls on nodes need their links.
	failed := make(chan error, 2)
	go func() { failed <- controlServer.Serve(withTLS(controlLimits.Listener(control), controlTLS)) }()
	go func() { failed <- publicServer.Serve(withTLS(publicLimits.Listener(public), endpoint.tls)) }()
	s.log.Info("serving", "version", version.String(), "pid", s.record.PID, "control", control.Addr().String(), "controlTLS", s.record.TLS, "public", endpoint.baseURL)
	ready()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.log.Info("draining")
	defer time.AfterFunc(rundir.DrainTimeout, cancelCalls).Stop()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), rundir.DrainTimeout+cancelTimeout)
	defer cancel()
	if err := controlServer.Shutdown(drain); err != nil {
		s.log.Warn("cut off the calls that outlasted the drain")
	}
	return nil
}

func withTLS(listener net.Listener, settings *tls.Config) net.Listener {
	if settings == nil {
		return listener
	}
	return tls.NewListener(listener, settings)
}

func (s *server) listenForControl() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(s.options.Listen, "127.0.0.1:"+strconv.Itoa(s.initial.ControlPort())))
	if err != nil {
		return nil, fmt.Errorf("--listen must be HOST:PORT, such as 0.0.0.0:18791: %w", err)
	}
	s.exposed = !address.IP.IsLoopback() || len(s.options.AllowedHosts) > 0
	if _, err := s.keyring(); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w. If another program has the port, such as OpenClaw's own control API or a service with another state directory, end it, or set another gateway.port in %s", err, s.initial.OwnFile())
	}
	local := *listener.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	s.record = rundir.Record{Version: rundir.RecordVersion, PID: os.Getpid(), Address: local.String(), Key: rand.Text()}
	return listener, nil
}

func (s *server) openController(endpoint publicEndpoint, control, public net.Addr) (err error) {
	s.metrics = prometheus.NewRegistry()
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.controller, err = controller.New(controller.Options{
		Settings: s.initial, Engines: s.options.Engines(s.initial), Log: s.log,
		PublicURL: endpoint.baseURL, CertificatePin: endpoint.pin,
		ProtectedPorts: []int{control.(*net.TCPAddr).Port, public.(*net.TCPAddr).Port},
		Metrics:        s.metrics,
	})
	return err
}

// settings returns the current settings or, while the files are broken, the last that were not.
func (s *server) settings() *config.Settings {
	if s.controller == nil {
		return s.initial
	}
	current, _ := s.controller.Settings() // Each action reports what is wrong with them.
	if key := s.changeNeedingRestart(current); s.toldOutdated.Swap(key) != key && key != "" {
		s.log.Warn("a changed setting takes effect only when the service is restarted", "key", key)
	}
	return current
}

// tokenAwareController is the controller that the HTTP API and MCP call. It cancels a call when its token is revoked.
type tokenAwareController struct {
	*controller.Controller
	server *server
}

func (b tokenAwareController) Do(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	ctx, cancel := b.server.records.UntilRevoked(ctx, tokenid.FromClient(caller.Client))
	defer cancel()
	return b.Controller.Do(ctx, b.server.useTokenSandbox(caller), request)
}

// routes takes a context that ends when the service begins to drain.
func (s *server) routes(serving context.Context) http.Handler {
	browser := tokenAwareController{s.controller, s}
	api := httpapi.New(browser, httpapi.Options{Authenticate: s.authenticate, AllowedHosts: s.options.AllowedHosts})
	tool := sync.OnceValue(func() *mcp.Server { return mcp.New(browser) })
	api.Handle("/mcp", func(w http.ResponseWriter, r *http.Request, caller action.Caller) { tool().ServeRequest(w, r, caller) })
	// Any credential will do, so that a scraper need not hold the operator's.
	scrape := promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{})
	api.Handle("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ action.Caller) { scrape.ServeHTTP(w, r) })
	api.Handle("POST /tokens", operatorOnly(s.createToken))
	api.Handle("GET /tokens", operatorOnly(s.listTokens))
	api.Handle("POST /tokens/revoke", operatorOnly(s.revokeToken))
	handleStateFiles(api, s.controller)
	handleHeldAllowances(serving, api, s.controller)
	api.Handle("POST /service/stop", operatorOnly(func(*http.Request) (any, error) {
		s.stop()
		return map[string]bool{"ok": true}, nil
	}))

	mux := http.NewServeMux()
	mux.Handle("/", s.requireRevocationsLoaded(api))
	mux.HandleFunc("GET "+rundir.HelloPath, s.serveHello)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.reportReadiness)
	return mux
}

func (s *server) reportReadiness(w http.ResponseWriter, r *http.Request) {
	if _, err := s.controller.Settings(); err != nil {
		http.Error(w, "the settings are faulty; run `sandbox-browser config check`", http.StatusServiceUnavailable)
		return
	}
	if s.records.Ready(r.Context()) != nil {
		http.Error(w, errRevocationsUnknown.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
