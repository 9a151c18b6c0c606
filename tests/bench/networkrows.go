//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/cdpproxy"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// roleVariable makes the benchmark's own program serve as the relay or the proxy, so that each has a process of its
// own as it does in use. Its arguments are the address to listen on, and the relay's upstream.
const roleVariable = "SANDBOX_BROWSER_BENCH_ROLE"

func serveRole(role string) error {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		return err
	}
	if role == "relay" {
		relay, err := cdpproxy.New(cdpproxy.Options{Upstream: netip.MustParseAddrPort(os.Args[2]), Token: secret})
		if err != nil {
			return err
		}
		return relay.Serve(context.Background(), listener)
	}
	policy, err := netpolicy.NewPolicy(netpolicy.Rules{AllowedHostnames: []string{"127.0.0.1"}})
	if err != nil {
		return err
	}
	proxy := netpolicy.NewProxy(netpolicy.Options{})
	proxy.SetPolicy(policy)
	return proxy.Serve(listener)
}

// startListener starts a program and waits until it listens on port.
func (b *bench) startListener(ctx context.Context, port int, role, program string, args ...string) (daemon, error) {
	h, err := b.newHome(roleVariable + "=" + role)
	if err != nil {
		return daemon{}, err
	}
	d, err := h.start(program, args...)
	if err == nil {
		if err = awaitPort(ctx, port); err != nil {
			d.stop()
		}
	}
	return d, err
}

const (
	largeMessage = 100_000_000
	askForLarge  = "large"
	roundTrips   = 500
)

// echo stands in for Chromium, whose own time would hide the relay's.
func echo(large []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); string(message) == askForLarge {
				message = large
			}
			if err == nil {
				err = conn.Write(r.Context(), websocket.MessageBinary, message)
			}
		}
	}
}

func (b *bench) compareRelays(ctx context.Context) error {
	upstream := httptest.NewServer(echo(bytes.Repeat([]byte{'x'}, largeMessage)))
	defer upstream.Close()
	target, port := upstream.Listener.Addr().String(), portBlock()
	relay, err := b.startListener(ctx, port, "relay", "/proc/self/exe", loopback(port), target)
	if err != nil {
		return err
	}
	defer relay.stop()
	socat, err := b.startListener(ctx, port+1, "", "socat", fmt.Sprintf("TCP-LISTEN:%d,fork,reuseaddr,range=127.0.0.1/32", port+1), "TCP:"+target)
	if err != nil {
		return err
	}
	defer socat.stop()

	var trips, transfers []turn
	for side, address := range map[string]string{ours: loopback(port), "socat": loopback(port + 1)} {
		conn, _, err := websocket.Dial(ctx, "ws://"+address+"/devtools/browser/bench", &websocket.DialOptions{
			HTTPHeader: http.Header{"Authorization": {"Bearer " + secret}},
		})
		if err != nil {
			return err
		}
		defer conn.CloseNow() //nolint:errcheck // Nothing is in flight.
		conn.SetReadLimit(-1)
		trips = append(trips, turn{side, func(ctx context.Context) (float64, error) { return medianRoundTrip(ctx, conn) }})
		transfers = append(transfers, turn{side, func(ctx context.Context) (float64, error) {
			return timed(func() error { return exchange(ctx, conn, askForLarge, largeMessage) })
		}})
	}
	title := "Relay: round trip"
	b.report.compare(comparison{title, "µs", []string{"socat"}, 1, b.interleave(ctx, title, 21, trips)})
	title = "Relay: a message of 100 MB"
	b.report.compare(comparison{title, "ms", []string{"socat"}, 1, b.interleave(ctx, title, 9, transfers)})
	return nil
}

// medianRoundTrip is in microseconds.
func medianRoundTrip(ctx context.Context, conn *websocket.Conn) (float64, error) {
	const command = `{"id":1,"method":"Browser.getVersion"}`
	var times samples
	for range roundTrips {
		took, err := timed(func() error { return exchange(ctx, conn, command, len(command)) })
		if err != nil {
			return 0, err
		}
		times = append(times, 1000*took)
	}
	return times.median(), nil
}

func exchange(ctx context.Context, conn *websocket.Conn, message string, replySize int) error {
	if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
		return err
	}
	_, reply, err := conn.Reader(ctx)
	if err != nil {
		return err
	}
	if size, err := io.Copy(io.Discard, reply); err != nil || size != int64(replySize) {
		return errors.Join(err, fmt.Errorf("the reply has %d bytes, not %d", size, replySize))
	}
	return nil
}

func (b *bench) compareEgress(ctx context.Context) error {
	const direct = "no proxy"
	port := portBlock()
	proxy, err := b.startListener(ctx, port, "egress", "/proc/self/exe", loopback(port))
	if err != nil {
		return err
	}
	defer proxy.stop()

	var turns []turn
	for side, flags := range map[string][]string{
		ours:   {chromium.ProxyFlag(netip.MustParseAddrPort(loopback(port))), "--proxy-bypass-list=<-loopback>"},
		direct: {"--no-proxy-server"},
	} {
		t, stop, err := b.startChromium(ctx, flags...)
		if err != nil {
			return err
		}
		defer stop()
		turns = append(turns, turn{side, func(ctx context.Context) (float64, error) {
			// The load before must be over, in both browsers, and leave no connection to use again.
			if err := pause(ctx, 150*time.Millisecond); err != nil {
				return 0, err
			}
			b.site.dropConnections()
			v := b.site.visit("127.0.0.1", b.article)
			took, err := timed(func() error { return t.navigate(ctx, v.url) })
			if err != nil {
				return 0, err
			}
			return took, v.loaded(ctx)
		}})
	}
	title := "Page load through the egress proxy"
	b.report.compare(comparison{title, "ms", []string{direct}, 1.1, b.interleave(ctx, title, 31, turns)})
	return nil
}
