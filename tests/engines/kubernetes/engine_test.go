//go:build kubernetes

// Package kubernetes_test runs the Kubernetes engine and the shipped manifests on a real cluster. The engine has only
// the shipped RBAC; kubectl, which looks on, is the administrator.
package kubernetes_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/enginetest"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/kubernetes"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var settings = config.Kubernetes{Kubeconfig: os.Getenv("SANDBOX_BROWSER_TEST_KUBECONFIG")}

func TestMain(m *testing.M) {
	if settings.Kubeconfig == "" {
		fmt.Println("these tests need a cluster of their own: run make test-kubernetes")
		os.Exit(1)
	}
	m.Run()
}

func newEngine(t *testing.T, settings config.Kubernetes) engine.Engine {
	e := kubernetes.New(settings)
	t.Cleanup(func() { e.Close() })
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.Command("kubectl", args...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func idleSpec(name string) engine.Spec {
	return engine.Spec{Name: name, Image: imageinfo.Browser, Labels: map[string]string{"test": name}, ChromiumSandbox: true,
		Command: []string{"bash", "-c", `trap 'exit 0' TERM; sleep 600 & wait`}}
}

func TestConformance(t *testing.T) {
	enginetest.Run(t, enginetest.Config{Engine: newEngine(t, settings), Image: imageinfo.Browser, NoProcessLimit: true})
}

// The node has no SELinux, so this shows only that the cluster takes the type, and that the installer runs with it.
func TestTheInstallerMayWriteToANodeUnderSELinux(t *testing.T) {
	const fields = "jsonpath={.items[*].spec.initContainers[0].securityContext.seLinuxOptions.type} {.items[*].status.initContainerStatuses[0].state.terminated.reason}"
	testbed.Eventually(t, "the installer has run as spc_t", func() bool {
		return kubectl(t, "-n", "sandbox-browser-seccomp", "get", "pods", "-o", fields) == "spc_t Completed"
	})
}

func TestAPodIsPlacedAsAskedAndOwnsItsSecret(t *testing.T) {
	kubectl(t, "taint", "node", "node", "browsers=only:NoSchedule")
	defer kubectl(t, "taint", "node", "node", "browsers-")
	runtimeClass := exec.Command("kubectl", "apply", "-f", "-")
	runtimeClass.Stdin = strings.NewReader(`{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "plain"}, "handler": "runc"}`)
	must(t, runtimeClass.Run())
	placed := settings
	placed.RuntimeClass, placed.ImagePullSecrets = "plain", []string{"registry"}
	placed.NodeSelector = map[string]string{"kubernetes.io/hostname": "node"}
	placed.Tolerations = []config.Toleration{{Key: "browsers", Operator: "Exists"}}
	const evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	placed.Annotations = map[string]string{evictable: "true"}
	spec := idleSpec("placed")
	spec.Command[2] = `ls /var/run/secrets 2>&1; echo "$PLAIN $TOKEN"; ` + spec.Command[2]
	spec.Env, spec.Secrets = map[string]string{"PLAIN": "$(TOKEN)$$"}, map[string]string{"TOKEN": "canary"}
	spec.Ports, spec.Limits = []int{9222}, engine.Limits{MemoryBytes: 1 << 30, CPUs: 1}
	e := newEngine(t, placed)
	c, err := e.Create(t.Context(), spec)
	must(t, err)
	defer e.Remove(context.Background(), c) //nolint:errcheck // for a test that fails early

	var pod corev1.Pod
	stored := kubectl(t, "get", "pod", c.Name, "-o", "json")
	must(t, json.Unmarshal([]byte(stored), &pod))
	container := pod.Spec.Containers[0]
	if strings.Contains(stored, "canary") || *pod.Spec.RuntimeClassName != "plain" || pod.Spec.ImagePullSecrets[0].Name != "registry" ||
		pod.Annotations[evictable] != "true" || container.ReadinessProbe == nil || len(container.Resources.Requests) != 2 || len(container.Resources.Limits) != 2 {
		t.Errorf("the Pod is %s", stored)
	}
	testbed.Eventually(t, "the Pod has its values as they were given, and no account's token", func() bool {
		log, err := e.Logs(t.Context(), c, 10)
		return err == nil && strings.Contains(log, "No such file") && strings.Contains(log, "$(TOKEN)$$ canary")
	})
	if owner := kubectl(t, "get", "secret", container.EnvFrom[0].SecretRef.Name, "-o", "jsonpath={.metadata.ownerReferences[0].uid}"); owner != c.ID {
		t.Errorf("the Secret's owner is %q, want %s", owner, c.ID)
	}
	must(t, e.Remove(t.Context(), c))
	testbed.Eventually(t, "the Secret is gone", func() bool {
		return kubectl(t, "get", "secret", "--ignore-not-found", container.EnvFrom[0].SecretRef.Name) == ""
	})
}

func TestAPodThatCannotStartGivesTheClustersReasonAndIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*config.Kubernetes, *engine.Spec)
		want  []string
	}{
		"unschedulable": {func(k *config.Kubernetes, _ *engine.Spec) { k.NodeSelector = map[string]string{"absent": "label"} },
			[]string{"0/1 nodes are available", "nodeSelector"}},
		"root":          {func(_ *config.Kubernetes, s *engine.Spec) { s.User = "0" }, []string{`violates PodSecurity "restricted`}},
		"runtime-class": {func(k *config.Kubernetes, _ *engine.Spec) { k.RuntimeClass = "absent" }, []string{`RuntimeClass "absent" not found`}},
		"seccomp": {func(k *config.Kubernetes, _ *engine.Spec) { k.SeccompProfile = "absent.json" },
			[]string{"absent.json", "deploy/kubernetes/seccomp", "chromiumSandbox"}},
		"storage": {func(k *config.Kubernetes, s *engine.Spec) {
			k.StorageClass, s.Volume = "absent", &engine.Volume{Name: s.Name, Path: "/profile"}
		}, []string{`"absent" not found`, "storageClass"}},
		"volume-size": {func(k *config.Kubernetes, s *engine.Spec) {
			k.VolumeSize, s.Volume = 500<<30, &engine.Volume{Name: s.Name, Path: "/profile"}
		}, []string{"no persistent volumes available"}},
		"namespace": {func(k *config.Kubernetes, _ *engine.Spec) { k.Namespace = "sandbox-browser" }, []string{"forbidden", "rbac.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			spoiled, spec := settings, idleSpec(name)
			c.spoil(&spoiled, &spec)
			e := newEngine(t, spoiled)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			_, err := e.Create(ctx, spec)
			for _, want := range c.want {
				if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want a refusal with %q", err, want)
				}
			}
			if spec.Volume != nil {
				must(t, e.RemoveVolume(ctx, spec.Volume.Name))
			}
			if left := kubectl(t, "get", "pods", "-A", "-l", "test="+name, "-o", "name"); left != "" {
				t.Errorf("left %s", left)
			}
		})
	}
}

