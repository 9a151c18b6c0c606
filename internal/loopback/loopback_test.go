package loopback

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// link joins a sandbox's end to a controller's.
func link(t *testing.T, protected *netpolicy.Ports, rules netpolicy.Rules) (_ *Links, _ *Server, cut func()) {
	links, server := &Links{}, NewServer(protected)
	server.SetPolicy(must(netpolicy.NewPolicy(rules)))
	admin := httptest.NewServer(links)
	t.Cleanup(admin.Close)
	ctx, cut := context.WithCancel(t.Context())
	socket, _, err := websocket.Dial(ctx, admin.URL, nil) //nolint:bodyclose // The library does.
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, socket, slog.New(slog.DiscardHandler)) })
	t.Cleanup(serving.Wait)
	return links, server, cut
}

func serve(t *testing.T, each func(net.Conn)) netpolicy.Address {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				each(conn)
			}()
		}
	}()
	return must(netpolicy.ParseAddress(listener.Addr().String()))
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func TestBytesCrossBesideConnectionsThatNobodyReads(t *testing.T) {
	echoing, flooding := serve(t, echo), serve(t, func(conn net.Conn) { _, _ = conn.Write(make([]byte, 4*streamWindow)) })
	links, _, _ := link(t, nil, netpolicy.Rules{AllowedPorts: []netpolicy.Address{echoing, flooding}})
	for range 40 {
		defer must(links.Dial(t.Context(), flooding)).Close()
	}
	conn := must(links.Dial(t.Context(), echoing))
	defer conn.Close()
	sent := make([]byte, 4<<20)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = conn.Write(sent)
		_ = conn.(*stream).CloseWrite()
	}()
	if received, err := io.ReadAll(conn); err != nil || !bytes.Equal(received, sent) {
		t.Errorf("%d of %d bytes came back: %v", len(received), len(sent), err)
	}
}

func TestTheControllerDecidesEachPortItself(t *testing.T) {
	unwanted := func(net.Conn) { t.Error("a closed port was dialled") }
	unlisted, own := serve(t, unwanted), serve(t, unwanted)
	var protected netpolicy.Ports
	protected.Add(int(own.Port()))
	links, _, _ := link(t, &protected, netpolicy.Rules{
		DangerouslyAllowPrivateNetwork: new(true), AllowedHostnames: []string{"127.0.0.1"}, AllowedPorts: []netpolicy.Address{own},
	})
	for address, want := range map[netpolicy.Address]netpolicy.Reason{unlisted: "loopback", own: "own-port"} {
		_, err := links.Dial(t.Context(), address)
		if refusal, ok := errors.AsType[*netpolicy.LoopbackRefusal](err); !ok || refusal.Reason != want {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestAConnectionThatIsCutDoesNotLookWhole(t *testing.T) {
	for _, by := range []string{"the policy", "the link's end"} {
		address := serve(t, echo)
		links, server, cut := link(t, nil, netpolicy.Rules{AllowedPorts: []netpolicy.Address{address}})
		conn := must(links.Dial(t.Context(), address))
		if by == "the policy" {
			server.SetPolicy(must(netpolicy.NewPolicy(netpolicy.Rules{})))
		} else {
			cut()
		}
		if _, err := io.ReadAll(conn); err == nil {
			t.Errorf("a connection that was cut by %s ended cleanly", by)
		}
		conn.Close()
	}
}
