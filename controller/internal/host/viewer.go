package host

import (
	"context"
	"net"
)

func (m *managed) activeRecord() record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.active
}

func (m *managed) dialKeeper(ctx context.Context) (net.Conn, error) {
	r := m.activeRecord()
	if !r.Keeper.exists() { // whatever has the port now is not ours
		return nil, notRunning(m.current())
	}
	return new(net.Dialer).DialContext(ctx, "tcp4", loopback(r.Port))
}
