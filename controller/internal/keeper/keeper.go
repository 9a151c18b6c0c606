// Package keeper serves a managed browser's debugging port, to the browser's owner alone.
//
// Chromium's own port serves every account on the machine. So the browser is given a pipe instead, and the keeper, a
// process that lives exactly as long as the browser does, offers that pipe as the port: discovery, and a WebSocket for
// each client. It also has the browser save its cookies, and runs the viewer, which thus need no service.
//
// The keeper is the running program started again under another name, which this package's init takes over. So a
// program that embeds the controller needs no second binary and no call in its main.
package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/account"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	processName = "browser-keeper"

	maxConnections = 512
	// flushTimeout bounds the delivery of what the browser sent before it ended.
	flushTimeout = time.Second

	otherAccountText     = "This debugging port serves only the account that started the browser.\n"
	otherAccountResponse = "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
)

func init() {
	if len(os.Args) == 0 || os.Args[0] != processName {
		return
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// run takes the arguments that [Start] gives: the port, the profile, and the numbers of the files from and to the
// browser and of the reservation, which it only holds. The browser's PID comes on standard input.
func run(args []string) error {
	if len(args) != 6 || os.Geteuid() != os.Getuid() {
		return errors.New(processName + " is started by the controller, in a program that is not setuid")
	}
	var files [2]*os.File
	for i := range files {
		number, err := strconv.ParseUint(args[i+3], 10, 64)
		if err == nil {
			files[i], err = inherited(uintptr(number))
		}
		if err != nil {
			return err
		}
	}
	fromBrowser, toBrowser := files[0], files[1]
	configureProcess()

	listener, err := net.Listen("tcp4", "127.0.0.1:"+args[0])
	if err == nil {
		listener, err = account.Only(listener, fmt.Sprintf(otherAccountResponse, len(otherAccountText), otherAccountText))
	}
	if err != nil {
		return err
	}
	var line lifeline
	if _, err := fmt.Fscanln(os.Stdin, &line.browser); err != nil {
		return fmt.Errorf("reading the browser's PID: %w", err)
	}
	h := newHub(toBrowser)
	p := newPort(h, browserPath+"/"+rand.Text())
	handler, err := withAdmin(p, listener.Addr().String(), Profile{UserDataDir: args[1], TransferDir: args[2]}, &line)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 4 << 20}
	go server.Serve(netutil.LimitListener(listener, maxConnections)) //nolint:errcheck // It ends when the listener is closed.
	go func() {
		defer contain.Panic()
		if h.call(context.Background(), "", "Browser.getVersion", nil, nil) == nil {
			fmt.Fprintln(os.Stderr, readyPrefix+p.socketPath)
			chromium.KeepCookiesSaved(context.Background(), h.call)
		}
	}()

	h.relay(fromBrowser)
	listener.Close()
	h.closeClients(flushTimeout)
	line.tied.Wait()
	return nil
}
