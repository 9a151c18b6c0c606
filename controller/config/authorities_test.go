package config_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

func TestAuthoritiesAreReadAsPeopleSaveThem(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	der := server.Certificate().Raw
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("canary")}))
	template := &x509.Certificate{BasicConstraintsValid: true}
	own, err := x509.CreateCertificate(rand.Reader, template, template, server.Certificate().PublicKey, server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own}))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, c := range map[string]struct{ content, problem string }{
		"PEM": {content: clean}, "DER": {content: string(der)}, "UTF-16": {content: wide},
		"BOM and CRLF":        {content: "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"twice, with its key": {content: "# Ours\n" + key + clean + clean},
		"a whole chain":       {content: leaf + clean},
		"only a server's":     {leaf, "no authority's"},
		"only a key":          {key, "and not its key"},
		"empty":               {"", "holds no certificate"},
		"cut short":           {clean + clean[:200], "cut short"},
	} {
		path := filepath.Join(t.TempDir(), "rootCA.pem")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := (&config.Browser{CertificateAuthorities: []string{path}}).Authorities()
		if c.problem == "" && !slices.Equal(got, []string{base64.StdEncoding.EncodeToString(der)}) || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s gave %d certificates, %v", name, len(got), err)
		}
	}
	for path, problem := range map[string]string{t.TempDir(): "not a folder", filepath.Join(t.TempDir(), "gone.pem"): "does not exist"} {
		settings := config.Default()
		settings.Browser.CertificateAuthorities = []string{path}
		if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), "browser.certificateAuthorities[0]") || !strings.Contains(err.Error(), problem) {
			t.Errorf("want %q, got %v", problem, err)
		}
	}
}
