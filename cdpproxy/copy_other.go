//go:build !linux

package cdpproxy

import (
	"io"
	"net"
)

func copyStream(to, from net.Conn) { _, _ = io.Copy(to, from) }
