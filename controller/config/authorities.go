package config

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These have room for a system's whole bundle, and keep a sandbox's environment within what every engine takes.
const (
	maxAuthorities    = 300
	maxAuthorityBytes = 16 << 10
	maxAuthoritiesSum = 384 << 10
)

// Authorities reads the files of CertificateAuthorities, and returns each certificate as base64 of its DER.
func (b *Browser) Authorities() (encoded []string, err error) {
	sum := 0
	for i, path := range b.CertificateAuthorities {
		certificates, err := readAuthorities(path)
		if err != nil {
			return nil, fmt.Errorf("browser.certificateAuthorities[%d]: %s %w", i, path, err)
		}
		for _, certificate := range certificates {
			der := certificate.Raw
			if text := base64.StdEncoding.EncodeToString(der); !slices.Contains(encoded, text) {
				encoded, sum = append(encoded, text), sum+len(der)
			}
			if len(encoded) > maxAuthorities || len(der) > maxAuthorityBytes || sum > maxAuthoritiesSum {
				return nil, fmt.Errorf("browser.certificateAuthorities[%d]: %s passes the limit of %d certificates, %d KiB each and %d KiB in all; list only your own authorities",
					i, path, maxAuthorities, maxAuthorityBytes>>10, maxAuthoritiesSum>>10)
			}
		}
	}
	return encoded, nil
}

// readAuthorities leaves out a server's own certificate: given one, Chromium takes that server's for malformed.
func readAuthorities(path string) ([]*x509.Certificate, error) {
	certificates, err := readCertificates(path)
	certificates = slices.DeleteFunc(certificates, func(c *x509.Certificate) bool { return c.BasicConstraintsValid && !c.IsCA })
	if err == nil && len(certificates) == 0 {
		err = errors.New("holds a server's certificate, and no authority's; name the one that signed it. If it is self-signed, make another with mkcert")
	}
	return certificates, err
}

// readCertificates takes PEM or DER. A key in the same file is left there.
func readCertificates(path string) (certificates []*x509.Certificate, err error) {
	content, err := readFile(path)
	switch {
	case err != nil:
		cause := fmt.Sprintf("name each file of certificates, of at most %d MB, and not a folder", maxFileSize>>20)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			cause = pathErr.Err.Error()
		}
		return nil, fmt.Errorf("cannot be read: %s", cause)
	case content == nil:
		return nil, errors.New("does not exist; name a file of certificates, such as the rootCA.pem in `mkcert -CAROOT`")
	}
	if certificate, err := x509.ParseCertificate(content); err == nil {
		return []*x509.Certificate{certificate}, nil
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, fmt.Errorf("is not text: %w", err)
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("has a certificate, number %d, that cannot be read (%w); remove it", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	if bytes.Count(content, []byte("-----BEGIN CERTIFICATE-----")) > len(certificates) { // pem.Decode passes over those.
		return nil, errors.New("has a certificate that is cut short or damaged; copy it again")
	}
	if certificates == nil {
		return nil, errors.New("holds no certificate; name the authority's certificate in PEM or DER form, such as rootCA.pem, and not its key")
	}
	return certificates, nil
}

func (c *checker) authorities(b *Browser) {
	if _, err := b.Authorities(); err != nil {
		key, message, _ := strings.Cut(err.Error(), ": ")
		c.fail(key, "%s", message)
	}
}
