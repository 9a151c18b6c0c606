package cdp

import "time"

// keepAlive sends a command, because a provider that times out idle sessions does not count a WebSocket's pings. An
// answer that is late ends nothing: it may be behind a large one, and the session would end with the connection.
func (c *Conn) keepAlive(interval time.Duration) {
	for tick := time.Tick(interval); ; {
		select {
		case <-c.life.Done():
			return
		case <-tick:
			_ = c.browser.Call(c.life, "Browser.getVersion", nil, nil)
		}
	}
}
