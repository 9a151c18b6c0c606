package netpolicy

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/proxy"
)

const patience = time.Minute

type resolverFunc func(ctx context.Context, name string) ([]netip.Addr, error)

func (f resolverFunc) LookupNetIP(ctx context.Context, _, name string) ([]netip.Addr, error) {
	return f(ctx, name)
}

// answers resolves every name to addrs.
func answers(addrs ...string) resolverFunc {
	return func(context.Context, string) (found []netip.Addr, _ error) {
		for _, addr := range addrs {
			found = append(found, netip.MustParseAddr(addr))
		}
		return found, nil
	}
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

type echoServer struct {
	address, port string
	accepted      atomic.Int32
}

func startEcho(t *testing.T, address string) *echoServer {
	listener := listen(t, address)
	server := &echoServer{address: listener.Addr().String()}
	_, server.port, _ = net.SplitHostPort(server.address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			server.accepted.Add(1)
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return server
}

// connections counts those so far. Accepts are in order, so one of our own
// flushes any that is still queued.
func (s *echoServer) connections(t *testing.T) int {
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := ping(conn); err != nil {
		t.Fatal(err)
	}
	return int(s.accepted.Add(-1))
}

func ping(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte("ping")); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 4))
	return err
}

type testProxy struct {
	*Proxy
	address string
	client  proxy.Dialer
}

func startProxy(t *testing.T, options Options) testProxy {
	if options.Resolver == nil {
		options.Resolver = answers()
	}
	listener := listen(t, "127.0.0.1:0")
	p := testProxy{Proxy: NewProxy(options), address: listener.Addr().String()}
	p.client, _ = proxy.SOCKS5("tcp", p.address, nil, nil)
	served := make(chan error)
	go func() { served <- p.Serve(listener) }()
	t.Cleanup(func() {
		if err := errors.Join(p.Close(), <-served); err != nil {
			t.Error(err)
		}
	})
	return p
}

func (p testProxy) allow(t *testing.T, hosts ...string) {
	p.SetPolicy(mustPolicy(t, Rules{AllowedHostnames: hosts}))
}

func (p testProxy) reach(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := p.client.Dial("tcp", address)
	if err != nil {
		t.Fatalf("%v: %+v", err, p.Refusals(0))
	}
	t.Cleanup(func() { conn.Close() })
	if err := ping(conn); err != nil {
		t.Fatal(err)
	}
	return conn
}

func (p testProxy) lastRefusal(t *testing.T, want Reason) Refusal {
	t.Helper()
	all := p.Refusals(0)
	if len(all) == 0 || all[len(all)-1].Reason != want {
		t.Fatalf("want %s last in %+v", want, all)
	}
	return all[len(all)-1]
}

func (p testProxy) refused(t *testing.T, address string, want Reason) Refusal {
	t.Helper()
	if conn, err := p.client.Dial("tcp", address); err == nil {
		conn.Close()
		t.Fatalf("%s was reached", address)
	}
	return p.lastRefusal(t, want)
}

func TestProxyDeniesUntilItHasAPolicy(t *testing.T) {
	var reported atomic.Int32
	server := startEcho(t, "127.0.0.1:0")
	p := startProxy(t, Options{OnRefusal: func(Refusal) { reported.Add(1) }})
	p.refused(t, server.address, reasonNoPolicy)
	p.allow(t)
	p.refused(t, server.address, reasonLoopback)
	p.refused(t, "0x7f.1:"+server.port, reasonLoopback)
	p.refused(t, "localhost:"+server.port, reasonLoopback)
	if n := server.connections(t); n != 0 || reported.Load() != 4 {
		t.Errorf("%d connections and %d reports, want 0 and 4", n, reported.Load())
	}
	p.allow(t, "127.0.0.1")
	p.reach(t, server.address)
}

func TestProxyDialsTheAddressThatItChecked(t *testing.T) {
	allowed := startEcho(t, "127.0.0.1:0")
	denied := startEcho(t, "127.0.0.2:"+allowed.port)
	script := []resolverFunc{answers("127.0.0.1"), answers("127.0.0.2"), answers("127.0.0.2", "127.0.0.1")}
	var lookups atomic.Int32
	p := startProxy(t, Options{Resolver: resolverFunc(func(ctx context.Context, name string) ([]netip.Addr, error) {
		return script[lookups.Add(1)-1](ctx, name)
	})})
	p.SetPolicy(mustPolicy(t, Rules{AllowedHostnames: []string{"site.test"}, BlockedHostnames: []string{"127.0.0.2", "leak.test"}}))
	p.reach(t, "site.test:"+allowed.port)
	p.refused(t, "site.test:"+allowed.port, reasonBlocked)
	p.reach(t, "site.test:"+allowed.port)
	p.refused(t, "leak.test:"+allowed.port, reasonBlocked)
	if a, d := allowed.connections(t), denied.connections(t); a != 2 || d != 0 || lookups.Load() != 3 {
		t.Errorf("%d allowed and %d denied connections after %d lookups, want 2, 0 and 3", a, d, lookups.Load())
	}
}

