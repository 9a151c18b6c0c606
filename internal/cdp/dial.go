package cdp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
)

const maxDiscoveryBytes = 1 << 20

var errNotCDP = errors.New("its /json/version names no webSocketDebuggerUrl, so it is not a CDP endpoint")

// Endpoint says where a browser listens. Proxy variables in the environment are never used, redirects are never
// followed, and an error names only the scheme, host and port, even where the other side quotes more.
type Endpoint struct {
	// URL is http(s), for discovery through /json/version, or ws(s), to connect directly. Its credentials and its query
	// go with both discovery and the handshake.
	URL string
	// Header also goes with both. Its values are secrets.
	Header http.Header
	// DialContext makes the TCP connections. Nil dials the URL's host.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS is nil to trust the system's roots.
	TLS *tls.Config
	// KeepAlive, if set, is how often a command is sent so that the connection never looks idle.
	KeepAlive time.Duration
}

// StatusError is an endpoint's HTTP refusal of discovery or of the handshake.
type StatusError struct{ Status int }

func (e *StatusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.Status, http.StatusText(e.Status))
	switch {
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		return text + "; check the token or credentials in its URL or headers"
	case e.Status == http.StatusNotFound:
		return text + "; use its http(s) address if it serves /json/version, and otherwise its full ws(s) URL"
	case e.Status/100 == 3:
		return text + "; redirects are not followed, so use the final address"
	}
	return text
}

// Version is what discovery tells of a browser.
type Version struct {
	Browser string `json:"Browser"`
	// SocketURL has the endpoint's own host, port and query, so it can hold a secret.
	SocketURL string `json:"webSocketDebuggerUrl"`
}

// Dial connects to a browser. ctx bounds only the dial, which waits as long as ctx allows: a person may have to
// approve it. A context with no deadline gets DefaultTimeout.
func Dial(ctx context.Context, e Endpoint) (*Conn, error) {
	ctx, d, err := newDialer(ctx, e)
	if err != nil {
		return nil, err
	}
	defer d.release()
	if strings.HasPrefix(d.url.Scheme, "ws") {
		conn, err := d.connect(ctx, d.url.String())
		// A bare ws://host:port is how people often write a plain Chromium, which needs discovery.
		status, refused := errors.AsType[*StatusError](err)
		if !refused || status.Status != http.StatusNotFound || strings.Trim(d.url.Path, "/") != "" {
			return conn, err
		}
	}
	version, err := d.discover(ctx)
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, version.SocketURL)
}

// Discover asks an endpoint for /json/version, and opens no CDP connection.
func Discover(ctx context.Context, e Endpoint) (Version, error) {
	ctx, d, err := newDialer(ctx, e)
	if err != nil {
		return Version{}, err
	}
	defer d.release()
	return d.discover(ctx)
}

type dialer struct {
	url     *url.URL // without credentials, which are in header
	secrets secrets
	header  http.Header
	client  *http.Client
	release func()

	keepAlive time.Duration
}

func newDialer(ctx context.Context, e Endpoint) (context.Context, *dialer, error) {
	u, err := url.Parse(e.URL)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
		return nil, nil, errors.New("the CDP address must be a URL that starts with http://, https://, ws:// or wss://")
	}
	header := http.Header{}
	if e.Header != nil {
		header = e.Header.Clone()
	}
	if u.User != nil {
		header.Set("Authorization", "Basic "+redact.BasicCredentials(u.User))
	}
	known := secrets{redact.HeaderValues(e.Header), redact.From(u)}
	u.User, u.Fragment = nil, ""

	cancel := func() {}
	if _, ok := ctx.Deadline(); !ok {
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
	}
	transport := &http.Transport{
		DialContext:     e.DialContext,
		TLSClientConfig: e.TLS,
	}
	client := &http.Client{
		Transport:     namedChromium{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	release := func() {
		transport.CloseIdleConnections()
		cancel()
	}
	return ctx, &dialer{url: u, secrets: known, header: header, client: client, release: release, keepAlive: e.KeepAlive}, nil
}

func (d *dialer) discover(ctx context.Context) (Version, error) {
	u := *d.url
	u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/json/version")+"/json/version", ""
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return Version{}, d.failure(err)
	}
	request.Header = d.header
	response, err := d.client.Do(request)
	if err != nil {
		return Version{}, d.failure(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Version{}, d.failure(&StatusError{response.StatusCode})
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDiscoveryBytes))
	if err != nil {
		return Version{}, d.failure(err)
	}
	var version Version
	if Decode(body, &version) == nil && version.SocketURL != "" {
		if advertised, err := url.Parse(version.SocketURL); err == nil {
			version.SocketURL = socketURL(d.url, advertised)
			d.secrets = append(d.secrets, redact.From(advertised))
			return version, nil
		}
	}
	return Version{}, d.failure(errNotCDP)
}

// socketURL takes only the path and query of what a browser advertises. Behind a tunnel or in a container it does not
// know its own address, and our credentials must not follow it to another host.
func socketURL(configured, advertised *url.URL) string {
	u := *configured
	u.Scheme = strings.Replace(u.Scheme, "http", "ws", 1)
	u.Path, u.RawPath = advertised.Path, advertised.RawPath
	added, own := advertised.Query(), configured.Query()
	for key := range own {
		added.Del(key)
	}
	u.RawQuery = strings.Trim(u.RawQuery+"&"+added.Encode(), "&")
	return u.String()
}

func (d *dialer) connect(ctx context.Context, address string) (*Conn, error) {
	socket, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: d.client, HTTPHeader: d.header})
	if err != nil {
		if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
			err = &StatusError{response.StatusCode}
		}
		return nil, d.failure(err)
	}
	conn := newConn(socket, d.secrets)
	if d.keepAlive > 0 {
		conn.loops.Go(func() {
			defer contain.Panic()
			conn.keepAlive(d.keepAlive)
		})
	}
	return conn, nil
}

func (d *dialer) failure(err error) error {
	// A url.Error quotes the whole URL, query token included.
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if _, ours := errors.AsType[*StatusError](err); !ours && !errors.Is(err, errNotCDP) {
		err = d.secrets.hideIn(err)
	}
	return fmt.Errorf("cannot reach the browser at %s://%s: %w", d.url.Scheme, d.url.Host, err)
}

// secrets are those of one connection: its headers, the address that was given, and the one that discovery found.
// Libraries and servers quote them in errors.
type secrets []interface {
	Scrub(text string) string
	Error(err error) error
}

func (s secrets) hideIn(err error) error {
	for _, secret := range s {
		err = secret.Error(err)
	}
	return err
}

func (s secrets) scrub(text string) string {
	for _, secret := range s {
		text = secret.Scrub(text)
	}
	return text
}
