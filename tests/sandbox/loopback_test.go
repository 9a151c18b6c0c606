//go:build integration && linux

package sandbox_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
)

func TestAnAllowedPortIsTheControllersLoopback(t *testing.T) {
	o := newOperator(t)
	o.configure("", "")
	port, port6 := flow.StartDevServer(t, "127.0.0.1"), flow.StartDevServer(t, "[::1]")
	visit := func(host string, port int) string {
		t.Helper()
		o.patiently("navigate", fmt.Sprintf("http://%s:%d/", host, port))
		o.patiently("wait", "--text", "reloaded secure=true")
		page := o.patiently("text")
		flow.Contains(t, page, fmt.Sprintf("Host %s:%d", host, port))
		return page
	}

	refusal := o.Fail("blocked", "open", fmt.Sprint("http://localhost:", port))
	command := regexp.MustCompile(`sandbox-browser (allow .*)`).FindStringSubmatch(refusal)
	if command == nil {
		t.Fatalf("the refusal gives no command:\n%s", refusal)
	}
	flow.Contains(t, o.Run(strings.Fields(command[1])...), "every caller")
	for _, host := range []string{"localhost", "127.0.0.1", "app.localhost"} {
		visit(host, port)
	}
	o.patiently("evaluate", "--fn", fmt.Sprintf("fetch('http://localhost:%d/').catch(() => {})", o.site.Port))

	o.Run("service", "stop")
	flow.Contains(t, visit("localhost", port), "seen=before")
	flow.Contains(t, o.Run("cookies"), "seen")
	o.Run("allow", fmt.Sprint("localhost:", port6))
	visit("localhost", port6)
	visit("[::1]", port6)
	o.Fail("connection refused", "navigate", fmt.Sprint("http://127.0.0.1:", port6))

	o.Run("allow", "--remove", fmt.Sprint("localhost:", port))
	o.Fail("sandbox-browser allow", "navigate", fmt.Sprint("http://localhost:", port))

	// This setting is for the host's browser, and must not give a sandbox every local service.
	o.configure(`browser: {ssrfPolicy: {allowedHostnames: ["localhost"]}},`, "")
	o.Fail(fmt.Sprint("sandbox-browser allow localhost:", o.site.Port), "navigate", fmt.Sprint("http://localhost:", o.site.Port))
	if n := o.site.Connections(); n != 0 {
		t.Errorf("a port that was never allowed saw %d connections", n)
	}
}

func TestAnOAuthRedirectComesBackToAnAllowedPort(t *testing.T) {
	o := newOperator(t)
	o.configure("", "")
	app := fmt.Sprint("localhost:", flow.StartDevServer(t, "127.0.0.1"))
	callback := "http://" + app + "/callback"
	const password = "open sesame"
	provider, err := apps.StartOIDC(t.Context(), apps.Options{}, callback, password)
	must(t, err)
	defer provider.Stop()
	o.Run("allow", app)
	o.Run("allow", strings.TrimPrefix(provider.URL, "http://"))

	// An app keeps its state in a cookie, which must come back with the code.
	o.patiently("navigate", "http://"+app)
	o.patiently("navigate", provider.URL+"/auth?client_id=app&response_type=code&scope=openid&redirect_uri="+url.QueryEscape(callback))
	o.patiently("type", o.ref("Enter any login"), apps.OIDCUser)
	o.patiently("type", o.ref("and password"), password, "--submit")
	o.patiently("wait", "--text", "Authorize")
	o.patiently("click", o.ref("Continue"))
	o.patiently("wait", "--text", "Host "+app)
	flow.Contains(t, o.patiently("text"), "seen=before")
	flow.Contains(t, o.patiently("tabs"), callback+"?code=")
}
