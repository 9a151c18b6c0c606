//go:build integration

// Package release_test checks that today's binary opens what earlier releases stored.
package release_test

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var sampleName = flag.String("sample", "", "first store a new sample, in testdata/stored/`NAME`")

// A sample is what one release stored for the household below. Its secrets open nothing else.
//
//	gateway/, node/  two state directories
//	volume/          a sandbox's lasting profile
//	volume.args      the arguments of `docker volume create` that name and label it
//	token, revoked   tokens as their holders have them
const samples = "testdata/stored"

// household is a gateway with a node, and a site to sign in to. Whatever a stored file can name is fixed.
type household struct {
	t             *testing.T
	gateway, node *testbed.User
	site          string
}

func newHousehold(t *testing.T) household {
	address := testbed.HostAddress(t, 60)
	listener, err := net.Listen("tcp", address+":0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A cookie with no expiry, because Chromium ends any other within 400 days.
			if name := r.URL.Query().Get("as"); name != "" {
				http.SetCookie(w, &http.Cookie{Name: "login", Value: name, HttpOnly: true})
			}
			fmt.Fprintf(w, "<!doctype html><h1>Cookies: %s</h1>", r.Header.Get("Cookie"))
		}))
	}()
	browser := `browser: {noSandbox: true, ssrfPolicy: {allowedHostnames: ["` + address + `"]}}`
	sandbox := fmt.Sprintf(`agents: {defaults: {sandbox: {browser: {persist: true, autoStartTimeoutMs: 90000, image: %q}}}}`, os.Getenv("SANDBOX_BROWSER_TEST_IMAGE"))
	gateway := testbed.NewUser(t, `{service: {owner: "sample", public: {listen: "127.0.0.1:19990"}}, `+browser+", "+sandbox+"}")
	gateway.Port = 19800 // Below the ranges that other tests draw.
	gateway.Env = append(gateway.Env, fmt.Sprint("OPENCLAW_GATEWAY_PORT=", gateway.Port))
	return household{t: t, site: "http://" + listener.Addr().String(), gateway: gateway, node: testbed.NewUser(t, "{"+browser+"}")}
}

// shell runs a script in a sample's directory.
func (h household) shell(sample, script string) {
	h.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = sample
	command.Env = append(os.Environ(), "GATEWAY="+h.gateway.Home+"/.openclaw", "NODE="+h.node.Home+"/.openclaw",
		"DOCKER_HOST="+os.Getenv("SANDBOX_BROWSER_TEST_DOCKER"))
	if output, err := command.CombinedOutput(); err != nil {
		h.t.Fatalf("%v: %s", err, output)
	}
}

// connectNode returns when the gateway lists the node as online.
func (h household) connectNode(args ...string) {
	node := h.node.Command(h.t.Context(), append([]string{"node"}, args...)...)
	must(h.t, node.Start())
	h.t.Cleanup(func() { _ = node.Wait() })
	testbed.Eventually(h.t, "the node is online", func() bool { return strings.Contains(h.gateway.Run("nodes"), "online") })
}

var signedInBrowsers = map[string][]string{
	"on-the-host":  {"--target", "host", "--browser-profile", "work"},
	"in-a-sandbox": {"--target", "sandbox"},
}

func (h household) store(sample string) {
	must(h.t, os.MkdirAll(sample, 0o755))
	h.gateway.Run("create-profile", "--name", "work", "--color", "#0066CC")
	for name, where := range signedInBrowsers {
		h.gateway.Run(append(where, "open", h.site+"/?as="+name)...)
		h.gateway.Run(append(where, "stop")...)
	}
	h.gateway.Run("allow", "localhost:5173")
	h.gateway.Run("--agent", "coder", "allow", "[::1]:8443")
	for _, name := range []string{"token", "revoked"} {
		var made struct{ Token, ID string }
		h.gateway.JSON(&made, "--session", "holder", "--sandboxed", "token", "create")
		must(h.t, os.WriteFile(filepath.Join(sample, name), []byte(made.Token), 0o644))
		if name == "revoked" {
			h.gateway.Run("token", "revoke", made.ID)
		}
	}
	var invitation action.InviteReply
	h.gateway.JSON(&invitation, "nodes", "invite", "laptop")
	h.connectNode("--join", invitation.Code)
	h.shell(sample, `
		keep() { mkdir "$2"; to=$PWD/$2; cd "$1"; shift 2; cp -r --parents "$@" "$to"; cd "$OLDPWD"; }
		keep "$GATEWAY" gateway sandbox-browser/secret sandbox-browser/profiles.json sandbox-browser/nodes.json \
			sandbox-browser/allowed.json sandbox-browser/tokens browser/work/user-data/Default/Cookies
		keep "$NODE" node sandbox-browser/node.json
		volume=$(docker volume ls --quiet --filter label=sandbox-browser.owner=sample)
		docker volume inspect --format '{{range $key, $value := .Labels}}--label={{$key}}={{$value}}{{println}}{{end}}{{.Name}}' "$volume" >volume.args
		keep "$(docker volume inspect --format '{{.Mountpoint}}' "$volume")" volume format.json chromium/Default/Cookies`)
}

