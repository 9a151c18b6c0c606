package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/account"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// proxyPortOffset leads from a profile's debugging port to its proxy's, so that both are stable.
const proxyPortOffset = 100

// egress is the proxy of one managed profile. It listens only while there is a browser to serve.
type egress struct {
	proxy   *netpolicy.Proxy
	ports   *netpolicy.Ports
	serving sync.WaitGroup

	listener atomic.Pointer[net.TCPListener]
	// probing is set while verify runs, and probed once its request has come.
	probing, probed atomic.Bool
}

func newEgress(env target.Env, profile string) *egress {
	e := &egress{ports: env.Ports}
	e.proxy = netpolicy.NewProxy(netpolicy.Options{Protected: env.Ports, OnRefusal: func(r netpolicy.Refusal) {
		if e.probing.Load() && int(r.Port) == e.port() {
			e.probed.Store(true)
		} else {
			env.Refused(action.Route{Target: action.Host, Profile: profile}, "", r)
		}
	}})
	return e
}

// port is 0 while the proxy is not listening.
func (e *egress) port() int {
	if listener := e.listener.Load(); listener != nil {
		return listener.Addr().(*net.TCPAddr).Port
	}
	return 0
}

// listen moves the proxy to a port, or to any free one for 0. It serves only this account.
func (e *egress) listen(port int, open func(port int) (net.Listener, error)) error {
	if port != 0 && port == e.port() {
		return nil
	}
	e.pause()
	listener, err := open(port)
	if err != nil {
		return err
	}
	own, err := account.Only(listener, "")
	if err != nil {
		return err
	}
	e.serving.Go(func() {
		defer contain.Panic()
		_ = e.proxy.Serve(own) // it fails only when pause closes the listener
	})
	e.listener.Store(listener.(*net.TCPListener))
	return nil
}

// listenForLaunch takes the usual port for a new launch, or any other if that is in use.
func (e *egress) listenForLaunch(debugPort int) error {
	unshared := func(port int) (net.Listener, error) { return net.Listen("tcp", loopback(port)) }
	usual := debugPort + proxyPortOffset
	if (e.port() == usual || !e.ports.Contains(usual)) && e.listen(usual, unshared) == nil {
		return nil
	}
	return e.listen(0, unshared)
}

// reserve returns what the browser's keeper holds, so that no other account can pose as the proxy between services.
func (e *egress) reserve() (*os.File, error) {
	listener, port := e.listener.Load(), e.port()
	if listener == nil {
		return nil, net.ErrClosed
	}
	if runtime.GOOS != "windows" {
		return account.Reserve(listener)
	}
	// Windows takes the two sockets in either order. Wine takes only the reservation first.
	e.pause()
	reservation, err := account.Reserve(listener)
	if err != nil {
		return nil, err
	}
	if err := e.listen(port, account.ListenReserved); err != nil {
		reservation.Close()
		return nil, err
	}
	return reservation, nil
}

// listenOnReserved takes the port that a keeper has reserved, unless another controller has. It needs the profile's lock.
func (e *egress) listenOnReserved(ctx context.Context, port int) error {
	return e.listen(port, func(port int) (net.Listener, error) {
		if isListening(context.WithoutCancel(ctx), "tcp", loopback(port)) {
			return nil, syscall.EADDRINUSE
		}
		return account.ListenReserved(port)
	})
}

func (e *egress) pause() {
	if listener := e.listener.Swap(nil); listener != nil {
		listener.Close()
		e.serving.Wait()
	}
}

func (e *egress) close() {
	e.pause()
	e.proxy.Close()
}

var errProxyBypassed = errors.New("the browser does not send its traffic through the egress proxy")

// verify has a new browser ask for the proxy's own port, and sees that the request comes through the proxy. Flags
// alone prove nothing: a wrapper script, an extension or a company policy can each override them.
func (e *egress) verify(ctx context.Context, conn *cdp.Conn) error {
	e.probed.Store(false)
	e.probing.Store(true)
	defer e.probing.Store(false)

	tab, err := firstTab(ctx, conn)
	if err != nil {
		return err
	}
	session, err := conn.Attach(ctx, tab)
	if err != nil {
		return err
	}
	// Chromium drops a request when the machine gains or loses an address, as when a container starts.
	const tries = 3
	for range tries {
		err = session.Call(ctx, network.CommandLoadNetworkResource, network.LoadNetworkResourceParams{
			FrameID: protocol.FrameID(tab),
			URL:     "http://" + loopback(e.port()) + "/",
			Options: &network.LoadNetworkResourceOptions{DisableCache: true},
		}, nil)
		switch {
		case e.probed.Load() && ctx.Err() == nil: // A browser that hung after it sent the request has not started.
			return nil
		case err != nil:
			return fmt.Errorf("cannot check that the browser uses the egress proxy: %w", err)
		}
	}
	return errProxyBypassed
}

// firstTab waits for the tab that a browser opens with, and opens one if its flags kept it from that.
func firstTab(ctx context.Context, conn *cdp.Conn) (cdptarget.ID, error) {
	opened := make(chan cdptarget.ID, 1)
	defer cdp.On(conn.Browser(), cdptarget.TargetCreated, func(event *cdptarget.EventTargetCreated) {
		if event.TargetInfo.Type == "page" && len(opened) == 0 {
			opened <- event.TargetInfo.TargetID
		}
	})()
	if err := cdp.Run(ctx, conn.Browser(), cdptarget.SetDiscoverTargets, cdptarget.SetDiscoverTargetsParams{Discover: true}); err != nil {
		return "", err
	}
	select {
	case id := <-opened:
		return id, nil
	case <-conn.Done():
		return "", conn.Err()
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(probeTimeout):
		created, err := cdp.Call(ctx, conn.Browser(), cdptarget.CreateTarget, cdptarget.CreateTargetParams{URL: "about:blank"})
		return created.TargetID, err
	}
}
