package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	identityVersion = 1
	dialTimeout     = 15 * time.Second
	// The wait between tries doubles from firstRetry to lastRetry, and starts over after a link that lasted stableAfter.
	firstRetry  = 250 * time.Millisecond
	lastRetry   = 15 * time.Second
	stableAfter = 10 * time.Second
)

var errRevoked = errors.New("the gateway no longer accepts this node: it was revoked. To join again, run `sandbox-browser nodes invite NAME` there")

// identity is node.json: what a node stores when it joins.
type identity struct {
	Version    int    `json:"version"`
	Name       string `json:"name"`
	URL        string `json:"url"`
	Pin        string `json:"certificatePin,omitempty"`
	Credential string `json:"credential"`
	// CodeSHA256 recognises the code that made this identity, so that the same command can be run again.
	CodeSHA256 string `json:"codeSha256"`
}

// Options configure [Run].
type Options struct {
	Machine Machine
	// Approvals has the questions that the gateway is to put to a person.
	Approvals *approvals.Queue
	// DataDir holds the node's credential.
	DataDir string
	// JoinCode is needed the first time only.
	JoinCode string
	Log      *slog.Logger
}

// Run keeps this machine linked to its gateway. It returns nil when ctx ends, and an error if it cannot join or has
// been revoked.
func Run(ctx context.Context, options Options) error {
	id, err := loadOrJoin(ctx, options)
	if err != nil {
		return err
	}
	log := options.Log.With("node", id.Name, "gateway", id.URL)
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		conn, err := id.dial(ctx)
		if err == nil {
			log.Info("connected to the gateway")
			start := time.Now()
			serveLink(conn, server{options.Machine, options.Approvals}.handler(), log)
			if err = errors.New("the link ended"); time.Since(start) > stableAfter {
				wait = firstRetry
			}
		}
		if errors.Is(err, errRevoked) {
			return err
		}
		if ctx.Err() == nil {
			log.Warn("not connected; trying again", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait/2 + rand.N(wait/2)):
		}
	}
}

func loadOrJoin(ctx context.Context, options Options) (identity, error) {
	var id identity
	path := filepath.Join(options.DataDir, "node.json")
	if err := stored.ReadJSON(path, identityVersion, &id); err != nil {
		return identity{}, err
	}
	if options.JoinCode == "" {
		if id.Credential == "" {
			return identity{}, errors.New("this machine has not joined a gateway; run `sandbox-browser nodes invite NAME` there, and the command that it prints here")
		}
		return id, checkGatewayURL(id.URL)
	}
	code, err := parseCode(options.JoinCode)
	if err != nil {
		return identity{}, err
	}
	if id.CodeSHA256 == digest(code.secret) {
		return id, checkGatewayURL(id.URL)
	}
	if id, err = join(ctx, code); err != nil {
		return identity{}, err
	}
	return id, stored.WriteJSON(path, id)
}

func join(ctx context.Context, code joinCode) (identity, error) {
	id := identity{Version: identityVersion, URL: code.url, Pin: code.pin, CodeSHA256: digest(code.secret)}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, code.url+joinPath, nil)
	if err != nil {
		return identity{}, err
	}
	request.Header.Set("Authorization", "Bearer "+code.secret)
	response, err := id.client().Do(request)
	if err != nil {
		return identity{}, fmt.Errorf("cannot reach the gateway: %w. If it has another address from here, invite again with --url", err)
	}
	defer response.Body.Close()
	var result joinReply
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return identity{}, errors.New("the join code has been used or has expired; run `sandbox-browser nodes invite NAME` on the gateway for a new one")
	case response.StatusCode == http.StatusTooManyRequests:
		return identity{}, errors.New("the gateway has seen too many failed joins from this address; wait a minute, and try again")
	case response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxSmallJSON)).Decode(&result) != nil || result.Credential == "":
		return identity{}, fmt.Errorf("%s answered the join with status %d; check that it leads to the gateway's public listener", code.url, response.StatusCode)
	}
	id.Name, id.Credential = result.Name, result.Credential
	return id, nil
}

func (id identity) client() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if id.Pin != "" {
		transport.TLSClientConfig = &tls.Config{
			InsecureSkipVerify: true, // The pin takes the place of an authority.
			VerifyConnection: func(state tls.ConnectionState) error {
				if digest(string(state.PeerCertificates[0].Raw)) != id.Pin {
					return errors.New("its certificate is not the one that the join code pins")
				}
				return nil
			},
		}
	}
	// A redirect could carry the credential elsewhere.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (id identity) dial(ctx context.Context) (*socketConn, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, response, err := websocket.Dial(dialing, id.URL+linkPath, &websocket.DialOptions{
		HTTPClient:   id.client(),
		HTTPHeader:   http.Header{"Authorization": {"Basic " + redact.BasicCredentials(url.UserPassword(id.Name, id.Credential))}},
		Subprotocols: []string{subprotocol},
	})
	switch {
	case response != nil && response.StatusCode == http.StatusUnauthorized:
		return nil, errRevoked
	case err != nil:
		return nil, err
	case socket.Subprotocol() != subprotocol:
		_ = socket.CloseNow()
		return nil, fmt.Errorf("the gateway does not speak %s; run the same release on both", subprotocol)
	}
	return newSocketConn(ctx, socket), nil
}

// serveLink answers the gateway until the link ends, which cancels the calls under way.
func serveLink(conn *socketConn, handler http.Handler, log *slog.Logger) {
	web := &http.Server{
		Handler: handler, Protocols: linkProtocols(), HTTP2: linkConfig(),
		ReadHeaderTimeout: dialTimeout, MaxHeaderBytes: maxSmallJSON,
		BaseContext: func(net.Listener) context.Context { return conn.life },
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	_ = web.Serve(&singleListener{socketConn: conn}) // It always ends with net.ErrClosed.
}

// singleListener yields one connection, and closes with it.
type singleListener struct {
	*socketConn
	accepted bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.socketConn, nil
	}
	<-l.life.Done()
	return nil, net.ErrClosed
}

func (l *singleListener) Addr() net.Addr { return l.LocalAddr() }
