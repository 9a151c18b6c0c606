//go:build images

package images_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/buildkit/solver/pb"
)

// startOldBuildKit shows the real buildkitd as one before 0.13, which does not list the capability for two exports.
func (s shell) startOldBuildKit() string {
	socket := strings.TrimPrefix(s.startBuildKit(), "unix://")
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	old := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "buildkitd"}) },
		FlushInterval: -1,
		Transport: &http.Transport{Protocols: &h2c, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
		ModifyResponse: func(r *http.Response) error {
			if path.Base(r.Request.URL.Path) != "Ping" {
				return nil
			}
			defer r.Body.Close()
			reply, err := io.ReadAll(r.Body)
			// A name of the same length leaves the message whole.
			capability := []byte(pb.CapMultipleExporters)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(reply, capability, bytes.ToUpper(capability))))
			return err
		},
	})
	old.Config.Protocols = &h2c
	old.Start()
	s.t.Cleanup(old.Close)
	return "tcp://" + old.Listener.Addr().String()
}

func TestAnOldBuildKitIsNotAskedForTwoExports(t *testing.T) {
	sh := newShell(t)
	registry := sh.startRegistry()
	sh.env = append(sh.env, registry.signedIn)
	tag := registry.address + "/team/old:1"
	refusal := sh.setupFails("base", "--tag", tag, "--buildkit", sh.startOldBuildKit(), "--platform", runtime.GOARCH, "--push", "--output", "also.tar")
	wantAll(t, refusal, "one place at a time", "BuildKit 0.13")
	if _, err := os.Stat(filepath.Join(sh.dir, "also.tar")); err == nil || registry.has(t, tag) {
		t.Error("half of the work was done")
	}
}