func (h household) open(sample string) {
	t := h.t
	h.shell(sample, `
		cp -r gateway/. "$GATEWAY"
		cp -r node/. "$NODE"
		chmod -R go= "$GATEWAY" "$NODE" # Git keeps no such mode.
		volume=$(xargs docker volume create <volume.args)
		data=$(docker volume inspect --format '{{.Mountpoint}}' "$volume")
		cp -r volume/. "$data"
		chown -R 1000:1000 "$data"`)
	for name, where := range signedInBrowsers {
		h.gateway.Run(append(where, "open", h.site)...)
		if page := h.gateway.Run(append(where, "snapshot")...); !strings.Contains(page, "login="+name) {
			t.Errorf("the login %s is lost:\n%s", name, page)
		}
		h.gateway.Run(append(where, "stop")...)
	}
	if profiles := h.gateway.Run("--json", "profiles"); !strings.Contains(profiles, "#0066CC") {
		t.Errorf("the created profile has lost its colour:\n%s", profiles)
	}
	for file, want := range map[string]int{"gateway/sandbox-browser/secret": http.StatusOK, "token": http.StatusOK, "revoked": http.StatusUnauthorized} {
		credential, err := os.ReadFile(filepath.Join(sample, file))
		must(t, err)
		if status := statusOf(t, h.gateway, strings.TrimSpace(string(credential)), "/tool"); status != want {
			t.Errorf("%s is answered with %d, want %d", file, status, want)
		}
	}
	if tokens := h.gateway.Run("token", "list"); strings.Count(tokens, "holder") != 1 {
		t.Errorf("want one token in force:\n%s", tokens)
	}
	const allowed = "localhost:5173 for every caller\n[::1]:8443 for agent coder"
	if ports := h.gateway.Run("allow"); filepath.Base(sample) != "1" && !strings.Contains(ports, allowed) {
		t.Errorf("the allowed ports are lost:\n%s", ports)
	}
	h.connectNode()
	h.checkTokensSandbox(sample)
}

// checkTokensSandbox sandboxes every session. The first release's tokens shared the agent's sandbox, and keep it.
func (h household) checkTokensSandbox(sample string) {
	h.gateway.Write(".openclaw/sandbox-browser.json5", fmt.Sprintf(`{service: {files: {dir: %q}}, agents: {defaults: {sandbox: {mode: "all", browser: {enabled: true}}}}}`, h.gateway.FilesDir()))
	token, err := os.ReadFile(filepath.Join(sample, "token"))
	must(h.t, err)
	for _, who := range [][]string{{"--token", string(token)}, {"--session", "holder"}} {
		h.gateway.Run(append(who, "open", h.site)...)
		page := h.gateway.Run(append(who, "snapshot")...)
		if strings.Contains(page, "login=in-a-sandbox") != (filepath.Base(sample) == "1") {
			h.t.Errorf("%s leads to the wrong sandbox:\n%s", who[0], page)
		}
	}
}

func TestWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	if *sampleName != "" {
		t.Run("storing", func(t *testing.T) { newHousehold(t).store(filepath.Join(samples, *sampleName)) })
	}
	all, err := os.ReadDir(samples)
	must(t, err)
	for _, sample := range all {
		t.Run(sample.Name(), func(t *testing.T) { newHousehold(t).open(filepath.Join(samples, sample.Name())) })
	}
}

func statusOf(t *testing.T, user *testbed.User, credential, path string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", user.Port+2, path), nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+credential)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	response.Body.Close()
	return response.StatusCode
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
