//go:build soak && linux

package soak

import (
	"io"
	"net"
	"sync"
	"testing"
)

// link is the network between the node and the gateway.
type link struct {
	// flowing is locked for writing while the link is silent.
	flowing sync.RWMutex

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func startLink(t *testing.T, from, to string) *link {
	l := &link{conns: map[net.Conn]bool{}}
	listener, err := net.Listen("tcp", from)
	must(t, err)
	t.Cleanup(func() { listener.Close(); l.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}()
	return l
}

func (l *link) carry(to, from net.Conn) {
	l.mu.Lock()
	l.conns[from] = true
	l.mu.Unlock()
	_, _ = io.Copy(gate{to, &l.flowing}, from)
	// Silence hides a close too.
	_, _ = gate{to, &l.flowing}.Write(nil)
	to.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, from)
}

func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		conn.Close()
	}
}

type gate struct {
	to      io.Writer
	flowing *sync.RWMutex
}

func (g gate) Write(p []byte) (int, error) {
	g.flowing.RLock()
	defer g.flowing.RUnlock()
	return g.to.Write(p)
}
