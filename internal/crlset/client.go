package crlset

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/net/proxy"

	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Egress is a browser's network policy and upstream proxy.
type Egress struct {
	Rules netpolicy.Rules
	// Upstream is the URL of a proxy, with its credentials, or empty.
	Upstream string
}

// client goes through an egress proxy of its own, which has no port, so what it may reach is opened to no page. It
// has the browser's upstream and rules, but is not held to a list of allowed hosts: the server chooses the host of
// the download.
type client struct {
	http   *http.Client
	egress *netpolicy.Proxy
}

func (s Source) newClient(network Egress) (*client, error) {
	rules := network.Rules
	if private := rules.DangerouslyAllowPrivateNetwork; private != nil && !*private {
		rules.DangerouslyAllowPrivateNetwork = nil
	}
	rules.AllowedHostnames = append(slices.Clone(rules.AllowedHostnames), s.Host())
	policy, policyErr := netpolicy.NewPolicy(rules)
	upstream, upstreamErr := netpolicy.ParseUpstream(network.Upstream)
	egress := netpolicy.NewProxy(netpolicy.Options{})
	socks, socksErr := proxy.SOCKS5("pipe", "", nil, pipeDialer{egress})
	if err := errors.Join(policyErr, upstreamErr, socksErr); err != nil {
		return nil, err
	}
	c := &client{egress: egress, http: &http.Client{Transport: &http.Transport{
		DialContext: socks.(proxy.ContextDialer).DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerSize,
	}}}
	c.egress.SetUpstream(upstream)
	c.egress.SetPolicy(policy)
	return c, nil
}

func (c *client) close() { c.egress.Close() }

// explain prefers the proxy's reason, and leaves out the URL, which may hold a secret.
func (c *client) explain(err error) error {
	if refusals := c.egress.Refusals(0); len(refusals) > 0 {
		return errors.New(refusals[0].Message())
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

type pipeDialer struct{ egress *netpolicy.Proxy }

func (d pipeDialer) Dial(_, _ string) (net.Conn, error) { return d.egress.Pipe(), nil }
