//go:build linux

package confine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Chromium tells pages that they are online only while a link other than loopback runs and has an address. So the
// network has a veth pair, whose two ends both stay inside. No route leads to it.
const (
	// The kernel gives these names to the first pair.
	addressedLink, peerLink = "veth0", "veth1"
	// linkMTU is below the least that IPv6 takes, which turns it off. Otherwise each end would get an address a second
	// or two later, and Chromium would fail its open requests with ERR_NETWORK_CHANGED.
	linkMTU = 1000
)

// linkAddress is one of those that are reserved for documentation.
var linkAddress, linkMask = []byte{192, 0, 2, 1}, []byte{255, 255, 255, 255}

// raiseLinks returns once the links run, so that Chromium sees none of them change.
func raiseLinks() error {
	events, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return fmt.Errorf("open a netlink socket: %w", err)
	}
	defer unix.Close(events)
	if err := addPair(events); err != nil {
		return fmt.Errorf("make a veth pair, for which the kernel needs its veth module: %w", err)
	}
	control, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open a socket in the new network: %w", err)
	}
	defer unix.Close(control)
	addressed, peer := link{control, addressedLink}, link{control, peerLink}
	err = errors.Join(
		unix.SetsockoptInt(events, unix.SOL_NETLINK, unix.NETLINK_ADD_MEMBERSHIP, unix.RTNLGRP_LINK),
		addressed.setMTU(), peer.setMTU(),
		addressed.setAddress(unix.SIOCSIFADDR, linkAddress), addressed.setAddress(unix.SIOCSIFNETMASK, linkMask),
		link{control, "lo"}.raise(), addressed.raise(), peer.raise(),
	)
	for err == nil && (!addressed.isRunning() || !peer.isRunning()) {
		_, err = unix.Read(events, make([]byte, 1)) // That something has changed is all that we need to know.
	}
	if err != nil {
		return fmt.Errorf("raise the new network's links: %w", err)
	}
	return nil
}

func addPair(netlink int) error {
	request := struct {
		Header     unix.NlMsghdr
		Link       unix.IfInfomsg
		Info, Kind unix.RtAttr
		KindName   [4]byte
	}{
		Header:   unix.NlMsghdr{Type: unix.RTM_NEWLINK, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE | unix.NLM_F_EXCL},
		Info:     unix.RtAttr{Type: unix.IFLA_LINKINFO, Len: 2*unix.SizeofRtAttr + 4},
		Kind:     unix.RtAttr{Type: unix.IFLA_INFO_KIND, Len: unix.SizeofRtAttr + 4},
		KindName: [4]byte([]byte("veth")),
	}
	request.Header.Len = uint32(binary.Size(request))
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		_, err = unix.Write(netlink, message)
	}
	// The answer's header is followed by zero, or an error's number with its sign changed.
	answer := make([]byte, unix.SizeofNlMsghdr+4)
	if err == nil {
		_, err = unix.Read(netlink, answer)
	}
	if code := int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])); code != 0 {
		return syscall.Errno(-code)
	}
	return err
}

// link is a network interface, with a socket through which to ask for changes.
type link struct {
	control int
	name    string
}

func (l link) ioctl(operation uint, fill func(*unix.Ifreq)) (*unix.Ifreq, error) {
	request, _ := unix.NewIfreq(l.name) // It fails only for a long name.
	fill(request)
	return request, unix.IoctlIfreq(l.control, operation, request)
}

func (l link) setMTU() error {
	_, err := l.ioctl(unix.SIOCSIFMTU, func(r *unix.Ifreq) { r.SetUint32(linkMTU) })
	return err
}

func (l link) setAddress(operation uint, address []byte) error {
	_, err := l.ioctl(operation, func(r *unix.Ifreq) { _ = r.SetInet4Addr(address) })
	return err
}

func (l link) raise() error {
	_, err := l.ioctl(unix.SIOCSIFFLAGS, func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) })
	return err
}

func (l link) isRunning() bool {
	answer, err := l.ioctl(unix.SIOCGIFFLAGS, func(*unix.Ifreq) {})
	return err == nil && answer.Uint16()&unix.IFF_RUNNING != 0
}
