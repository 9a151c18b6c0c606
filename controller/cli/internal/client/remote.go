package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"os"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/rundir"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Remote returns a client of the service at a base URL. It trusts the certificates in caFile or, with none, the
// system's authorities.
func Remote(baseURL, credential, caFile string) (*Client, error) {
	base, err := url.Parse(baseURL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil || base.RawQuery != "":
		return nil, action.Errorf(action.InvalidRequest, "--url must be an http or https URL with no password or query, such as http://127.0.0.1:18791")
	case base.Scheme == "http" && !netpolicy.IsLoopback(base.Hostname()):
		return nil, action.Errorf(action.InvalidRequest, "%s is not on loopback, so http would send the credential in the clear; begin --url with https://", base.Host)
	case credential == "":
		return nil, action.Errorf(action.InvalidRequest, "--url needs a credential: set SANDBOX_BROWSER_TOKEN to the service's secret or to a token")
	}
	return &Client{connect: func(ctx context.Context) (*connection, error) {
		trust, err := tlsTrusting(caFile, base.Hostname()) // Each time, since an mcp process can outlive a certificate.
		if err != nil {
			return nil, err
		}
		conn, err := dial(ctx, base, credential, trust)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return nil, action.Errorf(action.Unavailable, "the service at %s is not trusted, and was sent nothing: %w. Set SANDBOX_BROWSER_CA to a copy of its certificate or its authority's; a generated one is %s in its sandbox-browser directory",
				redact.String(baseURL), err, rundir.ControlCertificateFile)
		} else if err != nil {
			return nil, action.Errorf(action.Unavailable, "cannot reach the service at %s: %w", redact.String(baseURL), err)
		}
		return conn, nil
	}}, nil
}

// tlsTrusting accepts a certificate for host that one in the file has signed. One that is itself in the file is pinned, and
// is accepted under any name: a generated certificate cannot know every address that will lead to it.
func tlsTrusting(caFile, host string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	trusted := x509.NewCertPool()
	text, err := os.ReadFile(caFile)
	if err == nil && !trusted.AppendCertsFromPEM(text) {
		err = errors.New(caFile + " holds none")
	}
	if err != nil {
		return nil, action.Errorf(action.InvalidRequest, "--ca must name a file of certificates in PEM form: %w", err)
	}
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection does it.
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf, intermediates := state.PeerCertificates[0], x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				intermediates.AddCert(certificate)
			}
			chains, err := leaf.Verify(x509.VerifyOptions{Roots: trusted, Intermediates: intermediates})
			if err == nil && len(chains[0]) > 1 { // A pinned certificate is its own chain.
				err = leaf.VerifyHostname(host)
			}
			if err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		},
	}, nil
}
