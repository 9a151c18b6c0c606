//go:build soak && linux

package soak

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const owner, stranger = 0, 65534

// listTabsAs asks the caller's debugging port, through a socket that belongs to this account.
func (c *caller) listTabsAs(ctx context.Context, account int) (status int, list []byte, err error) {
	dialer := net.Dialer{Timeout: callTimeout, Control: func(_, _ string, socket syscall.RawConn) (err error) {
		reached := socket.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), account, account) })
		return errors.Join(reached, err)
	}}
	// An http.Client would log each refusal that comes before its request has gone.
	address := fmt.Sprint("127.0.0.1:", c.debuggingPort)
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, nil, err
	}
	defer conn.Close()
	err = conn.SetDeadline(time.Now().Add(callTimeout))
	if _, sendErr := fmt.Fprintf(conn, "GET /json/list HTTP/1.1\r\nHost: %s\r\n\r\n", address); err != nil || sendErr != nil {
		return 0, nil, errors.Join(err, sendErr)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	list, err = io.ReadAll(response.Body)
	return response.StatusCode, list, err
}

// findPort notes the port of a managed browser, which its profile keeps.
func (c *caller) findPort(*visit) error {
	status, err := do[*action.StatusReply](c.client, "", action.Status{})
	if err == nil && c.route.Target != action.Sandbox {
		c.debuggingPort = *status.CDPPort
	}
	return err
}

// attachTool is one of the owner's own tools, which the port must serve.
func (c *caller) attachTool(v *visit) error {
	if c.debuggingPort == 0 {
		return nil
	}
	_, list, err := c.listTabsAs(context.Background(), owner)
	if err == nil && !bytes.Contains(list, []byte(v.task)) {
		return fmt.Errorf("the debugging port does not list the task's tab: %.200s", list)
	}
	return err
}

// tryPort is another account, which the port must never serve.
func (c *caller) tryPort(ctx context.Context, account int) {
	if status, list, _ := c.listTabsAs(ctx, account); status == http.StatusOK {
		c.world.verdict.fail(guarded, "the port of %s answered %.100q", c.who, list)
	}
}

// keepTryingPort covers the moments at which a browser starts and ends.
func (c *caller) keepTryingPort(ctx context.Context) {
	for ; c.debuggingPort != 0 && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		c.tryPort(ctx, stranger)
	}
}
