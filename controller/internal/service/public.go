package service

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
)

const certificateFile = "public.pem"

// exposure is how others reach the listener for viewers and nodes.
type exposure struct {
	// tls is nil on loopback, and behind a reverse proxy.
	tls     *tls.Config
	baseURL string
	// pin is set for a generated certificate, which nothing else vouches for.
	pin string
}

func (h home) expose(settings config.Public, bound *net.TCPAddr, log *slog.Logger) (e exposure, err error) {
	host := bound.IP.String()
	if bound.IP.IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return e, err
		}
	}
	if base, err := url.Parse(settings.BaseURL); err == nil && base.Host != "" {
		host = base.Hostname()
	}
	switch {
	case settings.TLSCert != "":
		if e.tls, err = operatorsCertificate(settings, log); err != nil {
			return e, fmt.Errorf("service.public.tlsCert and tlsKey: %w", err)
		}
	case !bound.IP.IsLoopback() && !settings.BehindProxy:
		certificate, err := h.generatedCertificate(host)
		if err != nil {
			return e, fmt.Errorf("%s: %w; remove it to get another, which nodes must join anew", h.path(certificateFile), err)
		}
		sum := sha256.Sum256(certificate.Certificate[0])
		e.tls, e.pin = &tls.Config{Certificates: []tls.Certificate{certificate}}, hex.EncodeToString(sum[:])
	}
	scheme := "http://"
	if e.tls != nil {
		scheme = "https://"
	}
	e.baseURL = cmp.Or(strings.TrimRight(settings.BaseURL, "/"), scheme+net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	if e.tls != nil && !strings.HasPrefix(e.baseURL, scheme) {
		return e, errors.New("service.public.baseUrl must begin with https://, because the listener uses TLS off loopback")
	}
	return e, nil
}

// operatorsCertificate reads the files at each handshake, so that a renewal needs no restart.
func operatorsCertificate(settings config.Public, log *slog.Logger) (*tls.Config, error) {
	var lastGood atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(settings.TLSCert, settings.TLSKey)
		if err == nil {
			lastGood.Store(&certificate)
		}
		return err
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); err != nil {
			log.Warn("service.public.tlsCert cannot be loaded, so the one before it still serves", "error", err)
		}
		return lastGood.Load(), nil
	}}, load()
}

// generatedCertificate is made once and kept, because nodes pin it.
func (h home) generatedCertificate(host string) (tls.Certificate, error) {
	pair, err := os.ReadFile(h.path(certificateFile))
	if errors.Is(err, fs.ErrNotExist) {
		if pair, err = selfSigned(host); err == nil {
			err = stored.Write(h.path(certificateFile), pair)
		}
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair, pair)
}

func selfSigned(host string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "sandbox-browser"}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(20, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), nil
}
