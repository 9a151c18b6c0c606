// Package kubernetes runs each sandbox as a Pod that the "restricted" Pod Security level admits.
//
// It needs only the permissions of deploy/kubernetes. In a cluster it reaches a Pod at its address, and from outside
// by port-forward, with the usual kubeconfig.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/lazy"
)

const (
	// Where deploy/kubernetes/seccomp puts our filters, under the kubelet's seccomp directory.
	chromiumProfile = "sandbox-browser/chromium.json"
	baselineProfile = "sandbox-browser/baseline.json"

	connectionFix = "check that `kubectl get pods` works, or set sandbox.browser.kubernetes.kubeconfig and .context"
	// A start takes six requests, and client-go's default of 5 a second would queue them.
	requestsPerSecond = 100
)

// New returns the engine. Where a setting is empty it uses the kubeconfig, context and namespace that kubectl would,
// the seccomp profiles of deploy/kubernetes/seccomp, and claims of 2 GiB in the default storage class. The keys that a
// sandbox has in [engine.Spec] win over these.
func New(settings config.Kubernetes) engine.Engine {
	return kubernetes{lazy.New("kubernetes", connectionFix, func(context.Context) (*cluster, error) {
		c, err := connect(settings)
		if err != nil {
			return nil, fmt.Errorf("%w: no Kubernetes cluster is configured (%w); %s", engine.ErrUnavailable, err, connectionFix)
		}
		return c, nil
	})}
}

// podSettings merges the spec's keys for one Pod and its claim over the engine's own.
func (c *cluster) podSettings(spec engine.Spec) config.Kubernetes {
	podConfig, shipped := spec.Kubernetes, baselineProfile
	if spec.ChromiumSandbox {
		shipped = chromiumProfile
	}
	podConfig.SeccompProfile = cmp.Or(podConfig.SeccompProfile, c.settings.SeccompProfile, shipped)
	podConfig.RuntimeClass = cmp.Or(podConfig.RuntimeClass, c.settings.RuntimeClass)
	podConfig.StorageClass = cmp.Or(podConfig.StorageClass, c.settings.StorageClass)
	podConfig.VolumeSize = cmp.Or(podConfig.VolumeSize, c.settings.VolumeSize, 2<<30)
	if podConfig.NodeSelector == nil {
		podConfig.NodeSelector = c.settings.NodeSelector
	}
	if podConfig.Annotations == nil {
		podConfig.Annotations = c.settings.Annotations
	}
	if podConfig.Tolerations == nil {
		podConfig.Tolerations = c.settings.Tolerations
	}
	if podConfig.ImagePullSecrets == nil {
		podConfig.ImagePullSecrets = c.settings.ImagePullSecrets
	}
	return podConfig
}

type kubernetes struct{ *lazy.Engine[*cluster] }

// cluster is a client of core/v1 alone. The typed clients register every API group when a program starts, which
// each run of the command line would pay for.
type cluster struct {
	settings  config.Kubernetes
	rest      *rest.RESTClient
	config    *rest.Config
	namespace string
	inCluster bool
}

func (c *cluster) Close() error {
	c.rest.Client.CloseIdleConnections()
	return nil
}

func connect(settings config.Kubernetes) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = settings.Kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: settings.Context})
	file, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	c := &cluster{settings: settings, namespace: settings.Namespace, inCluster: len(file.Clusters) == 0 && os.Getenv("KUBERNETES_SERVICE_HOST") != ""}
	if c.config, err = loader.ClientConfig(); err != nil {
		return nil, err
	}
	if c.namespace == "" {
		if c.namespace, _, err = loader.Namespace(); err != nil {
			return nil, err
		}
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c.config.APIPath, c.config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	c.config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	c.config.QPS, c.config.Burst = requestsPerSecond, 2*requestsPerSecond
	c.config.UserAgent, c.config.WarningHandler = "sandbox-browser", rest.NoWarnings{}
	client, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, err
	}
	c.rest, err = rest.RESTClientForConfigAndClient(c.config, client)
	return c, err
}

func (c *cluster) request(method, resource string) *rest.Request {
	return c.rest.Verb(method).Namespace(c.namespace).Resource(resource)
}

func (c *cluster) get(resource string) *rest.Request { return c.request(http.MethodGet, resource) }

// wrapError says what failed in the cluster's own words, and marks a cluster that does not answer or does not know us.
func (c *cluster) wrapError(doing string, err error) error {
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
	case unanswered || apierrors.IsUnauthorized(err) || apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("%w: %s: %w; %s", engine.ErrUnavailable, doing, err, connectionFix)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return fmt.Errorf("%w: %s: %w; apply deploy/kubernetes/rbac.yaml, or set sandbox.browser.kubernetes.namespace", engine.ErrUnavailable, doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
