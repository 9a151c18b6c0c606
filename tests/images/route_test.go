//go:build integration

package images_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"testing"

	"github.com/moby/moby/client"
)

// The real engine is shown as a later one will be: it serves gRPC on its socket, and has lost the two old routes.
func TestBuilderWorksOnAnEngineWithoutTheDeprecatedRoutes(t *testing.T) {
	engine, err := client.New(client.WithHost(requireEnv(t, "SANDBOX_BROWSER_TEST_DOCKER")))
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	through := func(transport http.RoundTripper) http.Handler {
		rewrite := func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: client.DummyHost}) }
		return &httputil.ReverseProxy{Rewrite: rewrite, Transport: transport, FlushInterval: -1}
	}
	api := through(&http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return engine.Dialer()(ctx) }})
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	grpc := through(&http.Transport{Protocols: &h2c, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return engine.DialHijack(ctx, "/grpc", "h2c", nil)
	}})
	later := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch route := path.Base(r.URL.Path); {
		case r.ProtoMajor == 2:
			grpc.ServeHTTP(w, r)
		case route == "grpc" || route == "session":
			http.NotFound(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	}))
	later.Config.Protocols = new(http.Protocols)
	later.Config.Protocols.SetHTTP1(true)
	later.Config.Protocols.SetUnencryptedHTTP2(true)
	later.Start()
	defer later.Close()

	sh := newShell(t)
	tag := sh.newTag("test/later")
	newShell(t, "DOCKER_HOST=tcp://"+later.Listener.Addr().String()).setup(append([]string{"--tag", tag}, fromCache...)...)
	wantAll(t, sh.inside(tag, "openclaw-sandbox-browser --version"), sh.inspect(tag, `{{index .Config.Labels "org.opencontainers.image.version"}}`))
}
