//go:build linux

package confine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const (
	handoverDescriptor = 3
	// The proxy's listener, and the two from which a [Network] makes more.
	handedSockets = 3
)

var loopback = [4]byte{127, 0, 0, 1}

// ErrNotEntered means that the child ended before it had made its network. Its output says why.
var ErrNotEntered = errors.New("the confined program ended early")

// handOver runs inside. A socket stays in the network in which it was made, whoever holds it. The confined program
// inherits none of them.
func handOver(proxyPort int) (err error) {
	unix.CloseOnExec(handoverDescriptor)
	var sockets [handedSockets]int
	for i := range sockets {
		if sockets[i], err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
			return err
		}
	}
	if err := unix.Bind(sockets[0], &unix.SockaddrInet4{Addr: loopback, Port: proxyPort}); err != nil {
		return err
	}
	if err := unix.Listen(sockets[0], unix.SOMAXCONN); err != nil {
		return err
	}
	return unix.Sendmsg(handoverDescriptor, []byte{0}, unix.UnixRights(sockets[:]...), nil, 0)
}

// Handover is the channel on which a child sends the sockets of its network.
type Handover struct {
	// Theirs is the child's descriptor 3.
	Theirs *os.File
	ours   *net.UnixConn
}

// NewHandover returns one that the caller must close.
func NewHandover() (*Handover, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "handover"), os.NewFile(uintptr(pair[1]), "handover")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, err
	}
	return &Handover{Theirs: theirs, ours: conn.(*net.UnixConn)}, nil
}

// Close closes both ends.
func (h *Handover) Close() {
	h.Theirs.Close()
	h.ours.Close()
}

// Receive waits for the child, which must have been started. It attaches network, and returns the listener that is all
// that the child can reach.
func (h *Handover) Receive(ctx context.Context, network *Network) (net.Listener, error) {
	h.Theirs.Close()
	defer context.AfterFunc(ctx, h.Close)()
	control := make([]byte, unix.CmsgSpace(4*handedSockets))
	_, length, _, _, err := h.ours.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || length == 0 {
		return nil, ErrNotEntered
	}
	var sockets []int
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err == nil && len(messages) == 1 {
		sockets, err = unix.ParseUnixRights(&messages[0])
	}
	if len(sockets) != handedSockets {
		return nil, errors.Join(fmt.Errorf("received %d of the new network's %d sockets", len(sockets), handedSockets), err)
	}
	proxy := os.NewFile(uintptr(sockets[0]), "proxy")
	defer proxy.Close()
	if err := network.attach(sockets[1], sockets[2]); err != nil {
		return nil, fmt.Errorf("make a socket in the new network: %w", err)
	}
	return net.FileListener(proxy)
}
