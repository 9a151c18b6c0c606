//go:build kubernetes

package kubernetes_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/kubernetes"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/engines/cost"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var node = os.Getenv("SANDBOX_BROWSER_TEST_NODE")

// From outside the cluster, so by port-forward.
func TestAPersonSignsInForAnAgentAndTheLoginLasts(t *testing.T) {
	flow.Run(t, flow.Config{NewEngine: func() engine.Engine { return kubernetes.New(settings) }, Image: imageinfo.Browser, Host: node})
}

// replica is one Pod of the shipped Deployment.
type replica struct{ name, address string }

func (r replica) send(port int, method, path, credential, body string) (status int, reply string) {
	request, err := http.NewRequest(method, fmt.Sprintf("http://%s:%d%s", r.address, port, path), strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Content-Type", "application/json")
	if credential != "" {
		request.Header.Set("Authorization", "Bearer "+credential)
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

const controlPort, publicPort = 18791, 18792

func (r replica) call(t *testing.T, method, path, credential, body string) string {
	t.Helper()
	status, reply := r.send(controlPort, method, path, credential, body)
	if status != http.StatusOK {
		t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return reply
}

// deploy applies the shipped manifests, with the node allowed as a user would allow it, and returns the replicas that
// the Service lists.
func deploy(t *testing.T) []replica {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(testbed.Root(t), "deploy", "kubernetes"))))
	file := filepath.Join(dir, "sandbox-browser.json5")
	shipped, err := os.ReadFile(file)
	must(t, err)
	policy := fmt.Sprintf("enabled: false, ssrfPolicy: {allowedHostnames: [%q]}", node)
	must(t, os.WriteFile(file, []byte(strings.Replace(string(shipped), "enabled: false", policy, 1)), 0o600))
	kubectl(t, "apply", "-k", dir)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(kubectl(t, "-n", "sandbox-browser", "logs", "-l", "app.kubernetes.io/name=sandbox-browser", "--tail", "30"))
		}
	})
	kubectl(t, "-n", "sandbox-browser", "rollout", "status", "deployment/controller", "--timeout", "3m")
	var replicas []replica
	testbed.Eventually(t, "the Service has two replicas", func() bool {
		replicas = nil
		for line := range strings.Lines(kubectl(t, "-n", "sandbox-browser", "get", "endpointslices", "-o",
			`jsonpath={range .items[*].endpoints[?(@.conditions.ready==true)]}{.targetRef.name} {.addresses[0]}{"\n"}{end}`)) {
			name, address, _ := strings.Cut(strings.TrimSpace(line), " ")
			replicas = append(replicas, replica{name, address})
		}
		return len(replicas) == 2
	})
	return replicas
}

func TestTwoReplicasInTheClusterServeOneSession(t *testing.T) {
	// They must reach Pods at their addresses.
	forwarding := filepath.Join(testbed.Root(t), "deploy", "kubernetes", "port-forward.yaml")
	kubectl(t, "delete", "-f", forwarding)
	defer kubectl(t, "apply", "-f", forwarding)
	replicas, site := deploy(t), flow.NewSite(t, node)
	first, second := replicas[0], replicas[1]
	secret, err := base64.StdEncoding.DecodeString(kubectl(t, "-n", "sandbox-browser", "get", "secret", "controller", "-o", "jsonpath={.data.token}"))
	must(t, err)
	var made struct{ Token string }
	must(t, json.Unmarshal([]byte(first.call(t, "POST", "/tokens", string(secret), `{"session": "worker"}`)), &made))
	token := made.Token

	var calls sync.WaitGroup
	for i := range 10 {
		calls.Go(func() {
			if status, reply := replicas[i%2].send(controlPort, "POST", "/start", token, "{}"); status != http.StatusOK {
				t.Errorf("a first call gave %d %s", status, reply)
			}
		})
	}
	calls.Wait()
	sandboxes := func() []string {
		return strings.Fields(kubectl(t, "get", "pods", "-l", "sandbox-browser.owner=fleet", "-o", "jsonpath={.items[*].metadata.uid}"))
	}
	agreed := sandboxes()
	if len(agreed) != 1 {
		t.Fatalf("the replicas made %d Pods", len(agreed))
	}
	kubectl(t, "wait", "--for=condition=Ready", "pods", "-l", "sandbox-browser.owner=fleet", "--timeout", "2m")

	first.call(t, "POST", "/tabs/open", token, fmt.Sprintf(`{"url": %q}`, site.URL+"/sign-in"))
	flow.Contains(t, second.call(t, "GET", "/snapshot", token, ""), "Signed in")

	var view struct{ Link string }
	must(t, json.Unmarshal([]byte(first.call(t, "POST", "/view", token, "{}")), &view))
	link, err := url.Parse(view.Link)
	must(t, err)
	redeem := func(r replica) int {
		status, _ := r.send(publicPort, "POST", link.Path+"session", "", fmt.Sprintf(`{"ticket": %q}`, link.Fragment))
		return status
	}
	if there, again := redeem(second), redeem(first); there != http.StatusOK || again != http.StatusGone {
		t.Errorf("%s gave %d on the other replica and then %d, want 200 and 410", link.Path, there, again)
	}
	flow.Contains(t, second.call(t, "GET", "/metrics", token, ""), `sandboxes{state="running"} 1`)
	flow.Contains(t, kubectl(t, "-n", "sandbox-browser", "exec", second.name, "--", "sandbox-browser", "--target", "sandbox", "doctor"), "at their addresses")

	kubectl(t, "-n", "sandbox-browser", "delete", "pod", first.name)
	flow.Contains(t, second.call(t, "GET", "/snapshot", token, ""), "Signed in")
	if now := sandboxes(); len(now) != 1 || now[0] != agreed[0] {
		t.Errorf("after a replica ended, the Pods are %v, want %v", now, agreed)
	}
}

func BenchmarkSandbox(b *testing.B) {
	cost.Measure(b, kubernetes.New(settings), imageinfo.Browser, node)
}
