//go:build kubernetes

package kubernetes_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/kubernetes"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

func apply(t *testing.T, manifest string) {
	t.Helper()
	command := exec.Command("kubectl", "apply", "-f", "-")
	command.Stdin, command.Stderr = strings.NewReader(manifest), t.Output()
	must(t, command.Run())
}

func startIdle(t *testing.T, e engine.Engine, spec engine.Spec) (engine.Container, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	c, err := e.Create(ctx, spec)
	if err == nil {
		t.Cleanup(func() { must(t, e.Remove(context.Background(), c)) })
	}
	return c, err
}

func TestASessionOutlivesItsNode(t *testing.T) {
	rig := flow.NewRig(t, flow.Config{NewEngine: func() engine.Engine { return kubernetes.New(settings) }, Image: imageinfo.Browser, Host: node})
	agent := rig.Start().Agent("stranded")
	agent.Do(action.Start{})
	name := agent.Sandbox().Name
	var pod corev1.Pod
	must(t, json.Unmarshal([]byte(kubectl(t, "get", "pod", name, "-o", "json")), &pod))
	agent.Do(action.Stop{})

	t.Log("the same Pod, last seen running on a node that has no kubelet, is evicted")
	apply(t, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "dead"}, "spec": {"unschedulable": true}}`)
	defer kubectl(t, "delete", "node", "dead")
	pod.UID, pod.ResourceVersion, pod.Spec.NodeName = "", "", "dead"
	manifest, err := json.Marshal(pod)
	must(t, err)
	apply(t, string(manifest))
	kubectl(t, "patch", "pod", name, "--subresource", "status", "-p",
		`{"status": {"phase": "Running", "containerStatuses": [{"name": "browser", "state": {"running": {}}}]}}`)
	kubectl(t, "delete", "pod", name, "--wait=false")

	agent.Do(action.Open{URL: rig.Site.URL})
	if on := kubectl(t, "get", "pod", name, "-o", "jsonpath={.spec.nodeName}"); on != "node" {
		t.Errorf("the session's Pod is on %q", on)
	}
}

func TestAStartOutlastsANetworkThatFailsAtFirst(t *testing.T) {
	file := os.Getenv("SANDBOX_BROWSER_TEST_CNI")
	working, err := os.ReadFile(file)
	must(t, err)
	mend := func() { must(t, os.WriteFile(file, working, 0o600)) }
	defer mend()
	// The only address to hand out is the gateway's own.
	must(t, os.WriteFile(file, bytes.Replace(working, []byte(`"subnet"`), []byte(`"rangeStart": "10.244.0.1", "rangeEnd": "10.244.0.1", "subnet"`), 1), 0o600))
	e, started := newEngine(t, settings), make(chan error, 1)
	go func() {
		_, err := startIdle(t, e, idleSpec("late-address"))
		started <- err
	}()
	testbed.Eventually(t, "the node has failed to make the Pod", func() bool {
		return kubectl(t, "get", "events", "-o", "name", "--field-selector", "involvedObject.name=late-address,reason=FailedCreatePodSandBox") != ""
	})
	mend()
	must(t, <-started)
}

func TestAStartWaitsForAPlaceholderToGiveWay(t *testing.T) {
	free := resource.MustParse(kubectl(t, "get", "node", "node", "-o", "jsonpath={.status.allocatable.cpu}"))
	for taken := range strings.FieldsSeq(kubectl(t, "get", "pods", "-A", "-o", "jsonpath={..spec.containers[*].resources.requests.cpu}")) {
		free.Sub(resource.MustParse(taken))
	}
	apply(t, `{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "placeholder"}, "value": -10}`)
	apply(t, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "placeholder"}, "spec": {
		"priorityClassName": "placeholder", "terminationGracePeriodSeconds": 2,
		"securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": "idle", "image": "`+imageinfo.Browser+`", "args": ["sleep", "600"], "resources": {"requests": {"cpu": "`+free.String()+`"}},
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`)
	kubectl(t, "wait", "--for=condition=Ready", "pod/placeholder", "--timeout", "2m")
	_, err := startIdle(t, newEngine(t, settings), idleSpec("preempting"))
	must(t, err)
	if left := kubectl(t, "get", "pod", "placeholder", "--ignore-not-found", "-o", "name"); left != "" {
		t.Error("the placeholder was not in the way")
	}
}

// Under gVisor the node sees every port as this one: closed.
func TestAPortForwardThatFailsGivesTheNodesReason(t *testing.T) {
	apply(t, `{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "own-stack"}, "handler": "runc"}`)
	classed, spec := settings, idleSpec("closed-port")
	classed.RuntimeClass, spec.Ports = "own-stack", []int{9222}
	e := newEngine(t, classed)
	c, err := startIdle(t, e, spec)
	must(t, err)
	conn, err := e.Dial(t.Context(), c, 9222)
	must(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n") // It may have failed already.
	if _, err = io.ReadAll(conn); err == nil {
		t.Fatal("the connection only ended")
	}
	flow.Contains(t, err.Error(), "refused", "own-stack", "in the cluster")
	if checks := e.Check(t.Context(), spec); !slices.ContainsFunc(checks, func(c engine.Check) bool { return c.ID == "route" && c.Status == engine.Warn }) {
		t.Errorf("no check warns of the route: %+v", checks)
	}
}
