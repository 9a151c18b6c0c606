package accept_test

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/internal/accept"
)

// starved fails its first Accept as a process without a free descriptor does.
type starved struct {
	net.Listener
	failed bool
}

func (s *starved) Accept() (net.Conn, error) {
	if !s.failed {
		s.failed = true
		return nil, syscall.EMFILE
	}
	return s.Listener.Accept()
}

func TestServeOutlastsALackOfDescriptorsAndClosesWhatItAccepted(t *testing.T) {
	for name, want := range map[string]error{"the context ends": nil, "the listener is closed": net.ErrClosed} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			served := make(chan error)
			go func() {
				served <- accept.Serve(ctx, &starved{Listener: listener}, func(_ context.Context, conn net.Conn) func() {
					return func() {
						_, _ = io.WriteString(conn, "!")
						_, _ = io.Copy(io.Discard, conn)
					}
				})
			}()
			client, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			if _, err := client.Read(make([]byte, 1)); err != nil {
				t.Fatalf("no greeting: %v", err)
			}
			if want == nil {
				cancel()
			} else {
				listener.Close()
			}
			if err := <-served; !errors.Is(err, want) {
				t.Errorf("Serve returned %v, want %v", err, want)
			}
			if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("the client read %v, want the end", err)
			}
		})
	}
}
