package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

func (c *cluster) Dial(ctx context.Context, container engine.Container, port int) (net.Conn, error) {
	address, ok := container.Addresses[port]
	if !ok {
		return nil, fmt.Errorf("the Pod %s is not running, or has no port %d", container.Name, port)
	}
	if c.inCluster {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, fmt.Errorf("the Pod %s was tried at %s, which a NetworkPolicy must leave open to the controller: %w", container.Name, address, err)
		}
		return conn, nil
	}
	// A port-forward goes by name, which a successor may have by now.
	if _, err := c.readPod(ctx, container); err != nil {
		return nil, err
	}
	type outcome struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context.
	done := make(chan outcome)
	go func() {
		defer contain.Panic()
		conn, err := c.forward(container.Name, port)
		select {
		case done <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case got := <-done:
		return got.conn, c.wrapError(fmt.Sprintf("forwarding port %d of the Pod %s, which needs deploy/kubernetes/port-forward.yaml", port, container.Name), got.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// forward opens a port-forward for one connection. Streams that share one stall each other, so a large file would
// hold up every action.
func (c *cluster) forward(name string, port int) (net.Conn, error) {
	dialer, err := portforward.NewSPDYOverWebsocketDialerForStreaming(c.get(pods).Name(name).SubResource("portforward").URL(), c.config)
	if err != nil {
		return nil, err
	}
	session, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(header)
	}
	var data httpstream.Stream
	failures, err := open(corev1.StreamTypeError)
	if err == nil {
		data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	// The pipe adds the deadlines that a stream lacks.
	ours, theirs := net.Pipe()
	go func() {
		defer contain.Panic()
		_, _ = io.Copy(io.Discard, failures)
	}()
	go func() {
		defer contain.Panic()
		defer theirs.Close()
		_, _ = io.Copy(theirs, data)
	}()
	go func() {
		defer contain.Panic()
		defer session.Close()
		defer theirs.Close()
		_, _ = io.Copy(data, theirs)
		_ = data.Reset()
	}()
	return ours, nil
}
