package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// The node sends why a port-forward failed on a stream of its own, at about the time that it ends the other.
	reasonTimeout  = time.Second
	maxReasonBytes = 1 << 10

	noForwarding    = "A port-forward cannot reach into a runtime with a network stack of its own, such as gVisor or Kata"
	noForwardingFix = "with such a runtime, run the controller in the cluster (deploy/kubernetes)"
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
	pod, err := c.readPod(ctx, container)
	if err != nil {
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
		conn, err := c.forward(pod, port)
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
func (c *cluster) forward(pod *corev1.Pod, port int) (net.Conn, error) {
	dialer, err := portforward.NewSPDYOverWebsocketDialerForStreaming(c.get(pods).Name(pod.Name).SubResource("portforward").URL(), c.config)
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
	conn := &forwarded{Conn: ours}
	reason := make(chan []byte, 1)
	go func() {
		defer contain.Panic()
		said, _ := io.ReadAll(io.LimitReader(failures, maxReasonBytes))
		reason <- said
		_, _ = io.Copy(io.Discard, failures)
	}()
	go func() {
		defer contain.Panic()
		defer theirs.Close()
		if received, _ := io.Copy(theirs, data); received > 0 {
			return
		}
		select {
		case said := <-reason:
			if len(said) > 0 {
				conn.failure.Store(new(forwardError(pod, said)))
			}
		case <-time.After(reasonTimeout):
		}
	}()
	go func() {
		defer contain.Panic()
		defer session.Close()
		if _, err := io.Copy(data, theirs); err != nil {
			_, _ = io.Copy(io.Discard, theirs) // The reader ends the pipe, once it has the node's reason.
		}
		_ = data.Reset()
	}()
	return conn, nil
}

func forwardError(pod *corev1.Pod, said []byte) error {
	if class := pod.Spec.RuntimeClassName; class != nil {
		return fmt.Errorf("the node said: %s. %s, and this Pod has the runtime class %s; %s", said, noForwarding, *class, noForwardingFix)
	}
	return fmt.Errorf("the node said: %s", said)
}

// forwarded fails with the node's reason, where a port-forward would only end.
type forwarded struct {
	net.Conn
	failure atomic.Pointer[error]
}

func (f *forwarded) Read(p []byte) (int, error)  { return f.explain(f.Conn.Read(p)) }
func (f *forwarded) Write(p []byte) (int, error) { return f.explain(f.Conn.Write(p)) }

func (f *forwarded) explain(n int, err error) (int, error) {
	if failure := f.failure.Load(); err != nil && failure != nil {
		return n, *failure
	}
	return n, err
}