func TestAPodWhoseControllerDiedBeforeItsSecretCountsAsExited(t *testing.T) {
	kubectl(t, "run", "orphan", "--image", imageinfo.Browser, "--labels", "test=orphan,app.kubernetes.io/name=sandbox-browser-sandbox", "--overrides", `{"spec": {
		"securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": "browser", "image": "`+imageinfo.Browser+`", "envFrom": [{"secretRef": {"name": "orphan-secret"}}],
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`)
	e := newEngine(t, settings)
	found, err := e.List(t.Context(), map[string]string{"test": "orphan"})
	if err != nil || len(found) != 1 || found[0].State != engine.Starting {
		t.Fatalf("at first it is %+v, %v", found, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	c, err := e.Wait(ctx, found[0], engine.Running)
	if err != nil || c.State != engine.Exited || !strings.Contains(c.Exit.Reason, "orphan-secret") {
		t.Errorf("in the end it is %+v, %v", c, err)
	}
	must(t, e.Remove(ctx, found[0]))
}

func TestChecksNameWhatIsMissing(t *testing.T) {
	asRoot := idleSpec("checked")
	asRoot.User = "0"
	for id, settings := range map[string]config.Kubernetes{
		"engine":      {Kubeconfig: t.TempDir() + "/absent"},
		"permissions": {Kubeconfig: settings.Kubeconfig, Namespace: "sandbox-browser"},
		"admission":   settings,
	} {
		checks := newEngine(t, settings).Check(t.Context(), asRoot)
		if !slices.ContainsFunc(checks, func(c engine.Check) bool { return c.ID == id && c.Status == engine.Fail && c.Fix != "" }) {
			t.Errorf("want %s to fail: %+v", id, checks)
		}
	}
}
