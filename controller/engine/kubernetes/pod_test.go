package kubernetes

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func podFor(t *testing.T, settings config.Kubernetes, spec engine.Spec) *corev1.Pod {
	t.Helper()
	pod, err := (&cluster{settings: settings}).pod(spec)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestASandboxsOwnKeysWinOverTheEngines(t *testing.T) {
	engines := config.Kubernetes{RuntimeClass: "runc", ImagePullSecrets: []string{"registry"}, Tolerations: []config.Toleration{{Key: "a"}}, StorageClass: "slow"}
	spec := engine.Spec{Kubernetes: config.Kubernetes{
		RuntimeClass: "gvisor", NodeSelector: map[string]string{"pool": "risky"}, Tolerations: []config.Toleration{}, StorageClass: "fast", VolumeSize: 5 << 30,
	}}
	pod := podFor(t, engines, spec).Spec
	equal(t, "runtime class", *pod.RuntimeClassName, "gvisor")
	equal(t, "node selector", pod.NodeSelector, map[string]string{"pool": "risky"})
	equal(t, "tolerations", pod.Tolerations, nil)
	equal(t, "pull secrets", pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "registry"}})
	claim := claimFor(engine.Volume{}, (&cluster{settings: engines}).podSettings(spec)).Spec
	equal(t, "claim", *claim.StorageClassName+" "+claim.Resources.Requests.Storage().String(), "fast 5Gi")
}

func TestTheOperatorsAnnotationsJoinOurs(t *testing.T) {
	const evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	pod := podFor(t, config.Kubernetes{Annotations: map[string]string{evictable: "true", "ours": "theirs"}}, engine.Spec{Annotations: map[string]string{"ours": "kept"}})
	equal(t, "annotations", pod.Annotations, map[string]string{evictable: "true", "ours": "kept"})
}

func TestEveryPodNamesItsFilter(t *testing.T) {
	local := func(path string) corev1.SeccompProfile {
		return corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &path}
	}
	for _, c := range []struct {
		spec engine.Spec
		want corev1.SeccompProfile
	}{
		{engine.Spec{ChromiumSandbox: true}, local("sandbox-browser/chromium.json")},
		{engine.Spec{}, local("sandbox-browser/baseline.json")},
		{engine.Spec{Kubernetes: config.Kubernetes{SeccompProfile: "own.json"}}, local("own.json")},
		{engine.Spec{Kubernetes: config.Kubernetes{SeccompProfile: "RuntimeDefault"}}, corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
	} {
		equal(t, "filter", browserOf(podFor(t, config.Kubernetes{}, c.spec)).SecurityContext.SeccompProfile, &c.want)
	}
}

func TestWhatAMeshInjectsIsPassedOver(t *testing.T) {
	pod := podFor(t, config.Kubernetes{}, engine.Spec{Name: "box", Ports: []int{9222}})
	browser := pod.Spec.Containers[0]
	secret := browser.EnvFrom[0].SecretRef.Name
	browser.EnvFrom = append([]corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{}}}, browser.EnvFrom...)
	pod.Spec.Containers = []corev1.Container{{Name: "proxy", Ports: []corev1.ContainerPort{{ContainerPort: 4143}}}, browser}
	pod.Status = corev1.PodStatus{PodIP: "192.0.2.1", ContainerStatuses: []corev1.ContainerStatus{
		{Name: "proxy"}, {Name: containerName, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}}
	equal(t, "secret", secretOf(pod, nil).Name, secret)
	equal(t, "addresses", describe(pod).Addresses, map[int]string{9222: "192.0.2.1:9222"})
}
