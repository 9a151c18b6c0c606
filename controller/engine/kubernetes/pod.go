package kubernetes

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/go-units"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

const (
	containerName = "browser"
	// The shipped NetworkPolicy selects sandboxes by this label.
	nameLabel, nameLabelValue = "app.kubernetes.io/name", "sandbox-browser-sandbox"

	// What the scheduler sets aside for each sandbox: a browser with a page or two.
	requestedMemory   = 256 << 20
	requestedMilliCPU = 100
)

func objectMeta(name string, labels, annotations map[string]string) metav1.ObjectMeta {
	all := map[string]string{nameLabel: nameLabelValue}
	maps.Copy(all, labels)
	return metav1.ObjectMeta{Name: name, Labels: all, Annotations: annotations}
}

// escapeVariables keeps Kubernetes from expanding $(NAME) in a value.
func escapeVariables(value string) string { return strings.ReplaceAll(value, "$", "$$") }

func (c *cluster) pod(spec engine.Spec) (*corev1.Pod, error) {
	uid, gid, err := specfield.User(spec.User)
	if err != nil {
		return nil, err
	}
	container, err := browserContainer(spec)
	if err != nil {
		return nil, err
	}
	podConfig := c.podSettings(spec)
	container.SecurityContext.SeccompProfile = seccompProfile(podConfig.SeccompProfile)
	pod := corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(engine.StopGrace.Seconds())),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(uid)), RunAsGroup: new(int64(gid)), FSGroup: new(int64(gid)),
			FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			// For the containers that a cluster may add. Ours names its own.
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// With the default of 5, each site's name is first tried in every domain of the cluster.
		DNSConfig: &corev1.PodDNSConfig{Nameservers: spec.DNS, Options: []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("1")}}},
	}
	if len(spec.DNS) > 0 {
		pod.DNSPolicy = corev1.DNSNone
	}
	for _, entry := range spec.ExtraHosts {
		name, addr, err := specfield.ExtraHost(entry)
		if err != nil {
			return nil, err
		}
		pod.HostAliases = append(pod.HostAliases, corev1.HostAlias{IP: addr.String(), Hostnames: []string{name}})
	}
	mount := func(path string, source corev1.VolumeSource) {
		name := fmt.Sprintf("volume-%d", len(pod.Volumes))
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
	for _, entry := range spec.Tmpfs {
		path, options := specfield.Tmpfs(entry)
		dir, err := memoryDir(options)
		if err != nil {
			return nil, fmt.Errorf("sandbox.docker.tmpfs has %q: %w", entry, err)
		}
		mount(path, corev1.VolumeSource{EmptyDir: dir})
	}
	if spec.Volume != nil {
		mount(spec.Volume.Path, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: spec.Volume.Name}})
	}
	pod.Containers = []corev1.Container{container}
	applyPlacement(&pod, podConfig)
	annotations := map[string]string{}
	maps.Copy(annotations, podConfig.Annotations)
	maps.Copy(annotations, spec.Annotations)
	return &corev1.Pod{ObjectMeta: objectMeta(spec.Name, spec.Labels, annotations), Spec: pod}, nil
}

// applyPlacement applies the operator's choice of nodes and runtime.
func applyPlacement(pod *corev1.PodSpec, podConfig config.Kubernetes) {
	pod.NodeSelector = podConfig.NodeSelector
	if podConfig.RuntimeClass != "" {
		pod.RuntimeClassName = &podConfig.RuntimeClass
	}
	for _, t := range podConfig.Tolerations {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOperator(t.Operator),
			Value: t.Value, Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds})
	}
	for _, name := range podConfig.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
}

func browserContainer(spec engine.Spec) (corev1.Container, error) {
	if spec.SeccompProfile != "" {
		return corev1.Container{}, errors.New("sandbox.docker.seccompProfile is a file of this machine, which a node cannot read; put it in each kubelet's seccomp directory and name it in sandbox.browser.kubernetes.seccompProfile instead")
	}
	security := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(!spec.WritableRoot),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if spec.AppArmorProfile != "" {
		security.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &spec.AppArmorProfile}
	}
	// The Secret's name is never used twice: the one of an earlier Pod may not have been collected yet.
	secret := corev1.LocalObjectReference{Name: spec.Name + "-" + strings.ToLower(rand.Text()[:10])}
	container := corev1.Container{
		Name: containerName, Image: spec.Image, ImagePullPolicy: corev1.PullIfNotPresent,
		EnvFrom:         []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: secret}}},
		SecurityContext: security,
		Resources:       resources(spec.Limits),
		ReadinessProbe:  readinessProbe(spec.Ports),
	}
	for _, word := range spec.Command {
		container.Args = append(container.Args, escapeVariables(word))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: escapeVariables(spec.Env[name])})
	}
	for _, port := range spec.Ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: int32(port)})
	}
	return container, nil
}

func seccompProfile(name string) *corev1.SeccompProfile {
	if name == string(corev1.SeccompProfileTypeRuntimeDefault) {
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &name}
}

// browserOf finds our container by name, because a service mesh may have put its own before it.
func browserOf(pod *corev1.Pod) corev1.Container {
	for _, container := range pod.Spec.Containers {
		if container.Name == containerName {
			return container
		}
	}
	return corev1.Container{}
}

// secretName is empty for a Pod that we did not make. A cluster may add sources of variables to one that we did.
func secretName(pod *corev1.Pod) string {
	for _, source := range browserOf(pod).EnvFrom {
		if source.SecretRef != nil && strings.HasPrefix(source.SecretRef.Name, pod.Name+"-") {
			return source.SecretRef.Name
		}
	}
	return ""
}

func readinessProbe(ports []int) *corev1.Probe {
	probe := &corev1.Probe{PeriodSeconds: 5, TimeoutSeconds: 5}
	switch {
	case slices.Contains(ports, admin.DefaultPort):
		probe.HTTPGet = &corev1.HTTPGetAction{Path: admin.HealthPath, Port: intstr.FromInt(admin.DefaultPort)}
	case len(ports) > 0:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt(ports[0])}
	default:
		return nil
	}
	return probe
}

func resources(limits engine.Limits) corev1.ResourceRequirements {
	memory, milliCPU := int64(requestedMemory), int64(requestedMilliCPU)
	bounds := corev1.ResourceList{}
	if limits.MemoryBytes > 0 {
		bounds[corev1.ResourceMemory] = *resource.NewQuantity(limits.MemoryBytes, resource.BinarySI)
		memory = min(memory, limits.MemoryBytes)
	}
	if limit := int64(limits.CPUs * 1000); limit > 0 {
		bounds[corev1.ResourceCPU] = *resource.NewMilliQuantity(limit, resource.DecimalSI)
		milliCPU = min(milliCPU, limit)
	}
	return corev1.ResourceRequirements{Limits: bounds, Requests: corev1.ResourceList{
		corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
	}}
}

// memoryDir is a tmpfs. Of its mount options, a Pod can have only the size.
func memoryDir(options []string) (*corev1.EmptyDirVolumeSource, error) {
	dir := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	for _, option := range options {
		if size, isSize := strings.CutPrefix(option, "size="); isSize {
			bytes, err := units.RAMInBytes(size)
			if err != nil {
				return nil, err
			}
			dir.SizeLimit = resource.NewQuantity(bytes, resource.BinarySI)
		}
	}
	return dir, nil
}