func TestProxyTellsNetworkFailuresFromDenials(t *testing.T) {
	server := startEcho(t, "127.0.0.1:0")
	gone := listen(t, "127.0.0.2:"+server.port)
	gone.Close()
	p := startProxy(t, Options{
		OnRefusal: func(r Refusal) { t.Errorf("reported as denied: %+v", r) },
		Resolver: resolverFunc(func(ctx context.Context, name string) ([]netip.Addr, error) {
			if name == "typo.test" {
				return nil, &net.DNSError{IsNotFound: true}
			}
			return answers("127.0.0.2", "127.0.0.1")(ctx, name)
		}),
	})
	p.allow(t, "127.0.0.2", "two.test")
	p.refused(t, "typo.test:"+server.port, reasonUnresolved)
	if message := p.refused(t, gone.Addr().String(), reasonUnreachable).Message(); !strings.Contains(message, "connection refused") {
		t.Errorf("got %s", message)
	}
	p.reach(t, "two.test:"+server.port)
}

func TestANewPolicyClosesOnlyTheConnectionsThatItDenies(t *testing.T) {
	stays, goes := startEcho(t, "127.0.0.1:0"), startEcho(t, "127.0.0.2:0")
	p := startProxy(t, Options{Resolver: answers("127.0.0.2")})
	p.allow(t, "127.0.0.1", "site.test")
	kept, cut := p.reach(t, stays.address), p.reach(t, "site.test:"+goes.port)
	p.allow(t, "127.0.0.1")
	if _, err := cut.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("want a reset, got %v", err)
	}
	p.lastRefusal(t, reasonLoopback)
	if err := ping(kept); err != nil {
		t.Error(err)
	}
}

func TestAPolicyThatChangesDuringALookupStillApplies(t *testing.T) {
	server := startEcho(t, "127.0.0.1:0")
	var current atomic.Pointer[Proxy]
	strict := mustPolicy(t, Rules{})
	p := startProxy(t, Options{Resolver: resolverFunc(func(ctx context.Context, name string) ([]netip.Addr, error) {
		current.Load().SetPolicy(strict)
		return answers("127.0.0.1")(ctx, name)
	})})
	current.Store(p.Proxy)
	p.allow(t, "site.test")
	p.refused(t, "site.test:"+server.port, reasonLoopback)
	if n := server.connections(t); n != 0 {
		t.Errorf("%d connections", n)
	}
}

func TestProxyProtectsOwnPortsWhenAllElseIsAllowed(t *testing.T) {
	control := startEcho(t, "127.0.0.1:0")
	var ports Ports
	remove := ports.Add(int(netip.MustParseAddrPort(control.address).Port()))
	p := startProxy(t, Options{Protected: &ports, Resolver: answers("127.0.0.1")})
	p.SetPolicy(mustPolicy(t, Rules{DangerouslyAllowPrivateNetwork: new(true)}))
	for _, address := range []string{control.address, "localhost:" + control.port, "site.test:" + control.port, p.address} {
		p.refused(t, address, reasonOwnPort)
	}
	if n := control.connections(t); n != 0 {
		t.Errorf("%d connections", n)
	}
	remove()
	p.reach(t, control.address)
}

func TestProxyCarriesLargeStreamsAndAHalfClose(t *testing.T) {
	server, p := startEcho(t, "127.0.0.1:0"), startProxy(t, Options{})
	p.allow(t, "127.0.0.1")
	conn, sent := p.reach(t, server.address), make([]byte, 8<<20)
	rand.Read(sent)
	var sender sync.WaitGroup
	sender.Go(func() {
		_, _ = conn.Write(sent)
		_ = conn.(*net.TCPConn).CloseWrite()
	})
	got, err := io.ReadAll(conn)
	if sender.Wait(); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d back: %v", len(got), len(sent), err)
	}
}

func TestProxyRefusesPastItsLimitAndDropsSilentClients(t *testing.T) {
	t.Parallel()
	server, p := startEcho(t, "127.0.0.1:0"), startProxy(t, Options{})
	p.allow(t, "127.0.0.1")
	var silent []net.Conn
	for range maxConnections {
		conn, err := net.Dial("tcp", p.address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		silent = append(silent, conn)
	}
	p.refused(t, server.address, reasonOverloaded)
	for _, conn := range silent {
		_ = conn.SetDeadline(time.Now().Add(patience))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("a silent client got %v", err)
		}
	}
	p.reach(t, server.address)
}
