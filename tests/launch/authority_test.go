//go:build integration && linux

package launch_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// authority is a test's own certificate authority.
type authority struct {
	t    *testing.T
	root *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t}
	a.root, a.key = a.issue(&x509.Certificate{Subject: pkix.Name{CommonName: "Test root"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return a
}

func (a *authority) issue(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(a.t, err)
	template.SerialNumber, template.NotBefore, template.NotAfter = big.NewInt(time.Now().UnixNano()), time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	parent, signer := a.root, a.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	must(a.t, err)
	certificate, err := x509.ParseCertificate(der)
	must(a.t, err)
	return certificate, key
}

// serveSite serves the folder site with a new certificate.
func (a *authority) serveSite(host string) (url string, certificate *x509.Certificate) {
	certificate, key := a.issue(&x509.Certificate{IPAddresses: []net.IP{net.ParseIP(host)}, Subject: pkix.Name{CommonName: host}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}})
	server := newServer(a.t, host, http.HandlerFunc(site))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	return server.URL, certificate
}

// preferences are those of a plain Chromium that trusts the authority.
func (a *authority) preferences() []byte {
	content, err := json.Marshal(map[string]any{"certificates": map[string]any{"ca_certificates": [][]byte{a.root.Raw}}})
	must(a.t, err)
	return content
}

// trust names the authority in the settings.
func (b *browser) trust(a *authority) {
	b.authorities = fmt.Sprintf("%q", b.user.Write("rootCA.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}))))
	b.configure(keys{})
}

func TestAnAuthorityIsTrustedForAsLongAsTheSettingsNameIt(t *testing.T) {
	onBothTargets(t, func(t *testing.T, b *browser) {
		ca := newAuthority(t)
		site, certificate := ca.serveSite("127.0.0.1")
		stranger, _ := newAuthority(t).serveSite("127.0.0.1")
		b.user.Run("allow", site, stranger)
		lasting := keys{sandbox: "persist: true,"}
		b.trust(ca)
		b.configure(lasting)

		b.run("open", site+"/login.html")
		b.fail("certificateAuthorities: [", "open", stranger)
		b.fail("is for another name", "open", strings.Replace(site, "127.0.0.1", "localhost", 1))
		for _, store := range []string{".pki/nssdb/cert9.db", ".local/share/pki/nssdb/cert9.db"} {
			if content, _ := os.ReadFile(filepath.Join(b.user.Home, store)); bytes.Contains(content, certificate.RawIssuer) {
				t.Errorf("the authority is in the user's own %s", store)
			}
		}

		b.authorities = ""
		b.configure(lasting)
		b.run("stop")
		b.fail("ERR_CERT_AUTHORITY_INVALID", "open", site+"/login.html?again")
	})
}
