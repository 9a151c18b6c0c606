package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

// maxLogFetch bounds the last lines as the kubelet sends them. It cuts their end, where we keep it.
const maxLogFetch = 16 << 20

func (c *cluster) readPod(ctx context.Context, container engine.Container) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := c.get(pods).Name(container.Name).Do(ctx).Into(pod)
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != container.ID {
		return nil, fmt.Errorf("%w: the Pod %s", engine.ErrNotFound, container.Name)
	}
	return pod, c.wrapError("reading the Pod "+container.Name, err)
}

// Image is unsupported: only a node sees an image, and only once it runs a Pod.
func (c *cluster) Image(context.Context, string) (engine.Image, error) {
	return engine.Image{}, errors.ErrUnsupported
}

// Memory is unsupported: the figure is in the metrics API, which a cluster need not have.
func (c *cluster) Memory(context.Context, engine.Container) (int64, error) {
	return 0, errors.ErrUnsupported
}

func (c *cluster) Secrets(ctx context.Context, container engine.Container) (map[string]string, error) {
	pod, err := c.readPod(ctx, container)
	if err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if err := c.get(secrets).Name(secretName(pod)).Do(ctx).Into(&secret); err != nil {
		return nil, c.wrapError("reading the secrets of "+container.Name, err)
	}
	values := make(map[string]string, len(secret.Data))
	for name, value := range secret.Data {
		values[name] = string(value)
	}
	return values, nil
}

func (c *cluster) Logs(ctx context.Context, container engine.Container, lines int) (string, error) {
	pod, err := c.readPod(ctx, container)
	if err != nil {
		return "", err
	}
	if state := containerState(pod); state.Running == nil && state.Terminated == nil {
		return "", nil
	}
	log, err := c.get(pods).Name(pod.Name).SubResource("log").Param("container", containerName).
		Param("tailLines", strconv.Itoa(lines)).Param("limitBytes", strconv.Itoa(maxLogFetch)).Do(ctx).Raw()
	if err != nil {
		return "", c.wrapError("reading the log of "+pod.Name, err)
	}
	return string(log[max(0, len(log)-engine.MaxLogBytes):]), nil
}

func (c *cluster) Check(ctx context.Context, spec engine.Spec) []engine.Check {
	missing, err := c.missingPermissions(ctx)
	if err != nil {
		return lazy.Unreachable(err, connectionFix)
	}
	route := "by port-forward"
	if c.inCluster {
		route = "at their addresses"
	}
	checks := []engine.Check{{ID: "engine", Status: engine.Pass, Summary: fmt.Sprintf("Kubernetes, namespace %s, with Pods reached %s", c.namespace, route)}}
	add := func(id string, status engine.CheckStatus, summary, fix string) {
		checks = append(checks, engine.Check{ID: id, Status: status, Summary: summary, Fix: fix})
	}
	if len(missing) > 0 {
		add("permissions", engine.Fail, "we may not "+strings.Join(missing, ", "),
			"apply deploy/kubernetes/rbac.yaml, and port-forward.yaml outside the cluster; or set sandbox.browser.kubernetes.namespace")
		return checks
	}
	spec.Name = "sandbox-browser-check"
	pod, err := c.pod(spec)
	if err == nil {
		err = c.request(http.MethodPost, pods).Param("dryRun", metav1.DryRunAll).Body(pod).Do(ctx).Error()
	}
	if err != nil {
		add("admission", engine.Fail, err.Error(), "change the setting that it names, or the namespace's quota or policy")
	} else {
		add("admission", engine.Pass, "the cluster would admit a sandbox", "")
	}
	if name := c.podSettings(spec).SeccompProfile; seccompProfile(name).LocalhostProfile == nil {
		add("seccomp", engine.Warn, "the seccomp filter is left to each node's runtime, which may have none", "remove sandbox.browser.kubernetes.seccompProfile, and install ours: kubectl apply -k deploy/kubernetes/seccomp")
	} else {
		add("seccomp", engine.Warn, "only a start can show whether the nodes have the seccomp profile "+name, "run doctor --deep; to install it: kubectl apply -k deploy/kubernetes/seccomp")
	}
	if class := c.podSettings(spec).RuntimeClass; class != "" && !c.inCluster {
		add("route", engine.Warn, noForwarding+", and sandboxes get the runtime class "+class, noForwardingFix)
	}
	if spec.Limits.Pids > 0 || len(spec.Limits.Ulimits) > 0 {
		add("limits", engine.Warn, "a Pod has no limit on processes and no ulimits of its own", "set podPidsLimit in the kubelets' configuration")
	}
	return checks
}

// missingPermissions asks the cluster about each verb that the engine uses.
func (c *cluster) missingPermissions(ctx context.Context) (missing []string, err error) {
	needed := [][2]string{{pods, "create get list watch delete"}, {"pods/log", "get"}, {secrets, "create get"}, {claims, "create get list watch delete"}, {events, "list watch"}}
	if !c.inCluster {
		needed = append(needed, [2]string{"pods/portforward", "get create"})
	}
	for _, need := range needed {
		resource, subresource, _ := strings.Cut(need[0], "/")
		for verb := range strings.FieldsSeq(need[1]) {
			question := fmt.Appendf(nil, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
				"spec": {"resourceAttributes": {"namespace": %q, "verb": %q, "resource": %q, "subresource": %q}}}`, c.namespace, verb, resource, subresource)
			body, err := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
				SetHeader("Content-Type", "application/json").Body(question).Do(ctx).Raw()
			var answer struct{ Status struct{ Allowed bool } }
			if err == nil {
				err = json.Unmarshal(body, &answer)
			}
			if err != nil {
				return nil, c.wrapError("asking the cluster what we may do", err)
			}
			if !answer.Status.Allowed {
				missing = append(missing, verb+" "+need[0])
			}
		}
	}
	return missing, nil
}
