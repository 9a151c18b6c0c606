//go:build linux

package confine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Network connects to the ports of a confined program. The zero value refuses until [Handover.Receive] has attached it.
//
// Each connection needs a socket of that network. No thread of ours can enter it, and a process that stayed there would
// cost every sandbox its memory. But accept makes a socket in its listener's network, and a TCP socket that has been
// disconnected can connect anew: see connect(2) on AF_UNSPEC. So two sockets from inside give any number.
type Network struct {
	mu               sync.Mutex
	attached         bool
	listener, caller int
}

// attach makes one socket, so that a kernel which cannot do so fails the start, and not a later call.
func (n *Network) attach(listener, caller int) error {
	n.mu.Lock()
	n.attached, n.listener, n.caller = true, listener, caller
	n.mu.Unlock()
	socket, err := n.newSocket()
	if err != nil {
		return err
	}
	return unix.Close(socket)
}

// newSocket returns one that is not connected and does not block.
func (n *Network) newSocket() (socket int, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.attached {
		return 0, errors.New("the browser has not started")
	}
	// It listens only for this moment, on a port that the kernel picks. Whoever is accepted, the socket serves.
	if err := unix.Listen(n.listener, unix.SOMAXCONN); err != nil {
		return 0, os.NewSyscallError("listen", err)
	}
	socket, err = n.acceptOwnCall()
	if err != nil {
		return 0, errors.Join(err, disconnect(n.caller), disconnect(n.listener))
	}
	if err := errors.Join(disconnect(n.caller), disconnect(n.listener), disconnect(socket)); err != nil {
		return 0, errors.Join(err, unix.Close(socket))
	}
	return socket, nil
}

func (n *Network) acceptOwnCall() (int, error) {
	address, err := unix.Getsockname(n.listener)
	if err != nil {
		return 0, os.NewSyscallError("getsockname", err)
	}
	if err := unix.Connect(n.caller, &unix.SockaddrInet4{Addr: loopback, Port: address.(*unix.SockaddrInet4).Port}); err != nil {
		return 0, os.NewSyscallError("connect", err)
	}
	socket, _, err := unix.Accept4(n.listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	return socket, os.NewSyscallError("accept", err)
}

func disconnect(socket int) error {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)); errno != 0 {
		return os.NewSyscallError("disconnect", errno)
	}
	return nil
}

// Dial connects to a port on the confined program's loopback.
func (n *Network) Dial(ctx context.Context, port int) (net.Conn, error) {
	socket, err := n.newSocket()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(socket), "confined")
	defer file.Close()
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Unix(1, 0)) })()
	// Asked again, connect tells how the attempt stands.
	var outcome error
	if err := raw.Write(func(socket uintptr) bool {
		outcome = unix.Connect(int(socket), &unix.SockaddrInet4{Addr: loopback, Port: port})
		return !errors.Is(outcome, unix.EINPROGRESS) && !errors.Is(outcome, unix.EALREADY)
	}); err != nil {
		outcome = errors.Join(ctx.Err(), err)
	}
	if outcome != nil {
		return nil, fmt.Errorf("connect to port %d: %w", port, outcome)
	}
	return net.FileConn(file)
}
