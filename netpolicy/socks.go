package netpolicy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
)

// The part of SOCKS5 (RFC 1928) that a browser speaks: CONNECT with no
// authentication. A refusal is then a network error to the browser, where an
// HTTP proxy's would be a page from the denied origin.
const (
	socksVersion = 5

	methodNone         = 0
	methodUnacceptable = 0xff

	commandConnect = 1

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	replySucceeded          = 0
	replyNotAllowed         = 2
	replyHostUnreachable    = 4
	replyCommandUnsupported = 7
)

var errNotSOCKS = errors.New("not a SOCKS5 CONNECT request")

// readConnect does the handshake up to the reply. It reads no byte past the
// request, and the protocol bounds both messages at 519 bytes together.
func readConnect(conn io.ReadWriter) (hostname string, port uint16, err error) {
	var buffer [255 + 2]byte
	// read returns zeros once a read has failed.
	read := func(n int) []byte {
		clear(buffer[:n])
		if err == nil {
			_, err = io.ReadFull(conn, buffer[:n])
		}
		return buffer[:n]
	}
	greeting := read(2)
	if greeting[0] != socksVersion {
		return "", 0, errNotSOCKS
	}
	if methods := read(int(greeting[1])); err != nil || !bytes.Contains(methods, []byte{methodNone}) {
		_, _ = conn.Write([]byte{socksVersion, methodUnacceptable})
		return "", 0, errNotSOCKS
	}
	_, err = conn.Write([]byte{socksVersion, methodNone})

	header := [4]byte(read(4))
	switch header[3] {
	case addressIPv4:
		hostname = netip.AddrFrom4([4]byte(read(4))).String()
	case addressIPv6:
		hostname = netip.AddrFrom16([16]byte(read(16))).String()
	case addressName:
		hostname = string(read(int(read(1)[0])))
	default:
		return "", 0, errNotSOCKS
	}
	port = binary.BigEndian.Uint16(read(2))
	if err != nil || header[0] != socksVersion || header[1] != commandConnect {
		_ = writeReply(conn, replyCommandUnsupported)
		return "", 0, errNotSOCKS
	}
	return hostname, port, nil
}

func writeReply(conn io.Writer, code byte) error {
	_, err := conn.Write([]byte{socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0})
	return err
}
