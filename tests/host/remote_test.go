//go:build integration

package host_test

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func wantNoCanary(t *testing.T, u *testbed.User, output string) {
	t.Helper()
	for _, command := range []string{"status", "profiles", "tabs", "doctor", "config check", "service logs"} {
		out, err := u.Try(strings.Fields(command)...)
		output += fmt.Sprintln(out, err)
	}
	if strings.Contains(output, "CANARY") {
		t.Errorf("a secret shows in:\n%s", output)
	}
}

func TestARemoteProfileDrivesOurImageThroughItsRelay(t *testing.T) {
	t.Parallel()
	bed := dockerbed.New(t)
	gateway := bed.Gateway(t)
	site := &httptest.Server{Listener: must(net.Listen("tcp", gateway+":0")), Config: &http.Server{Handler: http.HandlerFunc(shop)}}
	site.Start()
	defer site.Close()

	env := []string{"OPENCLAW_BROWSER_CDP_AUTH_TOKEN=CANARY", "OPENCLAW_BROWSER_HEADLESS=1", "OPENCLAW_BROWSER_NO_SANDBOX=1", "OPENCLAW_BROWSER_AUTO_START_TIMEOUT_MS=90000", testbed.NoCRLSetUpdates}
	relay := bed.Run(t, env) + ":9222"

	u := testbed.NewUser(t, fmt.Sprintf(`{browser: {defaultProfile: "image", ssrfPolicy: {allowedHostnames: [%q]}}}`, gateway))
	output := u.Run("create-profile", "--name", "image", "--cdp-url", "http://openclaw:CANARY@"+relay)
	output += u.Run("create-profile", "--name", "wrong", "--cdp-url", "http://openclaw:CANARY-2@"+relay)
	testbed.Eventually(t, "the relay answers", func() bool { return status(u).CDPHTTP })

	output += u.Fail("401", "--browser-profile", "wrong", "start")
	output += u.Run("open", site.URL+"/login")
	wantTitle(t, u, site.URL, signedIn)
	wantText(t, u.Run("snapshot"), `button "Buy"`)
	u.Run("stop")
	wantTitle(t, u, site.URL, signedIn)
	wantNoCanary(t, u, output)

	u.Run("delete-profile", "--name", "wrong")
	u.Fail(`no profile "wrong"`, "--browser-profile", "wrong", "status")
}

func TestARemoteProfileWorksOverTLSAndChecksTheCertificate(t *testing.T) {
	t.Parallel()
	testbed.RequireIsolation(t)
	browser, site := testbed.StartChromium(t), startShop(t)
	forward := &httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(browser.URL)))
		r.Out.URL.RawQuery = ""
	}}
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "CANARY-1" || r.URL.Query().Get("token") != "CANARY-2" || r.Header.Get("X-Api-Key") != "CANARY-3" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer provider.Close()

	authority, downloads := "me:CANARY-1@"+provider.Listener.Addr().String(), t.TempDir()
	u := testbed.NewUser(t, settings(fmt.Sprintf(`profiles: {
		openclaw: {cdpUrl: "https://%s?token=${TOKEN}", cdpHeaders: {"x-api-key": "${KEY}"}, cdpDownloadDir: %q},
		direct: {cdpUrl: "wss://%[1]s%[3]s?token=${TOKEN}", cdpHeaders: {"X-Api-Key": "CANARY-3"}}}`,
		authority, downloads, must(url.Parse(browser.SocketURL)).Path)))
	u.Write(".openclaw/.env", "TOKEN=CANARY-2\nKEY=CANARY-3\n")
	output := u.Fail("certificate", "start")
	u.Run("service", "stop")

	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw})
	u.Env = append(u.Env, "SSL_CERT_FILE="+u.Write("root.pem", string(root)))
	if !status(u).CDPHTTP {
		t.Error("status does not get past the provider's check")
	}
	wantTitle(t, u, site, "visitor")
	u.Run("evaluate", "--fn", `Object.assign(document.createElement("a"), {href: "/", download: "shop.html"}).click()`)
	testbed.Eventually(t, "the browser has saved the file on its machine", func() bool {
		_, err := os.Stat(filepath.Join(downloads, "shop.html"))
		return err == nil
	})
	output += u.Run("--browser-profile", "direct", "tabs")
	wantText(t, output, site)
	wantNoCanary(t, u, output)
}
